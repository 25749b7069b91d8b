//! `rperf report`.

use std::collections::HashSet;

use super::annotate::CodeArgs;
use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::base::event_loop::block_on;
use crate::base::text::count;
use crate::cli::flags::input::{self, InputArgs};
use crate::cli::flags::output::{FormatArgs, Outputs};
use crate::cli::flags::rows::{RowArgs, SleepersArg, percent};
use crate::cli::flags::timeline::SourceArg;
use crate::cli::terminal_files::TerminalFiles;
use crate::model::profile::{LocationId, Profile};
use crate::model::query::filter::Filter;
use crate::model::query::key::SortKey;
use crate::model::query::summary::{Summary, View};
use crate::model::query::tree::Order;
use crate::os::signals::Interrupts;
use crate::runtime::hints;
use crate::view::header::Extras;
use crate::view::terminal::{self, Interface, ProfileSource};
use crate::view::{Format, Graph, GraphShape, Layout, RowFigure};

/// The most functions of one stack in a report with trees. No stack of rperf's own has so many frames.
const MOST_IN_TREE: usize = 10_000;

const EXAMPLES: &str = "\
Examples:
  rperf report                              the last recording here
  rperf report --sort dso,srcline           by library and line
  rperf report -g --no-children             with the paths that lead to each function
  rperf report --processes                  which step of a build took the time
  rperf report --time 2,3 -o out.folded     one second, for a flame graph";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
// In `top`, that letter is the frequency.
#[command(mut_arg("fields", |arg| arg.short('F')))]
pub struct Args {
    #[command(flatten)]
    rows: RowArgs,

    #[command(flatten)]
    sleepers: SleepersArg,

    /// Show each row's call graph. Give any of: a type (`graph`, `fractal`, `flat`, `folded`,
    /// `none`), a threshold in percent, an order (`caller`, `callee`) and a value (`percent`,
    /// `period`, `count`) [default: graph,0.5,caller]
    #[arg(short = 'g', long, value_name = "TYPE,...", value_parser = graph)]
    #[arg(num_args = 0..=1, default_missing_value = "graph")]
    call_graph: Option<GraphFlag>,

    /// perf's short way to say `-g caller`
    #[arg(short = 'G', long, hide = true)]
    inverted: bool,

    /// Separate the columns with SEP, without padding
    #[arg(short = 't', long, value_name = "SEP", conflicts_with = "hierarchy", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,

    /// Show the tree of processes, and the chain that the run waited for
    #[arg(long, conflicts_with_all = ["call_graph", "field_separator", "sort", "header_only", "fields", "hierarchy"])]
    processes: bool,

    /// Print every row, even on a terminal, instead of the interactive report
    #[arg(long, alias = "stdio2", overrides_with = "tui")]
    stdio: bool,

    #[arg(long, hide = true, overrides_with = "stdio")]
    tui: bool,

    #[command(flatten)]
    code: CodeArgs,

    /// Also print when and how the profile was recorded
    #[arg(long)]
    header: bool,

    /// Print only that header
    #[arg(long)]
    header_only: bool,

    /// Print only the rows
    #[arg(short, long)]
    quiet: bool,

    /// Log what rperf is doing
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    output: FormatArgs,

    #[command(flatten)]
    source: SourceArg,
}

/// `None` for no trees.
#[derive(Clone, Copy, Debug, PartialEq)]
struct GraphFlag(Option<Graph>);

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    let outputs = args.output.resolve(None)?;
    args.check_flags_against(&outputs)?;
    args.source.check(outputs.formats())?;
    outputs.spare_inputs(&args.input.paths()?)?;
    let search = args.input.search.resolve()?;
    let (mut profile, view) = args.input.read(&search)?;
    let mut view = args.rows.view(view, || SortKey::usual(&profile));
    let mut layout = args.layout(&view);
    // A tree has the inlined functions already, and perf's recipes ask for both.
    view.ranks_inlined &= layout.graph.is_none();
    // As in perf, callee trees rank by total: the rows with the most self samples have few callees.
    let shows_callees = layout.graph.is_some_and(|graph| graph.order == Order::Caller);
    view.children = view.children.or(shows_callees.then_some(true));
    view.sums_sleepers = !args.sleepers.sleepers && args.field_separator.is_none() && !args.quiet;
    if args.header_only {
        view.percent_limit = f64::INFINITY;
    }
    let of_leaves = Filter { anywhere: false, ..view.filter.clone() };
    outputs.narrow(&mut profile, &of_leaves, view.time.as_ref());
    if layout.graph.is_some() && view.children != Some(false) {
        check_depth(&profile)?;
    }
    hint_at_missing_keys(&profile, &view.keys);
    if args.processes {
        if profile.tasks.is_empty() {
            return Err(Error::new("this file does not tell when its processes started and ended")
                .hint("`rperf record` keeps that; `--sort pid` adds up this file by process"));
        }
        profile.retain_tasks(&view.filter);
    }
    let summaries = Summary::each(&profile, &view);
    layout.sources = args.source.read(&summaries[0], &search);
    input::hint_if_empty(summaries.iter().all(|it| it.shown.is_empty()), &profile);
    let wants_text =
        !layout.fits_screen || layout.extras.origin || args.output.is_given() || args.processes;
    if wants_text || summaries.iter().all(|it| it.stacks.is_empty()) || !terminal::is_possible() {
        return outputs.write(&summaries, &layout).map(|()| 0);
    }
    hints::of(&summaries[0]).into_iter().for_each(diagnostics::hint);
    drop(summaries);
    // The interactive report has no line for them.
    view.sums_sleepers = false;
    let files = TerminalFiles { search, syntax: args.code.syntax, keeps_code: true };
    block_on(async {
        let source = ProfileSource::Recording(Box::new(profile));
        let mut signals = Interrupts::catch()?.with_all_others()?;
        let mut interface =
            Interface::open(source, view, args.rows.columns.show_nr_samples, files)?;
        interface.closed(signals.next()).await;
        interface.close().map(|_| 0)
    })
}

impl Args {
    /// Refuses a flag that none of the outputs has a use for.
    fn check_flags_against(&self, outputs: &Outputs) -> Result<()> {
        let has_trees = self.call_graph.map_or(self.inverted, |trees| trees.0.is_some());
        let of_columns = self.rows.columns.needing_text().map(|flag| (true, flag));
        let of_text = [(has_trees, "-g"), (self.field_separator.is_some(), "-t")];
        let of_rows = self
            .rows
            .given()
            .into_iter()
            .chain([(self.header_only, "--header-only"), (self.processes, "--processes")]);
        let mut unused =
            (of_text.into_iter().chain(of_columns).filter(|_| !outputs.has(Format::Text)))
                .chain(of_rows.filter(|_| outputs.formats().all(Format::is_of_stacks)));
        unused.find(|(is_given, _)| *is_given).map_or(Ok(()), |(_, flag)| {
            Err(Error::usage(format!(
                "`{flag}` shapes the table of the text report, and this format has none"
            ))
            .hint(
                "leave it out; `--comms`, `--symbols`, `--focus` and `--time` choose samples in \
                 any format",
            ))
        })
    }

    fn layout(&self, view: &View) -> Layout {
        let asked = self.call_graph.or_else(|| self.inverted.then(|| graph("caller").ok())?);
        let graph = asked.and_then(|trees| trees.0);
        let is_for_people = self.field_separator.is_none() && !self.quiet;
        let is_usual = is_for_people && self.rows.columns.needing_text().is_none();
        let has_symbols = view.keys.contains(&SortKey::Symbol);
        let with_origin = self.header || self.header_only;
        Layout {
            graph,
            separator: self.field_separator.clone(),
            with_headings: !self.quiet,
            extras: Extras { origin: with_origin, cost: with_origin },
            most_rows: usize::MAX,
            with_stacks: is_usual && has_symbols && asked.is_none() && !self.header_only,
            fits_screen: is_usual && graph.is_none() && !self.stdio,
            is_of_processes: self.processes,
            ..self.rows.columns.layout()
        }
    }
}

/// Refuses trees of very deep stacks. Each function gets a tree of the rest of its stack, so the
/// text grows quadratically.
fn check_depth(profile: &Profile) -> Result<()> {
    let deep = profile.stacks.iter().filter(|stack| stack.len() > MOST_IN_TREE);
    let functions = |stack: &[LocationId]| {
        stack.iter().map(|&at| profile[at].symbol()).collect::<HashSet<_>>().len()
    };
    match deep.map(|stack| functions(stack)).find(|&functions| functions > MOST_IN_TREE) {
        Some(functions) => Err(Error::new(format!(
            "cannot print trees: a stack has {} functions, and the limit is {}",
            count(functions as u64),
            count(MOST_IN_TREE as u64)
        ))
        .hint("give `--no-children`, or keep the innermost frames with `--max-stack 1000`")),
        None => Ok(()),
    }
}

fn hint_at_missing_keys(profile: &Profile, keys: &[SortKey]) {
    if keys.contains(&SortKey::Cmdline) && profile.threads.iter().all(|it| it.cmdline.is_none()) {
        diagnostics::hint("this recording has no command lines; `rperf record --args` keeps them");
    }
}

/// As in perf, the words may come in any order, and a second number is the most lines.
fn graph(text: &str) -> std::result::Result<GraphFlag, String> {
    let mut graph = Graph {
        shape: GraphShape::Graph,
        threshold: 0.5,
        most_lines: usize::MAX,
        order: Order::Caller,
        figure: RowFigure::Percent,
    };
    let mut has_threshold = false;
    for word in text.to_ascii_lowercase().split(',').map(str::trim) {
        match word {
            "none" => return Ok(GraphFlag(None)),
            "graph" => graph.shape = GraphShape::Graph,
            "fractal" => graph.shape = GraphShape::Fractal,
            "flat" => graph.shape = GraphShape::Flat,
            "folded" => graph.shape = GraphShape::Folded,
            "caller" => graph.order = Order::Caller,
            "callee" => graph.order = Order::Callee,
            "percent" => graph.figure = RowFigure::Percent,
            "period" => graph.figure = RowFigure::Period,
            "count" => graph.figure = RowFigure::Count,
            "address" | "srcline" => {
                return Err(
                    "trees are of functions; `--sort symbol,srcline` tells lines apart".into()
                );
            }
            "function" | "" => {}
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
    Ok(GraphFlag(Some(graph)))
}
