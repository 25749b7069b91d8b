//! The tracing data of a `perf.data`, which tells where each tracepoint has its fields.

use std::borrow::Cow;

use crate::base::text::until_zero;

const MAGIC: &[u8] = b"\x17\x08Dtracing";

/// They describe ftrace's own ring. It is not used, but perf needs the first.
const HEADERS: [(&[u8], &str); 2] = [
    (
        b"header_page\0",
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\
         \tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n\
         \tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n",
    ),
    (b"header_event\0", ""),
];

pub struct TracepointFormat {
    /// Without its subsystem.
    pub name: String,
    pub id: u64,
    fields: Vec<(String, RecordedField)>,
    /// The kernel's recipe for printing it.
    pub print: String,
}

#[derive(Clone, Copy)]
pub struct RecordedField {
    offset: usize,
    size: usize,
    /// Whether it holds the place of its bytes, and not the bytes.
    is_indirect: bool,
}

impl RecordedField {
    /// The unsigned value in a tracepoint's record.
    pub fn number(self, record: &[u8]) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes.get_mut(..self.size)?.copy_from_slice(record.get(self.offset..)?.get(..self.size)?);
        Some(u64::from_le_bytes(bytes))
    }

    pub fn text(self, record: &[u8]) -> Option<Cow<'_, str>> {
        let (offset, size) = if self.is_indirect {
            self.number(record)
                .map(|place| (usize::from(place as u16), usize::from((place >> 16) as u16)))?
        } else {
            (self.offset, self.size)
        };
        Some(until_zero(record.get(offset..)?.get(..size)?))
    }
}

impl TracepointFormat {
    pub fn field(&self, name: &str) -> Option<RecordedField> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, field)| *field)
    }

    fn parse(text: &str) -> Option<Self> {
        let after =
            |label: &str| text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim);
        let fields = text.lines().filter_map(|line| {
            let mut parts = line.trim().strip_prefix("field:")?.split(';');
            let declaration = parts.next()?;
            let mut number = || parts.next()?.split_once(':')?.1.parse().ok();
            let is_indirect = declaration.starts_with("__data_loc");
            let name = declaration.rsplit(' ').next()?.split('[').next()?;
            Some((
                name.to_owned(),
                RecordedField { offset: number()?, size: number()?, is_indirect },
            ))
        });
        Some(Self {
            name: after("name:")?.into(),
            id: after("ID:")?.parse().ok()?,
            fields: fields.collect(),
            print: after("print fmt:").unwrap_or_default().into(),
        })
    }
}

struct Rest<'a>(&'a [u8]);

impl<'a> Rest<'a> {
    fn string(&mut self) -> Option<&'a [u8]> {
        self.0.split_off(..=memchr::memchr(0, self.0)?)?.strip_suffix(b"\0")
    }

    fn count(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(*self.0.split_off(..4)?.first_chunk()?))
    }

    fn file(&mut self) -> Option<&'a [u8]> {
        let size = u64::from_le_bytes(*self.0.split_off(..8)?.first_chunk()?);
        self.0.split_off(..size as usize)
    }

    fn files(&mut self) -> Option<Vec<&'a [u8]>> {
        (0..self.count()?).map(|_| self.file()).collect()
    }
}

/// The formats of one subsystem's tracepoints. In a pipe's output, `data` starts with its record.
pub fn read(data: &[u8], subsystem: &str) -> Option<Vec<TracepointFormat>> {
    let mut rest = Rest(&data[memchr::memmem::find(data, MAGIC)? + MAGIC.len()..]);
    // The version, the byte order, and the sizes of a `long` and of a page.
    rest.string().and_then(|_| rest.0.split_off(..6))?;
    for _ in HEADERS {
        rest.string().and_then(|_| rest.file())?;
    }
    // ftrace's own events.
    rest.files()?;
    let mut formats = Vec::new();
    for _ in 0..rest.count()? {
        let (name, files) = (rest.string()?, rest.files()?);
        let own = files.into_iter().filter(|_| name == subsystem.as_bytes());
        formats
            .extend(own.filter_map(|text| TracepointFormat::parse(&String::from_utf8_lossy(text))));
    }
    Some(formats)
}

/// `formats` are texts like tracefs's.
pub fn write(subsystem: &str, formats: &[String], page_size: u32) -> Vec<u8> {
    const LITTLE_ENDIAN: u8 = 0;
    let file = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let mut data = [MAGIC, b"0.6\0", &[LITTLE_ENDIAN, 8], &page_size.to_le_bytes()].concat();
    for (name, text) in HEADERS {
        data.extend([name, &file(text)].concat());
    }
    // No events of ftrace's own, and one subsystem.
    data.extend([0u32, 1].map(u32::to_le_bytes).concat());
    data.extend([subsystem.as_bytes(), b"\0", &(formats.len() as u32).to_le_bytes()].concat());
    data.extend(formats.iter().flat_map(|text| file(text)));
    // No kernel symbols, no formats of `printk`, and no names of tasks.
    data.extend([0; 4 + 4 + 8]);
    data
}
