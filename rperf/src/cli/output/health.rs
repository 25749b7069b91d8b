//! The file of `--health`, which several threads keep up to date.

use std::sync::{Arc, Mutex, PoisonError};

use super::OutputFile;
use crate::base::diagnostics::warn_once;
use crate::model::health::Health;
use crate::view;

#[derive(Clone)]
pub struct HealthFile(Option<Arc<Mutex<(Health, OutputFile)>>>);

impl HealthFile {
    pub fn new(file: Option<OutputFile>) -> Self {
        let new = Self(file.map(|file| Arc::new(Mutex::new((Health::default(), file)))));
        new.update(|_| ());
        new
    }

    /// Makes a change that the next update writes.
    pub fn note(&self, change: impl FnOnce(&mut Health)) {
        if let Some(shared) = &self.0 {
            change(&mut shared.lock().unwrap_or_else(PoisonError::into_inner).0);
        }
    }

    /// Without a file, `change` is not called.
    pub fn update(&self, change: impl FnOnce(&mut Health)) {
        let Some(shared) = &self.0 else { return };
        let (health, file) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        change(health);
        if let Err(cause) = file.write(|out| view::health::write(health, out)) {
            warn_once(format!("cannot write the file of --health: {cause}"));
        }
    }
}
