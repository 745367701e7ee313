//! The `[evidence]` section, and the kinds of `[[logs]]`, `[[traces]]` and `[[metrics]]`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;

use super::remote::{elasticsearch, jaeger, loki, tempo};
use super::store::{LogStore, MetricStore, Source, TraceStore};
use super::{input, local, remote};
use crate::config::Config;
use crate::evidence::topology::Catalog;
use crate::evidence::traces::TraceSettings;
use crate::text::{Pattern, Period};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceSettings {
    /// How long before its alert a fault is taken to have begun.
    pub lead: Period,
    /// How much time before that it is compared with.
    pub baseline: Period,
    pub catalog: Option<PathBuf>,
    gateways: Vec<Pattern>,
    collapse_sidecars: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum LogSource {
    File(local::Settings),
    Loki(loki::Settings),
    Elasticsearch(elasticsearch::Settings),
    OpenSearch(elasticsearch::Settings),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TraceSource {
    File(local::Settings),
    Jaeger(jaeger::Settings),
    Tempo(tempo::Settings),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum MetricSource {
    File(local::Settings),
    Prometheus(Box<remote::prometheus::Settings>),
}

impl LogSource {
    pub(super) fn open(&self, config: &Config) -> Source<dyn LogStore> {
        match self {
            Self::File(settings) => settings.logs(config),
            Self::Loki(settings) => settings.open(config),
            Self::Elasticsearch(settings) => settings.open("elasticsearch", config),
            Self::OpenSearch(settings) => settings.open("opensearch", config),
        }
    }
}

impl TraceSource {
    pub(super) fn open(&self, config: &Config) -> Source<dyn TraceStore> {
        match self {
            Self::File(settings) => settings.traces(config),
            Self::Jaeger(settings) => settings.open(config),
            Self::Tempo(settings) => settings.open(config),
        }
    }
}

impl MetricSource {
    pub(super) fn open(&self, config: &Config) -> Source<dyn MetricStore> {
        match self {
            Self::File(settings) => settings.metrics(config),
            Self::Prometheus(settings) => settings.open(config),
        }
    }
}

impl Default for EvidenceSettings {
    fn default() -> Self {
        let TraceSettings { gateways, collapse_sidecars } = TraceSettings::default();
        let (lead, baseline) = (Period::minutes(5), Period::minutes(30));
        Self { lead, baseline, catalog: None, gateways, collapse_sidecars }
    }
}

impl EvidenceSettings {
    pub fn traces(&self) -> TraceSettings {
        TraceSettings { gateways: self.gateways.clone(), collapse_sidecars: self.collapse_sidecars }
    }
}

pub fn read_catalog(path: &Path) -> anyhow::Result<Catalog> {
    let name = path.display().to_string();
    let text = input::open(path).and_then(io::read_to_string);
    let text = text.with_context(|| format!("cannot read the catalog {name}"))?;
    Catalog::parse(&name, &text).map_err(|error| anyhow!("{name}: {error}"))
}
