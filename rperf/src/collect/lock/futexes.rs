//! Tells which futexes are locks, and names them.
//!
//! The kernel knows no difference between a mutex and a condition. The call and its wrappers do.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use procfs::process::{MMPermissions, Process};
use rperf_common::trace::lock::FutexCall;

use super::parties::{self, Contention};
use crate::base::units::Pid;
use crate::binary::code::CodeFile;
use crate::binary::elf::ElfFile;
use crate::model::lock::Lock;
use crate::symbol::Variables;

const MUTEX: &str = "mutex";
const RWLOCK: &str = "rwlock";

/// Parts of the names of wrappers that wait for something else than a lock.
const NOT_LOCKS: [&str; 8] = ["cond", "Cond", "sem_", "join", "ark", "barrier", "Once", "once"];

pub fn locks(all: &[Contention]) -> Vec<Lock> {
    // A counter is sometimes two, and a mutex that is waited for always is.
    let waits = || all.iter().filter(|it| !it.is_hold);
    let counters = waits().filter(|it| !FutexCall(it.how).is_like_a_mutexs());
    let counters: HashSet<[u64; 2]> = counters.map(|it| [it.process, it.address]).collect();
    let mut futexes: HashMap<[u64; 2], (u64, &'static str)> = HashMap::default();
    for wait in waits() {
        let futex = [wait.process, wait.address];
        futexes.extend(lock_of(wait, counters.contains(&futex)).map(|lock| (futex, lock)));
    }
    let mut locks: HashMap<_, Vec<(&str, &Contention)>> = HashMap::default();
    for contention in all {
        if let Some(&lock) = futexes.get(&[contention.process, contention.address]) {
            locks
                .entry((contention.process, lock))
                .or_default()
                .push((&contention.stack.site, contention));
        }
    }
    let mut variables: HashMap<*const CodeFile, Variables> = HashMap::default();
    let mut named = Vec::new();
    for (&(process, (address, kind)), contentions) in &locks {
        let variable = contentions.iter().find_map(|(_, it)| {
            let (file, offset) = it.variable.as_ref()?;
            let own = variables.entry(Arc::as_ptr(file)).or_insert_with(|| Variables::of(file));
            own.at(offset.wrapping_sub(it.address - address))
        });
        let lock = Lock { kind, address: Some(address), ..parties::add_up(contentions) };
        named.push((process, variable, lock));
    }
    let mut sharing: HashMap<(u64, String), usize> = HashMap::default();
    for (process, (name, _)) in named.iter().filter_map(|it| Some((it.0, it.1.as_ref()?))) {
        *sharing.entry((process, name.clone())).or_default() += 1;
    }
    let locks = named.into_iter().map(|(process, variable, lock)| {
        let taker =
            lock.waiters.iter().rev().max_by_key(|it| it.count).map(|it| it.symbol.as_str());
        let name = match variable {
            Some((name, offset)) if sharing[&(process, name.clone())] > 1 => {
                format!("{name}+{offset:#x}")
            }
            Some((name, _)) => name,
            None => format!("{:#x} ({})", lock.address.unwrap_or(0), taker.unwrap_or_default()),
        };
        Lock { name, ..lock }
    });
    locks.collect()
}

/// The address and the kind of the lock that a futex is part of, if it is.
fn lock_of(wait: &Contention, is_counter: bool) -> Option<(u64, &'static str)> {
    let (call, address) = (FutexCall(wait.how), wait.address);
    let wrappers = || wait.stack.below.iter().filter(|(_, is_kernel)| !is_kernel).map(|it| it.0);
    let has = |part: &str| wrappers().any(|name| name.contains(part));
    if has("pthread_rwlock_") && !has("__timedwait") {
        // glibc's is aligned to eight bytes, and waits on its third or fourth word.
        Some((address.checked_sub(8 + address % 8)?, RWLOCK))
    } else if has("write_contended") {
        // Rust's writers wait on the second word.
        Some((address.checked_sub(4)?, RWLOCK))
    } else if has("read_contended") || has("pthread_rwlock_") {
        Some((address, RWLOCK))
    } else {
        // A condition's waiter takes its mutex again by the plain wait. Without symbols, Rust's mutex
        // shows only by its value.
        let is_unnamed = !NOT_LOCKS.iter().any(|part| has(part));
        let is_glibcs = call.is_plain_wait()
            && !["syscall", "__timedwait", "barrier"].iter().any(|part| has(part));
        let is_mutex = call.inherits_priority()
            || ["pthread_mutex_", "lock_contended"].iter().any(|part| has(part))
            || call.is_like_a_mutexs() && !is_counter && (is_glibcs || is_unnamed);
        is_mutex.then_some((address, MUTEX))
    }
}

/// For a running thread: the nearest file before `address`, and the address's distance from its start.
pub fn file_before(thread: Pid, address: u64) -> Option<(Arc<CodeFile>, u64)> {
    let maps = Process::new(thread.0.cast_signed()).and_then(|it| it.maps()).ok()?;
    let is_code = |it: &&procfs::process::MemoryMap| it.perms.contains(MMPermissions::EXECUTE);
    let code = maps.iter().filter(is_code).take_while(|it| it.address.0 <= address).last()?;
    let (start, end) = code.address;
    let (file, _) =
        ElfFile::open(format!("/proc/{thread}/map_files/{start:x}-{end:x}").into())?.into_parts();
    Some((file, (address - start).wrapping_add(code.offset)))
}
