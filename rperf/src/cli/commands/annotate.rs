//! `rperf annotate`.

use std::cmp::Reverse;

use clap::ColorChoice;
use log::warn;

use crate::base::diagnostics;
use crate::base::error::{Error, Result};
use crate::binary::disassembly::Syntax;
use crate::cli::annotations;
use crate::cli::flags::input::{self, InputArgs};
use crate::cli::flags::output::PlainFormat;
use crate::cli::output;
use crate::model::annotation::{Annotated, HotFunction, choose};
use crate::model::profile::EventId;
use crate::model::query::summary::Summary;
use crate::view::annotation::{self, ListingOptions};

const EXAMPLES: &str = "\
Examples:
  rperf annotate                    the hottest function of the last recording
  rperf annotate strcmp             whichever IFUNC variant of strcmp ran
  rperf annotate -M intel -n work   in Intel's syntax, with numbers of samples";

/// A name may fit many instances of a template.
const MOST_FUNCTIONS: usize = 50;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Args {
    /// The function [default: the hottest]
    #[arg(value_name = "SYMBOL")]
    name: Option<String>,

    /// The same as SYMBOL
    #[arg(short = 's', value_name = "SYMBOL")]
    flagged_name: Option<String>,

    #[command(flatten)]
    code: CodeArgs,

    /// Print the whole function, and not only its hot parts
    #[arg(long, alias = "all")]
    full: bool,

    /// Print the source line after each instruction that has samples
    #[arg(short = 'l', long)]
    print_line: bool,

    /// Show the full paths of source files
    #[arg(short = 'P', long)]
    full_paths: bool,

    /// Show the number of samples
    #[arg(short = 'n', long)]
    show_nr_samples: bool,

    /// Show each instruction's bytes
    #[arg(long)]
    asm_raw: bool,

    /// Do not interleave source code with the instructions
    #[arg(long, overrides_with = "source")]
    no_source: bool,

    /// perf's flag for what is done anyway
    #[arg(long, hide = true, overrides_with = "no_source")]
    source: bool,

    #[arg(long, hide = true, value_name = "WHEN", default_value = "auto")]
    stdio_color: ColorChoice,

    /// The format of standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: PlainFormat,

    /// Print no warnings, and not the file's name
    #[arg(short, long)]
    quiet: bool,

    /// Log what rperf is doing
    #[arg(short, long)]
    verbose: bool,

    #[command(flatten)]
    input: InputArgs,
}

#[derive(clap::Args)]
pub struct CodeArgs {
    /// The syntax of x86 code
    #[arg(
        short = 'M',
        long = "disassembler-style",
        alias = "syntax",
        default_value = "att",
        ignore_case = true
    )]
    pub syntax: Syntax,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    let search = args.input.search.resolve()?;
    let (profile, mut view) = args.input.read(&search)?;
    let mut names = std::mem::take(&mut view.filter.symbols);
    names.extend(args.name.iter().chain(&args.flagged_name).map(|name| name.trim().to_owned()));
    names.retain(|name| !name.is_empty());
    let summary = Summary::of(&profile, &view, EventId(0));
    if profile.events.len() > 1 {
        diagnostics::note(format_args!(
            "showing {}; `--event` chooses another event",
            summary.event.name
        ));
    }
    let mut chosen = choose(&summary, &names)?;
    if chosen.is_empty() {
        return Err(Error::new("there is nothing to annotate").hint(input::why_empty(&profile)));
    }

    let is_builtin = |hot: &HotFunction| {
        profile[hot.symbol.module].language().is_some() && hot.symbol.source_file.is_empty()
    };
    // A language's builtin has neither code nor source to show.
    if names.is_empty() && !chosen.iter().all(is_builtin) {
        chosen.retain(|hot| !is_builtin(hot));
    }

    let (mut listings, mut refusal) = (Vec::new(), None);
    // If the hottest function's code is not available, use one that is at least half as hot.
    let least = if names.is_empty() { chosen[0].amount.weight / 2 } else { 0 };
    for hot in chosen.iter().take(MOST_FUNCTIONS).filter(|hot| hot.amount.weight >= least) {
        match annotations::listing(&profile, hot, &search, args.code.syntax) {
            Ok(listing) => listings.push((hot, listing)),
            Err(error) => drop(refusal.get_or_insert(error)),
        }
        if names.is_empty() && !listings.is_empty() {
            break;
        }
    }
    if let Some(error) = refusal {
        if listings.is_empty() {
            return Err(error);
        }
        warn!("{}", error.message);
        error.hint.into_iter().for_each(diagnostics::hint);
    }
    let annotations = listings
        .iter()
        .map(|(hot, listing)| annotations::of(&summary, hot, listing.as_ref(), &search));
    let mut annotations: Vec<Annotated> = annotations.collect();
    annotations.sort_by_key(|annotation| match annotation {
        Annotated::Code(code) => Reverse(code.amount.weight),
        Annotated::Script(script) => Reverse(script.amount.weight),
    });
    let printed = output::print(|out| match args.format {
        PlainFormat::Text => annotation::write_text(&summary, &annotations, &args.parts(), out),
        PlainFormat::Json => annotation::write_json(&summary, &annotations, out),
    });
    printed.map(|()| 0)
}

impl Args {
    fn parts(&self) -> ListingOptions {
        ListingOptions {
            is_whole: self.full,
            source: !self.no_source,
            samples: self.show_nr_samples,
            raw_code: self.asm_raw,
            places: self.print_line,
            full_paths: self.full_paths,
            colour: match self.stdio_color {
                ColorChoice::Auto => console::colors_enabled(),
                when => when == ColorChoice::Always,
            },
        }
    }
}
