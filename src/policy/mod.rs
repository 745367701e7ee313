//! What may run. Everything that no rule covers is blocked. No clock, no I/O.

mod check;
mod constraint;
mod remedy;
mod rule;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub use check::Scope;
pub use constraint::Constraint;
pub use remedy::{OneOrMore, Remedy};
pub use rule::{CallTemplate, Precondition, Rule, Undo};

use crate::service::{
    DEFAULT_CLUSTER_LABELS, DEFAULT_NAMESPACE_LABELS, DEFAULT_SERVICE_LABELS, Naming,
};
use crate::text::{Period, Redactor};

/// Everything that decisions depend on besides the events.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub rules: Vec<Rule>,
    pub actions: ActionSettings,
    pub verify: VerifySettings,
    pub incidents: IncidentSettings,
    /// Rules may run unattended only in an engine with no screen.
    pub headless: bool,
    pub redactor: Redactor,
}

/// The `[actions]` section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ActionSettings {
    /// Plans are shown, and nothing runs.
    pub suggest_only: bool,
    /// How long an action waits for a decision.
    pub expire_after: Period,
    /// How long an approval stays good for starting.
    pub approval_lasts: Period,
}

/// The `[verify]` section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerifySettings {
    /// How long the signal must stay healthy.
    pub healthy_for: Period,
    /// How long a fix gets to do that.
    pub within: Period,
    /// How long after recovery a relapse counts against the fix.
    pub watch_for: Period,
    /// How often the signal is read.
    pub every: Period,
}

/// The `[incidents]` section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IncidentSettings {
    /// An alert's service is the first of these labels that it has, unless that names an exporter.
    service_labels: Vec<String>,
    /// The service's namespace is the first of these labels that its alert has.
    namespace_labels: Vec<String>,
    /// The same for its cluster or environment.
    cluster_labels: Vec<String>,
    /// Other names of services, such as `"API Service" = "prod/api"`.
    aliases: BTreeMap<String, String>,
    /// Alerts of services that call one another join when they start this close together.
    pub join_within: Period,
    /// Past this many open incidents, alerts collect in one overflow incident.
    pub max_open: usize,
    /// How often the evidence of an open incident is fetched again. It slows as the incident ages.
    pub refresh_every: Period,
}

impl Default for ActionSettings {
    fn default() -> Self {
        Self {
            suggest_only: false,
            expire_after: Period::minutes(10),
            approval_lasts: Period::seconds(60),
        }
    }
}

impl Default for VerifySettings {
    fn default() -> Self {
        Self {
            healthy_for: Period::minutes(2),
            within: Period::minutes(5),
            watch_for: Period::minutes(30),
            every: Period::seconds(10),
        }
    }
}

impl Default for IncidentSettings {
    fn default() -> Self {
        Self {
            service_labels: DEFAULT_SERVICE_LABELS.map(String::from).into(),
            namespace_labels: DEFAULT_NAMESPACE_LABELS.map(String::from).into(),
            cluster_labels: DEFAULT_CLUSTER_LABELS.map(String::from).into(),
            aliases: BTreeMap::new(),
            join_within: Period::minutes(10),
            max_open: 200,
            refresh_every: Period::seconds(30),
        }
    }
}

impl IncidentSettings {
    pub fn naming(&self) -> Naming {
        let Self { service_labels, namespace_labels, cluster_labels, aliases, .. } = self;
        Naming::new(
            service_labels.clone(),
            namespace_labels.clone(),
            cluster_labels.clone(),
            aliases,
        )
    }
}
