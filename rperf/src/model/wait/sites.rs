//! Finds where in the user's own code a stack waits.

use super::kind::WaitKind;
use super::wrappers::Layer;
use crate::model::profile::{FunctionId, LocationId, Profile, StackId};

/// The innermost function of the user's own code.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WaitSite {
    /// Its place in the stack.
    pub depth: usize,
    pub location: LocationId,
    pub function: FunctionId,
    pub is_inlined: bool,
}

/// Finds the sites of a profile's stacks.
pub struct WaitSites<'a> {
    profile: &'a Profile,
    /// Of each function.
    layers: Vec<Layer>,
}

impl<'a> WaitSites<'a> {
    pub fn of(profile: &'a Profile) -> Self {
        let layers = profile.functions.iter().map(|it| Layer::of(it, &profile[it.module]));
        Self { profile, layers: layers.collect() }
    }

    /// A script's function comes before the native code that it calls. A thread that runs none of the
    /// user's code has its site in its runtime, and failing that at its leaf.
    pub fn site(&self, stack: &[LocationId]) -> WaitSite {
        let all = || self.frames(stack);
        let layer = |site: &WaitSite| self.layers[site.function.0 as usize];
        let found =
            all().reduce(|best, next| if layer(&next) > layer(&best) { next } else { best });
        found.expect("a stack has a frame")
    }

    /// The same, unless the stack has only the system's code.
    pub fn own_site(&self, stack: &[LocationId]) -> Option<WaitSite> {
        Some(self.site(stack)).filter(|it| self.layers[it.function.0 as usize] > Layer::Start)
    }

    pub fn kind(&self, stack: StackId) -> WaitKind {
        let names = self.below_site(stack);
        let (kernel, wrappers) = names.split_at(names.iter().take_while(|(_, it)| *it).count());
        WaitKind::of(kernel.iter().map(|it| it.0), wrappers.iter().rev().map(|it| it.0))
    }

    /// The names of the frames that the site has called, an interpreter's own included, innermost
    /// first. Each has whether it is the kernel's.
    pub fn below_site(&self, stack: StackId) -> Vec<(&'a str, bool)> {
        let (profile, site) = (self.profile, self.site(&self.profile[stack]));
        let whole = profile.unfolded.get(stack.0 as usize).filter(|it| !it.is_empty());
        let has_own = self.layers[site.function.0 as usize] > Layer::System;
        let is_below = |it: &WaitSite| {
            !has_own || (it.location, it.function) != (site.location, site.function)
        };
        let frames = self.frames(whole.map_or(&profile[stack], |it| it)).take_while(is_below);
        let functions = frames.map(|it| &profile[it.function]);
        functions.map(|it| (it.name.as_str(), profile[it.module].is_kernel)).collect()
    }

    fn frames(&self, stack: &[LocationId]) -> impl Iterator<Item = WaitSite> {
        stack.iter().enumerate().flat_map(|(depth, &location)| {
            let lines = &self.profile[location].lines;
            (1..).zip(lines).map(move |(count, line)| WaitSite {
                depth,
                location,
                function: line.function,
                is_inlined: count < lines.len(),
            })
        })
    }
}
