//! What the text reports put first.

use std::fs;

use crate::harness::{Lab, Terminal, assert_near};

#[test]
fn inlined_functions_are_named_below_their_row_or_ranked() {
    let lab = Lab::new();
    let text = lab.build("shares").run("rperf profile ./shares 0.5").succeeds().stdout;
    let below = text.lines().skip_while(|line| !line.ends_with("[.] sixty")).nth(1).unwrap();
    assert!(below.starts_with('#') && below.ends_with("inlined: count_to"), "{text}");
    let (plain, inlined) = (lab.report(""), lab.report("--inline"));
    assert_eq!(inlined.rows[0].symbol, "count_to");
    assert_eq!(inlined.row("sixty").total_samples, plain.row("sixty").total_samples);
    assert!(inlined.row("burn").total_samples >= inlined.rows[0].self_samples);
    assert_near("all rows", inlined.rows.iter().map(|row| row.self_percent).sum(), 100.0, 0.1);
}

fn write_deep_stacks(lab: &Lab) {
    let library: Vec<String> = (0..30).map(|depth| format!("std::layer{depth}")).collect();
    let own: Vec<String> = (0..30).map(|depth| format!("step{depth}")).collect();
    let arguments = "std::basic_string<char, std::char_traits<char>, std::allocator<char>>";
    let (library, own) = (library.join(";"), own.join(";"));
    let hot = [("load", 5001), ("save", 4000)].map(|(name, weight)| {
        format!("_start;__libc_start_main;main;{name};{own};{library};Table<{arguments}, {arguments}>::find {weight}\n")
    });
    let cold = (0..100).map(|index| format!("main;cold{index} 1\n"));
    fs::write(lab.path("in"), hot.into_iter().chain(cold).collect::<String>()).unwrap();
}

#[test]
fn a_pipe_opens_with_the_first_rows_and_the_frames_that_tell_stacks_apart() {
    let lab = Lab::new();
    write_deep_stacks(&lab);
    let text = lab.run("rperf report -i in").succeeds().stdout;
    let opening = text.lines().take(40).collect::<Vec<_>>().join("\n");
    let stacks =
        opening.split_once("# Hottest stacks").expect(&opening).1.split("\n\n").next().unwrap();
    assert!(
        stacks.contains("< load") && stacks.contains("< save") && stacks.contains("step29"),
        "{stacks}"
    );
    assert!(!["_start", "layer15"].iter().any(|name| stacks.contains(name)), "{stacks}");
    assert!(stacks.contains("std::allocator<char>>>::find"), "{stacks}");
    let rows = |text: &str| text.lines().filter(|line| line.matches("%  ").count() == 2).count();
    assert_eq!(rows(&text), lab.report("-i in").rows.len());
}

#[test]
fn a_terminal_shortens_a_long_name_in_its_middle() {
    let lab = Lab::new();
    write_deep_stacks(&lab);
    Terminal::start(&lab, "rperf report -i in --format text")
        .shows("[.] Table<…>::find")
        .shows("< load")
        .ends_with(0);
    Terminal::start(&lab, "rperf report -i in").shows("Table<…>::find").press("q").ends_with(0);
}

#[test]
fn slow_work_shows_its_progress() {
    let lab = Lab::new();
    lab.run("mkfifo in").succeeds();
    let mut terminal = Terminal::start(&lab, "rperf report -i in --format text");
    terminal.shows("Reading in: 1.");
    lab.run("echo 'main;work 1' > in").succeeds();
    terminal.shows("[.] work").lacks("Reading in:").ends_with(0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "it needs a compiler")]
fn annotate_shows_the_hot_part_and_on_request_all() {
    let lab = Lab::new();
    let cold = "puts(\"cold\");\n".repeat(100);
    let source = format!("#include \"work.h\"\nint main(void) {{\n{cold}burn(0.3);\n{cold}}}\n");
    fs::write(lab.path("long.c"), source).unwrap();
    lab.run("gcc -O2 -g -I\"$WORKLOADS\" -o long long.c && rperf record ./long").succeeds();
    let [short, full] =
        ["", "--full"].map(|flag| lab.run(&format!("rperf annotate {flag}")).succeeds().stdout);
    assert!(short.lines().count() < 50 && short.contains("`--full` shows them"), "{short}");
    assert!(full.matches("<puts").count() == 200 && !full.contains("--full"), "{full}");
    let is_hot =
        |line: &&str| line.split('%').next().unwrap().trim().parse().is_ok_and(|it: f64| it > 20.0);
    assert!(
        full.lines().filter(is_hot).count() >= 2
            && full.lines().filter(is_hot).eq(short.lines().filter(is_hot))
    );
}
