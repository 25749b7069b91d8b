//! The errors for an event that this machine lacks.

use super::machine::Machine;
use super::pmu::Pmu;
use super::syntax::{SyntaxError, Token};
use super::vendor::Core;
use super::{cache, catalogue};
use crate::base::spelling;

const SEARCH: &str = "`rperf list --all WORD` searches the events' names and descriptions";

const UNCORE: &str = "rperf has only sysfs's names for uncore events, as `rperf list pmu` shows; \
                      any other takes its terms, like `uncore_imc/event=4,umask=3/`";

impl Machine {
    /// What there is to say of a name that no event has: whose it is, or what is near.
    pub fn why_missing(&self, name: &str) -> Option<String> {
        let elsewhere = of_other_processor(self, Token::whole(name)).map(|it| it.cause);
        let nearest = || spelling::nearest(name, vendors_names(self));
        let advice = self.cores().ok()?[0].without_names().or_else(nearest);
        elsewhere.into_iter().chain(advice).reduce(|first, second| format!("{first}; {second}"))
    }
}

/// `name` is without its modifiers.
pub fn event(machine: &Machine, name: Token) -> SyntaxError {
    if let (system, Some(_)) = name.split(':') {
        return tracepoint(machine, name, system.text);
    }
    let generic = catalogue::names()
        .map(str::to_owned)
        .chain(cache::all().into_iter().map(|event| event.name));
    let of_pmus = machine.pmus.all().iter().flat_map(Pmu::aliases).map(|alias| alias.name);
    let tracepoints =
        machine.tracefs().into_iter().flat_map(|tracefs| tracefs.names().iter().cloned());
    let known = generic.chain(of_pmus).chain(tracepoints).chain(vendors_names(machine));
    let hint = (name.text.contains(' ').then(|| "put commas between events".to_owned()))
        .or_else(|| name.text.to_ascii_lowercase().starts_with("unc_").then(|| UNCORE.to_owned()))
        .or_else(|| spelling::nearest(name.text, known))
        .or_else(|| Some(format!("{SEARCH}; {}", machine.cores().ok()?[0].without_names()?)))
        .unwrap_or_else(|| SEARCH.to_owned());
    name.mistake(format!("there is no event `{}`", name.text)).hint(hint)
}

fn tracepoint(machine: &Machine, name: Token, system: &str) -> SyntaxError {
    let tracefs = match machine.tracepoints(|message, hint| name.mistake(message).hint(hint)) {
        Ok(tracefs) => tracefs,
        Err(mistake) => return mistake,
    };
    let has_system = tracefs.names().iter().any(|known| known.split(':').next() == Some(system));
    let advice =
        format!("`rperf list {}` lists them", if has_system { system } else { "tracepoint" });
    // libpfm4 writes a vendor's event like a tracepoint.
    let of_vendor = (!has_system).then(|| vendors_names(machine)).into_iter().flatten();
    let known = tracefs.names().iter().cloned().chain(of_vendor);
    name.mistake(format!("there is no tracepoint `{}`", name.text))
        .hint(spelling::nearest_and(name.text, known, &advice))
}

pub fn of_other_processor(machine: &Machine, text: Token) -> Option<SyntaxError> {
    let core = &machine.cores().ok()?[0];
    let others = match &core.others_with(text)[..] {
        [] => return None,
        [first, _, .., before, last] => format!("{first}, {before}, {last} and more"),
        few => few.join(", "),
    };
    let (name, own) = (text.text, core.title());
    let nearest = || spelling::nearest_and(name, vendors_names(machine), SEARCH);
    let cause = format!("`{name}` is an event of another CPU ({others}), and this one is {own}");
    Some(text.mistake(cause).hint(core.without_names().unwrap_or_else(nearest)))
}

fn vendors_names(machine: &Machine) -> impl Iterator<Item = String> {
    machine.cores().into_iter().flatten().flat_map(Core::events).map(|event| event.name)
}
