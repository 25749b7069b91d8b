//! Medians, spreads, and ratios with their confidence intervals.

use std::ops::RangeInclusive;

/// How many times the rounds are drawn again, for a confidence interval.
const RESAMPLES: usize = 2000;

/// One figure's value in each round.
pub struct Series(Vec<f64>);

impl FromIterator<f64> for Series {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<f64> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Series {
    pub fn median(&self) -> f64 {
        f64::midpoint(self.0[(self.0.len() - 1) / 2], self.0[self.0.len() / 2])
    }

    pub fn show(&self, unit: &str, decimals: usize) -> String {
        let (median, least, most) = (self.median(), self.0[0], self.0[self.0.len() - 1]);
        format!("{median:.decimals$}{unit} ({least:.decimals$} to {most:.decimals$})")
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    None,
    RatioAtMost(f64),
    /// Than the peer, in the same unit.
    AtMostMore(f64),
    /// In the figure's unit, whatever the peer's is.
    AtMost(f64),
}

pub fn print_heading(peer: &str) {
    print_cells(["figure", "rperf", peer, "ratio", "target"]);
    print_cells(["---"; 5]);
}

/// `rounds` has rperf's value and the peer's for each round. The ratio is of the medians: in a
/// single round, noise can bring a difference near zero.
pub fn print_row(figure: &str, unit: &str, rounds: &[[f64; 2]], target: &Target) {
    let [ours, theirs] = columns(rounds);
    let (ratio, ratios) = (ours.median() / theirs.median(), interval(rounds, |a, b| a / b));
    let decimals = usize::from(ours.median() < 20.0) + usize::from(ours.median() < 2.0);
    let digits = if ratio.abs() < 0.02 { 5 } else { 2 };
    let mut shown = format!("{ratio:.digits$}");
    if rounds.len() > 1 {
        shown = format!("{shown} [{:.digits$}, {:.digits$}]", ratios.start(), ratios.end());
    }
    let target = match *target {
        Target::None => String::new(),
        Target::RatioAtMost(most) => format!("at most {most:.digits$}: {}", decide(&ratios, most)),
        Target::AtMostMore(most) => {
            let more = interval(rounds, |a, b| a - b);
            shown = format!(
                "{:+.2} [{:+.2}, {:+.2}]",
                ours.median() - theirs.median(),
                more.start(),
                more.end()
            );
            format!("within {most} point: {}", decide(&more, most))
        }
        Target::AtMost(most) => {
            format!("at most {most}{unit}: {}", decide(&interval(rounds, |a, _| a), most))
        }
    };
    print_cells([
        figure,
        &ours.show(unit, decimals),
        &theirs.show(unit, decimals),
        &shown,
        &target,
    ]);
}

fn columns(rounds: &[[f64; 2]]) -> [Series; 2] {
    [0, 1].map(|tool| rounds.iter().map(|round| round[tool]).collect())
}

/// The 95% confidence interval of a figure of the two medians, by drawing whole rounds again.
fn interval(rounds: &[[f64; 2]], figure: fn(f64, f64) -> f64) -> RangeInclusive<f64> {
    let mut random = fastrand::Rng::with_seed(0);
    let figures = (0..RESAMPLES).map(|_| {
        let drawn: Vec<[f64; 2]> =
            rounds.iter().map(|_| rounds[random.usize(..rounds.len())]).collect();
        let [ours, theirs] = columns(&drawn);
        figure(ours.median(), theirs.median())
    });
    let Series(figures) = figures.collect();
    figures[RESAMPLES / 40]..=figures[RESAMPLES - 1 - RESAMPLES / 40]
}

fn decide(interval: &RangeInclusive<f64>, most: f64) -> &'static str {
    if *interval.start() <= most && most < *interval.end() {
        "undecided"
    } else {
        verdict(*interval.end() <= most)
    }
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

fn print_cells([figure, ours, theirs, ratio, target]: [&str; 5]) {
    println!("| {figure} | {ours} | {theirs} | {ratio} | {target} |");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_within_the_noise_is_undecided() {
        let rounds = [0.7, 0.75, 0.8, 0.8, 0.8, 0.85, 0.9].map(|ours| [ours, 1.0]);
        let ratios = interval(&rounds, |a, b| a / b);
        assert_eq!(
            [0.6, 0.8, 0.95].map(|most| decide(&ratios, most)),
            ["MISSED", "undecided", "met"]
        );
    }
}
