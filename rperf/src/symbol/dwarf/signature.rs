//! The types of a function's parameters and result, and the registers that its parameters arrive in.

use std::rc::Rc;

use gimli::{AttributeValue, DwAt, DwTag, Dwarf, Operation, Reader, Unit, UnitOffset, UnitRef};

use super::metered::Metered as Bytes;
use crate::base::value_type::ValueType;

/// No entry is reached through more aliases, qualifiers and declarations.
const LONGEST_CHAIN: usize = 32;

#[derive(Clone)]
pub struct Signature {
    pub result: ValueType,
    pub parameters: Vec<Parameter>,
    /// Whether the compiler says that it has left the usual calling convention.
    pub is_unconventional: bool,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub value_type: ValueType,
    /// DWARF's number of the register that holds it at the function's start, if that is told.
    pub register: Option<u16>,
}

/// An entry of the debug information, with the unit and the file that it is in.
#[derive(Clone)]
struct Entry<'a> {
    dwarf: &'a Dwarf<Bytes>,
    unit: Rc<Unit<Bytes>>,
    offset: UnitOffset,
}

/// The signature of the function of `unit` that holds `address`.
pub fn at(unit: UnitRef<Bytes>, address: u64) -> Option<Signature> {
    let mut own = unit.dwarf.unit(unit.header.clone()).ok()?;
    own.copy_relocated_attributes(&unit);
    let mut entries = unit.entries();
    let offset = loop {
        let entry = entries.next_dfs().ok()??;
        if entry.tag() == gimli::DW_TAG_subprogram {
            let mut ranges = unit.die_ranges(entry).ok()?;
            let mut ranges = std::iter::from_fn(|| ranges.next().ok()?);
            if ranges.any(|range| (range.begin..range.end).contains(&address)) {
                break entry.offset();
            }
        }
    };
    let function = Entry { dwarf: unit.dwarf, unit: own.into(), offset };
    // An assembler describes a function's place alone.
    let language = Entry { offset: unit.header.root_offset(), ..function.clone() };
    let is_assembly = matches!(
        language.value(gimli::DW_AT_language),
        Some(AttributeValue::Language(gimli::DW_LANG_Mips_Assembler))
    );
    (!is_assembly).then(|| Signature {
        result: function.value_type(),
        parameters: function.parameters(address),
        is_unconventional: function.chain().any(|it| {
            matches!(
                it.value(gimli::DW_AT_calling_convention),
                Some(AttributeValue::CallingConvention(gimli::DW_CC_nocall))
            )
        }),
    })
}

impl Entry<'_> {
    /// A compiled copy of a function may list its parameters in any order, and leave some out.
    fn parameters(&self, address: u64) -> Vec<Parameter> {
        let (own, origin) = (self.children(), self.follow(gimli::DW_AT_abstract_origin));
        let declared = origin.map_or_else(|| own.clone(), |origin| origin.children());
        // Go lists its results among the parameters.
        let is_result = |it: &Entry| {
            matches!(it.value(gimli::DW_AT_variable_parameter), Some(AttributeValue::Flag(true)))
        };
        let parameters = declared.iter().filter(|it| !is_result(it)).map(|parameter| {
            let is_copy = |own: &&Entry| own.chain().any(|it| it.is(parameter));
            let register = own.iter().find(is_copy).and_then(|it| it.register(address));
            Parameter { value_type: parameter.value_type(), register }
        });
        parameters.collect()
    }

    fn children(&self) -> Vec<Self> {
        let (mut found, tree) = (Vec::new(), self.unit.entries_tree(Some(self.offset)));
        let mut tree = tree.ok();
        let mut children = tree.as_mut().and_then(|tree| Some(tree.root().ok()?.children()));
        while let Some(child) = children.as_mut().and_then(|children| children.next().ok()?) {
            if child.entry().tag() == gimli::DW_TAG_formal_parameter {
                found.push(Self { offset: child.entry().offset(), ..self.clone() });
            }
        }
        found
    }

    fn register(&self, address: u64) -> Option<u16> {
        let expression = match self.value(gimli::DW_AT_location)? {
            AttributeValue::Exprloc(expression) => expression,
            list => {
                let mut list = self.dwarf.attr_locations(&self.unit, list).ok()??;
                // An empty range at the start is about the moment before the first instruction.
                std::iter::from_fn(|| list.next().ok()?).find(|it| it.range.begin == address)?.data
            }
        };
        let mut bytes = expression.0;
        match Operation::parse(&mut bytes, self.unit.encoding()).ok()? {
            Operation::Register { register } if bytes.is_empty() => Some(register.0),
            _ => None,
        }
    }

    fn value_type(&self) -> ValueType {
        let Some((found, _)) = self.unqualified_type() else { return ValueType::Void };
        let size = found.value(gimli::DW_AT_byte_size).and_then(|it| it.udata_value());
        let integer = |is_signed| ValueType::Integer { size: size.unwrap_or(8) as u32, is_signed };
        match (found.tag(), found.value(gimli::DW_AT_encoding)) {
            (_, Some(AttributeValue::Encoding(encoding))) => match encoding {
                gimli::DW_ATE_float | gimli::DW_ATE_complex_float => ValueType::Float,
                _ => integer(matches!(encoding, gimli::DW_ATE_signed | gimli::DW_ATE_signed_char)),
            },
            (gimli::DW_TAG_enumeration_type, _) => {
                Some(found.value_type()).filter(|it| it.is_word()).unwrap_or(integer(true))
            }
            (gimli::DW_TAG_pointer_type, _) => match found.unqualified_type() {
                Some((to, true)) if to.is_char() => ValueType::String,
                _ => ValueType::Pointer,
            },
            (
                gimli::DW_TAG_reference_type
                | gimli::DW_TAG_rvalue_reference_type
                | gimli::DW_TAG_subroutine_type,
                _,
            ) => ValueType::Pointer,
            _ => ValueType::Aggregate(size.unwrap_or(0)),
        }
    }

    /// Its type behind all aliases and qualifiers, and whether one of those is `const`.
    fn unqualified_type(&self) -> Option<(Self, bool)> {
        let (mut found, mut is_const) =
            (self.chain().find_map(|it| it.follow(gimli::DW_AT_type))?, false);
        for _ in 0..LONGEST_CHAIN {
            match found.tag() {
                gimli::DW_TAG_const_type => is_const = true,
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => {}
                _ => return Some((found, is_const)),
            }
            found = found.follow(gimli::DW_AT_type)?;
        }
        None
    }

    fn is_char(&self) -> bool {
        let name = self.value(gimli::DW_AT_name);
        let name = name.and_then(|name| self.dwarf.attr_string(&self.unit, name).ok());
        name.is_some_and(|name| name.0.bytes() == b"char")
    }

    /// This entry, and those that it takes its attributes from.
    fn chain(&self) -> impl Iterator<Item = Self> {
        let next = |it: &Self| {
            it.follow(gimli::DW_AT_abstract_origin)
                .or_else(|| it.follow(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), next).take(LONGEST_CHAIN)
    }

    fn follow(&self, name: DwAt) -> Option<Self> {
        let (dwarf, wanted) = match self.value(name)? {
            AttributeValue::UnitRef(offset) => return Some(Self { offset, ..self.clone() }),
            AttributeValue::DebugInfoRef(offset) => (self.dwarf, offset),
            AttributeValue::DebugInfoRefSup(offset) => (self.dwarf.sup()?, offset),
            _ => return None,
        };
        let mut headers = dwarf.units();
        let (offset, header) = std::iter::from_fn(|| headers.next().ok()?)
            .find_map(|header| Some((wanted.to_unit_offset(&header)?, header)))?;
        Some(Self { dwarf, unit: dwarf.unit(header).ok()?.into(), offset })
    }

    fn is(&self, other: &Entry) -> bool {
        (self.unit.header.offset(), self.offset) == (other.unit.header.offset(), other.offset)
    }

    fn tag(&self) -> DwTag {
        self.unit.entry(self.offset).map_or(gimli::DW_TAG_null, |entry| entry.tag())
    }

    fn value(&self, name: DwAt) -> Option<AttributeValue<Bytes>> {
        self.unit.entry(self.offset).ok()?.attr_value(name)
    }
}
