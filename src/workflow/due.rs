//! The work that the state calls for. Nothing else starts work, so a restart takes the ordinary path.

use jiff::Timestamp;

use super::consequences::{self, GRACE, RATE_WINDOW};
use super::{DecisionContext, known, planning};
use crate::incident::{
    Action, ActionId, ActionState, Board, FLAP_WINDOW, Incident, IncidentId, Opening, PlanCause,
};
use crate::policy::Policy;
use crate::text::Period;

/// The first plan waits for a pause this long in the alerts, but no longer than `MAX_WAIT` in all.
const QUIET: Period = Period::seconds(1);
const MAX_WAIT: Period = Period::seconds(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Work {
    /// Submit `Command::Tick`.
    Tick,
    Start(ActionId),
    Offer(ActionId),
    ReadTarget(ActionId),
    Verify(ActionId),
    Gather(IncidentId),
    Plan(IncidentId),
    /// Answer the question that this event asked.
    Answer(IncidentId, u64),
}

#[derive(Debug, Default, PartialEq)]
pub struct Due {
    /// Each with how long to rest after its last run, the most urgent first.
    pub work: Vec<(Work, Period)>,
    /// When the passing of time alone may change this.
    pub next: Option<Timestamp>,
}

pub fn due(board: &Board, policy: &Policy, now: Timestamp) -> Due {
    let context = DecisionContext { board, policy, now };
    let incidents = || board.incidents.values().filter(|incident| !incident.read_only);
    let mut work = Vec::new();
    if incidents().any(|incident| consequences::next(incident, context).is_some()) {
        work.push((Work::Tick, Period::default()));
    }
    let mut by_severity: Vec<_> = incidents().collect();
    by_severity.sort_by_cached_key(|incident| incident.severity());
    for incident in by_severity {
        work.extend(
            incident.actions.iter().filter_map(|action| for_action(incident, action, context)),
        );
        if !incident.erased {
            work.extend(investigation(incident, context));
        }
    }
    Due { work, next: incidents().flat_map(deadlines).filter(|at| *at > now).min() }
}

fn for_action(
    incident: &Incident,
    action: &Action,
    context: DecisionContext<'_>,
) -> Option<(Work, Period)> {
    let id = ActionId { incident: incident.id, number: action.number };
    let every = context.policy.verify.every;
    let unread = || action.execution.as_ref().is_some_and(|e| e.target_state.is_none());
    match action.state {
        ActionState::Approved => Some((Work::Start(id), Period::default())),
        ActionState::Unknown if unread() => Some((Work::ReadTarget(id), Period::default())),
        _ if planning::has_turn(incident, action) => Some((Work::Offer(id), Period::default())),
        _ if action.is_verifying() || action.is_watched(context.now) => {
            Some((Work::Verify(id), every))
        }
        _ => None,
    }
}

fn investigation(incident: &Incident, context: DecisionContext<'_>) -> Vec<(Work, Period)> {
    let mut work = Vec::new();
    if incident.gather_wanted.is_some() {
        // The rest puts closed incidents behind those that someone waits for.
        let rest = if incident.is_open() { Period::default() } else { QUIET };
        work.push((Work::Gather(incident.id), rest));
    } else if incident.opening != Opening::Overflow
        && (incident.is_open() || incident.actions.iter().any(Action::is_verifying))
    {
        work.push((Work::Gather(incident.id), refresh(incident, context)));
    }
    if incident.gather_wanted.is_none() && may_plan(incident, context.now) {
        work.push((Work::Plan(incident.id), Period::default()));
    }
    let unanswered = incident.questions.iter().find(|question| question.answer.is_none());
    work.extend(
        unanswered.map(|question| (Work::Answer(incident.id, question.seq), Period::default())),
    );
    work
}

/// An incident that nobody has touched for hours must not fill the journal at full speed.
fn refresh(incident: &Incident, context: DecisionContext<'_>) -> Period {
    let stirred = incident.actions.iter().filter_map(Action::finished_at);
    // An alert that fires yet again is no news.
    let alerted = match incident.is_flapping {
        true => incident.alerts.values().map(|tracked| tracked.first_received_at).max(),
        false => None,
    };
    let stirred = stirred.fold(alerted.unwrap_or(incident.last_alert_at), Timestamp::max);
    let slowed = Period::seconds(context.now.duration_since(stirred).as_secs() / 20);
    let every = context.policy.incidents.refresh_every;
    // An incident of hours changes little in half a minute, so news speeds it up only briefly.
    let aged = context.now.duration_since(incident.latest_start().max(incident.opened_at));
    let slowed = slowed
        .max(Period::seconds((aged / 240).min(context.now.duration_since(stirred)).as_secs()));
    match incident.opening {
        // Someone is watching a file grow.
        Opening::Files => every.max(slowed.min(Period::seconds(10))),
        Opening::Alert | Opening::Manual | Opening::Split | Opening::Overflow => every.max(slowed),
    }
}

fn may_plan(incident: &Incident, now: Timestamp) -> bool {
    let Some((cause, _)) = incident.plan_wanted else { return false };
    let is_calling =
        incident.has_action(ActionState::Approved) || incident.has_action(ActionState::Running);
    let must_wait = incident.review.is_some_and(|(_, until)| now < until)
        || incident.actions.iter().any(Action::is_verifying)
        || incident.has_action(ActionState::Unknown)
        // With no lower end, a clock that was set back an hour would delay the plan by an hour.
        || (incident.last_alert_at..alerts_settled(incident)).contains(&now);
    !is_calling && (cause == PlanCause::Person || !must_wait)
}

fn alerts_settled(incident: &Incident) -> Timestamp {
    (incident.last_alert_at + QUIET).min(incident.opened_at + MAX_WAIT)
}

fn deadlines(incident: &Incident) -> impl Iterator<Item = Timestamp> {
    let of_action = |action: &Action| {
        let own = match action.state {
            ActionState::Pending => action.terms.as_ref().map(|terms| terms.expires_at),
            ActionState::Approved => action.approvals.iter().map(|a| a.expires_at).min(),
            ActionState::Running => action.execution.as_ref().map(|e| e.deadline + GRACE),
            _ => None,
        };
        [own, action.rests_until(), action.unattended_at().map(|at| at + RATE_WINDOW)]
    };
    let quiet_since = incident.is_flapping.then(|| incident.quiet_since()).flatten();
    let own = [
        Some(alerts_settled(incident)),
        incident.review.map(|(_, until)| until),
        quiet_since.map(|since| since + FLAP_WINDOW),
    ];
    incident.actions.iter().flat_map(of_action).chain(own).flatten()
}

/// Until when an engine must know the incident: for as long as it can need work, lock a target,
/// count against a rate or have a known alert repeated. `None` when that is already over.
pub fn in_play_until(incident: &Incident) -> Option<Timestamp> {
    let is_busy = |a: &Action| a.state.is_waiting() || a.state.holds_lock() || a.is_verifying();
    // A closed incident's last round of evidence is not waited for, or a storm would pile them up.
    let is_asked = !incident.erased && incident.questions.iter().any(|q| q.answer.is_none());
    if incident.is_open() || incident.actions.iter().any(is_busy) || is_asked {
        return Some(Timestamp::MAX);
    }
    let of_action = |action: &Action| {
        let watched =
            action.verification.as_ref().and_then(|verification| verification.watch_until);
        [watched, action.rests_until(), action.unattended_at().map(|at| at + RATE_WINDOW)]
    };
    // A person resolved it while alerts fire. After a day of that, they open a new incident.
    let muted = incident
        .resolved_at
        .filter(|_| incident.firing > 0)
        .map(|at| at + Period::minutes(24 * 60));
    incident.actions.iter().flat_map(of_action).chain([muted]).flatten().max()
}

pub fn may_leave_board(incident: &Incident, now: Timestamp) -> bool {
    now >= incident.updated_at + known::ECHO
        && in_play_until(incident).max(incident.may_flap_until()).is_none_or(|until| now >= until)
}
