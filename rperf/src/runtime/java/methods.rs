//! Reads a method's name, its source file and its lines.

use std::sync::Arc;

use rperf_common::runtime::LONGEST_TEXT;

use super::compressed::CompressedStream;
use super::tables::VmStructs;
use crate::binary::held::HeldBytes;
use crate::binary::script::ScriptFunction;
use crate::runtime::peek::{Peek, field};

pub const LANGUAGE: &str = "Java";

const HAS_LINES: u16 = 1;

/// The tag `CONSTANT_Utf8`.
const TEXT: u8 = 1;

/// No line takes more than eleven bytes, and nearly all take one.
const MOST_LINE_BYTES: u64 = 64 << 10;

pub struct Method {
    pub function: Arc<ScriptFunction>,
    /// The address of its bytecode, and its length.
    pub bytecode: u64,
    pub length: u32,
    /// Each line after its first bytecode.
    pub lines: Vec<(u32, u32)>,
    _held: HeldBytes,
}

impl Method {
    pub fn read(tables: &VmStructs, avoids_zero: bool, memory: Peek, method: u64) -> Option<Self> {
        let follow = |address: u64, name: &str| memory.word(address, tables.get(name)?);
        let (constants, size) =
            (follow(method, "Method::_constMethod")?, tables.get("ConstMethod")?);
        let head = memory.bytes(constants, size)?;
        let short = |names: &[&str]| field::<u16>(&head, tables.any(names)?);
        let pool: u64 = field(&head, tables.get("ConstMethod::_constants")?)?;
        let class = follow(pool, "ConstantPool::_pool_holder")?;
        let constant = |pool: u64, index: u16| {
            let tags = follow(pool, "ConstantPool::_tags")?;
            // This also tells a method from other memory. An array's bytes follow its length.
            let is_text = u32::from(index) < memory.get(tags, 0)?
                && memory.get::<u8>(tags, 4 + u64::from(index))? == TEXT;
            let slot = is_text.then(|| pool.wrapping_add(8 * u64::from(index)))?;
            symbol(tables, memory, follow(slot, "ConstantPool")?)
        };
        let class_name = symbol(tables, memory, follow(class, "Klass::_name")?)?;
        let name = format!(
            "{}.{}",
            external(&class_name),
            constant(pool, short(&["ConstMethod::_name_index"])?)?
        );
        // A method that the JVM has made up has a pool of its own, without the class's constants.
        let own_pool = follow(class, "InstanceKlass::_constants")?;
        let source = follow(own_pool, "ConstantPool::_source_file_name_index")
            .or_else(|| follow(class, "InstanceKlass::_source_file_name_index"))?;
        let package = &class_name[..class_name.rfind('/').map_or(0, |slash| slash + 1)];
        let file = constant(own_pool, source as u16)
            .map(|name| format!("{package}{name}"))
            .unwrap_or_default();

        let length = short(&["ConstMethod::_code_size"])?;
        let mut lines = Vec::new();
        if short(&["ConstMethod::_flags", "ConstMethod::_flags._flags"])? & HAS_LINES != 0 {
            let end =
                8 * u64::from(field::<u32>(&head, tables.get("ConstMethod::_constMethod_size")?)?);
            let start = size + u64::from(length);
            let bytes = memory.bytes(
                constants.wrapping_add(start),
                end.checked_sub(start)?.min(MOST_LINE_BYTES),
            )?;
            lines = CompressedStream { bytes: &bytes, avoids_zero }.lines();
        }
        let first_line = lines.iter().map(|&(_, line)| line).min().unwrap_or(0);
        Some(Self {
            function: ScriptFunction::new(LANGUAGE, name, file, first_line)?,
            bytecode: constants.wrapping_add(size),
            length: length.into(),
            _held: HeldBytes::take(size_of::<Self>() + size_of_val(&*lines))?,
            lines,
        })
    }

    /// Zero if there is none.
    pub fn line(&self, bytecode: u32) -> u32 {
        let after = self.lines.partition_point(|&(start, _)| start <= bytecode);
        after.checked_sub(1).map_or(0, |index| self.lines[index].1)
    }
}

fn symbol(tables: &VmStructs, memory: Peek, address: u64) -> Option<String> {
    let length = usize::from(memory.get::<u16>(address, tables.get("Symbol::_length")?)?);
    let body = address.wrapping_add(tables.any(&["Symbol::_body", "Symbol::_body[0]"])?);
    let bytes = memory.bytes(body, length.min(LONGEST_TEXT) as u64)?;
    let text = simd_cesu8::mutf8::decode_lossy(&bytes).into_owned();
    Some(if length > LONGEST_TEXT { text + "…" } else { text })
}

/// A class's name as a stack trace has it. A hidden class's address is left out, since it differs in each run.
fn external(name: &str) -> String {
    name.rsplit_once("+0x").map_or(name, |(name, _)| name).replace('/', ".")
}
