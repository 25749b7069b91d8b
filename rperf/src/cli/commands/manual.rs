//! `rperf manual`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Command;
use clap_mangen::Man;

use crate::base::error::{Context, Result};
use crate::cli::output::OutputFile;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rperf manual ~/.local/share/man/man1    then `man rperf-profile`")]
pub struct Args {
    /// The folder for the man pages
    folder: PathBuf,
}

pub fn run(args: &Args, command: Command) -> Result<u8> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let mut all = [&command].into_iter().chain(command.get_subcommands());
    fs::create_dir_all(&args.folder)
        .and_then(|()| all.try_for_each(|command| write(command, &args.folder)))
        .cannot(format_args!("write to {}", args.folder.display()))
        .map(|()| 0)
}

fn write(command: &Command, folder: &Path) -> io::Result<()> {
    let (page, mut text) = (Man::new(command.clone().after_help(None::<&str>)), Vec::new());
    page.render(&mut text)?;
    // The library would reflow the examples.
    let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (notes, examples) = after.split_once("Examples:\n").unwrap_or((&after, ""));
    for (heading, lines) in [("NOTES", notes.trim()), ("EXAMPLES\n.nf", examples)] {
        if !lines.is_empty() {
            writeln!(text, ".SH {heading}")?;
        }
        for line in lines.lines() {
            writeln!(
                text,
                r"\&{}",
                line.strip_prefix("  ").unwrap_or(line).replace('\\', r"\e").replace('-', r"\-")
            )?;
        }
    }
    OutputFile::report(&folder.join(page.get_filename()))?
        .write(|out| out.write_all(&text))
        .map(drop)
}
