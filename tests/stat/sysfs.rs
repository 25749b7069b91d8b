//! Made-up sysfs trees, for PMUs that the test machine lacks. Both tools take one in `SYSFS_PATH`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::Lab;

const INTEL_CORE: &str = "format/event config:0-7; format/umask config:8-15; format/edge config:18; \
    format/pc config:19; format/any config:21; format/inv config:23; format/cmask config:24-31; \
    format/in_tx config:32; format/ldlat config1:0-15; format/offcore_rsp config1:0-63; \
    events/cpu-cycles event=0x3c; events/mem-loads event=0xcd,umask=0x1,ldlat=3; \
    events/slots event=0x00,umask=0x4";

const SLOTS: &str = "events/topdown-retiring event=0,umask=0x80; events/topdown-bad-spec event=0,umask=0x81; \
    events/topdown-fe-bound event=0,umask=0x82; events/topdown-be-bound event=0,umask=0x83";

const SECOND_LEVEL: &str = "events/topdown-heavy-ops event=0,umask=0x84; \
    events/topdown-br-mispredict event=0,umask=0x85; events/topdown-fetch-lat event=0,umask=0x86; \
    events/topdown-mem-bound event=0,umask=0x87";

/// With the software PMU's type, event 2 is page faults, and event 9 counts nothing.
const FAULTS: &str = "format/event config:0-7; events/slots event=2; events/topdown-retiring event=9; \
    events/topdown-bad-spec event=9; events/topdown-fe-bound event=9; events/topdown-be-bound event=2; \
    events/topdown-heavy-ops event=9; events/topdown-br-mispredict event=9; \
    events/topdown-fetch-lat event=9; events/topdown-mem-bound event=2";

const AMD_CORE: &str = "format/event config:0-7,32-35; format/umask config:8-15; \
    format/edge config:18; format/inv config:23; format/cmask config:24-31; \
    events/cpu-cycles event=0x76; events/stalled-cycles-frontend event=0xa9";

const AMD_L3: &str = "cpumask 0; format/event config:0-7; format/umask config:8-15; \
    format/coreid config:42-44; format/enallslices config:46; format/threadmask config:56-57";

const RAPL: &str = "cpumask 0; format/event config:0-7; events/energy-pkg event=0x02; \
    events/energy-pkg.unit Joules; events/energy-pkg.scale 2.3283064365386962890625e-10; \
    events/energy-cores event=0x01";

const MEMORY: &str = "cpumask 0; format/event config:0-7; format/umask config:8-15; \
    format/thresh config:24-31; format/filter_opc config2:9-18; \
    events/cas_count_read event=0x04,umask=0x03; events/cas_count_read.unit MiB; \
    events/cas_count_read.scale 6.103515625e-5; events/by_rank event=0xb0,umask=?";

/// Its name, its type and its files. Types from 100 up are no real PMU's.
type Pmu = (&'static str, u32, &'static str);

const MACHINES: [(&str, &[Pmu]); 7] = [
    ("slots", &[("cpu", 4, INTEL_CORE), ("cpu", 4, SLOTS)]),
    ("slots-2", &[("cpu", 4, INTEL_CORE), ("cpu", 4, SLOTS), ("cpu", 4, SECOND_LEVEL)]),
    ("faulting", &[("cpu", 1, FAULTS)]),
    (
        "intel",
        &[
            ("cpu", 4, INTEL_CORE),
            ("power", 100, RAPL),
            ("uncore_imc_0", 101, MEMORY),
            ("uncore_imc_1", 102, MEMORY),
        ],
    ),
    ("hybrid", &[("cpu_core", 4, INTEL_CORE), ("cpu_atom", 103, INTEL_CORE)]),
    ("amd", &[("cpu", 4, AMD_CORE), ("amd_l3", 104, AMD_L3), ("power", 100, RAPL)]),
    // These have the software PMU's type, so they really count: their one event is `cpu-clock`.
    ("counting", &[("uncore_box_0", 1, BOX), ("uncore_box_1", 1, BOX)]),
];

const BOX: &str = "cpumask 0; format/event config:0-7; events/time event=0; events/time.unit s; events/time.scale 1e-9";

/// Gives the words to put before a command.
pub fn make(lab: &Lab, machine: &str) -> String {
    let root = lab.path(machine);
    let (devices, words) =
        (root.join("bus/event_source/devices"), format!("SYSFS_PATH={}", root.display()));
    if devices.exists() {
        return words;
    }
    fs::create_dir_all(&devices).unwrap();
    for (name, kind, files) in MACHINES.iter().find(|(name, _)| *name == machine).unwrap().1 {
        let cpus = match *name {
            "cpu_core" => "; cpus 0",
            "cpu_atom" => "; cpus 1",
            _ => "",
        };
        let pmu = root.join("devices").join(name);
        for (file, contents) in format!("type {kind}; {files}{cpus}")
            .split("; ")
            .filter_map(|entry| entry.split_once(' '))
        {
            fs::create_dir_all(pmu.join(file).parent().unwrap()).unwrap();
            fs::write(pmu.join(file), format!("{contents}\n")).unwrap();
        }
        if !devices.join(name).exists() {
            symlink(pmu, devices.join(name)).unwrap();
        }
    }
    symlink("/sys/devices/system", root.join("devices/system")).unwrap();
    words
}
