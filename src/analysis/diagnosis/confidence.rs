//! How sure the ranking is of its first suspect, and what would settle a close call.
//!
//! What tells a right answer from a wrong one is its lead over the next, far more than its own
//! weight. The thresholds are set by the shares of right answers that `cargo bench -- diagnosis` gives.

use super::edges::Ends;
use super::{Confidence, Diagnosis, RankingVerdict, Suspect, rank};

/// The first suspect's weight as a multiple of the second's.
const HIGH_LEAD: f64 = 1.7;
const MEDIUM_LEAD: f64 = 1.25;
/// With less weight than this, a lead is only a lead over noise.
const HIGH_WEIGHT: f64 = 1.3;

fn lead(suspects: &[Suspect]) -> f64 {
    let weight = |index: usize| suspects.get(index).map_or(0.0, |one| rank::weight(one.score));
    weight(0) / weight(1).max(f64::MIN_POSITIVE)
}

/// `is_proven` says that a check found the cause in the first suspect, and none in another service.
pub fn of(diagnosis: &Diagnosis, is_proven: bool) -> Confidence {
    let (Some(first), lead) = (diagnosis.culprit(), lead(&diagnosis.suspects)) else {
        return Confidence::Low;
    };
    let has_rivals = diagnosis.suspects.len() > 1;
    if is_proven || (has_rivals && lead >= HIGH_LEAD && rank::weight(first.score) >= HIGH_WEIGHT) {
        Confidence::High
    } else if has_rivals && lead >= MEDIUM_LEAD {
        Confidence::Medium
    } else {
        Confidence::Low
    }
}

pub fn close_call(diagnosis: &Diagnosis, calls: &[Ends], has_traces: bool) -> Option<String> {
    let [first, second, ..] = &diagnosis.suspects[..] else { return None };
    if diagnosis.verdict != RankingVerdict::Suspect || diagnosis.confidence != Some(Confidence::Low)
    {
        return None;
    }
    let (one, other) = (&first.service, &second.service);
    let call = calls.iter().find(|(caller, callee)| {
        (caller, callee) == (one, other) || (caller, callee) == (other, one)
    });
    let began = |service: &str| {
        diagnosis.onsets.iter().find(|onset| onset.service == service).map(|onset| onset.at)
    };
    let test = match (call, began(one).zip(began(other))) {
        (Some((caller, callee)), _) if has_traces => {
            format!(
                "see whether the requests of {caller} that never reach {callee} go wrong too; if not, it is {callee}"
            )
        }
        (Some((caller, callee)), _) => {
            format!(
                "a trace of one bad request would show whether {caller} or its call to {callee} goes wrong first"
            )
        }
        (None, _) if calls.is_empty() => {
            "if one of them calls the other, the callee is likelier; traces or a catalog would say"
                .to_owned()
        }
        (None, Some((ours, theirs))) if ours != theirs => {
            let earlier = if ours < theirs { one } else { other };
            format!(
                "neither calls the other, and {earlier} went wrong first; see which of them the alert's requests reach"
            )
        }
        (None, _) => {
            "neither calls the other; look for a node, a database or a change that they share"
                .to_owned()
        }
    };
    Some(format!("{other} is nearly as likely: {test}"))
}
