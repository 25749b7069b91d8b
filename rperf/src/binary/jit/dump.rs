//! The `jit-PID.dump` in which a process writes each function that it makes: its name, code, lines and unwinding rules.
//!
//! The process announces the file by mapping it. Only the records' places are kept, and the rest is read when it is needed.

use std::ffi::CStr;
use std::hash::{Hash, Hasher};
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use crate::base::units::Timestamp;
use crate::binary::held::HeldBytes;
use crate::binary::history::{Found, History};
use crate::os::budget;
use crate::os::file::OpenFile;
use crate::os::ring::split;

const MAGIC: u32 = 0x4A69_5444;

/// The header's flag for a clock other than `CLOCK_MONOTONIC`.
const HAS_OTHER_CLOCK: u64 = 1;

/// The kinds of record.
const LOAD: u32 = 0;
const MOVE: u32 = 1;
const LINES: u32 = 2;
const UNWINDING: u32 = 4;

/// The bytes of a record's header, and of a load's up to its name.
const HEADER: u64 = 16;
const LOAD_HEADER: u64 = HEADER + 40;

const LONGEST_NAME: u64 = 16 << 10;

/// In bytes. A function's code, lines and rules are each left out if they are larger.
const LARGEST_PART: u64 = 16 << 20;

#[derive(Debug)]
pub struct DumpFile {
    pub path: PathBuf,
    pub opened: OpenFile,
}

/// One compilation. Equality is by identity.
#[derive(Debug)]
pub struct DumpedFunction {
    pub file: Arc<DumpFile>,
    /// The address that it was made at.
    pub address: u64,
    /// Offsets in the file. The name ends where the code starts.
    pub code: Range<u64>,
    name: u64,
    lines: Range<u64>,
    eh_frame: Range<u64>,
    texts: OnceLock<DumpedTexts>,
    _held: HeldBytes,
}

#[derive(Debug, Default)]
pub struct DumpedTexts {
    pub name: String,
    pub files: Vec<String>,
    /// From each offset in the code on: a line, and its file's index.
    pub lines: Vec<(u32, u32, u32)>,
    _held: Option<HeldBytes>,
}

/// What has been read of one dump.
pub struct JitDump {
    file: Arc<DumpFile>,
    /// The offset of the next record, or zero before the file's header has been read.
    next: u64,
    has_times: bool,
    last_look: Timestamp,
    /// Each function, with its address.
    functions: History<(u64, Arc<DumpedFunction>)>,
    /// What the next function will get. Its lines come with its address.
    lines: (u64, Range<u64>),
    eh_frame: Range<u64>,
    /// Whether any function has unwinding rules.
    pub has_rules: bool,
}

pub fn is_named_like_one(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"jit-") && name.ends_with(b".dump")
}

impl JitDump {
    pub fn new(path: PathBuf, opened: OpenFile) -> Self {
        Self {
            file: Arc::new(DumpFile { path, opened }),
            next: 0,
            has_times: false,
            last_look: Timestamp::ALWAYS,
            functions: History::default(),
            lines: (0, 0..0),
            eh_frame: 0..0,
            has_rules: false,
        }
    }

    /// The function that was at `address` during all that time, and the offset in it.
    pub fn find(
        &mut self,
        address: u64,
        during: &RangeInclusive<Timestamp>,
    ) -> Option<(Arc<DumpedFunction>, u64)> {
        if self.last_look < *during.end() {
            self.look();
        }
        let Found::One((start, function)) = self.functions.find(address, during) else {
            return None;
        };
        Some((Arc::clone(function), address - start))
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        self.functions.forget_before(time);
    }

    /// Takes in the records that are new and whole.
    pub fn look(&mut self) {
        let earlier = std::mem::replace(&mut self.last_look, Timestamp::now());
        let size = self.file.opened.file.metadata().map_or(0, |it| it.len());
        if size > self.next {
            budget::charge_to(self.file.opened.untrusted_owner, || {
                while self.take_record(size, earlier).is_some() {}
            });
        }
    }

    /// The record was written after the time `earlier`.
    fn take_record(&mut self, size: u64, earlier: Timestamp) -> Option<()> {
        if self.next == 0 {
            let ([magic, _, length], flags): ([u32; 3], u64) =
                (self.file.get(0)?, self.file.get(32)?);
            (self.next, self.has_times) =
                ((magic == MAGIC).then_some(length.max(40).into())?, flags & HAS_OTHER_CLOCK == 0);
        }
        let mut bytes = [0; LOAD_HEADER as usize + 8];
        let bytes = &mut bytes[..size.checked_sub(self.next)?.min(LOAD_HEADER + 8) as usize];
        self.file.read(self.next, bytes)?;
        let ([kind, length], rest) = split::<[u32; 2]>(bytes)?;
        let (written, rest) = split::<u64>(rest)?;
        let record = self.next..self.next + u64::from(length);
        if record.end > size || u64::from(length) < HEADER {
            return None;
        }
        self.next = record.end;
        let time = Some(Timestamp(written)).filter(|&it| self.has_times && it <= Timestamp::now());
        // A record that makes no sense is skipped.
        self.apply(kind, record, rest, time.unwrap_or(earlier));
        Some(())
    }

    fn apply(
        &mut self,
        kind: u32,
        record: Range<u64>,
        fields: &[u8],
        time: Timestamp,
    ) -> Option<()> {
        match kind {
            LINES => self.lines = (split(fields)?.0, record.start + HEADER + 16..record.end),
            UNWINDING => {
                // Writers put the section before its header, whatever the specification says.
                let ([length, header], start) =
                    (split::<[u64; 2]>(fields)?.0, record.start + HEADER + 24);
                self.eh_frame =
                    start..start.checked_add(length.checked_sub(header)?)?.min(record.end);
            }
            LOAD => {
                let [_, _, address, length] = split::<[u64; 4]>(fields)?.0;
                let name = record.start + LOAD_HEADER;
                let code =
                    record.end.checked_sub(length).filter(|&start| start > name)?..record.end;
                let (own, lines) = std::mem::take(&mut self.lines);
                let function = DumpedFunction {
                    file: Arc::clone(&self.file),
                    address,
                    code,
                    name,
                    lines: if own == address { lines } else { 0..0 },
                    eh_frame: std::mem::take(&mut self.eh_frame),
                    texts: OnceLock::new(),
                    _held: HeldBytes::take(2 * size_of::<DumpedFunction>())?,
                };
                self.has_rules |= function.has_rules();
                self.functions.insert(
                    address..address.checked_add(length)?,
                    time,
                    (address, function.into()),
                );
            }
            MOVE => {
                let [_, _, old, new, length] = split::<[u64; 5]>(fields)?.0;
                let (_, (_, function)) =
                    self.functions.since(old, Timestamp::NEVER).filter(|(_, it)| it.0 == old)?;
                let length = length.min(function.code.end - function.code.start);
                self.functions.insert(
                    new..new.checked_add(length)?,
                    time,
                    (new, Arc::clone(function)),
                );
            }
            _ => {}
        }
        Some(())
    }
}

impl DumpFile {
    fn read(&self, offset: u64, into: &mut [u8]) -> Option<()> {
        budget::spend(1024 + into.len() as u64).ok()?;
        self.opened.file.read_exact_at(into, offset).ok()
    }

    fn get<T: Pod>(&self, offset: u64) -> Option<T> {
        let mut value = T::zeroed();
        self.read(offset, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    pub fn bytes(&self, offsets: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![
            0;
            offsets.end.checked_sub(offsets.start).filter(|&it| it <= LARGEST_PART)?
                as usize
        ];
        budget::charge_to(self.opened.untrusted_owner, || self.read(offsets.start, &mut bytes))??;
        Some(bytes)
    }
}

impl DumpedFunction {
    pub fn has_rules(&self) -> bool {
        // A writer that has none may still write the section's terminator.
        self.eh_frame.end.saturating_sub(self.eh_frame.start) > 4
    }

    /// Its `.eh_frame`, and the offset from the code at which that is meant to be.
    pub fn eh_frame(&self) -> Option<(Vec<u8>, u64)> {
        Some((
            self.file.bytes(&self.eh_frame)?,
            (self.code.end - self.code.start).next_multiple_of(8),
        ))
    }

    pub fn texts(&self) -> &DumpedTexts {
        self.texts.get_or_init(|| self.read_texts().unwrap_or_default())
    }

    /// The file and the line of an offset in its code.
    pub fn line(&self, offset: u64) -> Option<(&str, u32)> {
        let DumpedTexts { lines, files, .. } = self.texts();
        let &(_, line, file) =
            lines[..lines.partition_point(|it| u64::from(it.0) <= offset)].last()?;
        Some((&files[file as usize], line))
    }

    fn read_texts(&self) -> Option<DumpedTexts> {
        let name = self.file.bytes(&(self.name..self.code.start.min(self.name + LONGEST_NAME)))?;
        let name = String::from_utf8_lossy(name.split(|&byte| byte == 0).next()?).into_owned();
        let (table, mut files, mut lines) =
            (self.file.bytes(&self.lines).unwrap_or_default(), Vec::new(), Vec::new());
        let mut rest = &table[..];
        while let Some(([address, line], after)) = split::<[u64; 2]>(rest)
            && let Ok(file) = CStr::from_bytes_until_nul(after)
        {
            rest = &after[file.count_bytes() + 1..];
            // This name stands for the one before.
            if files.is_empty()
                || file.to_bytes() != b"\xFF"
                    && files.last().map(String::as_bytes) != Some(file.to_bytes())
            {
                files.push(file.to_string_lossy().into_owned());
            }
            lines.extend(
                u32::try_from(address.wrapping_sub(self.address))
                    .map(|it| (it, line as u32, files.len() as u32 - 1)),
            );
        }
        lines.sort_by_key(|it| it.0);
        Some(DumpedTexts {
            _held: Some(HeldBytes::take(name.len() + 2 * table.len())?),
            name,
            files,
            lines,
        })
    }
}

impl PartialEq for DumpedFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for DumpedFunction {}

impl Hash for DumpedFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
