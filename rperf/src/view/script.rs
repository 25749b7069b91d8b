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
    Misc,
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
    /// Those of each event.
    pub fields: Vec<Vec<ScriptField>>,
    pub with_callers: bool,
    /// The decimals of a time, which is in seconds from the start.
    pub decimals: usize,
    pub with_header: bool,
}

/// The layout of one event's records.
struct RecordLayout<'a> {
    fields: &'a [ScriptField],
    decimals: usize,
}

impl RecordLayout<'_> {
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
        let (fields, stack) = (&layout.fields[usize::from(sample.event.0)], &profile[sample.stack]);
        let own = RecordLayout { fields, decimals: layout.decimals };
        let mut record = heading(profile, time, &sample, &own).into_bytes();
        if layout.with_callers {
            record.push(b'\n');
            for location in stack.iter().map(|&at| &profile[at]) {
                for line in 0..location.lines.len() {
                    let frame = frame(profile, location, line, &own);
                    if !frame.is_empty() {
                        writeln!(record, "\t{frame}")?;
                    }
                }
            }
        } else {
            let leaf = &profile[stack[0]];
            write!(record, " {}", frame(profile, leaf, leaf.lines.len() - 1, &own))?;
        }
        record.push(b'\n');
        // With no period, a reader takes each record for one sample.
        let copies = if fields.contains(&ScriptField::Period) { 1 } else { sample.count };
        (0..copies).try_for_each(|_| out.write_all(&record))?;
    }
    Ok(())
}

fn heading(profile: &Profile, time: Duration, sample: &Sample, layout: &RecordLayout) -> String {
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
            sample.cpu.map(|it| format!("[{:03}] ", it.get().0)).unwrap_or_default()
        }),
        layout.show(ScriptField::Misc, || {
            let leaf = &profile[profile[sample.stack][0]];
            format!("{:<6}", if profile[leaf.module].is_kernel { 'K' } else { 'U' })
        }),
        layout
            .show(ScriptField::Time, || format!("{:>12.*}: ", layout.decimals, time.as_secs_f64())),
        layout.show(ScriptField::Period, || format!("{:>10} ", sample.weight)),
        layout.show(ScriptField::Event, || format!("{}: ", printable(event))),
        layout.show(ScriptField::State, || {
            thread.state.map(|it| format!("{} ", it.name())).unwrap_or_default()
        }),
    ]
    .concat()
}

/// The function of a location's line of that index.
fn frame(profile: &Profile, location: &Location, index: usize, layout: &RecordLayout) -> String {
    let (offset, symbol) = (location.offset, &profile[location.symbol()]);
    let address = layout.show(ScriptField::Ip, || format!("{offset:>16x}"));
    let within = match symbol.start {
        0 => String::new(),
        start => layout.show(ScriptField::Symoff, || format!("+{:#x}", offset.wrapping_sub(start))),
    };
    let is_inlined = index + 1 < location.lines.len();
    let module = if is_inlined { "inlined" } else { &profile[location.module].path };
    let name = layout.show(ScriptField::Sym, || {
        format!(" {}{within}", printable(&profile[location.lines[index].function].name))
    });
    let module = layout.show(ScriptField::Dso, || format!(" ({})", printable(module)));
    [address, name, module].concat()
}
