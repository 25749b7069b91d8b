//! The places where a trace's programs are attached.

use indexmap::IndexSet;
use rperf_common::trace::plan::{Operand, source};
use rperf_common::trace::site::ProbeSite;

use super::field::Field;

#[derive(Clone)]
pub struct Site {
    /// The index of the plan's probe that is attached there.
    pub probe: usize,
    pub shape: ProbeSite,
    /// What a line of it shows.
    pub fields: Vec<Field>,
}

#[derive(Clone, Default)]
pub struct Sites {
    pub all: Vec<Site>,
    /// By [`ProbeSite::name`].
    pub names: IndexSet<String>,
}

impl Sites {
    /// Gives the new site's index.
    pub fn add(&mut self, probe: usize, name: &str, shape: &ProbeSite, fields: Vec<Field>) -> u64 {
        let name = self.names.insert_full(name.to_owned()).0 as u64;
        self.all.push(Site { probe, shape: ProbeSite { name, ..*shape }, fields });
        self.all.len() as u64 - 1
    }
}

impl Site {
    /// Marks the strings among the `operands`, which are its arguments.
    pub fn want_strings(&mut self, operands: &[Operand]) {
        for operand in operands {
            let bit = 1 << (operand.offset / 8);
            match operand.source {
                source::USER_TEXT => self.shape.strings |= bit,
                source::KERNEL_TEXT => {
                    self.shape.strings |= bit;
                    self.shape.kernel_strings |= bit;
                }
                _ => {}
            }
        }
    }
}
