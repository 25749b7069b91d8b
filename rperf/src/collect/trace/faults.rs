//! The page faults of `rperf trace -F`.

use rperf_common::trace::plan::{Operand, role, source};
use rperf_common::trace::site::ProbeSite;

use super::Hook;
use super::builder::TraceBuilder;
use super::field::{Field, FieldKind};
use super::probe_spec::ProbeSpec;
use crate::os::perf_event::abi;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum FaultKind {
    All,
    Maj,
    Min,
}

/// Adds their hooks, for the plan's first probe.
pub fn add(builder: &mut TraceBuilder, wanted: FaultKind) -> ProbeSpec {
    let field = |(name, index): (&str, u32)| Field {
        name: name.into(),
        operand: Operand { source: source::UNSIGNED, offset: 8 * index, size: 8, origin: 0 },
        shape: FieldKind::Address,
    };
    let fields = [("address", 0), ("ip", 1)].map(field).to_vec();
    for (kind, name, event) in [
        (FaultKind::Maj, "majfault", abi::PERF_COUNT_SW_PAGE_FAULTS_MAJ),
        (FaultKind::Min, "minfault", abi::PERF_COUNT_SW_PAGE_FAULTS_MIN),
    ] {
        if [kind, FaultKind::All].contains(&wanted) {
            let site = builder.sites.add(0, name, &ProbeSite::default(), fields.clone());
            builder.hooks.push(Hook::PageFaults { event, site });
        }
    }
    ProbeSpec { has_arguments: true, ..ProbeSpec::new("page faults", role::LINE, fields) }
}
