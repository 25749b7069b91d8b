//! The objects that a capture's samples hit.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::locate::search::{Reach, Search};
use super::object::Object;
use crate::binary::code::{Code, CodeFile};
use crate::binary::stacks::Captured;
use crate::model::profile::Module;

/// A long run drops an object that no sample has hit for this long.
const UNUSED_TIME: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Objects {
    /// Each object, and the first sweep that found it unused.
    held: HashMap<Code, (Object, Option<Instant>)>,
    /// Of every function of a script or a jitdump.
    none: Object,
    search: Search,
}

impl Objects {
    pub fn new(search: Search) -> Self {
        Self { search, ..Self::default() }
    }

    /// Reads the object of `code`, once.
    pub fn load(&mut self, code: &Code) -> &Object {
        if matches!(code, Code::Script(_) | Code::Dumped(_)) {
            return &self.none;
        }
        let (object, wanted) = self.held.entry(code.clone()).or_insert_with(|| {
            let object = match code {
                Code::File(file) => Object::of_file(file, &self.search, Reach::Local),
                Code::Vdso => Object::of_vdso(),
                _ => None,
            };
            (object.unwrap_or_default(), None)
        });
        *wanted = None;
        object
    }

    pub fn load_all(&mut self, captures: &[Captured]) {
        for code in captures.iter().flat_map(|captured| &captured.stacks.addresses.codes) {
            self.load(code);
        }
    }

    /// `load` must have seen the code.
    pub fn get(&self, code: &Code) -> &Object {
        if matches!(code, Code::Script(_) | Code::Dumped(_)) {
            &self.none
        } else {
            &self.held[code].0
        }
    }

    /// The file of a module, unless several files match it.
    pub fn file_of(&self, module: &Module) -> Option<Arc<CodeFile>> {
        let objects = self.held.values().filter(|(object, _)| object.build_id == module.build_id);
        let files = objects.filter_map(|(object, _)| object.file.as_ref());
        let mut files = files.filter(|file| file.path.to_string_lossy() == module.path);
        files.next().filter(|_| !module.build_id.is_empty() || files.next().is_none()).cloned()
    }

    /// Drops the unused objects, and gives them.
    pub fn sweep(&mut self) -> impl Iterator<Item = Object> {
        let now = Instant::now();
        let is_unused = move |_: &Code, (_, wanted): &mut (Object, Option<Instant>)| {
            now - *wanted.get_or_insert(now) > UNUSED_TIME
        };
        self.held.extract_if(is_unused).map(|(_, (object, _))| object)
    }
}
