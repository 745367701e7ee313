//! How screens and commands reach an engine, in this process or over HTTP.

use futures::future::BoxFuture;
use futures::stream::BoxStream;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::health::ComponentHealth;
use crate::incident::{
    Allowance, Attachment, Call, IncidentId, Intent, Lookup, LookupAnswer, Receipt, Record, Role,
    Summary, ToolDefinition,
};
use crate::journal::JournalError;
use crate::text::SafeText;
use crate::workflow::Refusal;

pub type BackendFuture<T> = BoxFuture<'static, Result<T, BackendError>>;

pub trait Backend: Send + Sync {
    /// Answers once the command's events are stored.
    fn submit(&self, intent: Intent) -> BackendFuture<Receipt>;

    /// The incidents in play and then everything that happens. It ends when the engine stops.
    fn follow(&self) -> BoxStream<'static, Update>;

    /// Every stored incident, the newest first.
    fn incidents(&self) -> BackendFuture<Vec<Summary>>;

    fn records(&self, incident: IncidentId) -> BackendFuture<Vec<Record>>;

    /// `None` when it was erased.
    fn attachment(&self, incident: IncidentId, seq: u64) -> BackendFuture<Option<Attachment>>;

    /// What policy would say to this call. It changes nothing and calls no tool.
    fn check(&self, incident: IncidentId, call: Call) -> BackendFuture<Allowance>;

    /// Asks the sources, and stores nothing. `Intent::LookUp` does the same and keeps the answers.
    fn explore(
        &self,
        incident: Option<IncidentId>,
        lookup: Lookup,
    ) -> BackendFuture<Vec<LookupAnswer>>;

    /// The connected tools that some rule allows.
    fn tools(&self) -> BackendFuture<Vec<ToolDefinition>>;

    /// Exactly what the next planning request would send to the model.
    fn prompt(&self, incident: IncidentId) -> BackendFuture<SafeText>;
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BackendError {
    /// The engine understood, and the answer is no.
    #[error("{0}")]
    Refused(SafeText),
    #[error("{0}")]
    NotFound(SafeText),
    /// The credential does not open this.
    #[error("{0}")]
    Forbidden(SafeText),
    /// The engine, its journal or the link to it is down or busy.
    #[error("{0}")]
    Unavailable(SafeText),
}

impl BackendError {
    pub fn unavailable(why: impl std::fmt::Display) -> Self {
        Self::Unavailable(why.to_string().into())
    }
}

impl From<JournalError> for BackendError {
    fn from(error: JournalError) -> Self {
        Self::unavailable(error)
    }
}

impl From<Refusal> for BackendError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(why) => Self::NotFound(why.into()),
            Refusal::No(why) => Self::Refused(why.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    /// Fold them into a `Board`. An incident's records arrive in order from its first, and may
    /// arrive twice. `cursor` is where to resume from.
    Records { cursor: u64, records: Vec<Record> },
    /// Sent after the first records, and whenever it changes.
    Status(EngineStatus),
    /// What the planner is doing, or the whole of an answer so far. It is not stored.
    Progress { incident: IncidentId, text: SafeText },
    /// The link is down and is being retried. The next `EngineStatus` says that it is back.
    Stale { since: Timestamp, reason: SafeText },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineStatus {
    pub environment: SafeText,
    /// Who this client is to the engine.
    pub user: SafeText,
    pub may_decide: bool,
    /// Everyone who follows the engine now.
    pub watching: Vec<SafeText>,
    /// Where alerts can be posted.
    pub address: Option<SafeText>,
    /// Plans are shown, and nothing runs.
    pub suggest_only: bool,
    /// Set while a model could be used if a person agreed: what to tell them before `AllowModel`.
    pub consent_question: Option<SafeText>,
    /// How a fix is judged, such as `healthy for 2m, within 5m`.
    pub verification: SafeText,
    pub parts: Vec<ComponentHealth>,
    /// Apart from `parts`, since an older screen cannot read a status with a kind that it does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<Box<ComponentHealth>>,
}

impl EngineStatus {
    pub fn role(&self) -> Role {
        if self.may_decide { Role::Approver } else { Role::Viewer }
    }
}
