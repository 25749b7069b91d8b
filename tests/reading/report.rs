//! `rperf report` and `rperf script`.

use crate::harness::{Folded, Lab, assert_near};

/// A lab that has a recording of this, in which the answer is known:
///
/// main 10, main > parse 20, main > parse > lex 30, main > emit > lex 40, and lex inlines peek.
fn with_stacks() -> Lab {
    let lab = Lab::new();
    let stacks = "main 10\nmain;parse 20\nmain;parse;lex;peek_[i] 30\nmain;emit;emit;lex 40\n";
    std::fs::write(lab.path("in.folded"), stacks).unwrap();
    lab.run("rperf report -i in.folded -o rperf.data").succeeds();
    lab
}

#[test]
fn flags_choose_the_rows_and_their_columns() {
    let lab = with_stacks();
    for (flags, expected) in [
        (
            "",
            "70.00%,70.00%,[.] lex|20.00%,50.00%,[.] parse|10.00%,100.00%,[.] main|0.00%,40.00%,[.] emit",
        ),
        (
            "--children --percent-limit 45",
            "100.00%,10.00%,[.] main|70.00%,70.00%,[.] lex|50.00%,20.00%,[.] parse",
        ),
        ("--no-children -n", "70.00%,70,[.] lex|20.00%,20,[.] parse|10.00%,10,[.] main"),
        ("-S emit,parse", "20.00%,50.00%,[.] parse|0.00%,40.00%,[.] emit"),
        ("--no-children --focus '^pe+k$'", "30.00%,[.] lex"),
        ("--no-children --ignore 'emit|peek'", "20.00%,[.] parse|10.00%,[.] main"),
        ("--no-children --focus parse --percentage relative", "60.00%,[.] lex|40.00%,[.] parse"),
        ("--no-children -i rperf.data -i in.folded -n -S lex", "70.00%,140,[.] lex"),
    ] {
        let rows = lab.run(&format!("rperf report -q -t, --sort sym {flags}")).succeeds().stdout;
        assert_eq!(rows.trim().replace('\n', "|"), expected, "{flags}");
    }
}

#[test]
fn trees_take_perfs_spellings() {
    let lab = with_stacks();
    for (flags, expected) in [
        (
            "-S main -g",
            "---main / |--50.00%--parse / |           --30.00%--lex / |                     peek (inlined) / --40.00%--emit / emit / lex",
        ),
        ("-S main -g fractal,60,caller --no-inline", "---main"),
        (
            "-S lex -g graph,0.5,callee --no-inline",
            "---lex / |--40.00%--emit / |          emit / |          main / --30.00%--parse / main",
        ),
        (
            "-S lex --no-children -g folded,count",
            "40 main;emit;emit;lex / 30 main;parse;lex;peek_[i]",
        ),
        ("-S emit -g flat,callee", "40.00% / emit / emit / main"),
        ("-S lex -g none", ""),
    ] {
        let printed = lab.run(&format!("rperf report -q {flags}")).succeeds().stdout;
        let lines: Vec<&str> = printed.trim().lines().skip(1).map(str::trim).collect();
        assert_eq!(lines.join(" / "), expected, "{flags}");
    }
}

#[test]
fn mistakes_name_their_cause() {
    let lab = with_stacks();
    for (flags, words) in [
        ("--sort comm,sybmol", "`sybmol` is not a sort key"),
        ("-g grpah", "graph,0.5,caller"),
        ("--focus '('", "--focus"),
        ("--time 5", "a start and an end"),
        ("--time 1,2", "has no timestamps"),
        ("rperf.data", "`rperf report -i rperf.data`"),
        ("--cpu x", "list of CPUs"),
    ] {
        lab.run(&format!("rperf report {flags}")).exits_with(2).says(words);
    }
    lab.run("rperf report --comms nobody").succeeds().says("no sample is left");
}

#[test]
fn a_recording_gives_profiles_report_without_its_binaries_or_privilege() {
    let lab = Lab::new();
    let line = "sh -c './mixed; dd if=/dev/urandom of=/dev/null bs=1M count=9 status=none'";
    let printed = lab.build("mixed").run(&format!("rperf profile {line}")).succeeds().stdout;
    lab.run("rm mixed; chmod 644 rperf.data").succeeds();
    let run = lab.run_as_nobody("./rperf report").succeeds().says("Read rperf.data, written ");
    assert_eq!(run.stdout, printed);
}

#[test]
fn rows_can_be_of_lines_files_and_tasks() {
    let lab = Lab::new();
    let pid = lab.build("spin").run("rperf record ./spin 0.3").succeeds().stdout;
    let pid = pid.trim();
    let source = include_str!("../workloads/work.h");
    let line = 1 + source.lines().position(|line| line.contains("turn < limit")).unwrap();
    for (keys, expected) in [
        ("srcline", format!("work.h:{line}")),
        ("srcfile,dso", "work.h,spin".to_owned()),
        ("pid,tid", format!("{pid}:spin,{pid}:spin")),
    ] {
        let flags =
            format!("-q -t, --no-children --pid {pid} --tid {pid} --dsos spin --sort {keys}");
        let rows = lab.run(&format!("rperf report {flags}")).succeeds().stdout;
        assert_eq!(rows.lines().next().unwrap().split_once(',').unwrap().1, expected);
    }
}

#[test]
fn a_burst_in_a_long_run_is_isolated_by_time() {
    let lab = Lab::new();
    lab.build("first_build").build("other_build");
    let line = "./first_build 1; ./other_build 0.2; ./first_build 1";
    lab.run(&format!("rperf record --slice 100ms sh -c '{line}'")).succeeds();
    // Where it fell depends on the machine's load.
    let script = lab.run("rperf script --comms other_build").succeeds().stdout;
    let headings = script.lines().filter(|line| line.starts_with("other_build"));
    let time_of =
        |line: &str| line.split_whitespace().nth(3).unwrap().trim_end_matches(':').parse();
    let times: Vec<f64> = headings.map(|line| time_of(line).unwrap()).collect();
    let (from, to) = (times[0], times[times.len() - 1] + 0.1);

    let report = lab.report(&format!("--time {from},{to}"));
    assert_eq!(
        report.row("other_build").self_samples,
        lab.report("").row("other_build").self_samples
    );
    assert!(report.row("other_build").self_percent > 45.0);
    let text = lab.run(&format!("rperf report --time {from},{to}")).succeeds().stdout;
    assert!(text.contains(&format!("# Time:    from {from:.3} s to ")), "{text}");
    assert!(!lab.report("--time 0%,20%").has("other_build"));
    let by_clock = lab.report("--time $(date -d '1 minute ago' +%T),$(date -d '1 minute' +%T)");
    assert_eq!(by_clock.samples, lab.report("").samples);
    lab.run("rperf report --time 0%,20% -o part.data").succeeds();
    assert!(lab.report("-i part.data").partial && !lab.report("").partial);
    assert!(!lab.run("rperf report -i part.data").stdout.contains("lost"));
    lab.run("zcat < part.data | grep -c other_build").exits_with(1);
    lab.run(&format!("rperf report --time {from},{to} -o part.data")).succeeds();
    assert_eq!(lab.report(&format!("-i part.data --time 0,{}", to - from)).samples, report.samples);
    assert_eq!(lab.annotate("-i part.data other_build").symbol, "other_build");
    lab.run("rperf report --time 100,200").exits_with(2).says("the recording runs for");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs inferno")]
fn inferno_folds_the_script_as_rperf_does() {
    use inferno::collapse::{Collapse, perf};
    let lab = Lab::new();
    lab.build("shares").run("rperf record --slice 100ms ./shares 0.5").succeeds();
    let script = lab.run("rperf script").succeeds().stdout;
    let mut collapsed = Vec::new();
    perf::Folder::default().collapse(script.as_bytes(), &mut collapsed).unwrap();
    let own = lab.run("rperf report --format folded").succeeds().stdout;
    let [mut theirs, mut ours] =
        [String::from_utf8(collapsed).unwrap(), own.replace("_[i]", "").replace("_[k]", "")]
            .map(|text| Folded::parse(&text));
    assert_near("weight", theirs.weight() as f64, ours.weight() as f64, 0.0);
    // inferno has its own spelling for code without a name.
    for folded in [&mut theirs, &mut ours] {
        folded.0.retain(|(frames, _)| {
            !frames.iter().any(|frame| frame.contains("0x") || frame.starts_with('['))
        });
        folded.0.sort();
    }
    assert!(ours.0.len() >= 3);
    assert_eq!(theirs.0, ours.0);
}

#[test]
fn script_takes_the_fields_of_the_usual_recipes() {
    let lab = Lab::new();
    let samples = lab.with_fixture("same-0").report("-i same-0").samples;
    let script =
        |flags: &str| lab.run(&format!("rperf script -i same-0 {flags}")).succeeds().stdout;
    let without_period = script("--header -F comm,pid,tid,cpu,time,event,ip,sym,dso,trace");
    assert_eq!(without_period.matches(": cpu-clock: \n").count() as u64, samples);
    assert!(script("-F +pid").lines().next().unwrap().contains('/'));
    assert!(!script("-F -dso --max-stack 1").contains(['(', '/']));
}
