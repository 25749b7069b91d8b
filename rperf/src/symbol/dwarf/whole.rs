//! DWARF that is all in one file, read by blazesym.

use blazesym::helper::ElfResolver;
use blazesym::symbolize::{CodeInfo, FindSymOpts, Symbolize};

use super::{Flaw, Resolver, Source, Sources};
use crate::file::{OpenFile, path_of};

pub struct Whole(ElfResolver);

impl Whole {
    pub fn open(opened: &OpenFile) -> Result<Self, Flaw> {
        Ok(Self(ElfResolver::open(path_of(&opened.file))?))
    }
}

impl Resolver for Whole {
    fn sources(&self, address: u64) -> Result<Sources, Flaw> {
        let Ok(symbol) = self.0.find_sym(address, &FindSymOpts::CodeInfoAndInlined)? else {
            return Ok(Vec::new());
        };
        let Some(place) = symbol.code_info else { return Ok(Vec::new()) };
        let source = |function: &str, place: Option<&CodeInfo>| Source {
            function: function.to_owned(),
            file: place.map(|it| it.to_path().to_string_lossy().into_owned()).unwrap_or_default(),
            line: place.and_then(|place| place.line).unwrap_or(0),
        };
        let inlined = symbol.inlined.iter().filter(|inlined| !inlined.name.is_empty());
        let inlined = inlined.map(|inlined| source(&inlined.name, inlined.code_info.as_ref()));
        Ok([source(symbol.name, Some(&place))].into_iter().chain(inlined).collect())
    }
}
