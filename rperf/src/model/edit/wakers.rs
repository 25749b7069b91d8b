//! Moves each waker's frames from the end of its wait's stack to the thread's labels.

use foldhash::HashMap;

use crate::base::units::Pid;
use crate::model::profile::{
    LocationId, Profile, Role, StackId, Thread, ThreadId, WOKEN_BY, Waker,
};
use crate::model::wait::WaitSites;

/// The starts of the names of an interrupt's outermost frames. A softirq that a system call runs is
/// its thread's doing, as when that thread sends to the loopback device.
const INTERRUPTS: &str = "asm_common_interrupt asm_sysvec_ asm_fred_entrypoint fred_extint \
                          exc_xen_hypervisor_callback el1h_64_irq el0t_64_irq";

/// And of the functions that only pass a wake-up on.
const WAKING: &str = "try_to_wake_up wake_up __wake_up default_wake autoremove_wake woken_wake \
                      swake_up complete ep_autoremove ep_poll_callback pollwake trace_";

impl Profile {
    pub fn settle_wakers(&mut self) {
        if self.threads.iter().all(|thread| thread.waker.is_none()) {
            return;
        }
        let sites = WaitSites::of(self);
        let mut threads: HashMap<Thread, ThreadId> = HashMap::default();
        let mut stacks: HashMap<&[LocationId], StackId> = HashMap::default();
        let mut settled = HashMap::default();
        for sample in self.samples() {
            let (thread, stack) = (&self[sample.thread], &self[sample.stack]);
            settled.entry((sample.thread, sample.stack)).or_insert_with(|| {
                let edge = stack.iter().position(|&at| self[self[at].module].path == WOKEN_BY);
                let (own, others) = stack.split_at(edge.unwrap_or(stack.len()));
                let waker = thread.waker.as_ref().filter(|_| others.len() > 1);
                let waker = waker.map(|it| self.waker(it, &others[1..], &sites).into());
                let next = ThreadId(threads.len() as u32);
                let thread = *threads.entry(Thread { waker, ..thread.clone() }).or_insert(next);
                let next = StackId(stacks.len() as u32);
                (thread, *stacks.entry(own).or_insert(next))
            });
        }
        self.stacks = in_order(stacks, |id| id.0).map(Into::into).collect();
        self.threads = in_order(threads, |id| id.0).collect();
        for sample in self.slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            (sample.thread, sample.stack) = settled[&(sample.thread, sample.stack)];
        }
    }

    fn waker(&self, thread: &Waker, stack: &[LocationId], sites: &WaitSites) -> Waker {
        let name = |at: LocationId| &self[self[at].symbol()].name;
        let is_one_of = |at: LocationId, list: &str| {
            self[self[at].module].is_kernel && list.split(' ').any(|it| name(at).starts_with(it))
        };
        let names = |stack: &[LocationId]| self.named_frames(stack).into_iter().map(|it| it.name);
        let stack = self.without_tracing(stack);
        let stack = &stack
            [stack[..stack.len() - 1].iter().take_while(|&&at| is_one_of(at, WAKING)).count()..];
        // What was interrupted has nothing to do with it.
        if let Some(entry) = stack.iter().position(|&at| is_one_of(at, INTERRUPTS)) {
            let (comm, site) = (Waker::INTERRUPT.into(), name(stack[0]).clone());
            return Waker {
                comm,
                pid: Pid(0),
                tid: Pid(0),
                site,
                frames: names(&stack[..=entry]).collect(),
            };
        }
        let role = |at: &LocationId| &self[self[*at].module].role;
        let has_scripts = stack.iter().any(|at| matches!(role(at), Role::Script(_)));
        let mut stack = stack.to_vec();
        stack.retain(|at| !(has_scripts && matches!(role(at), Role::Interpreter(_))));
        let site = self[sites.site(&stack).function].name.clone();
        Waker { site, frames: names(&stack).collect(), ..thread.clone() }
    }
}

fn in_order<T, Id>(table: HashMap<T, Id>, index: fn(&Id) -> u32) -> impl Iterator<Item = T> {
    let mut items: Vec<(T, Id)> = table.into_iter().collect();
    items.sort_unstable_by_key(|(_, id)| index(id));
    items.into_iter().map(|(item, _)| item)
}
