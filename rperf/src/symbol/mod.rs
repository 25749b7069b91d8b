//! Gives frames their names. A name is right or absent, never guessed.

mod builder;
pub mod code;
mod dwarf;
mod functions;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod locate;
mod lookup;
mod object;
mod objects;
pub mod prefetch;
mod recorded;
mod resymbolize;
mod symbolizer;
pub mod table;
mod variables;

pub use self::code::find::listing;
pub use self::code::hottest::keep_code;
pub use self::code::map::map_of;
pub use self::code::probe_sites::{ProbeSites, ProbedFile};
pub use self::code::sources::add_to_script;
pub use self::dwarf::{Parameter, Signature};
pub use self::locate::debuginfod::Debuginfod;
pub use self::locate::search::{OpenFileLookup, Reach, Search};
pub use self::resymbolize::resymbolize;
pub use self::symbolizer::{Detail, Symbolizer};
pub use self::variables::Variables;
