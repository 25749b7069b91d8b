//! Every event that has a name, for `rperf list`.

use super::catalogue::{GenericEvent, HARDWARE, SOFTWARE, TOOLS};
use super::description::{Encoding, EventSpec};
use super::machine::Machine;
use super::pmu::Pmu;
use super::syntax::Token;
use super::vendor::{Core, EventCode};
use super::{Fallbacks, cache, is_forbidden, open, terms};
use crate::base::error::{Error, Result};
use crate::base::units::Pid;
use crate::model::event_list::{EventKind, ListedEvent, entry};
use crate::model::event_names::aliases_of;
use crate::os::perf_event::{Placement, abi};

type Wanted<'a> = dyn Fn(EventKind, &str, &str) -> bool + 'a;

/// The entries that `wanted` picks by kind, name and meaning. A tracepoint's details are slow to read, so
/// they need `with_details`.
pub fn inventory(machine: &Machine, wanted: &Wanted, with_details: bool) -> Vec<ListedEvent> {
    let mut entries: Vec<ListedEvent> = from_table(EventKind::Hardware, HARDWARE)
        .chain(from_table(EventKind::Software, SOFTWARE))
        .chain(from_table(EventKind::Tool, TOOLS))
        .chain(
            cache::all()
                .into_iter()
                .map(|event| entry(EventKind::Cache, event.name, &event.meaning)),
        )
        .chain(machine.pmus.all().iter().flat_map(of_pmu))
        .chain(forms(machine))
        .filter(|entry| {
            [&entry.name]
                .into_iter()
                .chain(&entry.aliases)
                .any(|name| wanted(entry.kind, name, &entry.meaning))
        })
        .collect();
    for entry in entries.iter_mut().filter(|entry| !entry.is_available) {
        let events = machine.parse(&entry.name).into_iter().flatten().flatten();
        let (opening, others): (Vec<EventSpec>, Vec<EventSpec>) = events.partition(opens);
        entry.is_available = !opening.is_empty();
        opening.iter().chain(&others).take(1).for_each(|event| describe(event, entry));
    }
    if let Ok(tracefs) = machine.tracefs() {
        entries.extend(
            tracefs.names().iter().filter(|name| wanted(EventKind::Tracepoint, name, "")).map(
                |name| {
                    // Opening every tracepoint would take minutes, since closing one waits for the
                    // kernel.
                    let listed = ListedEvent {
                        is_available: true,
                        ..entry(EventKind::Tracepoint, name.clone(), "")
                    };
                    let Some(id) = with_details.then(|| tracefs.id(name)).flatten() else {
                        return listed;
                    };
                    let event = EventSpec::new(
                        name,
                        vec![Encoding::generic(abi::PERF_TYPE_TRACEPOINT, id)],
                    );
                    let details =
                        tracefs.declarations(name).into_iter().map(|it| it.text).collect();
                    let mut listed = ListedEvent { details, ..listed };
                    describe(&event, &mut listed);
                    listed
                },
            ),
        );
    }
    entries
}

/// The vendor's events that `wanted` picks.
pub fn vendors_entries(machine: &Machine, wanted: &Wanted) -> Result<Vec<ListedEvent>> {
    let mut entries = Vec::new();
    for core in machine.cores().map_err(Error::usage)? {
        let is_pmus = core.pmu().is_some_and(|pmu| wanted(EventKind::Vendor, pmu, ""));
        let found = core
            .events()
            .filter(|it| is_pmus || wanted(EventKind::Vendor, &it.name, it.description));
        entries.extend(found.map(|it| of_vendor(machine, core, &it.name, it.code, it.description)));
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(entries)
}

/// The vendor's event that a word names in full, in either spelling or by its code.
pub fn vendors_entry(machine: &Machine, word: &str) -> Vec<ListedEvent> {
    if word.contains('/') && word.contains(['.', '=']) {
        let events = machine.parse(word).into_iter().flatten().flatten();
        let listed = events.map(|event| {
            let mut listed = entry(EventKind::Vendor, event.name.clone(), "");
            listed.is_available = opens(&event);
            describe(&event, &mut listed);
            listed
        });
        return listed.collect();
    }
    let of_core = |core: &Core| {
        let name = match terms::raw_code(word) {
            Some(config) => core.name_of(&core.encoding(EventCode(config, 0)))?,
            None if word.contains(':') => word.to_owned(),
            None => word.to_ascii_lowercase(),
        };
        let request = core.read(Token::whole(&name))?.ok()?;
        Some(of_vendor(machine, core, &name, request.code, &request.description))
    };
    machine.cores().into_iter().flatten().filter_map(of_core).collect()
}

fn of_vendor(
    machine: &Machine,
    core: &Core,
    name: &str,
    config: EventCode,
    meaning: &str,
) -> ListedEvent {
    let name = core.pmu().map_or_else(|| name.to_owned(), |pmu| format!("{pmu}/{name}/"));
    let event = EventSpec::new(&name, vec![core.encoding(config)]);
    let is_available = machine.has_core_pmu() && opens(&event);
    let mut listed = ListedEvent { is_available, ..entry(EventKind::Vendor, name, meaning) };
    describe(&event, &mut listed);
    listed
}

fn describe(event: &EventSpec, entry: &mut ListedEvent) {
    entry.scale_unit =
        (!event.unit.is_empty()).then(|| format!("{:e} {}", event.scale, event.unit));
    entry.encoding = event.encodings.first().map(|Encoding { kind, config, .. }| {
        let further = (1..).zip(&config[1..]).filter(|(_, word)| **word != 0);
        let further: Vec<String> =
            further.map(|(index, word)| format!(",config{index}={word:#x}")).collect();
        format!("type={kind},config={:#x}{}", config[0], further.concat())
    });
}

fn from_table<T>(kind: EventKind, table: &[GenericEvent<T>]) -> impl Iterator<Item = ListedEvent> {
    table.iter().map(move |named| ListedEvent {
        aliases: aliases_of(named.name).map(str::to_owned).collect(),
        ..entry(kind, named.name.to_owned(), named.meaning)
    })
}

fn of_pmu(pmu: &Pmu) -> impl Iterator<Item = ListedEvent> {
    pmu.aliases().map(|alias| ListedEvent {
        details: vec![format!("{}/{}/", pmu.name, alias.terms)],
        // An event with missing terms cannot be tried, so it is taken to work.
        is_available: alias.terms.contains('?'),
        ..entry(EventKind::Pmu, format!("{}/{}/", pmu.name, alias.name), "")
    })
}

fn forms(machine: &Machine) -> [ListedEvent; 3] {
    let terms = machine.pmus.all().iter().filter(|pmu| !pmu.terms().is_empty()).map(|pmu| {
        let formats: Vec<String> = pmu
            .terms()
            .iter()
            .filter_map(|term| Some(format!("{term} ({})", pmu.format(term)?)))
            .collect();
        format!("{}: {}", pmu.name, formats.join(", "))
    });
    let form = |kind: EventKind, name: &str, meaning: &str| ListedEvent {
        is_available: true,
        ..entry(kind, name.to_owned(), meaning)
    };
    [
        form(
            EventKind::Raw,
            "rNNN",
            "A processor's own event, by its code in hexadecimal: on x86, the umask and then the \
             event.",
        ),
        ListedEvent {
            details: terms.collect(),
            ..form(
                EventKind::Raw,
                "PMU/t1=v1[,t2=v2,t3 ...]/modifier",
                "An event of a PMU, by the terms that it takes.",
            )
        },
        form(
            EventKind::Breakpoint,
            "mem:<addr>[/len][:access]",
            "Reads (r), writes (w) or execution (x) of an address.",
        ),
    ]
}

fn opens(event: &EventSpec) -> bool {
    let opens_on = |encoding: &Encoding| {
        let place = match &encoding.domain {
            Some(domain) if domain.is_uncore => Placement::Cpu(domain.cpus[0]),
            _ => Placement::Task(Pid(0)),
        };
        let mut attributes = event.attributes(encoding);
        match open(&mut attributes, place, None, Fallbacks::of(&event.modifiers)) {
            Err(cause) if is_forbidden(&cause) => {
                attributes.set_exclude_kernel(1);
                open(&mut attributes, place, None, Fallbacks::of(&event.modifiers)).is_ok()
            }
            result => result.is_ok(),
        }
    };
    event.tool.is_some() || event.encodings.iter().any(opens_on)
}
