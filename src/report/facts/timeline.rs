//! The events that a reader needs, in order, with the changes and the onset that came before them.

use jiff::Timestamp;
use serde::Serialize;

use super::builder;
use crate::incident::{Event, Record, Verdict};
use crate::report::History;
use crate::text::SafeText;
use crate::text::human::counted;

const MAX_CHANGES: usize = 3;

#[derive(Debug, Serialize)]
pub struct TimelineEntry {
    pub at: Timestamp,
    /// `None` for what was read from the evidence.
    pub seq: Option<u64>,
    pub actor: Option<SafeText>,
    pub text: SafeText,
    /// The model that wrote part of the text.
    pub drafted_by: Option<SafeText>,
    pub landmark: Option<Landmark>,
}

/// A moment that charts mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Landmark {
    Change,
    Alert,
    Action { number: u32 },
    Recovery,
}

pub(super) fn entries(history: &History) -> Vec<TimelineEntry> {
    let told = Vec::from_iter(history.records.iter().filter(|record| is_told(&record.event)));
    let mut entries = from_evidence(history);
    // A storm is thousands of events that say the same.
    for run in told.chunk_by(|a, b| alerts_in(a).is_some() && alerts_in(b).is_some()) {
        if let [record] = run {
            entries.push(entry(history, record));
            continue;
        }
        for verb in ["fired", "resolved"] {
            let counts = run.iter().filter_map(|record| Some((*record, alerts_in(record)?)));
            let counts = Vec::from_iter(counts.filter(|(_, (kind, _))| *kind == verb));
            let (Some((first, _)), Some((last, _))) = (counts.first(), counts.last()) else {
                continue;
            };
            let mut entry = entry(history, first);
            if first.seq != last.seq {
                let alerts = counted(counts.iter().map(|(_, (_, n))| *n as u64).sum(), "alert");
                let until = last.at.strftime("%H:%M:%S");
                entry.text = format!("{alerts} {verb}, the last at {until}").into();
            }
            entries.push(entry);
        }
    }
    if let Some(first) = entries.iter().position(|entry| entry.landmark == Some(Landmark::Alert)) {
        let later = entries[first + 1..].iter_mut();
        later.for_each(|entry| _ = entry.landmark.take_if(|mark| *mark == Landmark::Alert));
    }
    entries.sort_by_key(|entry| entry.at);
    entries
}

fn alerts_in(record: &Record) -> Option<(&'static str, usize)> {
    match &record.event {
        Event::AlertsFired { alerts } => Some(("fired", alerts.len())),
        Event::AlertsResolved { fingerprints } => Some(("resolved", fingerprints.len())),
        _ => None,
    }
}

/// Replay has the rest.
fn is_told(event: &Event) -> bool {
    match event {
        Event::ModelCalled { call } => call.content.is_some(),
        _ => !matches!(
            event,
            Event::AlertsListed { .. }
                | Event::AlertsRepeated { .. }
                | Event::EvidenceGathered { .. }
                | Event::GatheringFinished { .. }
                | Event::ActionOffered { .. }
                | Event::ActionSuperseded { .. }
                | Event::ReviewOpened { .. }
        ),
    }
}

fn entry(history: &History, record: &Record) -> TimelineEntry {
    let text = match &record.event {
        // Arguments, digests and results stand with the actions.
        Event::ActionProposed { number, call, .. } => format!("proposed #{number} {}", call.tool),
        Event::ActionEdited { number, .. } => format!("edited #{number}"),
        Event::ActionApproved { number, unattended, .. } => {
            format!("approved #{number}{}", if *unattended { " by rule, unattended" } else { "" })
        }
        Event::ExecutionFinished { number, outcome, .. } => format!("#{number} {outcome}"),
        other => other.describe().to_string(),
    };
    let landmark = match record.event {
        Event::AlertsFired { .. } => Some(Landmark::Alert),
        Event::ExecutionStarted { number, .. } => {
            let action = history.incident.action(number);
            action.filter(|action| action.is_fix()).map(|_| Landmark::Action { number })
        }
        Event::ActionVerified { verdict: Verdict::Recovered, .. } => Some(Landmark::Recovery),
        _ => None,
    };
    TimelineEntry {
        at: record.at,
        seq: Some(record.seq),
        actor: Some(record.actor.clone()),
        text: text.into(),
        drafted_by: drafted_by(history, record),
        landmark,
    }
}

fn drafted_by(history: &History, record: &Record) -> Option<SafeText> {
    match &record.event {
        Event::PlanProposed { plan } => builder(plan),
        Event::QuestionAnswered { question, .. } => {
            let between =
                history.records.iter().filter(|r| (*question..record.seq).contains(&r.seq));
            between.rev().find_map(|record| match &record.event {
                Event::ModelCalled { call } => Some(call.model.clone()),
                _ => None,
            })
        }
        _ => None,
    }
}

fn from_evidence(history: &History) -> Vec<TimelineEntry> {
    let Some(diagnosis) = history.diagnosis() else { return Vec::new() };
    let found = |at, text, landmark| TimelineEntry {
        at,
        seq: None,
        actor: None,
        text,
        drafted_by: None,
        landmark,
    };
    let changes = diagnosis.changes.iter().take(MAX_CHANGES).map(|tied| {
        found(tied.change.at, tied.text.clone(), tied.is_candidate.then_some(Landmark::Change))
    });
    let onset = history.onset().map(|at| found(at, "the telemetry began to change".into(), None));
    changes.chain(onset).collect()
}
