//! The flags of `perf` that change nothing here, and so are accepted and ignored.
//!
//! A flag belongs here only if the result is as true without it. The others are in `unsupported.rs`.

/// Each row has one flag's spellings, and then what it takes: nothing, a `VALUE`, an attached
/// `[=VALUE]` or none, or only one of `[these|values]`.
type Flags = &'static [&'static str];

/// The tables of each command. One that is listed also gets perf's abbreviations and `--no-` forms.
const COMMANDS: &[(&str, &[Flags])] = &[
    ("record", &[OF_RECORD, OF_CAPTURES]),
    ("profile", &[OF_RECORD, OF_CAPTURES]),
    ("top", &[OF_TOP, OF_CAPTURES, OF_TABLES, OF_READERS]),
    ("report", &[OF_REPORT, OF_TABLES, OF_READERS]),
    ("annotate", &[OF_ANNOTATE, OF_READERS]),
    ("diff", &[OF_DIFF]),
    ("script", &[OF_SCRIPT, OF_READERS]),
    ("trace", &[OF_TRACE]),
    ("stat", &[OF_STAT]),
    ("list", &[OF_LIST]),
];

const OF_CAPTURES: Flags = &[
    // The rings size themselves, and what is lost is told.
    "-m --mmap-pages PAGES",
    "-r --realtime PRIORITY",
    // Tasks, mappings, cgroups and BPF programs are always followed.
    "--all-cgroups",
    "--namespaces",
    "--no-bpf-event",
    "--num-thread-synthesize N",
    "--proc-map-timeout MS",
    // Each event is sampled by itself, and no figure combines two.
    "--group",
];

const OF_RECORD: Flags = &[
    // Samples are added up in the kernel, so there is no stream of them to tune.
    "--affinity HOW",
    "--aio [=N]",
    "--mmap-flush BYTES",
    "--no-buffering",
    "--threads [=SPEC]",
    "--synth WHAT",
    "--tail-synthesize",
    "--data-mmap",
    // The file is always compressed. The digits are the level of `-z3`.
    "-z --compression-level [=N]",
    "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9",
    // It has its names, its build IDs and its hottest code in it.
    "-B --no-buildid",
    "-N --no-buildid-cache",
    "--buildid-all",
    "--buildid-mmap",
    "--kcore",
    "--vmlinux FILE",
    // Every sample has its event, its period, its thread, its CPU and a time from the start.
    "-P --period",
    "-s --stat",
    "-T --timestamp",
    "-k --clockid CLOCK",
    "--sample-cpu",
    "--sample-identifier",
    "--timestamp-boundary",
    "--running-time",
    // perf implies it for a tracepoint, and other events have no fields.
    "-R --raw-samples",
    // perf adds up the shorter waits too.
    "--off-cpu-thresh MS",
    // The file is always replaced.
    "-f --force",
    // No event is a C file.
    "--clang-opt OPTIONS",
    "--clang-path FILE",
];

const OF_READERS: Flags = &[
    // rperf reads code, lines and stacks itself, and demangles every name.
    "--objdump FILE",
    "--addr2line FILE",
    "--addr2line-style STYLE",
    "--unwind-style STYLE",
    "--demangle",
    "--demangle-kernel",
    // The kernel's names, with its modules', are those that it had when it ran.
    "-m --modules",
    "--ignore-vmlinux",
    // Each event has a table of its own.
    "--group",
    "--skip-empty",
    // It means something only with `--switch-on`.
    "--show-on-off-events",
];

/// Of `report` and `top`. Columns are as wide as their cells, and no sort key is a tracepoint's text.
const OF_TABLES: Flags = &["-w --column-widths WIDTHS", "--raw-trace", "--source", "--asm-raw"];

const OF_TOP: Flags = &["--tui", "--overwrite", "--force"];

const OF_REPORT: Flags = &[
    "--percent-type [local-period]",
    "--stdio-color WHEN",
    "--disable-order",
    "--show-ref-call-graph",
    "--ns",
];

const OF_ANNOTATE: Flags =
    &["--percent-type [local-period]", "--stdio --stdio2 --tui", "--skip-missing"];

const OF_DIFF: Flags = &[
    // The table is of functions, with both weights and the change of each share.
    "-c --compute [delta|delta-abs]",
    "-s --sort [symbol|sym]",
    "-p --period",
    "-m --modules",
    "-f --force",
    "--stdio",
];

const OF_SCRIPT: Flags = &[
    // Times are from the start, and no field is a source line.
    "--reltime",
    "--full-source-path",
    // It is for a script that records.
    "-a --all-cpus",
];

const OF_TRACE: Flags = &[
    // Lines are in order, each with its command, and summaries are added up in the kernel.
    "--comm",
    "--sort-events",
    "--bpf-summary",
    "--summary-mode [thread]",
    "--libtraceevent_print",
    "--show-on-off-events",
    "-m --mmap-pages PAGES",
    "--proc-map-timeout MS",
    "-f --force",
];

const OF_STAT: Flags = &[
    // They ask for what rperf does anyway.
    "--scale",
    "--inherit",
    "--metric-no-merge",
    "--metric-no-threshold",
    // A metric's events stay grouped, which only makes its ratio truer.
    "--metric-no-group",
    // rperf never moves itself to the CPU that it reads.
    "--affinity",
];

/// `--details` gives the descriptions, and no name is hidden.
const OF_LIST: Flags = &["-d --desc", "--deprecated", "--debug"];

#[derive(Clone, Copy)]
pub enum Takes {
    Nothing,
    Value,
    AttachedValue,
    /// With `|` between them.
    OneOf(&'static str),
}

/// Each spelling of the command's flags, unless it has no tables.
pub fn flags(command: &str) -> Option<impl Iterator<Item = (&'static str, Takes)> + use<>> {
    let (_, tables) = COMMANDS.iter().find(|(name, _)| *name == command)?;
    Some(tables.iter().copied().flatten().flat_map(|row| {
        let takes = match row.rsplit(' ').next().unwrap_or_default() {
            last if last.starts_with('-') => Takes::Nothing,
            last if last.starts_with("[=") => Takes::AttachedValue,
            last if last.starts_with('[') => Takes::OneOf(last.trim_matches(['[', ']'])),
            _ => Takes::Value,
        };
        row.split(' ').filter(|word| word.starts_with('-')).map(move |flag| (flag, takes))
    }))
}
