//! The flags that choose a table's columns.

use crate::model::query::key::SortKey;
use crate::view::{Column, Layout};

const KEYS: &str = "comm, pid, tid, cpu, dso, symbol, srcline, srcfile, cgroup, unit, container, pod, \
                    namespace, cmdline, state, wait and waker";

/// perf's names.
const FIGURES: [(&str, Column); 6] = [
    ("overhead", Column::Own),
    ("overhead_children", Column::Total),
    ("overhead_sys", Column::InKernel),
    ("overhead_us", Column::InUser),
    ("sample", Column::Samples),
    ("period", Column::Period),
];

#[derive(clap::Args)]
pub struct SortArg {
    /// Group by comm, pid, tid, cpu, dso, symbol, srcline, srcfile, cgroup, pod, state, wait and
    /// more [default: comm,dso,symbol]
    #[arg(short, long, value_name = "KEYS", value_parser = sort_keys)]
    sort: Option<List>,
}

#[derive(clap::Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct ColumnArgs {
    /// The columns: any keys, and overhead, sample, period, `overhead_children`, `overhead_sys`, `overhead_us`
    #[arg(long, value_name = "COLUMNS", value_parser = columns)]
    fields: Option<List>,

    /// Nest the rows, with a level for each key
    #[arg(short = 'H', long, conflicts_with_all = ["fields", "children"])]
    hierarchy: bool,

    /// Show each row's number of samples
    #[arg(short = 'n', long)]
    pub show_nr_samples: bool,

    /// perf's flag for `--fields +period`
    #[arg(long, hide = true)]
    show_total_period: bool,

    /// perf's flag for `--fields +overhead_sys,overhead_us`
    #[arg(long, hide = true, alias = "showcpuutilization")]
    show_cpu_utilization: bool,
}

#[derive(Clone)]
struct List {
    columns: Vec<Column>,
    /// Whether they come after the usual ones, as a `+` before the first asks.
    is_added: bool,
}

impl List {
    fn keys(&self) -> impl Iterator<Item = SortKey> {
        self.columns.iter().filter_map(|column| column.key())
    }
}

impl SortArg {
    pub fn is_given(&self) -> bool {
        self.sort.is_some()
    }

    pub fn keys(&self, usual: impl FnOnce() -> Vec<SortKey>) -> Vec<SortKey> {
        let Some(list) = &self.sort else { return usual() };
        distinct(list.is_added.then(usual).into_iter().flatten().chain(list.keys()))
    }
}

impl ColumnArgs {
    /// The flag that asks for what only a printed table has, if one is given.
    pub fn needing_text(&self) -> Option<&'static str> {
        let flags = [
            (self.fields.is_some(), "--fields"),
            (self.hierarchy, "--hierarchy"),
            (self.show_total_period, "--show-total-period"),
            (self.show_cpu_utilization, "--show-cpu-utilization"),
        ];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// As in perf, the keys among the fields replace the usual ones, and come before those of `--sort`.
    pub fn keys(&self, sort: &SortArg, usual: impl FnOnce() -> Vec<SortKey>) -> Vec<SortKey> {
        let listed: Vec<SortKey> = self.fields.iter().flat_map(List::keys).collect();
        if self.whole_list().is_none() || listed.is_empty() {
            return distinct(sort.keys(usual).into_iter().chain(listed));
        }
        distinct(listed.into_iter().chain(sort.keys(Vec::new)))
    }

    /// What these flags imply for [`crate::model::query::summary::View::children`].
    pub fn children(&self) -> Option<bool> {
        let Some(columns) = self.whole_list() else { return self.hierarchy.then_some(false) };
        match columns.iter().find(|it| it.key().is_none()) {
            Some(Column::Total) => Some(true),
            _ => (!columns.contains(&Column::Total)).then_some(false),
        }
    }

    pub fn layout(&self) -> Layout {
        let added = self.fields.iter().filter(|it| it.is_added).flat_map(|it| it.columns.clone());
        let asked = [
            (self.show_cpu_utilization, Column::InKernel),
            (self.show_cpu_utilization, Column::InUser),
            (self.show_nr_samples, Column::Samples),
            (self.show_total_period, Column::Period),
        ];
        let asked = asked.into_iter().filter_map(|(is_asked, column)| is_asked.then_some(column));
        Layout {
            fields: self.whole_list().map(<[Column]>::to_vec),
            more_figures: distinct(asked.chain(added).filter(|it| it.key().is_none())),
            is_nested: self.hierarchy,
            ..Layout::default()
        }
    }

    fn whole_list(&self) -> Option<&[Column]> {
        self.fields.as_ref().filter(|it| !it.is_added).map(|it| &it.columns[..])
    }
}

fn distinct<T: PartialEq>(all: impl Iterator<Item = T>) -> Vec<T> {
    let mut distinct = Vec::new();
    for item in all {
        distinct.extend((!distinct.contains(&item)).then_some(item));
    }
    distinct
}

/// Gives the first word that is no column as the error.
fn list(text: &str) -> Result<List, &str> {
    let added = text.trim().strip_prefix('+');
    let words = added.unwrap_or(text).split([',', ' ']).filter(|word| !word.is_empty());
    let columns = words.map(|word| {
        let figure = FIGURES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        figure.map(|&(_, it)| it).or_else(|| SortKey::from_name(word).map(Column::Key)).ok_or(word)
    });
    let columns = columns.collect::<Result<Vec<Column>, &str>>()?;
    Ok(List { columns: distinct(columns.into_iter()), is_added: added.is_some() })
}

fn sort_keys(text: &str) -> Result<List, String> {
    let list =
        list(text).map_err(|word| format!("`{word}` is not a sort key; the keys are {KEYS}"))?;
    if list.columns.iter().any(|&it| it.key().is_none() && it != Column::Own) {
        return Err(
            "`--sort` takes keys; `--fields` chooses the figures, and ranks by the first".into()
        );
    }
    let has_key = list.keys().next().is_some();
    has_key.then_some(list).ok_or_else(|| "give at least one key, such as `symbol`".into())
}

fn columns(text: &str) -> Result<List, String> {
    let figures = || FIGURES.map(|(name, _)| name).join(", ");
    match list(text) {
        Ok(list) if list.columns.is_empty() => Err("give some, such as `overhead,symbol`".into()),
        Ok(list) => Ok(list),
        Err(word) => Err(format!("`{word}` is not a column; there are {}, {KEYS}", figures())),
    }
}
