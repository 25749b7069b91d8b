//! Compares a figure with what it should be.

#[track_caller]
pub fn assert_near(what: &str, actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{what} is {actual}, not {expected} ± {tolerance}"
    );
}
