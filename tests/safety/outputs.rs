//! No file of the user's is lost, cut or opened to others.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;

use crate::harness::{Lab, Running};

fn start_recording(lab: &Lab, flags: &str) -> Running {
    let mut rperf = lab.start(&format!("rperf record -v {flags} sleep 600"));
    rperf.await_stderr("rperf: sampling");
    rperf
}

fn stop(rperf: Running) {
    rperf.signal(Signal::SIGINT);
    rperf.finish();
}

#[test]
fn an_input_is_never_the_output() {
    let lab = Lab::new();
    lab.with_fixture("same-0").with_fixture("same-1").run("cp same-0 kept; ln -s same-0 link");
    for line in [
        "report -i same-0 -o same-0 --format folded",
        "report -i link -o ./same-0 --format json",
        "report -i - -o same-0 --format folded < same-0",
        "diff same-1 same-0 --output same-0 --format json",
    ] {
        lab.run(&format!("rperf {line}")).exits_with(2).says("would replace the input");
        lab.run("cmp same-0 kept").succeeds();
    }
}

#[test]
fn a_command_that_fails_at_once_displaces_no_recording() {
    let lab = Lab::new();
    lab.build("spin").run("rperf record ./spin 0.2; cp rperf.data good").succeeds();
    for command in ["false", "sh -c 'exit 3'", "./absent"] {
        assert_ne!(lab.run(&format!("rperf record {command}")).status, Some(0));
    }
    lab.run("cmp rperf.data good && rperf report -i rperf.data.failed").succeeds();

    lab.run("rperf report -o page.html; cp page.html good; rperf profile -o page.html false");
    lab.run("cmp page.html good").succeeds();

    let in_periods = "rperf record --switch-output 1h --switch-max-files 2 -o periods";
    let first = lab.run(&format!("{in_periods} true; ls periods")).stdout;
    let all = lab.run(&format!("{in_periods} false; {in_periods} true; ls periods")).stdout;
    assert!(all.contains(&first), "{first} {all}");
}

#[test]
fn a_full_disk_leaves_the_earlier_file_as_it_was() {
    let lab = Lab::new();
    for command in ["hist -I 100 syscalls", "hist syscalls", "stat -I 100", "profile"] {
        let run = lab.run(&format!(
            "mkdir -p disk; unshare -m sh -c 'mount -t tmpfs -o size=64k none disk; echo earlier > disk/h.txt; \
            cat /dev/zero > disk/full; rperf {command} -o disk/h.txt sleep 0.3 > /dev/null; ls -A disk; cat disk/h.txt'"
        ));
        assert_eq!(run.says("make room").stdout, "full\nh.txt\nearlier\n", "{command}");
    }
}

#[test]
fn two_runs_never_share_a_file() {
    let lab = Lab::new();
    let first = start_recording(&lab, "-o one.data");
    lab.run("rperf record -o one.data true").exits_with(1).says("another rperf is writing it");
    stop(first);
    let first = start_recording(&lab, "");
    lab.run("rperf record true").succeeds().says("rperf.data.2");
    stop(first);
    assert_eq!(lab.files(), ["one.data", "rperf.data", "rperf.data.2"]);
}

#[test]
fn old_periods_are_removed_but_not_another_runs() {
    let lab = Lab::new();
    lab.run("mkdir periods").succeeds();
    let slow = start_recording(&lab, "--switch-output 1h -o periods");
    let list = || lab.run("ls periods").stdout;
    let own = (0..1000)
        .map(|_| lab.run("sleep 0.02; ls periods").stdout)
        .find(|it| it.contains(".partial"));
    lab.run("rperf record --switch-output 1s --switch-max-files 1 -o periods sleep 2.5").succeeds();
    assert!(list().contains(&own.unwrap()), "{}", list());
    stop(slow);
    assert_eq!(list().lines().count(), 2, "{}", list());
}

#[test]
fn a_private_file_stays_private() {
    let lab = Lab::new();
    lab.with_fixture("same-0");
    for (name, line) in [
        ("a.html", "report -i same-0 -o a.html"),
        ("b.json", "profile -o b.json true"),
        ("c.csv", "hist syscalls -o c.csv true"),
        ("d.csv", "hist syscalls -I 100 -o d.csv true"),
        ("e.json", "diff same-0 same-0 --output e.json"),
        ("f.txt", "stat -o f.txt true"),
    ] {
        lab.run(&format!(": > {name}; chmod 600 {name}; rperf {line}")).succeeds();
        let file = fs::metadata(lab.path(name)).unwrap();
        assert!(file.len() > 0 && file.permissions().mode() & 0o777 == 0o600, "{line}");
    }
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let lab = Lab::new();
    for line in
        ["profile -o out.csv", "record -o out.html", "record -o OUT.JSON", "hist syscalls -o h.svg"]
    {
        lab.run(&format!("rperf {line} touch ran")).exits_with(2).says("this command makes no");
    }
    assert_eq!(lab.files(), [""; 0]);
}

#[test]
fn a_program_is_never_the_output() {
    let lab = Lab::new();
    lab.build("spin").run("cp spin kept").succeeds();
    for command in ["record", "profile --format json", "stat", "stat --append", "hist syscalls"] {
        lab.run(&format!("rperf {command} -o spin ./spin 0.1")).exits_with(1).says("is a program");
        lab.run("cmp spin kept").succeeds();
    }
}

#[test]
fn a_report_keeps_the_recording_that_it_replaces() {
    let lab = Lab::new();
    lab.with_fixture("same-0");
    for line in ["report -i same-0 --format folded -o run", "stat -o run true"] {
        lab.run(&format!("rm -f run.old; cp same-0 run; rperf {line} && cmp run.old same-0"))
            .succeeds();
    }
}
