//! The kernel's functions, and the types of their arguments.

use super::{Btf, Type, kind, word};
use crate::base::value_type::ValueType;

/// No type has more qualifiers and aliases.
const LONGEST_CHAIN: usize = 32;

const IS_SIGNED: u32 = 1 << 24;

/// The type of a function's result, and of each parameter.
pub type Prototype = (ValueType, Vec<ValueType>);

impl<'a> Btf<'a> {
    /// The name and the id of each.
    pub fn functions(&self) -> impl Iterator<Item = (&'a str, u32)> {
        let types = (1..).map_while(|id| Some((id, self.by_id(id)?)));
        let functions = types.filter(|(_, it)| it.kind == kind::FUNC);
        functions.filter_map(|(id, it)| Some((self.name_of(&it)?, id)))
    }

    pub fn prototype(&self, function: u32) -> Option<Prototype> {
        let prototype = self.by_id(self.by_id(function)?.size_or_id)?;
        // A last parameter without a type stands for `...`.
        let ids = prototype.members.chunks_exact(8).filter_map(|it| word(it, 1));
        let parameters = ids.filter(|&id| id != 0).map(|id| self.value_type(id));
        Some((self.value_type(prototype.size_or_id), parameters.collect()))
    }

    fn value_type(&self, id: u32) -> ValueType {
        let Some((found, _)) = self.unqualified(id) else { return ValueType::Void };
        let size = found.size_or_id;
        match found.kind {
            kind::INT => {
                let is_signed = word(found.members, 0).is_some_and(|it| it & IS_SIGNED != 0);
                ValueType::Integer { size, is_signed }
            }
            kind::ENUM | kind::ENUM64 => ValueType::Integer { size, is_signed: found.has_flag },
            kind::PTR => match self.unqualified(found.size_or_id) {
                Some((to, true)) if self.name_of(&to) == Some("char") => ValueType::String,
                _ => ValueType::Pointer,
            },
            kind::FLOAT => ValueType::Float,
            _ => ValueType::Aggregate(size.into()),
        }
    }

    /// The type behind all aliases and qualifiers, and whether one of those is `const`.
    fn unqualified(&self, mut id: u32) -> Option<(Type<'a>, bool)> {
        let mut is_const = false;
        for _ in 0..LONGEST_CHAIN {
            let found = self.by_id(id)?;
            if !matches!(found.kind, kind::TYPEDEF..=kind::RESTRICT | kind::TYPE_TAG) {
                return Some((found, is_const));
            }
            (id, is_const) = (found.size_or_id, is_const || found.kind == kind::CONST);
        }
        None
    }

    fn name_of(&self, found: &Type) -> Option<&'a str> {
        let name = self.strings.get(found.name as usize..)?;
        std::ffi::CStr::from_bytes_until_nul(name).ok()?.to_str().ok()
    }
}
