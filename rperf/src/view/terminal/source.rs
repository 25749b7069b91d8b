//! Where the interface gets its profile, and the files that go with it.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::units::Pid;
use crate::model::annotation::{Listing, ScriptAnnotation};
use crate::model::edit::decay::Decay;
use crate::model::profile::map::ModuleMap;
use crate::model::profile::{Location, ModuleId, Profile};
use crate::model::query::summary::View;

/// What the interface needs besides its profile.
pub trait ViewerFiles: Send + 'static {
    /// The listing of the function at a location.
    fn listing(&self, profile: &Profile, location: &Location) -> Result<Listing>;

    /// Gives a script's function the text of its lines.
    fn add_sources(&self, profile: &Profile, annotation: &mut ScriptAnnotation);

    fn map(&self, profile: &Profile, module: ModuleId, pid: Pid) -> ModuleMap;

    /// The file that a typed name stands for, and whether it exists.
    fn resolve(&self, name: &str) -> (PathBuf, bool);

    /// Writes the samples that the view lets through.
    fn save(&self, name: &Path, profile: Profile, view: &View) -> Result<()>;
}

pub enum ProfileSource {
    Recording(Box<Profile>),
    Live(Box<Decay>),
}

impl ProfileSource {
    pub fn profile(&self) -> Option<&Profile> {
        match self {
            Self::Recording(profile) => Some(profile),
            Self::Live(decay) => decay.profile(),
        }
    }
}

/// What was last shown, and the first screen's view of it.
pub type Last = (ProfileSource, View);
