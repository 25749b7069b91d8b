//! `rperf report`.

use log::warn;

use super::annotate::CodeArgs;
use super::files::Files;
use super::input::{self, InputArgs};
use super::output::FormatArgs;
use super::rows::{RowArgs, percent};
use crate::diagnostics;
use crate::error::Result;
use crate::profile::Profile;
use crate::profile::filter::Filter;
use crate::profile::query::{Summary, View};
use crate::profile::rows::Key;
use crate::profile::tree::Order;
use crate::render::facts::Extras;
use crate::render::{Figure, Format, Graph, Layout, Shape};
use crate::runtime::block_on;
use crate::tui::{self, Interface, Source};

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
    #[command(flatten)]
    rows: RowArgs,

    /// Show each row's callees or callers: `graph`, `fractal`, `flat`, `folded` or `none`; the
    /// least percent; `caller` or `callee`; `percent`, `period` or `count` [default: graph,0.5,caller]
    #[arg(short = 'g', long, value_name = "SHAPE,...", value_parser = graph)]
    #[arg(num_args = 0..=1, default_missing_value = "graph")]
    call_graph: Option<Trees>,

    /// perf's short way to say `-g caller`
    #[arg(short = 'G', long, hide = true)]
    inverted: bool,

    /// Part the columns by SEP, and pad none
    #[arg(short = 't', long, value_name = "SEP", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    field_separator: Option<String>,

    /// Print every row, even on a terminal, in place of the interactive report
    #[arg(long, alias = "stdio2", overrides_with = "tui")]
    stdio: bool,

    #[arg(long, hide = true, overrides_with = "stdio")]
    tui: bool,

    #[command(flatten)]
    code: CodeArgs,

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

#[derive(Clone, Copy, Debug, PartialEq)]
struct Trees {
    graph: Option<Graph>,
    wants_lines: bool,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    let outputs = args.output.resolve(None)?;
    let search = args.input.search.resolve()?;
    let (mut profile, view) = args.input.read(&search)?;
    let mut view = args.rows.view(view, || Key::usual(&profile));
    let layout = args.layout(&view);
    // As in perf. The rows with the most samples of their own have little below them.
    let shows_callees = layout.graph.is_some_and(|graph| graph.order == Order::Caller);
    view.children = view.children.or(shows_callees.then_some(true));
    if args.header_only {
        view.percent_limit = f64::INFINITY;
    }
    // A file of stacks has no rows to choose among, so it gets only the samples that were asked for.
    if outputs.formats().any(Format::is_of_stacks) {
        profile.keep_only(&Filter { anywhere: false, ..view.filter.clone() });
    }
    if outputs.has(Format::Pprof) {
        profile.keep_only_what_is_left(view.time.as_ref());
    }
    if args.call_graph.is_some_and(|trees| trees.wants_lines) {
        warn!("rperf's trees are of functions; `--sort symbol,srcline` tells lines apart");
    }
    hint_at_missing_keys(&profile, &view.keys);
    let summaries = Summary::each(&profile, &view);
    input::hint_if_empty(summaries.iter().all(|it| it.shown.is_empty()), &profile);
    let wants_text = !layout.fits_screen || layout.extras.origin || args.output.is_given();
    if wants_text || summaries.iter().all(|it| it.stacks.is_empty()) || !tui::is_possible() {
        return outputs.write(&summaries, &layout).map(|()| 0);
    }
    summaries[0].remedies().into_iter().for_each(diagnostics::hint);
    drop(summaries);
    let files = Files { search, syntax: args.code.syntax, keeps_code: true };
    block_on(async {
        let source = Source::Recording(Box::new(profile));
        let mut interface = Interface::open(source, view, layout.with_samples, files)?;
        interface.closed().await;
        interface.close().map(|_| 0)
    })
}

impl Args {
    fn layout(&self, view: &View) -> Layout {
        let asked = self.call_graph.or_else(|| self.inverted.then(|| graph("caller").ok())?);
        let graph = asked.and_then(|trees| trees.graph);
        let is_for_people = self.field_separator.is_none() && !self.quiet;
        let has_symbols = view.keys.contains(&Key::Symbol);
        let with_origin = self.header || self.header_only;
        Layout {
            graph,
            separator: self.field_separator.clone(),
            with_samples: self.rows.show_nr_samples,
            with_headings: !self.quiet,
            extras: Extras { origin: with_origin, cost: with_origin },
            most_rows: usize::MAX,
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

/// As in perf, the words may come in any order, and a second number is the most lines.
fn graph(text: &str) -> std::result::Result<Trees, String> {
    let mut graph = Graph {
        shape: Shape::Graph,
        threshold: 0.5,
        most_lines: usize::MAX,
        order: Order::Caller,
        figure: Figure::Percent,
    };
    let (mut has_threshold, mut wants_lines) = (false, false);
    for word in text.to_ascii_lowercase().split(',').map(str::trim) {
        match word {
            "none" => return Ok(Trees { graph: None, wants_lines: false }),
            "graph" => graph.shape = Shape::Graph,
            "fractal" => graph.shape = Shape::Fractal,
            "flat" => graph.shape = Shape::Flat,
            "folded" => graph.shape = Shape::Folded,
            "caller" => graph.order = Order::Caller,
            "callee" => graph.order = Order::Callee,
            "percent" => graph.figure = Figure::Percent,
            "period" => graph.figure = Figure::Period,
            "count" => graph.figure = Figure::Count,
            "address" | "srcline" => wants_lines = true,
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
    Ok(Trees { graph: Some(graph), wants_lines })
}
