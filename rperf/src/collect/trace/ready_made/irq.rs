//! The time in each interrupt handler and softirq.

use rperf_common::trace::plan::pairing;

use crate::base::error::Result;
use crate::collect::trace::Trace;
use crate::collect::trace::builder::{TraceBuilder, TraceOptions};
use crate::collect::trace::field::FieldKind;
use crate::collect::trace::tracepoint::{add_pair, keep_fields};
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

pub fn trace(machine: &Machine, options: &TraceOptions) -> Result<Trace> {
    let mut builder = TraceBuilder::new("irq", Measure::Duration);
    builder.plan.pairing = pairing::CPU;
    add_pair(&mut builder, machine, "hardirq", ["irq:irq_handler_entry", "irq:irq_handler_exit"])?;
    keep_fields(&mut builder, &[("irq", "name", FieldKind::Text)]);
    add_pair(&mut builder, machine, "softirq", ["irq:softirq_entry", "irq:softirq_exit"])?;
    keep_fields(&mut builder, &[("irq", "vec", FieldKind::Softirq)]);
    builder.finish(options, Some("irq"))
}
