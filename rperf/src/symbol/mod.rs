//! Gives frames their names. A name is right or absent, never guessed.
//!
//! Three threads work while the capture runs, so that little is left for its end: one reads the
//! kernel's symbols, one the symbol tables of the files that samples hit, and one their DWARF.

mod builder;
mod demangle;
mod dwarf;
mod elf;
mod go;
mod kernel;
mod link;
mod objects;
mod stubs;
mod table;

use std::future::Future;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use log::warn;

use self::dwarf::DwarfReader;
use self::kernel::Kernel;
use self::objects::Objects;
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
    pub async fn finish(self, captures: Vec<Captured>, impatience: impl Future) -> Profile {
        // A thread that has panicked has said so. The samples are worth keeping without its names.
        let mut objects = self.objects.join().unwrap_or_default();
        let addresses = || captures.iter().flat_map(|captured| &captured.stacks.addresses);
        let queries = addresses().map(|address| objects.load(address)).collect();
        let sources = self.dwarf.look_up(queries);
        let in_kernel = addresses().any(|address| address.code == Code::Kernel);
        let kernel = if in_kernel { wait_for_kernel(self.kernel) } else { Kernel::default() };
        let sources = tokio::select! {
            sources = sources => sources.unwrap_or_default(),
            _ = impatience => {
                warn!("interrupted, so the profile has no inlined functions or source lines");
                Vec::new()
            }
        };
        let mut sources = sources.into_iter();
        let build = |captured: Captured| builder::build(captured, &kernel, &objects, &mut sources);
        let mut profiles: Vec<Profile> = captures.into_iter().map(build).collect();
        if profiles.len() == 1 { profiles.remove(0) } else { Profile::side_by_side(profiles) }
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
