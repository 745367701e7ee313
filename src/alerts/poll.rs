//! Asks each Alertmanager, and Datadog, what is firing, so that guardian needs no open port.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures::future::{join, join_all};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::mpsc;

use super::alertmanager::AlertmanagerAlert;
use super::datadog;
use super::draft::{Normaliser, RawAlert};
use super::settings::AlertSettings;
use super::watch::{Watch, WatchSettings};
use crate::collect::SourceSettings;
use crate::health::{ComponentKind, ComponentState, Health, HealthResult, unique_name};
use crate::incident::Alert;
use crate::io::http::{self, Endpoint};
use crate::stores;
use crate::text::{Period, SafeText};
use crate::workflow::SenderRestart;

pub(super) const MIN_INTERVAL: Duration = Duration::from_millis(100);
const TIMEOUT: Period = Period::seconds(10);
/// Alertmanager keeps no alerts over a restart, and Prometheus sends each again within two minutes or so.
const RESEND_WITHIN: Period = Period::minutes(4);

/// All that one source has firing. An alert that it listed before and now does not is resolved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FiringAlerts {
    pub source: SafeText,
    pub firing: Vec<Alert>,
    /// Fingerprints of alerts that are silenced or inhibited: not resolved, and not to be opened.
    pub suppressed: Vec<String>,
    pub restart: Option<SenderRestart>,
}

pub struct Poller {
    pub name: SafeText,
    endpoint: Endpoint,
    sender: PolledSystem,
    interval: Period,
    normaliser: Normaliser,
}

enum PolledSystem {
    Alertmanager { filter: Vec<String> },
    Datadog { tags: Vec<String> },
}

/// Everything that is asked for alerts at intervals.
pub struct Pollers {
    pub(super) pollers: Vec<Poller>,
    watches: Vec<Watch>,
}

impl Pollers {
    pub fn new(
        senders: &[AlertSettings],
        watches: &[WatchSettings],
        sources: &SourceSettings,
        normaliser: &Normaliser,
    ) -> Self {
        Self {
            pollers: Poller::all(senders, &sources.context.folder, normaliser),
            watches: Watch::all(watches, sources, normaliser),
        }
    }

    /// Never returns. A poll that fails sends nothing, so nothing looks resolved.
    pub async fn run(self, health: Health, listings: mpsc::Sender<FiringAlerts>) {
        let polling = self.pollers.iter().map(|poller| poller.run(&health, &listings));
        let watching = self.watches.iter().map(|watch| watch.run(&health, &listings));
        join(join_all(polling), join_all(watching)).await;
        std::future::pending().await
    }

    /// Tries each once.
    pub async fn check(self) -> Vec<HealthResult> {
        let named = |name: &SafeText, result: anyhow::Result<String>| {
            (format!("alerts: {name}"), result.map_err(|error| format!("{error:#}")))
        };
        let polled = self.pollers.into_iter().map(async |poller| {
            named(
                &poller.name,
                poller.list().await.map(|list| format!("{} firing", list.firing.len())),
            )
        });
        let watched =
            self.watches.into_iter().map(async |watch| named(&watch.name, watch.describe().await));
        let (polled, watched) = join(join_all(polled), join_all(watched)).await;
        [polled, watched].concat()
    }
}

impl Poller {
    fn all(senders: &[AlertSettings], folder: &Path, normaliser: &Normaliser) -> Vec<Self> {
        let mut names = Vec::new();
        let poller = |settings: &AlertSettings| {
            let (name, endpoint, sender, interval) = match settings {
                AlertSettings::Alertmanager(polled) => (
                    polled.name.as_deref().unwrap_or("alertmanager"),
                    Endpoint::new(&polled.url, &polled.auth, folder),
                    PolledSystem::Alertmanager { filter: polled.filter.clone() },
                    polled.interval,
                ),
                AlertSettings::Datadog(monitors) => (
                    monitors.name.as_deref().unwrap_or("datadog monitors"),
                    stores::datadog::endpoint(&monitors.url, &monitors.auth, folder),
                    PolledSystem::Datadog { tags: monitors.tags.clone() },
                    monitors.interval.unwrap_or(Period::seconds(20)),
                ),
                _ => return None,
            };
            Some(Self {
                name: unique_name(name, &mut names),
                endpoint,
                sender,
                interval,
                normaliser: normaliser.clone(),
            })
        };
        senders.iter().filter_map(poller).collect()
    }

    pub async fn list(&self) -> anyhow::Result<FiringAlerts> {
        let now = Timestamp::now();
        let drafts = async {
            match &self.sender {
                PolledSystem::Alertmanager { filter } => {
                    self.alerts_of_alertmanager(filter, now).await
                }
                PolledSystem::Datadog { tags } => datadog::triggered(&self.endpoint, tags).await,
            }
        };
        let drafts = tokio::time::timeout(TIMEOUT.duration(), drafts).await.ok();
        let mut listing = FiringAlerts { source: self.name.clone(), ..FiringAlerts::default() };
        for (draft, is_suppressed) in
            drafts.with_context(|| format!("no answer within {TIMEOUT}"))??
        {
            let report = self.normaliser.report(draft, now);
            if is_suppressed {
                listing.suppressed.push(report.alert.fingerprint);
            } else if report.firing {
                listing.firing.push(Alert { listed_by: Some(self.name.clone()), ..report.alert });
            }
        }
        Ok(listing)
    }

    /// Each with whether it is suppressed.
    async fn alerts_of_alertmanager(
        &self,
        filter: &[String],
        now: Timestamp,
    ) -> anyhow::Result<Vec<(RawAlert, bool)>> {
        let query = Vec::from_iter(filter.iter().map(|one| ("filter", one.as_str())));
        let body = self.endpoint.get(&["api", "v2", "alerts"], &query).await?;
        let entries: Vec<Box<RawValue>> = http::parse(&body, "Alertmanager")?;
        let draft = |entry: AlertmanagerAlert| {
            let is_suppressed = entry.is_suppressed();
            Some((entry.draft(false, now).ok()?, is_suppressed))
        };
        Ok(entries
            .iter()
            .filter_map(|entry| draft(AlertmanagerAlert::parse(entry).ok()?))
            .collect())
    }

    /// `None` for a server that does not say, such as Grafana's.
    async fn started_at(&self) -> Option<Timestamp> {
        #[derive(Deserialize)]
        struct AlertmanagerStatus {
            uptime: Timestamp,
        }
        let PolledSystem::Alertmanager { .. } = self.sender else { return None };
        let request = self.endpoint.get(&["api", "v2", "status"], &[]);
        let body = tokio::time::timeout(TIMEOUT.duration(), request).await.ok()?.ok()?;
        Some(http::parse::<AlertmanagerStatus>(&body, "Alertmanager").ok()?.uptime)
    }

    async fn run(&self, health: &Health, listings: &mpsc::Sender<FiringAlerts>) {
        let report =
            |state, detail: &str| health.report(ComponentKind::Alerts, &self.name, state, detail);
        report(ComponentState::Untried, "");
        let mut restart: Option<SenderRestart> = None;
        loop {
            match self.list().await {
                Ok(mut listing) => {
                    // Asked second, so that a restart between the two requests is not missed.
                    if let Some(at) = self
                        .started_at()
                        .await
                        .filter(|at| restart.as_ref().is_none_or(|known| known.at < *at))
                    {
                        restart = Some(SenderRestart { at, listed: Default::default() });
                    } else if let Some(restart) = &mut restart {
                        let firing = listing.firing.iter().map(|alert| &alert.fingerprint);
                        restart.listed.extend(firing.chain(&listing.suppressed).cloned());
                    }
                    restart.take_if(|restart| restart.at + RESEND_WITHIN < Timestamp::now());
                    listing.restart = restart.clone();
                    report(ComponentState::Ok, "");
                    if listings.send(listing).await.is_err() {
                        return;
                    }
                }
                Err(error) => report(ComponentState::Down, &format!("{error:#}")),
            }
            tokio::time::sleep(self.interval.duration().max(MIN_INTERVAL)).await;
        }
    }
}
