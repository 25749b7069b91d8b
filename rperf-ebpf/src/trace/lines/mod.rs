//! Sends a line for each system call, and for each hit of a tracepoint or a probe.

mod files;
mod system_calls;

use aya_ebpf::btf_maps::{Array, PerfEventByteArray};
use aya_ebpf::helpers::generated::{bpf_probe_read_kernel_str, bpf_probe_read_user_str};
use aya_ebpf::macros::btf_map;
use rperf_common::record::kind;
use rperf_common::trace::line::{FileRecord, LONGEST_STRING, LineHead, TEXT_STARTS};
use rperf_common::trace::plan::stacks as wanted;
use rperf_common::trace::site::MOST_ARGUMENTS;
use rperf_common::trace::state::LEVELS;

pub use self::system_calls::forget_thread;
use super::{Handler, SITES, plan};
use crate::helper::atomic::Atomic;
use crate::helper::clock::now;
use crate::helper::memory::read_into;
use crate::helper::repeat::{CONTINUE, STOP, repeat};
use crate::kernel::task::KernelTask;
use crate::ring;

/// Lines have rings of their own, so that they cannot crowd out the stacks that they refer to.
#[btf_map]
static LINES: PerfEventByteArray = PerfEventByteArray::new();

/// One for each CPU and nesting level.
#[btf_map]
static LINE_WORK: Array<LineSpace, 1> = Array::new();

#[repr(C)]
struct WithText<T> {
    head: T,
    text: [u8; TEXT_STARTS + LONGEST_STRING],
}

#[repr(C)]
struct LineSpace {
    line: WithText<LineHead>,
    /// The bytes of the line's text so far.
    length: u64,
    /// A bit for each string that is still to be read.
    wanted: u64,
    /// And for each that may be in the kernel's memory.
    in_kernel: u64,
    file: WithText<FileRecord>,
    /// Where the walk of a path has come to.
    mount: u64,
    dentry: u64,
}

fn space(handler: &Handler) -> Option<&'static mut LineSpace> {
    // SAFETY: the value is in the map, and the handler's level makes it this event's own.
    LINE_WORK.get_ptr_mut(handler.cpu * LEVELS + handler.level as u32).map(|it| unsafe { &mut *it })
}

/// rperf's own calls would each cause more.
pub fn is_own_task() -> bool {
    KernelTask::current().pid() == plan().own_pid
}

/// Sends the line of a tracepoint or a probe, whose arguments have been read.
#[inline(never)]
pub fn send_hit(handler: &mut Handler) -> Option<()> {
    let space = space(handler)?;
    let head = &mut space.line.head;
    (head.site, head.start) = (handler.work.site, now());
    head.end = head.start;
    let site = SITES.get(handler.work.site as u32)?;
    (space.wanted, space.in_kernel) = (site.strings.into(), site.kernel_strings.into());
    send(handler, space);
    Some(())
}

/// Adds the task, the arguments and their strings to the line, and sends it or counts it as lost.
#[inline(never)]
fn send(handler: &mut Handler, space: &mut LineSpace) {
    let (task, head) = (KernelTask::current(), &mut space.line.head);
    (head.kind, head.pid, head.tid, head.strings) = (kind::LINE, task.pid(), task.tid(), 0);
    read_into(task.name(), &mut head.comm);
    head.values = handler.work.arguments;
    if plan().stacks != wanted::NONE {
        head.stack = handler.work.event.stack;
    }
    space.length = 0;
    if space.wanted != 0 {
        repeat(MOST_ARGUMENTS as u32, &mut *space, add_string);
    }
    let length = size_of::<LineHead>() + space.length.load() as usize;
    if ring::output(handler.context, &LINES, &space.line, length).is_err() {
        handler.state.lost_since.compare_exchange(0, space.line.head.end);
        handler.state.lost_lines.fetch_add(1);
    }
}

extern "C" fn add_string(index: u32, space: &mut &mut LineSpace) -> u64 {
    let index = index as usize % MOST_ARGUMENTS;
    let (address, start) = (space.line.head.values[index], space.length.load() as usize);
    if space.wanted >> index == 0 || start >= TEXT_STARTS {
        return STOP;
    } else if space.wanted >> index & 1 == 0 {
        return CONTINUE;
    }
    let (into, size) = (space.line.text[start..].as_mut_ptr().cast(), LONGEST_STRING as u32);
    // A process can pass a kernel address too, and must not have that read.
    let is_kernels = space.in_kernel >> index & 1 != 0 && address.cast_signed() < 0;
    // SAFETY: the helpers check the address, and the text has that much room after any start.
    let length = unsafe {
        if is_kernels {
            bpf_probe_read_kernel_str(into, size, address as _)
        } else {
            bpf_probe_read_user_str(into, size, address as _)
        }
    };
    if length > 0 {
        space.length += length.cast_unsigned();
        space.line.head.strings |= 1 << index;
    }
    CONTINUE
}
