//! What a planner is given, and how it reports while it works.

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::diagnosis::Confidence;
use crate::diagnosis::{Diagnosis, Finding};
use crate::evidence::logs::LogPattern;
use crate::incident::{
    Arguments, Call, Evidence, EvidenceId, EvidenceItem, EvidenceSlot, Exchange, Incident,
    ModelCall, SlotText, ToolDefinition,
};
use crate::json_schema::{Formats, Validator};
use crate::knowledge::precedent::Symptoms;
use crate::policy::{Policy, Rule, Scope};
use crate::text::SafeText;

#[derive(Clone, Debug)]
pub struct PlanInput {
    /// With its notes, rejections, edits and verdicts.
    pub incident: Incident,
    pub evidence: Vec<(EvidenceSlot, Option<Evidence>)>,
    /// Only those that policy allows for this incident.
    pub tools: Vec<OfferedTool>,
    pub environment: SafeText,
    /// A person agreed to the default model, which the config does not name.
    pub model_allowed: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug)]
pub struct OfferedTool {
    pub definition: ToolDefinition,
    pub rule: Rule,
}

impl OfferedTool {
    /// Each tool once for every rule that covers the incident.
    pub fn all(definitions: &[ToolDefinition], policy: &Policy, scope: Scope<'_>) -> Vec<Self> {
        let mut tools = Vec::new();
        for definition in definitions {
            let rules = policy.rules_covering(&definition.name, scope).unwrap_or_default();
            let offered = |rule: &Rule| Self { definition: definition.clone(), rule: rule.clone() };
            tools.extend(rules.into_iter().map(offered));
        }
        tools
    }
}

/// A planner's only way to the screen and the journal. It offers no way to act.
pub trait PlannerHost: Send + Sync {
    /// What the planner is doing, or the whole of an answer so far.
    fn progress(&self, text: SafeText);
    fn record_call(&self, call: ModelCall, exchange: Exchange) -> BoxFuture<'_, ()>;
    /// Gives the id under which it can be cited, unless it could not be stored.
    fn record_evidence(&self, item: EvidenceItem) -> BoxFuture<'_, Option<EvidenceId>>;

    /// The reads that a model may ask for.
    fn functions(&self) -> Vec<ToolDefinition> {
        Vec::new()
    }

    /// One of those, as text of at most `bytes`.
    fn read<'a>(
        &'a self,
        name: &'a str,
        _: &'a Arguments,
        _bytes: usize,
    ) -> BoxFuture<'a, Result<String, String>> {
        Box::pin(async move { Err(format!("there is no function {name}")) })
    }
}

pub(super) struct Argument<'a> {
    pub name: &'a str,
    /// The tool's own schema, narrowed by the rule.
    pub schema: Value,
    pub is_required: bool,
}

impl OfferedTool {
    /// The arguments that the rule lists. Any other would be refused.
    pub(super) fn arguments(&self) -> impl Iterator<Item = Argument<'_>> {
        let own = &self.definition.input_schema;
        let sql = self.rule.sql.iter().filter(|sql| !self.rule.args.contains_key(&sql.argument));
        let sql = sql.map(|sql| Argument {
            name: &sql.argument,
            schema: json!({"type": "string"}),
            is_required: true,
        });
        let listed = self.rule.args.iter().map(|(name, constraint)| {
            let mut schema = own["properties"][name].as_object().cloned().unwrap_or_default();
            let limits = json!(constraint).as_object().cloned().unwrap_or_default();
            // A bound implies "number", which says less than the tool's "integer".
            let has_type = schema.contains_key("type");
            schema.extend(limits.into_iter().filter(|(keyword, _)| keyword != "type" || !has_type));
            let tool_requires =
                own["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let rule_requires = !constraint.allows_anything() && !self.rule.optional.contains(name);
            Argument { name, schema: schema.into(), is_required: tool_requires || rule_requires }
        });
        listed.chain(sql)
    }

    /// Whether the rule and the tool's own schema both accept the arguments.
    pub(super) fn takes(&self, call: &Call) -> bool {
        let schema = Validator::new(&self.definition.input_schema, Formats::ByDraft);
        self.rule.check_arguments(call).is_ok()
            && schema.is_ok_and(|schema| schema.check(&call.args.clone().into()).is_ok())
    }

    /// Labels and log captures are text, even where the tool wants a number.
    pub(super) fn type_numbers(&self, arguments: &mut Arguments) {
        for (name, value) in arguments {
            let wanted = &self.definition.input_schema["properties"][name]["type"];
            let mut wanted =
                wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice).iter();
            if wanted.clone().any(|kind| kind == "integer" || kind == "number")
                && wanted.all(|kind| kind != "string")
                && let Some(number) = value.as_str().and_then(|text| text.parse().ok())
            {
                *value = Value::Number(number);
            }
        }
    }
}

impl PlanInput {
    pub(super) fn rule_for(&self, tool: &SafeText) -> Option<&Rule> {
        self.tools.iter().map(|offered| &offered.rule).find(|rule| rule.tool == *tool)
    }

    /// Whether a call on this tool is meant to end the incident, unlike a ticket.
    pub(super) fn is_fix(&self, tool: &SafeText) -> bool {
        self.rule_for(tool).is_none_or(|rule| rule.verify)
    }

    /// Every log pattern, those of the incident's own service first.
    pub(super) fn log_patterns(&self) -> Vec<(EvidenceId, &LogPattern)> {
        let mut evidence: Vec<_> = self.evidence.iter().collect();
        evidence.sort_by_key(|(slot, _)| slot.subject != self.incident.service);
        let mut patterns = Vec::new();
        for (slot, evidence) in evidence {
            if let Some(Evidence::Logs(summary)) = evidence {
                patterns.extend(summary.patterns.iter().map(|pattern| (slot.id, pattern)));
            }
        }
        patterns
    }

    pub(super) fn diagnosis(&self) -> Option<(EvidenceId, &Diagnosis)> {
        self.evidence.iter().find_map(|(slot, evidence)| {
            let Some(Evidence::Suspects(diagnosis)) = evidence else { return None };
            Some((slot.id, diagnosis))
        })
    }

    pub(super) fn findings(&self) -> &[Finding] {
        self.diagnosis().map_or(&[], |(_, diagnosis)| &diagnosis.findings)
    }

    /// The service that the ranking blames, if it blames one.
    pub(super) fn suspect(&self) -> Option<Blamed> {
        let (citation, diagnosis) = self.diagnosis()?;
        let suspect = diagnosis.culprit()?;
        let reasons = suspect.reasons.iter().map(|reason| reason.text.clone()).collect();
        let confidence = diagnosis.confidence.unwrap_or_default();
        Some(Blamed { service: suspect.service.clone(), reasons, confidence, citation })
    }

    /// The id that the engine gives this finding: an earlier one's that it replaces, or the next.
    pub fn id_for(&self, item: &EvidenceItem) -> EvidenceId {
        let mut slots = self.evidence.iter().map(|(slot, _)| slot);
        let next = slots.clone().map(|slot| slot.id.0).max().unwrap_or(0) + 1;
        let replaced = slots.find(|slot| {
            (slot.kind, &slot.source, &slot.subject) == (item.kind, &item.source, &item.subject)
        });
        replaced.map_or(EvidenceId(next), |slot| slot.id)
    }

    pub fn add(&mut self, id: EvidenceId, item: EvidenceItem) {
        let EvidenceItem { kind, source, subject, query, evidence, problem, took_ms, .. } = item;
        let headline = evidence.as_ref().map(Evidence::headline).unwrap_or_default();
        let content = SlotText { digest: String::new(), headline, query, problem };
        let slot =
            EvidenceSlot { id, kind, source, subject, seq: None, at: self.now, took_ms, content };
        self.evidence.retain(|(known, _)| known.id != id);
        self.evidence.push((slot, evidence));
    }

    pub(super) fn symptoms(&self) -> Symptoms {
        Symptoms::of(&self.incident, self.evidence.iter().filter_map(|(_, found)| found.as_ref()))
    }
}

pub(super) struct Blamed {
    pub service: SafeText,
    pub reasons: Vec<SafeText>,
    pub confidence: Confidence,
    pub citation: EvidenceId,
}
