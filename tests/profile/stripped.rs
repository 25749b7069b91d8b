//! Functions that have no symbol.

use crate::harness::{Lab, programs};

/// The name that a function of a program has once that is stripped and called `bare`.
fn bare_name(lab: &Lab, program: &str, symbol: &str) -> String {
    let listed = lab.run(&format!("nm {program} | grep -w {symbol}")).succeeds().stdout;
    format!("bare+{:#x}", u64::from_str_radix(&listed[..16], 16).unwrap())
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_function_is_one_row_that_every_command_takes() {
    let lab = Lab::new();
    lab.build("shares").run("strip -o bare shares").succeeds();
    lab.run("rperf record ./bare 0.5; rperf record ./bare 1").succeeds();
    let (report, sixty) = (lab.report(""), bare_name(&lab, "shares", "sixty"));
    assert!(report.row(&sixty).self_percent > 50.0, "{:#?}", report.rows);
    assert_eq!(lab.annotate(&sixty).samples, report.row(&sixty).self_samples);
    assert_eq!(lab.annotate("").symbol, sixty);
    assert!(!lab.report(&format!("--ignore {sixty}")).has(&sixty));
    lab.run("rperf diff --fail-above 20").exits_with(1).says(&format!("{sixty} grew"));
    lab.run("rperf report -o page.html").succeeds();
    assert!(lab.page_data("page.html").contains(&format!("\"{sixty}\"")));

    let id = "id=$(readelf -n bare | sed -n 's/.*Build ID: //p')";
    let place = "debug/.build-id/$(echo $id | cut -c-2)";
    let copy = format!("objcopy --only-keep-debug shares {place}/$(echo $id | cut -c3-).debug");
    lab.run(&format!("{id}; mkdir -p {place}; {copy}")).succeeds();
    let named = lab.report("--debug-dir debug");
    assert_eq!(named.row("sixty").self_samples, report.row(&sixty).self_samples);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn its_calls_are_timed() {
    let lab = Lab::new();
    lab.build("calls").run("strip -o bare calls").succeeds();
    let name = bare_name(&lab, "calls", "recurse");
    for event in [format!("func:./bare:{name}"), format!("func:./{name}")] {
        assert_eq!(lab.hist(&format!("{event} ./bare")).only().count, 30);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs xz")]
fn a_shipped_librarys_rows_are_the_starts_of_its_functions() {
    let lab = Lab::new();
    lab.run(programs::XZ.setup).succeeds();
    let report = lab.profile(&format!("-- {}", programs::XZ.line));
    let library = "$(ldd $(command -v xz) | grep -o '/.*liblzma[^ ]*')";
    let ranges = lab.run(&format!("readelf -wf {library} | grep -o 'pc=[0-9a-f.]*'")).stdout;
    let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
    let ranges = ranges.lines().map(|it| it[3..].split_once("..").unwrap());
    let ranges: Vec<_> = ranges.map(|(start, end)| hex(start)..hex(end)).collect();
    let own = report.rows.iter().filter(|row| row.dso.starts_with("liblzma"));
    let rows = own.filter_map(|row| Some(hex(row.symbol.split_once("+0x")?.1)));
    // The C runtime's start and end code, such as `_init`, lies in no range.
    let range_of = |row| ranges.iter().find(|range| range.contains(&row));
    let rows: Vec<_> = rows.filter_map(|row| Some((row, range_of(row)?.start))).collect();
    assert!(rows.len() > 3 && rows.iter().all(|(row, start)| row == start), "{rows:x?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn two_builds_of_one_name_share_no_row() {
    let lab = Lab::new();
    lab.build("first_build").build("other_build").run("mkdir a b").succeeds();
    lab.run("strip -o a/bare first_build; strip -o b/bare other_build").succeeds();
    let name = bare_name(&lab, "first_build", "first_build");
    assert_eq!(name, bare_name(&lab, "other_build", "other_build"));
    let report = lab.profile("sh -c 'a/bare 0.2; b/bare 0.2'");
    assert_eq!(report.rows.iter().filter(|row| row.symbol == name).count(), 2);
}
