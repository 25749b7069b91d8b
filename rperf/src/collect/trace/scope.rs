//! Confines a filter to some of a trace's events.
//!
//! The programs have one truth table for all events. So such a filter gets further tests, which only
//! its own events pass, and it rejects nothing unless one of those has passed.

use std::ops::Range;

use rperf_common::trace::line::CALL_NUMBER;
use rperf_common::trace::plan::{Operand, SYSTEM_CALLS, Test, source};
use rperf_common::trace::site::{Argument, MOST_ARGUMENTS, location};

use super::probe_spec::ProbeSpec;
use super::sites::{Site, Sites};
use crate::base::error::{Error, Result};

pub struct ScopedFilter {
    pub filters: Vec<String>,
    /// What its events offer, with the index of each probe that has some of them.
    pub specs: Vec<(usize, ProbeSpec)>,
    /// Empty if it is of all events.
    pub selectors: Vec<Selector>,
}

pub struct Selector {
    pub probe: usize,
    pub operand: Operand,
    pub test: Test,
}

impl Selector {
    /// Passed by every event of the probe.
    pub fn of_probe(probe: usize) -> Self {
        let operand = Operand { source: source::CPU, size: 8, ..Operand::default() };
        Self { probe, operand, test: bytemuck::zeroed() }
    }

    pub fn of_call(number: u64) -> Self {
        Self::of_argument(SYSTEM_CALLS, CALL_NUMBER, number)
    }

    /// Passed at those of the probe's sites that are in `own`. They get a constant as a spare argument.
    pub fn of_sites(sites: &mut Sites, probe: usize, own: &Range<usize>) -> Result<Self> {
        let is_spare = |site: &Site, slot: usize| {
            site.shape.arguments[slot].kind == location::CONSTANT
                && site.fields.iter().all(|field| field.operand.offset as usize / 8 != slot)
        };
        let of_probe = || sites.all.iter().enumerate().filter(|(_, site)| site.probe == probe);
        if of_probe().all(|(index, _)| own.contains(&index)) {
            return Ok(Self::of_probe(probe));
        }
        let slot = (0..MOST_ARGUMENTS).rfind(|&slot| of_probe().all(|(_, it)| is_spare(it, slot)));
        let slot = slot.ok_or_else(|| {
            Error::usage(
                "beside an event with so many fields, a filter cannot be of one `-e` alone",
            )
            .hint("trace them in separate runs")
        })?;
        let mark = own.end as u64;
        for site in sites.all[own.clone()].iter_mut().filter(|site| site.probe == probe) {
            site.shape.arguments[slot] = Argument { offset: mark, ..Argument::default() };
        }
        Ok(Self::of_argument(probe, slot, mark))
    }

    fn of_argument(probe: usize, index: usize, value: u64) -> Self {
        let operand =
            Operand { source: source::UNSIGNED, offset: 8 * index as u32, size: 8, origin: 0 };
        Self { probe, operand, test: Test { mask: u64::MAX, low: value, ..bytemuck::zeroed() } }
    }
}
