//! Puts a profile together from parts that may repeat: those of a file, or of other profiles.

use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::model::profile::embedded_code::reconcile;
use crate::model::profile::task;
use crate::model::profile::{
    Event, EventId, Function, FunctionId, Header, Line, Location, LocationId, Module, ModuleId,
    Profile, Sample, Slice, StackId, Thread, ThreadId,
};

/// A hash index over one of the profile's tables.
#[derive(Default)]
struct Index(HashTable<u32>, RandomState);

impl Index {
    fn of<T: Hash + Eq>(&mut self, table: &mut Vec<T>, item: T) -> u32 {
        let hash = |at: &u32| self.1.hash_one(&table[*at as usize]);
        let entry = self.0.entry(self.1.hash_one(&item), |&at| table[at as usize] == item, hash);
        let index = *entry.or_insert(table.len() as u32).get();
        table.extend((index as usize == table.len()).then_some(item));
        index
    }
}

#[derive(Default)]
pub struct ProfileBuilder {
    /// Changing an item in its tables defeats the deduplication of that item.
    pub profile: Profile,
    modules: Index,
    functions: Index,
    locations: Index,
    stacks: Index,
    threads: Index,
    /// Whether a profile that it has absorbed had its interpreters folded.
    folds: bool,
}

impl ProfileBuilder {
    pub fn module(&mut self, module: Module) -> ModuleId {
        ModuleId(self.modules.of(&mut self.profile.modules, module))
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        FunctionId(self.functions.of(&mut self.profile.functions, function))
    }

    pub fn location(&mut self, location: Location) -> LocationId {
        LocationId(self.locations.of(&mut self.profile.locations, location))
    }

    pub fn stack(&mut self, frames: Box<[LocationId]>) -> StackId {
        StackId(self.stacks.of(&mut self.profile.stacks, frames))
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        ThreadId(self.threads.of(&mut self.profile.threads, thread))
    }

    /// The line of a function of which only the name is known.
    pub fn named(&mut self, module: ModuleId, name: &str) -> Line {
        let (name, mangled, source_file) = (name.to_owned(), name.to_owned(), String::new());
        let function = self.function(Function { module, name, mangled, source_file, start: 0 });
        Line { function, number: 0 }
    }

    /// Folds the interpreters if those of its parts were. [`Self::absorb`] unfolds them again.
    pub fn settle(&mut self) {
        if self.folds {
            self.profile.fold();
        }
    }

    pub fn finish(mut self, header: Header, events: Vec<Event>, slices: Vec<Slice>) -> Profile {
        self.profile.events = events;
        self.settle();
        let embedded_code = reconcile(self.profile.embedded_code);
        let tasks = task::join(self.profile.tasks);
        Profile { header, slices, tasks, embedded_code, ..self.profile }
    }

    /// Appends a profile that began at `start`. Adds its events to `events`, and gives its slices.
    pub fn append(
        &mut self,
        mut profile: Profile,
        events: &mut Vec<Event>,
        start: Duration,
    ) -> impl Iterator<Item = Slice> + use<> {
        let ids: Vec<EventId> = profile.events.iter().map(|it| enrol(events, it)).collect();
        profile.tasks = profile.tasks.into_iter().map(|task| task.later_by(start)).collect();
        self.absorb(profile, &ids).into_iter().map(move |slice| slice.later_by(start))
    }

    /// Interns everything that a profile's samples refer to, and gives its slices with the new ids.
    pub fn absorb(&mut self, mut profile: Profile, events: &[EventId]) -> Vec<Slice> {
        self.profile.unfold();
        self.folds |= profile.unfold();
        let used = Used::by(&profile);
        let modules = taken(profile.modules, &used.modules, |it| self.module(it).0);
        let functions = taken(profile.functions, &used.functions, |it| {
            self.function(Function { module: ModuleId(modules[it.module.0 as usize]), ..it }).0
        });
        let locations = taken(profile.locations, &used.locations, |mut location| {
            location.module.0 = modules[location.module.0 as usize];
            for line in &mut location.lines {
                line.function.0 = functions[line.function.0 as usize];
            }
            self.location(location).0
        });
        let stacks = taken(profile.stacks, &used.stacks, |mut stack| {
            stack.iter_mut().for_each(|at| at.0 = locations[at.0 as usize]);
            self.stack(stack).0
        });
        let threads = taken(profile.threads, &used.threads, |it| self.thread(it).0);
        self.profile.embedded_code.extend(profile.embedded_code);
        self.profile.tasks.extend(profile.tasks);
        let mut slices = profile.slices;
        for sample in slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            *sample = Sample {
                event: events[usize::from(sample.event.0)],
                stack: StackId(stacks[sample.stack.0 as usize]),
                thread: ThreadId(threads[sample.thread.0 as usize]),
                ..*sample
            };
        }
        slices
    }
}

/// Which items of each table the samples lead to.
struct Used {
    modules: Vec<bool>,
    functions: Vec<bool>,
    locations: Vec<bool>,
    stacks: Vec<bool>,
    threads: Vec<bool>,
}

impl Used {
    fn by(profile: &Profile) -> Self {
        let stacks = marks(&profile.stacks, profile.samples().map(|it| it.stack.0));
        let threads = marks(&profile.threads, profile.samples().map(|it| it.thread.0));
        let frames = marked(&profile.stacks, &stacks).flatten();
        let locations = marks(&profile.locations, frames.map(|at| at.0));
        let lines = marked(&profile.locations, &locations).flat_map(|at| &at.lines);
        let functions = marks(&profile.functions, lines.map(|line| line.function.0));
        let holders = marked(&profile.locations, &locations).map(|at| at.module.0);
        let owners = marked(&profile.functions, &functions).map(|it| it.module.0);
        let modules = marks(&profile.modules, holders.chain(owners));
        Self { modules, functions, locations, stacks, threads }
    }
}

fn marks<T>(table: &[T], ids: impl Iterator<Item = u32>) -> Vec<bool> {
    let mut marks = vec![false; table.len()];
    ids.for_each(|id| marks[id as usize] = true);
    marks
}

fn marked<'a, T>(table: &'a [T], marks: &[bool]) -> impl Iterator<Item = &'a T> {
    table.iter().zip(marks).filter(|(_, is_marked)| **is_marked).map(|(item, _)| item)
}

/// The new id of each item that is marked.
fn taken<T>(table: Vec<T>, marks: &[bool], mut take: impl FnMut(T) -> u32) -> Vec<u32> {
    table
        .into_iter()
        .zip(marks)
        .map(|(item, &is_used)| if is_used { take(item) } else { 0 })
        .collect()
}

impl Profile {
    /// Adds up profiles that were taken at different times, as if one had followed the other.
    pub fn one_after_another(mut profiles: Vec<Self>) -> Self {
        crate::model::profile::names::agree_on_overloads(
            &mut profiles.iter_mut().collect::<Vec<_>>(),
        );
        let mut header = profiles[0].header.clone();
        for profile in &profiles[1..] {
            header.append(&profile.header);
        }
        let (mut builder, mut events, mut slices) =
            (ProfileBuilder::default(), Vec::new(), Vec::new());
        let mut start = Duration::ZERO;
        for profile in profiles {
            let length = profile.end();
            slices.extend(builder.append(profile, &mut events, start));
            start += length;
        }
        builder.finish(header, events, slices)
    }

    /// Joins profiles of one event each that were taken together, in the slices of the first.
    pub fn side_by_side(profiles: Vec<Self>) -> Self {
        let mut header = profiles[0].header.clone();
        if let Some(cost) = &mut header.cost {
            cost.program = profiles.iter().filter_map(|it| Some(it.header.cost?.program)).sum();
        }
        let events: Vec<Event> = profiles.iter().map(|profile| profile.events[0].clone()).collect();
        let (mut builder, mut slices) = (ProfileBuilder::default(), Vec::<Slice>::new());
        for (id, profile) in (0..).zip(profiles) {
            add_beside(&mut slices, builder.absorb(profile, &[EventId(id)]));
        }
        builder.finish(header, events, slices)
    }
}

/// Adds the samples of another event to the `slices` of the same time, if there are any yet.
pub fn add_beside(slices: &mut Vec<Slice>, others: Vec<Slice>) {
    let Some(last) = slices.len().checked_sub(1) else { return *slices = others };
    for other in others {
        let middle = (other.time.start + other.time.end) / 2;
        let earlier = slices[..last].partition_point(|it| it.time.end <= middle);
        slices[earlier].adopt(other.time.start, other.samples);
    }
}

/// Finds or adds an event. Events with the same name and unit are merged.
fn enrol(events: &mut Vec<Event>, event: &Event) -> EventId {
    let found = events.iter().position(|own| own.is_same(event));
    if let Some(own) = found.map(|index| &mut events[index]) {
        own.rate = own.rate.filter(|_| own.rate == event.rate);
        own.is_exact &= event.is_exact;
        own.lost = own.lost.zip(event.lost).map(|(own, other)| own.plus(other));
    } else {
        events.push(event.clone());
    }
    EventId(found.unwrap_or(events.len() - 1) as u16)
}
