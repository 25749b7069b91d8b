//! The preloaded library follows every block, and changes nothing.

use nix::sys::signal::Signal;

use super::{assert_leads, bytes_of};
use crate::harness::Lab;

#[test]
fn an_awkward_program_behaves_as_it_does_alone_and_its_blocks_are_followed() {
    let lab = Lab::new();
    let alone = lab.build("blocks").run("./blocks").exits_with(7);
    let run = lab.run("rperf record -q --memory ./blocks").exits_with(7);
    assert_eq!((run.stdout, run.stderr), (alone.stdout, alone.stderr));

    let report = lab.report("");
    let in_use = report.of_event("inuse_space");
    for way in "before_main zeroed aligned posix grown in_handler in_parent in_child".split(' ') {
        assert_eq!(in_use.row(&format!("keeps_{way}")).self_weight, 3_000_000, "{way}");
    }
    assert_eq!(in_use.row("keeps_after_exec").self_weight, 6 * 3_000_000);
    let is_freed = |it: &str| it.starts_with("frees_") || it == "fork_often";
    assert!(bytes_of(in_use, is_freed) == 0.0, "{:#?}", in_use.rows);
    // Two threads fork twenty times, and the others are exact too.
    let freed = 40.0 * 2.2e6 + 4.0 * 3e6 + 3e6 + 1.5e6;
    assert!((bytes_of(report.of_event("alloc_space"), is_freed) - freed).abs() < 1.0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs jemalloc")]
fn the_users_own_preloads_stay_and_so_do_other_kinds_of_program() {
    let lab = Lab::new();
    lab.build("blocks").compile("gcc", "grows.c", "-fsanitize=address -o checked");
    lab.compile("gcc", "hoard.c", "-fsanitize=thread -o raced");
    for line in [
        "$1 setarch -R ./raced steady 0",
        "env -i Z=1 A=2 \"$(command -v env)\" PATH=\"$PATH\" $1 env",
        "$1 ldd ./blocks | cut -d ' ' -f 1",
        "LD_PRELOAD=libjemalloc.so.2 $1 env ./blocks",
        "ASAN_OPTIONS=detect_leaks=0 $1 env ./checked 2>&1 | tail -n +2",
    ] {
        let [alone, under] =
            ["", "rperf record -q --memory"].map(|tool| lab.run(&line.replace("$1", tool)));
        assert_eq!(
            (under.status, under.stdout, under.stderr),
            (alone.status, alone.stdout, alone.stderr)
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a shell that is not static")]
fn the_command_runs_on_if_rperf_is_killed() {
    let lab = Lab::new();
    let line = "grep -c rperf-preload /proc/self/maps; read line; ./grows 2> told; \
                grep -c rperf-preload /proc/self/maps; tail -n 1 told; ls -A";
    let mut rperf =
        lab.build("grows").start(&format!("rperf profile -q --no-save --memory sh -c '{line}'"));
    assert!(rperf.announcement() > 0);
    rperf.signal(Signal::SIGKILL);
    lab.run(&format!("while [ -e /proc/{}/fd/0 ]; do sleep 0.05; done", rperf.pid())).succeeds();
    rperf.send_line();
    let run = rperf.finish();
    assert!(
        run.stdout.ends_with("0\ndone\ngrows\ntold\n") && run.stderr.is_empty(),
        "{} {}",
        run.stdout,
        run.stderr
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs other users")]
fn a_command_of_another_user_has_it_and_one_that_becomes_another_is_unharmed() {
    let lab = Lab::new();
    lab.build("grows").run("chmod 777 .").succeeds();
    let line = "SUDO_UID=65534 SUDO_GID=65534 rperf profile --format json --memory --as-user sh -c ./grows";
    assert_leads(&lab.run(line).succeeds().report(), "inuse_space", "leak", 40e6);
    let run =
        lab.run("rperf profile -q --memory --no-save setpriv --reuid 65534 ./grows").succeeds();
    assert!(
        run.stderr.lines().count() == 2 && run.stdout.contains("cannot be seen"),
        "{} {}",
        run.stderr,
        run.stdout
    );
}
