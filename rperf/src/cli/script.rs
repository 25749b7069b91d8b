//! `rperf script`.

use clap::ValueEnum;

use super::input::{self, InputArgs};
use crate::error::Result;
use crate::render::script::{self, Field, Layout};
use crate::{diagnostics, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rperf script | inferno-collapse-perf      for a tool that reads perf's
  rperf script -F comm,ip,sym --time 2,3    some fields of one second")]
pub struct Args {
    /// What to print of comm, pid, tid, cpu, time, period, event, ip, sym, symoff and dso; `+pid` and
    /// `-dso` change the default, which is all but pid
    #[arg(short = 'F', long, value_name = "FIELDS", value_parser = fields, allow_hyphen_values = true)]
    fields: Option<Fields>,

    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,

    /// Start with comments that tell of the recording
    #[arg(long)]
    header: bool,

    /// Print no hints, and not the file's name
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, args.quiet);
    let (mut profile, view) = args.input.read(&args.input.search.resolve()?)?;
    profile.retain(view.filter.compile(&profile));
    input::hint_if_empty(profile.samples().next().is_none(), &profile);
    let layout = Layout {
        fields: args.fields.clone().map_or_else(usual_fields, |fields| fields.0),
        decimals: if args.ns { 9 } else { 6 },
        with_header: args.header,
    };
    output::print(|out| script::write(&profile, &layout, out)).map(|()| 0)
}

#[derive(Clone)]
struct Fields(Vec<Field>);

fn usual_fields() -> Vec<Field> {
    Field::value_variants().iter().copied().filter(|&field| field != Field::Pid).collect()
}

fn fields(text: &str) -> std::result::Result<Fields, String> {
    let words: Vec<&str> = text.split([',', ' ']).filter(|word| !word.is_empty()).collect();
    let is_change = words.iter().any(|word| word.starts_with(['+', '-']));
    let mut fields = if is_change { usual_fields() } else { Vec::new() };
    for word in words.into_iter().filter(|word| !word.eq_ignore_ascii_case("-trace")) {
        if word.trim_start_matches('+').eq_ignore_ascii_case("trace") {
            return Err(
                "samples are added up without their tracepoint's fields, so leave `trace` \
                out; `rperf hist --by FIELD` counts by those"
                    .into(),
            );
        }
        let field = Field::from_str(word.trim_start_matches(['+', '-']), true).map_err(|_| {
            format!("there is no field `{word}`; `rperf script --help` lists the fields")
        })?;
        fields.retain(|&other| other != field);
        fields.extend((!word.starts_with('-')).then_some(field));
    }
    Ok(Fields(fields))
}
