//! Compares the event names in recordings, which spell one event in several ways.

/// perf's short names for generic events, each with the event's usual name.
const ALIASES: [(&str, &str); 7] = [
    ("branches", "branch-instructions"),
    ("cycles", "cpu-cycles"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
    ("faults", "page-faults"),
];

pub fn aliases_of(name: &str) -> impl Iterator<Item = &'static str> {
    ALIASES.into_iter().filter(move |(_, usual)| *usual == name).map(|(alias, _)| alias)
}

/// Whether the name in a recording is that of a tracepoint.
pub fn is_tracepoint(name: &str) -> bool {
    split_modifiers(name).0.split_once(':').is_some_and(|(kind, _)| {
        !["func", "mem"].contains(&kind) && !kind.bytes().all(|it| it.is_ascii_digit())
    })
}

fn split_modifiers(name: &str) -> (&str, &str) {
    let is_modifiers = |(_, last): &(&str, &str)| last.chars().all(|it| "ukhpPGHSDW".contains(it));
    name.rsplit_once(':').filter(is_modifiers).unwrap_or((name, ""))
}

/// One name for all spellings of an event: no alias, and only the modifiers that change its count.
pub fn canonical(name: &str) -> String {
    let (name, modifiers) = split_modifiers(name);
    let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, usual)| usual);
    let modes: String = modifiers.chars().filter(|it| "uk".contains(*it)).collect();
    if modes.len() == 1 { format!("{name}:{modes}") } else { name.to_owned() }
}
