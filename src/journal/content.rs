//! Parts an event's JSON into what is kept for ever and what can be erased.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Result, Value};

use crate::incident::{Alert, Event, Severity};

const CONTENT: &str = "content";

pub struct Parted {
    pub kind: String,
    /// The event's JSON, with null for every member named `content`.
    pub payload: String,
    /// A JSON list of those members, in the order that `put_back` expects. `None` without any.
    pub content: Option<String>,
}

pub fn part(event: &Event) -> Result<Parted> {
    match event {
        Event::AlertsFired { alerts } => part_alerts(alerts),
        other => part_any(other),
    }
}

fn part_any(event: &Event) -> Result<Parted> {
    let (mut payload, mut taken) = (serde_json::to_value(event)?, Vec::new());
    visit(&mut payload, &mut |content| {
        taken.push(content.take());
        true
    });
    Ok(Parted {
        kind: payload["kind"].as_str().unwrap_or_default().to_owned(),
        payload: serde_json::to_string(&payload)?,
        content: (!taken.is_empty()).then(|| serde_json::to_string(&taken)).transpose()?,
    })
}

/// Gives what `part_any` would without building a tree, which a storm has no time for.
fn part_alerts(alerts: &[Alert]) -> Result<Parted> {
    #[derive(Serialize)]
    struct Payload<'a> {
        alerts: Vec<Kept<'a>>,
        kind: &'a str,
    }

    #[derive(Serialize)]
    struct Kept<'a> {
        #[serde(skip_serializing_if = "Option::is_none")]
        cluster: Option<&'a str>,
        content: (),
        fingerprint: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        listed_by: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        namespace: Option<&'a str>,
        service: &'a str,
        severity: &'a Severity,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        start_is_assumed: bool,
        started_at: &'a Timestamp,
    }

    let parts = alerts.iter().map(|alert| {
        let Alert {
            fingerprint,
            service,
            location,
            severity,
            started_at,
            start_is_assumed,
            listed_by,
            content,
        } = alert;
        let (cluster, namespace) = (location.cluster.as_deref(), location.namespace.as_deref());
        let listed_by = listed_by.as_deref();
        (
            Kept {
                cluster,
                content: (),
                fingerprint,
                listed_by,
                namespace,
                service,
                severity,
                start_is_assumed: *start_is_assumed,
                started_at,
            },
            content,
        )
    });
    let (alerts, taken): (Vec<_>, Vec<_>) = parts.unzip();
    let payload = Payload { alerts, kind: "alerts_fired" };
    Ok(Parted {
        kind: payload.kind.to_owned(),
        payload: serde_json::to_string(&payload)?,
        content: (!taken.is_empty()).then(|| serde_json::to_string(&taken)).transpose()?,
    })
}

/// Members for which nothing is left are removed, so that they read as their defaults.
pub fn put_back(event: &mut Value, contents: Vec<Value>) {
    let mut contents = contents.into_iter();
    visit(event, &mut |content| contents.next().map(|kept| *content = kept).is_some());
}

/// Objects keep their members sorted, so the order is the same each time.
fn visit(value: &mut Value, keep: &mut impl FnMut(&mut Value) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, keep)),
        Value::Object(members) => members.retain(|name, member| {
            if name == CONTENT {
                return keep(member);
            }
            visit(member, keep);
            true
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workflow::testing::Core;

    #[test]
    fn alerts_are_parted_as_any_event_is() {
        let sent = Core::new("").alert("checkout", "\"errors\"");
        let polled = Alert {
            listed_by: Some("poller".into()),
            ..Core::new("").alert("eu/shop/cart", "slow")
        };
        let event = Event::AlertsFired { alerts: vec![sent, polled] };
        let [direct, general] = [part(&event), part_any(&event)].map(|parted| {
            let Parted { kind, payload, content } = parted.unwrap();
            (kind, payload, serde_json::from_str::<Value>(&content.unwrap()).unwrap())
        });
        assert_eq!(direct, general);
    }
}
