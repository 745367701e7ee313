//! Loads the settings file into each module's own settings type.

pub mod key;
mod mistake;
pub mod places;
pub mod presets;
mod schema;
mod secret;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

pub use mistake::Mistake;
pub use schema::schema;
pub use secret::Secret;

use crate::alerts::{AlertSettings, WatchSettings};
use crate::engine::NotifySettings;
use crate::http;
use crate::journal::JournalSettings;
use crate::knowledge::KnowledgeSettings;
use crate::mcp::{self, ServerSettings};
use crate::planner::{ModelSettings, PlanningSettings};
use crate::policy::{ActionSettings, IncidentSettings, Policy, Rule, VerifySettings};
use crate::sources::http::Endpoint;
use crate::sources::{
    EvidenceSettings, KubernetesSettings, LogSource, MetricSource, Read, RepositorySettings,
    TraceSource, input,
};
use crate::text::{RedactionSettings, Redactor, SafeText};

const MAX_CONFIG_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Relative paths in the settings start here.
    #[serde(skip)]
    pub folder: PathBuf,
    pub environment: SafeText,
    pub server: http::ServerSettings,
    pub journal: JournalSettings,
    pub notify: Option<NotifySettings>,
    pub alerts: Vec<AlertSettings>,
    pub evidence: EvidenceSettings,
    pub logs: Vec<LogSource>,
    pub traces: Vec<TraceSource>,
    pub metrics: Vec<MetricSource>,
    pub kubernetes: Option<KubernetesSettings>,
    pub repositories: Vec<RepositorySettings>,
    pub watches: Vec<WatchSettings>,
    #[schemars(with = "Vec<Read>")]
    pub reads: Vec<Spanned<Read>>,
    pub incidents: IncidentSettings,
    pub actions: ActionSettings,
    pub verify: VerifySettings,
    pub redaction: RedactionSettings,
    pub tui: crate::tui::Settings,
    pub model: ModelSettings,
    pub planning: PlanningSettings,
    pub knowledge: KnowledgeSettings,
    pub mcp: BTreeMap<String, ServerSettings>,
    #[schemars(with = "Vec<Rule>")]
    pub allow: Vec<Spanned<Rule>>,
}

impl Config {
    /// Reads the named file, or else the default one if it exists.
    pub fn load(named: Option<&Path>) -> Result<Self, Mistake> {
        let default = places::config_file().filter(|path| path.exists());
        let Some(path) = named.map(Path::to_path_buf).or(default) else {
            return Ok(Self::default());
        };
        let text = read(&path).map_err(|error| Mistake::unreadable(&path, &error))?;
        Self::parse(&text, &path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self, Mistake> {
        let mistake = |span, message: &str| Mistake::at(path, text, span, message);
        let mut config: Self =
            toml::from_str(text).map_err(|error| mistake(error.span(), error.message()))?;
        config.validate().map_err(|(span, message)| mistake(Some(span), &message))?;
        config.validate_planning(text).map_err(|(span, message)| mistake(span, &message))?;
        config.link_servers().map_err(|(span, message)| mistake(Some(span), &message))?;
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        config.folder = whole.parent().map(Path::to_path_buf).unwrap_or_default();
        Ok(config)
    }

    /// Where the team is told of what needs a person.
    pub fn chat(&self) -> anyhow::Result<Option<Endpoint>> {
        self.notify.as_ref().map(|notify| notify.endpoint(&self.folder)).transpose()
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::new(&self.redaction)
    }

    pub fn policy(&self, headless: bool) -> Policy {
        Policy {
            rules: self.allow.iter().map(|rule| rule.get_ref().clone()).collect(),
            actions: self.actions.clone(),
            verify: self.verify.clone(),
            incidents: self.incidents.clone(),
            headless,
            redactor: self.redactor(),
        }
    }

    /// Every tool must name a server, and each server learns which of its tools are reads.
    fn link_servers(&mut self) -> Result<(), (std::ops::Range<usize>, String)> {
        for read in &self.reads {
            let (tool, place) = (&read.get_ref().tool, |message| (read.span(), message));
            read.get_ref().validate().map_err(place)?;
            mcp::server_of(&mut self.mcp, tool).map_err(place)?.permit_read(tool);
        }
        for spanned in &self.allow {
            let (rule, place) = (spanned.get_ref(), |message| (spanned.span(), message));
            for tool in [&rule.tool].into_iter().chain(rule.undo.iter().map(|u| &u.restore.tool)) {
                mcp::server_of(&mut self.mcp, tool).map_err(place)?;
            }
            for read in rule.reads() {
                mcp::server_of(&mut self.mcp, &read.tool).map_err(place)?.permit_read(&read.tool);
            }
        }
        Ok(())
    }

    /// These sections are optional and whole, so a mistake is placed at the section's heading.
    fn validate_planning(
        &self,
        text: &str,
    ) -> Result<(), (Option<std::ops::Range<usize>>, String)> {
        let place = |heading| text.find(heading).map(|start| start..start + 1);
        self.model.validate().map_err(|message| (place("[model"), message))?;
        self.planning.validate().map_err(|message| (place("[planning"), message))
    }

    /// Checks what the types cannot. An error carries its place in the file.
    fn validate(&self) -> Result<(), (std::ops::Range<usize>, String)> {
        for rule in &self.allow {
            rule.get_ref().validate().map_err(|message| (rule.span(), message))?;
        }
        Ok(())
    }
}

fn read(path: &Path) -> std::io::Result<String> {
    use std::io::Read as _;
    let mut bytes = Vec::new();
    input::decode(std::fs::File::open(path)?)?
        .take(MAX_CONFIG_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_CONFIG_BYTES {
        return Err(std::io::Error::other("it is larger than 4 MiB; is it the settings file?"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        std::io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}
