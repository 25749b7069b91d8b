//! Completions and man pages, made from the flags' own help.

use std::path::PathBuf;

use clap::Command;
use clap_complete::generate;

use crate::error::{Context, Result};
use crate::output;

/// Each gives the events that the machine has, after the last comma of a list.
const BASH: &str = r#"
_rperf_with_events() {
    local line=${COMP_LINE:0:COMP_POINT}
    if [[ $line =~ [[:space:]](-e|--event|hist|list)[[:space:]]+([^-[:space:]][^[:space:]]*)?$ ]]; then
        local word=${BASH_REMATCH[2]}
        local last=${word##*,}
        mapfile -t COMPREPLY < <(compgen -P "${word%"$last"}" -W "$(rperf list --raw-dump 2>/dev/null)" -- "$last")
        # Bash replaces only what follows the last colon.
        [[ $word == *:* && $COMP_WORDBREAKS == *:* ]] && COMPREPLY=("${COMPREPLY[@]#"${word%:*}:"}")
        return 0
    fi
    _rperf "$@"
}
complete -F _rperf_with_events -o bashdefault -o default rperf
"#;

const ZSH: &str = r"
_rperf_events() {
    compset -P '*,'
    compadd -- ${=$(rperf list --raw-dump 2>/dev/null)}
}

autoload -U is-at-least";

const FISH: &str = r#"
function __rperf_events
    set -l before (commandline -ct | string replace -r '[^,]*$' '')
    rperf list --raw-dump 2>/dev/null | string split -n ' ' | string replace -r '^' -- "$before"
end
complete -c rperf -n '__fish_seen_subcommand_from profile record top stat' -s e -l event -x -a '(__rperf_events)'
complete -c rperf -n '__fish_seen_subcommand_from hist list' -a '(__rperf_events)'
"#;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(rperf completions bash)
  rperf completions fish > ~/.config/fish/completions/rperf.fish")]
pub struct CompletionArgs {
    /// The shell
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManualArgs {
    /// Where to write them
    folder: PathBuf,
}

pub fn complete(args: &CompletionArgs, mut command: Command) -> Result<u8> {
    let mut script_for = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        generate(shell, &mut command, "rperf", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    let script = match args.shell {
        Shell::Bash => script_for(clap_complete::Shell::Bash) + BASH,
        Shell::Fish => script_for(clap_complete::Shell::Fish) + FISH,
        Shell::Zsh => (script_for(clap_complete::Shell::Zsh))
            .replace(":EVENTS:_default", ":EVENTS:_rperf_events")
            .replace(":EVENT:_default", ":EVENT:_rperf_events")
            .replacen("\nautoload -U is-at-least", ZSH, 1),
    };
    output::print(|out| out.write_all(script.as_bytes())).map(|()| 0)
}

pub fn write(args: &ManualArgs, command: Command) -> Result<u8> {
    let folder = args.folder.display();
    clap_mangen::generate_to(command, &args.folder)
        .cannot(format_args!("write to {folder}"))
        .map(|()| 0)
}
