//! Measures the selected services: one query for each figure, however many services there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::{OptionFuture, join, join_all};

use super::Prometheus;
use super::client::{Matrix, PrometheusSeries, RangeSteps, is_too_wide};
use super::discovery::MetricProbe;
use super::families::{Formula, Metric, STATUS_LABELS};
use super::selection::SeriesSelection;
use crate::evidence::metrics::{Labels, Series, Standard};
use crate::evidence::traces::code::rpc_by_number;
use crate::evidence::{Gap, GapKind};
use crate::service::ServiceId;
use crate::stores::{DAY, Depth, Fetched, START_TIME, SeriesByService};
use crate::text::human::counted;

/// A refused query is asked again in this many parts, and so is each refused part.
const PARTS: usize = 4;
/// How many such further queries one look may take.
const MAX_PART_QUERIES: usize = 64;
/// An earlier family counts unless it sees less than this share of the requests that another sees,
/// as when HTTP serves only a gRPC server's health checks.
const ENOUGH_TRAFFIC: f64 = 0.5;
const INSTANCE_LABELS: [&str; 2] = ["pod", "instance"];

pub struct Measurement<'a> {
    pub store: &'a Prometheus,
    pub selection: &'a SeriesSelection<'a>,
    /// `None` for the survey, which has no breakdown by instance.
    pub depth: Option<Depth>,
    /// The services to measure whatever else must be left out.
    pub first: &'a [ServiceId],
    pub part_queries: AtomicUsize,
}

/// One figure of one metric.
struct MetricFigure<'a> {
    /// The metric's position among those measured.
    rank: usize,
    metric: &'a Metric,
    probe: &'a MetricProbe,
    name: &'a str,
    formula: Formula,
    by_instance: bool,
}

/// A service's series, by figure and then by the rank of their metric.
type SeriesByFigure = BTreeMap<String, BTreeMap<usize, Vec<Series>>>;

impl Measurement<'_> {
    /// Fails only if every query does.
    pub async fn run(
        &self,
        metrics: &[(Metric, MetricProbe)],
    ) -> anyhow::Result<Fetched<SeriesByService>> {
        let figures = self.figures(metrics);
        let replies = join_all(figures.iter().map(|figure| self.measure(figure))).await;
        let (mut choices, mut gaps) = (BTreeMap::<ServiceId, SeriesByFigure>::new(), Vec::new());
        let mut failures = Vec::new();
        for (figure, reply) in figures.iter().zip(replies) {
            let Fetched { data, gaps: own, .. } = match reply {
                Ok(fetched) => fetched,
                Err(error) => {
                    gaps.push(self.gap(format!("{}: {error:#}", figure.name)));
                    failures.push(error);
                    continue;
                }
            };
            gaps.extend(own);
            for (service, series) in data {
                let by_rank =
                    choices.entry(service).or_default().entry(figure.name.into()).or_default();
                by_rank.entry(figure.rank).or_default().extend(series);
            }
        }
        if failures.len() == figures.len()
            && let Some(error) = failures.pop()
        {
            return Err(error);
        }
        let names = BTreeSet::from_iter(figures.iter().map(|figure| figure.metric.name.as_str()));
        let query = Vec::from_iter(names).join(", ");
        let data = choices.into_iter().map(|(service, own)| (service, choose(own))).collect();
        Ok(Fetched { data, query, gaps })
    }

    fn figures<'m>(&self, metrics: &'m [(Metric, MetricProbe)]) -> Vec<MetricFigure<'m>> {
        let mut figures = Vec::new();
        for (rank, (metric, probe)) in metrics.iter().enumerate() {
            for (name, formula) in metric.figures() {
                let breakdowns: &[bool] = match (self.depth, formula) {
                    _ if self.store.settings.queries.contains_key(name) => &[],
                    // A sum of start times means nothing.
                    (None, _) if name == START_TIME => &[],
                    (Some(Depth::Traffic), Formula::Count) => &[false],
                    (Some(Depth::Traffic), _) => &[],
                    // Percentiles of instances cannot be joined, and their means only roughly.
                    (None, _) | (_, Formula::Tail(_)) => &[false],
                    (_, Formula::Mean(_)) => &[false, true],
                    _ => &[true],
                };
                let figure =
                    |&by_instance| MetricFigure { rank, metric, probe, name, formula, by_instance };
                figures.extend(breakdowns.iter().map(figure));
            }
        }
        figures
    }

    async fn measure(&self, figure: &MetricFigure<'_>) -> anyhow::Result<Fetched<SeriesByService>> {
        let (steps, _) = figure.probe.plan(self.selection.home().window);
        let is_standard = Standard::ALL.iter().any(|row| row.metric() == figure.name);
        let is_part = figure.by_instance && matches!(figure.formula, Formula::Mean(_));
        let yesterday = (self.depth == Some(Depth::WithYesterday) && is_standard && !is_part)
            .then(|| self.ask(figure, self.selection, steps.earlier_by(DAY.signed().as_secs())));
        let today = self.ask(figure, self.selection, steps);
        let (today, yesterday) = join(today, OptionFuture::from(yesterday)).await;

        let can_split = self.depth.is_none() && figure.probe.services.len() > 1;
        let (curves, mut gaps) = match today {
            Ok(Matrix { curves, warnings }) if warnings.is_empty() || !can_split => {
                (curves, warnings.into_iter().map(|warning| self.gap(warning)).collect())
            }
            Ok(Matrix { curves, warnings }) => {
                let (parts, gap) = self.in_parts(figure, steps, &warnings.join(", ")).await;
                (if parts.len() >= curves.len() { parts } else { curves }, vec![gap])
            }
            Err(error) if can_split && is_too_wide(&error) => {
                let (parts, gap) = self.in_parts(figure, steps, &format!("{error:#}")).await;
                (parts, vec![gap])
            }
            Err(error) => return Err(error),
        };
        let yesterday = yesterday.transpose();
        let yesterday =
            yesterday.inspect_err(|error| gaps.push(format!("yesterday: {error}").into()));
        let yesterday = yesterday.ok().flatten().unwrap_or_default().curves;
        Ok(Fetched { data: self.series(figure, curves, yesterday), query: String::new(), gaps })
    }

    async fn ask(
        &self,
        figure: &MetricFigure<'_>,
        selection: &SeriesSelection<'_>,
        steps: RangeSteps,
    ) -> anyhow::Result<Matrix> {
        let MetricFigure { metric, probe, formula, by_instance, .. } = *figure;
        let statuses = STATUS_LABELS.into_iter().filter(|_| formula == Formula::Count);
        let more =
            Vec::from_iter(statuses.chain(INSTANCE_LABELS.into_iter().filter(|_| by_instance)));
        let by = selection.grouping(&probe.usage, &more);
        let range = self.rate_seconds(probe);
        let query = metric.query(formula, &selection.selectors(&probe.usage), &by, range);
        let mut matrix = self.store.client.range(&query, steps).await?;
        if selection.services.is_some() {
            matrix.curves.retain(|curve| selection.identify(curve).is_some());
        }
        Ok(matrix)
    }

    fn rate_seconds(&self, probe: &MetricProbe) -> i64 {
        let configured =
            self.store.settings.rate_window.map(|range| range.signed().as_secs().max(1));
        configured.unwrap_or(probe.plan(self.selection.home().window).1)
    }

    /// Asks about a few services at a time, those that matter most on their own.
    async fn in_parts(
        &self,
        figure: &MetricFigure<'_>,
        steps: RangeSteps,
        cause: &str,
    ) -> (Vec<PrometheusSeries>, Gap) {
        let is_first = |service: &ServiceId| self.first.iter().any(|one| one.matches(service));
        let (first, rest): (Vec<_>, Vec<_>) =
            figure.probe.services.iter().cloned().partition(is_first);
        let split = |services: &[ServiceId]| {
            Vec::from_iter(
                services.chunks(services.len().div_ceil(PARTS).max(1)).map(<[_]>::to_vec),
            )
        };
        let mut parts = Vec::from_iter([first].into_iter().filter(|part| !part.is_empty()));
        let (mut curves, mut measured, mut waiting) = (Vec::new(), 0, split(&rest));
        loop {
            let may_ask =
                |_: &_| self.part_queries.fetch_add(1, Ordering::Relaxed) < MAX_PART_QUERIES;
            parts.extend(waiting.drain(..).take_while(may_ask));
            if parts.is_empty() {
                break;
            }
            let selections = Vec::from_iter(parts.iter().map(|part| self.selection.only(part)));
            let replies = join_all(Vec::from_iter(
                selections.iter().map(|part| self.ask(figure, part, steps)),
            ))
            .await;
            for (part, reply) in std::mem::take(&mut parts).into_iter().zip(replies) {
                match reply {
                    Ok(matrix) if matrix.warnings.is_empty() => {
                        measured += part.len();
                        curves.extend(matrix.curves);
                    }
                    Err(error) if !is_too_wide(&error) => {}
                    _ => waiting.extend(split(&part).into_iter().filter(|_| part.len() > 1)),
                }
            }
        }
        let all = counted(figure.probe.services.len() as u64, "service");
        let text = format!(
            "{} was asked for in parts, which gave {measured} of {all}: {cause}",
            figure.name
        );
        (curves, self.gap(text))
    }

    fn series(
        &self,
        figure: &MetricFigure<'_>,
        today: Vec<PrometheusSeries>,
        yesterday: Vec<PrometheusSeries>,
    ) -> SeriesByService {
        let mut by_labels = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
        for PrometheusSeries { labels, points } in today {
            by_labels.entry(labels).or_default().0 = points;
        }
        for PrometheusSeries { labels, points } in yesterday {
            by_labels.entry(labels).or_default().1 = points;
        }
        let mut by_service = SeriesByService::new();
        for (labels, (points, yesterday)) in by_labels {
            let curve = PrometheusSeries { labels, points };
            let Some((service, _)) = self.selection.identify(&curve) else { continue };
            let labels = self.labels(&curve);
            let rate_seconds =
                (figure.formula == Formula::Count).then(|| self.rate_seconds(figure.probe));
            let series = Series {
                labels,
                yesterday,
                rate_seconds,
                ..Series::new("", figure.name, curve.points)
            };
            by_service.entry(self.store.redacted(service)).or_default().push(series);
        }
        by_service
    }

    /// Every family's rows share `code` and `instance`, whichever names the store has for them.
    fn labels(&self, curve: &PrometheusSeries) -> Labels {
        let first = |names: &[&str]| names.iter().find_map(|name| curve.label(name));
        let numbered = curve.label("rpc_grpc_status_code").and_then(|code| code.parse().ok());
        let code = numbered.and_then(rpc_by_number).or(first(&STATUS_LABELS));
        let named = [("code", code), ("instance", first(&INSTANCE_LABELS))];
        let label = |(name, value): (&str, Option<&str>)| {
            Some((name.into(), self.store.redactor.redact_field(name, value?).as_ref().into()))
        };
        named.into_iter().filter_map(label).collect()
    }

    /// A hole in the survey leaves services unseen. One in a closer look only leaves out a detail.
    fn gap(&self, text: String) -> Gap {
        Gap::new(if self.depth.is_none() { GapKind::Narrowed } else { GapKind::Partial }, text)
    }
}

/// For each figure, the series of one metric: the first from the one that sees the service's requests.
fn choose(choices: SeriesByFigure) -> Vec<Series> {
    let values = |series: &[Series]| {
        let points = series.iter().flat_map(|one| &one.points);
        Vec::from_iter(points.map(|point| point.value).filter(|value| value.is_finite()))
    };
    let rate = |series: &[Series]| {
        let steps = series.iter().map(|one| one.points.len()).max().unwrap_or(0);
        values(series).iter().sum::<f64>() / steps.max(1) as f64
    };
    let requests = choices.get(Standard::Requests.metric()).into_iter().flatten();
    let rates = Vec::from_iter(requests.map(|(rank, series)| (*rank, rate(series))));
    let max = rates.iter().map(|(_, rate)| *rate).fold(0.0, f64::max);
    let best = rates.iter().find(|(_, rate)| *rate >= max * ENOUGH_TRAFFIC).map_or(0, |one| one.0);
    let chosen = choices.into_values().filter_map(|by_rank| {
        let with_data = by_rank.into_iter().filter(|(_, series)| !values(series).is_empty());
        with_data.min_by_key(|(rank, _)| (*rank < best, *rank))
    });
    chosen.flat_map(|(_, series)| told_apart(series)).collect()
}

/// Two jobs can scrape one service. Their curves must add up, so they need different labels.
fn told_apart(mut series: Vec<Series>) -> Vec<Series> {
    if BTreeSet::from_iter(series.iter().map(|one| &one.labels)).len() < series.len() {
        let mut seen = BTreeMap::<Labels, usize>::new();
        for one in &mut series {
            let number = seen.entry(one.labels.clone()).or_default();
            *number += 1;
            one.labels.insert("target".into(), number.to_string().into());
        }
    }
    series
}
