//! The terminal's own colours, which read on light and dark themes. Nothing is told by colour alone.

use std::sync::LazyLock;

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use crate::view::Heat;
use crate::view::header::Fact;

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().dim();
pub const BOLD: Style = Style::new().bold();
pub const SELECTED: Style = Style::new().reversed();

pub fn has_colour() -> bool {
    static HAS_COLOUR: LazyLock<bool> =
        LazyLock::new(|| std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
    *HAS_COLOUR
}

pub fn coloured(colour: Color) -> Style {
    if has_colour() { PLAIN.fg(colour) } else { PLAIN }
}

pub fn alarm() -> Style {
    coloured(Color::Magenta).bold()
}

pub fn code(is_kernel: bool) -> Style {
    if is_kernel { coloured(Color::Cyan) } else { PLAIN }
}

pub fn heat(percent: f64) -> Style {
    match Heat::of(percent) {
        Heat::Hot => coloured(Color::Red),
        Heat::Warm => coloured(Color::Green),
        Heat::Cold => PLAIN,
    }
}

/// A coloured percent, and its padding.
pub fn percent(percent: f64) -> Span<'static> {
    Span::styled(format!("{percent:6.2}%  "), heat(percent))
}

pub fn line_of(fact: &Fact) -> Line<'static> {
    let look = if fact.is_alarming { alarm() } else { PLAIN };
    let label = Span::styled(format!("{:9}", fact.label), FAINT);
    Line::from_iter([label, Span::styled(fact.text.clone(), look)])
}
