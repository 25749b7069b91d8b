//! Loads the twins of the programs that are in use: those that also walk runtimes.

use std::error::Error;

use aya::Ebpf;
use aya::maps::ProgramArray;
use aya::programs::Program;

/// Each program that takes stacks, and the map and the index at which it looks for its twin.
const ALL: [(&str, &str, u32); 14] = [
    ("rperf_sample", "SAMPLE_TWINS", 0),
    ("rperf_switch", "RAW_TWINS", 0),
    ("rperf_waking", "RAW_TWINS", 1),
    ("rperf_call_end", "RAW_TWINS", 2),
    ("rperf_futex", "FUTEX_TWINS", 0),
    ("rperf_futex_end", "FUTEX_TWINS", 1),
    ("rperf_point0", "POINT_TWINS", 0),
    ("rperf_point1", "POINT_TWINS", 1),
    ("rperf_point2", "POINT_TWINS", 2),
    ("rperf_point3", "POINT_TWINS", 3),
    ("rperf_probe0", "PROBE_TWINS", 0),
    ("rperf_probe1", "PROBE_TWINS", 1),
    ("rperf_fentry", "FENTRY_TWINS", 0),
    ("rperf_fexit", "FEXIT_TWINS", 1),
];

/// `function` and `btf` are what an fentry program was loaded with.
pub fn load(ebpf: &mut Ebpf, function: &str, btf: &aya::Btf) -> Result<(), Box<dyn Error>> {
    for (name, map, index) in ALL {
        if ebpf.program(name).is_none_or(|program| program.fd().is_err()) {
            continue;
        }
        let twin = ebpf.program_mut(&format!("{name}_twin")).expect("the object has this program");
        match twin {
            Program::PerfEvent(twin) => twin.load(),
            Program::RawTracePoint(twin) => twin.load(),
            Program::TracePoint(twin) => twin.load(),
            Program::KProbe(twin) => twin.load(),
            Program::FEntry(twin) => twin.load(function, btf),
            Program::FExit(twin) => twin.load(function, btf),
            _ => unreachable!("no other kind of program takes stacks"),
        }?;
        if let Some(count) = twin.info().ok().and_then(|info| info.verified_instruction_count()) {
            log::debug!("the verifier went through {count} instructions of {name}'s twin");
        }
        let twin = twin.fd()?.try_clone()?;
        ProgramArray::try_from(ebpf.map_mut(map).expect("the object has this map"))?
            .set(index, &twin, 0)?;
    }
    Ok(())
}
