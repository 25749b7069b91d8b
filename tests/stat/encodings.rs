//! An event string asks the kernel for what it does in `perf`.

use std::collections::{BTreeMap, BTreeSet};

use super::sysfs;
use crate::harness::{Counts, Lab, assert_near};

const HERE: &str = "
    cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions
    branch-misses bus-cycles ref-cycles stalled-cycles-frontend idle-cycles-frontend
    stalled-cycles-backend idle-cycles-backend
    cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs
    cpu-migrations migrations alignment-faults emulation-faults dummy bpf-output cgroup-switches
    L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-store-misses
    L1-dcache-prefetches L1-dcache-prefetch-misses L1-icache-loads L1-icache-load-misses
    L1-icache-prefetches L1-icache-prefetch-misses LLC-loads LLC-load-misses LLC-stores
    LLC-store-misses LLC-prefetches LLC-prefetch-misses dTLB-loads dTLB-load-misses dTLB-stores
    dTLB-store-misses dTLB-prefetches dTLB-prefetch-misses iTLB-loads iTLB-load-misses branch-loads
    branch-load-misses node-loads node-load-misses node-stores node-store-misses node-prefetches
    node-prefetch-misses l1d l1-d-write-miss L1-data-read-access l1i-misses L1-instruction-refs
    L2-misses LLC-miss-store d-tlb-speculative-read Data-TLB-write-ops i-tlb-miss bpu-misses btb
    r0 r302 r1a8 r00c0 rc0:u rdeadbeef r1a8:ppk rffffffffffffffff
    cs:u cs:k cs:h cs:uk cs:ku cs:uh cs:ukh cs:I cs:G cs:H cs:GH cs:uG cs:Gu cs:kH cs:D cs:e cs:S
    cs:W cs:kI cycles:p cycles:pp cycles:ppp cycles:upp cycles:Gp cycles:P cycles:kP
    L1-dcache-load-misses:u cs,faults cs:u,faults:k,migrations {cs,faults} {cs,faults}:u
    {cs:k,faults}:u {cs:k,faults:u} {cs,faults}:k {cs,faults}:D {cs,faults}:W {cs:u,faults}:G
    named{cs,faults} {cs},{faults,migrations},task-clock cs/name=x/ cs/period=1000/u
    software/config=3/ software/config=2,config1=5,config2=6/k 1:3
    sched:sched_switch sched:sched_switch:k sched:sched_wak* sched:sched_stat_runtim?
    syscalls:sys_enter_getp*id syscall?:sys_exit_getppid {sched:sched_switch,cs}
    mem:0x1000 mem:0x1000:r mem:0x1000:w mem:0x1000:rw mem:0x1000/8 mem:0x1000/2:w mem:4096/1:w
    mem:0x1000:w:u mem:0x1000:u";

const INTEL: &str = "
    cpu/event=0x3c/ cpu/event=0x3c,umask=0,name=x/ cpu/event=0xa8,umask=1,cmask=1,inv/
    cpu/event=168,umask=0x01,edge=1,any/u cpu/umask=2,event=3/k cpu/event=0xc0,in_tx,pc/pp
    cpu/event=0xb7,umask=1,offcore_rsp=0x3fffc08fff/ cpu/config=0x1a8/ cpu/config=0x100,event=0x2e/
    cpu/r1a8/ cpu/r0x302/u cpu/cpu-cycles/ cpu/mem-loads/ cpu/mem-loads,cmask=2/ mem-loads slots
    cpu/event=0x3c,period=1000/ cpu/event=1,name='a.b:c=d'/ cpu/event=1/,cpu/event=2/u
    power/energy-pkg/ power/energy-cores/ power/event=3/ energy-pkg power/energy-pkg/,power/energy-cores/
    uncore_imc_0/cas_count_read/ uncore_imc/cas_count_read/ imc/cas_count_read/
    imc_1/event=4,thresh=9/ uncore_imc_0/event=1,filter_opc=0x182/ cas_count_read
    uncore_imc_1/by_rank,umask=7/";

const HYBRID: &str = "
    cycles instructions:u branch-misses:k r302 mem-loads cpu_core/cycles/ cpu_atom/instructions/
    cpu_core/cpu-cycles/ cpu_core/r1a8/ cpu_atom/event=0x3c,umask=1/u cycles,instructions cs";

const AMD: &str = "
    cpu/event=0x76/ cpu/event=0x28f,umask=3/ cpu/event=0xfff/ cpu/event=0x1c0,cmask=1,inv,edge/u
    r20000038f cpu/stalled-cycles-frontend/ amd_l3/event=4,umask=0xff,coreid=7,enallslices,threadmask=3/";

/// The fields that no fallback changes, so that they tell a retry from another event.
const IDENTITY: [&str; 7] = [
    "type",
    "config",
    "{ bp_addr, config1 }",
    "{ bp_len, config2 }",
    "bp_type",
    "exclude_user",
    "exclude_kernel",
];

type Attributes = BTreeMap<String, String>;

/// What a tool first asked for, for each event.
pub fn attributes(lab: &Lab, tool: &str, events: &str) -> BTreeSet<Attributes> {
    let log = lab.run(&format!("{tool} stat -vv -e \"{events}\" true")).stderr;
    let mut first = BTreeMap::new();
    // perf also tries events on itself, to learn what the kernel has.
    for dump in
        log.split("perf_event_attr:\n").skip(1).filter(|dump| !dump.contains("open: pid 0 "))
    {
        let lines = dump.lines().take_while(|line| line.starts_with("  "));
        let fields = lines
            .map(|line| line.rsplit_once(' ').unwrap())
            .map(|(name, value)| (name.trim().to_owned(), value.to_owned()));
        let fields: Attributes = fields.filter(|(name, _)| name != "size").collect();
        first.entry(IDENTITY.map(|name| fields.get(name).cloned())).or_insert(fields);
    }
    assert!(!first.is_empty() || !tool.ends_with("rperf"), "nothing opened for `{events}`:\n{log}");
    first.into_values().collect()
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn over_150_event_strings_give_perfs_attributes() {
    let lab = Lab::new();
    require!(
        lab.run("perf --version").stdout.contains(" 6.1."),
        "perf 6.1, whose defaults these are"
    );
    let mut table = Vec::new();
    for (machine, strings) in [("", HERE), ("intel", INTEL), ("hybrid", HYBRID), ("amd", AMD)] {
        let tree = if machine.is_empty() { String::new() } else { sysfs::make(&lab, machine) };
        table.extend(strings.split_whitespace().map(|events| (tree.clone(), events)));
    }
    assert!(table.len() >= 150);
    let differences = table.iter().filter_map(|(tree, events)| {
        let [ours, theirs] =
            ["rperf", "perf"].map(|tool| attributes(&lab, &format!("{tree} {tool}"), events));
        (ours != theirs).then(|| format!("{events}\n  rperf {ours:?}\n   perf {theirs:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn letter_case_white_space_and_globs_change_nothing() {
    let lab = Lab::new();
    let rperf = format!("{} rperf", sysfs::make(&lab, "intel"));
    for (typed, clean) in [
        ("CYCLES,Page-Faults", "cycles,page-faults"),
        ("l1-DCACHE-load-MISSES", "L1-dcache-load-misses"),
        ("R1A8", "r1a8"),
        (" { cs , faults }:u ,\ttask-clock\r", "{cs,faults}:u,task-clock"),
        ("CPU/ Event = 0X3C , umask=1 /:u", "cpu/event=0x3c,umask=1/u"),
        ("uncore_imc_*/event=4/", "uncore_imc/event=4/"),
        ("Power/Energy-Pkg/", "power/energy-pkg/"),
        ("SCHED:Sched_Switch", "sched:sched_switch"),
    ] {
        assert_eq!(attributes(&lab, &rperf, typed), attributes(&lab, &rperf, clean), "{typed}");
    }
}

#[test]
fn with_two_kinds_of_core_an_event_opens_on_both_and_each_is_labelled() {
    let lab = Lab::new();
    let rperf = format!("{} rperf", sysfs::make(&lab, "hybrid"));
    let run = lab.run(&format!("{rperf} stat -j -e '{{cycles,LLC-loads}},cs' true")).succeeds();
    let labels = [
        "cpu_atom/cycles/",
        "cpu_core/cycles/",
        "cpu_atom/LLC-loads/",
        "cpu_core/LLC-loads/",
        "cs",
    ];
    assert_eq!(run.counts().column("event"), labels);
    let configs: Vec<_> = attributes(&lab, &rperf, "LLC-loads")
        .into_iter()
        .map(|fields| fields["config"].clone())
        .collect();
    assert_eq!(configs, ["0x400000002", "0x6700000002"]);

    // Each is opened only on its own CPUs.
    let run = lab.run(&format!("{rperf} stat -j -C 0 -A -e cycles true")).succeeds();
    assert_eq!(run.counts().column("event"), ["cpu_core/cycles/"]);
}

#[test]
fn a_family_of_pmus_adds_up_on_the_cpus_of_its_mask_with_its_scale_and_unit() {
    let lab = Lab::new();
    let tree = sysfs::make(&lab, "counting");
    let stat = |args: &str| -> Counts {
        lab.run(&format!("{tree} rperf stat -j -e box/time/,duration_time {args}"))
            .succeeds()
            .counts()
    };
    for target in ["-a 0.3", "sleep 0.3"] {
        let counts = stat(target);
        assert_eq!(counts.row("box/time/")["unit"], "s");
        assert_near(
            "two boxes",
            counts.of("box/time/") / (counts.of("duration_time") / 1e9),
            2.0,
            0.6,
        );
    }
    let events = stat("--no-merge true").column("event");
    assert_eq!(events[..2], ["box/time/ [uncore_box_0]", "box/time/ [uncore_box_1]"]);
}
