//! A function's instructions, beside those of objdump and the percents of perf.

use std::collections::BTreeMap;

use crate::harness::{Annotation, Lab, assert_near};

/// Each instruction's address and text, from the first to the last of the annotation.
fn by_objdump(lab: &Lab, objdump: &str, annotation: &Annotation) -> Vec<(String, String)> {
    let (first, last) = (&annotation.instructions[0], annotation.instructions.last().unwrap());
    let end = u64::from_str_radix(&last.address[2..], 16).unwrap() + last.code.len() as u64 / 2;
    let range = format!("--start-address={} --stop-address={end}", first.address);
    let listing = lab.run(&format!("{objdump} -d --no-show-raw-insn {range}")).succeeds().stdout;
    let lines = listing.lines().filter_map(|line| line.trim().split_once(":\t"));
    lines.map(|(address, text)| (format!("0x{address}"), plain(text))).collect()
}

/// Without names of targets, and with single spaces.
fn plain(text: &str) -> String {
    let text = text.split(" <").next().unwrap().split(" # ").next().unwrap();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_same_as_objdump(lab: &Lab, objdump: &str, annotation: &Annotation) {
    let own = annotation.instructions.iter().map(|it| (it.address.clone(), plain(&it.text)));
    assert_eq!(own.collect::<Vec<_>>(), by_objdump(lab, objdump, annotation));
}

#[test]
fn the_hottest_function_has_its_lines_its_inlined_callees_and_its_targets() {
    let lab = Lab::new();
    lab.build("shares").run("rperf record ./shares 0.5").succeeds();
    let sixty = lab.annotate("");
    assert_eq!((&*sixty.symbol, &*sixty.dso), ("sixty", "shares"));
    let row = lab.report("");
    assert_eq!(sixty.samples, row.row("sixty").self_samples);
    assert_eq!(sixty.samples, sixty.instructions.iter().map(|it| it.samples).sum::<u64>());
    assert_near("its share", sixty.percent, row.row("sixty").self_percent, 0.001);

    let hottest = sixty.instructions.iter().max_by_key(|it| it.samples).unwrap();
    let inlined: Vec<_> = hottest.lines.iter().map(|line| line.inlined.as_deref()).collect();
    assert_eq!(inlined, [None, Some("burn"), Some("count_to")]);
    assert!(sixty.lines[0].srcfile.ends_with("work.h"), "{:?}", sixty.lines);
    assert!(sixty.targets().contains(&"clock_gettime@plt"), "{:?}", sixty.targets());
    assert!(sixty.targets().iter().any(|name| name.starts_with("sixty+0x")));

    let text = lab.run("rperf annotate --stdio -l -n -s thirty -d shares").succeeds().stdout;
    for words in ["thirty in", "# Skid:", "Hottest lines", "[inlined count_to]", "// work.h:"] {
        assert!(text.contains(words), "no `{words}` in {text}");
    }
}

#[test]
fn strcmp_is_the_variant_that_ran() {
    let lab = Lab::new();
    lab.build("strings").run("rperf record ./strings 0.3").succeeds();
    let strcmp = lab.annotate("strcmp");
    assert!(strcmp.dso.starts_with("libc.so") && strcmp.percent > 90.0, "{}", strcmp.symbol);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn a_stripped_librarys_variants_are_named_by_their_resolver() {
    let lab = Lab::new();
    // With another build ID, it has no debug file.
    let copy = "objcopy -R .note.gnu.build-id -R .gnu_debuglink $(gcc -print-file-name=libc.so.6) libc.so.6";
    lab.build("strings").run(copy).succeeds();
    lab.run("rperf record env LD_LIBRARY_PATH=. ./strings 0.3").succeeds();
    let strcmp = lab.annotate("strcmp");
    assert!(strcmp.symbol == "strcmp" && strcmp.percent > 90.0 && strcmp.lines.is_empty());
    assert_same_as_objdump(&lab, "objdump libc.so.6", &strcmp);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn instructions_are_objdumps() {
    let lab = Lab::new();
    lab.compile("gcc", "shares.c", "-fno-plt -o shares")
        .run("rperf record ./shares 0.2")
        .succeeds();
    let sixty = lab.annotate("");
    assert_same_as_objdump(&lab, "objdump shares", &sixty);
    assert_same_as_objdump(&lab, "objdump -M intel shares", &lab.annotate("-M intel"));
    assert!(sixty.targets().contains(&"clock_gettime@got"), "{:?}", sixty.targets());
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn percents_are_perfs() {
    let lab = Lab::new();
    let perf = "HOME=$PWD perf";
    let record = format!("{perf} record -q --no-bpf-event -e cpu-clock -o perf.data ./strings 0.5");
    lab.build("strings").run(&record).succeeds();
    let own = lab.annotate("strcmp");
    let annotate = format!("{perf} annotate -i perf.data --stdio --no-source -s {}", own.symbol);
    let listing = lab.run(&annotate).succeeds().stdout;
    let perfs: BTreeMap<String, f64> = (listing.lines())
        .filter_map(|line| {
            let mut fields = line.split(':').map(str::trim);
            let percent = fields.next()?.parse().ok()?;
            Some((format!("0x{}", fields.next()?), percent))
        })
        .collect();
    assert_eq!(perfs.len(), own.instructions.len(), "{listing}");
    for instruction in &own.instructions {
        assert_near(&instruction.address, instruction.percent, perfs[&instruction.address], 0.011);
    }
}

#[test]
fn the_code_is_that_of_the_build_that_ran_or_is_refused() {
    let lab = Lab::new();
    let record = "rperf record -o kept ./spin 0.2 && rperf record --no-code -o bare ./spin 0.2";
    lab.build("spin").build("other_build").run(record).succeeds();
    let (kept, report) = (lab.annotate("-i kept"), lab.run("rperf report -i kept").stdout);
    let code =
        |it: &Annotation| it.instructions.iter().map(|it| it.code.clone()).collect::<String>();
    assert_eq!(code(&lab.annotate("-i bare")), code(&kept));

    for change in ["mkdir old; mv spin old", "cp other_build spin"] {
        lab.run(change).succeeds();
        assert_eq!(lab.annotate("-i kept"), kept);
        assert_eq!(lab.run("rperf report -i kept").stdout, report);
        lab.run("rperf annotate -i bare hot_loop").exits_with(1).says("that ran is not here");
        assert_eq!(code(&lab.annotate("-i bare --debug-dir old")), code(&kept));
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn without_a_build_id_only_an_untouched_file_is_believed() {
    let lab = Lab::new();
    lab.compile("gcc", "spin.c", "-Wl,--build-id=none -o spin");
    lab.run("rperf record --no-code ./spin 0.2").succeeds();
    assert_eq!(lab.annotate("").symbol, "hot_loop");
    // It has the same symbols at the same places.
    lab.compile("gcc", "spin.c", "-Wl,--build-id=none -DTURNS=999999 -o spin");
    lab.run("touch -d 2001-01-01 spin; rperf annotate hot_loop")
        .exits_with(1)
        .says("has no build ID");
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn source_is_shown_as_text_and_flagged_once_it_is_newer() {
    let lab = Lab::new();
    // As an editor on Windows saves it, and with an escape for the terminal in a comment.
    let copy = "cp $WORKLOADS/spin.c .; \
        sed 's/turn++)/& \\/\\/ \\x1b[2J \\xe9/; s/$/\\r/' $WORKLOADS/work.h > work.h";
    lab.run(&format!("{copy}; gcc -O2 -g -o spin spin.c && rperf record ./spin 0.2")).succeeds();
    let text = lab.run("rperf annotate").succeeds().stdout;
    assert!(text.contains("turn++) // \\u{1b}[2J \u{fffd}\n") && !text.contains("newer"), "{text}");
    let text = lab.run("touch work.h; rm spin.c; rperf annotate").succeeds().stdout;
    assert!(
        text.contains("work.h: newer than the build") && text.contains("cannot read"),
        "{text}"
    );
}

#[test]
fn recordings_of_either_architecture_annotate_anywhere() {
    let lab = Lab::new();
    for (name, call) in [("code-x86_64", "call "), ("code-aarch64", "bl ")] {
        let sixty = lab.with_fixture(name).annotate(&format!("-i {name}"));
        let is_call = |text: &str| text.starts_with(call) && text.ends_with("<clock_gettime@plt>");
        assert!(sixty.instructions.iter().any(|it| is_call(&it.text)), "{sixty:#?}");
        assert_eq!(sixty.lines[0].inlined.as_deref(), Some("count_to"));
        assert_near("sixty", sixty.percent, 60.0, 3.0);
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn arm64s_instructions_are_objdumps() {
    let lab = Lab::new();
    let sixty = lab.with_fixture("code-aarch64").annotate("-i code-aarch64");
    let code: String = sixty.instructions.iter().map(|it| it.code.as_str()).collect();
    let byte = |at: usize| u8::from_str_radix(&code[at..at + 2], 16).unwrap();
    std::fs::write(lab.path("code"), (0..code.len()).step_by(2).map(byte).collect::<Vec<_>>())
        .unwrap();
    let start = &sixty.instructions[0].address;
    let objdump =
        format!("aarch64-linux-gnu-objdump -D -b binary -m aarch64 --adjust-vma={start} code");
    // The two choose between decimal and hexadecimal differently.
    let parts = |text: &str| -> Vec<String> {
        let text = if text.starts_with("adrp") { text.replace('#', "") } else { text.into() };
        let words = text.split(" //").next().unwrap().split([' ', ',', '[', ']', '!']);
        let number = |word: &str| {
            let digits = word.strip_prefix("#0x").map(|hex| i64::from_str_radix(hex, 16));
            digits.map_or_else(
                || word.replace("#-0x", "#-").replace("0x", ""),
                |it| format!("#{}", it.unwrap()),
            )
        };
        words.filter(|word| !word.is_empty() && !word.starts_with("#-")).map(number).collect()
    };
    let theirs = by_objdump(&lab, &objdump, &sixty);
    assert_eq!(theirs.len(), sixty.instructions.len());
    for (own, (_, theirs)) in sixty.instructions.iter().zip(theirs) {
        assert_eq!(parts(&plain(&own.text)), parts(&theirs));
    }
}

#[test]
fn a_name_that_fits_nothing_says_what_would() {
    let lab = Lab::new();
    lab.with_fixture("code-x86_64").run("echo 'a;b 1' > folded");
    for (args, words) in [
        ("code-x86_64 sixy", "did you mean `sixty`"),
        ("code-x86_64 main", "no sample hit its own code"),
        ("code-x86_64 -d nothing", "no sample is left"),
        ("folded", "its code is in no file"),
    ] {
        lab.run(&format!("rperf annotate -i {args}")).exits_with(1).says(words).says("hint:");
    }
    assert_eq!(lab.annotate("-i code-x86_64 count_to").symbol, "sixty");
}

/// A real `vmlinux` is hundreds of megabytes, so this is a made-up one with the kernel's build ID.
#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn the_kernels_code_comes_from_a_vmlinux_of_its_build() {
    let lab = Lab::new();
    lab.run("rperf record --all-kernel dd if=/dev/urandom of=/dev/null bs=1M count=50").succeeds();
    let hottest = lab.report("").rows.remove(0);
    let script = lab.run(&format!("rperf script -S {}", hottest.symbol)).succeeds().stdout;
    let (offset, rest) = script.lines().nth(1).unwrap().trim().split_once(' ').unwrap();
    let within = rest.split(['+', ' ']).nth(1).unwrap();
    let name = &hottest.symbol;
    let source =
        format!(".org 0x{offset} - {within}\n{name}: .fill 4096, 4, 0\n.size {name}, 16384\n");
    std::fs::write(lab.path("kernel.s"), source).unwrap();
    let own_id = "$(perf buildid-list -k)";
    for (id, samples) in [(own_id, Some(hottest.self_samples)), ("0123456789abcdef", None)] {
        let link = format!("gcc -nostdlib -static -Wl,-e0,--build-id=0x{id} -o image kernel.s");
        // Without privilege, so that the running kernel cannot stand in.
        let annotate = format!("./rperf annotate --format json -k image {name}");
        lab.run(&format!("{link} && chmod a+r rperf.data")).succeeds();
        let run = lab.run_as_nobody(&annotate);
        match samples {
            Some(samples) => assert_eq!(Annotation::parse(&run.succeeds().stdout).samples, samples),
            None => drop(run.exits_with(1).says("--vmlinux")),
        }
    }
}
