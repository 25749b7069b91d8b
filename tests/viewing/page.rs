//! The page, in Chromium, and the SVG flame graph.

use std::fs;

use super::HOSTILE;
use super::browser::{browse, percent};
use crate::harness::{Container, Lab, assert_near};

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Chromium")]
fn a_service_can_be_chosen() {
    let (lab, container) = (Lab::new(), Container::new());
    require!(container.is_some(), "cgroup v2");
    let container = container.unwrap();
    let inside =
        format!("echo \\$\\$ > {}/cgroup.procs; exec ./spin 0.2", container.path.display());
    let line = format!("rperf profile -o out.html sh -c './shares 0.3; sh -c \"{inside}\"'");
    lab.build("shares").build("spin").run(&line).succeeds();
    let choice = format!("choose #service container {}", &container.id[..12]);
    let [all, chosen] = &browse(&lab, &[&choice])[..] else { panic!("a step is missing") };
    let has = |rows: &[Vec<String>], name: &str| rows.iter().flatten().any(|cell| cell == name);
    assert!(has(&all.functions, "thirty") && !has(&chosen.functions, "thirty"), "{chosen:?}");
    assert!(has(&chosen.functions, "hot_loop"), "{chosen:?}");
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
        "click #functions button:text(\"Total\")",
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
    let all = first.assert_as_reported(&lab, "dso,symbol");
    assert_near("the match", percent(&searched.matched), all.row("thirty").total_percent, 0.011);
    assert_eq!((focused.callers[0][2].as_str(), focused.callers.len()), ("main", 1));
    assert!(!focused.callees.is_empty());

    let share = lab.report("--sort comm").rows[0].self_percent;
    assert!(zoomed.fragment.contains("zoom=") && hovered.detail.ends_with("shares"), "{hovered:?}");
    assert_near("the box", percent(&hovered.detail), share, 0.011);

    assert!(dragged.assert_as_reported(&lab, "dso,symbol").samples < all.samples * 3 / 4);
    assert_eq!((&reloaded.whole, &reloaded.functions), (&dragged.whole, &dragged.functions));

    assert_eq!(chosen.field("pid"), Some(pid.trim()));
    chosen.assert_as_reported(&lab, "dso,symbol");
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
fn a_function_that_is_gone_has_its_callers_of_both_sides() {
    let lab = Lab::new();
    fs::write(lab.path("old"), "main;gone 9000\nmain;stays 1001\n").unwrap();
    fs::write(lab.path("new"), "main;stays 1001\n").unwrap();
    lab.run("rperf diff old new --output out.html").succeeds();
    let shown = browse(&lab, &["click #functions>tbody>tr"]).remove(1);
    assert_eq!(shown.chosen, "gone");
    assert!(
        matches!(&shown.callers[0][..], [old, new, name] if old.starts_with("9,000") && new.starts_with("0 ") && name == "main"),
        "{shown:?}"
    );
}

/// Four hundred functions, of which `f0` is the hottest, and three operators.
fn write_wide_page(lab: &Lab) {
    let stacks =
        (0..400).map(|index| format!("main;run;f{index} {}\n", 1_572_867_828 - index * 1_000_003));
    let operators =
        "main;Less::operator() 3000000001\nmain;operator|| 2000000000\nmain;operator+ 1800000000\n";
    fs::write(lab.path("in"), stacks.collect::<String>() + operators).unwrap();
    lab.run("rperf report -i in -o out.html").succeeds();
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_search_and_a_sort_start_at_the_top_and_back_undoes_them() {
    let lab = Lab::new();
    write_wide_page(&lab);
    let steps = [
        "scroll",
        "click #functions button:text(\"Function\")",
        "scroll",
        "type operator()",
        "back",
        "back",
        "search operator||",
        "search ^f39.$",
    ];
    let [first, scrolled, sorted, _, called, unsearched, unsorted, or, pattern] =
        &browse(&lab, &steps)[..]
    else {
        panic!("a step is missing");
    };
    assert!(
        first.cramped.is_empty() && first.functions[3][2].starts_with("1,572,867,828"),
        "{first:?}"
    );
    assert!(scrolled.scrolled > 0.0 && sorted.scrolled == 0.0 && called.scrolled == 0.0);
    let names = |shown: &super::browser::Shown| {
        shown.functions.iter().map(|it| it[3].clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        (names(called), names(or)),
        (vec!["Less::operator()".into()], vec!["operator||".into()])
    );
    assert_eq!(pattern.functions.len(), 10);
    assert_eq!((&unsearched.functions, &unsorted.functions), (&sorted.functions, &first.functions));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn the_keys_alone_reach_the_boxes_and_a_functions_callers() {
    let lab = Lab::new();
    write_wide_page(&lab);
    let steps = [
        "keys Tab Tab Tab Tab ArrowDown ArrowDown",
        "keys Enter",
        "keys Escape",
        "keys Tab Tab Tab Tab Tab Tab ArrowDown Enter",
        "keys Tab",
        "keys Enter",
    ];
    let [_, moved, zoomed, out, chosen, beside, caller] = &browse(&lab, &steps)[..] else {
        panic!("a step is missing");
    };
    assert!(moved.focus == "flame" && moved.detail.contains("· run"), "{moved:?}");
    assert!(zoomed.field("zoom").is_some() && out.field("zoom").is_none());
    assert_eq!((&*chosen.chosen, &*chosen.focus), ("operator||", "functions"));
    assert_eq!(
        (&*beside.focus, &*caller.focus, &*caller.chosen),
        ("relatives", "relatives", "main")
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn on_a_phone_names_have_room_and_a_tap_shows_a_boxs_figures() {
    let lab = Lab::new();
    write_wide_page(&lab);
    let shown = browse(&lab, &["--phone", "--dark", "tap #boxes 0.5 45", "tap #boxes 0.5 45"]);
    assert!(shown.iter().all(|it| it.cramped.is_empty()), "{shown:?}");
    assert!(shown[1].detail.contains("% · ") && shown[1].field("zoom").is_none(), "{:?}", shown[1]);
    assert!(shown[2].field("zoom").is_some() && shown[2].chosen == "run");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn a_page_that_is_cut_short_says_so() {
    let lab = Lab::new();
    write_wide_page(&lab);
    let page = lab.read("out.html");
    for length in [page.len() - 200, page.len() / 2] {
        fs::write(lab.path("cut.html"), &page.as_bytes()[..length]).unwrap();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/viewing/browser.js");
        let text = lab.run(&format!("node '{script}' cut.html --text")).succeeds().stdout;
        assert!(text.contains("cut short"), "{text}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a browser")]
fn source_is_in_the_page_only_on_request_and_an_inlined_match_has_a_row() {
    let lab = Lab::new();
    lab.build("shares").run("rperf record ./shares 0.5; rperf report -o out.html").succeeds();
    assert!(!lab.page_data("out.html").contains("turn++"));
    lab.run("rperf report --with-source").exits_with(2).says("FILE.html");
    lab.run("rperf report --with-source -o out.html").succeeds();
    let shown = browse(&lab, &["click #functions>tbody>tr", "search count_to"]);
    let hot =
        shown[1].more.iter().find(|line| line[2].contains("turn++")).expect("the loop's line");
    assert!(percent(&hot[0]) > 80.0 && hot[1].starts_with("work.h:"), "{hot:?}");
    assert_eq!(shown[2].functions[0][3], "count_to (inlined)");
    let inlined = lab.report("--inline").row("count_to").self_percent;
    assert_near("its share", percent(&shown[2].functions[0][0]), inlined, 0.011);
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
