//! Drives the page in Chromium, through `browser.js`.

use serde::Deserialize;

use crate::harness::{Lab, Report, assert_near};

#[derive(Debug, Deserialize)]
pub struct Shown {
    pub title: String,
    pub fragment: String,
    pub whole: String,
    pub matched: String,
    pub asleep: String,
    pub detail: String,
    pub functions: Vec<Vec<String>>,
    /// The function whose callers and callees are shown.
    pub chosen: String,
    pub callers: Vec<Vec<String>>,
    pub callees: Vec<Vec<String>>,
    /// The tables of the pane after those two.
    pub more: Vec<Vec<String>>,
    pub colours: Vec<[[u8; 3]; 2]>,
    pub findings: Vec<String>,
    pub tracks: Vec<String>,
    /// For each pixel of the first track, how many pixels of it show a running thread.
    pub bars: Vec<u8>,
    /// The id of what has the focus, or of the nearest element around it that has one.
    pub focus: String,
    pub scrolled: f64,
    /// The figures that are cut off, and the parts that reach past the window or have no room.
    pub cramped: Vec<String>,
}

impl Shown {
    /// A field of the fragment.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fragment.split(['#', '&']).find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
    }

    /// In seconds.
    pub fn span(&self, name: &str) -> [f64; 2] {
        let (from, to) = self.field(name).and_then(|it| it.split_once('-')).expect(&self.fragment);
        [from, to].map(|it| it.parse().unwrap())
    }

    /// Checks the figures against those of `report`, with the page's time and filters.
    #[track_caller]
    pub fn assert_as_reported(&self, lab: &Lab, keys: &str) -> Report {
        let flags = ["time", "pid", "tid"].into_iter();
        let flags =
            flags.filter_map(|it| Some(format!("--{it} {} ", self.field(it)?.replace('-', ","))));
        let flags =
            format!("{} --percentage relative --sleepers -s {keys}", flags.collect::<String>());
        let report = lab.report(&flags);
        for row in report.rows.iter().filter(|row| row.self_percent > 0.5) {
            // In JSON a wait's row is of its leaf, and tells its site.
            let name = row.site.as_ref().unwrap_or(&row.symbol);
            let state =
                row.wait.as_ref().map_or(row.state.clone(), |kind| format!("blocked: {kind}"));
            let is_same = |it: &crate::harness::Row| {
                (&it.site, &it.wait, &it.state) == (&row.site, &row.wait, &row.state)
            };
            let own = match row.site {
                Some(_) => {
                    report.rows.iter().filter(|it| is_same(it)).map(|it| it.self_percent).sum()
                }
                None => row.self_percent,
            };
            let is_its = |cells: &&Vec<String>| {
                cells.iter().any(|it| it.trim_end_matches(" (inlined)") == name)
                    && (state.is_empty() || cells.contains(&state))
                    && (row.site.is_some() || cells.contains(&row.dso))
            };
            let cells = self
                .functions
                .iter()
                .find(is_its)
                .unwrap_or_else(|| panic!("no {row:?} in {self:?}"));
            assert_near(name, percent(&cells[0]), own, 0.031);
            if row.site.is_none() {
                assert_near(name, percent(&cells[1]), row.total_percent, 0.011);
            }
        }
        assert!(report.samples > 0);
        report
    }
}

/// Gives what `out.html` shows at first, and after each step.
pub fn browse(lab: &Lab, steps: &[&str]) -> Vec<Shown> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/viewing/browser.js");
    let steps: Vec<String> = steps.iter().map(|step| format!("'{step}'")).collect();
    let run = lab.run(&format!("node '{script}' out.html {}", steps.join(" "))).succeeds();
    assert_eq!(run.stderr.trim(), "");
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn percent(text: &str) -> f64 {
    text.split('%').next().unwrap().parse().expect(text)
}
