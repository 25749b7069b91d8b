//! Looks up fields and functions in the running kernel's BTF.
//!
//! rustc emits no relocations for them, and aya keeps the members of the types it parses private.

mod functions;

use crate::base::error::{Error, Result};
use std::fs::{self, File};
use std::io;

use aya_obj::btf::{BtfType, Func, FuncLinkage, Ptr};
use memmap2::MmapOptions;

pub use self::functions::Prototype;

pub const PATH: &str = "/sys/kernel/btf/vmlinux";

const MAGIC: u16 = 0xEB9F;
const TYPE_SIZE: usize = 12;
const MEMBER_SIZE: usize = 12;

/// Anonymous structures nest no deeper than this in any kernel.
const DEEPEST_NESTING: usize = 8;

mod kind {
    pub const INT: u32 = 1;
    pub const PTR: u32 = 2;
    pub const ARRAY: u32 = 3;
    pub const STRUCT: u32 = 4;
    pub const UNION: u32 = 5;
    pub const ENUM: u32 = 6;
    pub const TYPEDEF: u32 = 8;
    pub const CONST: u32 = 10;
    pub const RESTRICT: u32 = 11;
    pub const FUNC: u32 = 12;
    pub const FUNC_PROTO: u32 = 13;
    pub const VAR: u32 = 14;
    pub const DATASEC: u32 = 15;
    pub const FLOAT: u32 = 16;
    pub const DECL_TAG: u32 = 17;
    pub const TYPE_TAG: u32 = 18;
    pub const ENUM64: u32 = 19;
}

struct Type<'a> {
    name: u32,
    kind: u32,
    /// Whether members' offsets hold a bit field's width in their top byte, or an enumeration is signed.
    has_flag: bool,
    size_or_id: u32,
    members: &'a [u8],
}

impl<'a> Type<'a> {
    /// Gives `None` if the type is cut short, or is of a newer kind whose length is not known.
    fn at_start_of(data: &'a [u8]) -> Option<Self> {
        let info = word(data, 1)?;
        let (kind, count) = (info >> 24 & 0x1F, info as usize & 0xFFFF);
        let length = match kind {
            kind::INT | kind::VAR | kind::DECL_TAG => 4,
            kind::ARRAY => 12,
            kind::ENUM | kind::FUNC_PROTO => 8 * count,
            kind::STRUCT | kind::UNION | kind::DATASEC | kind::ENUM64 => 12 * count,
            ..kind::ENUM64 => 0,
            _ => return None,
        };
        let members = data.get(TYPE_SIZE..)?.get(..length)?;
        Some(Self {
            name: word(data, 0)?,
            kind,
            has_flag: info >> 31 != 0,
            size_or_id: word(data, 2)?,
            members,
        })
    }
}

/// Reads the kernel's BTF. It is megabytes long, so it is mapped where the kernel allows that (from
/// Linux 6.16).
pub fn read() -> io::Result<Box<dyn AsRef<[u8]>>> {
    // SAFETY: the file is the running kernel's own constant data, which nothing changes.
    match unsafe { MmapOptions::new().map_copy_read_only(&File::open(PATH)?) } {
        Ok(mapped) => Ok(Box::new(mapped)),
        Err(_) => Ok(Box::new(fs::read(PATH)?)),
    }
}

/// Looks at the running kernel's BTF, if it has any. The loading of the programs tells if it has none.
pub fn with<T>(look: impl FnOnce(&Btf) -> T) -> Option<T> {
    Some(look(&Btf::parse((*read().ok()?).as_ref())?))
}

/// Makes BTF that holds only one function, under the `id` that it has in the kernel's BTF. aya
/// looks up an attach target only in parsed BTF, and parsing all of the kernel's is slow.
pub fn with_one_function(name: &str, id: u32) -> aya::Btf {
    let mut btf = aya::Btf::new();
    let name = btf.add_string(name);
    for _ in 1..id {
        btf.add_type(BtfType::Ptr(Ptr::new(0, 0)));
    }
    btf.add_type(BtfType::Func(Func::new(name, 0, FuncLinkage::Static)));
    btf
}

pub struct Btf<'a> {
    types: &'a [u8],
    /// The offset of each type in `types`. The first has id 1.
    starts: Vec<u32>,
    /// The structures alone, so that a field's search need not go through all types.
    structures: Vec<Type<'a>>,
    strings: &'a [u8],
}

impl<'a> Btf<'a> {
    /// Gives `None` if `data` is not BTF.
    pub fn parse(data: &'a [u8]) -> Option<Self> {
        if !data.starts_with(&MAGIC.to_ne_bytes()) {
            return None;
        }
        let sections = data.get(word(data, 1)? as usize..)?;
        let section = |field: usize| {
            sections.get(word(data, field)? as usize..)?.get(..word(data, field + 1)? as usize)
        };
        let (types, strings) = (section(2)?, section(4)?);
        let (mut starts, mut structures, mut start) = (Vec::new(), Vec::new(), 0);
        while let Some(found) = Type::at_start_of(&types[start..]) {
            starts.push(start as u32);
            start += TYPE_SIZE + found.members.len();
            structures.extend((found.kind == kind::STRUCT).then_some(found));
        }
        Some(Self { types, starts, structures, strings })
    }

    /// The same as [`Self::bit_offset`], for a field that the programs need.
    pub fn required_bits(&self, structure: &str, field: &str) -> Result<u32> {
        self.bit_offset(structure, field).ok_or_else(|| {
            Error::new(format!("this kernel's `struct {structure}` has no field `{field}`"))
                .hint("a newer rperf may know this kernel")
        })
    }

    /// The bytes of a structure.
    pub fn size_of(&self, structure: &str) -> Option<u32> {
        self.structures.iter().find(|it| self.is_named(it.name, structure)).map(|it| it.size_or_id)
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.function_id(name).is_some()
    }

    pub fn function_id(&self, name: &str) -> Option<u32> {
        let mut types = (1..).map_while(|id| Some((id, self.by_id(id)?)));
        types
            .find(|(_, it)| it.kind == kind::FUNC && self.is_named(it.name, name))
            .map(|(id, _)| id)
    }

    fn by_id(&self, id: u32) -> Option<Type<'a>> {
        let start = self.starts.get((id as usize).checked_sub(1)?)?;
        Type::at_start_of(&self.types[*start as usize..])
    }

    /// The offset in bits of a field, which may be inside anonymous members.
    pub fn bit_offset(&self, structure: &str, field: &str) -> Option<u32> {
        let mut named = self.structures.iter().filter(|found| self.is_named(found.name, structure));
        named.find_map(|found| self.search(found, field, 0))
    }

    fn search(&self, outer: &Type, field: &str, depth: usize) -> Option<u32> {
        if !matches!(outer.kind, kind::STRUCT | kind::UNION) || depth > DEEPEST_NESTING {
            return None;
        }
        outer.members.chunks_exact(MEMBER_SIZE).find_map(|member| {
            let [name, id, offset]: [u32; 3] = bytemuck::pod_read_unaligned(member);
            let offset = if outer.has_flag { offset & 0xFF_FFFF } else { offset };
            if name != 0 {
                return self.is_named(name, field).then_some(offset);
            }
            offset.checked_add(self.search(&self.by_id(id)?, field, depth + 1)?)
        })
    }

    fn is_named(&self, name: u32, wanted: &str) -> bool {
        let own = self.strings.get(name as usize..).and_then(|at| at.get(..=wanted.len()));
        own.is_some_and(|own| own.last() == Some(&0) && own.starts_with(wanted.as_bytes()))
    }
}

fn word(data: &[u8], index: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*data.get(index * 4..)?.first_chunk()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `struct task { int a; struct { int b:1; int c:1; }; }`, and a function `loop`.
    fn sample() -> Vec<u8> {
        let strings = b"\0task\0a\0b\0c\0loop\0";
        let types: [&[u32]; 4] = [
            &[0, kind::INT << 24, 4, 32],
            &[0, 1 << 31 | kind::STRUCT << 24 | 2, 4, 8, 1, 1 << 24, 10, 1, 1 << 24 | 1],
            &[1, kind::STRUCT << 24 | 2, 8, 6, 1, 0, 0, 2, 32],
            &[12, kind::FUNC << 24 | 1, 0],
        ];
        let types = types.concat();
        let length = types.len() as u32 * 4;
        let header = [u32::from(MAGIC) | 1 << 16, 24, 0, length, length, strings.len() as u32];
        [bytemuck::cast_slice(&header), bytemuck::cast_slice(&types), &strings[..]].concat()
    }

    #[test]
    fn finds_bit_fields_inside_anonymous_members() {
        let data = sample();
        let btf = Btf::parse(&data).unwrap();
        let offsets = ["a", "b", "c", "d"].map(|field| btf.bit_offset("task", field));
        assert_eq!(offsets, [Some(0), Some(32), Some(33), None]);
        assert_eq!(btf.bit_offset("tas", "a"), None);
        assert!(btf.has_function("loop") && !btf.has_function("task"));
    }

    #[test]
    fn a_cut_file_is_not_btf() {
        let data = sample();
        assert!((0..data.len()).all(|length| Btf::parse(&data[..length]).is_none()));
    }
}
