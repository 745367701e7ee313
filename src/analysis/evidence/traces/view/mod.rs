//! One trace as it is stored and drawn: an overview and flat rows of clean text.

mod row;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::row::SpanRow;
use super::culprit::Blame;
use super::link::ParentLink;
use super::prune::{PrunableRow, prune};
use super::repeat::Repetition;
use super::timing::millis;
use super::tree::{SpanCounts, SpanNode};
use super::{AttributeRole, Cleaner, Trace, TraceSettings, layout};
use crate::text::SafeText;

const MIN_REPEATS: usize = 5;
const MAX_REPEATS: usize = 3;
const MAX_ROOTS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub trace_id: SafeText,
    pub start: Timestamp,
    /// The latest end less the earliest start, as recorded.
    pub duration_ms: f64,
    #[serde(flatten)]
    pub counts: SpanCounts,
    pub culprit: Option<Culprit>,
    /// The true roots, then spans that stand in for a missing one.
    pub roots: Vec<Root>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    #[serde(flatten)]
    pub place: SpanName,
    /// It names a parent that is missing or leads back to itself.
    pub orphan: bool,
}

/// A span, by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpanName {
    pub service: SafeText,
    pub operation: SafeText,
    /// The operation with its route, and without ids: `GET /orders/{id}`.
    pub endpoint: SafeText,
    pub span_id: SafeText,
    /// Since the start of the trace.
    pub start_ms: f64,
    pub duration_ms: f64,
}

/// Where a failure began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    #[serde(flatten)]
    pub place: SpanName,
    pub message: Option<SafeText>,
    /// What it was calling, where that left no span of its own.
    pub peer: Option<SafeText>,
    /// It reported no error itself: this service gave up waiting for it.
    pub abandoned_by: Option<SafeText>,
}

/// One span's many equal children, as that span sees them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repeat {
    pub parent_span_id: SafeText,
    pub service: SafeText,
    pub operation: SafeText,
    #[serde(flatten)]
    pub repetition: Repetition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceView {
    #[serde(flatten)]
    pub overview: Overview,
    /// Why this trace was chosen, such as "typical of 718 failures".
    pub reason: SafeText,
    pub repeats: Vec<Repeat>,
    /// The tree from top to bottom.
    pub rows: Vec<SpanRow>,
    pub rows_left_out: usize,
}

impl Overview {
    pub fn new(trace: &Trace, cleaner: &mut Cleaner) -> Self {
        Self::blaming(trace, trace.blame(), cleaner)
    }

    fn blaming(trace: &Trace, blame: Option<Blame>, cleaner: &mut Cleaner) -> Self {
        let root = |node: &SpanNode| Root {
            place: SpanName::new(trace, node, cleaner),
            orphan: node.link != ParentLink::Root,
        };
        let roots = trace.nodes[trace.roots.clone()].iter().take(MAX_ROOTS).map(root).collect();
        Self {
            trace_id: cleaner.trace_id(trace.id),
            start: Timestamp::from_nanosecond(trace.recorded.start.into()).unwrap_or_default(),
            duration_ms: millis(trace.recorded.end - trace.recorded.start),
            counts: trace.counts,
            culprit: blame.map(|blame| Culprit::new(trace, blame, cleaner)),
            roots,
        }
    }
}

impl SpanName {
    fn new(trace: &Trace, node: &SpanNode, cleaner: &mut Cleaner) -> Self {
        Self {
            service: cleaner.name(&node.span.service),
            operation: cleaner.name(&node.span.operation),
            endpoint: cleaner.name(&node.span.endpoint()),
            span_id: node.span.id.to_string().into(),
            start_ms: millis(node.start_ns - trace.start_ns),
            duration_ms: millis(node.duration_ns()),
        }
    }
}

impl Culprit {
    pub(super) fn new(trace: &Trace, blame: Blame, cleaner: &mut Cleaner) -> Self {
        let (node, reporter) = (&trace.nodes[blame.node], &trace.nodes[blame.reporter].span);
        let peer = node.span.remote().filter(|_| node.children.is_empty());
        Self {
            place: SpanName::new(trace, node, cleaner),
            message: reporter
                .attribute(AttributeRole::Message)
                .map(|message| cleaner.name(message)),
            peer: peer.map(|peer| cleaner.name(peer)),
            abandoned_by: (blame.node != blame.reporter).then(|| cleaner.name(&reporter.service)),
        }
    }
}

impl TraceView {
    pub(super) fn new(
        trace: &Trace,
        blame: Option<Blame>,
        reason: String,
        max_rows: usize,
        settings: &TraceSettings,
        cleaner: &mut Cleaner,
    ) -> Self {
        let culprit = blame.map(|blame| blame.node);
        let lines = layout::lines(trace, culprit, settings);
        let rows = row::rows(trace, &lines, culprit, max_rows, cleaner);
        Self {
            overview: Overview::blaming(trace, blame, cleaner),
            reason: reason.into(),
            repeats: repeats(trace, cleaner),
            rows_left_out: lines.len() - rows.len(),
            rows,
        }
    }

    /// Cuts the tree to the rows that matter most.
    pub(super) fn keep_rows(&mut self, max: usize) {
        let candidate = |row: &SpanRow| PrunableRow {
            depth: row.depth,
            culprit: row.culprit,
            error: row.error,
            duration_ms: row.duration_ms,
            hidden: row.hidden,
        };
        let kept = prune(&self.rows.iter().map(candidate).collect::<Vec<_>>(), max);
        self.rows_left_out += self.rows.len() - kept.len();
        self.rows = kept
            .into_iter()
            .map(|kept| SpanRow {
                depth: kept.depth,
                hidden: kept.hidden,
                ..self.rows[kept.index].clone()
            })
            .collect();
        self.overview.roots.truncate(max.max(1));
    }
}

/// The repeats that took longest.
fn repeats(trace: &Trace, cleaner: &mut Cleaner) -> Vec<Repeat> {
    let mut found = Vec::new();
    for parent in trace.nodes.iter().filter(|node| node.children.len() >= MIN_REPEATS) {
        let mut alike: HashMap<_, Vec<&SpanNode>> = HashMap::default();
        for child in &trace.nodes[parent.children.clone()] {
            alike.entry((&child.span.service, &child.span.operation)).or_default().push(child);
        }
        for siblings in alike.into_values().filter(|siblings| siblings.len() >= MIN_REPEATS) {
            found.push((parent, siblings[0], Repetition::of(siblings.iter().copied())));
        }
    }
    found.sort_by(|(_, left_node, left), (_, right_node, right)| {
        right.total_ms.total_cmp(&left.total_ms).then(left_node.span.id.cmp(&right_node.span.id))
    });
    let repeat = |(parent, first, repetition): (&SpanNode, &SpanNode, Repetition)| Repeat {
        parent_span_id: parent.span.id.to_string().into(),
        service: cleaner.name(&first.span.service),
        operation: cleaner.name(&first.span.operation),
        repetition,
    };
    found.into_iter().take(MAX_REPEATS).map(repeat).collect()
}
