//! Traces from Jaeger, through whichever of its two HTTP APIs the server has.
//!
//! v1 is tried first, because some servers that have both ignore attributes in a v3 search.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::ensure;
use serde::Deserialize;
use tokio_util::bytes::Bytes;

use super::deadline::Deadline;
use super::trace_sampling::{Sampled, SampledTraces, SpanStore, TraceSearch};
use crate::evidence::traces::TraceId;
use crate::io::http::{self, Endpoint};
use crate::stores::{Pending, Source, Store, StoreContext, Subject, TraceStore};
use crate::text::{SafeText, human};

type Tags = BTreeMap<String, String>;

store_settings!(JaegerSettings {
    /// The service's name in Jaeger.
    service: Option<String>,
    /// Tags that a span must all have.
    #[serde(default)]
    tags: Tags,
    /// The further tags of a span that failed.
    errors: Option<Tags>,
});

struct Jaeger {
    endpoint: Endpoint,
    settings: JaegerSettings,
    lacks_v1: AtomicBool,
}

impl JaegerSettings {
    pub fn open(&self, context: &StoreContext) -> Source<dyn TraceStore> {
        let endpoint = Endpoint::new(&self.url, &self.auth, &context.folder);
        let store = Jaeger { endpoint, settings: self.clone(), lacks_v1: AtomicBool::new(false) };
        let store = Sampled::new(store, self.limit, self.timeout);
        Source::<dyn TraceStore>::new(self.name.as_deref(), "jaeger", self.timeout, Arc::new(store))
            .in_cluster(&self.cluster)
    }

    fn service(&self, subject: &Subject) -> anyhow::Result<String> {
        subject.fill(self.service.as_deref().unwrap_or("{service}"), str::to_owned)
    }

    /// As a JSON object.
    fn tags(&self, subject: &Subject, only_failed: bool) -> anyhow::Result<String> {
        let mut tags = self.tags.clone();
        if only_failed {
            tags.extend(
                self.errors.clone().unwrap_or_else(|| [("error".into(), "true".into())].into()),
            );
        }
        for value in tags.values_mut() {
            *value = subject.fill(value, str::to_owned)?;
        }
        Ok(serde_json::to_string(&tags)?)
    }
}

impl Jaeger {
    /// `None` where the route is gone: the server then answers 404, or with its web page.
    async fn v1(&self, path: &[&str], query: &[(&str, &str)]) -> anyhow::Result<Option<Bytes>> {
        if self.lacks_v1.load(Ordering::Relaxed) {
            return Ok(None);
        }
        match self.endpoint.get(&[&["api"], path].concat(), query).await {
            Err(error) if http::is_not_found(&error) && !is_no_match(&error) => Ok(None),
            body => Ok(Some(body?).filter(|body| !body.trim_ascii_start().starts_with(b"<"))),
        }
    }

    async fn v3(&self, path: &[&str], query: &[(&str, &str)]) -> anyhow::Result<SampledTraces> {
        match self.endpoint.get(&[&["api", "v3"], path].concat(), query).await {
            Err(error) if is_no_match(&error) => Ok(SampledTraces::default()),
            body => SampledTraces::read(body?, "Jaeger").await,
        }
    }

    /// The API that answered, and the services that it lists.
    async fn services(&self) -> anyhow::Result<(&str, Vec<SafeText>)> {
        #[derive(Deserialize)]
        struct Services {
            #[serde(alias = "data")]
            services: Option<Vec<SafeText>>,
        }
        let (api, body) = match self.v1(&["services"], &[]).await? {
            Some(body) => ("v1", body),
            None => ("v3", self.endpoint.get(&["api", "v3", "services"], &[]).await?),
        };
        Ok((api, http::parse::<Services>(&body, "Jaeger")?.services.unwrap_or_default()))
    }

    async fn find(&self, subject: &Subject, search: TraceSearch) -> anyhow::Result<SampledTraces> {
        let service = self.settings.service(subject)?;
        let tags = self.settings.tags(subject, search.only_failed)?;
        let slowest = search.slower_than_ms.map(|floor| format!("{floor}ms")).unwrap_or_default();
        let limit = search.limit.to_string();
        let is_given = |(_, value): &(&str, &str)| !["", "{}"].contains(value);

        let [start, end] = [search.from, search.to].map(|time| time.as_microsecond().to_string());
        let mut query =
            vec![("service", &*service), ("start", &start), ("end", &end), ("limit", &limit)];
        query.extend([("tags", &*tags), ("minDuration", &slowest)].into_iter().filter(is_given));
        if let Some(body) = self.v1(&["traces"], &query).await? {
            return SampledTraces::read(body, "Jaeger").await;
        }

        // Every release takes these spellings; only the newest take camel case and `search_depth`.
        let [start, end] = [search.from, search.to].map(|time| time.to_string());
        let mut query = vec![
            ("query.service_name", &*service),
            ("query.start_time_min", &start),
            ("query.start_time_max", &end),
            ("query.num_traces", &limit),
        ];
        query.extend(
            [("query.attributes", &*tags), ("query.duration_min", &slowest)]
                .into_iter()
                .filter(is_given),
        );
        let found = self.v3(&["traces"], &query).await;
        self.lacks_v1.store(found.is_ok(), Ordering::Relaxed);
        found
    }
}

/// Jaeger answers 404 when nothing matches, which only its words tell from a wrong address.
fn is_no_match(error: &anyhow::Error) -> bool {
    let words = error.to_string().to_lowercase();
    http::is_not_found(error) && (words.contains("no traces") || words.contains("trace not found"))
}

impl Store for Jaeger {
    fn probe(&self) -> Pending<'_, String> {
        Box::pin(async {
            let (api, services) = self.services().await?;
            ensure!(!services.is_empty(), "it knows no service yet; check that spans reach it");
            Ok(format!("it knows {} (API {api})", human::counted(services.len() as u64, "service")))
        })
    }
}

impl SpanStore for Jaeger {
    const DEFAULT_LIMIT: usize = 1000;

    fn query(&self, subject: &Subject) -> anyhow::Result<String> {
        let (service, tags) =
            (self.settings.service(subject)?, self.settings.tags(subject, false)?);
        Ok(format!("service={service} tags={tags}").trim_end_matches(" tags={}").to_owned())
    }

    /// A search must name a service. Jaeger also traces itself.
    fn entry_points(&self) -> Pending<'_, Vec<SafeText>> {
        Box::pin(async {
            let (_, mut services) = self.services().await?;
            services.retain(|service| !service.starts_with("jaeger"));
            Ok(services)
        })
    }

    async fn search(
        &self,
        subject: &Subject,
        search: TraceSearch,
        deadline: Deadline,
    ) -> anyhow::Result<SampledTraces> {
        deadline.bound(self.find(subject, search)).await
    }

    async fn trace(&self, id: &TraceId) -> anyhow::Result<SampledTraces> {
        let path = ["traces", &format!("{:032x}", id.value())];
        match self.v1(&path, &[]).await {
            Ok(Some(body)) => SampledTraces::read(body, "Jaeger").await,
            Ok(None) => self.v3(&path, &[]).await,
            Err(error) if is_no_match(&error) => Ok(SampledTraces::default()),
            Err(error) => Err(error),
        }
    }
}
