//! The commands and flags of `perf` that rperf lacks, each with the nearest thing that it has.

use crate::base::error::Error;

/// Space-separated names, and what to use instead.
type Alternatives = &'static [(&'static str, &'static str)];

const COMMANDS: Alternatives = &[
    ("timechart", "`rperf profile --wall -o FILE.html` gives a track for each thread"),
    ("kwork", "`rperf hist runq` and `rperf profile --wall` show who waits for what"),
    (
        "probe ftrace",
        "`rperf hist func:PATH:SYMBOL` and `rperf profile -e func:PATH:SYMBOL` need no probe to \
         be made",
    ),
    ("kmem", "try `rperf profile -e kmem:kmalloc --value bytes_alloc`"),
    ("mem c2c", "`rperf profile -e cache-misses` shows the code, though not the data"),
    (
        "archive buildid-cache buildid-list inject",
        "a recording has its names in it, and `rperf report --debug-dir DIR -o FILE` adds more",
    ),
    ("data", "`rperf report -o FILE` converts to pprof, JSON or folded stacks"),
    ("evlist", "`rperf report --header-only` tells what was recorded"),
    ("daemon", "`rperf record --switch-output 60s -o DIR` records for days"),
    ("iostat", "`rperf hist block` times the disks' requests"),
    ("kvm", "run rperf in the guest, or `rperf profile -p PID` on its hypervisor"),
    ("test config", "`rperf doctor` tells what works here; rperf has no settings"),
    ("version", "`rperf --version` tells it"),
    ("bench kallsyms", "for that, use `perf`"),
];

const NOT_NEEDED: &str = "leave it out: rperf does that by itself, or has no need to";
const BRANCHES: &str = "rperf reads no branch records or processor traces; `rperf annotate` shows \
                        the hot instructions";
const NO_RAW: &str =
    "samples are added up in the kernel; `rperf script` prints what is kept of them";
const SORT: &str = "`--sort` chooses the columns, and `--format json` gives all the figures";
const FILES: &str = "`--symfs`, `--debug-dir` and `--vmlinux` tell `rperf report` where files are";
const PARALLELISM: &str =
    "`rperf profile --wall -o FILE.html` shows which threads ran at the same time";
const TYPES: &str = "samples have no data addresses; `rperf annotate` shows the hot instructions";

const OF_CAPTURES: Alternatives = &[
    ("-b --branch-any -j --branch-filter -S --snapshot --aux-sample --transaction", BRANCHES),
    (
        "-d --data --phys-data --data-page-size --sample-mem-info",
        "samples keep no data addresses, so leave it out; `rperf trace -F all` shows the address of \
         each page fault",
    ),
    (
        "--code-page-size -W --weight -I --intr-regs --user-regs",
        "samples are added up in the kernel, by their thread and stack alone, so leave it out",
    ),
    ("-n --no-samples", "`rperf stat` only counts"),
    ("--switch-events", "`--wall` and `--off-cpu` account for the time off the CPU"),
    ("--latency", PARALLELISM),
    (
        "--overwrite --max-size --timestamp-filename --switch-output-event",
        "`rperf record --switch-output TIME --switch-max-files N` keeps the last stretch",
    ),
    (
        "--kernel-callchains --user-callchains",
        "stacks have both sides, and `rperf report --dsos NAMES` chooses among the rows",
    ),
    ("--max-stack", "`--call-graph auto,FRAMES` limits the depth"),
    ("--no-call-graph", "`--call-graph none` takes no callers"),
    ("--control", "`-D MS` delays the start, and `--during WHAT` samples only within a function"),
    ("--setup-filter", "`--filter` needs root, and nothing pinned"),
    ("--debuginfod", "`rperf profile` and `rperf report` ask the servers of DEBUGINFOD_URLS"),
];

const OF_PROFILE: Alternatives = &[(
    "-i --no-inherit --per-thread -D --delay --switch-output --switch-max-files --dry-run",
    "`rperf record` has it",
)];

const OF_TOP: Alternatives = &[
    ("-f --count-filter", "`--percent-limit` leaves out the small rows"),
    (
        "--sym-annotate -D --dump-symtab",
        "in `rperf top`, `a` annotates a row and `m` shows its map",
    ),
    (
        "--switch-on --switch-off",
        "`--during WHAT` samples only within a function, or between two tracepoints",
    ),
];

const OF_READERS: Alternatives = &[
    (
        "-b --branch-stack --branch-history --itrace --stitch-lbr --total-cycles --mem-mode \
         --call-trace --call-ret-trace --insn-trace --graph-function --xed --max-blocks \
         --cycles-hist --stream",
        BRANCHES,
    ),
    (
        "-D --dump-raw-trace --dump-unsorted-raw-trace --stats --samples --mmaps \
         --show-bpf-events --show-cgroup-events --show-lost-events --show-mmap-events \
         --show-namespace-events --show-round-events --show-switch-events --show-task-events \
         --show-text-poke-events",
        NO_RAW,
    ),
    ("--percent-type --pretty --full-source-path", SORT),
    ("-T --threads --tasks", "`--sort tid` tells threads apart, and `--processes` lists processes"),
    ("--latency --parallelism", PARALLELISM),
    (
        "-p --parent -x --exclude-other --ignore-callees --symbol-filter -U --hide-unresolved \
         --stop-bt --addr-range",
        "`--focus REGEX`, `--ignore REGEX` and `--symbols NAMES` choose among the stacks",
    ),
    ("--switch-on --switch-off --time-quantum", "`--time FROM,TO` chooses a stretch"),
    ("--socket-filter", "`--cpu LIST` chooses CPUs"),
    ("-I --show-info", "`rperf report --header` tells how it was recorded"),
    (
        "--group-sort-idx --per-event-dump",
        "each event has its own table, and `--event NAME` chooses one",
    ),
    (
        "--kallsyms --prefix --prefix-strip --guestmount --guestvmlinux --guestkallsyms \
         --guestmodules --guest-code",
        FILES,
    ),
    (
        "--no-demangle --no-demangle-kernel",
        "the recording has the mangled names too, as pprof's `system_name`",
    ),
    ("--no-call-graph", "`-g none` prints no trees"),
    ("--gtk", "`rperf report -o out.html` gives a page"),
];

const OF_SCRIPT: Alternatives = &[
    (
        "-s --script -g --gen-script -l --list --dlfilter --dlarg --list-dlfilters",
        "pipe `rperf script` or `rperf report --format json` into your program",
    ),
    ("-d --debug-mode -L --Latency --show-kernel-path", NO_RAW),
    ("--deltatime", "times are from the start; `rperf hist TRACEPOINT` gives those between hits"),
    ("--merge-callchains", "`rperf record` takes each stack whole"),
];

const OF_DIFF: Alternatives = &[(
    "-b --baseline-only -c --compute -F --formula -s --sort -t --field-separator",
    "`rperf diff` ranks functions by their change, and `--format json` gives all the figures",
)];

const OF_ANNOTATE: Alternatives = &[
    ("--percent-type --show-total-period", "`--format json` gives all the figures"),
    ("--percent-limit", "name the functions that you want"),
    ("--data-type --code-with-type --insn-stat --type-stat", TYPES),
];

const OF_STAT: Alternatives = &[
    (
        "-T --transaction --smi-cost --iostat --record-tpebs --tpebs-mode",
        "`rperf list metrics` shows the metrics that it has, and `-e` takes the vendor's events",
    ),
    ("-b --bpf-prog --bpf-counters", "`rperf profile -a` shows the time of BPF programs"),
    ("--hybrid-merge --cputype --pmu-filter", "name the core's PMU, as in `-e cpu_core/cycles/`"),
    ("--percore-show-thread", "`-A` counts each CPU, and `--per-core` each core"),
];

const OF_LIST: Alternatives = &[
    ("--cputype --unit", "give the PMU's name as a word, such as `rperf list cpu_core`"),
    ("-o --output", "redirect standard output"),
];

const OF_TRACE: Alternatives = &[
    ("-i --input", "`-o FILE.jsonl` keeps the lines for later"),
    ("-D --delay --switch-on --switch-off", "`--filter` and `--duration` choose the lines"),
    ("-g --min-stack --no-call-graph", "`--call-graph auto` gives each line its stack"),
    ("--map-dump --print-sample --tool_stats", "`-v` logs what rperf is doing"),
    ("--sched", "`rperf hist oncpu --by comm` gives each thread's time on a CPU"),
    ("--show-cpu", "`-C LIST` traces only some CPUs"),
    ("--force-btf", "structures are shown as addresses; `--str FIELDS` reads a probe's strings"),
    ("--summary-mode --max-summary", "`rperf hist syscalls` adds up the calls of all threads"),
    (
        "--errno-summary",
        "`rperf hist syscalls --by syscall,ret --filter 'ret < 0'` counts each error",
    ),
];

const OF_LOCK: Alternatives = &[
    ("-L --lock-filter -S --callstack-filter", "`--format json` has each lock's address and stack"),
    ("-x --field-separator -F --field", "`--format json` gives all the figures"),
    ("--lock-owner", "for a program's locks, `rperf lock` shows the holders"),
    ("-M --map-nr-entries --max-stack --stack-skip", NOT_NEEDED),
];

fn find(table: Alternatives, name: &str) -> Option<&'static str> {
    let has = |names: &str| names.split_whitespace().any(|own| own == name);
    table.iter().find(|(names, _)| has(names)).map(|(_, nearest)| *nearest)
}

pub fn command(name: &str) -> Option<Error> {
    Some(Error::usage(format!("rperf has no `{name}`")).hint(find(COMMANDS, name)?))
}

pub fn flag(command: &str, flag: &str) -> Option<Error> {
    if command == "script" && ["report", "record", "flamegraph"].contains(&flag) {
        return Some(
            Error::usage(format!("rperf has no `script {flag}`, and runs no scripts"))
                .hint("after `rperf record`, `rperf report -o out.html` gives a flame graph"),
        );
    } else if ["report", "script"].contains(&command) && !flag.starts_with('-') {
        let hint = format!("as in perf, a file is read with `-i`: `rperf {command} -i {flag}`");
        return Some(
            Error::usage(format!("`{command}` takes only flags, and `{flag}` is not one"))
                .hint(hint),
        );
    }
    let nearest = tables(command).iter().find_map(|table| find(table, flag))?;
    Some(Error::usage(format!("rperf has no `{flag}` in `{command}`")).hint(nearest))
}

/// For a flag that is accepted with other values. `usage` starts with that flag.
pub fn value(command: &str, usage: &str, value: &str) -> Option<Error> {
    let flag = usage.strip_suffix(" <VALUE>").filter(|_| !value.is_empty())?;
    let nearest = tables(command).iter().find_map(|table| find(table, flag))?;
    Some(Error::usage(format!("rperf has no `{flag} {value}` in `{command}`")).hint(nearest))
}

/// All that are refused, unless the command has them or accepts them.
pub fn flags(command: &str) -> impl Iterator<Item = &'static str> + use<> {
    tables(command).iter().copied().flatten().flat_map(|(names, _)| names.split_whitespace())
}

fn tables(command: &str) -> &'static [Alternatives] {
    match command {
        "record" => &[OF_CAPTURES],
        "profile" => &[OF_PROFILE, OF_CAPTURES],
        "top" => &[OF_TOP, OF_CAPTURES, OF_READERS],
        "report" => &[OF_READERS],
        "script" => &[OF_SCRIPT, OF_READERS],
        "diff" => &[OF_DIFF, OF_READERS],
        "annotate" => &[OF_ANNOTATE, OF_READERS],
        "stat" => &[OF_STAT],
        "list" => &[OF_LIST],
        "trace" => &[OF_TRACE],
        "lock" => &[OF_LOCK],
        _ => &[],
    }
}
