//! Checks one call against the rules and against its tool's own schema.

use serde_json::Value;

use super::{Policy, Rule};
use crate::incident::{
    AlertLabels, Allowance, Call, Evidence, EvidenceKind, EvidenceSlot, Incident, Opening,
    ToolDefinition,
};
use crate::json_schema::{Formats, Validator};
use crate::service::ServiceId;
use crate::text::{REDACTED, SafeText, is_hidden, template};

/// An action's events must stay small, and a person must be able to read all of it.
const MAX_ARGUMENT_BYTES: usize = 8 * 1024;

/// What rules may ask about an incident.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub incident: &'a Incident,
    /// The template and an example of each log pattern in its evidence.
    pub log_lines: &'a [SafeText],
}

impl Scope<'_> {
    /// A neighbour's logs are context, and must not widen what may run here.
    pub fn reads(incident: &Incident, slot: &EvidenceSlot) -> bool {
        slot.kind == EvidenceKind::Logs
            && (incident.service_names().contains(&slot.subject)
                || incident.opening == Opening::Files)
    }

    pub fn lines_of(evidence: Evidence) -> Vec<SafeText> {
        let Evidence::Logs(logs) = evidence else { return Vec::new() };
        logs.patterns.into_iter().flat_map(|pattern| [pattern.template, pattern.example]).collect()
    }
}

impl Policy {
    /// The first rule that allows the call, or why none does.
    pub fn rule_for(&self, call: &Call, scope: Scope<'_>) -> Result<&Rule, String> {
        let mut rules = self.rules_covering(&call.tool, scope)?.into_iter();
        self.check_text(call)?;
        let mut objections = Vec::new();
        let allows =
            |rule: &&Rule| rule.check_arguments(call).map_err(|o| objections.push(o)).is_ok();
        rules.find(allows).ok_or_else(|| objections.join("; "))
    }

    /// The rule behind an allowance, unless it has changed since.
    pub fn rule_of(&self, allowance: &Allowance) -> Option<&Rule> {
        self.rules
            .iter()
            .find(|rule| *rule.name() == allowance.rule && rule.digest() == allowance.rule_digest)
    }

    /// The whole check. `tool` is the server's definition, or why there is none.
    pub fn check(
        &self,
        call: &Call,
        scope: Scope<'_>,
        tool: Result<&ToolDefinition, &SafeText>,
    ) -> Result<(&Rule, Allowance), String> {
        let rule = self.rule_for(call, scope)?;
        let tool = tool.map_err(ToString::to_string)?;
        let schema = Validator::new(&tool.input_schema, Formats::ByDraft)
            .map_err(|error| format!("the schema of {} cannot be used: {error}", call.tool))?;
        schema
            .check(&Value::from(call.args.clone()))
            .map_err(|violation| format!("{} would refuse it: {violation}", call.tool))?;
        Ok((rule, rule.allowance(call)?))
    }

    /// The rules for a tool that cover this incident, or why there are none.
    pub fn rules_covering(&self, tool: &str, scope: Scope<'_>) -> Result<Vec<&Rule>, String> {
        let named = || self.rules.iter().filter(|rule| rule.tool == tool);
        let covering: Vec<_> = named().filter(|rule| rule.out_of_scope(scope).is_none()).collect();
        match named().find_map(|rule| rule.out_of_scope(scope)) {
            _ if !covering.is_empty() => Ok(covering),
            Some(reason) => {
                Err(format!("the rule for {tool} does not cover this incident: {reason}"))
            }
            None => Err(format!("{tool} is not on the allow-list")),
        }
    }

    /// Arguments are never silently changed, so what cannot be shown or stored is refused.
    pub fn check_text(&self, call: &Call) -> Result<(), String> {
        let size = serde_json::to_vec(&call.args).map_or(usize::MAX, |json| json.len());
        if size > MAX_ARGUMENT_BYTES {
            return Err(format!(
                "the arguments take {size} bytes; the limit is {MAX_ARGUMENT_BYTES}"
            ));
        }
        call.args.iter().try_for_each(|(name, value)| self.check_member(name, value))
    }

    fn check_member(&self, name: &str, value: &Value) -> Result<(), String> {
        let text = value.as_str().unwrap_or_default();
        if name.contains(is_hidden) || text.contains(is_hidden) {
            return Err(format!("{name} holds a control or invisible character; remove it"));
        } else if text.contains(REDACTED) {
            return Err(format!("{name} holds {REDACTED}, which is not the real value"));
        } else if self.redactor.finds_secret(name, text) || self.redactor.finds_secret("", name) {
            return Err(format!(
                "{name} looks like a secret; give secrets to the MCP server instead"
            ));
        }
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.check_member(name, item)),
            // A pair such as a variable's `name` and `value` is a secret only as a whole.
            Value::Object(_) if self.redactor.finds_secret("", &value.to_string()) => Err(format!(
                "{name} holds what looks like a secret; give secrets to the MCP server instead"
            )),
            Value::Object(members) => members.iter().try_for_each(|(n, v)| self.check_member(n, v)),
            _ => Ok(()),
        }
    }
}

impl Rule {
    /// With no person to look, one matching alert among others is not enough.
    pub fn covers_every_alert(&self, incident: &Incident) -> bool {
        labels_of(incident).all(|labels| self.when.matches_labels(&labels))
    }

    pub fn allowance(&self, call: &Call) -> Result<Allowance, String> {
        let target = match &self.target {
            Some(target) => template::fill_text(target, &call.args.clone().into())
                .map_err(|missing| format!("the rule's target cannot be named: {missing}"))?,
            None => self.tool.to_string(),
        };
        Ok(Allowance {
            rule: self.name().clone(),
            risk: self.risk,
            target: target.into(),
            approvals: self.approvals,
            approvers: self.approvers.clone(),
            cooldown: self.cooldown,
            timeout: self.timeout,
            is_fix: self.verify,
            rule_digest: self.digest(),
        })
    }

    fn out_of_scope(&self, Scope { incident, log_lines }: Scope<'_>) -> Option<String> {
        let Self { when, unless, .. } = self;
        let logged = |log: &regex::Regex| log_lines.iter().any(|line| log.is_match(line));
        // One matching alert is enough, but never for an incident that reaches into another place.
        let is_elsewhere = |service: &&ServiceId| {
            let mut parts = service.location.labels();
            parts.any(|(name, own)| when.labels.get(&name).is_some_and(|wanted| *wanted != own))
        };
        if !when.labels.is_empty() && !labels_of(incident).any(|l| when.matches_labels(&l)) {
            Some(format!("no alert has {}", describe(&when.labels)))
        } else if let Some(other) = incident.services.iter().find(is_elsewhere) {
            Some(format!("it includes {other}, and the rule is for {}", describe(&when.labels)))
        } else if !unless.labels.is_empty()
            && labels_of(incident).any(|l| unless.matches_labels(&l))
        {
            Some(format!("an alert has {}", describe(&unless.labels)))
        } else if let Some(log) = when.log.as_deref().filter(|log| !logged(log)) {
            Some(format!("no log line matches {log}"))
        } else if let Some(log) = unless.log.as_deref().filter(|log| logged(log)) {
            Some(format!("a log line matches {log}"))
        } else if unless.log.is_some() && log_lines.is_empty() {
            Some("unless.log cannot be ruled out without logs".into())
        } else {
            (incident.erased && !unless.is_empty()).then(|| "its content was erased".into())
        }
    }

    pub fn check_arguments(&self, call: &Call) -> Result<(), String> {
        let is_sql = |name: &String| self.sql.as_ref().is_some_and(|sql| sql.argument == *name);
        if let Some(name) = call.args.keys().find(|n| !self.args.contains_key(*n) && !is_sql(n)) {
            return Err(format!("the argument {name} is not listed in the rule"));
        }
        self.sql.iter().try_for_each(|sql| sql.check_among(&call.args))?;
        self.args.iter().try_for_each(|(name, constraint)| match call.args.get(name) {
            Some(value) => constraint.check(value).map_err(|error| format!("{name}: {error}")),
            None if constraint.allows_anything() || self.optional.contains(name) => Ok(()),
            // Left out, it would get the server's default, which the constraint never saw.
            None => Err(format!("the argument {name} is missing")),
        })
    }
}

/// Each alert's labels. An incident that a person opened has its service and location for labels.
fn labels_of(incident: &Incident) -> impl Iterator<Item = AlertLabels> {
    let by_hand = (incident.opening == Opening::Manual).then(|| {
        incident.location.labels().chain([("service".into(), incident.service.clone())]).collect()
    });
    incident.alerts.values().map(|tracked| tracked.alert.labels()).chain(by_hand)
}

fn describe(labels: &AlertLabels) -> String {
    labels.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" and ")
}
