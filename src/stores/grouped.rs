//! A metric store that measures any set of services with the same few requests, so that the wide
//! look and the closer one differ only in that set.

use super::{
    Depth, Fetched, MAX_SERVICES, MetricStore, Pending, SeriesByService, Store, StoreContext,
    Subject, Survey,
};
use crate::evidence::metrics::{Point, Series};
use crate::evidence::{Gap, GapKind};
use crate::service::{Location, ServiceId};
use crate::text::{SafeText, human};

pub trait SeriesStore: Store {
    /// The series in the subject's window and location. It may give more services than were asked for.
    fn read(
        &self,
        home: &Subject,
        wanted: &ServiceFilter,
    ) -> impl Future<Output = anyhow::Result<Fetched<SeriesByService>>> + Send;
}

/// Names of services, their aliases included. With none, every service is wanted.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct ServiceFilter(pub Vec<String>);

impl ServiceFilter {
    pub fn has(&self, name: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|wanted| wanted.eq_ignore_ascii_case(name))
    }
}

pub struct Grouped<S>(pub S, pub StoreContext);

/// Files a series under its service, unless it has no points.
pub fn add<'a>(
    all: &'a mut SeriesByService,
    service: &str,
    metric: &str,
    points: Vec<Point>,
) -> Option<&'a mut Series> {
    let series = (!points.is_empty()).then(|| Series::new(service, metric, points))?;
    Some(all.entry(ServiceId::new(service, &Location::default())).or_default().push_mut(series))
}

impl<S: SeriesStore> Grouped<S> {
    async fn read(
        &self,
        home: &Subject,
        services: &[ServiceId],
    ) -> anyhow::Result<Fetched<SeriesByService>> {
        let Self(store, StoreContext { naming, redactor, .. }) = self;
        let aliases = services.iter().flat_map(|service| naming.aliases_of(service));
        let names = services.iter().map(|service| service.name.as_str()).chain(aliases);
        let wanted = ServiceFilter(names.map(String::from).collect());
        let Fetched { data, query, mut gaps } = store.read(home, &wanted).await?;
        let clean = |text: &mut SafeText| *text = redactor.redact(text).as_ref().into();
        let mut all = SeriesByService::new();
        for (service, mut series) in
            data.into_iter().filter(|(service, _)| wanted.has(&service.name))
        {
            if all.len() == MAX_SERVICES {
                let max = human::count(MAX_SERVICES as u64);
                gaps.push(Gap::new(
                    GapKind::Narrowed,
                    format!("only the first {max} services were measured"),
                ));
                break;
            }
            let mut service = naming.resolve(&service.name, &service.location);
            clean(&mut service.name);
            for one in &mut series {
                one.service = service.name.clone();
                one.labels.values_mut().chain([&mut one.metric]).for_each(clean);
            }
            all.entry(service).or_default().extend(series);
        }
        Ok(Fetched { data: all, query, gaps })
    }
}

impl<S: SeriesStore> Store for Grouped<S> {
    fn probe(&self) -> Pending<'_, String> {
        self.0.probe()
    }
}

impl<S: SeriesStore> MetricStore for Grouped<S> {
    fn survey<'a>(&'a self, home: &'a Subject, _: &'a [ServiceId]) -> Pending<'a, Fetched<Survey>> {
        Box::pin(async {
            let Fetched { data, query, gaps } = self.read(home, &[]).await?;
            Ok(Fetched { data: Survey { series: data, calls: Vec::new() }, query, gaps })
        })
    }

    fn series<'a>(
        &'a self,
        subjects: &'a [Subject],
        _: Depth,
    ) -> Pending<'a, Fetched<SeriesByService>> {
        Box::pin(async move {
            let Some(home) = subjects.first() else { return Ok(Fetched::default()) };
            self.read(home, &Vec::from_iter(subjects.iter().map(Subject::service_id))).await
        })
    }

    fn metric_names<'a>(&'a self, subject: &'a Subject) -> Pending<'a, Vec<String>> {
        Box::pin(async {
            let own = self.read(subject, &[subject.service_id()]).await?.data;
            Ok(own.into_values().flatten().map(|series| series.metric.to_string()).collect())
        })
    }
}
