//! The values of the flags that cut a run into periods.

use std::time::Duration;

use crate::cli::flags::duration;
use crate::cli::session::NEVER;

pub const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

/// When `--switch-output` starts a new file.
#[derive(Clone, Copy)]
pub struct SwitchOutput {
    pub after: Duration,
    pub at_bytes: Option<u64>,
}

/// Parses `--switch-output`, which may have any of a time, a size and `signal`. SIGUSR2 always ends a
/// period, since it would otherwise kill rperf.
pub fn switch(text: &str) -> std::result::Result<SwitchOutput, &'static str> {
    const FORMS: &str =
        "give a time of at least 1s, such as 60s or 10m, a size such as 100M, or `signal`";
    let mut switch = SwitchOutput { after: NEVER, at_bytes: None };
    for word in text.split(',').map(str::trim).filter(|word| !word.eq_ignore_ascii_case("signal")) {
        // As in perf, `10M` is a size and `10m` a time.
        if word.ends_with(['K', 'M', 'G', 'B']) {
            switch.at_bytes = Some(size(word).map_err(|_| FORMS)?);
        } else {
            let time = duration::parse(word);
            switch.after = time
                .filter(|it| (SHORTEST_PERIOD..=duration::LONGEST).contains(it))
                .ok_or(FORMS)?;
        }
    }
    Ok(switch)
}

pub fn size(text: &str) -> std::result::Result<u64, &'static str> {
    let text = text.trim().to_ascii_uppercase();
    let number = text.trim_end_matches('B').trim_end_matches('I');
    let mut units = [('K', 10), ('M', 20), ('G', 30)].into_iter();
    let (number, bits) = units
        .find_map(|(unit, bits)| Some((number.strip_suffix(unit)?, bits)))
        .unwrap_or((number, 0));
    let bytes = number.trim().parse::<u64>().ok().and_then(|it| it.checked_mul(1 << bits));
    bytes.filter(|&it| it > 0).ok_or("give a size, such as 500M or 2G")
}
