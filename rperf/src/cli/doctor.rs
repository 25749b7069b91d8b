//! `rperf doctor`.

use serde_json::json;

use super::output::PlainFormat;
use crate::doctor::{self, Finding};
use crate::error::Result;
use crate::render::printable;
use crate::{diagnostics, output};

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
    let (findings, can_profile) = super::block_on(async { doctor::examine() })?;
    output::print(|out| {
        if let PlainFormat::Json = args.format {
            let report = json!({ "schema": 1, "can_profile": can_profile, "checks": findings });
            return writeln!(out, "{report:#}");
        }
        for Finding { name, works, found, remedy } in &findings {
            let mark =
                if *works { console::style("ok").green() } else { console::style("no").red() };
            writeln!(out, "{mark}  {name:<15}{}", printable(found))?;
            remedy
                .iter()
                .try_for_each(|remedy| writeln!(out, "{:19}to mend: {}", "", printable(remedy)))?;
        }
        Ok(())
    })?;
    Ok((!can_profile).into())
}
