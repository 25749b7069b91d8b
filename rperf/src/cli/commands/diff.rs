//! `rperf diff`.

use std::io::Write;
use std::path::PathBuf;

use clap::ValueEnum;
use log::warn;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::cli::flags::filters::FilterArgs;
use crate::cli::flags::output::Outputs;
use crate::cli::flags::search::SearchArgs;
use crate::cli::flags::time_range::TimeRange;
use crate::cli::flags::{default_input, input, rows};
use crate::model::format::folded::SIDES;
use crate::model::profile::{EventId, Profile, names};
use crate::model::query::diff::Diff;
use crate::model::query::summary::{Summary, View};
use crate::view::{self, Format};

/// As for `diff` and `cmp`: 1 means that the files differ, and 2 an error.
const GREW: u8 = 1;
const TROUBLE: u8 = 2;
const CANNOT_TELL: u8 = 3;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rperf diff                                the last two recordings here
  rperf diff old.data new.data --fail-above 10
  rperf diff --output change.html           a flame graph of the change")]
// As in perf, `-c` is not `--comms` here.
#[command(mut_args = |arg| match arg.get_id().as_str() {
    "comms" => arg.short('C'),
    "dsos" => arg.short('d'),
    "symbols" => arg.short('S'),
    _ => arg,
})]
pub struct Args {
    /// The earlier recording, or folded stacks with the weights of both [default: rperf.data.old, or
    /// else perf.data.old]
    old: Option<PathBuf>,

    /// The later one [default: rperf.data, or else perf.data]
    new: Option<PathBuf>,

    /// Exit with 1 if the total, or a function with at least 1% of it, grew by more than PERCENT
    /// and beyond noise. Exit with 3 if noise or a change of CPU speed could hide such growth
    #[arg(long, value_name = "PERCENT", value_parser = rows::percent)]
    fail_above: Option<f64>,

    /// The event to compare [default: the first that both have]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,

    /// Write FILE, such as diff.html or diff.svg; `-` is standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The format of FILE, or else of standard output: text, json, html or svg [default: by FILE's
    /// extension]
    #[arg(long, ignore_case = true, hide_possible_values = true)]
    format: Option<Format>,

    /// perf's flag for the column to sort by, which is easily taken for `--output`
    #[arg(short, long, hide = true)]
    order: Option<String>,

    /// Print no warnings, and not the files' names
    #[arg(short, long)]
    quiet: bool,

    /// Log what rperf is doing
    #[arg(short, long)]
    verbose: bool,

    /// Only this time of both, as in `report`, or with OLD:NEW a time of each
    #[arg(long, value_name = "FROM,TO", value_parser = times, allow_hyphen_values = true)]
    time: Option<[TimeRange; 2]>,

    #[command(flatten)]
    filters: FilterArgs,

    #[command(flatten)]
    percentage: rows::PercentageArg,

    #[command(flatten)]
    native: rows::NativeArg,

    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    compare(args).map_err(|error| error.status(TROUBLE))
}

fn compare(args: &Args) -> Result<u8> {
    let (outputs, search) = (args.outputs()?, args.search.resolve()?);
    let paths = default_input::pair(args.old.as_deref(), args.new.as_deref());
    outputs.spare_inputs(&paths)?;
    let open = |side: usize| {
        input::open_part(&paths[side], args.time.as_ref().map(|it| &it[side]), &search)
    };
    let (first, time) = open(0)?;
    let (mut profiles, times) =
        if args.new.is_none() && first.events.iter().map(|it| &it.name).eq(SIDES) {
            ([0, 1].map(|side| side_of(first.clone(), EventId(side))), [time.clone(), time])
        } else {
            let (second, later_time) = open(1)?;
            ([first, second], [time, later_time])
        };
    for profile in &mut profiles {
        args.native.apply(profile);
    }
    if let Some(name) = &args.event {
        profiles.iter_mut().try_for_each(|profile| input::choose_event(profile, name))?;
    }
    names::agree_on_overloads(&mut profiles.each_mut());
    let (mut views, events) = (Vec::new(), common_event(&profiles)?);
    if (0..2).any(|side| profiles[side].samples().all(|it| it.event != events[side])) {
        return Err(Error::new("cannot compare them: one has no samples").hint("record it again"));
    }
    for (profile, time) in profiles.iter_mut().zip(&times) {
        let view = args.filters.apply(profile, time.as_ref())?;
        outputs.narrow(profile, &view.filter, None);
        views.push(View { is_relative: args.percentage.is_relative(), ..view });
    }
    let [old, new] = [0, 1].map(|side| Summary::of(&profiles[side], &views[side], events[side]));
    // A mistyped name must not pass `--fail-above`.
    if let Some(empty) = [&old, &new].into_iter().find(|it| it.shown.is_empty()) {
        return Err(Error::new("cannot compare them: the filters leave one with no samples")
            .hint(input::why_empty(empty.profile)));
    }
    // The text of `perf script` has no rate either, but lists each thread's samples.
    let lacks_counts = |it: &&Summary| {
        let has_threads = it.profile.threads.iter().any(|it| it.tid.0 != 0 || !it.comm.is_empty());
        it.event.rate.is_none() && it.event.lost.is_none() && !has_threads
    };
    if [&old, &new].iter().any(lacks_counts) {
        warn!("a file has weights but no sample counts, so the noise is only a guess");
    }
    if old.is_partial() != new.is_partial() {
        warn!("one recording was cut down by a filter or `--time`, and the other was not");
    }
    let diff = Diff::new([&old, &new]);
    let write = |format: Format, out: &mut dyn Write| {
        format.diff_writer().expect("the formats were checked")([&old, &new], &diff, out)
    };
    outputs.write_with(write, |out| write(outputs.stdout, out))?;
    Ok(args.fail_above.map_or(0, |percent| judge(&diff, percent)))
}

impl Args {
    fn outputs(&self) -> Result<Outputs> {
        // The first column of changes is the only one.
        if let Some(word) = self.order.as_ref().filter(|word| *word != "1") {
            return Err(Error::usage("as in perf, `-o` of `diff` is `--order`, which rperf lacks")
                .hint(format!("to write a file, give `--output {word}`")));
        }
        let outputs = Outputs::new(self.output.as_deref(), self.format, None)?;
        if outputs.formats().any(|format| format.diff_writer().is_none()) {
            let able = Format::value_variants().iter().filter(|it| it.diff_writer().is_some());
            let names = able.filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
            let names = names.collect::<Vec<_>>().join(", ");
            return Err(Error::usage("a comparison cannot be written in that format")
                .hint(format!("choose one of {names}, by `--format` or by the file's extension")));
        }
        Ok(outputs)
    }
}

/// A time of day has colons too, so each one is tried.
fn times(text: &str) -> std::result::Result<[TimeRange; 2], &'static str> {
    let of_each = |(at, _)| Some([text[..at].parse().ok()?, text[at + 1..].parse().ok()?]);
    let of_both = text.parse().map(|time: TimeRange| [time.clone(), time]);
    of_both.or_else(|forms| text.match_indices(':').find_map(of_each).ok_or(forms))
}

fn judge(diff: &Diff, percent: f64) -> u8 {
    let mut status = 0;
    for change in diff.regressions(percent) {
        match change.growth() {
            f64::INFINITY => warn!("{} is new, with {:.1}%", change.name, change.shares[1]),
            growth => warn!("{} grew by {growth:.1}%", change.name),
        }
        status = GREW;
    }
    let Some((change, growth)) = diff.doubts(percent).next().filter(|_| status == 0) else {
        return status;
    };
    let doubt = format!("cannot tell: {} may have grown by {growth:.1}%", change.name);
    if let Some(slowdown) = diff.notable_slowdown() {
        warn!("{doubt}; {}, which could hide that", view::diff::describe_slowdown(slowdown));
        diagnostics::hint(
            "record both again while the machine is quiet, or with `-e instructions`",
        );
    } else {
        warn!("{doubt}, which is too near the noise");
        diagnostics::hint("record both again for longer, or with a higher `-F`");
    }
    CANNOT_TELL
}

/// One side of folded stacks that have two weights.
fn side_of(mut both: Profile, side: EventId) -> Profile {
    both.choose_event(side);
    both.events[0].name = "samples".into();
    both
}

fn common_event([old, new]: &[Profile; 2]) -> Result<[EventId; 2]> {
    let found = (0..).zip(&new.events).find_map(|(id, event)| {
        Some([EventId(old.events.iter().position(|it| it.is_same(event))? as u16), EventId(id)])
    });
    found.ok_or_else(|| {
        let [old, new] = [old, new].map(|profile| &profile.events[0].name);
        Error::new(format!("cannot compare recordings of different events: {old} and {new}"))
            .hint("record both with the same `-e`, `--wall` or `--off-cpu`")
    })
}
