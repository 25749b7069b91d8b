//! A trace while it runs: bare, or within a capture if it takes stacks.

use std::future::Future;
use std::pin::pin;
use std::time::Duration;

use log::debug;

use super::bpf::program::Program;
use super::bpf::tracer::Tracer;
use super::bpf::{Bpf, members};
use super::{Capture, Sampling};
use crate::base::error::{Context, Result};
use crate::base::units::{Pid, Timestamp};
use crate::collect::trace::Trace;
use crate::measure::target::Target;
use crate::os::descriptors;
use crate::symbol::{Detail, Search, Symbolizer};

/// How often a bare trace's target is checked.
const TICK: Duration = Duration::from_millis(100);

pub enum Tracing {
    Bare { target: Target, tracer: Box<Tracer>, program: Box<Program> },
    WithStacks(Box<Capture<Bpf>>, Box<Symbolizer>),
}

/// Attaches a trace that takes no stacks, and so needs no capture.
pub fn attach_bare(
    target: &mut Target,
    launched: Option<Pid>,
    sampling: &Sampling,
    trace: &Trace,
) -> Result<(Program, Tracer)> {
    descriptors::raise_limit().cannot("raise the limit on open files")?;
    let mut program = Program::load(target, launched, sampling, false)?;
    members::enrol(&mut target.scope, launched, &mut program)?;
    let tracer = Tracer::attach(trace, target, &mut program)?;
    Ok((program, tracer))
}

impl Tracing {
    /// Attaches the trace of `sampling`, which counts nothing yet.
    pub fn attach(mut target: Target, launched: Option<Pid>, sampling: Sampling) -> Result<Self> {
        if let Some(trace) = sampling.trace.as_ref().filter(|_| !sampling.takes_stacks()) {
            let (program, tracer) = attach_bare(&mut target, launched, &sampling, trace)?;
            return Ok(Self::Bare { target, tracer: tracer.into(), program: program.into() });
        }
        let (symbolizer, prefetch) = Symbolizer::start(Some(Detail::Symbols), Search::default())?;
        let capture = Capture::prepare(target, launched, sampling, prefetch, Bpf::open)?;
        Ok(Self::WithStacks(capture.into(), symbolizer.into()))
    }

    pub fn program(&self) -> &Program {
        match self {
            Self::Bare { program, .. } => program,
            Self::WithStacks(capture, _) => &capture.engine.program,
        }
    }

    pub fn tracer(&self) -> &Tracer {
        match self {
            Self::Bare { tracer, .. } => tracer,
            Self::WithStacks(capture, _) => {
                capture.engine.tracer.as_ref().expect("it was prepared with a trace")
            }
        }
    }

    /// Gives the time of the start.
    pub fn start(&mut self) -> Result<Timestamp> {
        let now = Timestamp::now();
        match self {
            Self::Bare { tracer, .. } => tracer.start(now),
            Self::WithStacks(capture, _) => capture.start()?,
        }
        debug!("tracing");
        Ok(now)
    }

    /// Runs until `pause` is ready or the target has gone, and says whether it has gone.
    pub async fn run_until(&mut self, pause: impl Future) -> bool {
        match self {
            Self::WithStacks(capture, _) => {
                capture.run_until(pause, drop).await || capture.catch_up()
            }
            Self::Bare { target, .. } => {
                let mut pause = pin!(pause);
                loop {
                    let has_paused = tokio::time::timeout(TICK, &mut pause).await.is_ok();
                    let has_gone = target.scope.has_ended();
                    if has_paused || has_gone {
                        return has_gone;
                    }
                }
            }
        }
    }

    pub fn stop(&mut self) -> Result<()> {
        match self {
            Self::Bare { tracer, .. } => tracer.stop(),
            Self::WithStacks(capture, _) => capture.stop()?,
        }
        Ok(())
    }
}
