//! `rperf top`, on a terminal and off one.

use nix::sys::signal::Signal;

use crate::harness::{Lab, Running, Terminal};

const ESC: &str = "\x1b";

fn workload(lab: &Lab, line: &str) -> Running {
    let mut running = lab.start(line);
    running.announcement();
    running
}

/// The first row of each table.
fn first_rows(text: &str) -> Vec<&str> {
    let lines: Vec<&str> = text.lines().collect();
    lines.windows(2).filter(|it| it[0].starts_with("#  Self")).map(|it| it[1]).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs the workload's source")]
fn from_a_row_to_its_process_its_map_its_code_and_a_recording() {
    let lab = Lab::new();
    lab.build("spin").build("other_build");
    let hot = workload(&lab, "taskset -c 0 ./spin 600");
    let cool = workload(&lab, "taskset -c 0 nice -n 8 ./other_build 600");
    let mut top =
        Terminal::start(&lab, &format!("rperf top -d 0.3 -p {},{}", hot.pid(), cool.pid()));
    top.selects("[.] hot_loop").shows("[.] other_build");
    for words in ["cpu-clock at 999 Hz", "lost", "% whole", "of a CPU in rperf", "Shared Object"] {
        top.shows(words);
    }

    top.press("/hot_loop\r").lacks("[.] other_build").press("\r");
    top.shows(&format!("Zoom into process {} (spin)", hot.pid())).press("p");
    top.shows("all › process").selects("[.] hot_loop").shows("[.] main").lacks("other_build");

    let build = lab.run("readelf -n spin | sed -n 's/.*Build ID: //p'").succeeds().stdout;
    let mapping = lab.run(&format!("grep 'r-xp.*spin' /proc/{}/maps", hot.pid())).succeeds().stdout;
    top.press("m").shows(&lab.path("spin").display().to_string()).shows(build.trim());
    top.shows(mapping.split(' ').next().unwrap().trim_start_matches('0')).shows("  _start");
    top.press(ESC)
        .shows("Shared Object")
        .press("a")
        .shows("Instruction")
        .shows("[inlined count_to]");
    top.selects("%").press(ESC).shows("Shared Object");

    top.press("wseen.data\r").shows("Wrote seen.data");
    top.press("wseen.data\r").shows("exists").press(ESC).lacks("exists");
    assert!(!lab.path("seen.data.old").exists());
    top.press("q").ends_with(0);
    let report = lab.report("-i seen.data");
    assert!(report.row("hot_loop").self_percent > 80.0 && !report.has("other_build"));
    lab.run("rm spin").succeeds();
    assert!(!lab.annotate("-i seen.data").lines.is_empty());
}

#[test]
fn what_it_saves_can_be_without_code() {
    let lab = Lab::new();
    let spin = workload(lab.build("spin"), "./spin 600");
    let mut top = Terminal::start(&lab, &format!("rperf top --no-code -d 0.3 -p {}", spin.pid()));
    top.shows("[.] hot_loop").press("wseen.data\r").shows("Wrote seen.data");
    top.press("q").ends_with(0);
    lab.run("rm spin; rperf annotate -i seen.data").exits_with(1);
}

#[test]
fn it_follows_a_workload_within_three_refreshes() {
    let lab = Lab::new();
    let moves = workload(lab.build("moves"), "./moves");
    let mut top =
        Terminal::start(&lab, &format!("rperf top --stdio -d 0.5 -E 2 -p {}", moves.pid()));
    let tables = |it: &Terminal| first_rows(&String::from_utf8_lossy(&it.bytes)).len();
    top.until("five tables", |it| tables(it) >= 5);
    moves.signal(Signal::SIGUSR1);
    // A table that was already on its way is no refresh since the move.
    let before = tables(&top) + 1;
    top.until("more tables", |it| tables(it) > before + 3).press("\x03").ends_with(0);
    let text = String::from_utf8_lossy(&top.bytes);
    let rows = first_rows(&text);
    assert!(rows[3].contains("earlier") && rows[before + 2].contains("later"), "{text}");
}

#[test]
fn the_selection_stays_on_its_row_and_a_pause_holds_the_screen() {
    let lab = Lab::new();
    let moves = workload(lab.build("moves"), "./moves");
    let mut top = Terminal::start(&lab, &format!("rperf top -d 0.3 -p {}", moves.pid()));
    top.selects("[.] earlier").press("p").shows("paused");
    moves.signal(Signal::SIGUSR1);
    lab.run("sleep 1.5");
    top.press("?").shows("these keys").press(ESC).lacks("these keys").selects("[.] earlier");
    top.press("p").selects("[.] later");

    let row_of_main = |it: &Terminal| it.lines().iter().position(|line| line.contains("[.] main"));
    // The filter leaves one row, so no key depends on what has been drawn so far.
    top.press("p/] main\r\r").shows("Annotate").press(ESC).lacks("Annotate").selects("[.] main");
    let row = row_of_main(&top);
    top.press(ESC).until("it further down", |it| row_of_main(it) > row).selects("[.] main");
    top.press("r").lacks("paused").selects("[.] main").press("q").ends_with(0);
}

#[test]
fn off_a_terminal_it_prints_so_many_tables() {
    let lab = Lab::new();
    let run = lab.build("spin").run("rperf top -d 0.3 --iterations 3 -E 4 ./spin 600").succeeds();
    let rows = first_rows(&run.stdout);
    assert!(rows.len() == 3 && rows.iter().all(|row| row.ends_with("hot_loop")), "{}", run.stdout);
    assert!(!run.stdout.contains('\x1b') && run.stdout.contains("# Cost:"));
    assert_eq!(lab.files(), ["spin"]);
    lab.run("rperf top -d 0.1 ./spin 600 | head -3").succeeds();
    lab.run("rperf top -d 0").exits_with(2).says("at least 0.1 seconds");
}

#[test]
fn a_wait_shows_for_as_long_as_it_lasts() {
    let lab = Lab::new();
    let sleeper = lab.start("sleep 600");
    let line = format!("rperf top --off-cpu -z -d 0.3 --iterations 4 -p {}", sleeper.pid());
    let text = lab.run(&line).succeeds().stdout;
    let times = text.lines().filter_map(|line| line.strip_prefix("# 100% is: "));
    assert_eq!(times.filter(|it| it.ends_with("100.0% blocked")).count(), 4, "{text}");
}

#[test]
fn the_terminal_is_given_back_however_it_ends() {
    let lab = Lab::new();
    let spin = workload(lab.build("spin"), "./spin 600");
    let start = |flags: &str| Terminal::start(&lab, &format!("rperf top -d 0.2 {flags}"));
    let attached = format!("-p {}", spin.pid());
    start(&attached).shows("hot_loop").press("\x03").ends_with(0);
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT, Signal::SIGUSR1] {
        start(&attached).shows("hot_loop").signal(signal).ends_with(0);
    }
    start(&format!("--iterations 2 {attached}")).ends_with(0).shows("[.] hot_loop");
    start("./absent").ends_with(127).shows("no such command");
    start("sh -c './spin 0.3; exit 3'").shows("ended").shows("hot_loop").press("q").ends_with(3);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs script")]
fn it_ends_when_its_terminal_has_gone() {
    let lab = Lab::new();
    let spin = workload(lab.build("spin"), "./spin 600");
    // With the signal ignored, only the terminal itself tells of it.
    let top = format!("trap '' HUP; rperf top -d 0.2 -p {}; touch ended", spin.pid());
    let script = lab.start(&format!("script -qfc \"stty rows 24 cols 80; {top}\" screen"));
    lab.run("until grep -q hot_loop screen; do sleep 0.1; done").succeeds();
    script.signal(Signal::SIGKILL);
    lab.run("until [ -e ended ]; do sleep 0.1; done").succeeds();
}
