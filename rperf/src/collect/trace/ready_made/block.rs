//! The time of each request to a block device.

use rperf_common::trace::plan::pairing;

use crate::base::error::Result;
use crate::collect::trace::Trace;
use crate::collect::trace::builder::{TraceBuilder, TraceOptions};
use crate::collect::trace::field::FieldKind;
use crate::collect::trace::tracepoint::{add_pair, keep_fields};
use crate::measure::event::Machine;
use crate::model::hist::series::Measure;

/// `block_getrq` fires in the task that will wait for the request. Any task may issue it.
pub fn trace(machine: &Machine, options: &TraceOptions) -> Result<Trace> {
    let mut builder = TraceBuilder::new("block", Measure::Duration);
    add_pair(&mut builder, machine, "block", ["block:block_getrq", "block:block_rq_complete"])?;
    builder.plan.pairing = pairing::FIELDS;
    builder.pair_by(&["dev".to_owned(), "sector".to_owned()])?;
    let number = FieldKind::Number;
    keep_fields(
        &mut builder,
        &[
            ("device", "dev", FieldKind::Device),
            ("rwbs", "rwbs", FieldKind::Text),
            ("error", "error", number),
        ],
    );
    let mut fields = builder.series[0].1[1].fields.iter();
    builder.plan.probes[1].value =
        fields.find(|it| it.name == "error").map(|it| it.operand).unwrap_or_default();
    builder.finish(options, Some("device"))
}
