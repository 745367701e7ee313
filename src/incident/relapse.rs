//! Trouble that returns after an incident has closed. It is either a relapse, which counts against
//! the fix, or another fault, which gets an incident of its own and leaves this one as it had ended.

use std::ops::Range;

use jiff::Timestamp;

use super::{Incident, IncidentId, Record, TrackedAlert};

#[derive(Clone, Debug, PartialEq)]
pub struct Reopening {
    pub at: Timestamp,
    /// No evidence has said yet whether the fault is the same.
    pub is_undecided: bool,
    /// The incident as it had ended.
    pub before: Box<Incident>,
}

/// A stretch of an incident's events that turned out to be about another fault.
#[derive(Clone, Debug, PartialEq)]
pub struct Separation {
    pub events: Range<u64>,
    pub to: IncidentId,
}

impl Incident {
    /// The alerts that have fired since it was reopened, or else all of them.
    pub fn latest_alerts(&self) -> impl Iterator<Item = &TrackedAlert> {
        let since = self.reopening.as_ref().map_or(Timestamp::MIN, |reopening| reopening.at);
        self.alerts.values().filter(move |tracked| tracked.received_at >= since)
    }

    /// When the present trouble began. After a relapse that is later than `started_at`.
    pub fn latest_start(&self) -> Timestamp {
        let Some(Reopening { at, before, .. }) = &self.reopening else { return self.started_at() };
        let starts = self.latest_alerts().map(|tracked| tracked.alert.started_at);
        starts.fold(*at, Timestamp::min).max(before.resolved_at.unwrap_or(*at))
    }

    pub fn may_have_relapsed(&self) -> bool {
        self.reopening.as_ref().is_some_and(|reopening| reopening.is_undecided)
    }

    /// Whether the event is about this incident's own fault.
    pub fn owns(&self, seq: u64) -> bool {
        self.separations.iter().all(|separation| !separation.events.contains(&seq))
    }

    fn is_watched(&self, at: Timestamp) -> bool {
        self.actions.iter().any(|action| action.is_watched(at))
    }

    /// With a fix in watch, the verdict on that fix settles it. Without one, a round of evidence does.
    pub(super) fn settle_reopening(&mut self) {
        let has_no_verdict = self.reopening.as_ref().is_some_and(|one| !self.is_watched(one.at));
        if has_no_verdict && self.gather_wanted.is_none() {
            self.reopening.iter_mut().for_each(|reopening| reopening.is_undecided = false);
        }
    }

    pub(super) fn remember_ending(&mut self, Record { at, seq, .. }: &Record) {
        // Only the last ending is kept, or each would hold all the earlier ones.
        self.reopening = None;
        let is_undecided = self.is_watched(*at) || self.may_flap_until().is_some();
        let before = Box::new(Self { seq: *seq, ..self.clone() });
        self.reopening = Some(Reopening { at: *at, is_undecided, before });
        self.gather_wanted = (!self.erased).then_some(*seq);
    }

    pub(super) fn separate(&mut self, to: IncidentId, record: &Record) {
        let Some(Reopening { before, .. }) = self.reopening.take() else { return };
        self.separations.push(Separation { events: before.seq..record.seq, to });
        for action in &mut self.actions {
            let earlier = before.action(action.number).filter(|one| one.execution.is_some());
            match earlier {
                Some(earlier) => action.verification = earlier.verification.clone(),
                None if before.action(action.number).is_none() => action.moved_to = Some(to),
                None => {}
            }
            action.verification.iter_mut().for_each(|verification| verification.watch_until = None);
        }
        // Later slots keep their places, since an id must never name two things.
        let later = self.evidence.split_off(before.evidence.len().min(self.evidence.len()));
        self.evidence = [before.evidence, later].concat();
        (self.status, self.resolved_at) = (before.status, before.resolved_at);
        (self.alerts, self.firing, self.lead) = (before.alerts, before.firing, before.lead);
        self.find_first_start();
        (self.services, self.last_alert_at) = (before.services, before.last_alert_at);
        (self.gather_wanted, self.plan_wanted, self.review) = (None, None, None);
        self.plans.truncate(before.plans.len());
    }
}
