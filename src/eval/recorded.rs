//! Trials from the journal: an incident as its first plan saw it, labelled by what worked.

use super::{Fix, Label, Trial};
use crate::incident::{Action, Attachment, Event, Incident, Record};
use crate::report::History;

impl Trial {
    /// `None` when the incident never had a plan, or was erased. Its evidence is still to attach.
    pub fn recorded(records: Vec<Record>) -> Option<Self> {
        let first_plan = records.iter().find_map(|record| match &record.event {
            Event::PlanProposed { plan } => Some(plan),
            _ => None,
        })?;
        let incident =
            Incident::replay(records.iter().take_while(|r| r.seq <= first_plan.based_on))?;
        let now = first_plan.at;
        let whole = History::new(records).filter(|whole| !whole.incident.erased)?;
        Some(Self {
            name: incident.id.to_string().into(),
            label: label(&whole),
            evidence: incident.evidence.iter().map(|slot| (slot.clone(), None)).collect(),
            incident,
            now,
            sources: None,
        })
    }

    /// The events that its evidence is attached to.
    pub fn wanted(&self) -> Vec<u64> {
        self.evidence.iter().filter_map(|(slot, _)| slot.seq).collect()
    }

    pub fn attach(&mut self, seq: u64, attachment: Option<Attachment>) {
        let slot = self.evidence.iter_mut().find(|(slot, _)| slot.seq == Some(seq));
        if let (Some((_, evidence)), Some(Attachment::Evidence(found))) = (slot, attachment) {
            *evidence = Some(*found);
        }
    }
}

/// Only a person or a verified fix says what was right. A fix vouches for the plan that proposed it.
fn label(history: &History) -> Label {
    let is_known = history.incident.corrections.cause.is_some() || history.working_plan().is_some();
    let fix = |fix: &Action| {
        let target = fix.allowance.as_ref().map(|allowance| allowance.target.clone());
        vec![Fix { tool: fix.call.tool.clone(), target }]
    };
    Label {
        services: history.service_at_fault().filter(|_| is_known).map(|one| vec![one.clone()]),
        fixes: history.working_fix().map(fix),
    }
}
