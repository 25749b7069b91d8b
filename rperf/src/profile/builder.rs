//! Puts a profile together from parts that may repeat: those of a file, or of other profiles.

use std::hash::Hash;
use std::time::Duration;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::excerpt::{Excerpt, reconcile};
use super::{
    Event, EventId, Function, FunctionId, Header, Line, Location, LocationId, Module, ModuleId,
    Profile, Sample, Slice, StackId, Thread, ThreadId,
};

type Set<T> = IndexSet<T, RandomState>;

#[derive(Default)]
pub struct Builder {
    modules: Set<Module>,
    functions: Set<Function>,
    locations: Set<Location>,
    stacks: Set<Box<[LocationId]>>,
    threads: Set<Thread>,
    pub excerpts: Vec<Excerpt>,
}

fn index<T: Hash + Eq>(set: &mut Set<T>, item: T) -> u32 {
    set.insert_full(item).0 as u32
}

impl Builder {
    pub fn module(&mut self, module: Module) -> ModuleId {
        ModuleId(index(&mut self.modules, module))
    }

    pub fn function(&mut self, function: Function) -> FunctionId {
        FunctionId(index(&mut self.functions, function))
    }

    pub fn location(&mut self, location: Location) -> LocationId {
        LocationId(index(&mut self.locations, location))
    }

    pub fn stack(&mut self, frames: Box<[LocationId]>) -> StackId {
        StackId(index(&mut self.stacks, frames))
    }

    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        ThreadId(index(&mut self.threads, thread))
    }

    /// The line of a function of which only the name is known.
    pub fn named(&mut self, module: ModuleId, name: &str) -> Line {
        let (name, mangled, source_file) = (name.to_owned(), name.to_owned(), String::new());
        let function = self.function(Function { module, name, mangled, source_file, start: 0 });
        Line { function, number: 0 }
    }

    pub fn finish(self, header: Header, events: Vec<Event>, slices: Vec<Slice>) -> Profile {
        Profile {
            header,
            events,
            modules: self.modules.into_iter().collect(),
            functions: self.functions.into_iter().collect(),
            locations: self.locations.into_iter().collect(),
            stacks: self.stacks.into_iter().collect(),
            threads: self.threads.into_iter().collect(),
            slices,
            excerpts: reconcile(self.excerpts),
        }
    }

    /// Takes in a profile's tables, and gives its slices by the new ids.
    fn absorb(&mut self, profile: Profile, events: &[EventId]) -> Vec<Slice> {
        let modules: Vec<ModuleId> =
            profile.modules.into_iter().map(|it| self.module(it)).collect();
        let functions: Vec<FunctionId> = (profile.functions.into_iter())
            .map(|it| self.function(Function { module: modules[it.module.0 as usize], ..it }))
            .collect();
        let locations: Vec<LocationId> = (profile.locations.into_iter())
            .map(|mut location| {
                location.module = modules[location.module.0 as usize];
                for line in &mut location.lines {
                    line.function = functions[line.function.0 as usize];
                }
                self.location(location)
            })
            .collect();
        let stacks: Vec<StackId> = (profile.stacks.iter())
            .map(|stack| self.stack(stack.iter().map(|at| locations[at.0 as usize]).collect()))
            .collect();
        let threads: Vec<ThreadId> =
            profile.threads.into_iter().map(|it| self.thread(it)).collect();
        self.excerpts.extend(profile.excerpts);
        let mut slices = profile.slices;
        for sample in slices.iter_mut().flat_map(|slice| &mut slice.samples) {
            *sample = Sample {
                event: events[usize::from(sample.event.0)],
                stack: stacks[sample.stack.0 as usize],
                thread: threads[sample.thread.0 as usize],
                ..*sample
            };
        }
        slices
    }
}

impl Profile {
    /// Adds up profiles that were taken at different times, as if one had followed the other.
    pub fn one_after_another(mut profiles: Vec<Self>) -> Self {
        super::names::agree_on_overloads(&mut profiles);
        let mut header = profiles[0].header.clone();
        for profile in &profiles[1..] {
            header.append(&profile.header);
        }
        let (mut builder, mut events, mut slices) = (Builder::default(), Vec::new(), Vec::new());
        let mut start = Duration::ZERO;
        for profile in profiles {
            let ids: Vec<EventId> =
                profile.events.iter().map(|it| enrol(&mut events, it)).collect();
            let length = profile.end();
            slices.extend(builder.absorb(profile, &ids).into_iter().map(
                |Slice { time, samples }| Slice {
                    time: start + time.start..start + time.end,
                    samples,
                },
            ));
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
        let (mut builder, mut slices) = (Builder::default(), Vec::<Slice>::new());
        for (id, profile) in (0..).zip(profiles) {
            for slice in builder.absorb(profile, &[EventId(id)]) {
                if id == 0 {
                    slices.push(slice);
                } else {
                    let middle = (slice.time.start + slice.time.end) / 2;
                    let earlier =
                        slices[..slices.len() - 1].partition_point(|it| it.time.end <= middle);
                    slices[earlier].samples.extend(slice.samples);
                }
            }
        }
        builder.finish(header, events, slices)
    }
}

/// Events of one name and unit are one.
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
