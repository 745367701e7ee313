//! The wide look: every service in the incident's namespace, and those beyond it that they call.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::Prometheus;
use super::calls::{self, CallEdge};
use super::client::is_too_wide;
use super::discovery::MetricProbe;
use super::families::{self, FamilyShape, Metric};
use super::measure::Measurement;
use super::selection::SeriesSelection;
use crate::evidence::{Gap, GapKind};
use crate::service::ServiceId;
use crate::stores::{Depth, Fetched, MAX_SERVICES, Subject, Survey};
use crate::text::human;

/// How many times the call graph is followed into further namespaces.
const MAX_HOPS: usize = 3;

impl Prometheus {
    /// `known` are the services that matter most: those that alert, and their known neighbours.
    pub(super) async fn survey_around(
        &self,
        home: &Subject,
        known: &[ServiceId],
    ) -> anyhow::Result<Fetched<Survey>> {
        let mut selection = SeriesSelection::around(&self.naming, home, known);
        let (mut gaps, mut calls) = (Vec::new(), BTreeSet::new());
        let mut names = Vec::new();
        for hop in 0..=MAX_HOPS {
            let (found, warnings) = match self.known_names(&selection).await {
                Err(error) if is_too_wide(&error) && !known.is_empty() => {
                    gaps.push(only_known(known, &error));
                    selection = selection.only(known);
                    self.known_names(&selection).await?
                }
                found => found?,
            };
            names = found;
            gaps.extend(warnings.into_iter().map(|warning| Gap::new(GapKind::Narrowed, warning)));
            let (found, own_gaps) = self.calls(&selection, &names).await;
            calls.extend(found);
            gaps.extend(own_gaps);
            let further = reached(&calls, home, known).into_iter().map(|service| &service.location);
            let further = further.filter(|location| !selection.includes(location));
            let further = Vec::from_iter(further.filter_map(|location| location.namespace.clone()));
            if further.is_empty() || hop == MAX_HOPS || selection.services.is_some() {
                break;
            }
            selection.namespaces.extend(further);
        }

        let reached = reached(&calls, home, known);
        let is_in_scope = |service: &ServiceId| {
            !service.location.conflicts_with(&home.location)
                || reached.iter().any(|one| one.matches(service))
        };
        let mut metrics = self.inventory(&names, &selection, None, known, &mut gaps).await;
        let mut services = BTreeSet::new();
        for (_, probe) in &mut metrics {
            probe.services.retain(is_in_scope);
            services.extend(&probe.services);
        }
        let near = nearest_first(&calls, known);
        if services.len() > MAX_SERVICES {
            let (kept, gap) = within_limit(services, &near);
            gaps.push(gap);
            metrics
                .iter_mut()
                .for_each(|(_, probe)| probe.services.retain(|one| kept.contains(one)));
            selection = selection.only(&Vec::from_iter(kept));
        }

        let first = &near[..near.len().min(MAX_SERVICES / 100)];
        let part_queries = Default::default();
        let measurement =
            Measurement { store: self, selection: &selection, depth: None, first, part_queries };
        let Fetched { data: mut series, query, gaps: more } = measurement.run(&metrics).await?;
        series.retain(|service, _| is_in_scope(service));
        gaps.extend(more);
        let calls = Vec::from_iter(calls.iter().filter(|(caller, _)| is_in_scope(caller)).cloned());
        Ok(Fetched { data: Survey { series, calls }, query, gaps })
    }

    pub(super) async fn known_names(
        &self,
        selection: &SeriesSelection<'_>,
    ) -> anyhow::Result<(Vec<String>, Vec<String>)> {
        let pattern = format!("{}|{}", families::name_pattern(), calls::name_pattern());
        let edges = selection.services.is_none().then(|| calls::selectors_by_caller(selection));
        self.client.names(&pattern, selection, &edges.unwrap_or_default()).await
    }

    /// The known metrics that the selected services have, each with what its probe found.
    pub(super) async fn inventory(
        &self,
        names: &[String],
        selection: &SeriesSelection<'_>,
        depth: Option<Depth>,
        known: &[ServiceId],
        gaps: &mut Vec<Gap>,
    ) -> Vec<(Metric, MetricProbe)> {
        let (mut metrics, left_out) =
            families::recognise(&Vec::from_iter(names.iter().map(String::as_str)));
        metrics.retain(|metric| match depth {
            None => !metric.is_of_hosts(),
            Some(Depth::Traffic) => {
                matches!(metric.family.shape, FamilyShape::Requests | FamilyShape::Durations(_))
            }
            Some(Depth::Today | Depth::WithYesterday) => true,
        });
        if let Some(first) = left_out.first() {
            let count = human::counted(left_out.len() as u64, "metric");
            gaps.push(Gap::new(GapKind::Capped, format!("left out {count}, such as {first}")));
        }
        let mut groups = BTreeMap::<&str, Vec<&Metric>>::new();
        for metric in &metrics {
            let group = groups.entry(metric.group()).or_default();
            // Pools and queues belong to different services, so each is counted.
            if group.is_empty() || metric.family.shape == FamilyShape::Backlog {
                group.push(metric);
            }
        }
        let mut asked = Vec::new();
        for group in groups.values() {
            asked.push(async move {
                match self.client.probe(group, selection).await {
                    Ok(probe) => (Some(probe), None),
                    Err(error) if depth.is_none() && is_too_wide(&error) && !known.is_empty() => {
                        let probe = self.client.probe(group, &selection.only(known)).await;
                        (probe.ok(), Some(only_known(known, &error)))
                    }
                    Err(_) => (None, None),
                }
            });
        }
        let mut probes = BTreeMap::new();
        for (group, (probe, gap)) in groups.keys().zip(join_all(asked).await) {
            let warnings = probe.iter().flat_map(|probe| probe.warnings.clone());
            gaps.extend(gap.into_iter().chain(warnings.map(Gap::from)));
            probes.insert(*group, probe);
        }
        let probed = metrics.iter().filter_map(|metric| match &probes[metric.group()] {
            Some(probe) => (!probe.services.is_empty()).then(|| (metric.clone(), probe.clone())),
            None => Some((metric.clone(), MetricProbe::assumed(selection))),
        });
        probed.collect()
    }
}

fn only_known(known: &[ServiceId], refusal: &anyhow::Error) -> Gap {
    let count = human::counted(known.len() as u64, "service");
    let text = format!(
        "it would not list the services, so only the {count} known before could be asked about: {refusal:#}"
    );
    Gap::new(GapKind::Narrowed, text)
}

/// The known services, and all that they and the incident's own namespace call, directly or not.
fn reached<'c>(
    calls: &'c BTreeSet<CallEdge>,
    home: &Subject,
    known: &'c [ServiceId],
) -> BTreeSet<&'c ServiceId> {
    let mut reached = BTreeSet::from_iter(known);
    loop {
        let is_reached = |caller: &ServiceId| {
            !caller.location.conflicts_with(&home.location) || reached.contains(caller)
        };
        let new =
            calls.iter().filter(|(caller, callee)| is_reached(caller) && !reached.contains(callee));
        let new = Vec::from_iter(new.map(|(_, callee)| callee));
        if new.is_empty() {
            reached.retain(|service| service.location.conflicts_with(&home.location));
            return reached;
        }
        reached.extend(new);
    }
}

/// The known services, then those that they call, and so on.
fn nearest_first(calls: &BTreeSet<CallEdge>, known: &[ServiceId]) -> Vec<ServiceId> {
    let mut callees = BTreeMap::<_, Vec<_>>::new();
    calls.iter().for_each(|(caller, callee)| callees.entry(&caller.name).or_default().push(callee));
    let (mut found, mut next) = (known.to_vec(), 0);
    while let Some(caller) = found.get(next) {
        found.extend(callees.remove(&caller.name).into_iter().flatten().cloned());
        next += 1;
    }
    let mut seen = BTreeSet::new();
    found.retain(|service| seen.insert(service.clone()));
    found
}

fn within_limit(services: BTreeSet<&ServiceId>, near: &[ServiceId]) -> (BTreeSet<ServiceId>, Gap) {
    let distances =
        BTreeMap::from_iter(near.iter().map(|service| &service.name).zip(0..near.len()).rev());
    let mut ordered = Vec::from_iter(services);
    ordered.sort_by_key(|service| distances.get(&service.name).copied().unwrap_or(usize::MAX));
    let [all, max] = [ordered.len(), MAX_SERVICES].map(|count| human::count(count as u64));
    let text = format!(
        "{all} services are in scope, and {max} were measured: those that alert, those that they \
         call, then the rest by name; give the alert a namespace to narrow it"
    );
    (ordered.into_iter().take(MAX_SERVICES).cloned().collect(), Gap::new(GapKind::Narrowed, text))
}
