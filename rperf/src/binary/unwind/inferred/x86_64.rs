//! x86-64.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};
use rperf_common::unwind::architecture::{Architecture, X86_64};
use rperf_common::unwind::rule::{Rule, Saved};

use super::TableBuilder;
use super::instruction::{ControlFlow, Decoded, Effect, InstructionDecoder};
use super::state::FrameState;
use crate::binary::unwind::error::TableError;

const STUB: u64 = 16;

/// In the order of their numbers here.
const REGISTERS: [Register; 16] = {
    use Register::{R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
    [R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP]
};

pub struct X86(pub InstructionInfoFactory);

fn number(register: Register) -> Option<usize> {
    REGISTERS.iter().position(|&own| own == register)
}

impl InstructionDecoder for X86 {
    const ARCHITECTURE: &'static Architecture = &X86_64;
    const CALL: (i32, Saved) = (8, Saved::in_frame(-8));
    /// `mov $__NR_rt_sigreturn, %rax; syscall`
    const TRAMPOLINE: &'static [u8] = &[0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05];

    /// `mov %rsp, %rbp` in its two encodings, and `lea OFFSET(%rsp), %rbp` in its two widths.
    fn first_link(code: &[u8]) -> Option<usize> {
        let links: [&[u8]; 4] =
            [b"\x48\x89\xE5", b"\x48\x8B\xEC", b"\x48\x8D\x6C\x24", b"\x48\x8D\xAC\x24"];
        memchr::memchr_iter(0x48, code)
            .find(|&at| links.iter().any(|link| code[at..].starts_with(link)))
    }

    fn decode(bytes: &[u8], address: u64) -> Option<Decoded> {
        let it = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        let target = (it.op0_kind() == OpKind::NearBranch64).then(|| it.near_branch_target());
        let kind = match (it.mnemonic(), it.flow_control()) {
            (Mnemonic::INVALID, _) => return None,
            (Mnemonic::Nop | Mnemonic::Int3, _) => ControlFlow::Padding,
            (Mnemonic::Syscall, _) => ControlFlow::SystemCall,
            (Mnemonic::Lea, _) if it.is_ip_rel_memory_operand() => {
                ControlFlow::Mention(it.ip_rel_memory_address())
            }
            (Mnemonic::Call, _) => ControlFlow::Call(target),
            (Mnemonic::Jmp, _) => ControlFlow::Jump(target),
            (_, FlowControl::ConditionalBranch) => ControlFlow::Branch(target?),
            (_, FlowControl::Return) => ControlFlow::Return,
            (Mnemonic::Hlt, _) | (_, FlowControl::Exception) => ControlFlow::Trap,
            _ => ControlFlow::Plain,
        };
        Some(Decoded { address, length: it.len() as u8, kind })
    }

    fn effects(&mut self, bytes: &[u8], mut apply: impl FnMut(Effect)) {
        let Architecture { sp, fp, .. } = X86_64;
        let it = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
        let operands = [it.op0_register(), it.op1_register()];
        let amount = it.try_immediate(1).ok().map(|amount| amount as i32);
        match (it.mnemonic(), operands.map(number), amount) {
            (Mnemonic::Call | Mnemonic::Ret, ..) => {}
            (Mnemonic::Push | Mnemonic::Pushfq, [pushed, _], _) => {
                apply(Effect::Move(sp, sp, -8));
                pushed.map(|pushed| Effect::Store(pushed, 0)).map(apply);
            }
            (Mnemonic::Pop | Mnemonic::Popfq, [popped, _], _) => {
                popped.map(|popped| Effect::Load(popped, 0)).map(&mut apply);
                apply(Effect::Move(sp, sp, 8));
            }
            (Mnemonic::Leave, ..) => {
                let effects =
                    [Effect::Move(sp, fp, 0), Effect::Load(fp, 0), Effect::Move(sp, sp, 8)];
                effects.into_iter().for_each(apply);
            }
            (Mnemonic::Sub, [Some(to), _], Some(less)) => {
                apply(Effect::Move(to, to, less.wrapping_neg()));
            }
            (Mnemonic::Add, [Some(to), _], Some(more)) => apply(Effect::Move(to, to, more)),
            (Mnemonic::Mov, [Some(to), Some(from)], _) => apply(Effect::Move(to, from, 0)),
            (Mnemonic::Lea, [Some(to), _], _) if it.memory_index() == Register::None => {
                let offset = it.memory_displacement64() as i32;
                let from = number(it.memory_base());
                apply(from.map_or(Effect::Overwrite(to), |from| Effect::Move(to, from, offset)));
            }
            (Mnemonic::Xor, ..) if operands[0] == operands[1] => {
                number(operands[0].full_register()).map(Effect::Clear).map(apply);
            }
            _ => {
                let used = self.0.info(&it).used_registers().iter();
                let written =
                    used.filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
                let written = written.filter_map(|it| number(it.register().full_register()));
                written.map(Effect::Overwrite).for_each(apply);
            }
        }
    }
}

/// A PLT entry only pushes and jumps. The others jump to the first, after their own push.
pub fn add_stubs(address: u64, code: &[u8], builder: &mut TableBuilder) -> Result<(), TableError> {
    let instructions = || Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    let first = instructions().find(|first| first.mnemonic() != Mnemonic::Endbr64);
    let is_resolver =
        first.is_some_and(|it| it.mnemonic() == Mnemonic::Push && it.op0_kind() == OpKind::Memory);
    let called = FrameState::called::<X86>().rule(&X86_64);
    let mut pushed = if is_resolver { 8 } else { 0 };
    for instruction in instructions() {
        if instruction.ip() != address && (instruction.ip() - address).is_multiple_of(STUB) {
            pushed = 0;
        }
        builder.set(instruction.ip(), Rule { offset: called.offset + pushed, ..called })?;
        pushed += if instruction.mnemonic() == Mnemonic::Push { 8 } else { 0 };
    }
    Ok(())
}
