//! What a finding gives a runbook: values for its placeholders, claims to cite, and a confidence.

use serde_json::{Map, Value, json};

use super::PlanInput;
use super::runbook::cited;
use crate::diagnosis::Confidence;
use crate::diagnosis::Finding;
use crate::diagnosis::kubernetes::{KubernetesCheck, Tier};
use crate::incident::Claim;
use crate::knowledge::runbook::Trigger;
use crate::service::ServiceId;

const MAX_FURTHER_CLAIMS: usize = 3;
/// Checks that show a change at the right time, and not that it did the harm.
const CIRCUMSTANTIAL: [&str; 2] = ["recent_release", "recent_flag"];

/// A symptom, or a flaw that many clusters live with.
fn is_weak(finding: &Finding) -> bool {
    let is_warning =
        |check: &KubernetesCheck| check.tier() == Tier::Warning && finding.check == check.id();
    finding.is_symptom || KubernetesCheck::ALL.iter().any(is_warning)
}

/// A weak finding would lead away from a cause, or from the service that the ranking blames.
pub fn worth_acting_on(input: &PlanInput) -> impl Iterator<Item = &Finding> {
    let suspect = input.suspect().map(|blamed| blamed.service);
    let has_cause = input.findings().iter().any(|finding| !is_weak(finding));
    input.findings().iter().filter(move |finding| {
        let is_elsewhere = suspect.as_ref().is_some_and(|service| *service != finding.service);
        !is_weak(finding) || !(has_cause || is_elsewhere)
    })
}

pub fn triggers(finding: &Finding, when: &Trigger) -> bool {
    let is_named = |check: &String| check == "*" || finding.check == check.as_str();
    (when.finding.is_empty() || when.finding.iter().any(is_named))
        && when.fields.iter().all(|name| finding.fields.contains_key(name.as_str()))
        && !(when.cause && finding.is_symptom)
}

/// What `{finding.NAME}` stands for.
pub fn values(finding: &Finding) -> Map<String, Value> {
    let Finding { check, service, object, summary, fix, fields, .. } = finding;
    let mut values: Map<_, _> =
        fields.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
    let sentences = [("summary", summary), ("fix", fix)];
    values.extend(sentences.map(|(name, text)| (name.into(), text.trim_end_matches('.').into())));
    values.extend([("check".into(), json!(check)), ("service".into(), json!(service))]);
    values.extend(object.as_ref().map(|object| ("object".into(), json!(object))));
    values
}

/// What `{findings.CHECK.NAME}` stands for: the findings about the same service.
pub fn values_of_service(input: &PlanInput, finding: &Finding) -> Value {
    let same = input.findings().iter().rev().filter(|other| other.service == finding.service);
    same.map(|other| (other.check.to_string(), Value::from(values(other)))).collect()
}

/// The finding's service and where it runs, as far as anything tells.
pub fn service_of(input: &PlanInput, finding: &Finding) -> ServiceId {
    let ServiceId { name, location } = ServiceId::parse(&finding.service);
    let mut suspects = input.diagnosis().into_iter().flat_map(|(_, ranking)| &ranking.suspects);
    let ranked = suspects.find(|suspect| suspect.service == finding.service);
    let location = ranked.map_or(location.clone(), |suspect| location.or(&suspect.location));
    ServiceId::new(name, &location.or(&input.incident.location))
}

/// What a remedy is applied to: the finding's values, or else the alert's service, and what follows
/// from them.
pub fn subject_of_remedy(runbook_values: &Value) -> Map<String, Value> {
    let mut values = runbook_values["finding"].as_object().cloned().unwrap_or_default();
    let of_service = runbook_values["findings"].as_object().into_iter().flat_map(Map::values);
    for name in ["previous_version", "previous_revision", "workload", "workload_kind"] {
        imply(&mut values, name, of_service.clone().find_map(|other| other.get(name)).cloned());
    }
    values.insert("service".into(), runbook_values["subject"]["name"].clone());
    let known = |values: &Map<_, _>, path| Value::from(values.clone()).pointer(path).cloned();
    let in_object = known(&values, "/object/namespace");
    imply(&mut values, "namespace", in_object);
    imply(&mut values, "namespace", runbook_values["subject"].get("namespace").cloned());
    imply(&mut values, "cluster", runbook_values["subject"].get("cluster").cloned());
    values
}

/// Adds what can be told from the values, once the runbook has had its say.
pub fn complete(mut values: Map<String, Value>) -> Value {
    let text = |values: &Map<_, Value>, name: &str| Some(values.get(name)?.as_str()?.to_owned());
    // An address says where an instance listens, and no process manager knows it by that.
    let name = text(&values, "instance").filter(|instance| !instance.contains(':'));
    imply(&mut values, "instance_name", name.clone().map(Value::from));
    let on_kubernetes = values.contains_key("namespace") || values.contains_key("object");
    if on_kubernetes {
        let service = text(&values, "service").unwrap_or_default();
        let pod = name.filter(|name| name.starts_with(&format!("{service}-")));
        imply(&mut values, "pod", pod.map(Value::from));
        imply(&mut values, "workload", Some(service.into()));
        imply(&mut values, "workload_kind", Some("Deployment".into()));
        for (name, from) in [("instance", "pod"), ("kubernetes_node", "node")] {
            let value = values.get(from).cloned();
            imply(&mut values, name, value);
        }
    }
    let patch = values.get("patch_path").zip(values.get("patch_value"));
    let patch = patch.map(|(path, value)| json_patch(path, value));
    imply(&mut values, "json_patch", patch);
    values.into()
}

/// In a list, "add" would insert. Elsewhere, "replace" would fail on a member that is absent.
fn json_patch(path: &Value, value: &Value) -> Value {
    let last = path.as_str().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    match value {
        Value::Null => json!([{"op": "remove", "path": path}]),
        _ if last.parse::<usize>().is_ok() => {
            json!([{"op": "replace", "path": path, "value": value}])
        }
        _ => json!([{"op": "add", "path": path, "value": value}]),
    }
}

fn imply(values: &mut Map<String, Value>, name: &str, value: Option<Value>) {
    if let Some(value) = value.filter(|value| !value.is_null()) {
        values.entry(name).or_insert(value);
    }
}

/// The finding, and what else speaks against its service.
pub fn claims(input: &PlanInput, finding: &Finding) -> Vec<Claim> {
    let Some((id, diagnosis)) = input.diagnosis() else { return Vec::new() };
    let others = diagnosis.findings.iter().filter(|other| other.service == finding.service);
    let suspect = diagnosis.suspects.iter().find(|suspect| suspect.service == finding.service);
    let reasons = suspect.into_iter().flat_map(|suspect| &suspect.reasons);
    let mut texts = vec![&finding.summary];
    for text in others.map(|other| &other.summary).chain(reasons.map(|reason| &reason.text)) {
        if !texts.contains(&text) && texts.len() <= MAX_FURTHER_CLAIMS {
            texts.push(text);
        }
    }
    texts.into_iter().map(|text| cited(text, id)).collect()
}

/// High for a cause that nothing contradicts. A weak finding, a mere coincidence and a ranking that
/// blames another service each cost a level.
pub fn confidence(input: &PlanInput, finding: &Finding) -> Confidence {
    let is_disputed = input.suspect().is_some_and(|blamed| blamed.service != finding.service);
    let doubts = [is_weak(finding), CIRCUMSTANTIAL.contains(&&*finding.check), is_disputed];
    match doubts.into_iter().filter(|doubt| *doubt).count() {
        0 => Confidence::High,
        1 => Confidence::Medium,
        _ => Confidence::Low,
    }
}
