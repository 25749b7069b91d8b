//! Embedded code in a recording.

use std::time::{Duration, SystemTime};

use super::proto;
use crate::model::instruction::InstructionSet;
use crate::model::profile::Module;
use crate::model::profile::embedded_code::{EmbeddedCode, SourceLine, SourceOrigin};

pub fn encode(embedded: &EmbeddedCode, mapping_id: u64) -> proto::EmbeddedCode {
    let built = embedded.built.and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
    let origins = embedded.origins.iter().cloned();
    let spans = embedded.spans.iter().map(|(&start, lines)| proto::Span {
        start,
        origins: lines.iter().map(|line| line.origin).collect(),
        lines: lines.iter().map(|line| line.number).collect(),
    });
    proto::EmbeddedCode {
        mapping_id,
        offset: embedded.offset,
        address: embedded.address,
        instruction_set: embedded.instruction_set.name().to_owned(),
        code: embedded.code.clone(),
        built_nanos: built.map_or(0, |time| time.as_nanos() as u64),
        origins: origins
            .map(|SourceOrigin { function, file }| proto::Origin { function, file })
            .collect(),
        spans: spans.collect(),
        targets: embedded.targets.clone(),
        untrusted_owner: embedded.untrusted_owner,
    }
}

/// Gives `None` if the code is damaged, or has an instruction set that only a later release knows.
pub fn decode(kept: &proto::EmbeddedCode, module: Module) -> Option<EmbeddedCode> {
    kept.address.checked_add(kept.code.len() as u64 + u64::from(u8::MAX))?;
    let spans = kept.spans.iter().map(|span| {
        let lines = span.origins.iter().zip(&span.lines).map(|(&origin, &number)| {
            ((origin as usize) < kept.origins.len()).then_some(SourceLine { origin, number })
        });
        Some((span.start, lines.collect::<Option<_>>()?))
    });
    let origins = kept.origins.iter().cloned();
    Some(EmbeddedCode {
        module,
        offset: kept.offset,
        address: kept.address,
        instruction_set: (InstructionSet::ALL.into_iter())
            .find(|set| set.name() == kept.instruction_set)?,
        code: kept.code.clone(),
        built: (kept.built_nanos > 0)
            .then(|| SystemTime::UNIX_EPOCH + Duration::from_nanos(kept.built_nanos)),
        origins: origins
            .map(|proto::Origin { function, file }| SourceOrigin { function, file })
            .collect(),
        spans: spans.collect::<Option<_>>()?,
        targets: kept.targets.clone(),
        untrusted_owner: kept.untrusted_owner,
    })
}
