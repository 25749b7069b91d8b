//! Source lines and inlined functions.
//!
//! blazesym reads the DWARF that is all in one file. It would open whatever a file's links name,
//! which could be a FIFO or a device, and it reads no `.dwo`. Nor can it be stopped. So a file with
//! links or split units, or another user's, is left to `scattered`.

mod metered;
mod query;
mod split;
mod whole;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use log::debug;
use tokio::sync::oneshot;

pub use self::query::{Companions, DebugInfo, Query, Source, Sources};
use self::query::{Flaw, Resolver};
use self::split::Scattered;
use self::whole::Whole;
use crate::base::error::Result;
use crate::binary::code::CodeFile;
use crate::os::budget;
use crate::os::file::OpenFile;

enum Request {
    Prepare(Query),
    Forget(Arc<CodeFile>),
    LookUp(Vec<Option<Query>>, oneshot::Sender<Vec<Sources>>),
}

/// Reads on a thread of its own.
#[derive(Clone)]
pub struct DwarfReader(Sender<Request>);

impl DwarfReader {
    pub fn start() -> Result<Self> {
        let (sender, requests) = mpsc::channel();
        crate::base::threads::spawn("rperf-dwarf", move || serve(&requests))?;
        Ok(Self(sender))
    }

    /// Parses now what a later look-up near this address will need.
    pub fn prepare(&self, query: Query) {
        let _ = self.0.send(Request::Prepare(query));
    }

    pub fn forget(&self, file: Arc<CodeFile>) {
        let _ = self.0.send(Request::Forget(file));
    }

    /// The answers come in the order of the queries.
    pub fn look_up(&self, queries: Vec<Option<Query>>) -> oneshot::Receiver<Vec<Sources>> {
        let (reply, answers) = oneshot::channel();
        let _ = self.0.send(Request::LookUp(queries, reply));
        answers
    }

    /// The same, for a caller outside the event loop. There are no answers if the thread has failed.
    pub fn wait_for(&self, queries: Vec<Option<Query>>) -> Vec<Sources> {
        self.look_up(queries).blocking_recv().unwrap_or_default()
    }
}

fn serve(requests: &Receiver<Request>) {
    let mut resolvers = Resolvers::default();
    for request in requests {
        match request {
            Request::Prepare(query) => drop(resolvers.look_up(&query)),
            Request::Forget(file) => drop(resolvers.0.remove(&file)),
            Request::LookUp(queries, reply) => {
                let answers = resolvers.look_up_all(&queries);
                let _ = reply.send(answers);
            }
        }
    }
}

/// `None` for a file whose DWARF cannot be read.
#[derive(Default)]
struct Resolvers(HashMap<Arc<CodeFile>, Option<Box<dyn Resolver>>>);

impl Resolvers {
    /// What was read from a file that has changed meanwhile is thrown away.
    fn look_up_all(&mut self, queries: &[Option<Query>]) -> Vec<Sources> {
        let answers: Vec<Option<Sources>> =
            queries.iter().map(|query| self.look_up(query.as_ref()?)).collect();
        self.0.retain(|file, _| file.opened.as_ref().is_some_and(OpenFile::is_unchanged));
        let checked = answers.into_iter().zip(queries).map(|(answer, query)| {
            answer.filter(|_| query.as_ref().is_some_and(|it| self.0.contains_key(&it.info.file)))
        });
        checked.map(Option::unwrap_or_default).collect()
    }

    fn look_up(&mut self, Query { info, address }: &Query) -> Option<Sources> {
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

fn open(info: &Arc<DebugInfo>) -> std::result::Result<Box<dyn Resolver>, Flaw> {
    let opened = info.file.opened.as_ref().filter(|opened| opened.is_unchanged());
    let opened = opened.ok_or("it has been overwritten")?;
    let is_whole = opened.stranger.is_none()
        && !split::is_needed_for(opened)?
        && whole::has_sound_lines(opened).unwrap_or(false);
    Ok(match is_whole.then(|| whole::copy_of(opened)).flatten() {
        Some(copy) if opened.is_unchanged() => Box::new(Whole::open(&copy)?),
        _ => Box::new(Scattered::open(opened, Arc::clone(info))?),
    })
}

/// Damaged DWARF costs its file the source lines, and nothing more.
fn guarded<T>(file: &CodeFile, read: impl FnOnce() -> std::result::Result<T, Flaw>) -> Option<T> {
    let read = || catch_unwind(AssertUnwindSafe(read)).ok();
    let result = budget::on_behalf_of(file.stranger(), read)??;
    result
        .inspect_err(|cause| debug!("cannot read the DWARF of {}: {cause:#}", file.path.display()))
        .ok()
}
