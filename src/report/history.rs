//! An incident's records with the evidence that a report needs, and the questions asked of both.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::diagnosis::{Diagnosis, Finding};
use crate::incident::{
    Action, Alert, Attachment, Event, Evidence, EvidenceKind, EvidenceSlot, Incident, Plan, Record,
    Verdict,
};
use crate::text::SafeText;

const MAX_EARLY_RANKINGS: usize = 20;

pub struct History {
    pub incident: Incident,
    pub(super) records: Vec<Record>,
    /// By the event that it is attached to.
    evidence: BTreeMap<u64, Evidence>,
}

impl History {
    /// `None` unless the records begin with an incident's first.
    pub fn new(mut records: Vec<Record>) -> Option<Self> {
        let incident = Incident::replay(&records)?;
        records.retain(|record| incident.owns(record.seq));
        Some(Self { incident, records, evidence: BTreeMap::new() })
    }

    /// The events whose attachments a postmortem shows. The many refreshes between are not needed.
    pub fn wanted(&self) -> BTreeSet<u64> {
        let shown = self.decisive_slots().filter_map(|slot| slot.seq);
        let curves = self.versions_of(EvidenceKind::Metrics);
        shown.chain(curves).chain(self.wanted_for_times()).collect()
    }

    /// The events whose attachments `Times` reads.
    pub fn wanted_for_times(&self) -> BTreeSet<u64> {
        let named = self.rankings_that_name_the_cause().filter_map(|slot| slot.seq);
        self.versions_of(EvidenceKind::Suspects).chain(named).collect()
    }

    /// Where the cause lay: as a person stated it, or else as the decisive plan had it.
    pub fn service_at_fault(&self) -> Option<&SafeText> {
        match &self.incident.corrections.cause {
            Some(stated) => stated.service.as_ref(),
            None => self.decisive_plan()?.content.hypotheses.first()?.service.as_ref(),
        }
    }

    /// When a ranking first put that service on top.
    pub(super) fn first_suspected_at(&self) -> Option<Timestamp> {
        let blames = |slot: &&EvidenceSlot| {
            let culprit = self.rankings(slot.seq.into_iter()).find_map(Diagnosis::culprit);
            culprit.is_some_and(|suspect| Some(&suspect.service) == self.service_at_fault())
        };
        self.rankings_that_name_the_cause().find(blames).map(|slot| slot.at)
    }

    /// A ranking is loaded only if its headline has the name, since a long incident has thousands.
    fn rankings_that_name_the_cause(&self) -> impl Iterator<Item = &EvidenceSlot> {
        let service = self.service_at_fault();
        let names = move |slot: &&EvidenceSlot| {
            slot.kind == EvidenceKind::Suspects
                && service.is_some_and(|name| slot.content.headline.contains(name.as_str()))
        };
        self.slots().filter(names).take(MAX_EARLY_RANKINGS)
    }

    pub fn attach(&mut self, seq: u64, attachment: Option<Attachment>) {
        if let Some(Attachment::Evidence(evidence)) = attachment {
            self.evidence.insert(seq, *evidence);
        }
    }

    /// The last fix that was verified and held.
    pub fn working_fix(&self) -> Option<&Action> {
        self.working_fixes().last()
    }

    /// Several when a fix took more than one step.
    pub(super) fn working_fixes(&self) -> impl Iterator<Item = &Action> {
        self.actions().filter(|action| action.verdict() == Some(Verdict::Recovered))
    }

    /// Without those that were meant for another fault.
    pub(super) fn actions(&self) -> impl Iterator<Item = &Action> {
        self.incident.actions.iter().filter(|action| action.moved_to.is_none())
    }

    /// The plan that proposed the fix that worked.
    pub fn working_plan(&self) -> Option<&Plan> {
        self.incident.plan_of(self.working_fix()?)
    }

    /// The plan that a report takes the cause from: the one that worked, else the last to name one.
    pub(super) fn decisive_plan(&self) -> Option<&Plan> {
        let plans = &self.incident.plans;
        let names_cause = || plans.iter().rfind(|plan| !plan.content.hypotheses.is_empty());
        self.working_plan().or_else(names_cause).or(plans.last())
    }

    /// Each source's answer as the decisive plan saw it, or else its first. The last ones would
    /// show a service that has recovered.
    pub(super) fn decisive_slots(&self) -> impl Iterator<Item = &EvidenceSlot> {
        let plan = self.decisive_plan();
        self.latest_slots().map(move |latest| {
            let seen = plan.and_then(|plan| plan.evidence.get(&latest.id));
            let wanted = |seq: u64| seen.is_none_or(|seen| *seen == seq);
            let mut slots = self.slots().filter(|slot| slot.id == latest.id);
            slots.find(|slot| slot.seq.is_some_and(wanted)).unwrap_or(latest)
        })
    }

    /// A source's first answer, those that plans saw, and its last, in order.
    pub(super) fn versions(&self, latest: &EvidenceSlot) -> BTreeSet<u64> {
        let first = self.slots().filter(|slot| slot.id == latest.id).find_map(|slot| slot.seq);
        let seen = self.incident.plans.iter().filter_map(|plan| plan.evidence.get(&latest.id));
        seen.copied().chain(first).chain(latest.seq).collect()
    }

    pub(super) fn evidence(&self, seq: u64) -> Option<&Evidence> {
        self.evidence.get(&seq)
    }

    /// The first ranking that blames what the decisive plan's did. The very first has seen only
    /// moments of the fault, and later ones take the fault for their baseline.
    pub(super) fn diagnosis(&self) -> Option<&Diagnosis> {
        let decisive = self.rankings(self.decisive_slots().filter_map(|slot| slot.seq)).next();
        let blamed = decisive.and_then(Diagnosis::culprit).map(|suspect| &suspect.service);
        self.rankings(self.versions_of(EvidenceKind::Suspects)).min_by_key(|ranking| {
            let service = ranking.culprit().map(|suspect| &suspect.service);
            (service.is_none(), service != blamed)
        })
    }

    /// As the decisive plan saw them.
    pub(super) fn findings(&self) -> &[Finding] {
        let decisive = self.rankings(self.decisive_slots().filter_map(|slot| slot.seq)).next();
        decisive.map_or(&[], |ranking| &ranking.findings)
    }

    /// From the first ranking that blamed anything.
    pub(super) fn onset(&self) -> Option<Timestamp> {
        let mut rankings = self.rankings(self.versions_of(EvidenceKind::Suspects));
        rankings.find(|ranking| ranking.culprit().is_some())?.onset
    }

    /// Every firing of the alerts that the incident still has. Its state keeps only the last.
    pub(super) fn firings(&self) -> impl Iterator<Item = &Alert> {
        let fired = self.records.iter().flat_map(|record| match &record.event {
            Event::AlertsFired { alerts } => alerts.as_slice(),
            _ => &[],
        });
        fired.filter(|alert| self.incident.alerts.contains_key(alert.fingerprint.as_str()))
    }

    /// `None` without alerts. A sender's clock may be ahead, so it is never after the opening.
    pub(super) fn alerted_at(&self) -> Option<Timestamp> {
        Some(self.firings().map(|alert| alert.started_at).min()?.min(self.incident.opened_at))
    }

    fn rankings(&self, events: impl Iterator<Item = u64>) -> impl Iterator<Item = &Diagnosis> {
        events.filter_map(|seq| match self.evidence(seq)? {
            Evidence::Suspects(diagnosis) => Some(diagnosis),
            _ => None,
        })
    }

    fn versions_of(&self, kind: EvidenceKind) -> impl Iterator<Item = u64> {
        let slots = self.latest_slots().filter(move |slot| slot.kind == kind);
        slots.flat_map(|slot| self.versions(slot))
    }

    pub(super) fn latest_slots(&self) -> impl Iterator<Item = &EvidenceSlot> {
        let is_own = |slot: &&EvidenceSlot| {
            self.incident.separations.is_empty() || self.slots().any(|own| own.id == slot.id)
        };
        self.incident.evidence.iter().filter(is_own)
    }

    fn slots(&self) -> impl Iterator<Item = &EvidenceSlot> {
        self.records.iter().filter_map(|record| match &record.event {
            Event::EvidenceGathered { slot } => Some(slot),
            _ => None,
        })
    }
}
