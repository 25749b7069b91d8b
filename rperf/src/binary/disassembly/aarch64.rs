//! arm64, by Capstone.

use capstone::Capstone;
use capstone::arch::BuildsCapstone;
use capstone::arch::arm64::ArchMode;

use crate::binary::arm64::ArmWord;
use crate::model::instruction::{Flow, Instruction, InstructionTarget};

const LENGTH: usize = 4;

pub fn decode(code: &[u8], address: u64, with_text: bool) -> Vec<Instruction> {
    let capstone = with_text.then(|| Capstone::new().arm64().mode(ArchMode::Arm).build());
    let capstone = capstone.map(|built| built.expect("it is built with arm64"));
    // The register that the last `adrp` set, and the page that it put there.
    let mut page: Option<(u32, u64)> = None;
    let instructions =
        code.chunks(LENGTH).zip((address..).step_by(LENGTH)).map(|(bytes, address)| {
            let word = bytes.try_into().map_or(0, u32::from_le_bytes);
            let it = ArmWord(word);
            let in_page = |offset: u32| {
                let (_, page) = page.filter(|&(register, _)| register == it.field(5, 5))?;
                Some(InstructionTarget::Operand(page.wrapping_add(offset.into())))
            };
            let target = match word & 0xFFC0_0000 {
                0x9100_0000 => in_page(it.field(10, 12)),     // add
                0xF940_0000 => in_page(it.field(10, 12) * 8), // ldr
                _ => it.target(address).map(InstructionTarget::Branch),
            };
            let pages = i64::from(it.signed(5, 19)) << 2 | i64::from(it.field(29, 2));
            page = (it.is(0x9F00_0000, 0x9000_0000))
                .then(|| (it.field(0, 5), (address & !0xFFF).wrapping_add_signed(pages << 12)));
            let text = capstone.as_ref().map(|capstone| text(capstone, bytes, address, target));
            let text = text.map(|text| text.unwrap_or_else(|| format!(".inst  {word:#010x}")));
            Instruction {
                address,
                length: bytes.len(),
                text: text.unwrap_or_default(),
                target,
                flow: flow(word, target),
            }
        });
    instructions.collect()
}

fn flow(word: u32, target: Option<InstructionTarget>) -> Flow {
    match (word, target) {
        _ if word & 0xFFFF_F000 == 0xD65F_0000 => Flow::Return, // ret, retaa, retab
        _ if word & 0xFEFF_F000 == 0xD61F_0000 => Flow::Jump,   // br, and its signed forms
        (_, Some(InstructionTarget::Branch(_))) if word & 0xFC00_0000 != 0x9400_0000 => Flow::Jump,
        _ => Flow::Onward,
    }
}

fn text(
    capstone: &Capstone,
    bytes: &[u8],
    address: u64,
    target: Option<InstructionTarget>,
) -> Option<String> {
    let decoded = capstone.disasm_count(bytes, address, 1).ok()?;
    let (mnemonic, operands) = (decoded.first()?.mnemonic()?, decoded.first()?.op_str()?);
    Some(match target {
        Some(InstructionTarget::Branch(_)) => {
            format!("{mnemonic:6} {}", operands.rsplit_once('#')?.0)
        }
        _ => format!("{mnemonic:6} {operands}").trim_end().to_owned(),
    })
}
