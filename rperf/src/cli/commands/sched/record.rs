//! `rperf sched record`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use log::{info, warn};

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::text::{bytes, count};
use crate::cli::flags::operands::Operands;
use crate::cli::flags::output::Outputs;
use crate::cli::flags::target::{Purpose, TargetArgs};
use crate::cli::output::unwritable;
use crate::cli::session::StopCondition;
use crate::collect::sched::{RING_SIZE, SchedRecorder};

const LARGEST_RING: usize = 1 << 30;

#[derive(clap::Args)]
#[command(mut_arg("cgroup", |cgroup| cgroup.hide(true)))]
pub struct Args {
    #[command(flatten)]
    pub operands: Operands,

    /// Write FILE, in the format of a perf.data; `-` is standard output [default: rperf.data]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The size of each CPU's ring, in pages or like 16M [default: 4M]
    #[arg(short, long, value_name = "SIZE", value_parser = ring_size)]
    mmap_pages: Option<usize>,

    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    if !args.target.cgroup_names().is_empty() {
        return Err(Error::usage("rperf has no `-G` in `sched record`")
            .hint("give its processes to `-p`, or use `rperf hist runq -G NAME`"));
    }
    args.target.check_for_stray_ids(&args.operands)?;
    let mut outputs = Outputs::recording(args.output.as_deref())?;
    let spool = spool_for(outputs.name()).map_err(|cause| unwritable(outputs.name(), &cause))?;
    let duration = args.operands.duration()?;
    let command = args.operands.prepare_command(outputs.streams())?;
    // As in perf, a command only sets the length.
    let is_timed = duration.is_some() || command.is_some();
    let target = args.target.resolve(None, is_timed, Purpose::Sampling)?;
    let (recording, status, failed_at_once) = block_on(async {
        let mut stop_condition = StopCondition::new(duration, command)?;
        let progress = stop_condition.progress("Recording", &target);
        let recorder = SchedRecorder::start(target, args.mmap_pages.unwrap_or(RING_SIZE), spool)?;
        stop_condition.release()?;
        let started = Instant::now();
        let recording = recorder.run_until(stop_condition.end(Duration::ZERO), progress).await;
        let (length, status) = (started.elapsed(), stop_condition.stop().await?);
        Ok((recording?, status, stop_condition.is_failure_at_once(status, length)))
    })?;
    diagnostics::clear_progress();
    outputs.spare_earlier_if(failed_at_once)?;
    let size = outputs.write_bytes(|out: &mut dyn Write| recording.write(out))?;
    let size = size.map(|size| format!("{}, ", bytes(size))).unwrap_or_default();
    info!("Wrote {} ({size}{} events)", outputs.name().display(), count(recording.samples));
    if recording.lost > 0 {
        warn!(
            "{} events were lost, since a ring was full; a larger `-m` may help",
            count(recording.lost)
        );
    }
    Ok(status)
}

/// A file with no name. It is on the disk of the output, since `/tmp` may be in memory.
fn spool_for(output: &Path) -> io::Result<File> {
    let is_stream = output == Path::new("-") || output.exists() && !output.is_file();
    let folder = Path::new(".").join(output).with_file_name("");
    (!is_stream)
        .then(|| tempfile::tempfile_in(folder).ok())
        .flatten()
        .map_or_else(tempfile::tempfile, Ok)
}

/// As in perf, it is rounded up to a power of two.
fn ring_size(text: &str) -> std::result::Result<usize, &'static str> {
    let units = [
        ("B", 1),
        ("K", 1 << 10),
        ("M", 1 << 20),
        ("G", 1 << 30),
        ("", procfs::page_size() as usize),
    ];
    let size = units.into_iter().find_map(|(suffix, unit)| {
        text.to_ascii_uppercase().strip_suffix(suffix)?.parse::<usize>().ok()?.checked_mul(unit)
    });
    let size = size.filter(|size| (1..=LARGEST_RING).contains(size));
    size.map(usize::next_power_of_two)
        .ok_or("give a number of pages, or a size such as 16M, up to 1G")
}
