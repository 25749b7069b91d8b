//! Files of every kind, in every state.

use std::fs;

use crate::harness::{Lab, assert_near};

#[test]
fn every_recording_that_was_committed_still_opens_whole() {
    let lab = Lab::new();
    for (name, samples) in [("frame-pointers", 1011), ("two-events", 1004)] {
        let report = lab.with_fixture(name).report(&format!("-i {name}"));
        assert_eq!((report.samples, report.frequency), (samples, Some(999)), "{name}");
        assert_near("sixty", report.row("sixty").self_percent, 60.0, 2.0);
        assert!(report.row("main").total_percent > 99.0 && report.lost.len() == 3);
        assert_eq!(report.more_events.len(), usize::from(name == "two-events"));
    }
    let killed = lab.with_fixture("killed").report("-i killed");
    assert_eq!((killed.samples, killed.duration_ns / 1_000_000_000), (652, 16));
    let killed = lab.with_fixture("killed-2").report("-i killed-2");
    assert_eq!((killed.samples, killed.duration_ns / 1_000_000_000), (193, 16));
    assert!(killed.has("sixty") && killed.more_events[0].event == "page-faults");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let lab = Lab::new();
    lab.with_fixture("two-events");
    for (making, words) in [
        ("true", "no such file"),
        (": > bad", "it is empty"),
        ("head -c 1 two-events > bad", "cut short"),
        ("head -c 300 two-events > bad", "cut short"),
        ("cp two-events bad; printf xyz | dd of=bad bs=1 seek=200 conv=notrunc", "damaged"),
        ("cp /bin/sh bad", "not a profile in any known format"),
        ("echo 'Dear reader' > bad", "not a profile in any known format"),
        ("printf 'a;b 1\\na;c one\\n' > bad", "line 2"),
        // Field 7270 again, with version 3 in it.
        (
            "(zcat < two-events; printf '\\262\\306\\003\\002\\010\\003') | gzip > bad",
            "newer format version 3",
        ),
        ("printf PERFILE2 > bad", "cut short"),
        ("mkdir bad", "directory"),
    ] {
        lab.run(&format!("rm -rf bad; {making}")).succeeds();
        lab.run("rperf report -i bad").exits_with(1).says(words).says("hint:");
        lab.run("rperf diff two-events bad").exits_with(2).says(words);
    }
    lab.run("rperf report").exits_with(1).says("rperf record");
}

#[test]
fn no_damage_inside_a_recording_crashes_a_reader() {
    let lab = Lab::new();
    lab.with_fixture("two-events").run("zcat < two-events > plain").succeeds();
    let sound = fs::read(lab.path("plain")).unwrap();
    for seed in 1..60 {
        let mut bytes = sound.clone();
        bytes[seed * 7919 % sound.len()] ^= 1 << (seed % 8);
        fs::write(lab.path("bad"), bytes).unwrap();
        let run = lab.run("rperf report -i bad -g && rperf script -i bad && rperf diff plain bad");
        assert!(matches!(run.status, Some(0..=2)), "{seed}: {}", run.stderr);
    }
}

#[test]
fn folded_stacks_read_alike_however_they_were_saved() {
    let lab = Lab::new();
    let clean = "Web Content;operator new(unsigned long) 3\nmain;read_[k] 1\n";
    let wide: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', " \n\n").into(),
        clean.trim().replace(" 1", "\t1.0").into(),
        format!("\u{feff}# a comment\n{clean}").into(),
        wide,
    ] {
        fs::write(lab.path("stacks"), bytes).unwrap();
        for input in ["-i stacks", "-i - < stacks"] {
            assert_eq!(
                lab.run(&format!("rperf report --format folded {input}")).succeeds().stdout,
                clean
            );
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs Go")]
fn a_profile_of_gos_runtime_has_pprofs_rows() {
    let lab = Lab::new();
    lab.run("GOCACHE=$PWD/cache go build -gcflags=-cpuprofile=$PWD/cpu.pprof go/types").succeeds();
    let top = lab.run("go tool pprof -top -noinlines -unit=ns cpu.pprof").succeeds().stdout;
    let report = lab.report("-i cpu.pprof");
    assert_eq!(report.event, "cpu");
    let rows: Vec<&str> = top.lines().skip_while(|line| !line.contains("flat%")).skip(1).collect();
    assert!(rows.len() > 5, "{top}");
    for row in rows {
        let fields: Vec<&str> = row.split_whitespace().collect();
        // A generated function's name has spaces.
        let name = fields[5..].join(" ");
        let own = report.rows.iter().filter(|own| own.symbol == name);
        let weight: u64 = own.map(|own| own.self_weight).sum();
        assert_eq!(weight.to_string(), fields[0].trim_end_matches("ns"), "{row}");
    }
}
