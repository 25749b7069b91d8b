//! `rperf completions`.

use clap::Command;
use clap_complete::generate;

use crate::base::error::Result;
use crate::cli::output;
use crate::collect::trace::ready_made;

/// Each script completes this machine's events, after the last comma of a list.
const BASH: &str = r#"
_rperf_with_events() {
    local line=${COMP_LINE:0:COMP_POINT}
    if [[ $line =~ [[:space:]](--event=|(-e|--event|hist|list)[[:space:]]+)([^-[:space:]][^[:space:]]*)?$ ]]; then
        local word=${BASH_REMATCH[3]} more=
        [[ ${BASH_REMATCH[2]} == hist ]] && more="@HISTOGRAMS@"
        local last=${word##*,}
        mapfile -t COMPREPLY < <(compgen -P "${word%"$last"}" -W "$more $(rperf list --raw-dump 2>/dev/null)" -- "$last")
        # Bash replaces only what follows the last colon.
        [[ $word == *:* && $COMP_WORDBREAKS == *:* ]] && COMPREPLY=("${COMPREPLY[@]#"${word%:*}:"}")
        return 0
    fi
    _rperf "$@"
    if [[ ${#COMPREPLY[@]} == 0 && $line =~ [[:space:]](profile|record|stat|top|--)[[:space:]]+[[:alnum:]]+$ ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
    fi
}
complete -F _rperf_with_events -o bashdefault -o default rperf
"#;

const ZSH: &str = r"
_rperf_events() {
    compset -P '*,'
    compadd -- ${=$(rperf list --raw-dump 2>/dev/null)}
}

_rperf_subjects() {
    compadd -- @HISTOGRAMS@
    _rperf_events
}

autoload -U is-at-least";

const FISH: &str = r#"
function __rperf_events
    set -l before (commandline -ct | string replace -r '[^,]*$' '')
    rperf list --raw-dump 2>/dev/null | string split -n ' ' | string replace -r '^' -- "$before"
end
complete -c rperf -n '__fish_seen_subcommand_from profile record top stat' -s e -l event -x -a '(__rperf_events)'
complete -c rperf -n '__fish_seen_subcommand_from hist list' -a '(__rperf_events)'
complete -c rperf -n '__fish_seen_subcommand_from hist' -a '@HISTOGRAMS@'
complete -c rperf -n '__fish_seen_subcommand_from profile record top stat' -a '(__fish_complete_command)'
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
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: &Args, mut command: Command) -> Result<u8> {
    let mut script_for = |shell: clap_complete::Shell| {
        let mut script = Vec::new();
        generate(shell, &mut command, "rperf", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    };
    let script = match args.shell {
        // Bash's own file completion handles spaces and folders.
        Shell::Bash => {
            script_for(clap_complete::Shell::Bash).replace(r#"($(compgen -f "${cur}"))"#, "()")
                + BASH
        }
        Shell::Fish => script_for(clap_complete::Shell::Fish) + FISH,
        Shell::Zsh => {
            let script = (script_for(clap_complete::Shell::Zsh))
                .replace(":EVENTS:_default", ":EVENTS:_rperf_events")
                .replace(":EVENT:_default", ":EVENT:_rperf_events")
                .replacen("\nautoload -U is-at-least", ZSH, 1);
            let (before, hist) = script.split_at(script.find("\n(hist)").unwrap_or_default());
            before.to_owned() + &hist.replacen("to run:_default", "to run:_rperf_subjects", 1)
        }
    };
    let histograms =
        ready_made::meanings().map(|(name, _)| name).filter(|name| !name.contains(':'));
    let script = script.replace("@HISTOGRAMS@", &histograms.collect::<Vec<&str>>().join(" "));
    output::print(|out| out.write_all(script.as_bytes())).map(|()| 0)
}
