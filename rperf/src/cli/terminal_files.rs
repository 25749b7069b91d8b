//! The files that the terminal interface reads and writes.

use std::path::{Path, PathBuf};

use super::flags::output::Outputs;
use crate::base::error::Result;
use crate::base::units::Pid;
use crate::binary::disassembly::Syntax;
use crate::binary::mapping::executable_mappings;
use crate::model::annotation::{Listing, ScriptAnnotation};
use crate::model::profile::map::ModuleMap;
use crate::model::profile::{Location, ModuleId, Profile};
use crate::model::query::summary::{Summary, View};
use crate::symbol::{self, Search};
use crate::view::{Layout, terminal};

pub struct TerminalFiles {
    pub search: Search,
    pub syntax: Syntax,
    /// Whether a capture that is saved keeps the code of its hottest functions.
    pub keeps_code: bool,
}

impl TerminalFiles {
    /// Whether the profile is of a capture that is under way.
    fn is_live(&self) -> bool {
        self.search.held.is_some()
    }
}

impl terminal::ViewerFiles for TerminalFiles {
    fn listing(&self, profile: &Profile, location: &Location) -> Result<Listing> {
        symbol::listing(profile, location, &self.search, self.syntax)
    }

    fn add_sources(&self, profile: &Profile, annotation: &mut ScriptAnnotation) {
        symbol::add_to_script(annotation, profile, &self.search);
    }

    fn map(&self, profile: &Profile, module: ModuleId, pid: Pid) -> ModuleMap {
        let mut map = symbol::map_of(profile, module, &self.search);
        // By now another process may have a recording's pid.
        if self.is_live() {
            map.mappings = executable_mappings(pid, &profile[module].path);
        }
        map
    }

    fn resolve(&self, name: &str) -> (PathBuf, bool) {
        let file: PathBuf = match (name.trim(), std::env::home_dir()) {
            ("", _) => jiff::Zoned::now().strftime("rperf-%Y%m%d-%H%M%S.data").to_string().into(),
            (name, Some(home)) if name.starts_with("~/") => home.join(&name[2..]),
            (name, _) => name.into(),
        };
        let exists = file.is_file();
        (file, exists)
    }

    fn save(&self, name: &Path, mut profile: Profile, view: &View) -> Result<()> {
        let outputs = Outputs::of_file(name)?;
        profile.keep_only(&view.filter);
        if self.is_live() {
            // Lines and code are too slow to read at each refresh, so they are added now.
            symbol::resymbolize(&mut profile, &self.search)?;
            if self.keeps_code {
                symbol::keep_code(&mut profile, &self.search);
            }
        }
        outputs.narrow(&mut profile, &view.filter, view.time.as_ref());
        outputs.save(&Summary::each(&profile, view), &Layout::default())
    }
}
