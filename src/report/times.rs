//! How long each stage of a response took. A stage that the journal does not show has no time.

use jiff::Timestamp;
use serde::Serialize;

use super::History;
use crate::incident::{Action, Event, IncidentStatus, Plan, Record, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Times {
    pub detect: Option<StageDuration>,
    pub diagnose: Option<StageDuration>,
    pub decide: Option<StageDuration>,
    pub recover: Option<StageDuration>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct StageDuration {
    pub seconds: f64,
    pub from: Timestamp,
    pub to: Timestamp,
    /// The two moments in words.
    pub basis: String,
}

/// A time, and what happened then.
type Milestone = (Timestamp, &'static str);

impl Times {
    pub fn of(history: &History) -> Self {
        let opened = (history.incident.opened_at, "the opening");
        let began = began(history);
        let alerted = history.records.iter().find(|r| matches!(r.event, Event::AlertsFired { .. }));
        Self {
            detect: StageDuration::between(
                began,
                alerted.map(|r| (r.at, "the first alert's arrival")),
            ),
            diagnose: StageDuration::between(Some(opened), diagnosed(history)),
            decide: StageDuration::between(first_offer(history), first_decision(history)),
            recover: StageDuration::between(began, recovered(history)),
        }
    }

    pub fn stages(&self) -> [(&'static str, Option<&StageDuration>); 4] {
        let Self { detect, diagnose, decide, recover } = self;
        [("detect", detect), ("diagnose", diagnose), ("decide", decide), ("recover", recover)]
            .map(|(name, stage)| (name, stage.as_ref()))
    }
}

impl StageDuration {
    fn between(start: Option<Milestone>, end: Option<Milestone>) -> Option<Self> {
        let ((from, start), (to, end)) = (start?, end?);
        let seconds = to.duration_since(from).as_millis().max(0) as f64 / 1000.0;
        Some(Self { seconds, from, to, basis: format!("from {start} to {end}") })
    }
}

/// `None` without alerts: files that are opened today may be from last year.
pub(super) fn began(history: &History) -> Option<Milestone> {
    let alerted = history.alerted_at()?;
    Some(match history.onset() {
        Some(onset) if onset < alerted => (onset, "the onset in the telemetry"),
        _ => (alerted, "the first alert's own start"),
    })
}

fn diagnosed(history: &History) -> Option<Milestone> {
    let (service, stated) =
        (history.service_at_fault(), history.incident.corrections.cause.as_ref());
    let blames = |plan: &&Plan| {
        service.is_some()
            && plan.content.hypotheses.first().and_then(|one| one.service.as_ref()) == service
    };
    let shown = [
        history
            .first_suspected_at()
            .map(|at| (at, "the first ranking that named the service at fault")),
        history
            .incident
            .plans
            .iter()
            .find(blames)
            .map(|plan| (plan.at, "the first plan that named the service at fault")),
        stated.map(|stated| (stated.at, "a person's statement of the cause")),
    ];
    if let Some(first) = shown.into_iter().flatten().min_by_key(|(at, _)| *at) {
        return Some(first);
    } else if let Some(plan) = history.working_plan() {
        return Some((plan.at, "the plan whose fix worked"));
    }
    let fixes = || history.incident.actions.iter().filter(|action| action.is_fix());
    let concludes = |plan: &&Plan| {
        !plan.content.hypotheses.is_empty()
            || fixes().any(|fix| fix.plan_version() == Some(plan.version))
    };
    let first = history.incident.plans.iter().find(concludes)?;
    Some((first.at, "the first plan that named a cause or a fix"))
}

fn first_offer(history: &History) -> Option<Milestone> {
    let offers_fix = |r: &&Record| matches!(&r.event, Event::ActionOffered { allowance, .. } if allowance.is_fix);
    Some((history.records.iter().find(offers_fix)?.at, "the first fix on offer"))
}

fn first_decision(history: &History) -> Option<Milestone> {
    let decides_fix = |record: &&Record| match record.event {
        Event::ActionApproved { number, unattended: false, .. }
        | Event::ActionRejected { number, .. } => {
            history.incident.action(number).is_some_and(Action::is_fix)
        }
        _ => false,
    };
    Some((history.records.iter().find(decides_fix)?.at, "a person's first decision on a fix"))
}

/// The first sign of recovery that no later alert or relapse took back.
fn recovered(history: &History) -> Option<Milestone> {
    let incident = &history.incident;
    let relapsed = history.records.iter().rfind(|record| {
        matches!(record.event, Event::ActionVerified { verdict: Verdict::Regressed, .. })
    });
    let last_bad = relapsed.map_or(Timestamp::MIN, |record| record.at).max(incident.last_alert_at);
    let verified = history.working_fix().and_then(|fix| fix.verification.as_ref());
    let quiet = incident.alerts.values().filter_map(|tracked| tracked.resolved_at).max();
    let closed = incident.resolved_at.filter(|_| incident.status == IncidentStatus::Resolved);
    let signs = [
        (verified.map(|verification| verification.at), "the verified fix"),
        (quiet.filter(|_| incident.firing == 0), "the last alert's end"),
        (closed, "the closing by a person"),
    ];
    let signs = signs.into_iter().filter_map(|(at, what)| Some((at?, what)));
    signs.filter(|(at, _)| *at >= last_bad).min_by_key(|(at, _)| *at)
}

/// Finer than `human::age`, since a minute more or less matters here: `0.4s`, `48s`, `6m 21s`.
pub(super) fn spell(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..10 => format!("{seconds:.1}s"),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole @ ..172_800 => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
        whole => format!("{}d {:02}h", whole / 86_400, whole % 86_400 / 3600),
    }
}
