//! Vendors' events, on made-up machines.

use std::collections::BTreeMap;
use std::{env, fs};

use serde_json::{Value, json};

use super::sysfs;
use crate::harness::Lab;

pub const HASWELL: &str = "GenuineIntel-6-3C-3";
pub const SKYLAKE_X: &str = "GenuineIntel-6-55-4";
pub const ICE_LAKE: &str = "GenuineIntel-6-7E-5";
pub const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";
pub const ZEN_3: &str = "AuthenticAMD-25-1-1";
pub const ZEN_4: &str = "AuthenticAMD-25-11-1";

/// `config` and `config1`, by name.
type Codes = BTreeMap<String, [u64; 2]>;

/// The words to put before a command.
fn machine(lab: &Lab, id: &str) -> String {
    let tree = sysfs::make(lab, if id.contains("AMD") { "amd" } else { "intel" });
    format!("{tree} PERF_CPUID={id}")
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

/// Reads terms like `event=0x3c,umask=0x1`.
fn term(terms: &str, name: &str) -> u64 {
    let mut pairs = terms.split([',', '/']).filter_map(|term| term.split_once('='));
    pairs.find(|(key, _)| *key == name).map_or(0, |(_, value)| hex(value))
}

fn listed(lab: &Lab, machine: &str, words: &str) -> Codes {
    let text = lab.run(&format!("{machine} rperf list --all --json {words}")).succeeds().stdout;
    let events: Vec<Value> = serde_json::from_str(&text).unwrap();
    let code = |event: &Value| {
        ["config", "config1"].map(|it| term(event["Encoding"].as_str().unwrap(), it))
    };
    let of_vendor = events.iter().filter(|event| event["EventType"] == "Vendor event");
    of_vendor.map(|event| (event["EventName"].as_str().unwrap().to_owned(), code(event))).collect()
}

fn perfs(lab: &Lab, machine: &str, perf: &str) -> Codes {
    let text = lab.run(&format!("{machine} {perf} list --details pmu")).succeeds().stdout;
    let (mut name, mut codes) = ("", Codes::new());
    for line in text.lines() {
        if let Some(terms) = line.trim().strip_prefix("cpu/").filter(|it| it.contains('=')) {
            let event = term(terms, "event");
            let fields = [("umask", 8), ("edge", 18), ("any", 21), ("inv", 23), ("cmask", 24)];
            let config: u64 = fields.iter().map(|(name, shift)| term(terms, name) << shift).sum();
            let config1 = ["offcore_rsp", "ldlat", "frontend"].map(|name| term(terms, name));
            codes.insert(
                name.into(),
                [config | event & 0xff | event >> 8 << 32, config1.iter().sum()],
            );
        } else if line.starts_with("  ") && !line.starts_with("   ") {
            name = line.split_whitespace().next().unwrap_or_default();
        }
    }
    // Those with a dash are the kernel's.
    codes.retain(|name, _| !name.contains('-') && name != "slots");
    codes
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs perf")]
fn nearly_all_of_perfs_names_are_known_and_each_has_its_encoding() {
    let lab = Lab::new();
    let new_perf = env::var("NEW_PERF").unwrap_or_default();
    require!(!new_perf.is_empty() && cfg!(target_arch = "x86_64"), "an x86 perf that knows Zen 4");
    for id in [HASWELL, SKYLAKE_X, ICE_LAKE, SAPPHIRE_RAPIDS, ZEN_3, ZEN_4] {
        let machine = machine(&lab, id);
        let theirs = perfs(&lab, &machine, if id == ZEN_4 { &new_perf } else { "perf" });
        let ours = listed(&lab, &machine, "vendor");
        let known: Vec<_> =
            theirs.iter().filter_map(|(name, code)| Some((name, code, ours.get(name)?))).collect();
        assert!(
            theirs.len() > 200 && known.len() * 100 >= theirs.len() * 99,
            "{id}: {}",
            known.len()
        );
        for (name, theirs, ours) in known {
            // perf 6.1 drops the upper half of `offcore_rsp`, and this `cmask` of Intel's.
            let cut = [ours[0], ours[1] & u64::from(u32::MAX)];
            let is_intels = name == "arith.idiv_active" && *ours == [theirs[0] | 1 << 24, 0];
            assert!(
                ours == theirs || cut == *theirs || is_intels,
                "{id} {name}: {ours:x?}, {theirs:x?}"
            );
        }
    }
}

#[test]
#[cfg_attr(feature = "guest", ignore = "needs libpfm4")]
fn libpfm4s_spellings_have_its_encodings_or_else_perfs() {
    let lab = Lab::new();
    require!(cfg!(target_arch = "x86_64"), "libpfm4's tables for x86");
    lab.run("gcc -Wall -Werror \"$WORKLOADS/libpfm.c\" -o libpfm -lpfm").succeeds();
    for (model, id) in
        [("hsw", HASWELL), ("skx", SKYLAKE_X), ("icl", ICE_LAKE), ("amd64_fam19h_zen3", ZEN_3)]
    {
        let text =
            lab.run(&format!("LIBPFM_FORCE_PMU={model} ./libpfm | tee theirs")).succeeds().stdout;
        let machine = machine(&lab, id);
        let ours = listed(&lab, &machine, "$(cut -d ' ' -f 1 theirs)");
        let perfs = perfs(&lab, &machine, "perf");
        // libpfm4 gives these no threshold, ignored snoop bits, only local misses, or a wrong code.
        let unsound = [
            "::MEM_TRANS_RETIRED ",
            ":SNP_",
            "_0:L3_MISS ",
            "_1:L3_MISS ",
            "_MISC_RETIRED",
            "::TOPDOWN",
        ];
        let is_sound = |line: &&str| !unsound.iter().any(|it| line.contains(it));
        let differing = text.lines().filter(is_sound).filter(|line| {
            let [name, config, config1] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let dotted =
                name.split(':').skip(2).take(2).collect::<Vec<_>>().join(".").to_lowercase();
            let qualifiers = if name.ends_with(":e") { 3 << 24 | 1 << 23 | 1 << 18 } else { 0 };
            let perfs = perfs.get(&dotted).map(|code| [code[0] | qualifiers, code[1]]);
            ours.get(name).is_none_or(|&it| it != [hex(config), hex(config1)] && Some(it) != perfs)
        });
        let differing: Vec<&str> = differing.collect();
        assert!(ours.len() > 150 && differing.is_empty(), "{differing:#?}");
    }
}

#[test]
fn a_name_in_any_spelling_opens_what_its_code_does() {
    let lab = Lab::new();
    let rperf = format!("{} rperf", machine(&lab, SKYLAKE_X));
    for (named, raw) in [
        ("ld_blocks.store_forward", "r203"),
        ("LD_BLOCKS.STORE_FORWARD:upp", "r203:upp"),
        ("LD_BLOCKS:STORE_FORWARD:k", "r203:k"),
        ("skx::ld_blocks:store_forward:u=0", "r203:k"),
        ("{ld_blocks.no_sr,cs}:u", "{r803,cs}:u"),
        ("ld_blocks.no_sr:e", "r803:e"),
        ("UOPS_ISSUED:ANY:c=1:i:e", "r184010e"),
        ("UOPS_ISSUED.ANY:c1:i1", "r180010e"),
        ("uops_issued.any/cmask=1/k", "r100010e:k"),
        ("UOPS_ISSUED:0x21", "r210e"),
        ("cpu/l1d_pend_miss.pending,cmask=2/u", "cpu/event=0x48,umask=1,cmask=2/u"),
        ("MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=30:precise=2", "cpu/config=0x1cd,ldlat=30/pp"),
        ("OFFCORE_RESPONSE_0:DMND_RFO:L3_HIT", "cpu/config=0x1b7,offcore_rsp=0x3f803c0002/"),
    ] {
        let [named, raw] = [named, raw].map(|it| super::encodings::attributes(&lab, &rperf, it));
        assert_eq!(named, raw);
    }
}

#[test]
fn a_code_has_its_name_beside_it_in_text_only() {
    let lab = Lab::new();
    let rperf = format!("{} rperf", machine(&lab, SKYLAKE_X));
    let events = "-e r203:u,cpu/event=3,umask=8/,rfffe true";
    let run = lab.run(&format!("{rperf} stat {events}")).succeeds();
    let run = run.says("r203:u (ld_blocks.store_forward)").says("umask=8/ (ld_blocks.no_sr)");
    assert!(!run.stderr.contains("rfffe ("));
    for format in ["-j", "-x ';'"] {
        let text = lab.run(&format!("{rperf} stat {format} {events}")).succeeds().stderr;
        assert!(text.contains("r203:u") && !text.contains("ld_blocks"), "{text}");
    }
}

#[test]
fn list_searches_names_and_descriptions() {
    let lab = Lab::new();
    let machine = machine(&lab, SKYLAKE_X);
    let names = |words: &str| listed(&lab, &machine, words).into_keys().collect::<Vec<_>>();
    assert_eq!(names("IDQ.DSB_CYCLES"), ["idq.dsb_cycles"]);
    assert_eq!(names("r203"), ["ld_blocks.store_forward"]);
    assert_eq!(names("'ld_blocks.*'"), ["ld_blocks.no_sr", "ld_blocks.store_forward"]);
    assert_eq!(names("'cannot be forwarded'"), ["ld_blocks.store_forward"]);
    let run = lab.run(&format!("{machine} rperf list --all --details LD_BLOCKS:NO_SR")).succeeds();
    assert!(
        run.stdout.contains("type=4,config=0x803") && run.stdout.contains("split"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_wrong_name_gets_the_nearest_or_the_cpus_that_have_it() {
    let lab = Lab::new();
    for (id, event, words) in [
        (SKYLAKE_X, "ld_block.store_forward", "did you mean `ld_blocks.store_forward`"),
        (SKYLAKE_X, "LD_BLOCKS:STORE_FORWRD", "did you mean `ld_blocks.store_forward`"),
        (SKYLAKE_X, "idq.ms_cycle", "did you mean `idq.ms_cycles`"),
        (SKYLAKE_X, "uops_executed.cycles_ge_9_uops_exec", "_2_uops_exec` or `"),
        (SKYLAKE_X, "ld_blocks", "needs a unit mask"),
        (SKYLAKE_X, "LD_BLOCKS:NO_SR:c=256", "the most is 255"),
        (SKYLAKE_X, "OFFCORE_RESPONSE_0:ANY_RESPONSE:SNP_ANY", "does not go with"),
        (SKYLAKE_X, "ex_ret_ops", "another CPU (Zen 3, Zen 4), and this one is Skylake-X"),
        (SKYLAKE_X, "icl::LD_BLOCKS:NO_SR", "another CPU (Ice Lake)"),
        (SKYLAKE_X, "unc_m_cas_count.rd", "uncore events"),
        (ZEN_3, "topdown.slots", "another CPU (Ice Lake"),
        ("GenuineIntel-6-AD-1", "ld_blocks.no_sr", "set RPERF_EVENTS"),
        ("GenuineIntel", "ld_blocks.no_sr", "PERF_CPUID is `GenuineIntel`"),
    ] {
        let line = format!("{} rperf stat -e {event} true", machine(&lab, id));
        lab.run(&line).exits_with(2).says(words);
    }
}

#[test]
fn a_newer_cpus_events_come_from_its_vendors_json() {
    let lab = Lab::new();
    let write = |name: &str, text: String| {
        fs::create_dir_all(lab.path(name).parent().unwrap()).unwrap();
        fs::write(lab.path(name), text).unwrap();
    };
    let intels = |umask: &str| {
        let events = json!({"Events": [
            {"EventName": "NEW.THING", "EventCode": "0x2A,0x2B", "UMask": umask, "UMaskExt": "0x01",
             "CounterMask": "12", "Invert": "1", "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3FBFC00001"},
            {"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01"},
            {"EventName": "UNC_THING", "EventCode": "0x05", "UMask": "0x01", "Unit": "iMC"},
        ]});
        format!("\u{feff}{events}")
    };
    write("json/intel/NEW/big.json", intels("0x01"));
    write("json/intel/NEW/small.json", intels("0x02"));
    let rows =
        ["6-F0,V1,/NEW/small.json,hybridcore,,,Atom", "6-F[01],V1,/NEW/big.json,hybridcore,,,Core"];
    write("json/intel/mapfile.csv", rows.map(|row| format!("GenuineIntel-{row}\r\n")).concat());
    write(
        "json/amd/a.json",
        json!([{"EventName": "ex_new.all", "EventCode": "0x1a0", "UMask": "0x1e"}]).to_string(),
    );
    write(
        "json/arm/a.json",
        json!({"cpuid": "0x41d84", "events": [{"name": "NEW", "code": 33122}]}).to_string(),
    );
    write(
        "json/arm/b.json",
        json!({"cpuid": "0x41d85", "events": [{"name": "OTHER", "code": 1}]}).to_string(),
    );
    let masks = ["no_sr", "store_forward"].map(|it| format!("ld_blocks.{it}"));
    let others =
        masks.into_iter().chain(["any", "stall_cycles"].map(|it| format!("uops_issued.{it}")));
    let others = others.map(|name| json!({"EventName": name, "EventCode": "0x11"}));
    write("json/other/a.json", others.collect::<Value>().to_string());
    write("json/broken/a.json", "[{".into());

    let with = |id: &str, folder: &str| format!("{} RPERF_EVENTS=json/{folder}", machine(&lab, id));
    let codes = |pairs: &[(&str, [u64; 2])]| {
        pairs.iter().map(|&(name, code)| (name.to_owned(), code)).collect()
    };
    let thing = |umask: u64| [0x100_0c80_002a | umask << 8, 0x3f_bfc0_0001];
    let big: Codes = codes(&[("new.thing", thing(1)), ("inst_retired.any", [0xc0, 0])]);
    assert_eq!(listed(&lab, &with("GenuineIntel-6-F1-2", "intel"), "vendor"), big);
    assert_eq!(listed(&lab, &with("GenuineIntel-6-F1-2", "intel/NEW/big.json"), "vendor"), big);
    let hybrid = format!(
        "{} PERF_CPUID=GenuineIntel-6-F0-0 RPERF_EVENTS=json/intel",
        sysfs::make(&lab, "hybrid")
    );
    let both = codes(&[("cpu_core/new.thing/", thing(1)), ("cpu_atom/new.thing/", thing(2))]);
    assert_eq!(listed(&lab, &hybrid, "NEW.THING"), both);
    assert_eq!(
        listed(&lab, &with("AuthenticAMD-26-2-0", "amd"), "vendor"),
        codes(&[("ex_new.all", [0x1_0000_1ea0, 0])])
    );
    assert_eq!(listed(&lab, &with("0x411fd842", "arm"), "vendor"), codes(&[("new", [0x8162, 0])]));
    lab.run(&format!("{} rperf list vendor", with(SKYLAKE_X, "other")))
        .exits_with(2)
        .says("another CPU");
    for (folder, words) in [
        ("intel", "has no events of GenuineIntel-6-F2-0"),
        ("intel/NEW", "differ on `new.thing`"),
        ("broken", "broken/a.json is not JSON"),
        ("absent", "cannot read json/absent"),
    ] {
        let line = format!("{} rperf stat -e new.thing true", with("GenuineIntel-6-F2-0", folder));
        lab.run(&line).exits_with(2).says(words);
    }
}
