//! The page's tracks, in Chromium.

use super::browser::{browse, percent};
use super::parallel_build;
use crate::harness::Lab;

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_stall_stands_out_and_choosing_it_gives_its_function() {
    let lab = Lab::new();
    lab.build("stalls")
        .run("rperf record --timeline ./stalls 10; rperf report -o out.html")
        .succeeds();
    let first = browse(&lab, &[]).remove(0);
    // Two pixels are some 17 ms, and the server is otherwise busy for a seventh of its time.
    let (x, _) = first.bars.windows(2).enumerate().max_by_key(|(_, it)| it[0] + it[1]).unwrap();
    let [from, to] = [x - 1, x + 3].map(|x| x as f64 / first.bars.len() as f64);
    let drag = format!("drag {from} {to} #bars 28");
    let steps = [
        &drag,
        "click #reset",
        "click .finding:has-text(\"rebuild_index\")",
        "point #bars 0.5 124",
    ];
    let [_, dragged, _, found, charted] = &browse(&lab, &steps)[..] else {
        panic!("a step is missing")
    };
    for shown in [dragged, found] {
        assert_eq!(shown.functions[0][3], "rebuild_index", "{shown:?}");
        shown.assert_as_reported(&lab, "dso,symbol");
    }
    assert!(charted.detail.starts_with("rebuild_index · "), "{}", charted.detail);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn waits_have_their_states_and_wakers_and_any_time_has_the_figures_of_report() {
    let lab = Lab::new();
    lab.build("stalls").run("rperf record --timeline --wall --wakers ./stalls 2 sleep").succeeds();
    lab.run("rperf report -o out.html").succeeds();
    let steps = [
        "drag 0.3 0.7",
        "click #reset",
        "choose #state blocked: sleep",
        "click #functions>tbody>tr",
        "click .finding:has-text(\"flush_log\")",
    ];
    let [first, dragged, _, asleep, woken, found] = &browse(&lab, &steps)[..] else {
        panic!("a step is missing")
    };
    for shown in [first, dragged, found] {
        shown.assert_as_reported(&lab, "state,wait,dso,symbol");
    }
    assert!(
        first.findings.iter().any(|it| it.contains("flush_log") && it.contains("blocked: sleep")),
        "{first:?}"
    );
    assert_eq!(first.functions[0][3..5], ["blocked: poll", "main"]);
    for shown in [asleep, found] {
        assert_eq!(shown.functions[0][3..5], ["blocked: sleep", "flush_log"]);
        assert!(percent(&shown.functions[0][0]) > 99.0);
    }
    assert!(woken.more.iter().any(|row| row[2].contains("hrtimer_wakeup")), "{woken:?}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_time_in_the_address_and_the_sleepers_go_by_the_rules_of_report() {
    let lab = Lab::new();
    for flags in ["--timeline", "--slice 200ms"] {
        let line = format!("rperf record --wall {flags} sh -c 'sleep 1.2 & ./stalls 1.2; true'");
        lab.build("stalls").run(&format!("{line} && rperf report -o out.html")).succeeds();
        let shown = browse(&lab, &["go #time=0.47-0.85", "click #sleepers"]);
        let text = lab.run("rperf report --time 0.47,0.85").succeeds().stdout;
        let fact =
            |label: &str| text.lines().find_map(|it| it.strip_prefix(label)).expect(&text).trim();
        assert!(shown[1].whole.contains(fact("# Time:")), "{} in {text}", shown[1].whole);
        assert!(shown[1].asleep.contains(" 2 threads") && fact("# Asleep:").contains(" 2 threads"));
        let has_child =
            |index: usize| shown[index].functions.iter().any(|it| it[3] == "blocked: child");
        assert_eq!([1, 2].map(has_child), [false, true]);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_builds_serial_step_leads_and_its_short_processes_share_a_track() {
    let lab = Lab::new();
    lab.run(&format!("rperf profile -o out.html {}", parallel_build(&lab))).succeeds();
    let steps = [
        "zoom 0.01 1",
        "click .finding",
        "click #reset",
        "click .track:has-text(\"processes\") .toggle",
    ];
    let [first, zoomed, chosen, _, opened] = &browse(&lab, &steps)[..] else {
        panic!("a step is missing")
    };
    assert!(
        first.findings[0].starts_with("★ generator") && first.tracks[0].starts_with("★ generator"),
        "{first:?}"
    );
    assert_eq!(first.tracks[1], "compiler · 12 processes");
    assert!(zoomed.field("zoom").is_some() && chosen.field("zoom").is_none());
    assert!(chosen.functions[0].contains(&"generator".into()), "{chosen:?}");
    assert!(
        opened.tracks[2].contains("compiler ") && opened.tracks[3].contains("compiler "),
        "{opened:?}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn keys_and_fingers_zoom_and_choose_times() {
    let lab = Lab::new();
    lab.build("shares")
        .run("rperf record --timeline ./shares 1; rperf report -o out.html")
        .succeeds();
    let steps = ["focus #tracks", "keys + + ArrowRight s", "rest"];
    let shown = browse(&lab, &steps);
    let ([from, to], [start, end]) = (shown[3].span("time"), shown[3].span("window"));
    assert!((from - start).abs() < 1e-3 && (to - end).abs() < 1e-3, "{:?}", shown[3]);
    let part = shown[3].assert_as_reported(&lab, "dso,symbol");
    assert!(part.samples < lab.report("").samples / 2 && shown[3].field("pid").is_some());

    let shown = browse(&lab, &["--phone", "drag 0.2 0.6 #bars 28", "pinch", "rest"]);
    shown[1].assert_as_reported(&lab, "dso,symbol");
    let ([from, to], [start, end]) = (shown[1].span("time"), shown[3].span("window"));
    assert!(
        end - start < to - from && shown[3].field("time") == shown[1].field("time"),
        "{:?}",
        shown[3]
    );
    assert!(shown.iter().all(|it| it.cramped.is_empty()), "{shown:?}");
}
