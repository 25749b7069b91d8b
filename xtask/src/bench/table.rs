//! Medians, spreads and ratios.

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

pub enum Target {
    None,
    RatioAtMost(f64),
    /// Than the peer, in the same unit.
    AtMostMore(f64),
}

pub fn print_heading(peer: &str) {
    print_cells(["figure", "rperf", peer, "ratio", "target"]);
    print_cells(["---"; 5]);
}

/// `rounds` has rperf's value and the peer's for each round. The ratio is of the medians: in a
/// single round, noise can bring a difference near zero.
pub fn print_row(figure: &str, unit: &str, rounds: &[[f64; 2]], target: &Target) {
    let [ours, theirs] =
        [0, 1].map(|tool| rounds.iter().map(|round| round[tool]).collect::<Series>());
    let ratio = ours.median() / theirs.median();
    let decimals = usize::from(ours.median() < 20.0) + usize::from(ours.median() < 2.0);
    let digits = if ratio < 0.02 { 5 } else { 2 };
    let target = match *target {
        Target::None => String::new(),
        Target::RatioAtMost(most) => {
            format!("at most {most:.digits$}: {}", verdict((0.0..=most).contains(&ratio)))
        }
        Target::AtMostMore(most) => {
            format!("within {most} point: {}", verdict(ours.median() <= theirs.median() + most))
        }
    };
    print_cells([
        figure,
        &ours.show(unit, decimals),
        &theirs.show(unit, decimals),
        &format!("{ratio:.digits$}"),
        &target,
    ]);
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
    fn a_series_shows_its_median_and_its_extremes() {
        assert_eq!(Series::from_iter([9.0, 1.0, 2.0]).show(" s", 0), "2 s (1 to 9)");
        assert_eq!(Series::from_iter([4.0, 1.0, 2.0, 3.0]).show("", 1), "2.5 (1.0 to 4.0)");
    }
}
