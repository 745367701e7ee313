//! An incident as its events leave it, and the questions that views and rules ask of it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Action, ActionState, Alert, Corrections, EvidenceId, EvidenceItem, EvidenceSlot, IncidentId,
    ModelCall, Opening, Plan, PlanCause, Reopening, Separation, Severity, TrackedAlert, Verdict,
    Verification,
};
use crate::service::{Location, ServiceId};
use crate::text::SafeText;

#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    pub id: IncidentId,
    /// The last event.
    pub seq: u64,
    pub service: SafeText,
    pub location: Location,
    pub opening: Opening,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub status: IncidentStatus,
    pub resolved_at: Option<Timestamp>,
    pub merged_into: Option<IncidentId>,
    pub owner: Option<SafeText>,
    /// By fingerprint.
    pub alerts: BTreeMap<SafeText, TrackedAlert>,
    /// How many of them are firing, kept so that a storm need not count.
    pub firing: usize,
    /// The fingerprint of the earliest of the most severe alerts.
    pub lead: Option<String>,
    /// The earliest start among them, kept so that a frame need not look through a storm.
    pub(super) first_start: Option<Timestamp>,
    pub last_alert_at: Timestamp,
    pub repeats: u64,
    /// One of its alerts has come and gone several times.
    pub is_flapping: bool,
    /// The services that have alerts here, and the incident's own.
    pub services: BTreeSet<ServiceId>,
    pub neighbours: BTreeSet<ServiceId>,
    /// A person has split it, so it is never merged unasked.
    pub was_split: bool,
    pub evidence: Vec<EvidenceSlot>,
    /// The event that last changed each slot, with an answer or with a failure.
    pub evidence_events: BTreeMap<EvidenceId, u64>,
    /// The event that asked for fresh evidence, until a round that knew of it ends.
    pub gather_wanted: Option<u64>,
    pub gathered_at: Option<Timestamp>,
    /// Why a plan is wanted, and the event that said so.
    pub plan_wanted: Option<(PlanCause, u64)>,
    pub plans: Vec<Plan>,
    pub model_calls: Vec<ModelCall>,
    /// In order of number, from 1.
    pub actions: Vec<Action>,
    /// The last event in which a person decided or a call started.
    pub last_decision: u64,
    /// The action under review, and until when that holds off automatic plans.
    pub review: Option<(u32, Timestamp)>,
    pub notes: Vec<Note>,
    pub questions: Vec<Question>,
    pub corrections: Corrections,
    /// The last time that it was reopened, unless that turned out to be another fault.
    pub reopening: Option<Reopening>,
    pub separations: Vec<Separation>,
    pub erased: bool,
    /// It holds an event from a newer guardian, so this one only shows it.
    pub read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IncidentStatus {
    Open,
    Resolved,
    Merged,
}

/// What the incident is waiting for, in a word or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    OutcomeUnknown,
    Running,
    Verifying,
    Decide,
    Gathering,
    Planning,
    Recovered,
    Watching,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    pub at: Timestamp,
    pub by: SafeText,
    pub text: SafeText,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Question {
    pub seq: u64,
    pub asked: Note,
    pub answer: Option<SafeText>,
}

/// A row of `guardian incidents`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: IncidentId,
    pub service: SafeText,
    pub namespace: Option<SafeText>,
    pub cluster: Option<SafeText>,
    pub status: IncidentStatus,
    pub phase: Phase,
    pub severity: Severity,
    pub title: SafeText,
    pub alerts: usize,
    pub firing: usize,
    /// Actions that wait for a person.
    pub pending: usize,
    pub owner: Option<SafeText>,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    pub merged_into: Option<IncidentId>,
    pub erased: bool,
    #[serde(default)]
    pub flapping: bool,
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.status == IncidentStatus::Open
    }

    pub fn service_id(&self) -> ServiceId {
        ServiceId::new(self.service.clone(), &self.location)
    }

    /// The names of `services`, each once.
    pub fn service_names(&self) -> BTreeSet<&SafeText> {
        self.services.iter().map(|service| &service.name).collect()
    }

    /// Whether the service can be part of this incident: it is in the same cluster, and no service
    /// of its name here runs elsewhere. That keeps `api` in staging apart from `api` in prod.
    pub fn admits(&self, service: &ServiceId) -> bool {
        self.services.iter().all(|own| match own.name == service.name {
            true => own.matches(service),
            false => !own.location.is_in_other_cluster(&service.location),
        })
    }

    pub fn action(&self, number: u32) -> Option<&Action> {
        self.actions.get(number.checked_sub(1)? as usize)
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.plans.last()
    }

    /// The plan that proposed an action, unless a person did.
    pub fn plan_of(&self, action: &Action) -> Option<&Plan> {
        self.plans.iter().find(|plan| Some(plan.version) == action.plan_version())
    }

    /// The slot that an item replaces.
    pub fn slot_for(&self, item: &EvidenceItem) -> Option<&EvidenceSlot> {
        self.evidence.iter().find(|slot| {
            (slot.kind, &slot.source, &slot.subject) == (item.kind, &item.source, &item.subject)
        })
    }

    pub fn lead_alert(&self) -> Option<&Alert> {
        Some(&self.alerts.get(self.lead.as_deref()?)?.alert)
    }

    pub fn severity(&self) -> Severity {
        let alerted = || self.lead_alert().map(|alert| alert.severity);
        self.corrections.severity.or_else(alerted).unwrap_or(Severity::Info)
    }

    pub fn title(&self) -> SafeText {
        match (
            self.corrections.title.as_ref().or(self.lead_alert().map(Alert::title)),
            self.opening,
        ) {
            (Some(title), _) if !title.is_empty() => title.clone(),
            (_, Opening::Manual) if !self.erased => self
                .notes
                .first()
                .map_or_else(|| "opened by hand".into(), |note| note.text.one_line(200).into()),
            (_, Opening::Files) => "opened from files".into(),
            _ if self.erased => "content erased".into(),
            _ => self.service.clone(),
        }
    }

    /// The first link to a runbook that its alerts give, the lead's before the others'.
    pub fn runbook_url(&self) -> Option<&SafeText> {
        let mut alerts = self
            .lead_alert()
            .into_iter()
            .chain(self.alerts.values().take(100).map(|one| &one.alert));
        alerts.find_map(|alert| {
            ["runbook_url", "runbook"]
                .into_iter()
                .find_map(|name| alert.content.annotations.get(name))
        })
    }

    /// When the trouble began, as far as the alerts know.
    pub fn started_at(&self) -> Timestamp {
        self.first_start.map_or(self.opened_at, |start| start.min(self.opened_at))
    }

    pub fn has_action(&self, state: ActionState) -> bool {
        self.actions.iter().any(|action| action.state == state)
    }

    pub fn last_verdict(&self) -> Option<Verdict> {
        let own = self.actions.iter().filter(|action| action.moved_to.is_none());
        let verifications = own.filter_map(|action| action.verification.as_ref());
        let recovered = |one: &Verification| one.verdict == Verdict::Recovered;
        // A person may say that an earlier action fixed it, which leaves no doubt.
        verifications
            .max_by_key(|one| (recovered(one) && one.watch_until.is_none(), one.at))
            .map(|last| last.verdict)
    }

    pub fn phase(&self) -> Phase {
        if self.has_action(ActionState::Unknown) {
            Phase::OutcomeUnknown
        } else if self.has_action(ActionState::Running) || self.has_action(ActionState::Approved) {
            Phase::Running
        } else if self.actions.iter().any(Action::is_verifying) {
            Phase::Verifying
        } else if self.actions.iter().any(|a| a.state == ActionState::Pending && a.is_fix()) {
            Phase::Decide
        } else if self.may_have_relapsed()
            || (self.plan_wanted.is_some() && self.gather_wanted.is_some())
        {
            Phase::Gathering
        } else if self.plan_wanted.is_some() {
            Phase::Planning
        } else if self.last_verdict() == Some(Verdict::Recovered) {
            Phase::Recovered
        } else if self.has_action(ActionState::Pending) {
            Phase::Decide
        } else if self.is_open() {
            Phase::Watching
        } else {
            Phase::Closed
        }
    }

    pub fn summary(&self) -> Summary {
        Summary {
            id: self.id,
            service: self.service.clone(),
            namespace: self.location.namespace.clone(),
            cluster: self.location.cluster.clone(),
            status: self.status,
            phase: self.phase(),
            severity: self.severity(),
            title: self.title().cut(200),
            alerts: self.alerts.len(),
            firing: self.firing,
            pending: self.actions.iter().filter(|a| a.state == ActionState::Pending).count(),
            owner: self.owner.clone(),
            opened_at: self.opened_at,
            updated_at: self.updated_at,
            resolved_at: self.resolved_at,
            merged_into: self.merged_into,
            erased: self.erased,
            flapping: self.is_flapping,
        }
    }
}

impl Phase {
    /// For people, to whom "watching" would say that a fix is in.
    pub fn word(self, firing: usize, is_flapping: bool) -> String {
        match (self, firing) {
            (Self::Watching, _) if is_flapping => "flapping".into(),
            _ if is_flapping => format!("{self}, flapping"),
            (Self::Watching, 0) => "open".into(),
            (Self::Watching, _) => "firing".into(),
            _ => self.to_string(),
        }
    }
}

impl Summary {
    pub fn service_id(&self) -> ServiceId {
        let location =
            Location { cluster: self.cluster.clone(), namespace: self.namespace.clone() };
        ServiceId { name: self.service.clone(), location }
    }
}
