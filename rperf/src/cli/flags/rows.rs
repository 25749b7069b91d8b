//! The flags that choose a table's rows, in `report` and in `top`.

use std::str::FromStr;

use clap::ValueEnum;

use super::columns::{ColumnArgs, SortArg};
use crate::model::profile::Profile;
use crate::model::query::filter::Filter;
use crate::model::query::key::SortKey;
use crate::model::query::summary::View;

#[derive(clap::Args)]
pub struct RowArgs {
    #[command(flatten)]
    pub sort: SortArg,

    #[command(flatten)]
    pub columns: ColumnArgs,

    /// Rank rows by their total, callees included
    #[arg(long, overrides_with = "no_children")]
    children: bool,

    /// Show only self time, without callees
    #[arg(long, overrides_with = "children")]
    no_children: bool,

    /// Leave out the rows below this percent
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = percent)]
    percent_limit: f64,

    #[command(flatten)]
    percentage: PercentageArg,
}

#[derive(Clone, Copy, clap::Args)]
pub struct PercentageArg {
    /// Whether 100% is all samples, or those that the filters leave
    #[arg(long, value_name = "OF", default_value = "absolute", ignore_case = true)]
    percentage: Percentage,
}

#[derive(clap::Args)]
pub struct NameArgs {
    /// Only these commands
    #[arg(long, alias = "comm", value_name = "NAMES", value_delimiter = ',')]
    comms: Vec<String>,

    /// Only these programs and libraries
    #[arg(long, alias = "dso", value_name = "NAMES", value_delimiter = ',')]
    dsos: Vec<String>,

    /// Only these functions
    #[arg(long, alias = "symbol", value_name = "NAMES")]
    symbols: Vec<String>,
}

#[derive(Clone, Copy, clap::Args)]
pub struct NativeArg {
    /// Also show an interpreter's or an allocator's own frames
    #[arg(long)]
    pub native: bool,
}

#[derive(Clone, Copy, clap::Args)]
pub struct SleepersArg {
    /// List the threads that slept through the whole run, which are otherwise summed in one line
    #[arg(long)]
    pub sleepers: bool,
}

impl NativeArg {
    pub fn apply(self, profile: &mut Profile) {
        if self.native {
            profile.unfold();
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Percentage {
    Absolute,
    Relative,
}

impl PercentageArg {
    pub fn is_relative(self) -> bool {
        self.percentage == Percentage::Relative
    }
}

impl RowArgs {
    /// Each flag that changes a table, with whether it was given.
    pub fn given(&self) -> [(bool, &'static str); 4] {
        [
            (self.sort.is_given(), "--sort"),
            (self.children, "--children"),
            (self.columns.show_nr_samples, "-n"),
            (self.percent_limit > 0.0, "--percent-limit"),
        ]
    }

    pub fn view(&self, mut view: View, usual_keys: impl FnOnce() -> Vec<SortKey>) -> View {
        let children = (self.children || self.no_children).then_some(self.children);
        let children = children.or(self.columns.children());
        view.filter.anywhere = children != Some(false);
        View {
            keys: self.columns.keys(&self.sort, usual_keys),
            children,
            percent_limit: self.percent_limit,
            is_relative: self.percentage.is_relative(),
            ..view
        }
    }
}

impl NameArgs {
    pub fn filter(&self) -> Filter {
        let trimmed = |name: &str| name.trim().to_owned();
        // A C++ or Rust name may contain commas, so the whole list also counts as one name.
        let symbols = self.symbols.iter().flat_map(|list| list.split(',').chain([list.as_str()]));
        Filter {
            comms: self.comms.iter().map(|name| trimmed(name)).collect(),
            dsos: self.dsos.iter().map(|name| trimmed(name)).collect(),
            symbols: symbols.map(trimmed).collect(),
            ..Filter::default()
        }
    }
}

pub fn percent(text: &str) -> std::result::Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number.filter(|it| it.is_finite() && *it >= 0.0).ok_or("give a percent, such as 0.5")
}

/// `T` is a type of number that cannot be zero.
pub fn positive<T: FromStr>(text: &str) -> std::result::Result<T, &'static str> {
    text.trim().parse().map_err(|_| "give a whole number, at least 1")
}
