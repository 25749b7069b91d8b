//! `--control`: another program turns the counting on and off.

use super::GETPPID;
use crate::harness::Lab;

const PROBE: &str = "func:libc:syscall";

/// It makes 1, 20, 300 and 4000 calls, and sends a command after each but the last.
const SCRIPT: &str = r"tell() { echo $1 > commands; head -c 5 answers | tr -d '\0' >> heard; }
./exact 1 < /dev/null; tell $1; ./exact 20 < /dev/null; tell $2
./exact 300 < /dev/null; tell $3; ./exact 4000 < /dev/null";

#[test]
fn only_what_runs_while_it_is_enabled_counts() {
    let lab = Lab::new();
    std::fs::write(lab.path("script"), SCRIPT).unwrap();
    lab.build("exact").run("mkfifo commands answers").succeeds();
    let event = format!(
        "-e {GETPPID} --filter 'comm == \"exact\"' -e {PROBE} --filter 'comm == \"exact\"'"
    );
    for (flags, commands, expected) in [
        ("-D -1 --control fifo:commands,answers", "enable disable ping", 20),
        ("--control fd:7,8 7<>commands 8<>answers", "disable enable nonsense", 4301),
    ] {
        let counts = lab.stat(&format!("{event} {flags} sh script {commands}"));
        counts.assert_exact(GETPPID, expected);
        counts.assert_exact(PROBE, expected);
    }
    assert_eq!(lab.read("heard"), "ack\n".repeat(6));
    lab.run("rperf stat --control fifo:script true").exits_with(2).says("mkfifo");
    lab.run("rperf stat --control commands true").exits_with(2).says("fifo:CONTROL");
}
