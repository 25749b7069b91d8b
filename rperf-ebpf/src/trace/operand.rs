//! Reads the fields of an event, and what is known of its task.

use aya_ebpf::helpers::generated::{
    bpf_get_smp_processor_id, bpf_probe_read_kernel, bpf_probe_read_kernel_str,
    bpf_probe_read_user_str,
};
use rperf_common::hash::mix;
use rperf_common::trace::plan::{GLOB_WORDS, IS_32_BIT, KEY_WORDS, Operand, Probe, source};

use super::{Workspace, plan};
use crate::helper::memory::read;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;

/// Copying these is quicker than the loop that the compiler would make, which Linux 6.1 refuses too.
static ZEROS: [u64; GLOB_WORDS] = [0; GLOB_WORDS];
const _: () = assert!(KEY_WORDS <= GLOB_WORDS);

/// What an event's operands are read from.
#[derive(Clone, Copy)]
struct OperandContext {
    record: u64,
    task: KernelTask,
}

impl Workspace {
    fn subject(&self) -> OperandContext {
        OperandContext { record: self.record, task: KernelTask(self.task) }
    }

    /// Reads a numeric operand. A signed one is sign-extended.
    pub fn number(&self, operand: &Operand) -> u64 {
        number(operand, self.subject())
    }

    /// Fills in the parts of the key, and runs the filter's tests, that `probe` can read.
    #[inline(always)]
    pub fn gather(&mut self, probe: &Probe) {
        if plan().key_words | plan().has_filter != 0 {
            self.read_fields(probe);
        }
    }

    #[inline(never)]
    fn read_fields(&mut self, probe: &Probe) {
        let (plan, subject) = (plan(), self.subject());
        for (operand, &start) in probe.key.iter().zip(&plan.part_starts) {
            if operand.source != source::NONE
                && let Some(words) = self.event.key.get_mut(start as usize..)
            {
                match words {
                    [word, ..] if operand.source == source::SITE => *word = self.name,
                    _ => fill(operand, subject, words),
                }
            }
        }
        for (index, (operand, test)) in probe.tested.iter().zip(&plan.tests).enumerate() {
            let value = match operand.source {
                source::NONE => continue,
                _ if is_number(operand) => number(operand, subject),
                _ if test.glob.start != 0 => {
                    fill(operand, subject, &mut self.globbed);
                    self.glob = test.glob;
                    self.run_glob();
                    (!self.glob_states & test.glob.end).wrapping_add(test.low)
                }
                _ => {
                    fill(operand, subject, &mut self.text);
                    let words = self.text.iter().zip(&test.text).zip(&test.text_mask);
                    let unlike =
                        words.fold(0, |all, ((seen, wanted), mask)| all | (seen ^ wanted) & mask);
                    unlike.wrapping_add(test.low)
                }
            };
            if test.is_passed_by(value) {
                self.event.passed |= 1 << index;
            }
        }
    }

    #[inline(never)]
    fn run_glob(&mut self) {
        extern "C" fn step(index: u32, work: &mut &mut Workspace) -> u64 {
            let bytes = work.globbed[index as usize / 8 % GLOB_WORDS];
            let byte = (bytes >> (index % 8 * 8)) as u8;
            if byte == 0 {
                return STOP;
            }
            let entered = plan().glob_steps[usize::from(byte)];
            work.glob_states = work.glob.step(work.glob_states, entered);
            CONTINUE
        }
        self.glob_states = self.glob.start;
        repeat(8 * GLOB_WORDS as u32, self, step);
    }

    pub fn is_rejected(&self) -> bool {
        let passed = self.event.passed as usize;
        let rejects = &plan().rejects;
        rejects[passed / 64 % rejects.len()] >> (passed % 64) & 1 != 0
    }

    /// Hashes the fields by which a start and its end are paired.
    #[inline(never)]
    pub fn matched(&mut self, probe: &Probe, mut hash: u64) -> u64 {
        let subject = self.subject();
        for operand in probe.matched.iter().take_while(|it| it.source != source::NONE) {
            self.text = bytemuck::zeroed();
            fill(operand, subject, &mut self.text);
            hash = self.text.iter().fold(hash, |hash, &word| mix(hash, word));
        }
        hash
    }
}

fn is_number(operand: &Operand) -> bool {
    match operand.source {
        source::UNSIGNED | source::SIGNED => operand.size <= 8,
        source::TEXT..=source::COMM => false,
        _ => true,
    }
}

#[inline(never)]
fn number(operand: &Operand, OperandContext { record, task }: OperandContext) -> u64 {
    match operand.source {
        source::PID => task.pid().into(),
        source::TID => task.tid().into(),
        source::CGROUP => task.cgroup().id(),
        // SAFETY: the helper takes nothing.
        source::CPU => unsafe { bpf_get_smp_processor_id() }.into(),
        source::SYSTEM_CALL => {
            let number = u64::from(read::<u32>(record, operand.offset));
            if task.is_in_32_bit_call() { number | IS_32_BIT } else { number }
        }
        kind => {
            let unused = 64u32.wrapping_sub(operand.size * 8) % 64;
            let word = read::<u64>(record, operand.offset) << unused;
            if kind == source::SIGNED {
                (word.cast_signed() >> unused).cast_unsigned()
            } else {
                word >> unused
            }
        }
    }
}

/// Writes the operand at the start of `words`, and zeros up to its size.
#[inline(never)]
fn fill(operand: &Operand, subject: OperandContext, words: &mut [u64]) {
    let Some(words) = words.get_mut(..operand.size.div_ceil(8) as usize) else { return };
    let length = size_of_val(words) as u32;
    let Some((first, rest)) = words.split_first_mut() else { return };
    if is_number(operand) {
        *first = number(operand, subject);
        return;
    }
    let OperandContext { record, task } = subject;
    let field = record + u64::from(operand.offset);
    let located = || {
        let [offset, length]: [u16; 2] = read(field, 0);
        (record + u64::from(operand.origin) + u64::from(offset), u32::from(length))
    };
    let (into, size) = (core::ptr::from_mut(first).cast(), operand.size);
    // SAFETY: the helpers check the addresses, and `words` has the size that they are told.
    unsafe {
        bpf_probe_read_kernel(into, length, ZEROS.as_ptr().cast());
        match operand.source {
            source::KERNEL_TEXT if read::<i64>(field, 0) < 0 => {
                bpf_probe_read_kernel_str(into, size, read::<u64>(field, 0) as _)
            }
            source::USER_TEXT | source::KERNEL_TEXT => {
                let address: u64 = read(field, 0);
                let length = bpf_probe_read_user_str(into, size, address as _);
                if length < 0 {
                    // The process may not have touched its page yet.
                    *first = u64::from_ne_bytes(if address == 0 {
                        *b"[null]\0\0"
                    } else {
                        *b"[fault]\0"
                    });
                }
                length
            }
            source::COMM => bpf_probe_read_kernel_str(into, size, task.name() as _),
            source::LOCATED_TEXT => bpf_probe_read_kernel_str(into, size, located().0 as _),
            source::TEXT => bpf_probe_read_kernel_str(into, size, field as _),
            source::LOCATED_BYTES => {
                let (address, length) = located();
                let length = u64::from(length).min(size_of_val(rest) as u64);
                *first = length;
                bpf_probe_read_kernel(rest.as_mut_ptr().cast(), length as u32, address as _)
            }
            _ => bpf_probe_read_kernel(into, size, field as _),
        };
    }
}
