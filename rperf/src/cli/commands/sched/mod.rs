//! `rperf sched`.

mod input;
mod latency;
mod record;
mod timehist;
mod unsupported;

use self::input::InputArg;
pub use self::unsupported::refusal;
use crate::base::diagnostics;
use crate::base::error::Result;
use crate::cli::flags::operands::Operands;

const EXAMPLES: &str = "\
Examples:
  sudo rperf sched record -- sleep 1    the whole machine's switches, while the command runs
  rperf sched latency --sort max        who waited longest for a CPU
  rperf sched timehist -p 1234          each turn that a process had on one";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, disable_help_subcommand = true, arg_required_else_help = true)]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    input: InputArg,

    /// Log what rperf is doing
    #[arg(short, long, global = true)]
    verbose: bool,

    /// Print no warnings, hints or progress
    #[arg(short, long, global = true)]
    quiet: bool,

    /// perf's flag to read another user's file, which rperf always does
    #[arg(short, long, global = true, hide = true)]
    force: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Record every switch, wake-up and migration
    #[command(alias = "rec")]
    Record(record::Args),
    /// Show how long each task waited for a CPU
    #[command(alias = "lat")]
    Latency(latency::Args),
    /// Print a line for each switch, with the task's wait, delay and time on the CPU
    Timehist(timehist::Args),
}

impl Args {
    pub fn operands(&mut self) -> Option<&mut Operands> {
        if let Command::Record(record) = &mut self.command {
            Some(&mut record.operands)
        } else {
            None
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(args.verbose, args.quiet);
    match &args.command {
        Command::Record(own) => record::run(own),
        Command::Latency(own) => latency::run(own, &own.input.or(&args.input)?).map(|()| 0),
        Command::Timehist(own) => timehist::run(own, &own.input.or(&args.input)?).map(|()| 0),
    }
}
