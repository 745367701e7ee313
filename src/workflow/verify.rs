//! Whether a fix helped, judged by the signal that fired. No data, or no traffic, is not recovery.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::command::FiredCondition;
use super::{DecisionContext, Reading, Sample, Signal};
use crate::incident::{Action, Event, Incident, IncidentStatus, PlanCause, TrackedAlert, Verdict};
use crate::policy::VerifySettings;
use crate::text::human::{age, number};

/// Keeps a storm's thousands of alerts from becoming thousands of queries.
const MAX_CONDITIONS: usize = 8;
/// Below this share of its earlier traffic, a quiet service proves nothing.
const MIN_TRAFFIC: f64 = 0.1;
/// A signal that has vanished counts as healthy only with at least this share.
const NORMAL_TRAFFIC: f64 = 0.5;

/// What to read in order to judge a fix: the conditions of the most severe alerts.
pub fn conditions(incident: &Incident) -> Vec<FiredCondition> {
    let mut alerts: Vec<_> = incident.alerts.values().collect();
    alerts.sort_by_key(|tracked| (tracked.alert.severity, tracked.received_at));
    let mut seen = BTreeSet::new();
    let distinct = alerts.into_iter().map(condition).filter(|found| seen.insert(found.clone()));
    distinct.take(MAX_CONDITIONS).collect()
}

fn condition(tracked: &TrackedAlert) -> FiredCondition {
    (tracked.alert.service_id(), tracked.alert.content.condition.clone())
}

/// Ordered from best to worst, since the worst condition decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ConditionState {
    Healthy,
    NoData,
    /// Healthy, but not yet for long enough.
    Settling,
    Breached,
    /// Breached for long enough to rule out a blip.
    Relapsed,
}

pub(super) fn judge(
    incident: &Incident,
    action: &Action,
    readings: &[(FiredCondition, Reading)],
    context: DecisionContext<'_>,
) -> Vec<Event> {
    let DecisionContext { now, policy, .. } = context;
    let Some(since) = action.finished_at() else { return Vec::new() };
    if action.is_verifying() && now < since - super::CLOCK_SLACK {
        let content = "the clock was set back, so no sample can be placed after the fix".into();
        let (number, verdict) = (action.number, Verdict::Inconclusive);
        return vec![Event::ActionVerified { number, verdict, watch_until: None, content }];
    }
    let standings = readings.iter().map(|(fired, reading)| {
        let (standing, detail) = standing(incident, fired, reading, since, &policy.verify, now);
        (standing, context.storable(&detail).cut(1000))
    });
    let unjudged = (ConditionState::NoData, "no alert says which signal to read".into());
    let (standing, detail) =
        standings.rev().max_by_key(|(standing, _)| *standing).unwrap_or(unjudged);
    if action.is_watched(now) && standing == ConditionState::Relapsed {
        return match incident.status {
            _ if incident.may_have_relapsed() => Vec::new(),
            IncidentStatus::Resolved if !incident.erased => vec![Event::IncidentReopened],
            _ => regress(incident, action, &detail, now),
        };
    }
    let deadline = since + policy.verify.within.max(policy.verify.healthy_for);
    let verdict = match standing {
        _ if !action.is_verifying() => return Vec::new(),
        ConditionState::Healthy => Verdict::Recovered,
        _ if readings.is_empty() => Verdict::Inconclusive,
        _ if now < deadline => return Vec::new(),
        ConditionState::Breached | ConditionState::Relapsed => Verdict::NotRecovered,
        ConditionState::Settling if now < deadline + policy.verify.healthy_for => {
            return Vec::new();
        }
        ConditionState::Settling | ConditionState::NoData => Verdict::Inconclusive,
    };
    let watch_until = (verdict == Verdict::Recovered).then(|| now + policy.verify.watch_for);
    let mut events = vec![Event::ActionVerified {
        number: action.number,
        verdict,
        watch_until,
        content: detail,
    }];
    if verdict == Verdict::NotRecovered && incident.is_open() {
        events.push(Event::PlanRequested { cause: PlanCause::NotRecovered });
    }
    events
}

pub(super) fn regress(
    incident: &Incident,
    action: &Action,
    why: &str,
    now: Timestamp,
) -> Vec<Event> {
    let held = age(now.duration_since(action.finished_at().unwrap_or(now)));
    let regressed = Event::ActionVerified {
        number: action.number,
        verdict: Verdict::Regressed,
        watch_until: None,
        content: format!("it held for {held}, then {why}").into(),
    };
    let mut events = vec![regressed];
    if incident.merged_into.is_none() {
        events.extend((!incident.is_open()).then_some(Event::IncidentReopened));
        events.push(Event::PlanRequested { cause: PlanCause::Regressed });
    }
    events
}

fn standing(
    incident: &Incident,
    fired: &FiredCondition,
    reading: &Reading,
    since: Timestamp,
    settings: &VerifySettings,
    now: Timestamp,
) -> (ConditionState, String) {
    let mut alerts = incident.alerts.values().filter(|tracked| tracked.resolved_at.is_none());
    let firing = alerts.find(|tracked| condition(tracked) == *fired);
    let by_signal =
        reading.signal.as_ref().and_then(|signal| of_signal(signal, since, settings, now));
    let found = match (by_signal, firing, &reading.signal, &reading.problem) {
        (Some(found), ..) => found,
        (None, Some(tracked), None, _) => {
            (ConditionState::Breached, format!("{} is still firing", tracked.alert.content.name))
        }
        (None, _, _, Some(problem)) => (ConditionState::NoData, problem.to_string()),
        // A process that has just started has no series for its errors until it makes one.
        (None, None, Some(signal), None)
            if reading.traffic.is_some_and(|rate| {
                rate.before > 0.0 && rate.now >= rate.before * NORMAL_TRAFFIC
            }) =>
        {
            let has_lasted = now.duration_since(since) >= settings.healthy_for.signed();
            let detail =
                format!("{} has no series, its alert resolved, and traffic is normal", signal.name);
            (if has_lasted { ConditionState::Healthy } else { ConditionState::Settling }, detail)
        }
        (None, _, Some(signal), None) => {
            (ConditionState::NoData, format!("{} has no fresh data", signal.name))
        }
        (None, None, None, None) => {
            (ConditionState::Healthy, format!("the alerts of {} resolved", fired.0.name))
        }
    };
    match reading.traffic {
        Some(traffic)
            if found.0 <= ConditionState::Settling
                && traffic.now < traffic.before * MIN_TRAFFIC =>
        {
            let [before, now] = [traffic.before, traffic.now].map(number);
            (
                ConditionState::NoData,
                format!("{} serves {now} requests a second, down from {before}", fired.0.name),
            )
        }
        _ => found,
    }
}

/// `None` when the signal has no fresh samples from after the call.
fn of_signal(
    signal: &Signal,
    since: Timestamp,
    settings: &VerifySettings,
    now: Timestamp,
) -> Option<(ConditionState, String)> {
    // Longer than this without a sample, and nobody knows what the signal did.
    let silence = settings.healthy_for.signed().max(settings.every.signed() * 3);
    let after: Vec<&Sample> = signal.samples.iter().filter(|sample| sample.at >= since).collect();
    let last = after.last().filter(|last| now.duration_since(last.at) <= silence)?;
    let continues = |pair: &&[&Sample]| {
        pair[0].breached == last.breached && pair[1].at.duration_since(pair[0].at) <= silence
    };
    let first =
        after.windows(2).rev().take_while(continues).last().map_or(last.at, |pair| pair[0].at);
    let lasted = last.at.duration_since(first);
    let (standing, side) = match last.breached {
        true if lasted >= settings.healthy_for.signed() / 4 && first < last.at => {
            (ConditionState::Relapsed, "past")
        }
        true => (ConditionState::Breached, "past"),
        false if lasted >= settings.healthy_for.signed() => (ConditionState::Healthy, "within"),
        false => (ConditionState::Settling, "within"),
    };
    // Only the latest samples are read, so a run that fills them began earlier still.
    let is_cut = first == after[0].at && first.duration_since(since) > silence;
    let (name, lasted) =
        (&signal.name, format!("{}{}", if is_cut { "over " } else { "" }, age(lasted)));
    Some((
        standing,
        match last.value {
            Some(value) => {
                format!("{name} is {}, {side} its threshold for {lasted}", number(value))
            }
            None => format!("{name} has been {} for {lasted}", last.breached),
        },
    ))
}
