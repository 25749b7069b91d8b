//! The program that runs on every overflow of a sampling event.

mod calibration;

use aya_ebpf::EbpfContext;
use aya_ebpf::bindings::{bpf_perf_event_data, bpf_perf_event_value};
use aya_ebpf::helpers::generated::{bpf_get_smp_processor_id, bpf_perf_prog_read_value};
use aya_ebpf::macros::perf_event;
use aya_ebpf::programs::PerfEventContext;
use aya_log_ebpf::warn;
use rperf_common::config::mode;
use rperf_common::counts::{CpuState, sampled_state};
use rperf_common::stream::{MAX_STREAMS, StreamState, hit};

use crate::describe::{self, SCRATCH, Site};
use crate::helper::clock;
use crate::kernel::task::{self, KernelTask};
use crate::maps::CPUS;
use crate::ring::CpuRing;
use crate::runtime;
use crate::runtime::handover::{SAMPLE_TWINS, hand_over};
use crate::table;
use crate::target;
#[cfg(tracing)]
use crate::trace::spans;

/// The object without the tracing programs has no spans.
#[cfg(not(tracing))]
mod spans {
    use rperf_common::record::SpillRecord;

    use crate::ring::{CpuRing, Full};

    pub fn are_wanted() -> bool {
        false
    }

    pub fn excludes_current() -> bool {
        false
    }

    pub fn prepare_sample(_: u32, _: &mut SpillRecord) {}

    pub fn hold_sample(_: &mut SpillRecord, _: bool, _: &mut CpuRing) -> Result<(), Full> {
        Err(Full)
    }
}

/// On a busy CPU the next tick lifts the throttle. In nanoseconds.
const LONGEST_BUSY_THROTTLE: u64 = 20_000_000;

#[perf_event]
pub fn rperf_sample(context: PerfEventContext) -> u32 {
    hand_over(context.as_ptr(), &SAMPLE_TWINS, 0);
    let _ = on_sample::<false>(&context);
    0
}

#[perf_event]
pub fn rperf_sample_twin(context: PerfEventContext) -> u32 {
    let _ = on_sample::<true>(&context);
    0
}

#[inline(always)]
fn on_sample<const HAS_RUNTIMES: bool>(context: &PerfEventContext) -> Option<()> {
    let now = clock::now();
    // SAFETY: both values are this CPU's own, and the kernel does not nest these programs.
    let (cpu, state, scratch) = unsafe {
        let cpu = bpf_get_smp_processor_id();
        (cpu, &mut *CPUS.get_ptr_mut(cpu)?, &mut *SCRATCH.get_ptr_mut(cpu)?)
    };
    // Logged at the next sample: at the failure, the verifier would check the logging code once for
    // each path that leads there.
    if state.ring_full != 0 && core::mem::replace(&mut state.has_logged_loss, 1) == 0 {
        log_full_ring(context, cpu);
    }
    // Read again at each use, so that the verifier need not track the user and kernel cases apart.
    let site = || Site::of(context.as_ptr().cast());
    let mode = if matches!(site(), Site::User(_)) { mode::USER } else { mode::KERNEL };
    let hit =
        if config!(modes) & mode == 0 || !target::includes_current() || spans::excludes_current() {
            hit::OTHER
        } else if task::is_current_idle() {
            hit::IDLE
        } else {
            hit::TARGET
        };
    let counts = if period(context) == config!(standby_period) {
        // User space counts what a thread's own timer has missed.
        state.is_on_standby != 0 && is_due_on_standby(state)
    } else {
        // Reading a precise event's count can drain the PEBS buffer, and this program may run
        // inside such a drain.
        config!(is_precise) != 0 || is_on_time(context, state, hit)
    };
    if !counts || hit == hit::OTHER {
        return None;
    }
    state.samples += 1;
    // With spans, nothing tells whether the target's last turn was within one.
    if hit == hit::TARGET && !spans::are_wanted() {
        state.last_target = KernelTask::current().0;
    }
    if hit == hit::TARGET && config!(clock_period) != 0 {
        calibration::measure(state);
    }
    let count = &mut scratch.sample.count;
    (count.samples, count.weight, count.first, count.last) = (1, weight(context), now, now);
    if spans::are_wanted() {
        spans::prepare_sample(cpu, &mut scratch.sample);
    }
    let mut ring = CpuRing::new(context.as_ptr());
    let kept = table::in_sequence(state, |state| {
        describe::describe::<HAS_RUNTIMES>(site(), scratch, &mut ring)?;
        if scratch.sample.count.key.kernel_leaf != 0 {
            scratch.sample.count.key.state = sampled_state(KernelTask::current().flags());
        }
        if HAS_RUNTIMES {
            runtime::jit::walk(cpu, scratch, &mut ring)?;
            runtime::describe(cpu, scratch, &mut ring);
        }
        let is_deferred = describe::defer_to_user_space(state, scratch, &mut ring);
        if spans::are_wanted() {
            return spans::hold_sample(&mut scratch.sample, is_deferred, &mut ring);
        }
        if is_deferred {
            return Ok(());
        }
        describe::count(cpu, state, &mut scratch.sample, &mut ring)
    })?;
    state.crossed += u64::from(ring.used);
    state.spent += clock::now().wrapping_sub(now);
    state.ring_full += u64::from(kept.is_err());
    Some(())
}

fn is_due_on_standby(state: &mut CpuState) -> bool {
    state.standby_time += config!(standby_period);
    state.standby_time % config!(clock_period).max(1) < config!(standby_period)
}

#[inline(never)]
fn log_full_ring(context: &PerfEventContext, cpu: u32) {
    warn!(context, "the ring of CPU {} filled up", cpu);
}

/// Counts the samples that this stream has lost since its last one, and says whether this one is on
/// time.
///
/// Samples that were held back (by a paused virtual CPU, interrupts off, a map system call) are the
/// target's if it ran at either end of the gap.
#[inline(never)]
fn is_on_time(context: &PerfEventContext, state: &mut CpuState, hit: u64) -> bool {
    let mut value = bpf_perf_event_value { counter: 0, enabled: 0, running: 0 };
    let size = size_of_val(&value) as u32;
    // SAFETY: the buffer has the size that the helper is told.
    if unsafe { bpf_perf_prog_read_value(context.as_ptr().cast(), &raw mut value, size) } != 0 {
        return true;
    }
    let (period, is_clock) = (period(context), config!(clock_period) != 0);
    let unthrottled = if is_clock { value.enabled } else { value.counter };
    let now = StreamState { count: value.counter, unthrottled, period, hit };
    let index = if is_clock { period as usize % MAX_STREAMS } else { 0 };
    let before = core::mem::replace(&mut state.streams[index], now);
    let gap = before.gap_until(&now, weight(context));

    let missed = gap.skipped + u64::from(gap.is_stale);
    match (before.hit, hit) {
        (hit::TARGET, _) | (_, hit::TARGET) => state.unsampled += missed,
        (_, hit::IDLE) => state.unsampled_idle += missed,
        _ => {}
    }
    if gap.throttled != 0 {
        split_throttled_gap(state, gap.throttled, period, [before.hit, hit]);
    }
    !gap.is_stale
}

/// Splits a throttled gap between the task that ran before it and the task that runs now.
#[inline(never)]
fn split_throttled_gap(
    state: &mut CpuState,
    throttled: u64,
    period: u64,
    [before, after]: [u64; 2],
) {
    let task = KernelTask::current();
    let in_samples = |time: u64| throttled.min((time + period / 2) / period.max(1));
    let run = task.last_run();
    // The scheduler does not time the idle task.
    let later = if task.is_idle() {
        throttled - in_samples(LONGEST_BUSY_THROTTLE) / 2
    } else {
        in_samples(run.end - run.start)
    };
    // A task that ticks wake is often at both ends of the gap, while the target ran in between.
    if before == hit::OTHER && after == hit::OTHER && !task.is_idle() {
        let between = KernelTask(state.last_target).last_run();
        let start = between.start.max(run.end.saturating_sub(throttled * period));
        if between.end <= run.start {
            state.unsampled += in_samples(between.end.saturating_sub(start));
        }
    }
    // The kernel also throttles a CPU that is idle for long, until some task wakes there.
    let most = if before == hit::IDLE { u64::MAX } else { LONGEST_BUSY_THROTTLE / period.max(1) };
    for (hit, samples) in [(before, most.min(throttled - later)), (after, later)] {
        match hit {
            hit::TARGET => state.unsampled += samples,
            hit::IDLE => state.unsampled_idle += samples,
            _ => {}
        }
    }
}

fn weight(context: &PerfEventContext) -> u64 {
    match config!(clock_period) {
        0 => period(context),
        period => period,
    }
}

fn period(context: &PerfEventContext) -> u64 {
    // SAFETY: this is the type of a `perf_event` program's context.
    unsafe { (*context.as_ptr().cast::<bpf_perf_event_data>()).sample_period }
}
