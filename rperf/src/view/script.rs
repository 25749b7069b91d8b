//! The layout of `perf script`, with a record for each sample of a timeline, or else for the samples
//! of a stack, a thread and a slice.

use std::io::{self, Write};
use std::time::Duration;

use super::names::first_field;
use crate::base::text::printable;
use crate::model::profile::{Location, Profile, Sample};
use crate::model::query::moments::Moment;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ScriptField {
    Comm,
    Pid,
    Tid,
    Cpu,
    Time,
    Period,
    Event,
    State,
    Ip,
    Sym,
    Symoff,
    Dso,
}

pub struct ScriptLayout {
    pub fields: Vec<ScriptField>,
    /// The decimals of a time, which is in seconds from the start.
    pub decimals: usize,
    pub with_header: bool,
}

impl ScriptLayout {
    fn show(&self, field: ScriptField, text: impl FnOnce() -> String) -> String {
        if self.fields.contains(&field) { text() } else { String::new() }
    }
}

pub fn write(profile: &Profile, layout: &ScriptLayout, out: &mut dyn Write) -> io::Result<()> {
    if layout.with_header {
        writeln!(out, "# ========\n# target : {}", printable(&profile.header.target))?;
        for event in &profile.events {
            writeln!(out, "# event : name = {}", printable(&event.name))?;
        }
        writeln!(out, "# ========\n#")?;
    }
    for Moment { time, sample, .. } in profile.moments() {
        let mut record = heading(profile, time, &sample, layout).into_bytes();
        for &location in &profile[sample.stack] {
            write_frames(profile, &profile[location], layout, &mut record)?;
        }
        record.push(b'\n');
        // With no period, a reader takes each record for one sample.
        let copies = if layout.fields.contains(&ScriptField::Period) { 1 } else { sample.count };
        (0..copies).try_for_each(|_| out.write_all(&record))?;
    }
    Ok(())
}

fn heading(profile: &Profile, time: Duration, sample: &Sample, layout: &ScriptLayout) -> String {
    let thread = &profile[sample.thread];
    let ids = match [ScriptField::Pid, ScriptField::Tid].map(|field| layout.fields.contains(&field))
    {
        [true, true] => format!("{:>7}/{:<7} ", thread.pid, thread.tid),
        [true, false] => format!("{:>7} ", thread.pid),
        [false, true] => format!("{:>7} ", thread.tid),
        [false, false] => String::new(),
    };
    let event = &profile.events[usize::from(sample.event.0)].name;
    [
        layout.show(ScriptField::Comm, || first_field(&thread.comm) + " "),
        ids,
        layout.show(ScriptField::Cpu, || {
            sample.cpu.map(|it| format!("[{:03}] ", it.0)).unwrap_or_default()
        }),
        layout
            .show(ScriptField::Time, || format!("{:>12.*}: ", layout.decimals, time.as_secs_f64())),
        layout.show(ScriptField::Period, || format!("{:>10} ", sample.weight)),
        layout.show(ScriptField::Event, || format!("{}: ", printable(event))),
        layout.show(ScriptField::State, || {
            thread.state.map(|it| format!("{} ", it.name())).unwrap_or_default()
        }),
        "\n".to_owned(),
    ]
    .concat()
}

fn write_frames(
    profile: &Profile,
    location: &Location,
    layout: &ScriptLayout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (offset, symbol) = (location.offset, &profile[location.symbol()]);
    let address = layout.show(ScriptField::Ip, || format!("{offset:>16x}"));
    let within = match symbol.start {
        0 => String::new(),
        start => layout.show(ScriptField::Symoff, || format!("+{:#x}", offset.wrapping_sub(start))),
    };
    for (index, line) in location.lines.iter().enumerate() {
        let is_inlined = index + 1 < location.lines.len();
        let module = if is_inlined { "inlined" } else { &profile[location.module].path };
        let name = layout.show(ScriptField::Sym, || {
            format!(" {}{within}", printable(&profile[line.function].name))
        });
        let module = layout.show(ScriptField::Dso, || format!(" ({})", printable(module)));
        if !(address.is_empty() && name.is_empty() && module.is_empty()) {
            writeln!(out, "\t{address}{name}{module}")?;
        }
    }
    Ok(())
}
