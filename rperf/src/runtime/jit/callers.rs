//! Turns a stack's callers into frames, where some are units.

use rperf_common::runtime::jit::unit::{self, NO_UNIT, position, special};

use crate::binary::call_chain::CallChain;
use crate::binary::code::{Address, Code};
use crate::binary::script::ScriptFunction;
use crate::model::profile::missing::Missing;
use crate::runtime::list::jits;
use crate::runtime::unit::Unit;

/// Past this many frames, a unit is only its outermost function.
const MOST_FRAMES: usize = 1 << 15;

/// `chain` must end with the stack's leaf, which is at the address `leaf`, or with its callers so far.
/// `locate` adds the frames of addresses.
pub fn add<'a>(
    mut callers: &[u64],
    leaf: u64,
    unit: impl Fn(u64) -> Option<&'a Unit>,
    locate: impl Fn(&[u64], &mut CallChain),
    chain: &mut CallChain,
) {
    loop {
        let addresses = callers.iter().take_while(|&&word| !unit::is_id(word)).count();
        locate(&callers[..addresses], chain);
        let [id, place, rest @ ..] = &callers[addresses..] else { return };
        callers = rest;
        if place & position::IS_LEAF != 0 {
            chain.pop();
        }
        let low = if place & position::AT_LEAF == 0 { *place } else { leaf } as u32;
        match unit(*id) {
            Some(unit) => {
                let is_known = place & position::IS_KNOWN != 0 && chain.len() < MOST_FRAMES;
                chain.extend(unit.frames(is_known.then_some(low)));
            }
            None => add_stand_in(
                place >> position::LANGUAGE_SHIFT,
                (*id == NO_UNIT).then_some(low),
                chain,
            ),
        }
    }
}

fn add_stand_in(language: u64, special: Option<u32>, chain: &mut CallChain) {
    let Some(language) = jits().find(|it| it.id == language).map(|it| it.name) else { return };
    let unnamed = Code::Missing(language, Missing::Unnamed);
    let code = match special {
        Some(special::REGULAR_EXPRESSION) => {
            ScriptFunction::new(language, "[regular expression]".into(), String::new(), 0)
                .map_or(unnamed, Code::Script)
        }
        Some(special::UNMOUNTED) => Code::Missing(language, Missing::Unmounted),
        Some(_) => Code::Missing(language, Missing::Unreadable),
        None => unnamed,
    };
    if chain.last_code() != Some(&code) {
        chain.extend([Address::of(code)]);
    }
}

/// The ids among a stack's callers.
pub fn ids(callers: &[u64]) -> impl Iterator<Item = u64> {
    callers.iter().copied().filter(|&word| unit::is_id(word))
}

/// The runs of addresses among them.
pub fn addresses(callers: &[u64]) -> impl Iterator<Item = &[u64]> {
    // Each run but the first follows a position.
    let runs = callers.split(|&word| unit::is_id(word)).enumerate();
    runs.filter_map(|(index, run)| run.get(index.min(1)..))
}
