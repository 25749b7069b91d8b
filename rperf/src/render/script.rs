//! The layout of `perf script`, with one record for the samples of a stack, a thread and a slice.

use std::io::{self, Write};

use super::{first_field, printable};
use crate::profile::{Location, Profile, Sample, Slice};

/// Times are seconds from the start.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    for slice in &profile.slices {
        for sample in &slice.samples {
            write_heading(profile, slice, sample, out)?;
            for &location in &profile[sample.stack] {
                write_frames(profile, &profile[location], out)?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

fn write_heading(
    profile: &Profile,
    slice: &Slice,
    sample: &Sample,
    out: &mut dyn Write,
) -> io::Result<()> {
    let thread = &profile[sample.thread];
    let comm = first_field(&thread.comm);
    writeln!(
        out,
        "{comm} {:>7} {}{:>12.6}: {:>10} {}: ",
        thread.tid,
        sample.cpu.map(|cpu| format!("[{:03}] ", cpu.0)).unwrap_or_default(),
        slice.time.start.as_secs_f64(),
        sample.weight,
        printable(&profile.events[usize::from(sample.event.0)].name),
    )
}

fn write_frames(profile: &Profile, location: &Location, out: &mut dyn Write) -> io::Result<()> {
    let (offset, symbol) = (location.offset, &profile[location.symbol()]);
    let within = match symbol.start {
        0 => String::new(),
        start => format!("+{:#x}", offset.wrapping_sub(start)),
    };
    for (index, line) in location.lines.iter().enumerate() {
        let is_inlined = index + 1 < location.lines.len();
        let module = if is_inlined { "inlined" } else { &profile[location.module].path };
        let name = printable(&profile[line.function].name);
        writeln!(out, "\t{offset:>16x} {name}{within} ({})", printable(module))?;
    }
    Ok(())
}
