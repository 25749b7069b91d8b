//! `record`, and the commands that read what it and other tools write.

mod annotate;
mod debug_files;
mod defaults;
mod diff;
mod files;
mod names;
mod perf;
mod promises;
mod record;
mod report;
mod texts;
