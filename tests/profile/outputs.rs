//! The report, and the files that go with it.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;

use nix::pty::{Winsize, openpty};

use crate::harness::{Folded, Lab, Report, Running};

const GZIP: [u8; 2] = [0x1f, 0x8b];

#[test]
fn the_report_has_a_header_then_rows_then_stacks() {
    let lab = Lab::new();
    let text = lab.build("shares").run("rperf profile ./shares 0.5").succeeds().stdout;
    let parts: Vec<_> = text.split("\n\n").collect();
    // A hypervisor can take enough samples for the header to stress it.
    let report = lab.report("");
    let all = report.samples + report.lost.values().sum::<u64>();
    let has_many_lost = report.lost.values().any(|&lost| 100 * lost >= all);
    let left_out = if has_many_lost { "idle and lost samples left out" } else { "idle left out" };
    for wanted in [
        "cpu-clock at 999 Hz",
        "`./shares`",
        "Samples:",
        "lost",
        " on average",
        "100% is:",
        left_out,
    ] {
        assert!(parts[0].contains(wanted), "no `{wanted}` in:\n{text}");
    }
    let first: Vec<_> = parts[1].lines().nth(1).unwrap().split_whitespace().collect();
    assert!(first[0].ends_with('%') && first[1].ends_with('%'), "{text}");
    assert_eq!(first[2..], ["shares", "shares", "[.]", "sixty"]);
    assert!(
        parts[2].starts_with("# Hottest stacks") && parts[2].contains("sixty < main\n"),
        "{text}"
    );
    assert!(parts[parts.len() - 1].contains("[.] count_to (inlined)"), "{text}");
    assert!(!text.contains('\x1b'));
}

#[test]
fn on_a_terminal_it_fits_one_screen_with_colour_after_a_progress_line() {
    let lab = Lab::new();
    let busy = lab.build("brief").start("./brief 1000000 0.0005");
    for (ws_row, ws_col) in [(24, 80), (50, 120), (16, 50)] {
        let terminal =
            openpty(&Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let mut command = lab.shell(&format!("rperf profile -p {} --tree 0.7", busy.pid()));
        command.env("TERM", "xterm").env_remove("NO_COLOR");
        command.stdout(terminal.slave.try_clone().unwrap()).stderr(terminal.slave);
        let rperf = Running::start(command);
        let mut bytes = Vec::new();
        // A terminal whose other side has closed gives an error in place of the end.
        let _ = File::from(terminal.master).read_to_end(&mut bytes);
        rperf.finish().succeeds();

        let text = String::from_utf8(bytes).unwrap();
        let (progress, screen) = text.rsplit_once("\r\x1b[K").unwrap();
        assert!(progress.contains("\rProfiling process"), "{text}");
        assert!(screen.contains(if ws_row < 24 { "\x1b[1m#" } else { "\x1b[36m[k]" }), "{screen}");
        assert!(screen.contains("more rows"), "{screen}");
        assert!((ws_row - 4..ws_row).contains(&(screen.lines().count() as u16)), "{screen}");
        assert!(
            screen.lines().all(|line| console::measure_text_width(line) <= ws_col.into()),
            "{screen}"
        );
    }
}

#[test]
fn the_earlier_recording_becomes_the_old_one() {
    let lab = Lab::new();
    lab.run("echo earlier > rperf.data; rperf profile true").succeeds();
    assert_eq!(lab.files(), ["rperf.data", "rperf.data.old"]);
    assert_eq!(lab.read("rperf.data.old"), "earlier\n");
    assert!(fs::read(lab.path("rperf.data")).unwrap().starts_with(&GZIP));
}

#[test]
fn no_save_writes_nothing() {
    let lab = Lab::new();
    assert!(lab.run("rperf profile --no-save true").succeeds().stdout.contains("# Event"));
    assert_eq!(lab.files(), [""; 0]);
}

#[test]
fn a_folder_that_cannot_be_written_only_gets_a_warning() {
    let lab = Lab::new();
    let run =
        lab.run("cd /proc; rperf profile true").succeeds().says("warning: cannot write rperf.data");
    assert!(run.stdout.contains("# Event"));
}

#[test]
fn the_format_is_the_flags_or_else_the_extensions() {
    let lab = Lab::new();
    lab.build("spin");
    for (name, flag, start) in [
        ("a.txt", "", &b"# Event"[..]),
        ("a.folded", "", b"spin;"),
        ("a.json", "", b"{"),
        ("a.html", "", b"<!doctype html>"),
        ("a.svg", "", b"<?xml"),
        ("B.JSON", "", b"{"),
        ("a.pb.gz", "", &GZIP),
        ("plain", "", &GZIP),
        ("b.txt", "--format json", b"{"),
        ("b.json", "--format=pprof", &GZIP),
    ] {
        lab.run(&format!("rperf profile -e cpu-clock:u -o {name} {flag} ./spin 0.05")).succeeds();
        assert!(fs::read(lab.path(name)).unwrap().starts_with(start), "{name}");
    }
    assert!(!lab.path("rperf.data").exists());
}

#[test]
fn a_machine_format_has_standard_output_to_itself() {
    let lab = Lab::new();
    for flags in ["--format json", "--format json -o -", "--format json -o /dev/stdout"] {
        let run = lab.run(&format!("rperf profile {flags} echo hello")).succeeds().says("hello");
        let report = run.report();
        assert_eq!((report.schema, &*report.event), (1, "cpu-clock"));
        assert_eq!(report.lost.keys().collect::<Vec<_>>(), ["ring_full", "undefined", "unsampled"]);
    }
}

#[test]
fn folded_stacks_have_the_reports_weights() {
    let lab = Lab::new();
    let text = lab
        .build("shares")
        .run("rperf profile -c 1000000 -o out.folded ./shares 0.5")
        .succeeds()
        .stdout;
    let folded = Folded::parse(&lab.read("out.folded"));
    assert!(text.contains(&format!("# Samples: {};", folded.weight() / 1_000_000)), "{text}");
    let in_sixty = |frames: &[String]| {
        frames.iter().rfind(|frame| !frame.ends_with("_[i]")).unwrap() == "sixty"
    };
    let sixty: u64 =
        folded.0.iter().filter(|(frames, _)| in_sixty(frames)).map(|(_, weight)| weight).sum();
    let percent = format!("{:6.2}%", 100.0 * sixty as f64 / folded.weight() as f64);
    assert!(
        text.lines().any(|line| line.starts_with(&percent) && line.ends_with("[.] sixty")),
        "{text}"
    );
}

#[test]
fn a_command_name_stays_text_in_every_format() {
    let lab = Lab::new();
    lab.build("spin");
    for (name, in_folded) in [("a b;c 12", "a b:c 12"), ("x\x1b[2J\ny\"", "x\\u{1b}[2J\\ny\"")] {
        let folded = lab.folded(&format!("./spin 0.1 '{name}'"));
        let frames = folded.hottest_symbols();
        assert!(frames[0] == in_folded && frames.ends_with(&["caller", "hot_loop"]), "{frames:?}");

        let text =
            lab.run(&format!("rperf profile -o out.json ./spin 0.1 '{name}'")).succeeds().stdout;
        assert!(!text.contains('\x1b'));
        assert_eq!(
            serde_json::from_str::<Report>(&lab.read("out.json")).unwrap().rows[0].comm,
            name
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_costs_no_recording() {
    let lab = Lab::new();
    let run = lab.run("(rperf profile sleep 0.1; echo status $? >&2) | true").says("status 0");
    assert!(!run.stderr.contains("error") && lab.files() == ["rperf.data"], "{run:?}");
}

#[test]
fn the_recording_is_private_to_the_user_behind_sudo() {
    let lab = Lab::new();
    lab.run("SUDO_UID=1234 SUDO_GID=5678 rperf profile true").succeeds();
    let file = fs::metadata(lab.path("rperf.data")).unwrap();
    assert_eq!((file.uid(), file.gid(), file.mode() & 0o777), (1234, 5678, 0o600));
}

#[test]
fn output_goes_through_ones_own_link_or_fifo_but_not_another_users_link() {
    let lab = Lab::new();
    lab.run("ln -s real mine.json; rperf profile -o mine.json true").succeeds();
    assert!(lab.read("real").starts_with('{') && lab.path("mine.json").is_symlink());
    lab.run("mkfifo pipe.json; cat pipe.json > piped & rperf profile -o pipe.json true; wait")
        .succeeds();
    assert!(lab.read("piped").starts_with('{'));

    lab.run("echo precious > victim; ln -s victim planted.json; chown -h 1234 planted.json");
    lab.run("rperf profile -o planted.json true")
        .exits_with(1)
        .says("another user's symbolic link");
    assert_eq!(lab.read("victim"), "precious\n");
}
