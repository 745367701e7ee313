//! What compacted logs say, for callers that no longer have the records.

use super::finding::{Clue, Finding};
use super::requests::{error_log_reason, error_log_strength, gravity, sounds_like_error};
use crate::evidence::logs::{Change, LogPattern, LogSummary};
use crate::text::SafeText;

/// The compactor calls a pattern surging at about this multiple of its baseline rate, or more.
const SURGE_FACTOR: f64 = 4.0;

pub fn have_baseline(summaries: &[(SafeText, LogSummary)]) -> bool {
    let mut patterns = summaries.iter().flat_map(|(_, summary)| &summary.patterns);
    patterns.any(|pattern| pattern.baseline_count.is_some_and(|count| count > 0))
}

pub fn findings(summaries: &[(SafeText, LogSummary)]) -> impl Iterator<Item = Finding> {
    summaries.iter().flat_map(|(service, summary)| {
        summary.patterns.iter().filter_map(move |pattern| finding(service, pattern))
    })
}

fn finding(service: &SafeText, pattern: &LogPattern) -> Option<Finding> {
    let before = pattern.baseline_count.unwrap_or(0);
    let after = pattern.count.saturating_sub(before);
    let gravity = gravity(pattern.level, sounds_like_error(&pattern.template))?;
    let expected = match pattern.change? {
        Change::New => 0.0,
        Change::Surging => (before as f64).min(after as f64 / SURGE_FACTOR),
        Change::Gone => return None,
    };
    let doublings = error_log_strength(after as usize, expected);
    Some(Finding {
        service: service.clone(),
        clue: Clue::ErrorLog,
        doublings,
        strength: doublings * gravity,
        is_inherited: true,
        rise: None,
        reason: error_log_reason(service, &pattern.template, before as usize, after as usize),
    })
}
