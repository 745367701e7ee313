//! Adapters that fetch telemetry and hand it to the compactors. They only ever read.

mod checkup;
pub mod files;
mod findings;
mod gather;
mod git;
mod haul;
pub mod http;
pub mod input;
pub mod kubernetes;
mod local;
mod lookup;
#[cfg(test)]
pub mod mock;
mod reads;
mod remote;
mod session;
mod settings;
mod signal;
mod store;
pub mod telemetry;
#[cfg(test)]
mod tests;
mod threshold;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

pub use self::checkup::Checked;
use self::findings::Drafter;
pub use self::findings::is_only_capped;
use self::git::Repository;
pub use self::git::RepositorySettings;
pub use self::kubernetes::KubernetesSettings;
pub use self::reads::{OfferedRead, Read};
use self::session::Session;
pub use self::settings::{EvidenceSettings, LogSource, MetricSource, TraceSource, read_catalog};
use self::store::{LogStore, MetricStore, ReportStore, Source, Subject, TraceStore, before};
use crate::backend::{PartKind, PartState};
use crate::config::Config;
use crate::evidence::Window;
use crate::health::Health;
use crate::incident::{Incident, Labels};
use crate::mcp::Reader;
use crate::text::SafeText;

const MOST_REMEMBERED: usize = 1000;

/// What an incident wants to know about.
#[derive(Clone, Debug)]
pub struct Inquiry {
    pub service: SafeText,
    /// Every service with an alert in the incident.
    pub services: Vec<SafeText>,
    pub labels: Labels,
    pub started_at: Timestamp,
    pub now: Timestamp,
}

impl Inquiry {
    pub fn about(incident: &Incident, now: Timestamp) -> Self {
        Self {
            service: incident.service.clone(),
            services: incident.services.iter().cloned().collect(),
            labels: incident
                .lead_alert()
                .map(|alert| alert.content.labels.clone())
                .unwrap_or_default(),
            started_at: incident.started_at(),
            now,
        }
    }
}

pub struct Sources {
    logs: Vec<Source<dyn LogStore>>,
    traces: Vec<Source<dyn TraceStore>>,
    metrics: Vec<Source<dyn MetricStore>>,
    reports: Vec<Source<dyn ReportStore>>,
    repositories: Vec<Source<Repository>>,
    reads: Vec<Read>,
    reader: Reader,
    /// Set when the sources are paths that a person gave.
    session: Option<Session>,
    settings: EvidenceSettings,
    drafter: Arc<Drafter>,
    health: Health,
    memory: Mutex<BTreeMap<SafeText, Remembered>>,
}

/// What the last gathering learnt about a service.
#[derive(Clone, Default)]
struct Remembered {
    labels: Labels,
    /// Requests a second before the incident.
    usual_traffic: Option<f64>,
    /// The other services that were worth a look.
    related: Vec<SafeText>,
}

impl Sources {
    /// Connects to nothing yet.
    pub fn new(config: &Config, reader: Reader, health: Health) -> anyhow::Result<Self> {
        let mut sources = Self {
            logs: config.logs.iter().map(|source| source.open(config)).collect(),
            traces: config.traces.iter().map(|source| source.open(config)).collect(),
            metrics: config.metrics.iter().map(|source| source.open(config)).collect(),
            reads: config.reads.iter().map(|read| read.get_ref().clone()).collect(),
            ..Self::none(config, reader, health)?
        };
        if let Some((state, logs)) = config.kubernetes.as_ref().map(|cluster| cluster.open(config))
        {
            sources.reports.push(state);
            sources.logs.extend(logs);
        }
        let mut taken = Vec::new();
        let mut register = |name: &mut SafeText| {
            *name = unique_name(name, &mut taken);
            sources.health.report(PartKind::Source, name, PartState::Untried, "");
        };
        sources.logs.iter_mut().for_each(|source| register(&mut source.name));
        sources.traces.iter_mut().for_each(|source| register(&mut source.name));
        sources.metrics.iter_mut().for_each(|source| register(&mut source.name));
        sources.reports.iter_mut().for_each(|source| register(&mut source.name));
        for settings in &config.repositories {
            let Source { mut name, timeout, store } = settings.open(config);
            register(&mut name);
            sources.reports.push(Source { name: name.clone(), timeout, store: store.clone() });
            sources.repositories.push(Source { name, timeout, store });
        }
        Ok(sources)
    }

    /// Files, folders or `-`, in place of the configured sources.
    pub fn from_paths(
        paths: &[PathBuf],
        config: &Config,
        reader: Reader,
        health: Health,
    ) -> anyhow::Result<Self> {
        let redactor = &config.redactor();
        let given = local::Given::open(paths, redactor)?;
        Ok(Self {
            logs: vec![given.logs()],
            traces: vec![given.traces()],
            metrics: vec![given.metrics(redactor)],
            session: Some(Session::new(given, paths, redactor)),
            ..Self::none(config, reader, health)?
        })
    }

    /// For paths that recorded an incident: what to call it, and when its alert fired.
    pub fn recorded(mut self, name: SafeText, alerted_at: Option<Timestamp>) -> Self {
        if let Some(session) = &mut self.session {
            (session.name, session.alerted_at) = (name, alerted_at);
        }
        self
    }

    fn none(config: &Config, reader: Reader, health: Health) -> anyhow::Result<Self> {
        let settings = config.evidence.clone();
        let catalog = settings.catalog.as_ref().map(|path| read_catalog(&config.folder.join(path)));
        let drafter = Arc::new(Drafter {
            redactor: config.redactor(),
            traces: settings.traces(),
            catalog: catalog.transpose()?.unwrap_or_default(),
        });
        let (logs, traces, metrics, reports, repositories, reads, session, memory) =
            Default::default();
        Ok(Self {
            logs,
            traces,
            metrics,
            reports,
            repositories,
            reads,
            reader,
            session,
            settings,
            drafter,
            health,
            memory,
        })
    }

    /// The name of the incident that paths make.
    pub fn subject(&self) -> SafeText {
        self.session.as_ref().map(|session| session.name.clone()).unwrap_or_default()
    }

    fn subject_of(&self, inquiry: &Inquiry) -> Subject {
        let onset = before(inquiry.started_at.min(inquiry.now), self.settings.lead);
        let window =
            Window { start: before(onset, self.settings.baseline), onset, end: inquiry.now };
        let window = self.session.as_ref().map_or(window, Session::window);
        Subject { service: inquiry.service.clone(), labels: inquiry.labels.clone(), window }
    }

    fn memory(&self) -> MutexGuard<'_, BTreeMap<SafeText, Remembered>> {
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        if memory.len() > MOST_REMEMBERED {
            memory.pop_first();
        }
        memory
    }

    fn remembered(&self, service: &SafeText) -> Remembered {
        self.memory().get(service).cloned().unwrap_or_default()
    }
}

/// The wanted name or, where that is taken, the name with a number after it.
pub fn unique_name(wanted: &str, taken: &mut Vec<SafeText>) -> SafeText {
    let mut name = SafeText::from(wanted);
    for number in 2.. {
        if !taken.contains(&name) {
            break;
        }
        name = format!("{wanted} {number}").into();
    }
    taken.push(name.clone());
    name
}
