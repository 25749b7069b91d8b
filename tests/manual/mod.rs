//! The docs' examples, the help, the man pages, the completions, and the flags of perf's manual.

mod flags;

use std::fs;
use std::path::Path;

use crate::harness::{Container, Lab};

const COMMANDS: [&str; 18] = [
    "profile",
    "top",
    "record",
    "report",
    "annotate",
    "diff",
    "script",
    "push",
    "hist",
    "lock",
    "trace",
    "sched",
    "stat",
    "cargo",
    "list",
    "doctor",
    "completions",
    "manual",
];

pub fn blocks(page: &str, language: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page);
    let text = fs::read_to_string(path).unwrap();
    text.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs a compiler")]
fn the_tutorial_finds_what_it_says() {
    let lab = Lab::new();
    fs::write(lab.path("shout.c"), blocks("tutorial.md", "c").replace("400001", "200001")).unwrap();
    let lines = blocks("tutorial.md", "sh").replace("sudo ", "");
    let runs: Vec<_> = lines
        .lines()
        .map(|line| (line, lab.run(&format!("{line} 2>&1")).succeeds().stdout))
        .collect();
    for (command, words) in [
        ("stat ./slow", "CPUs utilized"),
        ("profile ./slow", "strlen"),
        ("--sort symbol,srcline", "shout.c:8"),
        ("diff", "strlen"),
        ("--compare", "./quick"),
    ] {
        let (_, text) = runs.iter().find(|(line, _)| line.contains(command)).unwrap();
        assert!(text.contains(words), "{command}:\n{text}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs the docs")]
fn every_other_example_runs() {
    let lab = Lab::new();
    let container = Container::new();
    require!(container.is_some(), "cgroup v2");
    let programs =
        "for name in make server old new; do printf '#!/bin/sh\nexec ./spin 0.05' > $name; done";
    lab.build("spin").run(&format!("{programs}; chmod +x *; mkdir build")).succeeds();
    let mut spin = lab.start("./spin 600");
    let stand_ins = [
        ("sudo ", String::new()),
        ("1234", spin.announcement().to_string()),
        ("3f9a1c", container.as_ref().unwrap().id.clone()),
        ("/var/log/rperf", "day".into()),
        ("14:03,14:05", "0,".into()),
    ];
    let pages = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")).unwrap();
    let mut pages: Vec<String> =
        pages.map(|page| page.unwrap().file_name().into_string().unwrap()).collect();
    pages.retain(|page| page.rsplit('.').next() == Some("md") && page != "tutorial.md");
    pages.sort();
    for line in pages.iter().map(|page| blocks(page, "sh")).collect::<String>().lines() {
        let line =
            stand_ins.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new));
        let command = line.split(' ').nth(1).unwrap();
        let is_endless = ["profile", "top", "record", "hist", "stat", "lock", "trace"]
            .contains(&command)
            && !["make", "./"].iter().any(|word| line.split('#').next().unwrap().contains(word));
        // Those end early and well, as at Ctrl-C.
        let limit = if is_endless { "timeout --preserve-status -s INT 0.7" } else { "" };
        let run = lab.run(&format!("PATH=.:$PATH; {limit} {line}"));
        assert_eq!(run.status, Some(0), "{line}:\n{}", run.stderr);
    }
}

#[test]
fn each_command_has_a_short_help_with_examples_and_a_man_page() {
    let lab = Lab::new();
    lab.run("rperf manual man").succeeds();
    for command in COMMANDS {
        let help = lab.run(&format!("COLUMNS=100 rperf {command} --help")).succeeds().stdout;
        assert!(help.lines().count() <= 80 && help.contains("Examples:\n"), "{help}");
        assert!(lab.read(&format!("man/rperf-{command}.1")).contains(".SH EXAMPLES\n.nf\n"));
    }
}

#[test]
fn what_perf_has_and_rperf_lacks_gets_the_nearest_thing() {
    let lab = Lab::new();
    for (words, lack, nearest) in [
        ("kwork report", "no `kwork`", "hist runq"),
        ("record -b true", "no `-b`", "annotate"),
        ("top -f 5", "no `-f`", "--percent-limit"),
        ("report --no-demangle", "no `--no-demangle`", "system_name"),
        ("diff -c ratio", "no `-c ratio`", "--format json"),
        ("report --mem", "no `--mem-mode`", "annotate"),
        ("script -s a.py", "no `-s`", "pipe"),
    ] {
        lab.run(&format!("rperf {words}")).exits_with(2).says(lack).says(nearest);
    }
    lab.run("rperf record -g dwarf true").exits_with(127).says("--call-graph");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs the shells")]
fn each_shell_completes_commands_and_events() {
    let lab = Lab::new();
    let in_bash = |line: &str| {
        format!(
            "bash -c 'source <(rperf completions bash); COMP_LINE=\"{line}\"; COMP_POINT=${{#COMP_LINE}}; \
             COMP_WORDS=($COMP_LINE); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); \
             _rperf_with_events rperf ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}'"
        )
    };
    let in_fish = |line: &str| {
        format!("HOME=. fish -c 'rperf completions fish | source; complete -C \"{line}\"'")
    };
    // zsh completes only on a terminal. After the tab, the line's start gets a command that saves it.
    let in_zsh = |line: &str| {
        let typist = format!(
            "zmodload zsh/zpty; TERM=xterm zpty own zsh -fi
            await() {{ repeat 600 {{ [ -s $1 ] && break; zpty -rt own > /dev/null; sleep 0.05 }} }}
            zpty -w own 'fpath=($PWD $fpath); autoload compinit; compinit -u -D; bindkey -e; pwd > ready'
            await ready; zpty -w own $'{line}\\t\\001echo > typed '; await typed"
        );
        fs::write(lab.path("typist"), typist).unwrap();
        "rperf completions zsh > _rperf; zsh -f typist; cat typed; rm ready typed".to_owned()
    };
    for (line, word) in [
        ("rperf doc", "doctor"),
        ("rperf hist run", "runq"),
        ("rperf stat -e cs,sched:sched_switc", "sched_switch"),
    ] {
        for shell in [in_bash(line), in_fish(line), in_zsh(line)] {
            let run = lab.run(&shell);
            assert!(run.stdout.contains(word), "{shell}: {run:?}");
        }
    }
}
