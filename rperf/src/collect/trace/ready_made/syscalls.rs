//! The time in each system call.

use rperf_common::trace::plan::source;

use crate::base::error::Result;
use crate::collect::trace::builder::{TraceBuilder, TraceOptions};
use crate::collect::trace::field::FieldKind;
use crate::collect::trace::tracepoint::{add_pair, keep_fields};
use crate::collect::trace::{Hook, Trace};
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

pub fn trace(machine: &Machine, options: &TraceOptions) -> Result<Trace> {
    let mut builder = TraceBuilder::new("syscalls", Measure::Duration);
    add_pair(
        &mut builder,
        machine,
        "syscalls",
        ["raw_syscalls:sys_enter", "raw_syscalls:sys_exit"],
    )?;
    let arguments = FieldKind::Array { element: 8, is_signed: false };
    keep_fields(
        &mut builder,
        &[
            ("syscall", "id", FieldKind::SystemCall),
            ("args", "args", arguments),
            ("ret", "ret", FieldKind::Number),
        ],
    );
    for field in builder.series[0].1.iter_mut().flat_map(|probe| &mut probe.fields) {
        match field.name.as_str() {
            "syscall" => field.operand.source = source::SYSTEM_CALL,
            "ret" => builder.plan.probes[1].value = field.operand,
            _ => {}
        }
    }
    // A new thread returns from a call that it never made.
    builder.plan.allows_unpaired_ends = 1;
    builder.hooks.push(Hook::ThreadExit);
    builder.finish(options, Some("syscall"))
}
