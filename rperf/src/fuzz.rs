//! Feeds any bytes to rperf's parsers: for `cargo xtask fuzz`, and for the property test below.

use std::fs::File;
use std::io::{self, Cursor};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use clap::ValueEnum;

use crate::base::error::Error;
use crate::base::units::Timestamp;
use crate::binary::code::{Code, CodeFile};
use crate::binary::disassembly::{self, Syntax};
use crate::binary::jit;
use crate::binary::jit::dump::JitDump;
use crate::binary::unwind::UnwindTable;
use crate::cli::flags::duration;
use crate::cli::flags::time_range::TimeRange;
use crate::collect::import;
use crate::collect::import::perf_data::sched::{SchedReader, SchedRecord};
use crate::collect::import::perf_data::{self, PerfRecords};
use crate::collect::sampling;
use crate::collect::trace::{self, TraceOptions};
use crate::measure::event::{Machine, vendor};
use crate::measure::target::cpus;
use crate::model::annotation::{Annotation, Listing, SourceFiles};
use crate::model::query::summary::{Amount, Summary, View};
use crate::model::sched;
use crate::model::sched::latency::{Key, Latency};
use crate::os::btf::Btf;
use crate::os::descriptors::path_of;
use crate::os::file::OpenFile;
use crate::os::mounts;
use crate::runtime;
use crate::symbol::prefetch::SymbolPrefetch;
use crate::symbol::{self, Search};
use crate::view::sched::timehist;
use crate::view::{self, Format, Layout};

type FuzzTarget = fn(&[u8]);

const TARGETS: [(&str, FuzzTarget); 6] = [
    ("arguments", arguments),
    ("recording", recording),
    ("perf-data", of_perf),
    ("elf", elf),
    ("kernel", of_kernel),
    ("runtime", runtime::fuzz::walk),
];

static CHOSEN: LazyLock<FuzzTarget> = LazyLock::new(|| {
    // A panic is a finding even where rperf would catch it, or on another thread.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    let wanted = std::env::var("RPERF_FUZZ").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == wanted).expect("RPERF_FUZZ names a target").1
});

crate::fuzzer_entry!(CHOSEN);

fn arguments(bytes: &[u8]) {
    thread_local!(static MACHINE: Machine = Machine::default());
    let text = String::from_utf8_lossy(bytes).into_owned();
    let options = TraceOptions { filters: std::slice::from_ref(&text), ..TraceOptions::default() };
    let errors = MACHINE.with(|machine| {
        [
            machine.parse(&text).err(),
            trace::for_stacks(machine, "sched:sched_switch", &options).err(),
        ]
    });
    for (text, place) in errors.into_iter().filter_map(|error| error?.context) {
        assert!(text.get(place).is_some());
    }
    vendor::fuzz::read(&text);
    let _ = (duration::parse(&text), duration::milliseconds(&text), cpus::ranges(&text));
    if let Ok(range) = text.parse::<TimeRange>() {
        let _ = range.within(Some(std::time::UNIX_EPOCH), duration::LONGEST);
    }
}

fn recording(bytes: &[u8]) {
    let Ok(profile) = import::parse(bytes, |cause| Error::new(cause)) else { return };
    let view = View::default();
    let summaries = Summary::each(&profile, &view);
    let format = Format::value_variants()[bytes.len() % Format::value_variants().len()];
    let _ = view::write(&summaries, &Layout::default(), format, &mut io::sink());
    let of_processes = Layout { is_of_processes: true, ..Layout::default() };
    let _ = view::write(&summaries, &of_processes, Format::Text, &mut io::sink());
    for embedded in profile.embedded_code.iter().cloned() {
        let instructions = disassembly::decode(
            embedded.instruction_set,
            &embedded.code,
            embedded.address,
            Some(Syntax::Att),
        );
        let listing = Listing { embedded, sources: SourceFiles::default(), instructions };
        let leaves = profile.locations.iter().map(|at| (at, Amount::default()));
        Annotation::new(&profile, "", leaves, &listing).hottest_lines();
    }
}

fn of_perf(bytes: &[u8]) {
    // The header of a folder gets its own second half as a file of records.
    let parts = || Ok(vec![in_memory(&bytes[(bytes.len() / 2) & !7..])]);
    let open = || PerfRecords::open(Cursor::new(bytes), parts);
    let _ =
        open().map(|it| perf_data::read(it, None, &Search::default(), SymbolPrefetch::default()));
    let _ = open().and_then(SchedReader::new).map(|reader| reader.map(of_scheduler));
}

fn of_scheduler(reader: SchedReader) -> io::Result<()> {
    let (mut latency, mut totals, out) =
        (Latency::default(), sched::summary::SchedSummary::default(), &mut io::sink());
    let layout = timehist::TimehistColumns {
        cpus: Some(reader.cpus()),
        has_state: true,
        has_next: true,
        has_wakeups: true,
        has_migrations: true,
    };
    let tasks = reader.read(|tasks, item| {
        let SchedRecord::Step(step) = item else { return Ok(()) };
        latency.add(&step);
        totals.add(tasks, &step);
        layout.write(tasks, &step, out)
    })?;
    view::sched::latency::write(&latency.rows(&tasks, false, &[Key::Avg]), out)?;
    view::sched::summary::write(&totals, &tasks, false, true, out)
}

fn in_memory(bytes: &[u8]) -> File {
    let memory =
        rustix::fs::memfd_create("fuzz", rustix::fs::MemfdFlags::CLOEXEC).expect("there is memory");
    std::fs::write(path_of(&memory), bytes).expect("there is memory");
    memory.into()
}

fn elf(bytes: &[u8]) {
    // Each input has a new owner, with a full budget.
    static NEXT_OWNER: AtomicU32 = AtomicU32::new(1);
    let memory = in_memory(bytes);
    // blazesym reads only a trusted file's DWARF, and addr2line any other's.
    for untrusted_owner in [None, Some(NEXT_OWNER.fetch_add(1, Relaxed))] {
        let mut opened = OpenFile::open(&path_of(&memory)).expect("it is a regular file");
        opened.untrusted_owner = untrusted_owner;
        let file = CodeFile::new("/nowhere/program".into(), Some(opened));
        if untrusted_owner.is_some() {
            runtime::recognition::recognise(&file);
            let _ = UnwindTable::of(&Code::File(Arc::clone(&file)));
        }
        symbol::fuzz::object(&file);
    }
    let _ = trace::list(&format!("usdt:{}", path_of(&memory).display()), true);
}

fn jitdump(bytes: &[u8]) {
    let memory = in_memory(bytes);
    let opened = OpenFile::open(&path_of(&memory)).expect("it is a regular file");
    let (mut dump, now) = (JitDump::new("/nowhere/jit-1.dump".into(), opened), Timestamp::now());
    for address in bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes) {
        if let Some((function, offset)) = dump.find(address, &(now..=now)) {
            let _ = (function.line(offset), UnwindTable::of(&Code::Dumped(function.clone())));
        }
    }
}

/// What the kernel writes, and a JIT's map and dump. The first byte chooses.
fn of_kernel(bytes: &[u8]) {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    match choice {
        b'B' => {
            let _ = Btf::parse(bytes).map(|btf| (btf.has_function("f"), btf.bit_offset("s", "m")));
        }
        b'K' => symbol::fuzz::kallsyms(bytes),
        b'J' => jit::lines::parse(bytes).for_each(drop),
        b'D' => jitdump(bytes),
        b'M' => drop(mounts::parse(bytes, "proc")),
        _ => sampling::fuzz::record(choice, bytes),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::{RngSeed, TestRunner};

    use super::*;

    #[test]
    fn no_damage_makes_a_parser_panic() {
        let folder = tempfile::tempdir().unwrap();
        let rules = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/workloads/Makefile");
        let made = Command::new("make").args(["-sf", rules, "seeds"]).current_dir(&folder).status();
        assert!(made.unwrap().success());
        for (name, target) in TARGETS {
            let files = glob::glob(&format!("{}/seeds/{name}/*", folder.path().display())).unwrap();
            let seeds: Vec<Vec<u8>> = files.map(|path| fs::read(path.unwrap()).unwrap()).collect();
            let damage = prop::collection::vec(any::<(Index, u8)>(), 0..8);
            let config =
                ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..Default::default() };
            let outcome =
                TestRunner::new(config).run(&(any::<Index>(), damage), |(seed, damage)| {
                    let mut bytes = seed.get(&seeds).clone();
                    for (place, byte) in damage {
                        *place.get_mut(&mut bytes) = byte;
                    }
                    target(&bytes);
                    Ok(())
                });
            assert!(outcome.is_ok(), "{name}: {outcome:?}");
        }
    }
}
