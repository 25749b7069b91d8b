//! Finds what the events of a list stand for on this machine.

use super::catalogue::{self, HARDWARE, SOFTWARE, TOOLS};
use super::description::{Encoding, EventSpec, Group};
use super::machine::Machine;
use super::pmu::Pmu;
use super::syntax::{self, EventSyntax, ListItem, SyntaxError, Term, Token};
use super::vendor::{Core, EventRequest};
use super::{Modifiers, cache, terms, unknown};
use crate::base::spelling;
use crate::os::perf_event::abi;

type Result<T> = std::result::Result<T, SyntaxError>;

impl Machine {
    /// Reads the value of one `-e`.
    pub fn parse(&self, text: &str) -> crate::base::error::Result<Vec<Group>> {
        syntax::parse(text)
            .and_then(|items| groups(self, &items))
            .map_err(|mistake| mistake.in_text(text))
    }

    /// The event of that name on one kind of core, if it has it.
    pub fn on_core(&self, core: &Core, name: &str) -> Option<EventSpec> {
        let token = Token::whole(name);
        let event = match core.read(token) {
            Some(request) => EventSpec::new(name, vec![core.encoding(request.ok()?.code)]),
            None => (by_name(self, token, name).ok()??.into_iter())
                .find(|event| core.pmu().is_none_or(|pmu| event.pmu() == Some(pmu)))?,
        };
        let name = core.pmu().map_or_else(|| name.to_owned(), |pmu| format!("{pmu}/{name}/"));
        Some(EventSpec { name, ..event })
    }
}

fn groups(machine: &Machine, items: &[ListItem]) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for item in items {
        let mut events = Vec::new();
        for written in &item.events {
            events.extend(resolve(machine, written, item.modifiers)?);
        }
        if item.is_group {
            groups.push(events);
        } else {
            groups.extend(events.into_iter().map(|event| vec![event]));
        }
    }
    Ok(groups)
}

fn resolve(
    machine: &Machine,
    written: &EventSyntax,
    of_group: Option<Token>,
) -> Result<Vec<EventSpec>> {
    let (mut events, own) = match &written.terms {
        Some(terms) => (with_terms(machine, written, terms)?, written.modifiers),
        None => plain(machine, written.head, written.all.text)?,
    };
    let modifiers = Modifiers::parse(own, of_group)?;
    for event in &mut events {
        event.modifiers.extend(&modifiers);
        event.written_at = written.all.start;
        terms::apply_common(event, written.terms.as_deref().unwrap_or_default())?;
    }
    Ok(events)
}

/// Reads an event without terms, to be shown as `label`. Also gives its modifiers.
fn plain<'a>(
    machine: &Machine,
    head: Token<'a>,
    label: &str,
) -> Result<(Vec<EventSpec>, Option<Token<'a>>)> {
    let (first, rest) = head.split(':');
    if let Some(rest) = rest.filter(|_| first.text.eq_ignore_ascii_case("mem")) {
        let (encoding, modifiers) = breakpoint(rest)?;
        return Ok((vec![EventSpec::new(label, vec![encoding])], modifiers));
    }
    if let Some(events) = by_name(machine, first, label)? {
        return Ok((events, rest));
    }
    let second = rest.filter(|rest| !Modifiers::could_be(rest.text)).map(|rest| rest.split(':'));
    let mut name = first;
    if let Some((second, modifiers)) = second {
        if let (Ok(Ok(kind)), Ok(config)) = (first.number().map(u32::try_from), second.number()) {
            let event = EventSpec::new(label, vec![Encoding::generic(kind, config)]);
            return Ok((vec![event], modifiers));
        }
        name = head.slice(0..first.text.len() + 1 + second.text.len());
        let found = machine.tracefs().map(|it| it.matching(name.text)).unwrap_or_default();
        let events = found.into_iter().map(|(found, id)| {
            let label = format!("{found}{}", &label[name.text.len()..]);
            EventSpec::new(&label, vec![Encoding::generic(abi::PERF_TYPE_TRACEPOINT, id)])
        });
        if events.len() > 0 {
            return Ok((events.collect(), modifiers));
        }
    }
    // The vendor's come last, so that no other event pays for reading them.
    match of_vendor(machine, head, label)? {
        Some(events) => Ok((events, None)),
        None => Err(unknown::event(machine, name)),
    }
}

/// The event on each kind of core that has it. `None` if no processor has it.
fn of_vendor(machine: &Machine, text: Token, label: &str) -> Result<Option<Vec<EventSpec>>> {
    let cores =
        machine.cores().map_err(|cause| text.mistake(cause).hint("mend it, or unset it"))?;
    let (mut events, mut first_mistake) = (Vec::new(), None);
    for (core, request) in cores.iter().filter_map(|core| Some((core, core.read(text)?))) {
        match request {
            Err(mistake) => first_mistake = first_mistake.or(Some(mistake)),
            Ok(EventRequest { code, letters, rate, .. }) => {
                let own = (!letters.is_empty()).then(|| Token::whole(&letters));
                let modifiers = Modifiers::parse(own, None).map_err(|it| text.mistake(it.cause))?;
                let event = EventSpec::new(label, vec![core.encoding(code)]);
                events.push(EventSpec { modifiers, rate, ..event });
            }
        }
    }
    if events.is_empty() {
        return unknown::of_other_processor(machine, text).or(first_mistake).map_or(Ok(None), Err);
    }
    Ok(Some(label_cores(events)))
}

fn by_name(machine: &Machine, name: Token, label: &str) -> Result<Option<Vec<EventSpec>>> {
    if let Some(config) = catalogue::find(SOFTWARE, name.text) {
        return Ok(Some(vec![EventSpec::new(
            label,
            vec![Encoding::generic(abi::PERF_TYPE_SOFTWARE, config.into())],
        )]));
    }
    if let Some(tool) = catalogue::find(TOOLS, name.text) {
        return Ok(Some(vec![EventSpec {
            tool: Some(tool),
            unit: "ns".to_owned(),
            ..EventSpec::new(label, Vec::new())
        }]));
    }
    let raw = || Some((abi::PERF_TYPE_RAW, terms::raw_code(name.text)?));
    if let Some((kind, config)) = generic(name.text).or_else(raw) {
        let encodings = machine.pmus.on_each_core(kind, config);
        return Ok(Some(label_cores(
            encodings.into_iter().map(|encoding| EventSpec::new(label, vec![encoding])).collect(),
        )));
    }
    let pmus: Vec<&Pmu> =
        machine.pmus.all().iter().filter(|pmu| pmu.alias(name.text).is_some()).collect();
    let events = on_pmus(machine, &pmus, name, &[Term { name, value: None }], label)?;
    Ok((!events.is_empty()).then(|| label_cores(events)))
}

fn generic(name: &str) -> Option<(u32, u64)> {
    let hardware =
        catalogue::find(HARDWARE, name).map(|config| (abi::PERF_TYPE_HARDWARE, config.into()));
    hardware.or_else(|| Some((abi::PERF_TYPE_HW_CACHE, cache::find(name)?)))
}

/// Where one name expands to an event for each kind of core, each gets its PMU in its name.
fn label_cores(mut events: Vec<EventSpec>) -> Vec<EventSpec> {
    if events.len() > 1 {
        for event in &mut events {
            if let Some(pmu) = event.pmu() {
                event.name = format!("{pmu}/{}/", event.name);
            }
        }
    }
    events
}

fn with_terms(machine: &Machine, written: &EventSyntax, terms: &[Term]) -> Result<Vec<EventSpec>> {
    let (head, label) = (written.head, written.all.text);
    let pmus = machine.pmus.matching(head.text);
    let own_terms: Vec<&Term> = terms.iter().filter(|term| !terms::is_common(term)).collect();
    match (&pmus[..], &own_terms[..]) {
        // An event with terms, such as `cycles/period=1000/`.
        ([], []) if let Ok((events, None)) = plain(machine, head, label) => Ok(events),
        // One of a core's own events, such as `uops_issued.any/cmask=1/`.
        ([], [_, ..]) if let Some(cores) = cores_with(machine, head) => {
            let terms = [&[Term { name: head, value: None }], terms].concat();
            on_pmus(machine, &cores, head, &terms, label).map(label_cores)
        }
        ([], [term, ..]) if plain(machine, head, label).is_ok() => Err(term
            .name
            .mistake(format!("`{}` takes no term `{}`", head.text, term.name.text))
            .hint("it takes `name`, `period` and `freq`")),
        ([], _) => {
            let names = || machine.pmus.all().iter().map(|pmu| pmu.name.clone());
            let all = || format!("this machine has {}", names().collect::<Vec<_>>().join(", "));
            let hint = spelling::nearest(head.text, names()).unwrap_or_else(all);
            Err(head.mistake(format!("there is no PMU `{}`", head.text)).hint(hint))
        }
        // A generic event on one kind of core, such as `cpu_core/cycles/`.
        ([pmu], [Term { name, value: None }])
            if pmu.is_core()
                && pmu.alias(name.text).is_none()
                && let Some((kind, config)) = generic(name.text) =>
        {
            let mut encodings = machine.pmus.on_each_core(kind, config);
            encodings.retain(|encoding| {
                encoding.domain.as_ref().is_none_or(|domain| domain.pmu == pmu.name)
            });
            Ok(vec![EventSpec::new(label, encodings)])
        }
        _ => on_pmus(machine, &pmus, head, terms, label).map(label_cores),
    }
}

/// The PMUs of the cores, if the vendor or sysfs has that name for one of their events.
fn cores_with<'a>(machine: &'a Machine, name: Token) -> Option<Vec<&'a Pmu>> {
    let cores: Vec<&Pmu> = machine.pmus.all().iter().filter(|pmu| pmu.is_core()).collect();
    let is_vendors =
        || machine.cores().is_ok_and(|all| all.iter().any(|it| it.read(name).is_some()));
    (!cores.is_empty() && (machine.core_has(name.text) || is_vendors())).then_some(cores)
}

/// The PMUs of a family, such as the memory controllers, add up to one event. Kinds of core do not.
fn on_pmus(
    machine: &Machine,
    pmus: &[&Pmu],
    place: Token,
    terms: &[Term],
    label: &str,
) -> Result<Vec<EventSpec>> {
    let mut events: Vec<EventSpec> = Vec::new();
    let mut first_mistake = None;
    for pmu in pmus {
        let core = || {
            let mut cores = pmu.is_core().then(|| machine.cores().ok())??.iter();
            cores.find(|core| core.pmu().is_none_or(|name| name == pmu.name))
        };
        match (terms::encode(pmu, core, place, terms), events.last_mut()) {
            (Err(mistake), _) => first_mistake = first_mistake.or(Some(mistake)),
            (Ok((encoding, _)), Some(sum))
                if encoding.is_uncore() && sum.encodings[0].is_uncore() =>
            {
                sum.encodings.push(encoding);
            }
            (Ok((encoding, alias)), _) => {
                let mut event = EventSpec::new(label, vec![encoding]);
                if let Some(alias) = alias {
                    event.scale = alias.scale.unwrap_or(event.scale);
                    event.unit = alias.unit.unwrap_or(event.unit);
                }
                events.push(event);
            }
        }
    }
    // A glob may also match PMUs of another family, which lack the event.
    first_mistake.filter(|_| events.is_empty()).map_or(Ok(events), Err)
}

/// Reads `ADDRESS[/LENGTH][:ACCESS][:MODIFIERS]`.
fn breakpoint(text: Token<'_>) -> Result<(Encoding, Option<Token<'_>>)> {
    let (place, rest) = text.split(':');
    let (address, length) = place.split('/');
    let (letters, modifiers) = match rest.map(|rest| rest.split(':')) {
        Some((letters, modifiers)) if !Modifiers::could_be(letters.text) => {
            (Some(letters), modifiers)
        }
        _ => (None, rest),
    };
    let access = letters.map_or(Ok(abi::HW_BREAKPOINT_RW), |letters| match letters.text {
        "r" => Ok(abi::HW_BREAKPOINT_R),
        "w" => Ok(abi::HW_BREAKPOINT_W),
        "rw" | "wr" => Ok(abi::HW_BREAKPOINT_RW),
        "x" => Ok(abi::HW_BREAKPOINT_X),
        other => Err(letters
            .mistake(format!("`{other}` is not a kind of access"))
            .hint("give `r`, `w`, `rw` or `x`")),
    })?;
    // x86 wants the size of a pointer for an instruction, whatever its length.
    let usual = if access == abi::HW_BREAKPOINT_X && cfg!(target_arch = "x86_64") { 8 } else { 4 };
    let bytes = length.map_or(Ok(usual), |length| match length.number()? {
        bytes if bytes.is_power_of_two() => Ok(bytes),
        _ => Err(length.mistake("a breakpoint cannot have this length").hint("give 1, 2, 4 or 8")),
    })?;
    let config = [0, address.number()?, bytes, 0];
    Ok((Encoding { kind: abi::PERF_TYPE_BREAKPOINT, config, access, domain: None }, modifiers))
}
