//! Turns an incident and its evidence into a proposal: by a model where one may be used, and else
//! by the runbooks. Nothing here can act, and nothing that it returns is trusted.

mod case;
mod runbook;
mod settings;
mod steps;
mod tried;

use std::path::Path;

use anyhow::Result;

pub use case::{Case, Desk, OfferedTool};
pub use settings::{ModelSettings, PlanningSettings};

use crate::config::Config;
use crate::health::Health;
use crate::incident::{Incident, IncidentId, Proposal};
use crate::knowledge::{Asker, Knowledge};
use crate::text::SafeText;

pub struct Planners {
    knowledge: Knowledge,
}

impl Planners {
    /// `folder` is the data folder, which holds the search index.
    pub fn new(config: &Config, folder: &Path, _: Health) -> Result<Self> {
        let knowledge =
            Knowledge::new(&config.knowledge, &config.folder, Some(folder), config.redactor());
        Ok(Self { knowledge })
    }

    /// Set while a model could be used if a person agreed.
    pub fn consent_question(&self) -> Option<SafeText> {
        None
    }

    pub async fn plan(&self, case: &Case, _: &dyn Desk) -> Proposal {
        let shelf = self.knowledge.runbooks().await;
        let asker = Asker { incident: case.incident.id, now: case.now };
        let found = self.knowledge.search(&case.symptoms().text(), Some(asker)).await;
        let precedents: Vec<_> = found.passages.iter().flat_map(|p| &p.precedent).collect();
        let mut proposal = runbook::plan(case, &shelf.runbooks, &precedents);
        proposal.text.precedents = found.lines(case.now);
        let notices = shelf.problems.iter().chain(&found.notices);
        proposal.text.notices.extend(notices.map(|notice| notice.as_str().into()));
        proposal
    }

    pub async fn answer(&self, _: &Case, _question: &str, _: &dyn Desk) -> SafeText {
        "No model is in use.".into()
    }

    pub async fn preview(&self, _: &Case) -> SafeText {
        "No model is in use, so nothing is sent.".into()
    }

    /// Blocks.
    pub fn remember(&self, incident: &Incident) {
        if let Err(error) = self.knowledge.remember(incident, &[]) {
            tracing::warn!("{} was not indexed: {error:#}", incident.id);
        }
    }

    /// Blocks.
    pub fn forget(&self, id: IncidentId) {
        if let Err(error) = self.knowledge.forget(id) {
            tracing::error!("{id} is still in the search index: {error:#}");
        }
    }
}
