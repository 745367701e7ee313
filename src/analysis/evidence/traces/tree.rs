//! A trace as a tree on one clock. It lies in a flat list, so that no depth needs recursion.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::link::{self, ParentLink};
use super::{Span, SpanKind, TraceId};

/// Clocks that agree this well count as agreeing, since some tracers keep only milliseconds.
pub const CLOCK_TOLERANCE_NS: i64 = 1_000_000;

pub struct Trace<'a> {
    pub id: &'a TraceId,
    /// Level by level: parents come before their children, and siblings lie together in time order.
    pub nodes: Vec<SpanNode<'a>>,
    /// The nodes with no parent: true roots first, then orphans and opened cycles.
    pub roots: Range<usize>,
    /// The earliest start and the latest end as recorded.
    pub recorded: Range<i64>,
    /// The earliest start once clocks are corrected, from which offsets count.
    pub start_ns: i64,
    pub counts: SpanCounts,
}

pub struct SpanNode<'a> {
    pub span: Cow<'a, Span>,
    pub link: ParentLink,
    pub children: Range<usize>,
    /// Corrected for clock skew.
    pub start_ns: i64,
    pub end_ns: i64,
    /// How far that correction moved it.
    pub shift_ns: i64,
    pub failed: bool,
    /// It failed, or something below it did.
    pub holds_failure: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpanCounts {
    /// Input records, as are the next three.
    pub spans: usize,
    pub error_spans: usize,
    pub shared_spans: usize,
    pub untimed_spans: usize,
    pub span_ids: usize,
    /// Copies and fragments of another record.
    pub duplicates: usize,
    pub orphans: usize,
    pub cycles: usize,
}

impl<'a> Trace<'a> {
    /// Every trace among the spans, earliest first.
    pub fn all(spans: &'a [Span]) -> Vec<Self> {
        // Kept in the input's order, which is their order in memory too.
        let mut indices: HashMap<u128, usize> = HashMap::default();
        let mut runs = Vec::new();
        for run in spans.chunk_by(|left, right| left.trace_id == right.trace_id) {
            runs.push((*indices.entry(run[0].trace_id.value()).or_insert(runs.len()), run));
        }
        runs.par_sort_by_key(|(index, _)| *index);
        let trace = |runs: &[(usize, &'a [Span])]| {
            let mut records = Vec::with_capacity(runs[0].1.len());
            runs.iter().for_each(|(_, run)| records.extend(*run));
            Self::new(records)
        };
        let groups = Vec::from_iter(runs.chunk_by(|left, right| left.0 == right.0));
        let mut traces: Vec<Self> = groups.into_par_iter().map(trace).collect();
        traces.par_sort_unstable_by_key(|trace| (trace.recorded.start, trace.id.value()));
        traces
    }

    fn new(records: Vec<&'a Span>) -> Self {
        let id = &records[0].trace_id;
        let timed = || records.iter().filter(|span| span.timed);
        let recorded = timed().map(|span| span.start_ns).min().unwrap_or(0)
            ..timed().map(|span| span.end_ns()).max().unwrap_or(0);
        let mut counts = SpanCounts {
            spans: records.len(),
            error_spans: records.iter().filter(|span| span.error).count(),
            shared_spans: records.iter().filter(|span| span.shared).count(),
            untimed_spans: records.len() - timed().count(),
            ..SpanCounts::default()
        };
        let spans = link::distinct(records);
        let links = link::links(&spans);
        counts.span_ids = spans.chunk_by(|left, right| left.id == right.id).count();
        counts.duplicates = counts.spans - spans.len();
        counts.orphans = links.iter().filter(|link| **link == ParentLink::Orphan).count();
        counts.cycles = links.iter().filter(|link| **link == ParentLink::Cycle).count();
        let roots = 0..links.iter().filter(|link| link.parent().is_none()).count();
        let mut nodes = arrange(spans, &links, recorded.start);
        gather_upwards(&mut nodes);
        let start_ns = nodes.iter().map(|node| node.start_ns).min().unwrap_or(0);
        Self { id, nodes, roots, recorded, start_ns, counts }
    }

    /// The root that stands for the request: the true one, or else the longest.
    pub fn main_root(&self) -> usize {
        let standing = |index: &usize| {
            let node = &self.nodes[*index];
            (node.link == ParentLink::Root, node.duration_ns())
        };
        self.roots.clone().rev().max_by_key(standing).unwrap_or(0)
    }

    pub fn reaches(&self, service: &str) -> bool {
        self.nodes.iter().any(|node| node.stands_for(service))
    }

    pub fn parent(&self, node: &SpanNode) -> Option<&SpanNode<'a>> {
        node.link.parent().map(|parent| &self.nodes[parent])
    }

    /// Whether a span and its child are the two halves of one call.
    pub fn are_halves(&self, node: &SpanNode, child: &SpanNode) -> bool {
        let (client, server) = (&node.span, &child.span);
        let remote = client.service != server.service;
        let is_inner =
            || self.parent(node).is_some_and(|parent| parent.span.service == client.service);
        match client.kind {
            SpanKind::Client => remote || server.kind == SpanKind::Server,
            // Without kinds, both halves are still named after the method that is called.
            SpanKind::Unspecified if remote && is_inner() => {
                server.operation.ends_with(&*client.operation)
            }
            _ => client.id == server.id,
        }
    }

    /// A node, its parent, and so on up to its root.
    pub fn ancestry(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |index| self.nodes[*index].link.parent())
    }

    /// The children that a node waits for.
    pub fn awaited(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        self.nodes[index].children.clone().filter(|child| !self.nodes[*child].is_detached())
    }
}

impl ParentLink {
    pub fn parent(self) -> Option<usize> {
        match self {
            Self::Child(parent) => Some(parent),
            Self::Root | Self::Orphan | Self::Cycle => None,
        }
    }
}

impl<'a> SpanNode<'a> {
    fn new(
        span: Cow<'a, Span>,
        link: ParentLink,
        parent: Option<&Self>,
        trace_start_ns: i64,
    ) -> Self {
        let shift_ns = parent.map_or(0, |parent| clock_shift(&span, parent));
        let start_ns = if span.timed {
            span.start_ns + shift_ns
        } else {
            parent.map_or(trace_start_ns, |parent| parent.start_ns)
        };
        let (end_ns, failed) = (start_ns + span.duration_ns, span.failed());
        Self {
            span,
            link,
            children: 0..0,
            start_ns,
            end_ns,
            shift_ns,
            failed,
            holds_failure: failed,
        }
    }

    pub fn duration_ns(&self) -> i64 {
        self.end_ns - self.start_ns
    }

    /// A service that is down writes no span, so a failed call to it stands for one.
    pub fn stands_for(&self, service: &str) -> bool {
        let span = &self.span;
        let is_unanswered = self.failed && self.children.is_empty();
        *span.service == *service
            || (is_unanswered && [span.remote(), span.remote_service()].contains(&Some(service)))
    }

    /// Its parent set it off and went on.
    pub fn is_detached(&self) -> bool {
        self.span.follows || self.span.kind == SpanKind::Consumer
    }
}

#[derive(Clone, Copy, Default)]
struct ChildLinks {
    first_child: Option<usize>,
    next_sibling: Option<usize>,
}

/// Lays the spans out level by level.
fn arrange<'a>(
    spans: Vec<Cow<'a, Span>>,
    links: &[ParentLink],
    start_ns: i64,
) -> Vec<SpanNode<'a>> {
    // Each parent's children as a chain, in the order of `spans`. The last chain is the roots'.
    let top = spans.len();
    let mut chains = vec![ChildLinks::default(); top + 1];
    for (origin, link) in links.iter().enumerate().rev() {
        let parent = link.parent().unwrap_or(top);
        chains[origin].next_sibling = chains[parent].first_child.replace(origin);
    }
    let mut spans: Vec<_> = spans.into_iter().map(Some).collect();
    let mut nodes: Vec<SpanNode> = Vec::with_capacity(spans.len());
    let mut origins: Vec<usize> = Vec::with_capacity(spans.len());
    let mut siblings = Vec::new();
    for parent in std::iter::once(None).chain((0..spans.len()).map(Some)) {
        let first = chains[parent.map_or(top, |parent| origins[parent])].first_child;
        for origin in std::iter::successors(first, |origin| chains[*origin].next_sibling) {
            let Some(span) = Option::take(&mut spans[origin]) else { continue };
            let link = parent.map_or(links[origin], ParentLink::Child);
            let above = parent.map(|parent| &nodes[parent]);
            siblings.push((SpanNode::new(span, link, above, start_ns), origin));
        }
        siblings.sort_by_key(|(node, _)| (node.link != ParentLink::Root, node.start_ns));
        if let Some(parent) = parent {
            nodes[parent].children = nodes.len()..nodes.len() + siblings.len();
        }
        for (node, origin) in siblings.drain(..) {
            nodes.push(node);
            origins.push(origin);
        }
    }
    nodes
}

/// Tells parents of failures below them, and stretches those with no time over their children.
fn gather_upwards(nodes: &mut [SpanNode]) {
    for index in (0..nodes.len()).rev() {
        let SpanNode { link, end_ns, holds_failure, .. } = nodes[index];
        let Some(parent) = link.parent().map(|parent| &mut nodes[parent]) else { continue };
        parent.holds_failure |= holds_failure;
        if !parent.span.timed {
            parent.end_ns = parent.end_ns.max(end_ns);
        }
    }
}

/// How far to move a span whose own clock puts it where it cannot have been.
fn clock_shift(span: &Span, parent: &SpanNode) -> i64 {
    let same_process = span.service == parent.span.service && span.kind != SpanKind::Server;
    if same_process {
        return parent.shift_ns;
    }
    if !span.timed || !parent.span.timed {
        return 0;
    }
    let slack_ns = parent.duration_ns() - span.duration_ns;
    // A caller that failed may have left early, and a message may be taken at any later time.
    let must_end_inside = (parent.span.kind, span.kind) == (SpanKind::Client, SpanKind::Server)
        && !parent.failed
        && span.duration_ns > 0
        && slack_ns >= 0;
    let fits = |shift: &i64| {
        let (start_ns, end_ns) = (span.start_ns + shift, span.end_ns() + shift);
        let late = must_end_inside && end_ns > parent.end_ns + CLOCK_TOLERANCE_NS;
        start_ns + CLOCK_TOLERANCE_NS >= parent.start_ns && !late
    };
    let centred = parent.start_ns + slack_ns.max(0) / 2 - span.start_ns;
    [0, parent.shift_ns].into_iter().find(fits).unwrap_or(centred)
}
