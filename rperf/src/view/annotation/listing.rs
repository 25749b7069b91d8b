//! What the listings of instructions and of a script's lines share.

use crate::model::query::summary::Amount;
use crate::view::palette::Palette;

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each part is chosen by itself")]
pub struct ListingOptions {
    pub source: bool,
    pub samples: bool,
    pub raw_code: bool,
    /// Whether an instruction that has samples is followed by its line.
    pub places: bool,
    pub full_paths: bool,
    pub colour: bool,
}

impl ListingOptions {
    /// A row's figures. They are blank where there are no samples, so that the rest stands out.
    pub(super) fn figures(&self, palette: &Palette, amount: Amount, whole: Amount) -> String {
        let mut figures = palette.percent(amount.percent_of(whole));
        if self.samples {
            figures = format!("{figures}{:>9}", amount.samples);
        }
        if amount.is_empty() { " ".repeat(console::measure_text_width(&figures)) } else { figures }
    }
}

/// A line of the listing.
pub struct ListingLine {
    pub amount: Amount,
    pub is_source: bool,
    pub text: String,
}
