//! The differences between two texts, by line.

pub use similar::ChangeTag;
use similar::TextDiff;

/// Every line of either side, in order.
pub fn lines(before: &[&str], after: &[&str]) -> Vec<(ChangeTag, String)> {
    let diff = TextDiff::from_slices(before, after);
    diff.iter_all_changes().map(|change| (change.tag(), change.value().to_owned())).collect()
}

/// As `diff -u` prints them. Empty when the texts are the same.
pub fn unified(before: &str, after: &str) -> String {
    TextDiff::from_lines(before, after).unified_diff().to_string()
}
