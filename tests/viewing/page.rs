//! The page, in Chromium, and the SVG flame graph.

use std::fs;

use serde::Deserialize;

use super::HOSTILE;
use crate::harness::{Lab, Report, assert_near};

#[derive(Debug, Deserialize)]
struct Shown {
    title: String,
    fragment: String,
    whole: String,
    matched: String,
    detail: String,
    functions: Vec<Vec<String>>,
    callers: Vec<Vec<String>>,
    callees: Vec<Vec<String>>,
    colours: Vec<[[u8; 3]; 2]>,
}

/// Gives what is shown at first, and after each step.
fn browse(lab: &Lab, steps: &[&str]) -> Vec<Shown> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/viewing/browser.js");
    let steps: Vec<String> = steps.iter().map(|step| format!("'{step}'")).collect();
    let run = lab.run(&format!("node '{script}' out.html {}", steps.join(" "))).succeeds();
    assert_eq!(run.stderr.trim(), "");
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn percent(text: &str) -> f64 {
    text.split('%').next().unwrap().parse().expect(text)
}

#[track_caller]
fn assert_same(shown: &Shown, report: &Report) {
    for row in report.rows.iter().filter(|row| row.total_percent > 1.0) {
        let cells = shown.functions.iter().find(|it| it[3..] == [&*row.symbol, &*row.dso]);
        let cells = cells.unwrap_or_else(|| panic!("no {row:?} in {shown:?}"));
        assert_near(&row.symbol, percent(&cells[0]), row.self_percent, 0.011);
        assert_near(&row.symbol, percent(&cells[1]), row.total_percent, 0.011);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn zoom_search_time_and_process_give_the_figures_of_report() {
    let lab = Lab::new();
    let line = "rperf record --slice 100ms sh -c './shares 1; ./spin 0.4'";
    let pid = lab.build("shares").build("spin").run(line).succeeds().stdout;
    lab.run("rperf report -o out.html").succeeds();
    let choice = format!("choose #process {}", pid.trim());
    let steps = [
        "search thirty",
        "click #functions>tbody>tr",
        "click #reset",
        "zoom 0.3 1",
        "hover 0.95 1",
        "drag 0.45 0.85",
        "reload",
        "click #reset",
        &choice,
        "click #reset",
        "click #invert",
        "click th:text(\"Total\")",
    ];
    let [
        first,
        searched,
        focused,
        _,
        zoomed,
        hovered,
        dragged,
        reloaded,
        _,
        chosen,
        _,
        inverted,
        sorted,
    ] = &browse(&lab, &steps)[..]
    else {
        panic!("a step is missing");
    };
    let all = lab.report("--sort dso,symbol");
    assert_same(first, &all);
    assert_near("the match", percent(&searched.matched), all.row("thirty").total_percent, 0.011);
    assert_eq!((focused.callers[0][2].as_str(), focused.callers.len()), ("main", 1));
    assert!(!focused.callees.is_empty());

    let share = lab.report("--sort comm").rows[0].self_percent;
    assert!(zoomed.fragment.contains("zoom=") && hovered.detail.ends_with("shares"), "{hovered:?}");
    assert_near("the box", percent(&hovered.detail), share, 0.011);

    let time = dragged.fragment.split(['#', '&']).find_map(|it| it.strip_prefix("time=")).unwrap();
    let part = lab.report(&format!("--sort dso,symbol --time {}", time.replace('-', ",")));
    assert!(part.samples < all.samples * 3 / 4);
    assert_same(dragged, &part);
    assert_eq!((&reloaded.whole, &reloaded.functions), (&dragged.whole, &dragged.functions));

    assert_same(chosen, &lab.report(&format!("-s dso,symbol --percentage relative --pid {pid}")));
    assert!(inverted.fragment.contains("inverted") && inverted.colours != first.colours);
    assert!(sorted.functions.is_sorted_by(|a, b| percent(&a[1]) >= percent(&b[1])));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_diff_is_red_where_it_grew_and_blue_where_it_shrank() {
    let lab = Lab::new();
    fs::write(lab.path("old"), "main;grows 2000\nmain;shrinks 6000\n").unwrap();
    fs::write(lab.path("new"), "main;grows 5000\nmain;shrinks 3000\n").unwrap();
    lab.run("rperf diff old new --output out.html").succeeds();
    let shown = browse(&lab, &["hover 0.1 2"]).remove(1);
    let [[red, _, less_blue], [less_red, _, blue]] = shown.colours[2];
    assert!(red > less_blue && blue > less_red, "{shown:?}");
    assert!(shown.detail.contains("+150") && shown.detail.ends_with("grows"), "{shown:?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_name_stays_text_in_the_page() {
    let lab = Lab::new();
    fs::write(lab.path("in"), HOSTILE).unwrap();
    lab.run("rperf report -i in -o out.html").succeeds();
    let shown = browse(&lab, &["zoom 0.6 2", "hover 0.5 2"]).remove(2);
    let names: Vec<&str> = shown.functions.iter().map(|row| row[3].as_str()).collect();
    assert_eq!(names[0], "</script><script>document.title='taken'</script>");
    assert_eq!(names[1], "<img src=x onerror=alert(1)>&amp");
    assert!(shown.title.ends_with("rperf") && shown.detail.contains('<'), "{shown:?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs Python")]
fn an_svg_is_well_formed_and_has_each_share() {
    let lab = Lab::new();
    fs::write(lab.path("in"), HOSTILE).unwrap();
    lab.run("rperf report -i in -o out.svg").succeeds();
    let titles = "import xml.etree.ElementTree as T\n\
        for it in T.parse('out.svg').iterfind('.//{*}title'): print(it.text)";
    let text = lab.run(&format!("/usr/bin/python3 -c \"{titles}\"")).succeeds().stdout;
    let has =
        |name: &str, share: &str| text.lines().any(|it| it.contains(name) && it.contains(share));
    assert!(
        has("</script>", "50.00%") && has("<img", "30.00%") && has("wiped", "20.00%"),
        "{text}"
    );
}
