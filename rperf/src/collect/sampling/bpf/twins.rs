//! Loads the twins of the programs that are in use: those that also walk runtimes.

use std::error::Error;

use aya::Ebpf;
use aya::maps::ProgramArray;
use aya::programs::{Program, ProgramError};

/// Each program that takes stacks, and the map and the index at which it looks for its twin.
const ALL: [(&str, &str, u32); 19] = [
    ("rperf_sample", "SAMPLE_TWINS", 0),
    ("rperf_switch", "RAW_TWINS", 0),
    ("rperf_waking", "RAW_TWINS", 1),
    ("rperf_call_end", "RAW_TWINS", 2),
    ("rperf_page", "RAW_TWINS", 3),
    ("rperf_heap", "PROBE_TWINS", 2),
    ("rperf_futex", "FUTEX_TWINS", 0),
    ("rperf_futex_end", "FUTEX_TWINS", 1),
    ("rperf_futex_entry", "FENTRY_TWINS", 0),
    ("rperf_futex_exit", "FEXIT_TWINS", 1),
    ("rperf_point0", "POINT_TWINS", 0),
    ("rperf_point1", "POINT_TWINS", 1),
    ("rperf_point2", "POINT_TWINS", 2),
    ("rperf_point3", "POINT_TWINS", 3),
    ("rperf_probe0", "PROBE_TWINS", 0),
    ("rperf_probe1", "PROBE_TWINS", 1),
    ("rperf_fault", "FAULT_TWINS", 0),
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
        load_program(twin, function, btf)?;
        if let Some(count) = twin.info().ok().and_then(|info| info.verified_instruction_count()) {
            log::debug!("the verifier went through {count} instructions of {name}'s twin");
        }
        let twin = twin.fd()?.try_clone()?;
        ProgramArray::try_from(ebpf.map_mut(map).expect("the object has this map"))?
            .set(index, &twin, 0)?;
    }
    Ok(())
}

/// Only a program on a kernel function needs `function` and `btf`.
pub fn load_program(
    program: &mut Program,
    function: &str,
    btf: &aya::Btf,
) -> Result<(), ProgramError> {
    match program {
        Program::PerfEvent(program) => program.load(),
        Program::RawTracePoint(program) => program.load(),
        Program::TracePoint(program) => program.load(),
        Program::KProbe(program) => program.load(),
        Program::UProbe(program) => program.load(),
        Program::FEntry(program) => program.load(function, btf),
        Program::FExit(program) => program.load(function, btf),
        _ => Err(ProgramError::UnexpectedProgramType),
    }
}
