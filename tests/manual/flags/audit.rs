//! Holds rperf's flags against those that perf itself lists. `PERF` may name another perf.

use crate::harness::Lab;

const COMMANDS: [&str; 9] =
    ["record", "top", "report", "annotate", "diff", "script", "trace", "stat", "list"];

#[derive(Debug, PartialEq)]
enum Verdict {
    /// It works, or changes nothing.
    Taken {
        needs_value: bool,
    },
    /// With a hint.
    Refused,
    Unknown,
}

struct Flag {
    short: Option<String>,
    long: Option<String>,
    /// `None` if the value may be left out.
    needs_value: Option<bool>,
}

fn flags_of_perf(lab: &Lab, command: &str) -> Vec<Flag> {
    let usage = lab.run(&format!("${{PERF:-perf}} {command} -h 2>&1")).stdout;
    let lines =
        usage.lines().filter(|line| line.starts_with("    -") || line.starts_with("        --"));
    let flags = lines.map(|line| {
        let mut words = line.split_whitespace().peekable();
        let short = words.next_if(|it| !it.starts_with("--")).map(|it| it[..2].to_owned());
        let long = words.next_if(|it| it.starts_with("--"));
        let is_optional = long.is_some_and(|it| it.contains('['));
        Flag {
            short,
            long: long.and_then(|it| it.split('[').next()).map(str::to_owned),
            needs_value: (!is_optional).then(|| words.next().is_some_and(|it| it.starts_with('<'))),
        }
    });
    let mut flags: Vec<Flag> = flags.collect();
    // The usage leaves out what this perf was built without.
    for long in lab.run(&format!("${{PERF:-perf}} {command} --list-opts")).stdout.split_whitespace()
    {
        if flags.iter().all(|it| it.long.as_deref() != Some(long)) {
            flags.push(Flag { short: None, long: Some(long.to_owned()), needs_value: None });
        }
    }
    flags
}

/// A missing value or `--help` ends rperf before it does anything.
fn verdict(lab: &Lab, command: &str, flag: &str) -> (Verdict, String) {
    let run = lab.run(&format!("rperf {command} {flag} --help --help"));
    let said = run.stderr;
    let verdict = if said.contains("rperf has no") {
        assert!(said.contains("hint: "), "{said}");
        Verdict::Refused
    } else if said.contains("unexpected argument") {
        Verdict::Unknown
    } else {
        let needs_value = said.contains("a value is required") || said.contains("'--help' for");
        assert!(needs_value || run.status == Some(0), "{command} {flag}: {said}");
        Verdict::Taken { needs_value }
    };
    (verdict, said)
}

/// What is wrong with the way that rperf takes a flag.
fn fault(lab: &Lab, command: &str, flag: &Flag) -> (Verdict, Option<String>) {
    let mut spellings = flag.long.iter().chain(&flag.short);
    let name = spellings.next().unwrap();
    let (first, _) = verdict(lab, command, name);
    let other = spellings.next().map(|short| verdict(lab, command, short));
    let fault = match (&first, &other) {
        (Verdict::Unknown, _) | (_, Some((Verdict::Unknown, _))) => Some("is unknown"),
        // `-d` chooses libraries in every command that reads.
        _ if (command, name.as_str()) == ("script", "--debug-mode") => None,
        (_, Some((short, _))) if *short != first => Some("is not taken as its letter is"),
        // clap names a flag by its long spelling.
        (_, Some((_, said)))
            if said.contains("required for '--") && !said.contains(name.as_str()) =>
        {
            Some("has a letter that means something else")
        }
        // It takes `--help` for its separator.
        _ if name == "--field-separator" && command == "stat" => None,
        // These two are listed with a value, which they do not need.
        (Verdict::Taken { needs_value }, _)
            if flag.needs_value.is_some_and(|it| it != *needs_value)
                && ![("report", "--call-graph"), ("trace", "--pf")].contains(&(command, name)) =>
        {
            Some("takes a value in only one of them")
        }
        _ if flag.needs_value == Some(false) && name.starts_with("--") => {
            let opposite = verdict(lab, command, &format!("--no-{}", &name[2..])).0;
            (opposite == Verdict::Unknown).then_some("cannot be turned off")
        }
        _ => None,
    };
    (first, fault.map(|fault| format!("{command} {name} {fault}")))
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn no_flag_of_perfs_is_merely_unknown() {
    let (lab, mut faults) = (Lab::new(), Vec::new());
    for command in COMMANDS {
        let flags = flags_of_perf(&lab, command);
        assert!(flags.len() > 5, "{command}");
        let mut refused = 0;
        for flag in &flags {
            let (verdict, fault) = fault(&lab, command, flag);
            refused += usize::from(verdict == Verdict::Refused);
            faults.extend(fault);
        }
        println!("{command}: {} taken, {refused} refused", flags.len() - refused);
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
