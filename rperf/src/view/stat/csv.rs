//! The columns of `perf stat -x`. They are the same in every locale.

use super::line::{CountLine, LinePrefix, Marks, TimeSpan, timestamp};
use crate::base::text::printable;
use crate::model::stat::split::Split;

/// The columns before the count.
pub fn place(place: &LinePrefix, separator: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    match place.span {
        TimeSpan::Whole => {}
        TimeSpan::Interval(time) => fields.push(timestamp(time)),
        TimeSpan::Summary => fields.push(format!("{:>16}", "summary")),
    }
    match place.split {
        Split::None => {}
        Split::Thread => fields.push(thread(place.name, separator)),
        _ => fields.push(place.label()),
    }
    fields.extend(place.split.is_topology().then(|| place.cpus.to_string()));
    fields
}

pub fn line(line: &CountLine, separator: &str) -> String {
    let mut fields = place(&line.place, separator);
    fields.extend([
        line.value(&Marks::plain()),
        line.event.unit.clone(),
        printable(&line.event.name).into(),
    ]);
    fields.extend(line.cgroup.as_deref().map(|name| printable(name).into()));
    fields.extend(line.row.spread.map(|percent| format!("{percent:.2}%")));
    fields.extend([line.row.running.to_string(), format!("{:.2}", line.percent_running())]);
    fields.extend(line.row.metric.as_ref().map_or_else(Default::default, |metric| {
        [format!("{:.*}", metric.decimals, metric.value), metric.unit.to_owned()]
    }));
    fields.join(separator)
}

/// Any user chooses a thread's name, and `perf`'s format has no quoting. So the name must not hold
/// a separator or a quote, nor start as a spreadsheet's formula or a comment does.
fn thread(label: &str, separator: &str) -> String {
    let label = printable(label).replace(separator, "_").replace('"', "_");
    if label.starts_with(['=', '+', '-', '@', '#']) { format!("_{label}") } else { label }
}
