//! A closed incident as it is remembered: how it looked, what was done, and whether that worked.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::passage::Passage;
use crate::evidence::logs::{Level, LogPattern, RateChange};
use crate::incident::{Action, ActionState, Call, Evidence, Incident, IncidentId, Verdict};
use crate::text::{SafeText, human};

const MAX_ERRORS: usize = 5;

/// How an incident shows itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptoms {
    pub service: SafeText,
    pub alert: SafeText,
    pub title: SafeText,
    /// Templates of the log patterns that came with the incident.
    pub errors: Vec<SafeText>,
    /// The check of the first finding.
    #[serde(default)]
    pub check: Option<SafeText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precedent {
    pub id: IncidentId,
    pub closed_at: Timestamp,
    pub symptoms: Symptoms,
    pub attempts: Vec<PastAttempt>,
    /// What a person said fixed it, where that was no action.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside_fix: Option<SafeText>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PastAttempt {
    pub call: Call,
    /// The end of a sentence, such as `held for 11m`.
    pub outcome: SafeText,
    pub fixed_it: bool,
}

impl Symptoms {
    pub fn of<'a>(incident: &Incident, evidence: impl Iterator<Item = &'a Evidence>) -> Self {
        let mut patterns: Vec<&LogPattern> = Vec::new();
        // The last evidence of a closed incident shows it recovered, but its plans tell what it was.
        let planned = incident.plans.iter().rev().find_map(|plan| plan.content.finding.as_ref());
        let mut check = planned.map(|finding| finding.check.clone());
        for evidence in evidence {
            if let Evidence::Logs(summary) = evidence {
                patterns.extend(summary.patterns.iter().filter(|pattern| is_symptom(pattern)));
            } else if let Evidence::Suspects(diagnosis) = evidence {
                check = diagnosis.findings.first().map(|finding| finding.check.clone());
            }
        }
        // A person has said what it was, so what a check found may be wrong.
        check.take_if(|_| incident.corrections.cause.is_some());
        patterns.sort_by_key(|pattern| std::cmp::Reverse((pattern.level, pattern.count)));
        let mut seen = BTreeSet::new();
        let templates = patterns.iter().map(|pattern| pattern.template.one_line(160).into());
        let distinct = templates.filter(|template: &SafeText| seen.insert(template.clone()));
        let alert = incident.lead_alert().map(|alert| alert.content.name.cut(100));
        Self {
            service: incident.service.clone(),
            alert: alert.unwrap_or_default(),
            title: incident.title().one_line(160).into(),
            errors: distinct.take(MAX_ERRORS).collect(),
            check,
        }
    }

    pub fn text(&self) -> String {
        let errors = self.errors.iter().map(|error| format!("\n{error}"));
        format!("{} {} {}{}", self.service, self.alert, self.title, errors.collect::<String>())
    }

    /// The same alert on the same service, with mostly the same errors.
    pub fn is_recurrence_of(&self, earlier: &Self) -> bool {
        let shared = self.errors.iter().filter(|error| earlier.errors.contains(error)).count();
        let max = self.errors.len().max(earlier.errors.len());
        (&self.service, &self.alert) == (&earlier.service, &earlier.alert)
            && (shared * 2 > max || (max == 0 && !self.alert.is_empty()))
    }
}

/// An error that ran at the same rate before the incident says nothing about it.
pub(super) fn is_symptom(pattern: &LogPattern) -> bool {
    let is_background = pattern.baseline_count.is_some_and(|count| count > 0);
    match pattern.change {
        Some(RateChange::New | RateChange::Surging) => pattern.level >= Some(Level::Warn),
        Some(RateChange::Gone) => false,
        None => pattern.level >= Some(Level::Error) && !is_background,
    }
}

impl Precedent {
    /// `None` for an incident that is open, merged or erased.
    pub fn passage(incident: &Incident, evidence: &[Evidence]) -> Option<Passage> {
        let is_kept = !incident.is_open() && incident.merged_into.is_none() && !incident.erased;
        let precedent = Self {
            id: incident.id,
            closed_at: incident.resolved_at.filter(|_| is_kept)?,
            symptoms: Symptoms::of(incident, evidence.iter()),
            attempts: incident.actions.iter().filter_map(PastAttempt::of).collect(),
            outside_fix: incident
                .corrections
                .outside_fix
                .as_ref()
                .map(|fix| fix.text.one_line(300).into()),
        };
        let Symptoms { service, alert, title, errors, .. } = &precedent.symptoms;
        let mut plans = incident.plans.iter().rev();
        let cause = plans.find_map(|plan| plan.content.hypotheses.first());
        let cause = cause.map(|likeliest| format!("Suspected: {}", likeliest.cause.one_line(300)));
        let stated = incident
            .corrections
            .cause
            .as_ref()
            .map(|stated| format!("Cause: {}", stated.text.one_line(300)));
        let outside = precedent.outside_fix.iter().map(|fix| format!("Fixed by hand: {fix}"));
        let notes = incident.notes.iter().rev().take(5);
        let lines = (errors.iter().map(ToString::to_string))
            .chain(stated.or(cause))
            .chain(outside)
            .chain(precedent.attempts.iter().take(8).map(PastAttempt::with_arguments))
            .chain(notes.map(|note| format!("Note: {}", note.text.one_line(300))));
        Some(Passage {
            source: incident.id.to_string().into(),
            title: format!("{service} {alert}: {title}").into(),
            text: lines.collect::<Vec<_>>().join("\n").into(),
            precedent: Some(precedent),
        })
    }

    /// `like INC-12, 9d ago: shop.restart held for 11m; shop.rollback fixed it`
    pub fn line(&self, now: Timestamp) -> String {
        let attempts = self.attempts.iter().map(|a| format!("{} {}", a.call.tool, a.outcome));
        let outside = self.outside_fix.iter().map(|fix| format!("fixed by hand: {fix}"));
        let story = attempts.chain(outside).collect::<Vec<_>>().join("; ");
        let story = if story.is_empty() { "it ended with no action" } else { &story };
        format!("like {}, {} ago: {story}", self.id, human::age(now.duration_since(self.closed_at)))
    }

    pub fn fix(&self) -> Option<&Call> {
        self.attempts.iter().rfind(|attempt| attempt.fixed_it).map(|attempt| &attempt.call)
    }
}

impl PastAttempt {
    fn of(action: &Action) -> Option<Self> {
        let verdict = action.verification.as_ref().map(|verification| verification.verdict);
        let outcome =
            outcome(action).filter(|_| action.is_fix() && action.moved_to.is_none())?.into();
        Some(Self {
            call: action.call.clone(),
            outcome,
            fixed_it: verdict == Some(Verdict::Recovered),
        })
    }

    fn with_arguments(&self) -> String {
        let arguments = SafeText::from(serde_json::Value::from(self.call.args.clone()).to_string());
        format!("{} {} {}", self.call.tool, arguments.cut(160), self.outcome)
    }
}

/// What became of an action that a person decided on.
pub fn outcome(action: &Action) -> Option<String> {
    let Some(verification) = &action.verification else {
        return match (action.state, &action.state_reason) {
            (ActionState::Rejected, Some(why)) => {
                Some(format!("was rejected ({})", why.one_line(200)))
            }
            (ActionState::Rejected, None) => Some("was rejected".into()),
            (ActionState::Failed, _) => Some("failed".into()),
            (ActionState::Succeeded, _) => Some("ran".into()),
            (ActionState::Unknown, _) => Some("may or may not have run".into()),
            _ => None,
        };
    };
    Some(match verification.verdict {
        Verdict::Recovered => "fixed it".into(),
        Verdict::NotRecovered => "did not help".into(),
        Verdict::Inconclusive => "ran, with no proof that it helped".into(),
        Verdict::Regressed => {
            let held = verification.at.duration_since(action.finished_at()?);
            format!("held for only {}", human::age(held))
        }
    })
}
