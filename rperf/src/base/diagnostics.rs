//! Everything that goes to standard error: errors, warnings, hints and the progress line.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

use console::{Style, Term};
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::error::Error;
use super::text::printable;

/// How many characters of context an error shows on each side of the mistake.
const CONTEXT: usize = 48;

static WARNED: Mutex<Vec<String>> = Mutex::new(Vec::new());
static PROGRESS_SHOWN: AtomicBool = AtomicBool::new(false);
static ROWS_USED: AtomicUsize = AtomicUsize::new(0);

/// While the terminal interface is open: the held messages, and how many of them it has shown.
static HELD: Mutex<Option<(Vec<String>, usize)>> = Mutex::new(None);
const MOST_HELD: usize = 1000;

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        // Libraries' logs are noise: what matters comes back as their errors.
        metadata.target().starts_with("rperf")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        match record.level() {
            _ if record.target().starts_with("rperf_ebpf") => {
                say("kernel: ", Style::new().dim(), record.args());
            }
            Level::Error | Level::Warn => say("warning: ", Style::new().yellow(), record.args()),
            Level::Info => say("", Style::new(), record.args()),
            Level::Debug | Level::Trace => say("rperf: ", Style::new().dim(), record.args()),
        }
    }

    fn flush(&self) {}
}

/// Makes `warn!`, `info!` and, if `verbose`, `debug!` print.
pub fn init(verbose: bool, quiet: bool) {
    // This fails only if the program that embeds rperf has a logger, which then serves.
    let _ = log::set_logger(&Logger);
    log::set_max_level(match (verbose, quiet) {
        (true, _) => LevelFilter::Debug,
        (false, true) => LevelFilter::Off,
        (false, false) => LevelFilter::Info,
    });
}

pub fn report(error: &Error) {
    say("error: ", Style::new().red().bold(), &error.message);
    if let Some((text, place)) = &error.context {
        let before = printable(&text[..place.start]);
        // Of a long argument, show only what is near the mistake.
        let start = before.char_indices().rev().nth(CONTEXT).map_or(0, |(at, _)| at);
        let (before, fault) = (&before[start..], printable(&text[place.clone()]));
        let after: String = text[place.end..].chars().take(CONTEXT).collect();
        let [indent, width] = [before, &fault].map(console::measure_text_width);
        say("       ", Style::new(), format_args!("{before}{fault}{after}"));
        say(
            "       ",
            Style::new(),
            format_args!("{}{}", " ".repeat(indent), "^".repeat(width.max(1))),
        );
    }
    if let Some(text) = &error.hint {
        say(" hint: ", Style::new().cyan(), text);
    }
}

pub fn hint(text: impl Display) {
    if log::max_level() >= Level::Info {
        say("hint: ", Style::new().cyan(), text);
    }
}

pub fn note(text: impl Display) {
    if log::max_level() >= Level::Info {
        say("note: ", Style::new().cyan(), text);
    }
}

/// Warns only the first time, for a condition that recurs on every CPU, thread or run.
pub fn warn_once(text: String) {
    let mut warned = WARNED.lock().unwrap_or_else(PoisonError::into_inner);
    if !warned.contains(&text) {
        log::warn!("{text}");
        warned.push(text);
    }
}

/// Prints rperf's own text with no label and no escaping.
pub fn dump(lines: &str) {
    emit(lines);
}

/// Whether standard error is a terminal that should show a progress line.
pub fn shows_progress() -> bool {
    log::max_level() >= Level::Info && Term::stderr().is_term() && held().is_none()
}

/// Draws the progress line over the last one.
pub fn progress(text: &str) {
    if shows_progress() {
        let width = usize::from(Term::stderr().size().1).saturating_sub(1);
        PROGRESS_SHOWN.store(true, Relaxed);
        emit(&format!("\r{}\x1b[K", console::truncate_str(&printable(text), width, "")));
    }
}

pub fn clear_progress() {
    if PROGRESS_SHOWN.swap(false, Relaxed) {
        emit("\r\x1b[K");
    }
}

/// How many rows of the terminal messages have taken, which a report must leave on the screen.
pub fn rows_used() -> usize {
    ROWS_USED.load(Relaxed)
}

/// Keeps messages off the terminal until [`release`].
pub fn hold() {
    clear_progress();
    *held() = Some((Vec::new(), 0));
}

/// The newest message that was held since the last call.
pub fn newly_held() -> Option<String> {
    let mut held = held();
    let (messages, shown) = held.as_mut()?;
    let last = messages[std::mem::replace(shown, messages.len())..].last()?;
    Some(console::strip_ansi_codes(last).lines().collect::<Vec<&str>>().join(" "))
}

pub fn release() {
    let messages = held().take().filter(|_| Term::stderr().is_term());
    messages.into_iter().flat_map(|(messages, _)| messages).for_each(|text| emit(&text));
}

fn held() -> MutexGuard<'static, Option<(Vec<String>, usize)>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn say(label: &str, style: Style, text: impl Display) {
    clear_progress();
    let text = text.to_string();
    let text = printable(&text);
    if let Some((_, width)) = Term::stderr().size_checked() {
        let length = label.len() + console::measure_text_width(&text);
        ROWS_USED.fetch_add(length.div_ceil(width.into()), Relaxed);
    }
    emit(&format!("{}{text}\n", style.for_stderr().apply_to(label)));
}

fn emit(text: &str) {
    if let Some((messages, _)) = &mut *held() {
        messages.extend((messages.len() < MOST_HELD).then(|| text.to_owned()));
        if Term::stderr().is_term() {
            return;
        }
    }
    // A closed standard error must not cost the result.
    let _ = stderr().write_all(text.as_bytes());
}
