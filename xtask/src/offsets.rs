//! Generates a column of a runtime's table of offsets from that version's headers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::install;
use crate::shell::{read, root};
use crate::vm::Guest;

/// A version's values, by name.
type Column = BTreeMap<String, u32>;

const PREFACE: &str = "# Written by `cargo xtask offsets`, from each version's headers.\n";

#[derive(clap::Args)]
pub struct Args {
    /// A folder of rperf/src/runtime, such as python
    language: String,
    /// The column's name, such as 3.14, or 3.14t for a free-threaded build
    version: String,
    /// For the compiler, such as -I/usr/include/python3.14
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    flags: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    install::packages(&Guest::ALL.map(Guest::compiler_package))?;
    let [column, other] = Guest::ALL.map(|guest| measure(args, &guest.compiler()));
    let mut column = column?;
    // A `jmp_buf` or a mutex before a field can move it.
    for (name, value) in other? {
        if column.get(&name) != Some(&value) {
            column.insert(format!("{name}@{}", Guest::Arm.architecture()), value);
        }
    }
    let path = root().join(format!("rperf/src/runtime/{}/offsets.txt", args.language));
    let mut columns = parse(&fs::read_to_string(&path).unwrap_or_default())?;
    columns.retain(|(version, _)| *version != args.version);
    columns.push((args.version.clone(), column));
    columns.sort_by_key(|(version, _)| {
        let numbers = version.trim_end_matches('t').split('.').map(|it| it.parse::<u32>().ok());
        (numbers.collect::<Vec<_>>(), version.len())
    });
    fs::write(&path, format(&columns)?).with_context(|| format!("cannot write {}", path.display()))
}

fn measure(args: &Args, compiler: &str) -> Result<Column> {
    let source = root().join(format!("xtask/workloads/offsets/{}.c", args.language));
    let assembly = read(
        Command::new(compiler).args(["-O2", "-w", "-S", "-o-"]).args(&args.flags).arg(source),
    )?;
    let values = assembly.lines().filter_map(|line| line.strip_prefix("@rperf ")?.split_once(' '));
    values.map(|(name, value)| Ok((name.to_owned(), value.trim().parse()?))).collect()
}

fn parse(table: &str) -> Result<Vec<(String, Column)>> {
    let mut rows = table.lines().filter(|line| !line.starts_with('#')).map(str::split_whitespace);
    let versions = rows.next().into_iter().flat_map(|row| row.skip(1));
    let mut columns: Vec<_> = versions.map(|it| (it.to_owned(), Column::new())).collect();
    for mut row in rows {
        let name = row.next().context("the table has an empty line")?;
        for ((_, column), value) in columns.iter_mut().zip(row).filter(|(_, it)| *it != "-") {
            column.insert(name.to_owned(), value.parse()?);
        }
    }
    Ok(columns)
}

fn format(columns: &[(String, Column)]) -> Result<String> {
    let names: BTreeSet<&String> = columns.iter().flat_map(|(_, column)| column.keys()).collect();
    let values = columns.iter().flat_map(|(_, column)| column.values());
    let width = values.max().map_or(0, |most| most.to_string().len()).max(5);
    let mut table = format!("{PREFACE}{:26}", "version");
    columns.iter().try_for_each(|(version, _)| write!(table, " {version:>width$}"))?;
    for name in names {
        write!(table, "\n{name:26}")?;
        for (_, column) in columns {
            write!(table, " {:>width$}", column.get(name).map_or("-".into(), u32::to_string))?;
        }
    }
    Ok(table + "\n")
}
