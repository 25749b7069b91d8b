//! `rperf sched`. It records the whole machine, so these look only at their own workloads.

use std::os::unix::fs::MetadataExt;

use crate::harness::{Finished, Lab, cpus};

/// Two tasks nap and work on one CPU, and so delay each other. They outlive the recording, since
/// perf loses track of a task that exits. Gives their ids.
fn record_naps(lab: &Lab, recorder: &str) -> Vec<String> {
    let start = format!("taskset -c {} ./naps 300 > /dev/null 2>&1 & echo $! >> ids", cpus()[0]);
    let work = format!("sh -c '{start}; {start}; sleep 0.3; kill -STOP $(cat ids)'");
    let line = format!("rm -f ids; HOME=$PWD {recorder} -o data -- {work}; kill -9 $(cat ids)");
    lab.build("naps").run(&line).succeeds();
    lab.read("ids").lines().map(str::to_owned).collect()
}

/// The words of each line that has `name` as that word.
fn rows(lab: &Lab, line: &str, (at, name): (usize, &str)) -> Vec<Vec<String>> {
    let text = lab.run(&format!("HOME=$PWD {line}")).succeeds().stdout;
    let rows = text.lines().map(|line| line.split_whitespace().map(str::to_owned).collect());
    rows.filter(|words: &Vec<String>| words.get(at).is_some_and(|word| word == name)).collect()
}

fn number(word: &str) -> f64 {
    word.parse().unwrap()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn timehist_has_perfs_figures_on_perfs_file_and_on_its_own() {
    let lab = Lab::new();
    for recorder in ["perf sched record -qN --no-bpf-event", "rperf sched record"] {
        let name = format!("naps[{}]", record_naps(&lab, recorder)[0]);
        let both = |flags: &str, at: usize| {
            ["rperf", "perf"].map(|tool| {
                rows(&lab, &format!("{tool} sched timehist -i data {flags}"), (at, &name))
            })
        };
        let [own, perfs] = both("-wMn", 2);
        assert!(own.len() == perfs.len() && own.len() > 5, "{own:?}\n{perfs:?}");
        for (own, mut perfs) in own.iter().zip(perfs).filter(|(own, _)| own[3] != "?") {
            // perf 6.1 gives a preempted task no delay. Later ones give it all of its wait.
            if own[4] == own[3] {
                perfs[4].clone_from(&own[4]);
            }
            // The two may have other names for the task at the line's end.
            let figures = if own[3].ends_with(':') { 4 } else { 6 };
            assert_eq!(own[..figures], perfs[..figures], "{recorder}");
        }
        assert!(
            own.iter().any(|row| row[4] != row[3] && row[4].parse().is_ok_and(|it: f64| it > 0.0))
        );

        // perf charges a task with any turn before its own whose end is missing.
        let id = name.trim_start_matches("naps[").trim_end_matches(']');
        if !lab.run(&format!("rperf sched timehist -i data -t {id}")).stdout.contains('?') {
            let [own, perfs] = both("-sM", 0).map(|mut rows| rows.remove(0));
            for (own, perfs) in own.iter().zip(&perfs).skip(1) {
                assert!((number(own) - number(perfs)).abs() < 0.011, "{own} and {perfs}");
            }
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn latency_has_perfs_figures() {
    let lab = Lab::new();
    // perf 6.1 overlooks `sched_waking`, and takes a preemption in the kernel for a sleep.
    let events = "-e sched:sched_switch --filter 'prev_state != 256' \
                  -e sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_stat_runtime";
    for id in record_naps(&lab, &format!("perf record -qaRN -c 1 -m 1024 --no-bpf-event {events}"))
    {
        let name = format!("naps:{id}");
        let [own, perfs] = ["rperf", "perf"]
            .map(|tool| rows(&lab, &format!("{tool} sched -i data latency -p"), (0, &name)));
        assert!(own == perfs && number(&own[0][5]) > 2.0, "{own:?}\n{perfs:?}");
    }
}

#[test]
fn a_recording_of_a_process_shows_it_and_what_it_starts() {
    let lab = Lab::new();
    let cpu = cpus()[0];
    // It starts the volley only once the recording runs.
    let script = format!("read go < gate; taskset -c {cpu} ./volley 200; echo > done; read end");
    lab.build("volley").run("mkfifo gate done").succeeds();
    let target = lab.start(&format!("sh -c '{script}'"));
    let record = format!("rperf sched record -m 32M -p {}", target.pid());
    lab.run(&format!("{record} -- sh -c 'echo > gate; read done < done'")).succeeds();
    assert_eq!(lab.path("rperf.data").metadata().unwrap().mode() & 0o777, 0o600);

    let text = lab.run("rperf sched latency --sort switch").succeeds().stdout;
    let names: Vec<&str> = text.lines().filter(|it| it.contains("avg:")).map(str::trim).collect();
    assert!(names[0].starts_with("volley:(2) ") && !text.contains("rperf"), "{text}");
    // On one CPU, each pass of the byte takes a switch.
    let switches = number(&rows(&lab, "rperf sched latency", (0, "volley:(2)"))[0][5]);
    assert!((390.0..2000.0).contains(&switches), "{text}");
    let elsewhere = lab.run(&format!("rperf sched latency -C {}", cpu + 5000)).succeeds();
    assert!(!elsewhere.says("check `-C`").stdout.contains("volley"));

    let lines =
        lab.run("rperf sched timehist --state | grep volley | tail -n 100").succeeds().stdout;
    let lines: Vec<Vec<&str>> = lines.lines().map(|it| it.split_whitespace().collect()).collect();
    let name = lines[0][2];
    let id = name.trim_start_matches("volley[").trim_end_matches(']');
    let alone = lab.run(&format!("rperf sched timehist -p {id} -C {cpu} -V")).succeeds().stdout;
    assert!(
        alone.lines().skip(3).all(|line| line.contains(&format!("[{id}]")) && line.contains(" s"))
    );
    assert!(lines.iter().any(|line| line[6] == "S") && alone.lines().count() > 190, "{alone}");
    let (from, to) = (lines[10][0], lines[50][0]);
    let part = rows(&lab, &format!("rperf sched timehist --time {from},{to}"), (2, name));
    assert!(part.iter().all(|row| (number(from)..=number(to)).contains(&number(&row[0]))));
    assert!((1..=45).contains(&part.len()), "{part:?}");
}

#[test]
fn lost_events_are_counted_and_told() {
    let lab = Lab::new();
    // rperf reads nothing while the volley runs.
    let stalling =
        format!("kill -STOP $PPID; taskset -c {} ./volley 1000; kill -CONT $PPID", cpus()[0]);
    lab.build("volley");
    let run = lab.run(&format!("rperf sched record -m 4 -- sh -c '{stalling}'")).succeeds();
    let lost = |run: &Finished| {
        let before = run.stderr.split_once(" events were lost").unwrap().0;
        before.rsplit(' ').next().unwrap().replace(',', "").parse::<u64>().unwrap()
    };
    assert!(lost(&run) > 3000, "{}", run.stderr);
    assert_eq!(lost(&lab.run("rperf sched latency").succeeds()), lost(&run));
    let lines = rows(&lab, "rperf sched timehist", (1, "lost"));
    assert_eq!(lines.iter().map(|row| row[2].parse::<u64>().unwrap()).sum::<u64>(), lost(&run));
}

#[test]
fn bad_input_gets_its_cause_and_a_failure_displaces_nothing() {
    let lab = Lab::new();
    lab.with_fixture("same-0")
        .run("rperf sched latency -i same-0")
        .exits_with(1)
        .says("sched record");
    lab.run(r#"rperf sched record -- sh -c 'printf "a\033[2Jb" > /proc/$$/comm; sleep 0.01'"#)
        .succeeds();
    for command in ["latency", "timehist -Swn"] {
        let text =
            lab.run(&format!("cat rperf.data | rperf sched {command} -i -")).succeeds().stdout;
        assert!(text.contains(r"a\u{1b}[2Jb") && !text.contains('\x1b'));
    }
    lab.run("cp rperf.data good; rperf sched record false").exits_with(1).says("stays as it was");
    lab.run("rperf sched record ./absent").exits_with(127);
    lab.run("cmp rperf.data good && ! test -e rperf.data.old").succeeds();
    lab.run("head -c -2000 good > cut; rperf sched latency -i cut").exits_with(1).says("formats");
    lab.run("rperf sched timehist --time 2,1").exits_with(2).says("the earlier first");
    lab.run("rperf sched record -g true").exits_with(2).says("--wall");
    lab.run("rperf sched map").exits_with(2).says("timehist -V");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn no_flag_of_perf_scheds_is_merely_unknown() {
    let lab = Lab::new();
    for command in ["", "latency", "timehist"] {
        let help = lab.run(&format!("perf sched {command} -h 2>&1")).stdout;
        let lines = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let flags =
            lines.flat_map(|line| line.split([',', ' ']).take(3).filter(|it| it.starts_with('-')));
        let flags: Vec<&str> = flags.collect();
        assert!(flags.len() >= 6, "{help}");
        for flag in flags {
            let run = lab.run(&format!("rperf sched {command} {flag} --help --help"));
            assert!(!run.stderr.contains("unexpected"), "{command} {flag}: {}", run.stderr);
        }
    }
}
