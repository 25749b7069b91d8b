//! `rperf script`.

use super::input::{self, InputArgs};
use crate::error::Result;
use crate::{diagnostics, output, render};

#[derive(clap::Args)]
pub struct Args {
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
    input::hint_if_empty(profile.samples().count() as u64, &profile);
    output::print(|out| render::script::write(&profile, out)).map(|()| 0)
}
