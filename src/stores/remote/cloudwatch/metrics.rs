//! CloudWatch's metrics: the usual ones of the usual AWS services, and any that the settings add.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::future::{join, try_join_all};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Api, Product};
use crate::evidence::metrics::Point;
use crate::evidence::{Gap, GapKind, Window};
use crate::io::Expiring;
use crate::io::http::{Address, Auth};
use crate::stores::grouped::{self, Grouped, SeriesStore, ServiceFilter};
use crate::stores::{
    Fetched, MetricStore, Pending, SeriesByService, Source, Store, StoreContext, Subject,
};
use crate::text::{Period, SafeText, human};

const PRODUCT: Product = Product {
    prefix: "monitoring",
    id: "CLOUDWATCH",
    target: "GraniteServiceVersion20100801",
    content_type: "application/x-amz-json-1.0",
};
/// AWS bills for each metric that is asked for.
const MAX_METRICS: usize = 1000;
const QUERIES_PER_REQUEST: usize = 500;
const MAX_PAGES: usize = 10;
const PERIOD_SECONDS: i64 = 60;

/// A metric's name, its statistic, and the figure that it gives.
type CloudWatchFigures = &'static [(&'static str, &'static str, &'static str)];

/// A namespace, its dimensions with the one that names the service first, and its figures.
const DEFAULT_METRICS: [(&str, &[&str], CloudWatchFigures); 7] = [
    (
        "AWS/Lambda",
        &["FunctionName"],
        &[
            ("Invocations", "Sum", "requests_per_second"),
            ("Errors", "Sum", "errors_per_second"),
            ("Throttles", "Sum", "throttles_per_second"),
            ("Duration", "Average", "latency_mean_ms"),
            ("Duration", "p99", "latency_p99_ms"),
        ],
    ),
    (
        "AWS/ApplicationELB",
        &["TargetGroup", "LoadBalancer"],
        &[
            ("RequestCount", "Sum", "requests_per_second"),
            ("HTTPCode_Target_5XX_Count", "Sum", "errors_per_second"),
            ("TargetResponseTime", "Average", "latency_mean_seconds"),
            ("TargetResponseTime", "p99", "latency_p99_seconds"),
            ("UnHealthyHostCount", "Maximum", "unhealthy_hosts"),
        ],
    ),
    (
        "AWS/ApiGateway",
        &["ApiName"],
        &[
            ("Count", "Sum", "requests_per_second"),
            ("5XXError", "Sum", "errors_per_second"),
            ("Latency", "Average", "latency_mean_ms"),
            ("Latency", "p99", "latency_p99_ms"),
        ],
    ),
    (
        "AWS/ECS",
        &["ServiceName", "ClusterName"],
        &[
            ("CPUUtilization", "Average", "cpu_percent"),
            ("MemoryUtilization", "Average", "memory_percent"),
        ],
    ),
    (
        "AWS/RDS",
        &["DBInstanceIdentifier"],
        &[
            ("CPUUtilization", "Average", "cpu_percent"),
            ("DatabaseConnections", "Average", "connections"),
            ("ReadLatency", "Average", "read_latency_seconds"),
            ("WriteLatency", "Average", "write_latency_seconds"),
            ("FreeStorageSpace", "Minimum", "disk_free_bytes"),
        ],
    ),
    (
        "AWS/SQS",
        &["QueueName"],
        &[
            ("ApproximateNumberOfMessagesVisible", "Maximum", "queue_messages"),
            ("ApproximateAgeOfOldestMessage", "Maximum", "queue_lag_seconds"),
        ],
    ),
    (
        "AWS/DynamoDB",
        &["TableName"],
        &[
            ("ReadThrottleEvents", "Sum", "read_throttles_per_second"),
            ("WriteThrottleEvents", "Sum", "write_throttles_per_second"),
        ],
    ),
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloudWatchMetricsSettings {
    /// What the panes call this source.
    name: Option<String>,
    /// The only cluster that it is asked about.
    cluster: Option<SafeText>,
    /// The default is that of the region.
    url: Option<Address>,
    /// `auth.aws` has the region and the profile.
    #[serde(default)]
    auth: Auth,
    /// For all the requests of one look.
    timeout: Option<Period>,
    /// Further metrics, by the name of their figure.
    #[serde(default)]
    queries: BTreeMap<String, CloudWatchFigure>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CloudWatchFigure {
    /// Such as `AWS/Lambda`.
    namespace: String,
    /// The metric's name.
    metric: String,
    /// All of the metric's dimensions, with the one that names the service first.
    dimensions: Vec<String>,
    /// Such as `Average` or `p99`. A `Sum` becomes a rate per second.
    statistic: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CloudWatchMetric {
    namespace: String,
    metric_name: String,
    #[serde(default)]
    dimensions: Vec<Dimension>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Dimension {
    name: String,
    value: String,
}

/// One curve to ask for.
struct Query {
    service: String,
    figure: String,
    metric: CloudWatchMetric,
    statistic: String,
}

/// Values by the second at which their period begins.
type ValuesBySecond = BTreeMap<i64, f64>;

struct CloudWatchMetrics {
    api: Api,
    figures: Vec<(String, CloudWatchFigure)>,
    queries: Expiring<Arc<Vec<Query>>>,
}

impl Query {
    fn cluster(&self) -> Option<&str> {
        let dimension = self.metric.dimensions.iter().find(|one| one.name == "ClusterName")?;
        Some(&dimension.value)
    }
}

impl CloudWatchMetricsSettings {
    pub fn open(&self, context: &StoreContext) -> Source<dyn MetricStore> {
        let usual = DEFAULT_METRICS.iter().flat_map(|(namespace, dimensions, figures)| {
            figures.iter().map(move |(metric, statistic, name)| {
                let [namespace, metric, statistic] =
                    [namespace, metric, statistic].map(|text| text.to_string());
                let dimensions = dimensions.iter().map(ToString::to_string).collect();
                (name.to_string(), CloudWatchFigure { namespace, metric, dimensions, statistic })
            })
        });
        let api = Api::new(PRODUCT, self.url.as_ref(), &self.auth, &context.folder);
        let figures = self.queries.clone().into_iter().chain(usual).collect();
        let store = CloudWatchMetrics { api, figures, queries: Expiring::default() };
        let store: Arc<dyn MetricStore> = Arc::new(Grouped(store, context.clone()));
        Source::new(self.name.as_deref(), "cloudwatch metrics", self.timeout, store)
            .in_cluster(&self.cluster)
    }
}

impl CloudWatchMetrics {
    /// The items of every page, up to a limit.
    async fn pages(&self, action: &str, mut body: Value, list: &str) -> anyhow::Result<Vec<Value>> {
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let mut page: Value = self.api.call(action, body.clone()).await?;
            items.append(page[list].as_array_mut().unwrap_or(&mut Vec::new()));
            body["NextToken"] = page["NextToken"].take();
            if body["NextToken"].as_str().is_none_or(str::is_empty) {
                break;
            }
        }
        Ok(items)
    }

    /// Every figure of each thing that has any. A count of errors is not listed until there is one.
    async fn queries(&self) -> anyhow::Result<Arc<Vec<Query>>> {
        let groups = Vec::from_iter(self.figures.chunk_by(|(_, a), (_, b)| {
            (&a.namespace, &a.dimensions) == (&b.namespace, &b.dimensions)
        }));
        let list = async {
            let all = try_join_all(
                groups.into_iter().map(|figures| self.queries_for(figures)).collect::<Vec<_>>(),
            )
            .await?;
            Ok((Arc::new(Vec::from_iter(all.into_iter().flatten())), Duration::from_secs(300)))
        };
        self.queries.get(list).await
    }

    async fn queries_for(
        &self,
        figures: &[(String, CloudWatchFigure)],
    ) -> anyhow::Result<Vec<Query>> {
        let CloudWatchFigure { namespace, dimensions: names, .. } = &figures[0].1;
        let filter = Vec::from_iter(names.iter().map(|name| json!({"Name": name})));
        let mut body =
            json!({"Namespace": namespace, "Dimensions": filter, "RecentlyActive": "PT3H"});
        // Whatever serves requests counts them, and a listing of that one metric is far shorter.
        if let Some((_, requests)) = figures.iter().find(|(name, _)| name == "requests_per_second")
        {
            body["MetricName"] = requests.metric.as_str().into();
        }
        let mut things = BTreeMap::<Vec<String>, Vec<Dimension>>::new();
        for listed in self.pages("ListMetrics", body, "Metrics").await? {
            let dimensions = serde_json::from_value::<CloudWatchMetric>(listed)?.dimensions;
            let value = |name: &String| {
                Some(dimensions.iter().find(|one| one.name == *name)?.value.clone())
            };
            let values: Option<Vec<_>> = names.iter().map(value).collect();
            things.extend(
                values
                    .filter(|values| !values.is_empty() && values.len() == dimensions.len())
                    .zip(Some(dimensions)),
            );
        }
        let mut queries = Vec::new();
        for (values, dimensions) in things {
            // A target group is `targetgroup/NAME/ID`.
            let service = values[0]
                .strip_prefix("targetgroup/")
                .and_then(|rest| rest.split('/').next())
                .unwrap_or(&values[0]);
            queries.extend(figures.iter().map(|(name, figure)| Query {
                service: service.to_owned(),
                figure: name.clone(),
                metric: CloudWatchMetric {
                    namespace: namespace.clone(),
                    metric_name: figure.metric.clone(),
                    dimensions: dimensions.clone(),
                },
                statistic: figure.statistic.clone(),
            }));
        }
        Ok(queries)
    }

    async fn measure_all<'q>(
        &self,
        queries: &[&'q Query],
        window: Window,
    ) -> anyhow::Result<(Vec<(&'q Query, ValuesBySecond)>, Vec<Gap>)> {
        let asked = Vec::from_iter(
            queries.chunks(QUERIES_PER_REQUEST).map(|part| self.measure(part, window)),
        );
        let (curves, gaps): (Vec<_>, Vec<_>) = try_join_all(asked).await?.into_iter().unzip();
        Ok((queries.iter().copied().zip(curves.into_iter().flatten()).collect(), gaps.concat()))
    }

    /// The curve of each query, and CloudWatch's complaints.
    async fn measure(
        &self,
        queries: &[&Query],
        window: Window,
    ) -> anyhow::Result<(Vec<ValuesBySecond>, Vec<Gap>)> {
        let asked = queries.iter().enumerate().map(|(index, Query { metric, statistic, .. })| {
            json!({"Id": format!("m{index}"), "MetricStat": {"Metric": metric, "Period": PERIOD_SECONDS, "Stat": statistic}})
        });
        // The minute that is under way would look like a fall in traffic.
        let [start, end] = [window.start, window.end]
            .map(|time| time.as_second() / PERIOD_SECONDS * PERIOD_SECONDS);
        let body = json!({"MetricDataQueries": Vec::from_iter(asked), "StartTime": start, "EndTime": end.max(start + PERIOD_SECONDS)});
        let (mut curves, mut gaps) = (vec![BTreeMap::new(); queries.len()], Vec::new());
        for result in self.pages("GetMetricData", body, "MetricDataResults").await? {
            let numbers =
                |name| result[name].as_array().into_iter().flatten().filter_map(Value::as_f64);
            let index =
                result["Id"].as_str().and_then(|id| id.strip_prefix('m')?.parse::<usize>().ok());
            let Some(curve) = index.and_then(|index| curves.get_mut(index)) else { continue };
            curve.extend(numbers("Timestamps").map(|time| time as i64).zip(numbers("Values")));
            if let Some(status @ ("InternalError" | "Forbidden")) = result["StatusCode"].as_str() {
                gaps = vec![format!("some metrics were not read: {status}").into()];
            }
        }
        Ok((curves, gaps))
    }
}

impl Store for CloudWatchMetrics {
    fn probe(&self) -> Pending<'_, String> {
        Box::pin(async {
            let queries = self.queries().await?;
            let services =
                std::collections::BTreeSet::from_iter(queries.iter().map(|query| &query.service));
            ensure!(
                !services.is_empty(),
                "it has none of the usual metrics; check the region, or name yours under `queries`"
            );
            Ok(format!("it has metrics of {}", human::counted(services.len() as u64, "service")))
        })
    }
}

impl SeriesStore for CloudWatchMetrics {
    async fn read(
        &self,
        home: &Subject,
        wanted: &ServiceFilter,
    ) -> anyhow::Result<Fetched<SeriesByService>> {
        let known = self.queries().await?;
        // An ECS service's name is its own only within its cluster.
        let alerted =
            home.labels.get("ClusterName").or(home.location.cluster.as_ref()).map(SafeText::as_str);
        let cluster = alerted.filter(|_| known.iter().any(|query| query.cluster() == alerted));
        let mut queries = Vec::from_iter(known.iter().filter(|query| wanted.has(&query.service)));
        queries.retain(|query| {
            query.cluster().zip(cluster).is_none_or(|(own, alerted)| own == alerted)
        });
        let mut all = Fetched::<SeriesByService>::default();
        if queries.len() > MAX_METRICS {
            all.gaps.push(Gap::new(
                GapKind::Narrowed,
                format!("only {MAX_METRICS} of {} metrics were read", queries.len()),
            ));
            queries.truncate(MAX_METRICS);
        }
        // Percentiles are asked for apart, since not every metric and not every emulator has them.
        let (percentiles, plain): (Vec<_>, Vec<_>) =
            queries.iter().partition(|query| query.statistic.starts_with('p'));
        let (plain, percentiles) = join(
            self.measure_all(&plain, home.window),
            self.measure_all(&percentiles, home.window),
        )
        .await;
        let (mut curves, mut gaps) = plain?;
        let unread =
            |error| (Vec::new(), vec![format!("percentiles were not read: {error:#}").into()]);
        let (more_curves, more_gaps) = percentiles.unwrap_or_else(unread);
        curves.extend(more_curves);
        gaps.extend(more_gaps);
        curves.sort_by_key(|(query, _)| &query.service);
        for own in curves.chunk_by(|(a, _), (b, _)| a.service == b.service) {
            for (query, curve) in own {
                // CloudWatch records no count of zero, so a count has one wherever a sibling has a value.
                let is_count = query.statistic == "Sum";
                let others = own
                    .iter()
                    .filter(|_| is_count)
                    .flat_map(|(_, other)| other.keys())
                    .map(|time| (*time, 0.0));
                let divisor = if is_count { PERIOD_SECONDS as f64 } else { 1.0 };
                let point = |(time, value): (i64, f64)| {
                    Some(Point {
                        at: Timestamp::from_second(time + PERIOD_SECONDS).ok()?,
                        value: value / divisor,
                    })
                };
                let points =
                    BTreeMap::from_iter(others.chain(curve.clone())).into_iter().filter_map(point);
                let added =
                    grouped::add(&mut all.data, &query.service, &query.figure, points.collect());
                if let Some((series, cluster)) = added.zip(query.cluster()) {
                    series.labels.insert("ecs_cluster".into(), cluster.into());
                }
            }
        }
        all.gaps.extend(gaps);
        all.query = format!("GetMetricData, {}", human::counted(queries.len() as u64, "metric"));
        Ok(all)
    }
}
