//! Traces from Tempo. A search only lists them, so each is then fetched by its id.

use std::sync::Arc;

use anyhow::ensure;
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use tokio::sync::Semaphore;

use super::deadline::Deadline;
use super::quoting;
use super::trace_cache::TraceCache;
use super::trace_sampling::{Sampled, SampledTraces, SpanStore, TraceSearch};
use crate::evidence::traces::TraceId;
use crate::io::http::{self, Endpoint};
use crate::stores::{Pending, Source, Store, StoreContext, Subject, TraceStore};
use crate::text::SafeText;

const DEFAULT_QUERY: &str = r#"{ resource.service.name = "{service}" }"#;
const DEFAULT_ERROR_QUERY: &str = "{ status = error }";
const FETCHES_AT_ONCE: usize = 12;
/// Tempo 3 does not search its last 30 seconds, and widens a search that starts in them to 15 minutes.
const UNSEARCHED: SignedDuration = SignedDuration::from_secs(35);
/// Around a search's window, for the fetch of a trace that it listed. Without one, Tempo reads every block.
const FETCH_MARGIN: SignedDuration = SignedDuration::from_mins(30);

store_settings!(TempoSettings {
    /// The TraceQL query for a service's traces, with `{service}` and the alert's labels.
    query: Option<String>,
    /// What a trace that failed matches besides `query`.
    errors: Option<String>,
});

struct Tempo {
    endpoint: Endpoint,
    settings: TempoSettings,
    fetches: Semaphore,
    cache: TraceCache,
}

/// Tempo leaves out whatever is empty or zero.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TempoSearchReply {
    traces: Option<Vec<TempoListedTrace>>,
    metrics: Option<Jobs>,
}

#[derive(Deserialize)]
struct TempoListedTrace {
    #[serde(rename = "traceID")]
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Jobs {
    completed_jobs: u64,
    total_jobs: u64,
}

impl TempoSettings {
    pub fn open(&self, context: &StoreContext) -> Source<dyn TraceStore> {
        let endpoint = Endpoint::new(&self.url, &self.auth, &context.folder);
        let (fetches, cache) = (Semaphore::new(FETCHES_AT_ONCE), TraceCache::default());
        let store = Tempo { endpoint, settings: self.clone(), fetches, cache };
        let store = Sampled::new(store, self.limit, self.timeout);
        Source::<dyn TraceStore>::new(self.name.as_deref(), "tempo", self.timeout, Arc::new(store))
            .in_cluster(&self.cluster)
    }
}

impl Tempo {
    async fn list(
        &self,
        query: &str,
        from: Timestamp,
        to: Timestamp,
        limit: usize,
    ) -> anyhow::Result<TempoSearchReply> {
        let parameters = [
            ("q", query),
            ("start", &from.min(Timestamp::now() - UNSEARCHED).as_second().to_string()),
            ("end", &(to.as_second() + 1).to_string()),
            ("limit", &limit.to_string()),
            ("spss", "1"),
        ];
        let listing: TempoSearchReply =
            http::parse(&self.endpoint.get(&["api", "search"], &parameters).await?, "Tempo")?;
        ensure!(
            listing.traces.is_some() || listing.metrics.is_some(),
            "the reply is not what Tempo sends: it has no traces and no metrics"
        );
        Ok(listing)
    }

    /// Each refresh lists many of the same traces again.
    async fn listed_trace(
        &self,
        id: &TraceId,
        search: &TraceSearch,
    ) -> anyhow::Result<SampledTraces> {
        if let Some(spans) = self.cache.get(id) {
            return Ok(SampledTraces { spans, ..SampledTraces::default() });
        }
        let [start, end] = [search.from - FETCH_MARGIN, search.to + FETCH_MARGIN]
            .map(|time| time.as_second().to_string());
        let found = self.fetch(id, &[("start", &start), ("end", &end)]).await?;
        ensure!(!found.spans.is_empty(), "a trace was listed and then not found");
        if found.warnings.is_empty() {
            self.cache.offer(&found.spans, Timestamp::now());
        }
        Ok(found)
    }

    /// Only v2 says when a trace is partial, and only v1 is there before Tempo 2.6.
    async fn fetch(&self, id: &TraceId, window: &[(&str, &str)]) -> anyhow::Result<SampledTraces> {
        let (_turn, id) = (self.fetches.acquire().await?, format!("{:032x}", id.value()));
        for path in [&["api", "v2", "traces", &id][..], &["api", "traces", &id]] {
            match self.endpoint.get(path, window).await {
                Err(error) if http::is_not_found(&error) => {}
                body => return SampledTraces::read(body?, "Tempo").await,
            }
        }
        Ok(SampledTraces::default())
    }

    fn narrowed(&self, subject: &Subject, search: &TraceSearch) -> anyhow::Result<String> {
        let mut conditions = vec![self.query(subject)?];
        if search.only_failed {
            conditions.push(quoting::fill(
                subject,
                self.settings.errors.as_deref().unwrap_or(DEFAULT_ERROR_QUERY),
            )?);
        }
        conditions
            .extend(search.slower_than_ms.map(|floor| format!("{{ duration >= {floor}ms }}")));
        Ok(match &conditions[..] {
            [only] => only.clone(),
            all => format!("({})", all.join(") && (")),
        })
    }
}

impl Store for Tempo {
    fn probe(&self) -> Pending<'_, String> {
        Box::pin(async {
            let now = Timestamp::now();
            let listing = self.list("{}", now - SignedDuration::from_hours(1), now, 1).await?;
            let has_traces = listing.traces.is_some_and(|traces| !traces.is_empty());
            ensure!(has_traces, "it has no trace from the last hour; check `auth.tenant`");
            Ok("it has traces from the last hour".to_owned())
        })
    }
}

impl SpanStore for Tempo {
    const DEFAULT_LIMIT: usize = 150;

    fn query(&self, subject: &Subject) -> anyhow::Result<String> {
        match (subject.service.is_empty(), self.settings.query.as_deref()) {
            (true, _) => Ok("{}".to_owned()),
            (false, query) => quoting::fill(subject, query.unwrap_or(DEFAULT_QUERY)),
        }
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
        let query = self.narrowed(subject, &search)?;
        let listing =
            deadline.bound(self.list(&query, search.from, search.to, search.limit)).await?;
        let (listed, jobs) =
            (listing.traces.unwrap_or_default(), listing.metrics.unwrap_or_default());
        let mut all = SampledTraces::default();
        // A search that has found enough also ends before its last job.
        if listed.len() < search.limit && jobs.completed_jobs < jobs.total_jobs {
            all.warnings.push("the answer is partial: Tempo did not finish a search".to_owned());
            all.is_partial = true;
        }
        let ids: Vec<_> =
            listed.iter().take(search.limit).map(|one| TraceId::parse(&one.id)).collect();
        for fetched in
            join_all(ids.iter().map(|id| deadline.bound(self.listed_trace(id, &search)))).await
        {
            match fetched {
                Ok(found) => {
                    all.spans.extend(found.spans);
                    all.warnings.extend(found.warnings);
                }
                Err(error) => {
                    all.warnings.push(format!("some traces were not read: {error:#}"));
                    all.is_partial = true;
                }
            }
        }
        Ok(all)
    }

    async fn trace(&self, id: &TraceId) -> anyhow::Result<SampledTraces> {
        self.fetch(id, &[]).await
    }
}
