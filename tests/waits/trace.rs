//! `rperf trace`.

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::Lab;

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn trace(lab: &Lab, args: &str) -> Vec<Value> {
    lines(&lab.run(&format!("rperf trace --format json {args}")).succeeds().stdout)
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs strace")]
fn the_calls_paths_and_errors_are_straces() {
    let lab = Lab::new();
    let git = "/usr/bin/git -c core.preloadIndex=false --no-optional-locks";
    let tree = "mkdir -p tree/sub; cd tree; for n in 1 2 3; do echo $n > sub/$n; done";
    lab.run(&format!("{tree}; {git} init -q; {git} add sub/1; ln -s nowhere link")).succeeds();
    for command in
        [&format!("{git} -C tree status"), "tar -cf /dev/null tree/link tree/sub missing"]
    {
        lab.run(&format!(
            "strace -qq -s 4096 -o peer {command}; rperf trace -o own.jsonl {command}"
        ));
        let (own, peer) = (lines(&lab.read("own.jsonl")), lab.read("peer"));
        assert!(
            own.len() > 50 && own.len() == peer.lines().count(),
            "{} calls beside:\n{peer}",
            own.len()
        );
        for (own, peer) in own.iter().zip(peer.lines()) {
            let error = peer.rsplit_once(" = -1 ").and_then(|(_, rest)| rest.split(' ').next());
            assert!(
                own["name"] == peer.split('(').next().unwrap() && own["error"].as_str() == error,
                "{own}\n{peer}"
            );
            // Their first string is their path.
            if ["open", "stat", "access", "exec", "chdir", "link"]
                .iter()
                .any(|it| peer.split('(').next().unwrap().contains(it))
                && let Some(path) = peer.split('"').nth(1)
            {
                assert!(
                    own["args"].as_object().unwrap().values().any(|it| it == path),
                    "{own}\n{peer}"
                );
            }
        }
    }
}

#[test]
fn filters_choose_the_lines_and_paths_are_read() {
    let lab = Lab::new();
    lab.build("probed");
    let failed = trace(&lab, "--failure -e 'open*' --call-graph auto ./probed");
    let last = failed.last().unwrap();
    // The process never touches that path's page.
    assert!(
        last["args"]["filename"] == "/no/such/file"
            && last["error"] == "ENOENT"
            && last["ret"] == -2
    );
    assert!(failed.iter().all(|line| line["error"].is_string() && line["name"] == "openat"));
    assert!(
        last["stack"].as_array().unwrap().iter().any(|frame| frame["symbol"] == "main"),
        "{last}"
    );

    let slow = trace(&lab, "--duration 29 -e '!execve' ./probed");
    assert!(slow.iter().all(|line| line["duration_ns"].as_u64() >= Some(29_000_000)));
    assert!(slow.iter().any(|line| line["name"] == "clock_nanosleep"), "{slow:?}");

    let [write] = &trace(&lab, "-e write --filter 'count == 14 && ret > 0' ./probed")[..] else {
        panic!()
    };
    assert!(write["paths"]["fd"].as_str().unwrap().ends_with("/untouched"), "{write}");

    let summary = trace(&lab, "-s ./probed");
    let sleeps = summary.iter().find(|line| line["name"] == "clock_nanosleep").unwrap();
    assert!(sleeps["calls"] == 11 && summary.iter().all(|line| line["type"] == "summary"));
}

#[test]
fn tracepoints_and_probes_have_lines_that_stay_text() {
    let lab = Lab::new();
    let events = "sched:sched_process_exec,func:./probed:handle_read,usdt:./probed:query__start";
    let text =
        lab.build("probed").run(&format!("rperf trace -e {events} ./probed")).succeeds().stderr;
    assert!(text.contains("sched:sched_process_exec(filename: \"./probed\""), "{text}");
    assert!(
        text.contains(r#"handle_read(arg0: 4, arg1: "large\u{1b}[2J", arg2: 255, arg3: -4000)"#),
        "{text}"
    );
    assert!(!text.contains('\x1b') && text.lines().count() == 1 + 100 + 11, "{text}");
    let queries = trace(&lab, "-e usdt:./probed:query__start --str arg0 --max-events 2 ./probed");
    assert!(queries.len() == 2 && queries[0]["args"]["arg0"] == "select 1", "{queries:?}");
    lab.run("rperf trace -e opnat true").exits_with(2).says("did you mean `openat`");
}

#[test]
fn a_call_that_has_not_returned_is_shown() {
    let lab = Lab::new();
    lab.run("mkfifo fifo").succeeds();
    let run = lab.run("rperf trace --format json -e openat,open 1 cat fifo");
    let last = lines(&run.stdout).pop().unwrap();
    assert!(last["type"] == "unfinished" && last["args"]["filename"] == "fifo", "{last}");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "is slow there")]
fn lost_lines_are_counted_in_place_and_the_target_goes_on() {
    const CALLS: u64 = 200_000;
    let lab = Lab::new();
    let script = format!(
        "echo 1; read go; dd if=/dev/zero of=/dev/null bs=1 count={CALLS} status=none; echo 2; read go"
    );
    let mut target = lab
        .start(&format!("sh -c '{script}; dd if=/dev/zero of=/dev/null bs=2 count=1 status=none'"));
    target.announcement();
    let line =
        format!("rperf trace -v -o lines.jsonl -e write --filter 'comm == dd' -p {}", target.pid());
    let mut rperf = lab.start(&line);
    rperf.await_stderr("rperf: tracing");
    rperf.signal(Signal::SIGSTOP);
    target.send_line();
    assert_eq!(target.announcement(), 2);
    rperf.signal(Signal::SIGCONT);
    lab.run("until grep -qs '\"lost\"' lines.jsonl; do sleep 0.1; done").succeeds();
    target.send_line();
    target.finish().succeeds();
    rperf.finish().succeeds().says("faster than they could be written");
    let all = lines(&lab.read("lines.jsonl"));
    let counted: u64 = all.iter().map(|line| line["lines"].as_u64().unwrap_or(1)).sum();
    assert!(counted == CALLS + 1 && all.last().unwrap()["args"]["count"] == 2, "{counted}");
    assert!(all.is_sorted_by_key(|line| line["time_ns"].as_u64()));
}
