//! What was harmed: the services, their alerts, and the figures that moved.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::diagnosis::EvidenceRef;
use crate::evidence::metrics::{
    ALERT_ROW_PREFIX, Figure, MetricRow, MetricTable, Objective, Standard, Trend, Unit,
};
use crate::incident::{Evidence, EvidenceId, EvidenceKind, EvidenceSlot, Severity};
use crate::report::{History, Times};
use crate::text::SafeText;

const MAX_METRICS: usize = 8;

#[derive(Debug, Serialize)]
pub struct Impact {
    /// Those that have alerts.
    pub services: Vec<SafeText>,
    /// Those too, with the service at fault and any whose requests failed or slowed.
    pub affected_services: Vec<SafeText>,
    pub duration_seconds: Option<f64>,
    /// By service. One request that fails in a chain of services counts in each.
    pub failed_requests: Vec<FailedRequests>,
    pub alerts: Vec<AlertGroup>,
    /// The figures that moved, those of alerting and suspected services first.
    pub metrics: Vec<MetricImpact>,
    pub metrics_left_out: usize,
}

/// An estimate from the service's request rate and error rate.
#[derive(Debug, Serialize)]
pub struct FailedRequests {
    pub service: SafeText,
    pub count: u64,
    pub objective: Option<Objective>,
    /// The share of the failures that the objective allows in its window, at the usual traffic.
    pub budget_spent: Option<f64>,
}

/// The alerts of one name and service.
#[derive(Debug, Serialize)]
pub struct AlertGroup {
    pub name: SafeText,
    pub service: SafeText,
    pub severity: Severity,
    /// Of firings.
    pub count: usize,
    pub started_at: Timestamp,
    /// `None` while any of them fires.
    pub resolved_at: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct MetricImpact {
    pub evidence: EvidenceId,
    pub service: SafeText,
    pub name: SafeText,
    pub unit: Unit,
    pub baseline: Figure,
    /// The reading furthest from the baseline.
    pub worst: Figure,
    pub last: Figure,
    pub compares_with_yesterday: bool,
    pub points: Vec<CurvePoint>,
    /// It measures failures or latency.
    #[serde(skip)]
    is_about_requests: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct CurvePoint {
    pub at: Timestamp,
    pub value: Option<f64>,
    /// Yesterday's value, or the baseline.
    pub comparison: Option<f64>,
}

impl Impact {
    pub(super) fn of(history: &History, times: &Times) -> Self {
        let incident = &history.incident;
        let suspect = history.diagnosis().and_then(|diagnosis| diagnosis.culprit());
        let slots = || history.latest_slots().filter(|slot| slot.kind == EvidenceKind::Metrics);
        let mut metrics: Vec<_> = slots().flat_map(|slot| moved(history, slot)).collect();
        let mut failed_requests = Vec::from_iter(slots().filter_map(|slot| failed(history, slot)));
        failed_requests.sort_by_key(|one| {
            (one.service != incident.service, one.service.clone(), Reverse(one.count))
        });
        failed_requests.dedup_by(|later, first| later.service == first.service);
        let suffering =
            metrics.iter().filter(|metric| metric.is_about_requests).map(|metric| &metric.service);
        let mut affected = incident.service_names();
        affected.extend(suffering.chain(history.service_at_fault()));
        let affected_services = affected.into_iter().cloned().collect();
        metrics.sort_by_key(|MetricImpact { service, .. }| {
            let is_suspect = suspect.is_some_and(|suspect| suspect.service == *service);
            (*service != incident.service, !is_suspect, !incident.service_names().contains(service))
        });
        let metrics_left_out = metrics.len().saturating_sub(MAX_METRICS);
        metrics.truncate(MAX_METRICS);
        let services = incident.service_names().into_iter().cloned().collect();
        let duration_seconds = times.recover.as_ref().map(|stage| stage.seconds);
        Self {
            services,
            affected_services,
            duration_seconds,
            failed_requests,
            alerts: alert_groups(history),
            metrics,
            metrics_left_out,
        }
    }
}

fn alert_groups(history: &History) -> Vec<AlertGroup> {
    let mut groups = BTreeMap::new();
    for alert in history.firings() {
        let resolved_at =
            history.incident.alerts.get(alert.fingerprint.as_str()).and_then(|t| t.resolved_at);
        let group = groups.entry((&alert.service, &alert.content.name)).or_insert(AlertGroup {
            name: alert.content.name.clone(),
            service: alert.service.clone(),
            severity: alert.severity,
            count: 0,
            started_at: alert.started_at,
            resolved_at,
        });
        group.count += 1;
        group.severity = group.severity.min(alert.severity);
        group.started_at = group.started_at.min(alert.started_at);
        group.resolved_at = group.resolved_at.zip(resolved_at).map(|(a, b)| a.max(b));
    }
    let mut groups = Vec::from_iter(groups.into_values());
    groups.sort_by_key(|group| (group.severity, group.started_at));
    groups
}

fn tables<'a>(history: &'a History, slot: &EvidenceSlot) -> Vec<&'a MetricTable> {
    let version = |seq| match history.evidence(seq)? {
        Evidence::Metrics(table) => Some(table),
        _ => None,
    };
    history.versions(slot).into_iter().filter_map(version).collect()
}

/// Adds up requests times errors, less the usual errors, from where the incident's evidence begins.
fn failed(history: &History, slot: &EvidenceSlot) -> Option<FailedRequests> {
    let tables = tables(history, slot);
    let (first, last) = (tables.first()?, tables.last()?);
    let curve =
        |standard| joined(tables.iter().filter_map(|table| Some(&table.row(standard)?.trend)));
    let usual = |standard| first.row(standard)?.figures.baseline.value;
    let is_share = first.row(Standard::ErrorRate)?.unit == Unit::Ratio;
    let (requests, errors) = (curve(Standard::Requests), curve(Standard::ErrorRate));
    let from = history.onset().map_or(first.window.onset, |onset| onset.min(first.window.onset));
    let ends = errors.iter().skip(1).map(|next| next.at).chain([last.window.end]);
    let in_step = |(point, end): (&CurvePoint, Timestamp)| {
        let rate =
            requests.iter().rev().filter(|one| one.at <= point.at).find_map(|one| one.value)?;
        let share = point.value.filter(|_| end > from)? - usual(Standard::ErrorRate).unwrap_or(0.0);
        Some(rate * share * end.duration_since(point.at).as_secs_f64())
    };
    let count = errors.iter().zip(ends).filter_map(in_step).sum::<f64>().round();
    let budget_spent = last.objective.and_then(|Objective { percent, window }| {
        let rate =
            usual(Standard::Requests).or_else(|| requests.iter().find_map(|point| point.value))?;
        let allowed = rate * window.signed().as_secs_f64() * (1.0 - percent / 100.0);
        (allowed > 0.0).then(|| count / allowed)
    });
    (is_share && count >= 1.0).then(|| FailedRequests {
        service: last.service.clone(),
        count: count as u64,
        objective: last.objective,
        budget_spent,
    })
}

/// The rows of one source's table that were notable at some time, and that mattered: they show harm
/// to requests, an alert fired on them, or a ranking gave them as a reason.
fn moved(history: &History, slot: &EvidenceSlot) -> Vec<MetricImpact> {
    let tables = tables(history, slot);
    let Some(latest) = tables.last() else { return Vec::new() };
    let impact = |last: &MetricRow| {
        let is_about_requests = last.standard.is_some_and(|row| {
            !matches!(row, Standard::Requests | Standard::Cpu | Standard::Memory)
        });
        let cited =
            EvidenceRef::Metric { service: latest.service.clone(), metric: last.metric.clone() };
        let culprit = history.diagnosis().and_then(|diagnosis| diagnosis.culprit());
        let is_cited = culprit
            .is_some_and(|suspect| suspect.reasons.iter().any(|reason| reason.evidence == cited));
        let is_alerted = last.metric.starts_with(ALERT_ROW_PREFIX)
            || history
                .incident
                .lead_alert()
                .and_then(|alert| alert.content.condition.as_ref())
                .is_some_and(|rule| rule.contains(last.metric.as_str()));
        if !(is_about_requests || is_cited || is_alerted) {
            return None;
        }
        let rows = tables.iter().flat_map(|table| &table.rows);
        let rows: Vec<_> =
            rows.filter(|row| (&row.name, row.unit) == (&last.name, last.unit)).collect();
        // The first move decides. Against a later baseline, a return to normal looks like a rise.
        let notable = rows
            .iter()
            .find(|row| row.figures.is_notable)
            .filter(|row| row.is_harmed(&row.figures))?;
        let before = &notable.figures.baseline;
        let mut points = joined(rows.iter().map(|row| &row.trend));
        if !last.trend.compares_with_yesterday {
            // A later fetch may take part of the incident for its baseline.
            points.iter_mut().for_each(|point| point.comparison = before.value);
        }
        let readings = rows.iter().flat_map(|row| [row.figures.now.value, row.figures.peak.value]);
        let since_onset = points.iter().filter(|point| point.at >= latest.window.onset);
        let readings = readings.chain(since_onset.map(|point| point.value)).flatten();
        let fell = notable.figures.has_fallen();
        Some(MetricImpact {
            evidence: slot.id,
            service: latest.service.clone(),
            name: last.name.clone(),
            unit: last.unit,
            baseline: before.clone(),
            worst: Figure::new(readings.reduce(if fell { f64::min } else { f64::max }), last.unit),
            last: last.figures.now.clone(),
            compares_with_yesterday: last.trend.compares_with_yesterday,
            points,
            is_about_requests,
        })
    };
    latest.rows.iter().filter_map(impact).collect()
}

/// One curve from several fetches. Where they overlap, the later one knows better.
fn joined<'a>(trends: impl Iterator<Item = &'a Trend>) -> Vec<CurvePoint> {
    let mut points: Vec<CurvePoint> = Vec::new();
    for Trend { times, values, comparison, .. } in trends {
        let known = times.iter().zip(values).enumerate().skip_while(|(_, (_, v))| v.is_none());
        let mut later = known.map(|(step, (at, value))| CurvePoint {
            at: *at,
            value: *value,
            comparison: comparison.get(step).copied().flatten(),
        });
        if let Some(first) = later.next() {
            points.retain(|point| point.at < first.at);
            points.extend([first].into_iter().chain(later));
        }
    }
    points
}
