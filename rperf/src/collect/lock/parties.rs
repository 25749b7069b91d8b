//! Adds up a lock's contentions by the functions that waited and that held it.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use crate::base::units::Pid;
use crate::binary::code::CodeFile;
use crate::model::hist::histogram::Histogram;
use crate::model::lock::{Lock, Party};
use crate::model::profile::{NamedFrame, Profile, StackId, Thread, ThreadId};
use crate::model::wait::WaitSites;

/// The waits of one stack for one lock, or its releases.
pub struct Contention<'a> {
    pub is_hold: bool,
    pub address: u64,
    pub process: u64,
    pub how: u64,
    pub stack: Stack<'a>,
    pub variable: Option<(Arc<CodeFile>, u64)>,
    pub times: Histogram,
    pub open: u64,
}

pub struct Stack<'a> {
    pub thread: &'a Thread,
    pub site: String,
    /// Whether the site is a function that has left the stack, and is not known.
    is_lost: bool,
    /// The names of the frames below the site, innermost first, each with whether it is the kernel's.
    pub below: Vec<(&'a str, bool)>,
    profile: &'a Profile,
    id: StackId,
}

pub struct PartyStacks<'a>(&'a Profile, WaitSites<'a>);

impl<'a> PartyStacks<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        Self(profile, WaitSites::of(profile))
    }

    /// `is_indirect` tells whether the library was reached by a call through a pointer.
    pub fn get(&self, thread: ThreadId, id: StackId, is_indirect: bool) -> Stack<'a> {
        let Self(profile, sites) = self;
        let site = &profile[sites.site(&profile[id]).function].name;
        let below = sites.below_site(id);
        // `start_thread` calls nothing but the thread's function, and that through a pointer.
        let is_lost = (is_indirect || site == "start_thread")
            && below
                .last()
                .is_some_and(|(name, _)| name.contains("pthread_") || name.starts_with("libc.so"));
        let site = if is_lost { format!("[callee of {site}]") } else { site.clone() };
        Stack { thread: &profile[thread], site, is_lost, below, profile, id }
    }
}

impl Stack<'_> {
    pub fn frames(&self) -> Vec<NamedFrame> {
        let mut frames =
            self.profile.named_frames(self.profile.without_tracing(&self.profile[self.id]));
        if self.is_lost {
            let caller =
                frames.iter().position(|it| self.site == format!("[callee of {}]", it.name));
            let lost = NamedFrame { name: self.site.clone(), is_kernel: false, is_inlined: false };
            frames.insert(caller.unwrap_or(0), lost);
        }
        frames
    }
}

/// The lock of some contentions, without its name and kind. Each comes with its function.
pub fn add_up(all: &[(&str, &Contention)]) -> Lock {
    let mut lock =
        Lock { waiters: parties(all, false), holders: parties(all, true), ..Lock::default() };
    let mut processes: HashMap<Pid, (i128, &Thread)> = HashMap::default();
    for (_, Contention { times, open, stack, .. }) in all.iter().filter(|(_, it)| !it.is_hold) {
        lock.waits.add(times);
        lock.open += open;
        processes.entry(stack.thread.pid).or_insert((0, stack.thread)).0 += times.sum;
    }
    let longest = processes.into_values().max_by_key(|(time, thread)| (*time, thread.pid));
    lock.task = longest.map(|(_, it)| (it.pid, it.process.as_ref().unwrap_or(&it.comm).clone()));
    lock
}

fn parties(all: &[(&str, &Contention)], are_holders: bool) -> Vec<Party> {
    let mut functions: HashMap<&str, Vec<&Contention>> = HashMap::default();
    for &(symbol, contention) in all.iter().filter(|(_, it)| it.is_hold == are_holders) {
        functions.entry(symbol).or_default().push(contention);
    }
    let whole: i128 = functions.values().flatten().map(|it| it.times.sum).sum();
    let parties = functions.into_iter().map(|(symbol, own)| {
        let time: i128 = own.iter().map(|it| it.times.sum).sum();
        let heaviest = own.iter().max_by_key(|it| it.times.sum);
        Party {
            symbol: symbol.to_owned(),
            count: own.iter().map(|it| it.times.count).sum(),
            time: time.try_into().unwrap_or(u64::MAX),
            percent: 100.0 * time as f64 / whole.max(1) as f64,
            frames: heaviest.map(|it| it.stack.frames()).unwrap_or_default(),
        }
    });
    let mut parties: Vec<Party> = parties.collect();
    parties.sort_by_cached_key(|party| (Reverse(party.time), party.symbol.clone()));
    parties
}
