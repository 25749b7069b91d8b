//! Names the stacks of a capture.
//!
//! Three threads work while the capture runs, so that little is left for its end: one reads the
//! kernel's symbols, one the symbol tables of the files that samples hit, and one their DWARF.

use std::future::Future;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::vec::IntoIter;

use log::warn;
use tokio::sync::Mutex;

use super::builder;
use super::code::{extract, hottest};
use super::dwarf::{DwarfReader, Query, Sources};
use super::locate::search::{Held, Search};
use super::objects::Objects;
use super::prefetch::Sightings;
use super::table::kernel::Kernel;
use crate::base::diagnostics::warn_once;
use crate::base::error::Result;
use crate::base::threads::{Hurry, spawn};
use crate::binary::code::{Address, Code};
use crate::binary::stacks::Captured;
use crate::model::profile::Profile;

/// How much a profile is given. Each has what the one before has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Symbols,
    /// With inlined functions.
    Lines,
    /// That of the hottest functions.
    Code,
}

pub struct Symbolizer {
    kernel: Kernel,
    /// Until a sample is in the kernel.
    kernel_reader: Option<JoinHandle<Kernel>>,
    objects: Arc<Mutex<Objects>>,
    dwarf: DwarfReader,
}

impl Symbolizer {
    /// Also gives what is to be told of the code that samples hit. `early` is how much of that is read
    /// at once, and not only when names are asked for.
    pub fn start(early: Option<Detail>, search: Search) -> Result<(Self, Sightings)> {
        let wants_lines = early >= Some(Detail::Lines);
        let (sightings, sighted) = mpsc::channel::<Address>();
        let (dwarf, objects) = (DwarfReader::start()?, Arc::new(Mutex::new(Objects::new(search))));
        let (early_dwarf, loaded) = (wants_lines.then(|| dwarf.clone()), Arc::clone(&objects));
        spawn("rperf-symbols", move || {
            for address in sighted {
                let query = loaded.blocking_lock().load(&address);
                if let (Some(dwarf), Some(query)) = (&early_dwarf, query) {
                    dwarf.prepare(query);
                }
            }
        })?;
        // Without lines to read, it is wanted soon: before a profile of the machine starts, or by `top`.
        let hurry = (!wants_lines).then(Hurry::start);
        let (kernel, kernel_reader) =
            (Kernel::default(), Some(spawn("rperf-kallsyms", Kernel::read)?));
        drop(hurry);
        let sightings = early.map(|_| Sightings::new(sightings, wants_lines)).unwrap_or_default();
        Ok((Self { kernel, kernel_reader, objects, dwarf }, sightings))
    }

    /// Whether the work that does not depend on samples is done.
    pub fn is_ready(&self) -> bool {
        self.kernel_reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn held(&self) -> Held {
        let objects = Arc::clone(&self.objects);
        Box::new(move |module| objects.blocking_lock().file_of(module))
    }

    /// Lets go of what the next period of a long run is unlikely to need.
    pub async fn sweep(&mut self) {
        self.kernel.forget_earlier_modules();
        for file in self.objects.lock().await.sweep().filter_map(|object| object.dwarf_file()) {
            self.dwarf.forget(file);
        }
    }

    /// There is a capture for each event. If `impatience` is ready before the DWARF has been read, the
    /// profile goes without it.
    pub async fn name(
        &mut self,
        captures: Vec<Captured>,
        detail: Detail,
        impatience: impl Future,
    ) -> Profile {
        let mut objects = Arc::clone(&self.objects).lock_owned().await;
        let addresses = || captures.iter().flat_map(|captured| &captured.stacks.addresses);
        let impatience = pin!(impatience);
        let mut dwarf = Patient { reader: self.dwarf.clone(), impatience: Some(impatience) };
        let queries = addresses().map(|address| objects.load(address));
        let sources = dwarf.look_up(queries.filter(|_| detail >= Detail::Lines).collect());
        if addresses().any(|address| address.code == Code::Kernel && address.offset != 0) {
            self.update_kernel();
        }
        let mut sources = sources.await;

        let mut profiles = Vec::new();
        for captured in captures {
            let codes: Vec<Code> =
                captured.stacks.addresses.iter().map(|it| it.code.clone()).collect();
            let mut profile = builder::build(captured, &self.kernel, &objects, &mut sources);
            let hottest =
                (detail == Detail::Code).then(|| hottest::excerpts(&profile, &codes, &objects));
            for (mut kept, object) in hottest.into_iter().flatten() {
                if object.has_dwarf() {
                    let mut answers = dwarf.look_up(extract::queries(&kept, object)).await;
                    extract::add_lines(&mut kept, object, &mut answers);
                }
                profile.excerpts.push(kept);
            }
            profiles.push(profile);
        }
        if profiles.len() == 1 { profiles.remove(0) } else { Profile::side_by_side(profiles) }
    }

    fn update_kernel(&mut self) {
        if let Some(reader) = self.kernel_reader.take() {
            // A thread that has panicked has said so. The samples are worth keeping without its names.
            self.kernel = reader.join().unwrap_or_default();
        }
        self.kernel.read_module_changes();
        if self.kernel.is_hidden() {
            let text = "the kernel hides its addresses, so its frames have no names; \
                `rperf doctor` tells how to show them";
            warn_once(text.to_owned());
        }
    }
}

/// Waits for DWARF until the user tires of it, and never after that.
struct Patient<F> {
    reader: DwarfReader,
    impatience: Option<F>,
}

impl<F: Future + Unpin> Patient<F> {
    /// The work starts at once.
    fn look_up(&mut self, queries: Vec<Option<Query>>) -> impl Future<Output = IntoIter<Sources>> {
        // With nothing to ask, it does not wait behind what is being prepared.
        let answers = queries.iter().any(Option::is_some).then(|| self.reader.look_up(queries));
        async {
            let Some((answers, impatience)) = answers.zip(self.impatience.as_mut()) else {
                return IntoIter::default();
            };
            tokio::select! {
                answers = answers => answers.unwrap_or_default().into_iter(),
                _ = impatience => {
                    warn!("interrupted, so the profile lacks inlined functions and source lines");
                    self.impatience = None;
                    IntoIter::default()
                }
            }
        }
    }
}
