//! Source lines and inlined functions.
//!
//! blazesym reads DWARF that is all in one file. It would open whatever a file's links name, which
//! could be a FIFO or a device. It reads no `.dwo`, and it cannot be stopped. So `split` reads any
//! file that has links, split units or an untrusted owner.

mod metered;
mod query;
mod signature;
mod split;
mod whole;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use log::debug;
use tokio::sync::oneshot;

pub use self::query::{Companions, DebugInfo, DwarfQuery, SourceFrame, SourceFrames};
use self::query::{DwarfError, DwarfResolver};
pub use self::signature::{Parameter, Signature};
pub use self::split::SplitDwarf;
use self::whole::SingleFileDwarf;
use crate::base::error::Result;
use crate::base::progress;
use crate::binary::code::CodeFile;
use crate::os::budget;
use crate::os::file::OpenFile;

enum DwarfRequest {
    Prepare(DwarfQuery),
    Forget(Arc<CodeFile>),
    LookUp(Vec<Option<DwarfQuery>>, oneshot::Sender<Vec<SourceFrames>>),
}

/// Reads DWARF on a thread of its own.
#[derive(Clone)]
pub struct DwarfReader(Sender<DwarfRequest>);

impl DwarfReader {
    pub fn start() -> Result<Self> {
        let (sender, requests) = mpsc::channel();
        crate::base::threads::spawn("rperf-dwarf", move || serve(&requests))?;
        Ok(Self(sender))
    }

    /// Parses now what a later look-up near this address will need.
    pub fn prepare(&self, query: DwarfQuery) {
        let _ = self.0.send(DwarfRequest::Prepare(query));
    }

    pub fn forget(&self, file: Arc<CodeFile>) {
        let _ = self.0.send(DwarfRequest::Forget(file));
    }

    /// The answers come in the order of the queries.
    pub fn look_up(
        &self,
        queries: Vec<Option<DwarfQuery>>,
    ) -> oneshot::Receiver<Vec<SourceFrames>> {
        let (reply, answers) = oneshot::channel();
        let _ = self.0.send(DwarfRequest::LookUp(queries, reply));
        answers
    }

    /// A blocking [`Self::look_up`], for a caller outside the event loop. It gives no answers if
    /// the thread has failed.
    pub fn wait_for(&self, queries: Vec<Option<DwarfQuery>>) -> Vec<SourceFrames> {
        self.look_up(queries).blocking_recv().unwrap_or_default()
    }
}

fn serve(requests: &Receiver<DwarfRequest>) {
    let mut resolvers = Resolvers::default();
    for request in requests {
        match request {
            DwarfRequest::Prepare(query) => drop(resolvers.look_up(&query)),
            DwarfRequest::Forget(file) => drop(resolvers.0.remove(&file)),
            DwarfRequest::LookUp(queries, reply) => {
                let answers = resolvers.look_up_all(&queries);
                let _ = reply.send(answers);
            }
        }
    }
}

/// `None` for a file whose DWARF cannot be read.
#[derive(Default)]
struct Resolvers(HashMap<Arc<CodeFile>, Option<Box<dyn DwarfResolver>>>);

impl Resolvers {
    /// Discards the answers from any file that changed while it was read.
    fn look_up_all(&mut self, queries: &[Option<DwarfQuery>]) -> Vec<SourceFrames> {
        let answers = (1..).zip(queries).map(|(number, query)| {
            progress::note_addresses(number, queries.len());
            self.look_up(query.as_ref()?)
        });
        let answers: Vec<Option<SourceFrames>> = answers.collect();
        self.0.retain(|file, _| file.opened.as_ref().is_some_and(OpenFile::is_unchanged));
        let checked = answers.into_iter().zip(queries).map(|(answer, query)| {
            answer.filter(|_| query.as_ref().is_some_and(|it| self.0.contains_key(&it.info.file)))
        });
        checked.map(Option::unwrap_or_default).collect()
    }

    fn look_up(&mut self, DwarfQuery { info, address }: &DwarfQuery) -> Option<SourceFrames> {
        let resolver = self.0.entry(Arc::clone(&info.file));
        let resolver = resolver.or_insert_with(|| guarded(&info.file, || open(info)));
        let sources = guarded(&info.file, {
            let resolver = resolver.as_ref()?;
            || resolver.sources(*address)
        });
        if sources.is_none() {
            *resolver = None;
        }
        sources
    }
}

fn open(info: &Arc<DebugInfo>) -> std::result::Result<Box<dyn DwarfResolver>, DwarfError> {
    let opened = info.file.opened.as_ref().filter(|opened| opened.is_unchanged());
    let opened = opened.ok_or("it has been overwritten")?;
    let is_whole = opened.untrusted_owner.is_none()
        && !split::is_needed_for(opened)?
        && whole::has_sound_lines(opened).unwrap_or(false);
    Ok(match is_whole.then(|| whole::copy_of(opened)).flatten() {
        Some(copy) if opened.is_unchanged() => Box::new(SingleFileDwarf::open(&copy)?),
        _ => Box::new(SplitDwarf::open(opened, Arc::clone(info))?),
    })
}

/// Runs `read` on the owner's budget. Damaged DWARF costs only that file's source lines.
fn guarded<T>(
    file: &CodeFile,
    read: impl FnOnce() -> std::result::Result<T, DwarfError>,
) -> Option<T> {
    let read = || catch_unwind(AssertUnwindSafe(read)).ok();
    let result = budget::charge_to(file.untrusted_owner(), read)??;
    result
        .inspect_err(|cause| debug!("cannot read the DWARF of {}: {cause:#}", file.path.display()))
        .ok()
}
