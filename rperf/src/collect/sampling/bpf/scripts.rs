//! The runtimes' functions and stacks that the kernel's ids stand for.

use std::cell::OnceCell;
use std::rc::Rc;

use rperf_common::record::StackHead;
use rperf_common::runtime::Ending;

use super::aging::Aging;
use crate::binary::held::HeldBytes;
use crate::runtime::stack::{Definition, RuntimeStack};

struct Sent {
    language: u64,
    ending: Ending,
    frames: Box<[[u64; 2]]>,
    /// Made when a count needs it, since another CPU's ring may have had a function's record.
    named: OnceCell<Rc<RuntimeStack>>,
    _held: HeldBytes,
}

#[derive(Default)]
pub struct Scripts {
    functions: Aging<Definition>,
    stacks: Aging<Sent>,
}

impl Scripts {
    pub fn define_function(&mut self, record: &[u8]) {
        if let Some((id, definition)) = Definition::of(record) {
            self.functions.insert(id, definition);
        }
    }

    /// `rest` is what follows the head.
    pub fn define_stack(&mut self, head: &StackHead, rest: &[u8]) -> Option<()> {
        let frames = rest.as_chunks::<16>().0.iter().take(usize::from(head.depth) / 2);
        let frames: Box<[[u64; 2]]> = frames.copied().map(bytemuck::must_cast).collect();
        let sent = Sent {
            language: head.leaf,
            ending: *Ending::ALL.get(usize::from(head.ending))?,
            // With room for the frames once they are named.
            _held: HeldBytes::take(4 * size_of_val(&*frames))?,
            frames,
            named: OnceCell::new(),
        };
        self.stacks.insert(head.id, sent);
        Some(())
    }

    pub fn stack(&self, id: u64) -> Option<&Rc<RuntimeStack>> {
        let Sent { language, ending, frames, named, .. } = self.stacks.get(id)?;
        Some(named.get_or_init(|| {
            Rc::new(RuntimeStack::new(*language, frames, *ending, |id| self.functions.get(id)))
        }))
    }

    pub fn make_stale(&mut self) {
        // Only now, since a walk may go on using a function for a moment before it sends it again.
        self.functions.drop_stale();
        self.functions.make_stale();
        self.stacks.make_stale();
    }

    /// The stack is named now, so that it outlives its functions' ids.
    pub fn renew(&mut self, id: u64) {
        self.stack(id);
        self.stacks.renew(id);
    }

    pub fn drop_stale(&mut self) {
        self.stacks.drop_stale();
    }
}
