//! The records that the kernel does not write: of what ran before the start, and of the target.

use std::io::{self, Write};

use crate::base::units::{Cpu, Pid, Timestamp};
use crate::measure::target::{Scope, tasks};
use crate::model::format::perf_data::{THREAD_MAP, add_record};
use crate::os::perf_event::abi;
use crate::os::proc;

/// A record's size has 16 bits.
const THREADS_IN_A_RECORD: usize = 2048;

/// The task, time, CPU and event id that end each record. perf takes zeros for one that is made up.
const NO_SAMPLE_ID: [u8; 32] = [0; 32];

pub fn write_targets(scope: &Scope, out: &mut impl Write) -> io::Result<()> {
    for threads in threads_of(scope).chunks(THREADS_IN_A_RECORD) {
        // Each has room for a name.
        let entries: Vec<[u64; 3]> = threads.iter().map(|tid| [tid.0.into(), 0, 0]).collect();
        let count = (entries.len() as u64).to_le_bytes();
        add_record(out, THREAD_MAP, 0, &[&count, bytemuck::cast_slice(&entries)])?;
    }
    Ok(())
}

pub fn write_running(out: &mut impl Write) -> io::Result<()> {
    for pid in proc::ids_in("/proc") {
        let parent = proc::parent_of(pid).unwrap_or(Pid(0));
        for tid in proc::threads_of(pid) {
            let Some(name) = proc::name_of(tid) else { continue };
            let parent = if tid == pid { parent } else { pid };
            let fork = [pid.0, parent.0, tid.0, parent.0, 0, 0];
            let misc = abi::PERF_RECORD_MISC_FORK_EXEC as u16;
            add_record(
                out,
                abi::PERF_RECORD_FORK,
                misc,
                &[bytemuck::bytes_of(&fork), &NO_SAMPLE_ID],
            )?;
            // The tracepoints have no more of a kernel thread's name than this.
            let mut name = name.as_bytes()[..name.len().min(15)].to_vec();
            name.resize(16, 0);
            let ids = [pid.0, tid.0];
            add_record(
                out,
                abi::PERF_RECORD_COMM,
                0,
                &[bytemuck::bytes_of(&ids), &name, &NO_SAMPLE_ID],
            )?;
        }
    }
    Ok(())
}

pub fn write_loss(count: u64, time: Timestamp, cpu: Cpu, out: &mut impl Write) -> io::Result<()> {
    let words = [0, count, 0, time.0, cpu.0.into(), 0];
    add_record(out, abi::PERF_RECORD_LOST, 0, &[bytemuck::bytes_of(&words)])
}

/// It is empty unless tasks were chosen.
fn threads_of(scope: &Scope) -> Vec<Pid> {
    match scope {
        Scope::Threads(threads) => threads.iter().map(|thread| thread.id).collect(),
        Scope::Processes { processes, tree } => {
            let below = if *tree { tasks::descendants(processes) } else { Vec::new() };
            let all = processes.iter().chain(&below);
            all.flat_map(|it| proc::threads_of(it.id).into_iter().chain([it.id])).collect()
        }
        Scope::Everything | Scope::Command | Scope::Cgroups(_) => Vec::new(),
    }
}
