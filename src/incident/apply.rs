//! Folds events into an incident. It reads no clock, config or attachment, so replay equals live.

use std::collections::BTreeMap;

use super::{
    Action, ActionState, Alert, Event, Incident, IncidentStatus, Note, Opening, Origin, PlanCause,
    Question, Record, TrackedAlert, Verdict,
};
use crate::service::{Location, ServiceId};
use crate::text::SafeText;

impl Incident {
    /// The state after these records, which must begin with the incident's first.
    pub fn replay<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<Self> {
        let mut records = records.into_iter();
        let mut incident = Self::open(records.next()?)?;
        records.for_each(|record| incident.apply(record));
        Some(incident)
    }

    pub fn open(record: &Record) -> Option<Self> {
        let (service, location, opening) = match &record.event {
            Event::IncidentOpened { service, location, opening } => {
                (service.clone(), location.clone(), *opening)
            }
            Event::Unrecognised => ("unknown".into(), Location::default(), Opening::Alert),
            _ => return None,
        };
        // An overflow incident is about no one service, so there is nothing to fetch or plan.
        let investigated = opening != Opening::Overflow;
        Some(Self {
            id: record.incident,
            seq: record.seq,
            services: [ServiceId::new(service.clone(), &location)].into(),
            service,
            location,
            opening,
            opened_at: record.at,
            updated_at: record.at,
            status: IncidentStatus::Open,
            resolved_at: None,
            merged_into: None,
            owner: None,
            alerts: Default::default(),
            firing: 0,
            lead: None,
            first_start: None,
            last_alert_at: record.at,
            repeats: 0,
            is_flapping: false,
            neighbours: Default::default(),
            was_split: opening == Opening::Split,
            evidence: Vec::new(),
            evidence_events: Default::default(),
            gather_wanted: investigated.then_some(record.seq),
            gathered_at: None,
            plan_wanted: investigated.then_some((PlanCause::Opened, record.seq)),
            plans: Vec::new(),
            model_calls: Vec::new(),
            actions: Vec::new(),
            last_decision: 0,
            review: None,
            notes: Vec::new(),
            questions: Vec::new(),
            corrections: Default::default(),
            reopening: None,
            separations: Vec::new(),
            erased: false,
            read_only: record.event == Event::Unrecognised,
        })
    }

    pub fn apply(&mut self, record: &Record) {
        let Record { seq, at, actor, .. } = record;
        self.seq = *seq;
        // Retention counts from this, and another incident's erasure must not put it off.
        if !matches!(record.event, Event::QuotesErased { .. }) {
            self.updated_at = *at;
        }
        let note = |text: &SafeText| Note { at: *at, by: actor.clone(), text: text.clone() };
        match &record.event {
            Event::IncidentTaken => self.owner = Some(actor.clone()),
            Event::IncidentResolved => self.close(IncidentStatus::Resolved, record),
            Event::IncidentMerged { into } => {
                self.merged_into = Some(*into);
                self.close(IncidentStatus::Merged, record);
                self.remove_alerts(|_| true);
            }
            Event::IncidentSeparated { to } => self.separate(*to, record),
            Event::IncidentCorrected { correction } => self.correct(correction, record),
            Event::IncidentReopened => {
                self.remember_ending(record);
                self.status = IncidentStatus::Open;
                self.resolved_at = None;
            }
            Event::AlertsFired { alerts } => self.fire(alerts, record),
            Event::AlertsResolved { fingerprints } => {
                for fingerprint in fingerprints {
                    let tracked = self.alerts.get_mut(fingerprint.as_str());
                    if let Some(tracked) = tracked.filter(|t| t.resolved_at.is_none()) {
                        tracked.resolved_at = Some(*at);
                        self.firing -= 1;
                    }
                }
            }
            Event::AlertsListed { source, fingerprints } => {
                for fingerprint in fingerprints {
                    if let Some(tracked) = self.alerts.get_mut(fingerprint.as_str()) {
                        tracked.alert.listed_by = Some(source.clone());
                    }
                }
            }
            Event::AlertsRepeated { count } => self.repeats += count,
            Event::AlertsMoved { service, location, .. } => {
                let moved = ServiceId::new(service.clone(), location);
                self.was_split = true;
                self.services.retain(|own| !own.matches(&moved));
                self.remove_alerts(|alert| alert.service_id().matches(&moved));
            }
            Event::EvidenceGathered { slot } => {
                self.evidence_events.insert(slot.id, *seq);
                match self.evidence.iter_mut().find(|known| known.id == slot.id) {
                    Some(known) => *known = slot.clone(),
                    None => self.evidence.push(slot.clone()),
                }
            }
            Event::GatheringFinished { based_on, neighbours, elsewhere } => {
                self.gather_wanted.take_if(|wanted| *wanted <= *based_on);
                self.gathered_at = Some(*at);
                self.settle_reopening();
                let here =
                    neighbours.iter().map(|name| ServiceId::new(name.clone(), &self.location));
                self.neighbours.extend(here.chain(elsewhere.iter().cloned()));
            }
            // It gets no more plans, so it must not be shown as waiting for one.
            Event::PlanRequested { .. } if self.erased => {}
            Event::PlanRequested { cause } => {
                self.plan_wanted = Some((*cause, *seq));
                self.gather_wanted = Some(*seq);
            }
            Event::ModelCalled { call } => self.model_calls.push(call.clone()),
            Event::PlanProposed { plan } => {
                self.plan_wanted.take_if(|(_, wanted)| *wanted <= plan.based_on);
                self.plans.push(plan.clone());
            }
            Event::ActionProposed { number, origin, call, depends_on, allowance, content } => {
                self.actions.push(Action {
                    number: *number,
                    revision: 1,
                    origin: origin.clone(),
                    proposed_at: *at,
                    call: call.clone(),
                    edited: None,
                    rationale: content.clone(),
                    depends_on: depends_on.clone(),
                    state: ActionState::Queued,
                    state_reason: None,
                    rejected_by: None,
                    allowance: allowance.clone(),
                    terms: None,
                    approvals: Vec::new(),
                    lapsed: false,
                    undone: false,
                    moved_to: None,
                    execution: None,
                    verification: None,
                });
            }
            Event::ReviewOpened { number, until } => self.review = Some((*number, *until)),
            Event::ActionEdited { number, .. }
            | Event::ActionApproved { number, .. }
            | Event::ActionRejected { number, .. }
            | Event::ExecutionStarted { number, .. }
            | Event::OutcomeSettled { number, .. } => {
                self.last_decision = *seq;
                self.review.take_if(|(reviewed, _)| reviewed == number);
                self.apply_to_action(*number, record);
            }
            Event::ActionVerified { number, verdict, .. } => {
                if *verdict == Verdict::Recovered {
                    self.plan_wanted.take_if(|(cause, _)| *cause != PlanCause::Person);
                    self.want_closing_evidence(record);
                }
                self.apply_to_action(*number, record);
                if *verdict == Verdict::Regressed {
                    self.reopening.iter_mut().for_each(|reopening| reopening.is_undecided = false);
                }
            }
            Event::ActionOffered { number, .. }
            | Event::ActionBlocked { number, .. }
            | Event::ApprovalLapsed { number, .. }
            | Event::ActionExpired { number }
            | Event::ActionSuperseded { number }
            | Event::ActionVoided { number, .. }
            | Event::ExecutionFinished { number, .. }
            | Event::TargetRead { number, .. } => self.apply_to_action(*number, record),
            Event::NoteAdded { content } => self.notes.push(note(content)),
            Event::QuestionAsked { content } => {
                self.questions.push(Question { seq: *seq, asked: note(content), answer: None });
            }
            Event::QuestionAnswered { question, content } => {
                if let Some(asked) = self.questions.iter_mut().find(|q| q.seq == *question) {
                    asked.answer = Some(content.clone());
                }
            }
            Event::ContentErased => self.erase(),
            Event::QuotesErased { of, events, plans } => self.erase_quotes(*of, events, plans),
            Event::Unrecognised => self.read_only = true,
            Event::IncidentOpened { .. }
            | Event::PlanDiscarded
            | Event::Halted
            | Event::Resumed
            | Event::TokenCreated { .. }
            | Event::TokenRevoked { .. }
            | Event::ChangeRecorded { .. }
            | Event::ModelAllowed => {}
        }
    }

    fn close(&mut self, status: IncidentStatus, record: &Record) {
        self.status = status;
        self.resolved_at = Some(record.at);
        self.plan_wanted = None;
        self.gather_wanted = None;
        self.reopening.iter_mut().for_each(|reopening| reopening.is_undecided = false);
        self.want_closing_evidence(record);
    }

    /// One more round shows how things ended, on the screen and in the postmortem. Files are gone
    /// with the screen that followed them.
    fn want_closing_evidence(&mut self, record: &Record) {
        let has_sources = matches!(self.opening, Opening::Alert | Opening::Manual | Opening::Split);
        if has_sources && self.status != IncidentStatus::Merged && !self.erased {
            self.gather_wanted = Some(record.seq);
        }
    }

    fn fire(&mut self, alerts: &[Alert], record: &Record) {
        self.last_alert_at = record.at;
        // A rule that returns for another pod each time flaps too.
        let mut ended = BTreeMap::new();
        for tracked in self.alerts.values().take_while(|_| self.firing == 0) {
            let firings = ended.entry(tracked.alert.content.name.clone()).or_insert(1);
            *firings = tracked.firings_with_one_at(record.at).max(*firings);
        }
        let mut lost_first_start = false;
        for alert in alerts {
            self.add_service(alert.service_id());
            let known = self.alerts.get(alert.fingerprint.as_str());
            let first_received_at = known.map_or(record.at, |known| known.first_received_at);
            let own_firings = known.map(|known| known.firings_with_one_at(record.at));
            let known_start = known.map(|known| known.alert.started_at);
            lost_first_start |= known_start == self.first_start
                && known_start.is_some_and(|start| start < alert.started_at);
            self.first_start = self.first_start.into_iter().chain([alert.started_at]).min();
            let tracked = TrackedAlert {
                alert: alert.clone(),
                received_at: record.at,
                first_received_at,
                resolved_at: None,
                firings: ended.get(&alert.content.name).copied().or(own_firings).unwrap_or(1),
            };
            self.is_flapping |= tracked.is_flapping();
            let earlier = self.alerts.insert(alert.fingerprint.as_str().into(), tracked);
            if earlier.is_none_or(|earlier| earlier.resolved_at.is_some()) {
                self.firing += 1;
            }
        }
        if lost_first_start {
            self.find_first_start();
        }
        if let Some(worst) = alerts.iter().min_by_key(|alert| alert.severity)
            && self.lead_alert().is_none_or(|lead| worst.severity < lead.severity)
        {
            self.lead = Some(worst.fingerprint.clone());
        }
    }

    /// An incident that was opened with no location learns it from its service's first alert.
    fn add_service(&mut self, service: ServiceId) {
        if self.services.contains(&service) {
            return;
        }
        if service.matches(&self.service_id()) {
            self.services.remove(&self.service_id());
            self.location = self.location.or(&service.location);
            self.services.insert(self.service_id());
        } else {
            self.services.insert(service);
        }
    }

    fn remove_alerts(&mut self, leaves: impl Fn(&Alert) -> bool) {
        self.alerts.retain(|_, tracked| !leaves(&tracked.alert));
        self.firing = self.alerts.values().filter(|tracked| tracked.resolved_at.is_none()).count();
        let lead = self.alerts.values().min_by_key(|t| (t.alert.severity, t.received_at));
        self.lead = lead.map(|tracked| tracked.alert.fingerprint.clone());
        self.find_first_start();
    }

    pub(super) fn find_first_start(&mut self) {
        self.first_start = self.alerts.values().map(|tracked| tracked.alert.started_at).min();
    }

    fn apply_to_action(&mut self, number: u32, record: &Record) {
        let Some(action) = self.actions.iter_mut().find(|action| action.number == number) else {
            return;
        };
        if action.state == ActionState::Expired
            && matches!(record.event, Event::ActionEdited { .. })
        {
            self.gather_wanted = Some(record.seq);
        }
        action.apply(record);
        if let (&Origin::Undo { of, .. }, ActionState::Succeeded) = (&action.origin, action.state)
            && let Some(undone) = self.actions.iter_mut().find(|action| action.number == of)
        {
            undone.undone = true;
        }
    }
}
