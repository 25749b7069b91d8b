//! `rperf report` on a terminal.

use std::fs;

use super::HOSTILE;
use crate::harness::{Lab, Terminal};

const ESC: &str = "\x1b";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";

const STACKS: &str = "main;parse;scan 50\nmain;parse 10\nmain;print;scan 15\nmain;print 25\n";

fn open(lab: &Lab, stacks: &str, before: &str) -> Terminal {
    fs::write(lab.path("in.folded"), stacks).unwrap();
    Terminal::start(lab, &format!("{before} rperf report -i in.folded"))
}

#[test]
fn its_figures_are_those_of_the_printed_report() {
    let lab = Lab::new();
    let printed = lab.with_fixture("same-0").run("rperf report -q -i same-0").succeeds().stdout;
    let mut report = Terminal::start(&lab, "rperf report -i same-0");
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    for row in printed.lines().take(3).map(words) {
        report.until(&row, |it| {
            it.lines().iter().any(|line| words(line).split(" └").next() == Some(&row))
        });
    }
    report.press("q").ends_with(0);

    let mut plain = Terminal::start(&lab, "rperf report --stdio -q -i same-0");
    assert!(!String::from_utf8_lossy(&plain.ends_with(0).bytes).contains("\x1b[?1049h"));
}

#[test]
fn keys_rank_search_and_follow_calls() {
    let lab = Lab::new();
    let mut report = open(&lab, STACKS, "");
    report.selects("65.00%   65.00%").press("t").selects("100.00%    0.00%").selects("main");
    report.press("t/PRINT").shows("nothing matches").press(ESC).selects("scan");
    report.press("/pri\r").selects("25.00%   40.00%").lacks("scan").press(ESC).selects("scan");
    report.press("c").shows("50.00%    parse").shows("15.00%    print").shows("no callees");
    report.press("kk\r").shows("scan › parse").shows("60.00%    main").shows("50.00%    scan");
    report.press("a").shows("cannot annotate").press(ESC).lacks("cannot annotate");
    report.press("q").ends_with(0);
}

#[test]
fn a_flame_graph_is_walked_and_zoomed() {
    let lab = Lab::new();
    let mut report = open(&lab, STACKS, "");
    report.selects("scan").press("f").selects("all").press(DOWN).selects("main");
    report
        .press(DOWN)
        .shows("60.00%  parse")
        .until("48 columns", |it| it.selection().chars().count() == 48);
    report.press(RIGHT).selects("print").press("\r").lacks("parse");
    report.until("it in all the width", |it| it.selection().chars().count() == 80);
    report.press(ESC).shows("parse").press("/scan\r").shows("65.00% matched");
    report.press("q").ends_with(0);
}

#[test]
fn it_works_at_any_size_and_without_colour() {
    let lab = Lab::new();
    let mut report = open(&lab, STACKS, "");
    assert!(report.shows("q quit").has_colour());
    for keys in ["", "c", "f", "?"] {
        report.press(keys);
        for (rows, columns) in [(1, 1), (3, 9), (60, 200)] {
            report.resize(rows.max(2), columns.max(2));
        }
    }
    report.until("the last row", |it| it.lines()[59].contains("q quit")).shows("these keys");
    report.press("qq").ends_with(0);

    let mut plain = open(&lab, STACKS, "NO_COLOR=1");
    assert!(!plain.selects("scan").shows("q quit").has_colour());
    assert!(!plain.press("f").shows("├parse─").has_colour());
}

#[test]
fn a_name_cannot_act_on_the_terminal() {
    let lab = Lab::new();
    let mut report = open(&lab, HOSTILE, "");
    report.shows("</script>").press("/wiped\r").selects(r"\u{1b}]0\u{1b}[2Jwiped");
    report.press("\r").shows("Annotate").press("c").shows("by itself").press("a");
    report.shows("cannot annotate").press("qf").shows("flame graph").press("q").ends_with(0);
    let mut top = Terminal::start(
        lab.build("spin"),
        r#"rperf top -d 0.2 ./spin 600 "$(printf '\033]0\007\033[2Jname')""#,
    );
    top.shows(r"\u{1b}]0").press("\r").shows("Zoom into").press("p").shows("all › process");
    top.press("q").ends_with(0);
    for bytes in [&report.bytes, &top.bytes] {
        assert!(!bytes.contains(&7) && !bytes.windows(2).any(|pair| pair == b"\x1b]"));
    }
}
