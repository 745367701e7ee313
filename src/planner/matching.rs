//! Which runbooks apply to an incident, in the order in which they get their turn.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::runbook::cited;
use super::{PlanInput, findings};
use crate::diagnosis::Finding;
use crate::evidence::logs::RateChange;
use crate::incident::{Alert, Claim};
use crate::knowledge::recipes::BUILT_IN;
use crate::knowledge::runbook::{Recipe, Runbook, Trigger};
use crate::service::ServiceId;
use crate::text::SafeText;

/// A runbook whose conditions hold.
pub struct Match<'a> {
    pub name: &'a SafeText,
    pub recipe: &'a Recipe,
    /// The one that triggered it.
    pub finding: Option<&'a Finding>,
    /// What its placeholders stand for.
    pub values: Value,
    pub citations: Vec<Claim>,
}

/// The team's runbooks, the most specific first.
pub fn own<'a>(input: &'a PlanInput, runbooks: &'a [Runbook]) -> Vec<Match<'a>> {
    let find = |runbook: &'a Runbook| match runbook.recipe.as_ref()?.when.needs_a_finding() {
        true => input.findings().iter().find_map(|one| Match::find(input, runbook, Some(one))),
        false => Match::find(input, runbook, None),
    };
    let mut matches = Vec::from_iter(runbooks.iter().filter_map(find));
    matches.sort_by_key(Match::rank);
    matches
}

/// The best recipe for each finding, the likeliest cause first.
pub fn built_in(input: &PlanInput) -> Vec<Match<'_>> {
    let best = |finding| {
        let matches = BUILT_IN.iter().filter_map(|one| Match::find(input, one, Some(finding)));
        matches.min_by_key(Match::rank)
    };
    findings::worth_acting_on(input).filter_map(best).collect()
}

impl<'a> Match<'a> {
    fn rank(&self) -> (Reverse<(i32, usize)>, &'a SafeText) {
        (Reverse((self.recipe.priority, self.recipe.when.conditions())), self.name)
    }

    fn find(input: &PlanInput, runbook: &'a Runbook, finding: Option<&'a Finding>) -> Option<Self> {
        let recipe = runbook.recipe.as_ref()?;
        let (incident, when) = (&input.incident, &recipe.when);
        let was_found =
            |check: &String| input.findings().iter().any(|one| one.check == check.as_str());
        if finding.is_some_and(|finding| !findings::triggers(finding, when))
            || when.without.iter().any(was_found)
        {
            return None;
        }
        let all = incident.alerts.values().map(|tracked| &tracked.alert);
        let alert = incident.lead_alert().into_iter().chain(all).find(|one| has_labels(one, when));
        if alert.is_none() && !when.labels.is_empty() {
            return None;
        }
        let subject = match (finding, alert) {
            (Some(finding), _) => findings::service_of(input, finding),
            (None, Some(alert)) => ServiceId::new(alert.service.clone(), &alert.location),
            (None, None) => ServiceId::new(incident.service.clone(), &incident.location),
        };
        let mut values = json!({
            "subject": subject,
            "service": alert.map_or(&incident.service, |alert| &alert.service),
            "labels": alert.map(|alert| &alert.content.labels),
            "incident": incident.id,
            "title": incident.title(),
            "environment": input.environment,
        });
        let mut citations = Vec::new();
        if let Some(finding) = finding {
            values["finding"] = findings::values(finding).into();
            values["findings"] = findings::values_of_service(input, finding);
            citations = findings::claims(input, finding);
        }
        if let Some(log) = &when.log {
            let (captures, claim) = find_in_logs(input, log)?;
            values["log"] = captures;
            citations.push(claim);
        }
        let suspect = input.suspect();
        if let Some(wanted) = &when.suspect {
            let blamed = suspect.as_ref().filter(|blamed| wanted.is_match(&blamed.service))?;
            citations.extend(blamed.reasons.iter().take(2).map(|why| cited(why, blamed.citation)));
        }
        if let Some(blamed) = suspect {
            values["suspect"] = json!(blamed.service);
        }
        Some(Self { name: &runbook.name, recipe, finding, values, citations })
    }
}

fn has_labels(alert: &Alert, when: &Trigger) -> bool {
    when.labels.iter().all(|(name, wanted)| {
        let implied = match name.as_str() {
            "service" => Some(&alert.service),
            "alertname" => Some(&alert.content.name),
            _ => None,
        };
        let Some(actual) = alert.content.labels.get(name.as_str()).or(implied) else {
            return false;
        };
        let choices = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
        choices.iter().any(|choice| match choice {
            Value::String(text) => *actual == text.as_str(),
            other => *actual == other.to_string().as_str(),
        })
    })
}

/// The groups of the first match by name and number, and a claim that quotes it.
fn find_in_logs(input: &PlanInput, wanted: &regex::Regex) -> Option<(Value, Claim)> {
    let mut patterns = input.log_patterns();
    patterns.retain(|(_, pattern)| pattern.change != Some(RateChange::Gone));
    patterns.into_iter().find_map(|(id, pattern)| {
        let found =
            wanted.captures(&pattern.example).or_else(|| wanted.captures(&pattern.template))?;
        let mut groups = serde_json::Map::new();
        for (index, name) in wanted.capture_names().enumerate() {
            let Some(group) = found.get(index) else { continue };
            let keys = [index.to_string()].into_iter().chain(name.map(String::from));
            groups.extend(keys.map(|key| (key, group.as_str().into())));
        }
        let times = crate::text::human::counted(pattern.count, "time");
        let claim = format!("\"{}\" was logged {times}", pattern.template.one_line(160));
        Some((groups.into(), cited(&claim, id)))
    })
}
