//! A finding while it is put together, before its text is redacted.

use std::collections::BTreeMap;

use serde_json::Value;

use super::table::{KubernetesCheck, Tier};
use crate::cluster::objects::{Container, Pod};
use crate::cluster::{Kind, Workload};
use crate::diagnosis::{Finding, ObjectRef};
use crate::text::{Redactor, SafeText};

const MAX_QUOTE_BYTES: usize = 320;
const MAX_SUMMARY_BYTES: usize = 900;
const MAX_NAMES: usize = 3;

#[derive(Clone, Debug)]
pub struct FindingDraft {
    pub check: KubernetesCheck,
    pub tier: Tier,
    pub service: String,
    /// The kind and name of the object at fault.
    pub object: Option<(String, String)>,
    pub summary: String,
    /// What Kubernetes or the program said. It ends the summary.
    pub quote: String,
    pub fix: String,
    pub fields: BTreeMap<&'static str, Value>,
    /// The share of the workload's pods that are ready.
    pub ready_share: f64,
    /// The workload has been failing for hours.
    pub is_old: bool,
}

impl FindingDraft {
    pub fn new(check: KubernetesCheck, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        let (service, object, quote, fields) = Default::default();
        let (summary, fix) = (summary.into(), fix.into());
        Self {
            check,
            tier: check.tier(),
            service,
            object,
            summary,
            quote,
            fix,
            fields,
            ready_share: 1.0,
            is_old: false,
        }
    }

    pub fn quoting(self, quote: &str) -> Self {
        Self { quote: quote.to_owned(), ..self }
    }

    /// Names the object at fault, when that is not the workload.
    pub fn on(self, kind: Kind, name: &str) -> Self {
        Self { object: Some((kind.name().to_owned(), name.to_owned())), ..self }
    }

    /// Moves it down the order, never up.
    pub fn at_most(self, tier: Tier) -> Self {
        Self { tier: tier.max(self.tier), ..self }
    }

    pub fn with(mut self, field: &'static str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() && value != "" {
            self.fields.entry(field).or_insert(value);
        }
        self
    }

    pub fn patching(self, kind: &str, name: &str, path: String, value: impl Into<Value>) -> Self {
        self.with("patch_kind", kind)
            .with("patch_name", name)
            .with("patch_path", path)
            .with("patch_value", value)
    }

    /// Suggests a value for a member of one container of a workload's template.
    pub fn patching_container(
        self,
        workload: &Workload,
        container: &str,
        member: &str,
        value: impl Into<Value>,
    ) -> Self {
        let spec = workload.controller.map(|controller| &controller.spec.template.spec);
        let index =
            spec.and_then(|spec| spec.containers.iter().position(|one| one.name == container));
        let Some(index) = index else { return self };
        let path = format!("/spec/template/spec/containers/{index}/{member}");
        self.patching(workload.kind, workload.name, path, value)
    }

    pub fn in_container(self, container: &Container) -> Self {
        self.with("container", &*container.name).with("image", &*container.image)
    }

    pub fn in_pod(self, pod: &Pod) -> Self {
        self.with("pod", pod.name()).with("node", &*pod.spec.node_name)
    }

    /// Names the workload that suffers.
    pub fn of(mut self, workload: &Workload) -> Self {
        let (ready, wanted) = (workload.ready(), workload.wanted());
        self.service = workload.service().to_owned();
        self.ready_share = (ready as f64 / wanted.max(1) as f64).min(1.0);
        self.object.get_or_insert_with(|| (workload.kind.to_owned(), workload.name.to_owned()));
        let named = self.with("workload", workload.name).with("workload_kind", workload.kind);
        named.with("replicas", wanted).with("ready_replicas", ready)
    }

    pub fn finish(self, namespace: &str, redactor: &Redactor) -> Finding {
        let clean = |text: &str| SafeText::from(redactor.redact(text).as_ref());
        let Self { check, tier, service, object, mut summary, quote, fix, mut fields, .. } =
            self.with("namespace", namespace);
        summary = clean(&summary).cut_middle(MAX_SUMMARY_BYTES).to_string();
        let quote = Vec::from_iter(redactor.redact(&quote).split_whitespace()).join(" ");
        if !quote.is_empty() {
            summary = format!("{summary}: {}", SafeText::from(quote).cut_middle(MAX_QUOTE_BYTES));
        }
        for value in fields.values_mut() {
            if let Value::String(text) = value {
                *text = clean(text).to_string();
            }
        }
        let service = if service.is_empty() {
            object.as_ref().map_or("", |(_, name)| name)
        } else {
            &service
        };
        Finding {
            check: check.id().into(),
            service: clean(service),
            object: object.as_ref().map(|(kind, name)| ObjectRef {
                kind: clean(kind),
                namespace: Kind::find("", kind)
                    .is_none_or(Kind::is_namespaced)
                    .then(|| clean(namespace)),
                name: clean(name),
            }),
            summary: summary.into(),
            fix: clean(&fix).cut_middle(MAX_SUMMARY_BYTES),
            fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            is_symptom: tier == Tier::Symptom,
        }
    }
}

/// `a, b, c and 4 more`, without repeats.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut seen = hashbrown::HashSet::new();
    let all =
        items.into_iter().map(|item| item.to_string()).filter(|item| seen.insert(item.clone()));
    match &Vec::from_iter(all)[..] {
        [] => "none".to_owned(),
        [only] => only.clone(),
        [max @ .., last] if max.len() < MAX_NAMES => format!("{} and {last}", max.join(", ")),
        all => format!("{} and {} more", all[..MAX_NAMES].join(", "), all.len() - MAX_NAMES),
    }
}

/// Whether the text has any of these phrases, which are in lower case.
pub fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The name in quotes after a word, as in `secret "db" not found`.
pub fn quoted_after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.split_once(&format!("{word} \""))?.1.split('"').next()
}

/// The one name that a slip of the hand would turn into this one.
pub fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| text.to_lowercase().replace(['-', '_', '.'], "");
    let (wrong, max_distance) = (letters(name), (name.len() / 5).min(2));
    let distances = known
        .into_iter()
        .filter(|one| *one != name)
        .map(|one| (strsim::osa_distance(&wrong, &letters(one)), one));
    let mut near = Vec::from_iter(distances.filter(|(distance, _)| *distance <= max_distance));
    near.sort_unstable();
    match near[..] {
        [(first, _), (second, _), ..] if first == second => None,
        _ => near.first().map(|(_, name)| *name),
    }
}
