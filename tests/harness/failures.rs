//! Tells of a failure as it happens. The runner tells only after the last test, which may be many
//! minutes and lines later.

use std::io::{self, Write};
use std::sync::Once;
use std::{panic, thread};

/// The runner's own account has the rest.
const MOST_LINES: usize = 30;

pub fn tell_at_once() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |failure| {
            let text = format!("{} {failure}", thread::current().name().unwrap_or("a thread"));
            let start: String = text.split_inclusive('\n').take(MOST_LINES).collect();
            // Not `eprintln!`, which the runner hides.
            let _ = writeln!(io::stderr(), "{}", start.trim_end());
            usual(failure);
        }));
    });
}
