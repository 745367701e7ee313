//! An even sample of whole traces, and request figures counted from every span.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ClickHouseTable, quoted, scope};
use crate::evidence::metrics::{Point, Standard};
use crate::evidence::traces::TraceId;
use crate::stores::grouped::{self, SeriesStore, ServiceFilter};
use crate::stores::remote::deadline::Deadline;
use crate::stores::remote::trace_sampling::{SampledTraces, SpanStore, TraceSearch};
use crate::stores::{DAY, Fetched, Pending, SeriesByService, Subject, before};
use crate::text::SafeText;

/// How far outside a search's window the other spans of its traces are looked for.
const TRACE_MARGIN: SignedDuration = SignedDuration::from_mins(2);
const MAX_SPANS: usize = 10_000;
const STEPS: i64 = 120;
/// Exporters and the Collector hold spans back for about this long.
const DELAY_SECONDS: i64 = 15;
/// Older exporters wrote the names of protobuf's enums.
const FAILED: &str = "StatusCode IN ('Error', 'STATUS_CODE_ERROR')";
const IS_REQUEST: &str = "(SpanKind IN ('Server', 'Consumer', 'SPAN_KIND_SERVER', 'SPAN_KIND_CONSUMER') OR ParentSpanId = '')";
/// The columns of a span in Zipkin's JSON, which guardian reads already.
const AS_ZIPKIN: &str = "TraceId AS traceId, SpanId AS id, ParentSpanId AS parentId, SpanName AS name, \
    upper(SpanKind) AS kind, toUnixTimestamp64Micro(Timestamp) AS timestamp, intDiv(Duration, 1000) AS duration, \
    map('serviceName', ServiceName) AS localEndpoint, mapConcat( \
    mapFilter((key, value) -> match(key, '^(service|k8s.(pod|node|namespace).name|host.name|cloud.avail)'), ResourceAttributes), \
    SpanAttributes, `Events.Attributes`[indexOf(`Events.Name`, 'exception')], \
    map('otel.status_code', replaceOne(StatusCode, 'STATUS_CODE_', ''), 'otel.status_description', StatusMessage)) AS tags";

impl ClickHouseTable {
    async fn spans_where(&self, condition: &str) -> anyhow::Result<SampledTraces> {
        let sql = format!(
            "SELECT {AS_ZIPKIN} FROM {} WHERE {condition} ORDER BY TraceId LIMIT {MAX_SPANS}",
            self.name
        );
        let rows: Box<RawValue> = self.rows(&sql).await?;
        let mut found = SampledTraces::read(rows.get().to_owned().into(), "ClickHouse").await?;
        // The limit may have cut the last trace short.
        if let [first, .., last] = &found.spans[..]
            && found.spans.len() == MAX_SPANS
            && first.trace_id != last.trace_id
        {
            let cut = last.trace_id.clone();
            found.spans.retain(|span| span.trace_id != cut);
            found.is_partial = true;
        }
        Ok(found)
    }
}

impl SpanStore for ClickHouseTable {
    const DEFAULT_LIMIT: usize = 1000;

    fn query(&self, subject: &Subject) -> anyhow::Result<String> {
        Ok(format!(
            "SELECT * FROM {} WHERE true{}",
            self.name,
            scope(subject, [subject.service.as_str()].into_iter())
        ))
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
        let find = async {
            let mut matching = self.between(search.from, search.to).await?
                + &scope(subject, [subject.service.as_str()].into_iter());
            matching.extend(search.only_failed.then(|| format!(" AND {FAILED}")));
            matching.extend(
                search.slower_than_ms.map(|floor| format!(" AND Duration >= {:.0}", floor * 1e6)),
            );
            let ids = format!(
                "SELECT TraceId FROM {} WHERE {matching} ORDER BY cityHash64(TraceId) LIMIT 1 BY TraceId LIMIT {}",
                self.name, search.limit
            );
            let around = self.between(search.from - TRACE_MARGIN, search.to + TRACE_MARGIN).await?;
            self.spans_where(&format!("{around} AND TraceId IN ({ids})")).await
        };
        deadline.bound(find).await
    }

    async fn trace(&self, id: &TraceId) -> anyhow::Result<SampledTraces> {
        let recent = self.between(before(Timestamp::now(), DAY), Timestamp::now()).await?;
        self.spans_where(&format!(
            "{recent} AND TraceId = {}",
            quoted(&format!("{:032x}", id.value()), '\'')
        ))
        .await
    }
}

impl SeriesStore for ClickHouseTable {
    async fn read(
        &self,
        home: &Subject,
        wanted: &ServiceFilter,
    ) -> anyhow::Result<Fetched<SeriesByService>> {
        #[derive(Deserialize)]
        struct StepsRow {
            service: String,
            /// The step's number, requests, failures, and the mean and 99th percentile of their milliseconds.
            steps: Vec<(u32, f64, f64, f64, f64)>,
        }
        let [start, end] = [home.window.start, home.window.end].map(Timestamp::as_second);
        let step = ((end - start) / STEPS).max(10);
        let rows = self.between(home.window.start, home.window.end).await?
            + &scope(home, wanted.0.iter().map(String::as_str));
        let query = format!(
            "SELECT service, arraySort(groupArray((step, requests, failures, mean, tail))) AS steps FROM (\
             SELECT ServiceName AS service, toUInt32(intDiv(toUnixTimestamp(Timestamp) - {start}, {step})) AS step, \
             toFloat64(count()) AS requests, toFloat64(countIf({FAILED})) AS failures, round(avg(Duration) / 1e6, 3) AS mean, \
             round(quantile(0.99)(Duration) / 1e6, 3) AS tail FROM {} WHERE {rows} AND {IS_REQUEST} GROUP BY service, step) GROUP BY service",
            self.name
        );
        let complete = (end.min(Timestamp::now().as_second() - DELAY_SECONDS) - start) / step;
        let point = |number: u32, value| {
            let at = Timestamp::from_second((start + (i64::from(number) + 1) * step).min(end))
                .unwrap_or_default();
            Point { at, value }
        };
        let mut data = SeriesByService::new();
        for StepsRow { service, steps } in self.rows::<Vec<StepsRow>>(&query).await? {
            // A step with no span had no requests. The first with some may have begun late.
            let counted = steps.first().map_or(0, |first| first.0 + 1)..complete.max(0) as u32;
            let requests = |number| {
                steps.binary_search_by_key(&number, |one| one.0).map_or(0.0, |index| steps[index].1)
            };
            let figures = [
                (
                    Standard::Requests,
                    Vec::from_iter(
                        counted.map(|number| point(number, requests(number) / step as f64)),
                    ),
                ),
                (
                    Standard::ErrorRate,
                    steps.iter().map(|one| point(one.0, one.2 / one.1)).collect(),
                ),
                (Standard::MeanLatency, steps.iter().map(|one| point(one.0, one.3)).collect()),
                (Standard::TailLatency, steps.iter().map(|one| point(one.0, one.4)).collect()),
            ];
            figures.into_iter().for_each(|(figure, points)| {
                _ = grouped::add(&mut data, &service, figure.metric(), points)
            });
        }
        Ok(Fetched { data, query, gaps: Vec::new() })
    }
}
