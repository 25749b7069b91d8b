//! Adds up the contentions of the kernel's locks, as `perf lock contention` does.

use foldhash::HashMap;

use super::parties::{self, Contention};
use crate::model::lock::{Grouping, Lock};
use crate::symbol::table::kernel;

/// The kernel's `LCB_F_` flags.
const SPIN: u64 = 1;
const READ: u64 = 2;
const WRITE: u64 = 4;
const RT: u64 = 8;
const PER_CPU: u64 = 16;
const MUTEX: u64 = 32;

/// Parts of the names of the functions that take locks for their callers.
const LOCKING: &str = "_raw_spin _raw_read _raw_write queued_ rwsem_ mutex_lock rt_spin rwbase_ \
                       down_read down_write __down_ percpu_down contention_ bpf_ traceiter";

pub fn locks(all: &[Contention], grouping: Grouping) -> Vec<Lock> {
    let mut groups: HashMap<_, Vec<(&str, &Contention)>> = HashMap::default();
    let callers: Vec<String> = all.iter().map(caller).collect();
    for (contention, caller) in all.iter().zip(&callers) {
        let key = match grouping {
            Grouping::Caller => (caller.as_str(), 0, kind(contention.how)),
            Grouping::Thread => ("", contention.stack.thread.tid.0.into(), ""),
            Grouping::Address => ("", contention.address, ""),
        };
        groups.entry(key).or_default().push((caller, contention));
    }
    let addresses = groups.keys().filter(|_| grouping == Grouping::Address).map(|key| key.1);
    let mut symbols = kernel::symbols_at(&addresses.collect());
    let locks = groups.into_iter().map(|((caller, address, kind), contentions)| {
        let (lock, first) = (parties::add_up(&contentions), contentions[0].1);
        match grouping {
            Grouping::Caller => Lock { name: caller.to_owned(), kind, task: None, ..lock },
            Grouping::Thread => {
                let (tid, name) = (first.stack.thread.tid, first.stack.thread.comm.clone());
                Lock { task: Some((tid, name.clone())), name, ..lock }
            }
            Grouping::Address => {
                let (name, kind) =
                    (symbols.remove(&address).unwrap_or_default(), self::kind(first.how));
                Lock { name, kind, address: Some(address), task: None, ..lock }
            }
        }
    });
    locks.collect()
}

fn caller(contention: &Contention) -> String {
    let is_locking =
        |name: &str| name == "down" || LOCKING.split(' ').any(|part| name.contains(part));
    let mut names =
        contention.stack.frames().into_iter().filter(|it| it.is_kernel).map(|it| it.name);
    names.find(|name| !is_locking(name)).unwrap_or_else(|| "Unknown".into())
}

/// As perf names it.
fn kind(flags: u64) -> &'static str {
    let by_mode = |[read, write]: [&'static str; 2]| if flags & READ != 0 { read } else { write };
    match flags & !(READ | WRITE) {
        _ if flags & MUTEX != 0 => "mutex",
        0 if flags == 0 => "semaphore",
        SPIN if flags == SPIN => "spinlock",
        RT if flags == RT => "rt-mutex",
        0 => by_mode(["rwsem:R", "rwsem:W"]),
        SPIN => by_mode(["rwlock:R", "rwlock:W"]),
        RT => by_mode(["rwlock-rt:R", "rwlock-rt:W"]),
        PER_CPU => by_mode(["pcpu-sem:R", "pcpu-sem:W"]),
        _ => "unknown",
    }
}
