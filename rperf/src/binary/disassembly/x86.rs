//! x86, by iced.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, Instruction as Decoded,
    IntelFormatter, MemorySizeOptions, Mnemonic, OpKind, Register,
};

use crate::model::instruction::{Flow, Instruction, InstructionTarget};

pub fn decode(bits: u32, code: &[u8], address: u64, syntax: Option<Syntax>) -> Vec<Instruction> {
    let mut formatter = syntax.map(formatter);
    let decoder = Decoder::with_ip(bits, code, address, DecoderOptions::NONE);
    let instructions = decoder.into_iter().map(|decoded| {
        let target = if is_branch(&decoded) {
            Some(InstructionTarget::Branch(decoded.near_branch_target()))
        } else {
            (decoded.is_ip_rel_memory_operand())
                .then(|| InstructionTarget::Operand(decoded.ip_rel_memory_address()))
        };
        let bytes = &code[(decoded.ip() - address) as usize..][..decoded.len()];
        let text =
            formatter.as_mut().map(|it| text(&decoded, bytes, &mut **it)).unwrap_or_default();
        let flow = match decoded.flow_control() {
            FlowControl::Return => Flow::Return,
            FlowControl::UnconditionalBranch
            | FlowControl::ConditionalBranch
            | FlowControl::IndirectBranch => Flow::Jump,
            _ => Flow::Onward,
        };
        Instruction { address: decoded.ip(), length: decoded.len(), text, target, flow }
    });
    instructions.collect()
}

fn is_branch(decoded: &Decoded) -> bool {
    matches!(decoded.op0_kind(), OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64)
}

/// iced's text, adjusted to objdump's where iced has no option for it.
fn text(decoded: &Decoded, bytes: &[u8], formatter: &mut dyn Formatter) -> String {
    let (mut mnemonic, mut operands) = (String::new(), String::new());
    formatter.format_mnemonic(decoded, &mut mnemonic);
    if is_branch(decoded) {
        return format!("{mnemonic:6} ");
    }
    formatter.format_all_operands(decoded, &mut operands);
    // A scale is wanted only after an index.
    operands = operands.replace(",)", ")");
    match decoded.mnemonic() {
        Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Push | Mnemonic::Pop => {
            mnemonic.truncate(mnemonic.trim_end_matches('q').len());
        }
        Mnemonic::Mov if decoded.op1_kind() == OpKind::Immediate64 => mnemonic = "movabs".into(),
        // iced leaves out a source that is the destination too.
        Mnemonic::Imul
            if decoded.op_count() == 3 && decoded.op0_register() == decoded.op1_register() =>
        {
            let register = formatter.format_register(decoded.op0_register());
            operands = operands.replace(register, &format!("{register},{register}"));
        }
        // objdump spells out a `nop`'s padding prefixes.
        Mnemonic::Nop if decoded.segment_prefix() == Register::CS => {
            let sizes = bytes.iter().take_while(|&&byte| byte == 0x66).count();
            mnemonic = format!("{}cs {mnemonic}", "data16 ".repeat(sizes.saturating_sub(1)));
        }
        _ => {}
    }
    format!("{mnemonic:6} {operands}").trim_end().to_owned()
}

fn formatter(syntax: Syntax) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    options.set_show_zero_displacements(true);
    options.set_always_show_scale(true);
    options.set_show_branch_size(false);
    if syntax == Syntax::Intel {
        options.set_uppercase_keywords(true);
        options.set_memory_size_options(MemorySizeOptions::Always);
    }
    formatter
}

/// The assembly syntax, for x86 only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Syntax {
    Att,
    Intel,
}
