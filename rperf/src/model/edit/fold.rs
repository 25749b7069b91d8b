//! Folds an interpreter's own frames into the functions that they run, and an allocator's into its callers.

use std::mem::{replace, take};

use crate::model::profile::{Location, LocationId, Profile, Role, is_named_after};

/// What a location is to folding.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Other,
    Script,
    Interpreter,
    /// In a program that has an interpreter linked into it. What calls the first script is that
    /// program's own code.
    Host,
    /// Code that was made at run time and has no name, or Python's trampoline for `perf`.
    Generated,
}

impl Profile {
    /// The ids of all stacks stay the same.
    pub fn fold(&mut self) {
        if !self.unfolded.is_empty() {
            return;
        }
        if self.modules.iter().any(|it| it.language().is_some()) {
            self.fold_interpreters();
        }
        if self.is_of_memory() {
            self.fold_allocators();
        }
    }

    fn fold_allocators(&mut self) {
        let depths = self.depths_of_allocators();
        self.unfolded.resize(self.stacks.len(), Box::default());
        let all = self.stacks.iter_mut().zip(&mut self.unfolded).zip(depths);
        for ((stack, unfolded), depth) in all.filter(|(_, depth)| *depth > 0) {
            let whole = replace(stack, stack[depth..].into());
            if unfolded.is_empty() {
                *unfolded = whole;
            }
        }
    }

    /// Stacks that have no script's frame stay as they are.
    fn fold_interpreters(&mut self) {
        let parts: Vec<Part> = self.locations.iter().map(|at| self.part_of(at)).collect();
        let part = |at: &LocationId| parts[at.0 as usize];
        let fold = |stack: &mut Box<[LocationId]>| {
            let outermost = stack.iter().rposition(|at| part(at) == Part::Script)?;
            let is_kept = |(depth, at): &(usize, &LocationId)| match part(at) {
                Part::Other | Part::Script => true,
                Part::Host => *depth > outermost,
                Part::Interpreter | Part::Generated => false,
            };
            let kept = stack.iter().enumerate().filter(is_kept).map(|(_, &at)| at).collect();
            Some(replace(stack, kept))
        };
        self.unfolded = self.stacks.iter_mut().map(|it| fold(it).unwrap_or_default()).collect();
    }

    /// Undoes [`Self::fold`], and says whether there was anything to undo.
    pub fn unfold(&mut self) -> bool {
        let unfolded = take(&mut self.unfolded);
        let was_folded = !unfolded.is_empty();
        for (stack, whole) in self.stacks.iter_mut().zip(unfolded).filter(|(_, it)| !it.is_empty())
        {
            *stack = whole;
        }
        was_folded
    }

    fn part_of(&self, location: &Location) -> Part {
        let module = &self[location.module];
        let is_listed = module.path == "[jit]" || module.name().starts_with("jit-");
        match &module.role {
            Role::Script(_) => Part::Script,
            Role::Interpreter(language) if is_named_after(module.name(), language) => {
                Part::Interpreter
            }
            Role::Interpreter(_) => Part::Host,
            _ if module.path == "[anon]" => Part::Generated,
            _ if is_listed && self[location.symbol()].name.starts_with("py::") => Part::Generated,
            _ => Part::Other,
        }
    }
}
