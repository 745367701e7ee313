//! Datadog's span search, which allows an organisation 300 requests an hour.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{DatadogClient, DatadogEvent, DatadogEvents, PAGE_EVENTS, flatten, tag};
use crate::evidence::traces::TraceId;
use crate::stores::remote::deadline::Deadline;
use crate::stores::remote::trace_sampling::{SampledTraces, SpanStore, TraceSearch};
use crate::stores::{DAY, Pending, Store, Subject, before};
use crate::text::SafeText;

/// A search that reaches only this much further than an earlier one gets that one's answer.
const REUSED_FOR: SignedDuration = SignedDuration::from_mins(3);
const MAX_REMEMBERED: usize = 32;
const TRACE_MARGIN: SignedDuration = SignedDuration::from_mins(2);

pub struct DatadogSpans {
    client: DatadogClient,
    /// Each query, with its window and answer.
    answered: Mutex<Vec<(String, TraceSearch, SampledTraces)>>,
}

impl DatadogSpans {
    pub(super) fn new(client: DatadogClient) -> Self {
        Self { client, answered: Mutex::default() }
    }

    fn answered(&self) -> MutexGuard<'_, Vec<(String, TraceSearch, SampledTraces)>> {
        self.answered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn events(
        &self,
        query: &str,
        from: Timestamp,
        to: Timestamp,
        max: usize,
    ) -> anyhow::Result<DatadogEvents> {
        let filter = json!({"query": query, "from": from.as_millisecond().to_string(), "to": to.as_millisecond().to_string()});
        let body = |page| json!({"data": {"type": "search_request", "attributes": {"filter": filter, "sort": "-timestamp", "page": page}}});
        self.client.events("spans", max, body).await
    }

    /// The ids hold only letters and digits.
    async fn traces(
        &self,
        ids: &[&str],
        from: Timestamp,
        to: Timestamp,
    ) -> anyhow::Result<SampledTraces> {
        if ids.is_empty() {
            return Ok(SampledTraces::default());
        }
        let events = self
            .events(&format!("trace_id:({})", ids.join(" OR ")), from, to, 2 * PAGE_EVENTS)
            .await?;
        let spans = Value::from_iter(events.found.iter().filter_map(as_zipkin));
        let mut found = SampledTraces::read(spans.to_string().into(), "Datadog").await?;
        found.warnings.extend(events.warnings);
        found
            .warnings
            .extend(events.has_more.then(|| "some traces are cut short; lower `limit`".to_owned()));
        Ok(found)
    }

    async fn find(&self, query: &str, search: TraceSearch) -> anyhow::Result<SampledTraces> {
        let listed = self.events(query, search.from, search.to, PAGE_EVENTS).await?;
        let ids = listed.found.iter().filter_map(|event| event.attributes["trace_id"].as_str());
        let ids = BTreeSet::from_iter(
            ids.filter(|id| id.bytes().all(|digit| digit.is_ascii_alphanumeric())),
        );
        let ids = Vec::from_iter(ids.into_iter().take(search.limit));
        let found = self.traces(&ids, search.from - TRACE_MARGIN, search.to + TRACE_MARGIN).await?;
        // Only the spans that a retention filter kept can be searched, so they never give a rate.
        Ok(SampledTraces {
            is_partial: true,
            warnings: [listed.warnings, found.warnings].concat(),
            spans: found.spans,
        })
    }
}

fn as_zipkin(DatadogEvent { attributes: span, .. }: &DatadogEvent) -> Option<Value> {
    let time = |name: &str| span[name].as_str()?.parse::<Timestamp>().ok();
    let start = time("start_timestamp")?;
    let stated = span["custom"]["duration"].as_f64().map(|nanos| (nanos / 1e3) as i64);
    let mut tags = Vec::new();
    flatten("", &span["custom"], &mut tags);
    let mut tags = BTreeMap::from_iter(tags);
    tags.remove("duration");
    let is_error = span["status"] == "error"
        || span["custom"]["error"].is_object()
        || span["error"].is_object();
    let known = [
        ("otel.status_code", is_error.then_some("ERROR")),
        ("k8s.pod.name", tag(&span["tags"], "pod_name")),
        ("k8s.namespace.name", tag(&span["tags"], "kube_namespace")),
        ("service.version", tag(&span["tags"], "version")),
        ("host.name", span["host"].as_str()),
    ];
    tags.extend(
        known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned()))),
    );
    Some(json!({
        "traceId": span["trace_id"], "id": span["span_id"], "parentId": span["parent_id"], "name": span["resource_name"],
        "timestamp": start.as_microsecond(),
        "duration": stated.or_else(|| Some(time("end_timestamp")?.as_microsecond() - start.as_microsecond())),
        "localEndpoint": {"serviceName": span["service"]},
        "tags": tags,
    }))
}

impl Store for DatadogSpans {
    fn probe(&self) -> Pending<'_, String> {
        Box::pin(async {
            let window = Subject::recent().window;
            let has_spans = !self.events("*", window.start, window.end, 1).await?.found.is_empty();
            ensure!(
                has_spans,
                "it has no indexed spans from the last hour; check its retention filters"
            );
            Ok("it has spans from the last hour".to_owned())
        })
    }
}

impl SpanStore for DatadogSpans {
    const DEFAULT_LIMIT: usize = 160;
    const SLICES: i32 = 1;

    fn query(&self, subject: &Subject) -> anyhow::Result<String> {
        self.client.search_of(subject)
    }

    fn entry_points(&self) -> Pending<'_, Vec<SafeText>> {
        Box::pin(async { Ok(vec![SafeText::default()]) })
    }

    async fn search(
        &self,
        subject: &Subject,
        search: TraceSearch,
        deadline: Deadline,
    ) -> anyhow::Result<SampledTraces> {
        let mut query = self.query(subject)?;
        query.extend(search.only_failed.then_some(" status:error"));
        query.extend(search.slower_than_ms.map(|floor| format!(" @duration:>={:.0}", floor * 1e6)));
        let is_same = |(asked, earlier, _): &&(String, TraceSearch, _)| {
            *asked == query
                && earlier.from == search.from
                && search.to.duration_since(earlier.to).abs() < REUSED_FOR
        };
        let earlier = self.answered().iter().find(is_same).map(|(.., found)| found.clone());
        if let Some(found) = earlier {
            return Ok(found);
        }
        let found = deadline.bound(self.find(&query, search)).await?;
        let mut answered = self.answered();
        answered.insert(0, (query, search, found.clone()));
        answered.truncate(MAX_REMEMBERED);
        Ok(found)
    }

    async fn trace(&self, id: &TraceId) -> anyhow::Result<SampledTraces> {
        // An older tracer's ids are decimal, and were read as if they were hex.
        let spellings = [format!("{:032x}", id.value()), format!("{:x}", id.value())];
        self.traces(
            &spellings.each_ref().map(String::as_str),
            before(Timestamp::now(), DAY),
            Timestamp::now(),
        )
        .await
    }
}
