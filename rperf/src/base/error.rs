//! Errors for people: what was tried, why it failed, and what to do next.

use std::fmt::Display;
use std::ops::Range;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
    /// What the user typed, and the bytes of it that are at fault.
    pub context: Option<(String, Range<usize>)>,
    /// The exit status.
    pub status: u8,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, context: None, status: 1 }
    }

    /// A mistake in the command line. It has clap's exit status.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).status(2)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn pointing_at(self, text: &str, place: Range<usize>) -> Self {
        Self { context: Some((text.to_owned(), place)), ..self }
    }

    pub fn status(self, status: u8) -> Self {
        Self { status, ..self }
    }
}

/// Turns a library's error into one that says what was tried.
pub trait Context<T> {
    /// `action` completes the words "cannot ...".
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("cannot {action}: {cause}")))
    }
}
