//! Frames get the right names, or none.

use crate::harness::Lab;

#[test]
fn an_exited_process_keeps_its_symbols() {
    let lab = Lab::new();
    let report = lab.build("spin").profile("--slice 50ms sh -c './spin 0.2; sleep 1.5'");
    assert_eq!(report.assert_hot("hot_loop", 0.2).dso, "spin");
    assert!(report.row("caller").total_percent > 80.0);
}

#[test]
fn a_binary_that_is_deleted_or_replaced_keeps_the_names_of_the_build_that_ran() {
    let lab = Lab::new();
    for replace in ["rm program; cp next program", "mv next program", "cp next program"] {
        lab.build("first_build")
            .build("other_build")
            .run("mv first_build program; mv other_build next")
            .succeeds();
        let report =
            lab.profile(&format!("sh -c './program 0.4; {replace}; ./program 0.2; rm program'"));
        report.assert_hot("first_build", 0.4);
        report.assert_hot("other_build", 0.2);
    }
}

#[test]
fn a_binary_that_was_replaced_before_the_start_keeps_its_names() {
    let lab = Lab::new();
    let mut spin = lab.build("spin").start("./spin 1000");
    let pid = spin.announcement();
    lab.build("other_build").run("mv other_build spin").succeeds();
    let report = lab.profile(&format!("-p {pid} 0.3"));
    assert_eq!((&*report.rows[0].symbol, &*report.rows[0].dso), ("hot_loop", "spin"));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs compilers")]
fn any_linker_and_any_load_address_give_one_row_for_each_function() {
    let lab = Lab::new();
    for (compiler, flags) in [
        ("gcc", "-pie"),
        ("gcc", "-no-pie"),
        ("gcc", "-static"),
        ("gcc", "-static-pie"),
        ("gcc", "-fuse-ld=gold"),
        ("gcc", "-fuse-ld=lld"),
        ("gcc", "-fuse-ld=lld -no-pie -Wl,--image-base=0x7000000"),
        ("gcc", "-no-pie -Wl,--section-start=.text=0x12345678"),
        ("gcc", "-Wl,-z,max-page-size=0x200000 -Wl,-z,noseparate-code"),
        ("gcc", "-Wl,--build-id=none -g0"),
        ("gcc", "-gz -gdwarf-4"),
        ("gcc", "-gsplit-dwarf"),
        ("gcc", "-rdynamic -s"),
        ("musl-gcc", "-static"),
    ] {
        let report =
            lab.compile(compiler, "spin.c", &format!("{flags} -o spin")).profile("./spin 0.15");
        assert_eq!(report.rows[0].symbol, "hot_loop", "{compiler} {flags}");
        assert!(report.row("hot_loop").self_percent > 80.0, "{compiler} {flags}");
        assert!(report.row("main").total_percent > 80.0, "{compiler} {flags}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
#[cfg_attr(feature = "guest", ignore = "needs gcc")]
fn a_32_bit_program_has_names_and_callers() {
    let lab = Lab::new();
    lab.compile("gcc", "bare32.c", "-O0 -fno-omit-frame-pointer -m32 -nostdlib -static -o bare");
    require!(lab.run("./bare").status == Some(0), "a kernel that runs 32-bit programs");
    assert_eq!(lab.folded("./bare").hottest(), ["bare", "_start", "caller", "hot_loop"]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_frame_with_no_name_shows_its_file_and_offset() {
    let lab = Lab::new();
    let symbols =
        lab.build("spin").run("nm -S spin | grep ' hot_loop$'; strip spin").succeeds().stdout;
    let hex = |text: &str| u64::from_str_radix(text, 16).unwrap();
    let [start, size] = [0, 1].map(|field| hex(symbols.split(' ').nth(field).unwrap()));
    let report = lab.profile("./spin 0.2");
    let offset = hex(report.rows[0].symbol.strip_prefix("spin+0x").unwrap());
    assert!((start..start + size).contains(&offset), "{:?}", report.rows[0]);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn damaged_debug_information_costs_no_symbol() {
    let lab = Lab::new();
    lab.build("spin")
        .run("objcopy --update-section .debug_info=\"$WORKLOADS/spin.c\" spin")
        .succeeds();
    lab.profile("./spin 0.2").assert_hot("hot_loop", 0.2);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs binutils")]
fn a_debug_link_to_a_fifo_does_not_hang_it() {
    let lab = Lab::new();
    lab.build("spin")
        .run("cp spin link; objcopy --add-gnu-debuglink=link spin; rm link; mkfifo link")
        .succeeds();
    lab.profile("./spin 0.2").assert_hot("hot_loop", 0.2);
}

#[test]
fn the_vdso_has_names() {
    let lab = Lab::new();
    let report = lab.build("clock").profile("./clock");
    let row = report.rows.iter().find(|row| row.dso == "[vdso]").unwrap();
    assert!(row.symbol.ends_with("clock_gettime") && row.self_percent > 10.0, "{row:?}");
}

#[test]
fn a_bpf_program_has_its_name_whenever_it_was_loaded() {
    let lab = Lab::new();
    let mut filter = lab.build("filter").start("./filter");
    let rperf = lab.attach(&format!("-p {}", filter.announcement()));
    filter.send_line();
    let loaded_before = rperf.finish().succeeds().report();
    let loaded_during = lab.profile("sh -c 'sleep 0.5; echo | ./filter'");
    for report in [loaded_before, loaded_during] {
        let row = report.rows.iter().find(|row| row.dso == "[bpf]").unwrap();
        assert!(
            row.kernel && row.symbol.ends_with("_slow_filter") && row.self_samples > 5,
            "{row:?}"
        );
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs g++")]
fn cpp_is_demangled_and_overloads_stay_apart() {
    let lab = Lab::new();
    let report = lab.compile("g++", "overloads.cpp", "-o overloads").profile("./overloads");
    for symbol in
        ["shapes::draw(int)", "shapes::draw(double)", "shapes::fill<char>", "shapes::Circle::area"]
    {
        report.assert_hot(symbol, 0.15);
    }
    let folded = lab.folded("./overloads");
    let inlined = ["shapes::Circle::area", "shapes::measure_[i]", "burn_[i]", "count_to_[i]"];
    assert!(
        folded.0.iter().any(|(frames, _)| frames.ends_with(&inlined.map(String::from))),
        "{folded:?}"
    );
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs rustc")]
fn a_rust_symbol_with_a_semicolon_stays_one_folded_frame() {
    let lab = Lab::new();
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        lab.run(&format!("\"$RUSTC\" -O -Dwarnings {mangling} \"$WORKLOADS/digest.rs\""))
            .succeeds();
        lab.run(
            "rperf profile --format json ./digest | grep -F '<[u8; 32] as digest::Churn>::churn'",
        )
        .succeeds();
        assert_eq!(
            lab.folded("./digest").hottest().pop(),
            Some("<[u8: 32] as digest::Churn>::churn")
        );
    }
}

#[test]
fn stacks_are_whole_up_to_8000_frames_and_say_when_they_are_cut() {
    let lab = Lab::new();
    let folded = lab.build("deep").folded("-F 199 ./deep 7900");
    let whole = folded.hottest_symbols();
    assert_eq!(whole.iter().filter(|frame| **frame == "descend").count(), 7900);
    assert!(whole.contains(&"main") && whole.ends_with(&["descend", "bottom"]));

    let folded = lab.folded("-F 199 ./deep 9000");
    let cut = folded.hottest_symbols();
    assert_eq!(cut[..3], ["deep", "[truncated]", "descend"]);
    assert_eq!(cut.len(), 2 + 8000);
    assert!(lab.profile("./deep 1000").row("descend").total_percent <= 100.0);
}

#[test]
#[cfg_attr(feature = "guest", ignore = "an emulated CPU is too slow for that rate")]
fn a_higher_rate_allows_fewer_frames() {
    let lab = Lab::new();
    assert_eq!(lab.build("deep").folded("-F 2000 ./deep 4500").hottest_symbols().len(), 2 + 4000);
}

#[test]
fn kernel_frames_lie_over_the_user_frames_that_called_them() {
    let lab = Lab::new();
    let folded = lab.build("faults").folded("./faults");
    let (frames, _) = folded
        .0
        .iter()
        .find(|(frames, _)| {
            frames.iter().any(|frame| frame == "handle_mm_fault_[k]")
                && frames.iter().any(|frame| frame == "touch_pages")
        })
        .unwrap();
    let entry = frames.iter().position(|frame| frame.ends_with("_[k]")).unwrap();
    assert_eq!(frames[entry - 2..entry], ["main", "touch_pages"]);
    assert!(frames[entry..].iter().all(|frame| frame.ends_with("_[k]")));
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs OCaml")]
fn ocamls_names_are_demangled() {
    let lab = Lab::new();
    let source =
        "let rec pairs n = if n < 2 then n else pairs (n - 1) + pairs (n - 2) let _ = pairs 39";
    lab.run(&format!("echo '{source}' > rabbits.ml; ocamlopt rabbits.ml -o rabbits")).succeeds();
    let report = lab.profile("./rabbits");
    assert!(report.rows[0].symbol.starts_with("Rabbits.pairs_"), "{:?}", report.rows[0]);
}
