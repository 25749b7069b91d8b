//! Walks the frames of a language's runtime, a frame at a time.
//!
//! The same code runs in the kernel, and in user space on a process that is asleep. The process
//! controls every byte that is read.

#![expect(clippy::inline_always, reason = "calls may nest only eight deep in the kernel")]

#[macro_use]
mod description;
mod function;
pub mod jit;
pub mod perl;
pub mod php;
pub mod python;
pub mod ruby;
mod walk;
mod walker;

pub use self::description::{
    Global, LAYOUT_WORDS, LayoutField, Runtime, ThreadLocals, slots_of, storage,
};
pub use self::function::{FunctionHead, FunctionRecord, LONGEST_TEXT, MOST_LINE_BYTES, text};
pub use self::walk::{ENDS_GROUP, Ending, FrameSink, MOST_FRAMES, MOST_THREADS, NO_POSITION};
pub use self::walker::{ProcessMemory, RuntimeWalker, ThreadInfo};

/// The values of [`Runtime::language`].
macro_rules! languages {
    ($($id:literal $module:ident $name:ident),*) => {
        $(
            #[doc = concat!("The [`Runtime::language`] of [`", stringify!($module), "`].")]
            pub const $name: u64 = $id;
        )*

        impl<P: ProcessMemory> RuntimeWalker<P> {
            /// Tries one more of the runtime's threads, and says whether the search is over.
            #[inline(always)]
            pub fn search(&mut self) -> bool {
                match self.runtime.language {
                    $($id => walk::search::<$module::Rules, P>(self),)*
                    _ => true,
                }
            }

            /// Adds one more frame, and says whether the walk is over.
            #[inline(always)]
            pub fn advance(&mut self, frames: &mut impl FrameSink) -> bool {
                let (step, is_new) = match self.runtime.language {
                    $($id => walk::find::<$module::Rules, P>(self, frames),)*
                    _ => return true,
                };
                walk::add(self, frames, step, is_new)
            }
        }
    };
}

languages!(1 python PYTHON, 2 ruby RUBY, 3 php PHP, 4 perl PERL);
