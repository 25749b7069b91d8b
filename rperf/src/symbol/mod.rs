//! Gives frames their names. A name is right or absent, never guessed.
//!
//! Three threads work while the capture runs, so that little is left for its end: one reads the
//! kernel's symbols, one the symbol tables of the files that samples hit, and one their DWARF.

mod again;
mod builder;
mod code;
mod debuginfod;
mod dwarf;
mod elf;
mod ends;
mod excerpt;
mod go;
mod hottest;
pub mod kernel;
mod link;
mod object;
mod objects;
mod recorded;
mod search;
mod stubs;
mod table;
mod variants;

use std::future::Future;
use std::pin::pin;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::vec::IntoIter;

use log::warn;

pub use self::again::name_again;
pub use self::code::excerpt_at;
pub use self::debuginfod::Debuginfod;
use self::dwarf::{DwarfReader, Query, Sources};
pub use self::ends::ends_of;
use self::kernel::Kernel;
use self::objects::Objects;
pub use self::search::{Reach, Search};
use crate::capture::Captured;
use crate::code::{Address, Code};
use crate::error::Result;
use crate::profile::Profile;
use crate::threads::spawn;

pub struct Symbolizer {
    kernel: JoinHandle<Kernel>,
    objects: JoinHandle<Objects>,
    dwarf: DwarfReader,
}

impl Symbolizer {
    /// Also gives the channel for the code that samples hit, which must be closed before `finish`.
    ///
    /// DWARF is slow to read, so it waits for the end if rperf `is_sampled` itself.
    pub fn start(is_sampled: bool) -> Result<(Self, Sender<Address>)> {
        let (sightings, sighted) = mpsc::channel::<Address>();
        let dwarf = DwarfReader::start()?;
        let early_dwarf = (!is_sampled).then(|| dwarf.clone());
        let objects = spawn("rperf-symbols", move || {
            let mut objects = Objects::default();
            for address in sighted {
                if let (Some(dwarf), Some(query)) = (&early_dwarf, objects.load(&address)) {
                    dwarf.prepare(query);
                }
            }
            objects
        })?;
        Ok((Self { kernel: spawn("rperf-kallsyms", Kernel::read)?, objects, dwarf }, sightings))
    }

    /// Whether the work that does not depend on samples is done.
    pub fn is_ready(&self) -> bool {
        self.kernel.is_finished()
    }

    /// If `impatience` is ready before the DWARF has been read, the profile goes without it.
    pub async fn finish(
        self,
        captures: Vec<Captured>,
        keeps_code: bool,
        impatience: impl Future,
    ) -> Profile {
        // A thread that has panicked has said so. The samples are worth keeping without its names.
        let mut objects = self.objects.join().unwrap_or_default();
        let addresses = || captures.iter().flat_map(|captured| &captured.stacks.addresses);
        let impatience = pin!(impatience);
        let mut dwarf = Patient { reader: self.dwarf, impatience: Some(impatience) };
        let sources = dwarf.look_up(addresses().map(|address| objects.load(address)).collect());
        let in_kernel =
            addresses().any(|address| address.code == Code::Kernel && address.offset != 0);
        let kernel = if in_kernel { wait_for_kernel(self.kernel) } else { Kernel::default() };
        let mut sources = sources.await;

        let mut profiles = Vec::new();
        for captured in captures {
            let codes: Vec<Code> =
                captured.stacks.addresses.iter().map(|it| it.code.clone()).collect();
            let mut profile = builder::build(captured, &kernel, &objects, &mut sources);
            let hottest = keeps_code.then(|| hottest::excerpts(&profile, &codes, &objects));
            for (mut kept, object) in hottest.into_iter().flatten() {
                if object.has_dwarf() {
                    let mut answers = dwarf.look_up(excerpt::queries(&kept, object)).await;
                    excerpt::add_lines(&mut kept, &mut answers);
                }
                profile.excerpts.push(kept);
            }
            profiles.push(profile);
        }
        if profiles.len() == 1 { profiles.remove(0) } else { Profile::side_by_side(profiles) }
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
        let answers = self.reader.look_up(queries);
        async {
            let Some(impatience) = &mut self.impatience else { return IntoIter::default() };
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

fn wait_for_kernel(reader: JoinHandle<Kernel>) -> Kernel {
    let kernel = reader.join().unwrap_or_default().with_module_changes();
    if kernel.is_hidden() {
        warn!(
            "the kernel hides its addresses, so its frames have no names; \
             `sysctl kernel.kptr_restrict=1` shows them to root"
        );
    }
    kernel
}
