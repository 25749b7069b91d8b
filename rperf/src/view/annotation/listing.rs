//! What the listings of instructions and of a script's lines share.

use crate::base::text::count;
use crate::model::query::summary::Amount;
use crate::view::palette::Palette;

/// The most lines of the summary that comes before a listing.
pub const MOST_HOT_LINES: usize = 10;

/// A listing of up to so many lines is printed whole.
const SHORT: usize = 40;
/// The lines that are shown on each side of a hot one.
const CONTEXT: usize = 3;
/// The hottest lines are shown until they have this share of the samples, or are that many.
const HOT_PERCENT: f64 = 90.0;
const MOST_HOT: usize = 12;

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each part is chosen by itself")]
pub struct ListingOptions {
    /// Whether the cold parts of a long function are listed too.
    pub is_whole: bool,
    pub source: bool,
    pub samples: bool,
    pub raw_code: bool,
    /// Whether an instruction that has samples is followed by its line.
    pub places: bool,
    pub full_paths: bool,
    pub colour: bool,
}

impl ListingOptions {
    /// Replaces each cold part of a listing by one line.
    pub(super) fn shorten(&self, lines: Vec<ListingLine>, whole: Amount) -> Vec<ListingLine> {
        if self.is_whole || lines.len() <= SHORT {
            return lines;
        }
        // Of a long chain of inlined calls, the first and the last say enough.
        let is_middle: Vec<bool> = (0..lines.len())
            .map(|at| {
                lines
                    .get(at.wrapping_sub(1)..at + 2)
                    .is_some_and(|it| it.iter().all(|it| it.is_source))
            })
            .collect();
        let lines: Vec<ListingLine> =
            lines.into_iter().zip(is_middle).filter(|it| !it.1).map(|it| it.0).collect();
        let code: Vec<usize> = (0..lines.len()).filter(|&at| !lines[at].is_source).collect();
        let mut hottest: Vec<usize> = (0..code.len()).collect();
        hottest.sort_by_key(|&at| std::cmp::Reverse(lines[code[at]].amount.weight));
        let (mut is_shown, mut shown) = (vec![false; lines.len()], Amount::default());
        for at in hottest.into_iter().take(MOST_HOT) {
            if shown.percent_of(whole) >= HOT_PERCENT || lines[code[at]].amount.is_empty() {
                break;
            }
            shown += lines[code[at]].amount;
            let (first, last) =
                (code[at.saturating_sub(CONTEXT)], code[(at + CONTEXT).min(code.len() - 1)]);
            is_shown[first..=last].fill(true);
            // The source line that the part begins in.
            lines[..first]
                .iter()
                .rposition(|line| line.is_source)
                .into_iter()
                .for_each(|at| is_shown[at] = true);
        }
        let (mut kept, mut cold) = (Vec::new(), Vec::<ListingLine>::new());
        for (line, is_shown) in lines.into_iter().zip(is_shown) {
            if is_shown {
                kept.extend(ListingLine::instead_of(std::mem::take(&mut cold), whole));
                kept.push(line);
            } else {
                cold.push(line);
            }
        }
        kept.extend(ListingLine::instead_of(cold, whole));
        kept
    }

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

impl ListingLine {
    /// A line that stands for the `cold` ones, unless they take no more room.
    fn instead_of(cold: Vec<Self>, whole: Amount) -> Vec<Self> {
        if cold.len() <= 1 {
            return cold;
        }
        let mut amount = Amount::default();
        for line in &cold {
            amount += line.amount;
        }
        let (lines, percent) = (count(cold.len() as u64), amount.percent_of(whole));
        let text = format!("... {lines} lines with {percent:.2}%; `--full` shows them");
        vec![Self { amount: Amount::default(), is_source: true, text }]
    }
}
