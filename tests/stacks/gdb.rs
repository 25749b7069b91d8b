//! The frames are gdb's, address for address.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::Signal;

use crate::harness::{Lab, programs};

/// A file's name, and an offset in it.
type Place = (String, u64);

/// The native user stacks of the recording, the leaf first.
fn recorded(lab: &Lab) -> Vec<Vec<Place>> {
    lab.run("rperf report --native --format pprof -o native.pprof").succeeds();
    let raw = lab.run("go tool pprof -raw native.pprof").succeeds().stdout;
    let (samples, rest) = raw.split_once("\nLocations\n").unwrap();
    let (locations, mappings) = rest.split_once("\nMappings\n").unwrap();
    let numbered = |text: &str| -> BTreeMap<String, Vec<String>> {
        let lines = text.lines().filter_map(|line| line.trim().split_once(": "));
        let words = |rest: &str| rest.split_whitespace().map(str::to_owned).collect();
        lines.map(|(id, rest)| (id.to_owned(), words(rest))).collect()
    };
    let (locations, mappings) = (numbered(locations), numbered(mappings));
    let place = |id: &str| {
        let [address, mapping, ..] = &locations[id][..] else { panic!("{raw}") };
        (mappings[mapping.trim_start_matches("M=")][1].clone(), hex(address))
    };
    let stacks = samples.lines().filter_map(|line| {
        let (values, ids) = line.split_once(": ")?;
        values.split_whitespace().all(|value| value.parse::<u64>().is_ok()).then_some(ids)
    });
    let is_native = |file: &str| file.starts_with('/') && file.rsplit('.').next() != Some("py");
    let user = |ids: &str| {
        let places = ids.split_whitespace().map(place);
        places.filter(|(file, _)| file == "[vdso]" || is_native(file)).collect()
    };
    stacks.map(user).collect()
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

/// The stack of each thread, in the same form.
fn backtraces(lab: &Lab, pid: u32) -> Vec<Vec<Place>> {
    // Without debug information, gdb adds no frames for inlined functions and tail calls.
    let gdb = format!(
        "gdb -batch -nx -iex 'set debug-file-directory /none' -iex 'set backtrace past-main' -iex 'set auto-load off' -p {pid} \
         -ex 'thread apply all frame apply all -q print/x $pc'"
    );
    let printed = lab.run(&gdb).succeeds().stdout;
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let place = |address: u64| {
        let fields = maps.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mut places = fields.filter_map(|fields| {
            let (start, end) = fields[0].split_once('-').unwrap();
            let offset = address.checked_sub(hex(start)).filter(|_| address < hex(end))?;
            Some((fields[5].to_owned(), offset + hex(fields[2])))
        });
        places.next().unwrap()
    };
    let stack = |thread: &str| {
        let counters = thread.lines().filter_map(|line| Some(hex(line.split_once(" = ")?.1)));
        counters.enumerate().map(|(depth, pc)| place(pc - u64::from(depth > 0))).collect()
    };
    printed.split("\nThread ").skip(1).map(stack).collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs gdb")]
fn the_stacks_of_stopped_processes_equal_gdbs() {
    let lab = Lab::new();
    lab.compile("gcc", "deep.c", "-g0 -o deep");
    for line in [
        "./deep 300 1000",
        &programs::PYTHON.line.replace("3000", "3000000"),
        "xz -T2 -9e --block-size=1M < /dev/urandom > /dev/null",
        "$(g++ -print-prog-name=cc1plus) -quiet -D_GNU_SOURCE -imultiarch $(g++ -print-multiarch) \
         -O2 -DKINDS=99 $WORKLOADS/ordinary.cpp -o /dev/null",
    ] {
        let program = lab.start(line);
        let pid = program.pid().as_raw().cast_unsigned();
        // A thread that stops leaves its CPU, which is the event that is sampled.
        let rperf = lab.attach(&format!("-e context-switches -p {pid}"));
        let mut expected = Vec::new();
        // The first stop is unwound in user space, and the later ones in the kernel.
        for _ in 0..3 {
            // Only so that it stops somewhere else each time.
            thread::sleep(Duration::from_millis(200));
            program.signal(Signal::SIGSTOP);
            expected.extend(backtraces(&lab, pid));
            program.signal(Signal::SIGCONT);
        }
        rperf.signal(Signal::SIGINT);
        rperf.finish().succeeds();
        let recorded = recorded(&lab);
        assert!(expected.len() >= 3, "{line}");
        for stack in expected {
            let alike: Vec<_> = recorded.iter().filter(|own| own.get(1) == stack.get(1)).collect();
            assert!(stack.len() > 1 && alike.contains(&&stack), "{stack:x?} is not in {alike:x?}");
        }
    }
}
