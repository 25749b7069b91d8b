//! Symbolizes the stacks of a capture.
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

use super::builder::{Builder, Symbols};
use super::code::{extract, hottest};
use super::dwarf::{DwarfQuery, DwarfReader, SourceFrames};
use super::locate::search::{OpenFileLookup, Search};
use super::objects::Objects;
use super::prefetch::SymbolPrefetch;
use super::table::kernel::KernelSymbols;
use crate::base::diagnostics::warn_once;
use crate::base::error::Result;
use crate::base::threads::{PriorityBoost, spawn};
use crate::binary::code::{Address, Code};
use crate::binary::stacks::Captured;
use crate::model::profile::{Profile, names};

/// How much symbolizing adds to a profile. Each level includes the ones before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Symbols,
    /// Source lines and inlined functions.
    Lines,
    /// The embedded code of the hottest functions.
    Code,
}

pub struct Symbolizer {
    kernel: KernelSymbols,
    /// Joined when a sample first needs a kernel symbol.
    kernel_reader: Option<JoinHandle<KernelSymbols>>,
    objects: Arc<Mutex<Objects>>,
    dwarf: DwarfReader,
    /// The names of the period's checkpoints so far.
    checkpoints: Builder,
}

impl Symbolizer {
    /// Starts the threads, and gives the sender of prefetch requests. `early` is the detail that is
    /// prefetched.
    pub fn start(early: Option<Detail>, search: Search) -> Result<(Self, SymbolPrefetch)> {
        let wants_lines = early >= Some(Detail::Lines);
        let (prefetch, requests) = mpsc::channel::<Address>();
        let (dwarf, objects) = (DwarfReader::start()?, Arc::new(Mutex::new(Objects::new(search))));
        let (early_dwarf, loaded) = (wants_lines.then(|| dwarf.clone()), Arc::clone(&objects));
        spawn("rperf-symbols", move || {
            for address in requests {
                let query = loaded.blocking_lock().load(&address.code).query(address.offset);
                if let (Some(dwarf), Some(query)) = (&early_dwarf, query) {
                    dwarf.prepare(query);
                }
            }
        })?;
        // A run without lines needs kallsyms soon: before `profile -a` starts, or for `top`'s first
        // screen.
        let boost = (!wants_lines).then(PriorityBoost::start);
        let (kernel, kernel_reader) =
            (KernelSymbols::default(), Some(spawn("rperf-kallsyms", KernelSymbols::read)?));
        drop(boost);
        let prefetch =
            early.map(|_| SymbolPrefetch::new(prefetch, wants_lines)).unwrap_or_default();
        Ok((
            Self { kernel, kernel_reader, objects, dwarf, checkpoints: Builder::default() },
            prefetch,
        ))
    }

    /// Whether the work that does not depend on samples is done.
    pub fn is_ready(&self) -> bool {
        self.kernel_reader.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn held(&self) -> OpenFileLookup {
        let objects = Arc::clone(&self.objects);
        Box::new(move |module| objects.blocking_lock().file_of(module))
    }

    /// Drops what the next period of a long run is unlikely to need.
    pub async fn sweep(&mut self) {
        self.kernel.forget_earlier_modules();
        for file in self.objects.lock().await.sweep().filter_map(|object| object.dwarf_file()) {
            self.dwarf.forget(file);
        }
    }

    /// Symbolizes one capture for each event. If `interrupt` fires before the DWARF has been read,
    /// the profile goes without lines.
    pub async fn name(
        &mut self,
        captures: Vec<Captured>,
        detail: Detail,
        interrupt: impl Future,
    ) -> Profile {
        self.checkpoints = Builder::default();
        let mut objects = Arc::clone(&self.objects).lock_owned().await;
        objects.load_all(&captures);
        let interrupt = pin!(interrupt);
        let mut dwarf = Interruptible { reader: self.dwarf.clone(), interrupt: Some(interrupt) };
        let addresses = captures.iter().flat_map(|captured| captured.stacks.addresses.iter());
        let queries = addresses.filter(|_| detail >= Detail::Lines);
        let sources =
            dwarf.look_up(queries.map(|(code, at)| objects.get(code).query(at)).collect());
        self.update_kernel(&captures);
        let mut sources = sources.await;

        let mut profiles = Vec::new();
        for captured in captures {
            let (addresses, mut builder) = (&captured.stacks.addresses, Builder::default());
            let codes: Vec<Code> = addresses.iter().map(|(code, _)| code.clone()).collect();
            builder.take(
                vec![captured],
                Symbols { kernel: &self.kernel, objects: &objects },
                &mut sources,
            );
            let mut profile = builder.profile;
            names::tell_overloads_apart(&mut profile.functions);
            let hottest = (detail == Detail::Code)
                .then(|| hottest::embedded_code(&profile, &codes, &objects));
            for (mut kept, object) in hottest.into_iter().flatten() {
                if object.has_dwarf() {
                    let mut answers = dwarf.look_up(extract::queries(&kept, object)).await;
                    extract::add_lines(&mut kept, object, &mut answers);
                }
                profile.embedded_code.push(kept);
            }
            profiles.push(profile);
        }
        if profiles.len() == 1 { profiles.remove(0) } else { Profile::side_by_side(profiles) }
    }

    /// Symbolizes a checkpoint, without lines. Unless it is whole, the result has the modules,
    /// functions and locations of the one before, and then its own.
    pub fn name_checkpoint(&mut self, captures: Vec<Captured>, is_whole: bool) -> &mut Profile {
        if is_whole {
            self.checkpoints = Builder::default();
        }
        self.update_kernel(&captures);
        let mut objects = self.objects.blocking_lock();
        objects.load_all(&captures);
        let symbols = Symbols { kernel: &self.kernel, objects: &objects };
        self.checkpoints.take(captures, symbols, &mut std::iter::empty());
        &mut self.checkpoints.profile
    }

    /// Brings the kernel's symbols up to date, if the captures need them.
    fn update_kernel(&mut self, captures: &[Captured]) {
        let mut addresses = captures.iter().flat_map(|captured| captured.stacks.addresses.iter());
        if !addresses.any(|(code, offset)| *code == Code::Kernel && offset != 0) {
            return;
        }
        if let Some(reader) = self.kernel_reader.take() {
            // A panic has been printed already. The samples are worth keeping without kernel names.
            self.kernel = reader.join().unwrap_or_default();
        }
        self.kernel.read_module_changes();
        if self.kernel.is_hidden() {
            let text = "the kernel hides its addresses, so its frames have no names; `rperf \
                        doctor` tells how to show them";
            warn_once(text.to_owned());
        }
    }
}

/// Waits for DWARF until the user interrupts, and never again after that.
struct Interruptible<F> {
    reader: DwarfReader,
    interrupt: Option<F>,
}

impl<F: Future + Unpin> Interruptible<F> {
    /// Sends the queries at once, and gives a future of their answers.
    fn look_up(
        &mut self,
        queries: Vec<Option<DwarfQuery>>,
    ) -> impl Future<Output = IntoIter<SourceFrames>> {
        // With no queries, do not wait behind the prefetches.
        let answers = queries.iter().any(Option::is_some).then(|| self.reader.look_up(queries));
        async {
            let Some((answers, interrupt)) = answers.zip(self.interrupt.as_mut()) else {
                return IntoIter::default();
            };
            tokio::select! {
                answers = answers => answers.unwrap_or_default().into_iter(),
                _ = interrupt => {
                    warn!("interrupted, so the profile lacks inlined functions and source lines");
                    self.interrupt = None;
                    IntoIter::default()
                }
            }
        }
    }
}
