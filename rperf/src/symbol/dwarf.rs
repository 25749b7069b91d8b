//! Source lines and inlined functions, read by blazesym on a thread of its own.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use blazesym::helper::ElfResolver;
use blazesym::symbolize::{CodeInfo, FindSymOpts, Symbolize};
use log::debug;
use tokio::sync::oneshot;

use crate::code::{CodeFile, path_of};
use crate::error::Result;
use crate::sys::truncation;

pub struct Query {
    pub file: Arc<CodeFile>,
    /// As the linker gave it.
    pub address: u64,
}

/// A function, and the place in it that an instruction belongs to.
#[derive(Default)]
pub struct Source {
    pub function: String,
    pub file: String,
    pub line: u32,
}

/// The function that holds an instruction, then each one inlined into the one before. Empty where
/// there is no DWARF.
pub type Sources = Vec<Source>;

enum Request {
    Prepare(Query),
    LookUp(Vec<Option<Query>>, oneshot::Sender<Vec<Sources>>),
}

#[derive(Clone)]
pub struct DwarfReader(Sender<Request>);

impl DwarfReader {
    pub fn start() -> Result<Self> {
        let (sender, requests) = mpsc::channel();
        crate::threads::spawn("rperf-dwarf", move || serve(&requests))?;
        Ok(Self(sender))
    }

    /// Parses now what a later look-up near this address will need.
    pub fn prepare(&self, query: Query) {
        let _ = self.0.send(Request::Prepare(query));
    }

    /// The answers come in the order of the queries.
    pub fn look_up(self, queries: Vec<Option<Query>>) -> oneshot::Receiver<Vec<Sources>> {
        let (reply, answers) = oneshot::channel();
        let _ = self.0.send(Request::LookUp(queries, reply));
        answers
    }
}

fn serve(requests: &Receiver<Request>) {
    if truncation::tolerate_on_this_thread().is_err() {
        return;
    }
    let mut resolvers = Resolvers::default();
    for request in requests {
        match request {
            Request::Prepare(query) => drop(resolvers.look_up(&query)),
            Request::LookUp(queries, reply) => {
                let answers = queries.iter().map(|query| resolvers.look_up(query.as_ref()?));
                let _ = reply.send(answers.map(Option::unwrap_or_default).collect());
            }
        }
    }
}

/// `None` for a file whose DWARF cannot be read.
#[derive(Default)]
struct Resolvers(HashMap<Arc<CodeFile>, Option<ElfResolver>>);

impl Resolvers {
    fn look_up(&mut self, query: &Query) -> Option<Sources> {
        let opened = query.file.opened.as_ref().filter(|opened| opened.is_unchanged())?;
        let resolver = self.0.entry(Arc::clone(&query.file));
        let resolver = resolver
            .or_insert_with(|| guarded(&query.file, || ElfResolver::open(path_of(&opened.file))));
        let sources = guarded(&query.file, {
            let resolver = resolver.as_ref()?;
            || sources(resolver, query.address)
        });
        if sources.is_none() {
            *resolver = None;
        }
        sources.filter(|_| opened.is_unchanged())
    }
}

/// Damaged DWARF costs its file the source lines, and nothing more.
fn guarded<T>(file: &CodeFile, read: impl FnOnce() -> blazesym::Result<T>) -> Option<T> {
    let result = catch_unwind(AssertUnwindSafe(read)).ok()?;
    result
        .inspect_err(|cause| debug!("cannot read the DWARF of {}: {cause:#}", file.path.display()))
        .ok()
}

fn sources(resolver: &ElfResolver, address: u64) -> blazesym::Result<Sources> {
    let Ok(symbol) = resolver.find_sym(address, &FindSymOpts::CodeInfoAndInlined)? else {
        return Ok(Vec::new());
    };
    let Some(place) = symbol.code_info else { return Ok(Vec::new()) };
    let source = |function: &str, place: Option<&CodeInfo>| Source {
        function: function.to_owned(),
        file: place.map(|place| place.to_path().to_string_lossy().into_owned()).unwrap_or_default(),
        line: place.and_then(|place| place.line).unwrap_or(0),
    };
    let inlined = symbol.inlined.iter().filter(|inlined| !inlined.name.is_empty());
    let inlined = inlined.map(|inlined| source(&inlined.name, inlined.code_info.as_ref()));
    Ok([source(symbol.name, Some(&place))].into_iter().chain(inlined).collect())
}
