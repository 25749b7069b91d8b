//! `rperf script`.

use clap::ValueEnum;

use crate::base::diagnostics::{self, warn_once};
use crate::base::error::{Error, Result};
use crate::cli::flags::input::{self, InputArgs};
use crate::cli::output;
use crate::collect::trace::names_probe;
use crate::measure::event::Machine;
use crate::model::event_names::is_tracepoint;
use crate::os::perf_event::abi;
use crate::view::script::{self, ScriptField, ScriptLayout};

const EVENT_TYPES: [&str; 5] = ["trace", "sw", "hw", "raw", "break"];

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
#[command(after_help = "\
Examples:
  rperf script | inferno-collapse-perf      for a tool that reads perf's
  rperf script -F comm,ip,sym --time 2,3    some fields of one second")]
pub struct Args {
    /// What to print of comm, pid, tid, cpu, misc, time, period, event, state, ip, sym, symoff and dso;
    /// `+pid` and `-dso` change the default, which is all but pid, misc and state. After `sw:`, `hw:` or
    /// `trace:`, it is only for that type of event
    #[arg(short = 'F', long, value_name = "FIELDS", value_parser = fields, allow_hyphen_values = true)]
    fields: Vec<Fields>,

    /// Print no callers, and each sample on one line
    #[arg(short = 'G', long)]
    hide_call_graph: bool,

    /// Print times to the nanosecond
    #[arg(long)]
    ns: bool,

    /// Start with comments that describe the recording
    #[arg(long)]
    header: bool,

    /// Print only those comments
    #[arg(long)]
    header_only: bool,

    /// Log what rperf is doing
    #[arg(short, long)]
    verbose: bool,

    /// Print no hints, and not the file's name
    #[arg(short, long)]
    quiet: bool,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    let (mut profile, view) = args.input.read(&args.input.search.resolve()?)?;
    // No other file is symbolized as it is read.
    let is_perfs = profile.header.is_named_here;
    let is_flat = is_perfs && profile.stacks.iter().all(|stack| stack.len() == 1);
    let fields = profile.events.iter().map(|event| args.fields_of(&event.name, is_perfs));
    let fields = fields.collect::<Result<Vec<_>>>()?;
    profile.retain(view.filter.compile(&profile));
    input::hint_if_empty(profile.samples().next().is_none(), &profile);
    profile.retain(|sample| !args.header_only && !fields[usize::from(sample.event.0)].is_empty());
    let layout = ScriptLayout {
        fields,
        decimals: if args.ns { 9 } else { 6 },
        with_header: args.header || args.header_only,
        with_callers: !args.hide_call_graph && !is_flat,
    };
    output::print(|out| script::write(&profile, &layout, out)).map(|()| 0)
}

#[derive(Clone)]
struct Fields {
    /// The type of event that they are for, if not all.
    event_type: Option<&'static str>,
    /// Whether they change those before them, and do not replace them.
    is_change: bool,
    /// Each with whether it is to be printed.
    named: Vec<(ScriptField, bool)>,
    /// Whether `trace` is to be printed, if it is named.
    trace: Option<bool>,
}

impl Args {
    /// As in perf, a later `-F` overrides an earlier one. `is_perfs` says that the file is a `perf.data`.
    fn fields_of(&self, event: &str, is_perfs: bool) -> Result<Vec<ScriptField>> {
        let (mut printed, mut trace) = (usual_fields(), None);
        for list in
            self.fields.iter().filter(|it| it.event_type.is_none_or(|it| it == event_type(event)))
        {
            printed.retain(|own| list.is_change && list.named.iter().all(|(it, _)| it != own));
            printed.extend(list.named.iter().filter(|(_, is_printed)| *is_printed).map(|it| it.0));
            trace = list.trace.or(if list.is_change { trace } else { Some(false) });
        }
        let has_trace = trace == Some(true);
        if has_trace && is_tracepoint(event) {
            return Err(Error::usage(format!(
                "cannot print `trace`: the samples of {event} are added up without their fields"
            ))
            .hint("leave `trace` out; `rperf hist --by FIELD` counts by those fields"));
        } else if has_trace {
            // Recipes ask for it whatever the event, and perf too leaves it out.
            warn_once("`trace` is left out, since only a tracepoint has that field".into());
        } else if trace.is_none() && is_perfs && is_tracepoint(event) {
            warn_once("the tracepoints' fields are left out; `perf script` prints them".into());
        }
        Ok(printed)
    }
}

/// One of [`EVENT_TYPES`]. A recording has only the event's name to tell it by.
fn event_type(name: &str) -> &'static str {
    let is_code =
        |it: &str| it.strip_prefix('r').is_some_and(|it| u64::from_str_radix(it, 16).is_ok());
    let is_software = || {
        let plain = name.split([':', '/']).next().unwrap_or_default();
        let groups = Machine::default().parse(plain).unwrap_or_default();
        ["wall", "off-cpu"].contains(&plain)
            || groups.iter().flatten().any(|it| it.is_of(abi::PERF_TYPE_SOFTWARE))
    };
    match () {
        () if is_tracepoint(name) || names_probe(name) => "trace",
        () if name.split(':').next().is_some_and(is_code) || name.starts_with("cpu/") => "raw",
        () if name.starts_with("mem:") => "break",
        () if is_software() => "sw",
        () => "hw",
    }
}

fn usual_fields() -> Vec<ScriptField> {
    ScriptField::value_variants()
        .iter()
        .copied()
        .filter(|&field| {
            ![ScriptField::Pid, ScriptField::Misc, ScriptField::State].contains(&field)
        })
        .collect()
}

fn fields(text: &str) -> std::result::Result<Fields, String> {
    let typed =
        EVENT_TYPES.iter().find_map(|&it| Some((it, text.strip_prefix(it)?.strip_prefix(':')?)));
    let (event_type, list) = typed.map_or((None, text), |(it, list)| (Some(it), list));
    let words: Vec<&str> = list.split([',', ' ']).filter(|word| !word.is_empty()).collect();
    if words.is_empty() && event_type.is_none() {
        return Err("give some, such as `comm,ip,sym`".into());
    }
    let is_change = words.iter().any(|word| word.starts_with(['+', '-']));
    let mut fields = Fields { event_type, is_change, named: Vec::new(), trace: None };
    for word in words {
        let (name, is_printed) = (word.trim_start_matches(['+', '-']), !word.starts_with('-'));
        if name.eq_ignore_ascii_case("trace") {
            fields.trace = Some(is_printed);
            continue;
        }
        let field = ScriptField::from_str(name, true).map_err(|_| {
            format!("there is no field `{word}`; `rperf script --help` lists the fields")
        })?;
        fields.named.retain(|&(other, _)| other != field);
        fields.named.push((field, is_printed));
    }
    Ok(fields)
}
