//! Interpreters in other forms, and in ill health.

use super::interpreter::{Interpreter, PYTHON, WORK, is_function, through};
use crate::harness::Lab;

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn an_interpreter_is_known_under_any_name_in_a_container_and_when_embedded() {
    let lab = Lab::new();
    let build = "gcc -O1 $WORKLOADS/scripts/embeds.c $(/usr/bin/python3-config --includes)";
    let archive = "$(/usr/bin/python3-config --configdir)/libpython3*[0-9].a -lm -lz -lexpat";
    lab.run(&format!(
        "{build} -o shared $(/usr/bin/python3-config --ldflags --embed) && {build} -no-pie -o static {archive}"
    ))
    .succeeds();
    let private =
        format!("mount -t tmpfs none /mnt && cp {PYTHON} /mnt/service && exec /mnt/service");
    let commands = [
        format!("unshare --mount --pid --fork sh -c '{private} $0 $@'"),
        "./shared".to_owned(),
        "./static".to_owned(),
    ];
    for command in commands {
        let folded = lab.folded(&format!("-- {command} {WORK}.py split 1.5"));
        let within = through(&folded, "spin");
        assert!(within.weight() > folded.weight() * 2 / 3, "{command}: {:?}", folded.hottest());
        assert_eq!(within.hottest().last(), Some(&"spin"), "{command}");
        assert_eq!(within.hottest().contains(&"serve"), command.starts_with("./"), "{command}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn an_unknown_version_keeps_its_native_frames_and_gets_a_hint() {
    let lab = Lab::new();
    // The third byte of `Py_Version` is the minor version. This file is linked at 0x400000.
    lab.run(&format!(
        "cp {PYTHON} python3.99 && at=$(nm -D python3.99 | awk '$3 == \"Py_Version\" {{print $1}}') && \
         printf c | dd of=python3.99 bs=1 seek=$((0x$at - 0x400000 + 2)) conv=notrunc"
    ))
    .succeeds();
    let run = lab
        .run(&format!("rperf profile --format json ./python3.99 {WORK}.py split 0.4"))
        .succeeds();
    let report = run.says("`rperf doctor` lists").report();
    assert!(report.runtime_frames == 0 && report.missing_frames["unknown_version"] > 300);
    assert!(report.has("_PyEval_EvalFrameDefault") && !report.has("spin"));
    assert!(report.whole_stacks > Some(0.99));
    let doctor = lab.run("rperf doctor").succeeds().stdout;
    assert!(
        ["Python 3.9 ", "3.14t", "Ruby 3.1", "PHP 8.0", "Perl 5.32"]
            .iter()
            .all(|it| doctor.contains(it)),
        "{doctor}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs ctypes")]
fn a_cycle_a_wild_pointer_or_a_huge_string_costs_only_those_samples_their_frames() {
    let lab = Lab::new();
    let report =
        lab.profile(&format!("-- {}", Interpreter::new(PYTHON.into()).line("hostile", 0.3)));
    let missing = &report.missing_frames;
    assert!(missing["half_built"] > 400 && missing["absent_page"] > 200, "{missing:?}");
    assert!(!report.has("one") && report.row("three").total_samples > 200, "{missing:?}");
    assert!(report.whole_stacks > Some(0.99));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs greenlet")]
fn a_greenlets_frames_are_inside_its_switch() {
    let lab = Lab::new();
    let program = "import greenlet\ndef hot():\n for _ in range(20_000_000): pass\ngreenlet.greenlet(hot).switch()";
    let report = lab.profile(&format!("{PYTHON} -c '{program}'"));
    // How many samples come before Python is recognised depends on the machine's load.
    let walked = report.runtime_frames + report.missing_frames.values().sum::<u64>()
        - report.missing_frames["not_yet"];
    let hot = report.row("hot").self_samples;
    assert!(
        hot * 100 > walked * 60 && report.runtime_frames * 100 > walked * 95,
        "{hot} of {walked}: {:?}",
        report.missing_frames
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs those languages")]
fn without_ebpf_a_long_call_has_its_name_and_brief_ones_have_none() {
    let lab = Lab::new();
    lab.run(&format!("cp {WORK}.* .")).succeeds();
    let lines =
        [(PYTHON, "py"), ("/usr/bin/ruby", "rb"), ("/usr/bin/php", "php"), ("/usr/bin/perl", "pl")];
    for (program, extension) in lines {
        let run = lab.run_as_nobody(&format!(
            "./rperf profile --format json {program} work.{extension} phases 1"
        ));
        let report = run.succeeds().report();
        let total = |name: &str| {
            let rows = report.rows.iter().filter(|row| is_function(&row.symbol, name));
            rows.map(|row| row.total_percent).sum::<f64>()
        };
        // Half of the time goes to each of these. `one` has a tenth of the second, in brief calls.
        assert!(
            total("steady") > 25.0 && total("steady") < 55.0,
            "{program}: {:?}",
            report.missing_frames
        );
        assert!(total("restless") > 25.0 && total("restless") < 55.0, "{program}");
        assert!(total("one") == 0.0 && report.missing_frames["unsteady"] > 200, "{program}");
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs the newest Python")]
fn a_subinterpreters_frames_are_inside_those_that_entered_it() {
    let lab = Lab::new();
    let python = std::env::var("NEW_PYTHON");
    require!(python.is_ok(), "Python 3.15 in NEW_PYTHON");
    let program = "from concurrent import interpreters\n\
        def outer(): interpreters.create().exec(\"def hot():\\n for _ in range(30_000_000): pass\\nhot()\")\nouter()";
    let folded = lab.folded(&format!("{} -c '{program}'", python.unwrap()));
    let within = through(&through(&folded, "outer"), "hot");
    assert!(within.weight() > folded.weight() / 2, "{:?}", folded.hottest());
    assert!(within.hottest().ends_with(&["<module>", "hot"]), "{:?}", within.hottest());
}
