//! The Firefox Profiler's processed JSON.

mod frames;
mod markers;

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use fxprof_processed_profile::{
    self as firefox, CategoryColor, CpuDelta, MarkerTiming, ProcessHandle, ThreadHandle, Timestamp,
    WeightType,
};
use serde_json::Value;

use self::frames::FrameTable;
use self::markers::WaitMarker;
use super::header;
use crate::base::units::Pid;
use crate::model::profile::{Profile, Thread};
use crate::model::query::moments::Moment;
use crate::model::query::processes::{ProcessKey, ProcessTree};
use crate::model::query::summary::{SampleKey, Summary};

struct Tracks<'a> {
    out: firefox::Profile,
    tree: ProcessTree<'a>,
    processes: HashMap<ProcessKey, ProcessHandle>,
    threads: HashMap<(ProcessKey, Pid), ThreadHandle>,
    /// Whether weights are times.
    is_timed: bool,
}

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let (profile, event) = (summary.profile, summary.event);
    let period = event.period().filter(|_| event.is_clock()).map(Duration::from_nanos);
    let mut file = firefox::Profile::new(
        &header::event(summary),
        profile.header.started.unwrap_or(SystemTime::UNIX_EPOCH).into(),
        period.unwrap_or(Duration::from_millis(1)).into(),
    );
    file.set_symbolicated(true);
    let (mut frames, waits) =
        (FrameTable::new(profile, &mut file), file.add_category("Wait", CategoryColor::LightBlue));
    // Waits have lengths of their own, so then every sample is weighed by its time.
    let ((processes, threads), is_timed) = (Default::default(), summary.has_waits());
    let mut tracks =
        Tracks { out: file, tree: ProcessTree::of(summary), processes, threads, is_timed };
    // The library takes weights of 32 bits, which hold neither gigabytes nor parts of a millisecond. So it
    // gets each weight's index.
    let mut weights = Vec::new();
    for moment in profile.moments().iter().filter(|it| it.sample.event == summary.event_id) {
        let (sample, thread) = (&moment.sample, &profile[moment.sample.thread]);
        let track = tracks.thread(summary, thread, moment);
        let stack = frames.stack(&mut tracks.out, track, sample.stack);
        let wait = thread
            .is_waiting()
            .then(|| WaitMarker::new(&mut tracks.out, waits, summary, &SampleKey::of(sample)));
        let stack =
            wait.as_ref().map(|wait| wait.end_stack(&mut tracks.out, track, stack)).or(stack);
        let weight: Value = match (is_timed, event.is_clock()) {
            (true, _) => (sample.weight as f64 / 1e6).into(),
            (false, true) => sample.count.into(),
            (false, false) => sample.weight.into(),
        };
        let is_on_cpu = event.is_clock() && !thread.is_waiting();
        let cpu = CpuDelta::from_nanos(if is_on_cpu { sample.weight } else { 0 });
        tracks.out.add_sample(
            track,
            timestamp(moment.time),
            stack,
            cpu,
            i32::try_from(weights.len()).map_err(io::Error::other)?,
        );
        weights.push(weight);
        if let Some(wait) = wait.filter(|_| sample.offset.is_some()) {
            let time = MarkerTiming::Interval(timestamp(moment.time), timestamp(moment.end()));
            let marker = tracks.out.add_marker(track, time, wait);
            tracks.out.set_marker_stack(track, marker, stack);
        }
    }
    let mut file = serde_json::to_value(tracks.out)?;
    for thread in file["threads"].as_array_mut().into_iter().flatten() {
        frames.add_lines(thread);
        for weight in thread["samples"]["weight"].as_array_mut().into_iter().flatten() {
            *weight = weights[weight.as_u64().unwrap_or_default() as usize].take();
        }
    }
    serde_json::to_writer(&mut *out, &file)?;
    writeln!(out)
}

fn timestamp(time: Duration) -> Timestamp {
    Timestamp::from_nanos_since_reference(time.as_nanos() as u64)
}

impl Tracks<'_> {
    /// The track of a sample's thread, which is added if it is new.
    fn thread(&mut self, summary: &Summary, thread: &Thread, moment: &Moment) -> ThreadHandle {
        let (profile, out): (&Profile, _) = (summary.profile, &mut self.out);
        let key = self.tree.key_of(profile, &profile.slices[moment.slice], &moment.sample);
        let known = key.1.map(|index| &self.tree.processes[index]);
        let process = *self.processes.entry(key).or_insert_with(|| {
            let name = self.tree.name_of(summary, key);
            let start = known.map(|it| it.life.start).unwrap_or_default();
            let process = out.add_process(name, thread.pid.0, timestamp(start));
            if let Some(known) = known.filter(|it| it.has_ended) {
                out.set_process_end_time(process, timestamp(known.life.end));
            }
            process
        });
        *self.threads.entry((key, thread.tid)).or_insert_with(|| {
            let task = known.and_then(|it| it.threads.iter().find(|task| task.tid == thread.tid));
            let start = task.and_then(|task| task.start).unwrap_or_default();
            let track =
                out.add_thread(process, thread.tid.0, timestamp(start), thread.tid == thread.pid);
            out.set_thread_name(track, task.map_or(&thread.comm, |task| task.name()));
            task.and_then(|task| task.end)
                .into_iter()
                .for_each(|end| out.set_thread_end_time(track, timestamp(end)));
            out.set_thread_show_markers_in_timeline(track, self.is_timed);
            let kind = match (self.is_timed, summary.event.is_size()) {
                (true, _) => WeightType::TracingMs,
                (false, true) => WeightType::Bytes,
                (false, false) => WeightType::Samples,
            };
            out.set_thread_samples_weight_type(track, kind);
            track
        })
    }
}
