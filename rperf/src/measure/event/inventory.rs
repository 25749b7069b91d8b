//! Every event that has a name, for `rperf list`.

use super::catalogue::{HARDWARE, Named, SOFTWARE, TOOLS};
use super::description::{Event, Source};
use super::machine::Machine;
use super::pmu::Pmu;
use super::{Leeway, cache, is_forbidden, open};
use crate::base::units::Pid;
use crate::model::event_list::{Entry, Kind, entry};
use crate::model::event_names::aliases_of;
use crate::os::perf_event::{Place, abi};

/// The entries that `wanted` picks by their kind and names. A tracepoint's details are slow to
/// read, and are left out unless `with_details`.
pub fn inventory(
    machine: &Machine,
    wanted: &dyn Fn(Kind, &str) -> bool,
    with_details: bool,
) -> Vec<Entry> {
    let mut entries: Vec<Entry> = from_table(Kind::Hardware, HARDWARE)
        .chain(from_table(Kind::Software, SOFTWARE))
        .chain(from_table(Kind::Tool, TOOLS))
        .chain(cache::all().into_iter().map(|event| entry(Kind::Cache, event.name, &event.meaning)))
        .chain(machine.pmus.all().iter().flat_map(of_pmu))
        .chain(forms(machine))
        .filter(|entry| {
            [&entry.name].into_iter().chain(&entry.aliases).any(|name| wanted(entry.kind, name))
        })
        .collect();
    for entry in entries.iter_mut().filter(|entry| !entry.is_available) {
        let events = machine.parse(&entry.name).into_iter().flatten().flatten();
        let (opening, others): (Vec<Event>, Vec<Event>) = events.partition(opens);
        entry.is_available = !opening.is_empty();
        opening.iter().chain(&others).take(1).for_each(|event| describe(event, entry));
    }
    if let Ok(tracefs) = machine.tracefs() {
        entries.extend(tracefs.names().iter().filter(|name| wanted(Kind::Tracepoint, name)).map(
            |name| {
                // Trying them would take minutes: closing one waits for the kernel.
                let listed =
                    Entry { is_available: true, ..entry(Kind::Tracepoint, name.clone(), "") };
                let Some(id) = with_details.then(|| tracefs.id(name)).flatten() else {
                    return listed;
                };
                let event = Event::new(name, vec![Source::generic(abi::PERF_TYPE_TRACEPOINT, id)]);
                let details = tracefs.declarations(name).into_iter().map(|it| it.text).collect();
                let mut listed = Entry { details, ..listed };
                describe(&event, &mut listed);
                listed
            },
        ));
    }
    entries
}

fn describe(event: &Event, entry: &mut Entry) {
    entry.scale_unit =
        (!event.unit.is_empty()).then(|| format!("{:e} {}", event.scale, event.unit));
    entry.encoding = event.sources.first().map(|Source { kind, config, .. }| {
        let further = (1..).zip(&config[1..]).filter(|(_, word)| **word != 0);
        let further: Vec<String> =
            further.map(|(index, word)| format!(",config{index}={word:#x}")).collect();
        format!("type={kind},config={:#x}{}", config[0], further.concat())
    });
}

fn from_table<T>(kind: Kind, table: &[Named<T>]) -> impl Iterator<Item = Entry> {
    table.iter().map(move |named| Entry {
        aliases: aliases_of(named.name).map(str::to_owned).collect(),
        ..entry(kind, named.name.to_owned(), named.meaning)
    })
}

fn of_pmu(pmu: &Pmu) -> impl Iterator<Item = Entry> {
    pmu.aliases().map(|alias| Entry {
        details: vec![format!("{}/{}/", pmu.name, alias.terms)],
        // Only with its missing terms could it be tried.
        is_available: alias.terms.contains('?'),
        ..entry(Kind::Pmu, format!("{}/{}/", pmu.name, alias.name), "")
    })
}

fn forms(machine: &Machine) -> [Entry; 3] {
    let terms = machine.pmus.all().iter().filter(|pmu| !pmu.terms().is_empty()).map(|pmu| {
        let formats: Vec<String> = pmu
            .terms()
            .iter()
            .filter_map(|term| Some(format!("{term} ({})", pmu.format(term)?)))
            .collect();
        format!("{}: {}", pmu.name, formats.join(", "))
    });
    let form = |kind: Kind, name: &str, meaning: &str| Entry {
        is_available: true,
        ..entry(kind, name.to_owned(), meaning)
    };
    [
        form(
            Kind::Raw,
            "rNNN",
            "A processor's own event, by its code in hexadecimal: \
             on x86, the umask and then the event.",
        ),
        Entry {
            details: terms.collect(),
            ..form(
                Kind::Raw,
                "PMU/t1=v1[,t2=v2,t3 ...]/modifier",
                "An event of a PMU, by the terms that it takes.",
            )
        },
        form(
            Kind::Breakpoint,
            "mem:<addr>[/len][:access]",
            "Reads (r), writes (w) or execution (x) of an address.",
        ),
    ]
}

fn opens(event: &Event) -> bool {
    let opens_on = |source: &Source| {
        let place = match &source.domain {
            Some(domain) if domain.is_uncore => Place::Cpu(domain.cpus[0]),
            _ => Place::Task(Pid(0)),
        };
        let mut attributes = event.attributes(source);
        match open(&mut attributes, place, None, Leeway::of(&event.modifiers)) {
            Err(cause) if is_forbidden(&cause) => {
                attributes.set_exclude_kernel(1);
                open(&mut attributes, place, None, Leeway::of(&event.modifiers)).is_ok()
            }
            result => result.is_ok(),
        }
    };
    event.tool.is_some() || event.sources.iter().any(opens_on)
}
