//! Where a probe's arguments are, and the fields that they make.

mod functions;
mod markers;
mod record;
mod registers;
mod value;

pub use self::functions::{Convention, of_function, of_trampoline};
pub use self::markers::of_marker;
pub use self::record::of_record;
pub use self::value::{SiteValue, site_of};
