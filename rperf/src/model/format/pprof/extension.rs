//! Writes rperf's own fields of a recording.

use std::collections::BTreeMap;

use super::timeline::Encoder;
use super::{FINISHED_VERSION, embedded_code, proto, tasks};
use crate::model::profile::rate::Rate;
use crate::model::profile::{CallGraph, Event, Profile, Role};

/// How many entries of each table the file has already.
#[derive(Clone, Copy, Default)]
pub struct Written {
    pub modules: usize,
    pub functions: usize,
    pub locations: usize,
    pub strings: usize,
}

/// The lists have only what is not `written`, since a reader joins them.
pub fn encode(profile: &Profile, written: Written, timeline: Encoder) -> proto::Extension {
    let header = &profile.header;
    let modules = || (1..).zip(&profile.modules).skip(written.modules);
    let embedded_code = profile.embedded_code.iter().filter_map(|kept| {
        let (id, _) = modules().find(|(_, module)| **module == kept.module)?;
        Some(embedded_code::encode(kept, id))
    });
    let (first, usage) = (encode_event(&profile.events[0]), header.usage.unwrap_or_default());
    let [mut interpreters, mut scripts, mut missing] = [const { BTreeMap::new() }; 3];
    for (id, module) in modules() {
        match &module.role {
            Role::Native => None,
            Role::Interpreter(language) => interpreters.insert(id, language.clone()),
            Role::Script(language) => scripts.insert(id, language.clone()),
            Role::Missing(language) => missing.insert(id, language.clone()),
        };
    }
    proto::Extension {
        time_steps: timeline.time_steps,
        weight_steps: timeline.weight_steps,
        tasks: profile.tasks.iter().map(tasks::encode).collect(),
        interpreters,
        scripts,
        missing,
        memory: header.memory.map(|it| proto::Memory {
            heap: it.heap.name().into(),
            is_heap_hidden: it.is_heap_hidden,
            has_exited: it.has_exited,
            slowdown: it.slowdown,
            resident_before: it.resident_before,
            resident_growth: it.resident_growth,
        }),
        version: FINISHED_VERSION,
        target: header.target.clone(),
        frequency: first.frequency,
        lost: first.lost,
        more_events: profile.events[1..].iter().map(encode_event).collect(),
        cpus: usage.cpus,
        busy_cpus: usage.busy,
        stolen_cpus: usage.stolen,
        call_graph: header.call_graph.map(CallGraph::name).unwrap_or_default().to_owned(),
        cpu_speed: header.cpu_speed.unwrap_or(0),
        process_cpus: header.cost.unwrap_or_default().process,
        program_cpus: header.cost.unwrap_or_default().program,
        half_life_nanos: header.half_life.unwrap_or_default().as_nanos() as u64,
        is_unfinished: false,
        is_partial: header.is_partial,
        failed_at_once: header.failed_at_once,
        with_idle: header.with_idle,
        slice_ends: profile.slices.iter().map(|slice| slice.time.end.as_nanos() as u64).collect(),
        biases: modules().filter_map(|(id, module)| Some((id, module.bias?))).collect(),
        embedded_code: embedded_code.collect(),
        is_exact: first.is_exact,
        kernel_mappings: modules()
            .filter(|(_, module)| module.is_kernel)
            .map(|(id, _)| id)
            .collect(),
        function_starts: profile.functions[written.functions..]
            .iter()
            .map(|function| function.start)
            .collect(),
    }
}

fn encode_event(event: &Event) -> proto::Event {
    proto::Event {
        frequency: if let Some(Rate::Frequency(hertz)) = event.rate { hertz } else { 0 },
        period: event.period().unwrap_or(0),
        is_exact: event.is_exact,
        lost: event.lost_by_cause().map(|(cause, count)| (cause.to_owned(), count)).collect(),
    }
}
