//! `rperf report`.

use clap::ValueEnum;

use super::input::{self, InputArgs};
use super::output::FormatArgs;
use crate::diagnostics;
use crate::error::Result;
use crate::profile::Profile;
use crate::profile::query::{Summary, View};
use crate::profile::rows::Key;
use crate::profile::tree::Order;
use crate::render::{Figure, Format, Graph, Layout, Shape};

const EXAMPLES: &str = "\
Examples:
  rperf report                              the last recording here
  rperf report --sort dso,srcline           by library and line
  rperf report -g --no-children             with the paths that lead to each function
  rperf report --time 2,3 -o out.folded     one second, for a flame graph";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// What a row is: any of comm, pid, tid, cpu, dso, symbol, srcline, srcfile, cgroup, cmdline and state
    /// [default: comm,dso,symbol]
    #[arg(short, long, value_name = "KEYS", value_parser = keys)]
    sort: Option<Keys>,

    /// Rank rows by their total, callees included
    #[arg(long, overrides_with = "no_children")]
    children: bool,

    /// Show only what functions cost by themselves
    #[arg(long, overrides_with = "children")]
    no_children: bool,

    /// Show each row's callees or callers: `graph`, `fractal`, `flat`, `folded` or `none`; the
    /// least percent; `caller` or `callee`; `percent`, `period` or `count` [default: graph,0.5,caller]
    #[arg(short = 'g', long, value_name = "SHAPE,...", value_parser = graph)]
    #[arg(num_args = 0..=1, default_missing_value = "graph")]
    call_graph: Option<Trees>,

    /// perf's short way to say `-g caller`
    #[arg(short = 'G', long, hide = true)]
    inverted: bool,

    /// Show each row's number of samples
    #[arg(short = 'n', long)]
    show_nr_samples: bool,

    /// Leave out the rows below this percent
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    percent_limit: f64,

    /// Whether 100% is all samples, or those that the filters leave
    #[arg(long, value_name = "OF", default_value = "absolute", ignore_case = true)]
    percentage: Percentage,

    /// Part the columns by SEP, and pad none
    #[arg(short = 't', long, value_name = "SEP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,

    /// Print every row, even on a terminal
    #[arg(long, alias = "stdio2")]
    stdio: bool,

    /// Also tell when it was recorded, and how
    #[arg(long)]
    header: bool,

    /// Print that, and no rows
    #[arg(long)]
    header_only: bool,

    /// Print only the rows
    #[arg(short, long)]
    quiet: bool,

    /// Tell of rperf's own work
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    output: FormatArgs,
}

#[derive(Clone)]
struct Keys(Vec<Key>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Trees(Option<Graph>);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Percentage {
    Absolute,
    Relative,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    let outputs = args.output.resolve(None)?;
    let (mut profile, view) = args.input.read(&args.input.search.resolve()?)?;
    // As in perf. The rows with the most samples of their own have little below them.
    let layout = args.layout();
    let shows_callees = layout.graph.is_some_and(|graph| graph.order == Order::Caller);
    let mut view = View {
        keys: args.sort.clone().map_or_else(|| Key::usual(&profile), |keys| keys.0),
        children: (args.children || args.no_children || shows_callees).then_some(!args.no_children),
        percent_limit: if args.header_only { f64::INFINITY } else { args.percent_limit },
        is_relative: args.percentage == Percentage::Relative,
        ..view
    };
    // A file of stacks has no rows to choose among, so it gets only the samples that were asked for.
    if outputs.formats().any(Format::is_of_stacks) {
        profile.retain(view.filter.compile(&profile));
    }
    if let Some(time) = view.time.as_ref().filter(|_| outputs.has(Format::Pprof)) {
        profile.header.duration = time.end.saturating_sub(time.start);
        profile.header.usage = None;
    }
    view.filter.anywhere = !args.no_children;
    hint_at_missing_keys(&profile, &view.keys);
    let summaries = Summary::each(&profile, &view);
    input::hint_if_empty(summaries.iter().map(|it| it.shown.samples).max().unwrap_or(0), &profile);
    outputs.write(&summaries, &layout).map(|()| 0)
}

impl Args {
    fn layout(&self) -> Layout {
        let asked = self.call_graph.or_else(|| self.inverted.then(|| graph("caller").ok())?);
        let graph = asked.and_then(|trees| trees.0);
        let is_for_people = self.field_separator.is_none() && !self.quiet;
        let has_symbols = self.sort.as_ref().is_none_or(|keys| keys.0.contains(&Key::Symbol));
        Layout {
            graph,
            separator: self.field_separator.clone(),
            with_samples: self.show_nr_samples,
            with_headings: !self.quiet,
            with_origin: self.header || self.header_only,
            with_stacks: is_for_people && has_symbols && asked.is_none() && !self.header_only,
            fits_screen: is_for_people && graph.is_none() && !self.stdio,
        }
    }
}

fn hint_at_missing_keys(profile: &Profile, keys: &[Key]) {
    if keys.contains(&Key::Cmdline) && profile.threads.iter().all(|it| it.cmdline.is_none()) {
        diagnostics::hint("this recording has no command lines; `rperf record --args` keeps them");
    }
}

fn keys(text: &str) -> std::result::Result<Keys, String> {
    let mut keys = Vec::new();
    for word in text.split([',', ' ']).filter(|word| !["", "overhead"].contains(word)) {
        let key = Key::from_str(word, true).map_err(|_| {
            format!("`{word}` is none of comm, pid, tid, cpu, dso, symbol, srcline, srcfile, cgroup, cmdline and state")
        })?;
        keys.extend((!keys.contains(&key)).then_some(key));
    }
    if keys.is_empty() {
        Err("give at least one key, such as `symbol`".into())
    } else {
        Ok(Keys(keys))
    }
}

pub fn percent(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or("give a percent, such as 0.5")
}

/// As in perf, the words may come in any order, and a second number is the most lines.
fn graph(text: &str) -> std::result::Result<Trees, String> {
    let mut graph = Graph {
        shape: Shape::Graph,
        threshold: 0.5,
        most_lines: usize::MAX,
        order: Order::Caller,
        figure: Figure::Percent,
    };
    let mut has_threshold = false;
    for word in text.to_ascii_lowercase().split(',').map(str::trim) {
        match word {
            "none" => return Ok(Trees(None)),
            "graph" => graph.shape = Shape::Graph,
            "fractal" => graph.shape = Shape::Fractal,
            "flat" => graph.shape = Shape::Flat,
            "folded" => graph.shape = Shape::Folded,
            "caller" => graph.order = Order::Caller,
            "callee" => graph.order = Order::Callee,
            "percent" => graph.figure = Figure::Percent,
            "period" => graph.figure = Figure::Period,
            "count" => graph.figure = Figure::Count,
            "function" | "address" | "srcline" | "" => {}
            _ => match (has_threshold, percent(word), word.parse::<usize>()) {
                (false, Ok(threshold), _) => (graph.threshold, has_threshold) = (threshold, true),
                (true, _, Ok(0)) => {}
                (true, _, Ok(lines)) => graph.most_lines = lines,
                _ => {
                    return Err(format!(
                        "`{word}` has no meaning here; write it like graph,0.5,caller"
                    ));
                }
            },
        }
    }
    Ok(Trees(Some(graph)))
}
