//! Reads a profile's samples, one at a time.

use std::time::Duration;

use prost::encoding::{DecodeContext, decode_key, message, skip_field};
use prost::{DecodeError, Message};

use super::proto;
use crate::base::units::{Cpu, Pid};
use crate::model::profile::PackedCpu;

/// Decodes the next sample of the profile in `rest`, and says whether there was one.
pub fn next(rest: &mut &[u8], sample: &mut proto::Sample) -> Result<bool, DecodeError> {
    while !rest.is_empty() {
        let (field, kind) = decode_key(rest)?;
        if field == proto::SAMPLE {
            sample.clear();
            return message::merge(kind, sample, rest, DecodeContext::default()).map(|()| true);
        }
        skip_field(kind, field, rest, DecodeContext::default())?;
    }
    Ok(false)
}

/// The labels that describe a thread. A text is an index into the profile's strings.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ThreadLabels {
    pub pid: Option<Pid>,
    pub tid: Option<Pid>,
    pub comm: i64,
    pub process: Option<i64>,
    pub cgroup: Option<i64>,
    pub pod: Option<i64>,
    pub cmdline: Option<i64>,
    pub state: i64,
    pub waker: Option<i64>,
    pub waker_ids: [u32; 2],
    pub waker_site: i64,
    pub waker_stack: i64,
}

#[derive(Default)]
pub struct SampleLabels {
    pub thread: ThreadLabels,
    pub cpu: Option<PackedCpu>,
    pub time: Duration,
}

impl SampleLabels {
    /// `None` if a key is not among the `strings`.
    pub fn of(sample: &proto::Sample, strings: &[Vec<u8>]) -> Option<Self> {
        let mut labels = Self::default();
        for label in &sample.label {
            let id = label.number.try_into().unwrap_or(0);
            match &strings.get(usize::try_from(label.key).ok()?)?[..] {
                b"comm" => labels.thread.comm = label.text,
                b"process" => labels.thread.process = Some(label.text),
                b"cgroup" => labels.thread.cgroup = Some(label.text),
                b"pod" => labels.thread.pod = Some(label.text),
                b"cmdline" => labels.thread.cmdline = Some(label.text),
                b"state" => labels.thread.state = label.text,
                b"waker" => labels.thread.waker = Some(label.text),
                b"waker_pid" => labels.thread.waker_ids[0] = id,
                b"waker_tid" => labels.thread.waker_ids[1] = id,
                b"waker_site" => labels.thread.waker_site = label.text,
                b"waker_stack" => labels.thread.waker_stack = label.text,
                b"pid" => labels.thread.pid = Some(Pid(id)),
                b"tid" => labels.thread.tid = Some(Pid(id)),
                b"cpu" if label.text == 0 => labels.cpu = PackedCpu::of(Cpu(id)),
                b"slice" => {
                    labels.time = Duration::from_nanos(label.number.try_into().unwrap_or(0));
                }
                _ => {}
            }
        }
        Some(labels)
    }
}
