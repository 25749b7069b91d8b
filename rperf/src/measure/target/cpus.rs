//! Lists of CPUs, as the kernel and `-C` write them: `0,2-5`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use crate::base::error::{Context, Error, Result};
use crate::base::text::list_items;
use crate::base::units::Cpu;

const ONLINE: &str = "/sys/devices/system/cpu/online";

pub fn online() -> Result<Vec<Cpu>> {
    parse(&read_online()?).ok_or_else(|| Error::new(format!("cannot understand {ONLINE}")))
}

/// Reads one of the kernel's own lists.
pub fn parse(list: &str) -> Option<Vec<Cpu>> {
    Some(ranges(list)?.into_iter().flatten().map(Cpu).collect())
}

/// The CPUs of `list`, sorted. All must be online.
pub fn choose(list: &str) -> Result<Vec<Cpu>> {
    let online = online()?;
    if list.trim() == "all" {
        return Ok(online);
    }
    let ranges = typed(list)?;
    let mut chosen = BTreeSet::new();
    for cpu in ranges.into_iter().flatten().map(Cpu) {
        if online.binary_search(&cpu).is_err() {
            return Err(Error::new(format!("cannot measure CPU {cpu}: it is not online"))
                .hint(format!("the CPUs that are online: {}", read_online()?.trim())));
        }
        chosen.insert(cpu);
    }
    Ok(chosen.into_iter().collect())
}

fn read_online() -> Result<String> {
    // A capture polls this file many times a second, and opening it is most of the cost.
    static FILE: LazyLock<io::Result<File>> = LazyLock::new(|| File::open(ONLINE));
    let mut text = [0; 4096];
    let file = FILE.as_ref().cannot(format_args!("read {ONLINE}"))?;
    let length = file.read_at(&mut text, 0).cannot(format_args!("read {ONLINE}"))?;
    Ok(String::from_utf8_lossy(&text[..length]).into())
}

/// The value of `-C`.
pub fn typed(list: &str) -> Result<Vec<RangeInclusive<u32>>> {
    ranges(list).ok_or_else(|| {
        Error::usage(format!("`{list}` is not a list of CPUs")).hint("write it like `-C 0,2-3`")
    })
}

pub fn ranges(list: &str) -> Option<Vec<RangeInclusive<u32>>> {
    let ranges: Vec<RangeInclusive<u32>> = list_items(list)
        .map(|item| {
            let (low, high) = item.split_once('-').unwrap_or((item, item));
            Some(low.parse().ok()?..=high.parse().ok()?).filter(|range| !range.is_empty())
        })
        .collect::<Option<_>>()?;
    (!ranges.is_empty()).then_some(ranges)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them() {
        for list in ["0,2-4", "0, 2-4", "0 2-4\n", "0,2-4,"] {
            assert_eq!(ranges(list), Some(vec![0..=0, 2..=4]), "{list:?}");
        }
        for list in ["", "a", "3-1", "-1", "1-", "0.5", "99999999999"] {
            assert_eq!(ranges(list), None, "{list:?}");
        }
    }
}
