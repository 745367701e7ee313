//! Compacted evidence as an incident holds it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::EvidenceId;
use crate::diagnosis::Diagnosis;
use crate::evidence::logs::LogSummary;
use crate::evidence::metrics::MetricTable;
use crate::evidence::topology::ServiceProfile;
use crate::evidence::traces::TraceSummary;
use crate::text::SafeText;

/// What the person and the model both see. It is stored beside its event and loaded on demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Text(TextEvidence),
    Logs(LogSummary),
    Metrics(MetricTable),
    Traces(TraceSummary),
    Profile(ServiceProfile),
    Suspects(Diagnosis),
}

/// Evidence with no compactor of its own: a read query's result, pod state, source lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextEvidence {
    pub title: SafeText,
    pub text: SafeText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EvidenceKind {
    Suspects,
    Logs,
    Metrics,
    Traces,
    Profile,
    Workload,
    Changes,
    Code,
    Query,
    Knowledge,
}

/// One source's answer about one subject.
#[derive(Clone, Debug, PartialEq)]
pub struct EvidenceItem {
    pub kind: EvidenceKind,
    /// The source's name, such as `prometheus` or a read query's.
    pub source: SafeText,
    /// Usually a service. An item replaces an earlier one of the same kind, source and subject.
    pub subject: SafeText,
    /// What was asked, for a person who wants to ask it again.
    pub query: SafeText,
    pub evidence: Option<Evidence>,
    /// Why there is no evidence, or what is missing from it.
    pub problem: Option<SafeText>,
    /// Whether any problem is only that a busy service met a limit.
    pub is_sound: bool,
    pub took_ms: u64,
}

/// An item without its evidence, which is the attachment of the event `seq`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EvidenceSlot {
    pub id: EvidenceId,
    pub kind: EvidenceKind,
    pub source: SafeText,
    pub subject: SafeText,
    /// `None` while the source has never answered. After a failure, the last good answer.
    pub seq: Option<u64>,
    /// When that answer, or else the failure, came.
    pub at: Timestamp,
    pub took_ms: u64,
    #[serde(default)]
    pub content: SlotText,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlotText {
    /// Of the evidence, so that the same answer is not stored twice.
    pub digest: String,
    pub headline: SafeText,
    pub query: SafeText,
    pub problem: Option<SafeText>,
}

impl Evidence {
    pub fn headline(&self) -> SafeText {
        match self {
            Self::Text(evidence) => evidence.title.clone(),
            Self::Logs(summary) => summary.headline().into(),
            Self::Metrics(table) => table.headline().into(),
            Self::Traces(summary) => summary.headline().into(),
            Self::Profile(profile) => profile.headline().into(),
            Self::Suspects(diagnosis) => diagnosis.headline().into(),
        }
    }

    /// Shrinks the evidence until its JSON is about this size, saying what was cut.
    pub fn fit(&mut self, max_bytes: usize) {
        match self {
            // JSON escapes can double the text.
            Self::Text(evidence) => evidence.text = evidence.within(max_bytes / 2).into(),
            Self::Logs(summary) => *summary = std::mem::take(summary).fit(max_bytes),
            Self::Metrics(table) => table.fit(max_bytes),
            Self::Traces(summary) => summary.fit(max_bytes),
            Self::Profile(profile) => profile.fit(max_bytes),
            Self::Suspects(diagnosis) => diagnosis.fit(max_bytes),
        }
    }

    /// Plain text of at most `budget` bytes.
    pub fn for_model(&self, budget: usize) -> String {
        match self {
            Self::Text(evidence) => evidence.within(budget),
            Self::Logs(summary) => summary.for_model(budget),
            Self::Metrics(table) => table.for_model(budget),
            Self::Traces(summary) => summary.for_model(budget),
            Self::Profile(profile) => profile.for_model(budget),
            Self::Suspects(diagnosis) => diagnosis.for_model(budget),
        }
    }
}

impl TextEvidence {
    fn within(&self, bytes: usize) -> String {
        if self.text.len() <= bytes {
            return self.text.to_string();
        }
        let notice = format!("\n[cut from {} bytes]", self.text.len());
        let cut = format!("{}{notice}", self.text.cut(bytes.saturating_sub(notice.len())));
        SafeText::from(cut).cut(bytes).to_string()
    }
}

impl EvidenceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Suspects => "suspects",
            Self::Logs => "logs",
            Self::Metrics => "metrics",
            Self::Traces => "traces",
            Self::Profile => "profile",
            Self::Workload => "workload",
            Self::Changes => "changes",
            Self::Code => "code",
            Self::Query => "query",
            Self::Knowledge => "knowledge",
        }
    }
}
