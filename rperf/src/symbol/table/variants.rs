//! Names the variants of an indirect function, such as `strcmp`, in a stripped library.
//!
//! The exported symbol is a resolver, which chooses the variant that suits the processor. So any
//! function whose address the resolver takes is that function.

use gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use object::ReadRef;
use object::elf::{STT_GNU_IFUNC, Sym64};

use super::elf::ElfSymbols;
use super::sorted::bytes_at;
use crate::binary::disassembly;
use crate::binary::elf::{ElfHeaders, LARGEST_SECTION};
use crate::model::instruction::InstructionTarget;

/// glibc has a few hundred, of a few hundred bytes.
const MOST_RESOLVERS: usize = 4096;
const LONGEST_RESOLVER: u64 = 2048;

pub fn add<'a>(
    headers: &ElfHeaders,
    data: impl ReadRef<'a>,
    symbols: &mut ElfSymbols,
) -> Option<()> {
    let set = disassembly::instruction_set(headers.machine).filter(|_| headers.is_64)?;
    let table: &[Sym64<object::LittleEndian>] = headers.entries(data, ".dynsym")?;
    let mut resolvers = table.iter().filter(|it| it.st_type() == STT_GNU_IFUNC).peekable();
    resolvers.peek()?;

    let section = |name: &str| {
        let section = headers.section(name)?;
        Some((section.address, section.contents(data, LARGEST_SECTION).ok()?))
    };
    let (frames, index) = (section(".eh_frame")?, section(".eh_frame_hdr")?);
    let bases = BaseAddresses::default().set_eh_frame(frames.0).set_eh_frame_hdr(index.0);
    let frames = EhFrame::new(frames.1, LittleEndian);
    let index = EhFrameHdr::new(index.1, LittleEndian).parse(&bases, 8).ok()?;
    let function_at = |address: u64| {
        let entry =
            index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset);
        entry.ok().filter(|it| it.initial_address() == address).map(|it| address..it.end_address())
    };
    let (strings, layout) = (section(".dynstr")?.1, headers.layout());
    for resolver in resolvers.take(MOST_RESOLVERS) {
        let [address, size] =
            [resolver.st_value, resolver.st_size].map(|it| it.get(object::LittleEndian));
        let Some(code) = layout.bytes(data, address, size.min(LONGEST_RESOLVER)) else { continue };
        let name = bytes_at(strings, resolver.st_name.get(object::LittleEndian));
        for instruction in disassembly::decode(set, code, address, None) {
            if let Some(InstructionTarget::Operand(address)) = instruction.target
                && let Some(variant) = function_at(address)
            {
                symbols.push(variant, name)?;
            }
        }
    }
    Some(())
}

pub fn is_indirect<'a>(headers: &ElfHeaders, data: impl ReadRef<'a>, name: &str) -> bool {
    let table: &[Sym64<object::LittleEndian>] =
        headers.entries(data, ".dynsym").unwrap_or_default();
    let strings = headers.entries(data, ".dynstr").unwrap_or_default();
    let mut resolvers = table.iter().filter(|it| it.st_type() == STT_GNU_IFUNC);
    resolvers.any(|it| bytes_at(strings, it.st_name.get(object::LittleEndian)) == name.as_bytes())
}
