//! A heading, then a row for each histogram of each interval and of the total.

use std::io::{self, Write};

use super::page::{HistReport, SHARES, unit};
use crate::base::text::printable;
use crate::model::hist::tally::KeyPart;

pub fn write(page: &HistReport, out: &mut dyn Write) -> io::Result<()> {
    let all = &page.subject.series;
    if page.is_first {
        let keys = all[0].key_names.iter().map(|field| format!(",key_{field}"));
        let keys: String = keys.collect();
        writeln!(
            out,
            "span,start_ns,end_ns,name{keys},unit,count,hits,errors,sum,min,max,p50,p90,p99,p999"
        )?;
    }
    let span = if page.ending.is_some() { "total" } else { "interval" };
    let [start, end] = [page.tally.time.start, page.tally.time.end].map(|time| time.as_nanos());
    for series in all {
        for (key, histogram) in page.of(series) {
            let mut fields =
                vec![span.to_owned(), start.to_string(), end.to_string(), text(&series.name)];
            fields.extend(key.iter().map(|part| match part {
                KeyPart::Number(number) => number.to_string(),
                KeyPart::Text(name) => text(name),
            }));
            fields.push(unit(series).to_owned());
            fields.extend(
                [histogram.count, histogram.hits(), histogram.errors].map(|it| it.to_string()),
            );
            let (least, most) = histogram.extremes.unzip();
            let percentiles = histogram.quantiles(SHARES).map_or([None; 4], |all| all.map(Some));
            let values = [Some(histogram.sum), least, most].into_iter().chain(percentiles);
            fields.extend(values.map(|value| value.map(|it| it.to_string()).unwrap_or_default()));
            writeln!(out, "{}", fields.join(","))?;
        }
    }
    Ok(())
}

/// Any user chooses a thread's name, so it must not start as a spreadsheet's formula does.
fn text(name: &str) -> String {
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let name = format!("{guard}{}", printable(name));
    if name.contains([',', '"', ';']) { format!("\"{}\"", name.replace('"', "\"\"")) } else { name }
}
