//! The frames of one of perf's samples: from its call chain, and from its copy of the stack.

use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::constants::{
    PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER,
};
use linux_perf_data::linux_perf_event_reader::{CpuMode, SampleRecord};
use rperf_common::record::MAX_FRAMES;
use rperf_common::unwind::architecture::{AARCH64, Architecture, X86_64};
use rperf_common::unwind::{Memory, WalkOptions, method};

use super::processes::SampleSpace;
use crate::binary::code::{Address, Code};
use crate::binary::unwind::{NATIVE, UnwindTable, Walker, marker, registers};

/// In a call chain: a cookie follows, and the user's frames come in a later record.
const USER_DEFERRED: u64 = 640u64.wrapping_neg();

/// `PERF_REG_X86_CS`, and its value in a 32-bit program.
const CODE_SEGMENT: (u64, u64) = (10, 0x23);

pub struct SampleUnwinder {
    /// `None` if rperf cannot unwind that architecture.
    architecture: Option<&'static Architecture>,
    tables: HashMap<Code, UnwindTable>,
    pub has_unwound: bool,
    pub has_deferred: bool,
}

/// A copy of a stack: its address and its bytes.
struct PerfStack<'a>(u64, &'a [u8]);

impl Memory for PerfStack<'_> {
    fn read(&self, address: u64, into: &mut [u8]) -> Option<()> {
        into.copy_from_slice(
            self.1.get(address.checked_sub(self.0)? as usize..)?.get(..into.len())?,
        );
        Some(())
    }
}

impl SampleUnwinder {
    /// `machine` is as `uname -m` gives it.
    pub fn new(machine: Option<&str>) -> Self {
        let architecture = match machine {
            None => Some(NATIVE),
            Some("x86_64") => Some(&X86_64),
            Some("aarch64") => Some(&AARCH64),
            Some(_) => None,
        };
        Self { architecture, tables: HashMap::default(), has_unwound: false, has_deferred: false }
    }

    /// The sample's frames, the leaf first. There is at least one.
    pub fn of(&mut self, sample: &SampleRecord, space: &SampleSpace) -> Vec<Address> {
        let unknown = |address: u64| Address { code: Code::Unknown, offset: address };
        if matches!(sample.cpu_mode, CpuMode::GuestKernel | CpuMode::GuestUser) {
            return vec![Address::of(Code::Guest)];
        }
        let chain = sample.callchain.iter().flat_map(|chain| (0..).map_while(|at| chain.get(at)));
        let (mut frames, mut context, mut depth) = (Vec::new(), 0, 0);
        for address in chain {
            if address == USER_DEFERRED {
                self.has_deferred = true;
                break;
            } else if address >= PERF_CONTEXT_MAX {
                (context, depth) = (address, 0);
                continue;
            }
            // A return address points after its call, which may be the next function's first byte.
            let site = address.wrapping_sub((depth > 0).into());
            match (context, depth) {
                (PERF_CONTEXT_KERNEL, _) => frames.push(space.kernel(site)),
                (PERF_CONTEXT_USER, _) if let Some(found) = space.user(site) => frames.push(found),
                (_, 0) => frames.push(unknown(site)),
                // A word outside code is not a return address, and nor is any after it.
                _ => break,
            }
            depth += 1;
        }
        // A precise event's `ip` is earlier than the chain's leaf, and may be in the other mode.
        let ip = sample.ip.unwrap_or(0);
        let in_kernel = frames
            .iter()
            .take_while(|frame| matches!(frame.code, Code::Kernel | Code::OtherKernel(_)))
            .count();
        match sample.cpu_mode {
            CpuMode::Kernel if sample.ip.is_some() || frames.is_empty() => {
                frames.splice(..in_kernel.min(1), [space.kernel(ip)]);
            }
            CpuMode::User if sample.ip.is_some() => {
                let leaf =
                    (in_kernel < frames.len()).then(|| space.user(ip).unwrap_or(unknown(ip)));
                frames.splice(..frames.len().min(in_kernel + 1), leaf);
            }
            _ => {}
        }
        if context != PERF_CONTEXT_USER {
            self.unwind(sample, space, &mut frames);
        }
        if frames.is_empty() {
            frames.push(space.user(ip).unwrap_or(unknown(ip)));
        }
        frames
    }

    fn unwind(
        &mut self,
        sample: &SampleRecord,
        space: &SampleSpace,
        frames: &mut Vec<Address>,
    ) -> Option<()> {
        let (architecture, values) = self.architecture.zip(sample.user_regs.as_ref())?;
        let (bytes, size) = sample.user_stack.as_ref()?;
        let is_narrow =
            *architecture == X86_64 && values.get(CODE_SEGMENT.0) == Some(CODE_SEGMENT.1);
        let word = if is_narrow { 4 } else { 8 };
        let mut frame = registers::leaf(architecture, word, |number| values.get(number))?;
        let ip = frame.values[architecture.ip];
        // A precise event's `ip` is earlier than the interrupted instruction.
        frames.push(space.user(sample.ip.filter(|_| frames.is_empty()).unwrap_or(ip))?);
        let bytes = bytes.as_slice();
        let stack =
            PerfStack(frame.values[architecture.sp], bytes.get(..*size as usize).unwrap_or(&bytes));
        let address_mask = if *architecture == AARCH64 { (1 << 48) - 1 } else { u64::MAX };
        let options =
            &WalkOptions { address_mask, method: method::AUTO, frames: MAX_FRAMES as u32 };
        self.has_unwound = true;
        loop {
            let (locate, table_of) =
                (|address| space.user(address), |code: &Code| self.tables.get(code));
            match (Walker { locate, table_of, architecture, options, stops_at_jits: false })
                .walk(&mut frame, &stack, frames)
            {
                Ok(ending) => break frames.extend(marker(ending)),
                Err(code) => {
                    self.tables.insert(code.clone(), UnwindTable::of(&code).unwrap_or_default())
                }
            };
        }
        Some(())
    }
}
