//! Steps through the frames of a runtime that has a JIT, which lie on the native stack.
//!
//! A native walk hands over when it meets such code, and takes over again at the first caller that
//! is none. A step names nothing. It gives each frame's unit an id, and user space reads the names.

mod description;
pub mod hotspot;
mod reader;
mod stepper;
pub mod unit;
pub mod v8;

pub use self::description::{JitRuntime, LAYOUT_WORDS, slots_of};
pub use self::reader::{Reader, SampledThread};
use self::stepper::Step;
pub use self::stepper::{Callers, JitEntry, Stepper};
use super::description::LayoutField;

/// The [`JitRuntime::language`] of [`hotspot`].
pub const JAVA: u64 = 5;
/// The [`JitRuntime::language`] of [`v8`].
pub const JAVASCRIPT: u64 = 6;

impl Stepper {
    /// Passes a frame, or does a part of that.
    ///
    /// It fails with the reason that the walk ends. If the next frame is not known to be the
    /// runtime's, it sets `frame` to that, and is no longer [`Self::is_on`].
    ///
    /// # Errors
    /// See above.
    #[inline(always)]
    pub fn advance<T: SampledThread>(
        &mut self,
        target: T,
        frame: &mut crate::unwind::Frame,
        callers: &mut impl Callers,
        options: &crate::unwind::WalkOptions,
    ) -> Result<(), crate::unwind::WalkEnd> {
        self.prepare_step();
        let step = match self.reader.runtime.language {
            JAVA => hotspot::step(self, target),
            JAVASCRIPT => v8::step(self, target),
            _ => Step::Lost,
        };
        self.finish_step::<T>(step, frame, callers, options)
    }

    /// Does what [`Self::advance`] would, if the frame's unit is cached and its words have been read. It makes no
    /// call, and says whether it did. It may be tried only [`Self::is_between_frames`].
    #[inline(always)]
    pub fn hurry(
        &mut self,
        target: impl SampledThread,
        frame: &mut crate::unwind::Frame,
        callers: &mut impl Callers,
        options: &crate::unwind::WalkOptions,
    ) -> bool {
        let found = match self.reader.runtime.language {
            _ if self.is_spent(frame, options) => None,
            JAVA => hotspot::recall(self, target),
            JAVASCRIPT => v8::recall(self, target),
            _ => None,
        };
        let Some([id, place]) = found else { return false };
        callers
            .push_unit(id, place | self.reader.runtime.language << unit::position::LANGUAGE_SHIFT);
        frame.depth += 2;
        self.at.ip &= options.address_mask;
        true
    }
}
