//! `rperf doctor`.

use crate::base::diagnostics;
use crate::base::error::Result;
use crate::base::event_loop::block_on;
use crate::cli::flags::output::PlainFormat;
use crate::cli::output;
use crate::collect::doctor;
use crate::view;

#[derive(clap::Args)]
#[command(after_help = "\
It changes nothing. Its status is 1 if no profile at all can be taken.

Examples:
  rperf doctor        what you can do as yourself
  sudo rperf doctor   and as root")]
pub struct Args {
    /// The format of standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: PlainFormat,
}

pub fn run(args: &Args) -> Result<u8> {
    diagnostics::init(false, true);
    let (findings, can_profile) = block_on(async { doctor::examine() })?;
    output::print(|out| match args.format {
        PlainFormat::Text => view::doctor::write_text(&findings, out),
        PlainFormat::Json => view::doctor::write_json(&findings, can_profile, out),
    })?;
    Ok((!can_profile).into())
}
