//! What a person should know before a change: the difference, and who might revert it.

use k8s_openapi::api::autoscaling::v1::HorizontalPodAutoscaler;
use kube::api::ListParams;
use kube::{Api, Client};
use serde_json::Value;

use super::object::LiveObject;
use crate::diff::{self, ChangeTag};

/// The labels and annotations by which each controller marks what it owns.
const GITOPS_MARKS: [(&str, &str); 6] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("configmanagement.gke.io/managed", "Config Sync"),
    ("objectset.rio.cattle.io/id", "Fleet"),
];
/// Argo CD's default label is one that every Helm chart sets too, so its writes give it away.
const GITOPS_MANAGERS: [(&str, &str); 3] = [
    ("argocd-controller", "Argo CD"),
    ("argocd-application-controller", "Argo CD"),
    ("kustomize-controller", "Flux"),
];

/// One line for each setting of the spec that differs.
pub fn diff(heading: &str, before: &Value, after: &Value) -> String {
    let sides = [before, after].map(|object| settings("", &object["spec"]));
    let [before, after] =
        sides.each_ref().map(|side| Vec::from_iter(side.iter().map(String::as_str)));
    let changes = diff::lines(&before, &after).into_iter();
    let changes = changes.filter(|(tag, _)| *tag != ChangeTag::Equal);
    let lines = changes.map(|(tag, line)| format!("\n{tag}{line}"));
    format!("@@ {heading} @@{}", String::from_iter(lines))
}

/// Each leaf as `path: value`. A variable's name comes right before its value, for redaction.
fn settings(path: &str, value: &Value) -> Vec<String> {
    let below = |name: &str| match (path, name) {
        ("", "template") => "pod".to_owned(),
        ("pod", "spec" | "metadata") => path.to_owned(),
        ("", _) => name.to_owned(),
        (_, "value") => path.to_owned(),
        _ => format!("{path}.{name}"),
    };
    match value {
        Value::Object(members) => members
            .iter()
            .filter(|(name, value)| {
                *name != "name" || !value.as_str().is_some_and(|n| path.ends_with(n))
            })
            .flat_map(|(name, value)| settings(&below(name), value))
            .collect(),
        Value::Array(items)
            if items.iter().any(|item| !item["name"].is_string() && item.is_object()) =>
        {
            let items = items.iter().enumerate();
            items.flat_map(|(index, item)| settings(&below(&index.to_string()), item)).collect()
        }
        Value::Array(items) if items.iter().all(|item| item["name"].is_string()) => items
            .iter()
            .flat_map(|item| settings(&below(item["name"].as_str().unwrap_or_default()), item))
            .collect(),
        Value::Null => Vec::new(),
        Value::String(text) if !text.contains('\n') => vec![format!("{path}: {text}")],
        other => vec![format!("{path}: {other}")],
    }
}

pub fn owner_warning(object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    let each = |list: &str| metadata[list].as_array().into_iter().flatten();
    let marked = GITOPS_MARKS.iter().find(|(mark, _)| {
        ["labels", "annotations"].iter().any(|place| metadata[place].get(mark).is_some())
    });
    let written = GITOPS_MANAGERS
        .iter()
        .find(|(manager, _)| each("managedFields").any(|entry| entry["manager"] == *manager));
    if let Some((_, controller)) = marked.or(written) {
        return Some(format!(
            "{controller} manages this object and may revert the change; make it in Git too"
        ));
    }
    let owner = each("ownerReferences").find(|owner| owner["controller"] == true)?;
    let (kind, name) = (owner["kind"].as_str()?, owner["name"].as_str()?);
    Some(format!("{kind} {name} controls this object and may revert the change"))
}

/// For a change to the pods' template.
pub fn strategy_warning(object: &Value) -> Option<String> {
    (object["spec"]["updateStrategy"]["type"] == "OnDelete")
        .then(|| "its update strategy is OnDelete, so no pod changes until it is deleted".into())
}

/// Says nothing where autoscalers may not be listed.
pub async fn autoscaler_warning(client: &Client, target: &LiveObject) -> Option<String> {
    let api: Api<HorizontalPodAutoscaler> =
        Api::namespaced(client.clone(), target.namespace.as_ref()?);
    api.list(&ListParams::default()).await.ok()?.into_iter().find_map(|autoscaler| {
        let (name, spec) = (autoscaler.metadata.name?, autoscaler.spec);
        let scaled = spec.scale_target_ref;
        (scaled.name == target.name && scaled.kind == target.kind).then(|| {
            let (min, max) = (spec.min_replicas.unwrap_or(1), spec.max_replicas);
            format!(
                "the autoscaler {name} sets the replicas, from {min} to {max}, and may revert this"
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::text::Redactor;

    #[test]
    fn a_diff_names_settings_so_that_a_secret_variable_is_redacted() {
        let object = |image: &str, password: &str| {
            let env = json!([{"name": "DB_PASSWORD", "value": password}]);
            let containers = json!([{"name": "app", "image": image, "env": env}]);
            json!({"spec": {"replicas": 2, "template": {"spec": {"containers": containers}}}})
        };
        let diff =
            diff("undo", &object("shop:2", "tulip-meadow"), &object("shop:1", "fern-valley"));
        let shown = Redactor::default().redact(&diff);
        assert!(shown.contains("\n-pod.containers.app.image: shop:2"), "{shown}");
        assert!(shown.contains("\n+pod.containers.app.env.DB_PASSWORD: [redacted]"), "{shown}");
        assert!(!shown.contains("replicas") && !shown.contains("tulip"), "{shown}");
    }

    #[test]
    fn an_owner_is_known_by_mark_manager_or_reference() {
        let operator = json!([{"kind": "Kafka", "name": "events", "controller": true}]);
        for (metadata, owner) in [
            (json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop"}}), Some("Flux")),
            (json!({"managedFields": [{"manager": "argocd-controller"}]}), Some("Argo")),
            (json!({"ownerReferences": operator}), Some("Kafka")),
            (json!({"labels": {"app.kubernetes.io/instance": "shop"}}), None),
        ] {
            let warning = owner_warning(&json!({"metadata": metadata}));
            assert_eq!(warning.as_deref().and_then(|text| text.split(' ').next()), owner);
        }
    }
}
