//! Logs, spans and metrics from Datadog.

mod logs;
mod metrics;
mod spans;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::log_paging::Paged;
use super::quoting;
use super::trace_sampling::Sampled;
use crate::io::Secret;
use crate::io::http::{self, Address, Auth, Endpoint};
use crate::stores::grouped::Grouped;
use crate::stores::{LogStore, MetricStore, Source, StoreContext, Subject, TraceStore};

/// The most that one request may ask for.
const PAGE_EVENTS: usize = 1000;
const MAX_ATTRIBUTES: usize = 60;

store_settings!(DatadogSettings {
    /// For logs and spans: the search that finds a service's.
    query: Option<String>,
    /// For metrics: further queries that end in `by {service}`, by the name of their figure.
    #[serde(default)]
    queries: BTreeMap<String, String>,
});

/// The keys come from the variables that Datadog's own tools read, unless `auth.headers` has them.
pub fn endpoint(url: &Address, auth: &Auth, folder: &Path) -> Endpoint {
    let mut auth = auth.clone();
    for (header, variable) in [("DD-API-KEY", "DD_API_KEY"), ("DD-APPLICATION-KEY", "DD_APP_KEY")] {
        if !auth.headers.keys().any(|name| name.eq_ignore_ascii_case(header)) {
            auth.headers.insert(header.into(), Secret::Variable { from_env: variable.into() });
        }
    }
    Endpoint::new(url, &auth, folder)
}

struct DatadogClient {
    endpoint: Endpoint,
    settings: DatadogSettings,
}

/// Logs or spans.
#[derive(Default)]
struct DatadogEvents {
    found: Vec<DatadogEvent>,
    warnings: Vec<String>,
    has_more: bool,
}

#[derive(Deserialize)]
struct DatadogEvent {
    #[serde(default)]
    id: String,
    attributes: Value,
}

impl DatadogSettings {
    pub fn logs(&self, context: &StoreContext) -> Source<dyn LogStore> {
        let store = Paged::new(logs::DatadogLogs(self.client(context)), self.limit, self.timeout);
        self.source("datadog logs", Arc::new(store) as Arc<dyn LogStore>)
    }

    pub fn traces(&self, context: &StoreContext) -> Source<dyn TraceStore> {
        let store =
            Sampled::new(spans::DatadogSpans::new(self.client(context)), self.limit, self.timeout);
        self.source("datadog spans", Arc::new(store) as Arc<dyn TraceStore>)
    }

    pub fn metrics(&self, context: &StoreContext) -> Source<dyn MetricStore> {
        let store = Grouped(metrics::Metrics::new(self.client(context)), context.clone());
        self.source("datadog metrics", Arc::new(store) as Arc<dyn MetricStore>)
    }

    fn client(&self, context: &StoreContext) -> DatadogClient {
        DatadogClient {
            endpoint: endpoint(&self.url, &self.auth, &context.folder),
            settings: self.clone(),
        }
    }

    fn source<S: ?Sized>(&self, kind: &str, store: Arc<S>) -> Source<S> {
        Source::new(self.name.as_deref(), kind, self.timeout, store).in_cluster(&self.cluster)
    }
}

impl DatadogClient {
    /// An event may lack a namespace, but not state another.
    fn search_of(&self, subject: &Subject) -> anyhow::Result<String> {
        let parts = [
            Some(if subject.service.is_empty() { "service:*" } else { r#"service:"{service}""# }),
            subject.label("env").map(|_| r#"env:"{env}""#),
            subject
                .label("namespace")
                .map(|_| r#"(kube_namespace:"{namespace}" OR -kube_namespace:*)"#),
        ];
        let usual = Vec::from_iter(parts.into_iter().flatten()).join(" ");
        let own = self
            .settings
            .query
            .as_ref()
            .filter(|query| !subject.service.is_empty() || !quoting::needs_service([*query]));
        quoting::fill(subject, own.unwrap_or(&usual))
    }

    /// Follows the cursor. `body` makes a request from its `page`.
    async fn events(
        &self,
        product: &str,
        max: usize,
        body: impl Fn(Value) -> Value,
    ) -> anyhow::Result<DatadogEvents> {
        #[derive(Deserialize)]
        struct DatadogReply {
            data: Vec<DatadogEvent>,
            #[serde(default)]
            meta: Value,
        }
        let (mut all, mut page) = (DatadogEvents::default(), serde_json::json!({}));
        loop {
            page["limit"] = PAGE_EVENTS.min(max - all.found.len()).into();
            let reply = self
                .endpoint
                .post(&["api", "v2", product, "events", "search"], &body(page.clone()))
                .await?;
            let DatadogReply { data, mut meta } = http::parse(&reply, "Datadog")?;
            let warnings = meta["warnings"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|one| one["detail"].as_str());
            let timeout = (meta["status"] == "timeout")
                .then_some("the search timed out, so the answer is partial");
            all.warnings
                .extend(warnings.chain(timeout).map(|warning| format!("Datadog warns: {warning}")));
            page["cursor"] = meta.pointer_mut("/page/after").map(Value::take).unwrap_or_default();
            all.has_more = page["cursor"].is_string() && !data.is_empty();
            all.found.extend(data);
            if !all.has_more || all.found.len() >= max {
                return Ok(all);
            }
        }
    }
}

/// Nested attributes under dotted names, as OpenTelemetry has them.
fn flatten(name: &str, value: &Value, flat: &mut Vec<(String, String)>) {
    match value {
        Value::Object(members) => {
            for (inner, value) in members {
                flatten(format!("{name}.{inner}").trim_start_matches('.'), value, flat);
            }
        }
        Value::Null | Value::Array(_) => {}
        _ if flat.len() >= MAX_ATTRIBUTES && !name.starts_with("error") => {}
        Value::String(text) => flat.push((name.to_owned(), text.clone())),
        other => flat.push((name.to_owned(), other.to_string())),
    }
}

/// The value of `name:value` in a list of tags.
fn tag<'a>(tags: &'a Value, name: &str) -> Option<&'a str> {
    tags.as_array()?.iter().find_map(|tag| tag.as_str()?.strip_prefix(name)?.strip_prefix(':'))
}
