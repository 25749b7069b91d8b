//! Reads the scheduler's events from a `perf.data`.

use std::io;
use std::ops::ControlFlow;

use linux_perf_data::linux_perf_event_reader::{EventRecord, PerfEventType, RawData, SampleRecord};
use log::warn;

use super::records::{PerfRecord, PerfRecords};
use crate::base::text::count;
use crate::base::units::{Cpu, Pid};
use crate::model::format::tracing_data::{self, RecordedField, TracepointFormat};
use crate::model::sched::replay::{Replay, Step};
use crate::model::sched::tasks::SchedTasks;
use crate::model::sched::{NamedTask, RUNNABLE, SchedEvent, SchedEventKind};

/// The kernel's own limit.
const MOST_CPUS: u32 = 8192;

/// The fields of a task's id and of its name.
#[derive(Clone, Copy)]
struct TaskFields(RecordedField, RecordedField);

enum Tracepoint {
    /// `states` has the letter of each bit of the state.
    Switch {
        prev: TaskFields,
        state: RecordedField,
        states: Vec<(u64, char)>,
        next: TaskFields,
    },
    Wakeup(TaskFields),
    Runtime(TaskFields, RecordedField),
    Migration(TaskFields, RecordedField, RecordedField),
    Fork(TaskFields),
}

pub enum SchedRecord {
    Step(Step),
    Lost { time: u64, count: u64, cpu: Option<Cpu> },
}

pub struct SchedReader<'a> {
    records: PerfRecords<'a>,
    /// For each event that is of use, the field of the running task and the other fields.
    tracepoints: Vec<Option<(RecordedField, Tracepoint)>>,
}

impl<'a> SchedReader<'a> {
    /// `None` if it has no switches.
    pub fn new(records: PerfRecords<'a>) -> io::Result<Option<Self>> {
        let ids = records.file.event_attributes().iter().map(|event| match event.attr.type_ {
            PerfEventType::Tracepoint(id) => Some(id),
            _ => None,
        });
        let ids: Vec<Option<u64>> = ids.collect();
        let formats = match tracing_data::read(&records.tracing_data, "sched") {
            Some(formats) => formats,
            None if ids.iter().all(Option::is_none) => return Ok(None),
            None => {
                let cause = "it lacks the formats of its tracepoints, which come at its end";
                return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
            }
        };
        let formats: foldhash::HashMap<u64, &TracepointFormat> =
            formats.iter().map(|it| (it.id, it)).collect();
        let formats: Vec<Option<&TracepointFormat>> =
            ids.iter().map(|&id| formats.get(&id?).copied()).collect();
        let has = |name: &str| formats.iter().flatten().any(|format| format.name == name);
        // Both tell of each wake-up. The first does so at its start, and on the waker's CPU.
        let wakeup = if has("sched_waking") { "sched_waking" } else { "sched_wakeup" };
        // An event that was asked for twice must count once.
        let mut seen = foldhash::HashSet::default();
        let tracepoints = formats.iter().map(|format| {
            let format = format.filter(|it| seen.insert(it.id))?;
            Some((format.field("common_pid")?, Tracepoint::of(format, wakeup)?))
        });
        let tracepoints: Vec<_> = tracepoints.collect();
        if !tracepoints.iter().flatten().any(|(_, it)| matches!(it, Tracepoint::Switch { .. })) {
            return Ok(None);
        }
        for (name, lack) in
            [(wakeup, "the delays after wake-ups"), ("sched_stat_runtime", "`latency`'s runtimes")]
        {
            if !has(name) {
                warn!("the recording has no sched:{name}, so {lack} are missing");
            }
        }
        Ok(Some(Self { records, tracepoints }))
    }

    /// The number of the machine's CPUs.
    pub fn cpus(&self) -> usize {
        let known = self.records.file.nr_cpus().ok().flatten();
        known.map_or(1, |it| it.nr_cpus_available.min(MOST_CPUS)) as usize
    }

    /// Visits the events in time order, until `visit` fails. Then it warns of what is missing.
    pub fn read(
        mut self,
        mut visit: impl FnMut(&SchedTasks, SchedRecord) -> io::Result<()>,
    ) -> io::Result<SchedTasks> {
        let (mut replay, mut result) = (Replay::default(), Ok(()));
        let (mut latest, mut unreadable) = (0, 0);
        self.records.read(|record| {
            let item = match record {
                PerfRecord::Sample { event, sample, .. } => {
                    self.tracepoints[event].as_ref().and_then(|(current, tracepoint)| {
                        let raw = sample.raw.as_ref().map(RawData::as_slice).unwrap_or_default();
                        let event = tracepoint.event(*current, sample, &raw);
                        unreadable += u64::from(event.is_none());
                        latest = sample.timestamp.unwrap_or(latest);
                        replay.step(&event?).map(SchedRecord::Step)
                    })
                }
                PerfRecord::Lost { count, time, cpu } => {
                    let (time, cpu) = (time.unwrap_or(latest), cpu.map(Cpu));
                    replay.lose(time, cpu);
                    Some(SchedRecord::Lost { time, count, cpu })
                }
                PerfRecord::Sideband { record, time, .. } => {
                    describe(&mut replay.tasks, record, time);
                    None
                }
                PerfRecord::Targets(threads) => {
                    replay.tasks.add_targets(threads);
                    None
                }
            };
            result = item.map_or(Ok(()), |item| visit(&replay.tasks, item));
            if result.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        result?;
        warn_of_gaps(&replay, self.records.lost, unreadable);
        Ok(replay.tasks)
    }
}

fn warn_of_gaps(replay: &Replay, lost: u64, unreadable: u64) {
    if lost > 0 {
        warn!(
            "{} events were lost, so totals are too low and the waits around a loss are unsure; \
             record with a larger `-m`",
            count(lost)
        );
    } else if replay.broken > 0 {
        warn!(
            "the recording lacks the switch that began {} of the turns on a CPU, so their times are \
             left out",
            count(replay.broken)
        );
    }
    if unreadable > 0 {
        warn!(
            "{} events lack their time, their CPU or a field, and are left out",
            count(unreadable)
        );
    }
    if replay.tasks.is_in_namespace {
        warn!("it was recorded in a pid namespace: these are the host's ids, of threads only");
    }
}

fn describe(tasks: &mut SchedTasks, record: &EventRecord, time: Option<u64>) {
    let id = |number: i32| Pid(number.cast_unsigned());
    match record {
        EventRecord::Comm(it) => {
            tasks.see_name(id(it.pid), id(it.tid), &String::from_utf8_lossy(&it.name.as_slice()));
        }
        // What was there before the recording has no time.
        EventRecord::Fork(it) => {
            tasks.see_start(id(it.pid), id(it.tid), id(it.ptid), time > Some(0));
        }
        _ => {}
    }
}

impl Tracepoint {
    fn of(format: &TracepointFormat, wakeup: &str) -> Option<Self> {
        let field = |name: &str| format.field(name);
        let task = |role: &str| {
            Some(TaskFields(field(&format!("{role}pid"))?, field(&format!("{role}comm"))?))
        };
        Some(match &*format.name {
            "sched_switch" => Self::Switch {
                prev: task("prev_")?,
                state: field("prev_state")?,
                states: states(&format.print),
                next: task("next_")?,
            },
            "sched_stat_runtime" => Self::Runtime(task("")?, field("runtime")?),
            "sched_migrate_task" => {
                Self::Migration(task("")?, field("orig_cpu")?, field("dest_cpu")?)
            }
            "sched_process_fork" => Self::Fork(task("child_")?),
            name if name == wakeup || name == "sched_wakeup_new" => Self::Wakeup(task("")?),
            _ => return None,
        })
    }

    fn event<'a>(
        &self,
        current: RecordedField,
        sample: &SampleRecord,
        raw: &'a [u8],
    ) -> Option<SchedEvent<'a>> {
        let small = |field: RecordedField| field.number(raw).map(|it| it as u32);
        let task = |TaskFields(tid, comm)| {
            Some(NamedTask { tid: Pid(small(tid)?), comm: comm.text(raw)? })
        };
        let kind = match *self {
            Self::Switch { prev, state, ref states, next } => {
                let bits = state.number(raw)?;
                let state =
                    states.iter().find(|(bit, _)| bits & bit != 0).map_or(RUNNABLE, |it| it.1);
                SchedEventKind::Switch { prev: task(prev)?, state, next: task(next)? }
            }
            Self::Wakeup(woken) => SchedEventKind::Wakeup(task(woken)?),
            Self::Runtime(own, length) => SchedEventKind::Runtime(task(own)?, length.number(raw)?),
            Self::Migration(own, from, to) => SchedEventKind::Migration {
                task: task(own)?,
                from: Cpu(small(from)?),
                to: Cpu(small(to)?),
            },
            Self::Fork(child) => SchedEventKind::Fork(task(child)?),
        };
        Some(SchedEvent {
            time: sample.timestamp?,
            cpu: Cpu(sample.cpu?),
            current: Pid(small(current)?),
            current_here: sample.tid.and_then(|tid| u32::try_from(tid).ok()).map(Pid),
            kind,
        })
    }
}

/// The bits differ between kernels, whose recipe lists them like `{ 0x01, "S" }`.
fn states(print: &str) -> Vec<(u64, char)> {
    let pairs = print.split('{').skip(1).take(64).filter_map(|pair| {
        let (bit, letter) = pair.split_once(',')?;
        let bit = match bit.trim().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => bit.trim().parse(),
        };
        let letter = letter.trim_start().strip_prefix('"')?.chars().next();
        bit.ok().zip(letter.filter(char::is_ascii_alphabetic))
    });
    let pairs: Vec<(u64, char)> = pairs.collect();
    // These two have never moved.
    if pairs.is_empty() { vec![(1, 'S'), (2, 'D'), (0xfc, '?')] } else { pairs }
}
