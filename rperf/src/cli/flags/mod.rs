//! The groups of flags that commands share, and the syntax of their values.

pub mod capture;
pub mod columns;
pub mod default_input;
pub mod duration;
pub mod extension;
pub mod filter_order;
pub mod filters;
pub mod folder;
pub mod input;
pub mod line_limits;
pub mod operands;
pub mod output;
pub mod push;
pub mod rows;
pub mod sampling;
pub mod search;
pub mod target;
pub mod text_or_json;
pub mod time_range;
pub mod timeline;
