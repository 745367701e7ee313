//! The callers or the callees of a service as a short tree, however tangled the graph is.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::graph::{CallCounts, Graph};
use crate::evidence::traces::{Cleaner, Signature};
use crate::text::SafeText;

const LEVELS: usize = 4;
const MAX_ROWS: usize = 200;

/// A node with more neighbours than this is counted, not listed, unless it is the subject.
const HOT: usize = 8;

/// A service, or one of its endpoints.
pub type GraphNode<'g> = (&'g str, &'g str);

#[derive(Clone, Copy, PartialEq)]
pub enum CallDirection {
    Callers,
    Callees,
}

/// Calls as counted in the traces, which may be a sample. With none, only the catalog knows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallTraffic {
    pub calls: usize,
    pub errors: usize,
    /// Where the traces cover at least a second.
    pub per_second: Option<f64>,
    pub mean_ms: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Neighbour {
    /// Zero for a direct one. The rows that follow with a greater depth are this one's.
    pub depth: usize,
    pub service: SafeText,
    /// Given in the profile of an endpoint.
    pub endpoint: Option<SafeText>,
    /// Between this row and the one that it lies under.
    #[serde(flatten)]
    pub traffic: CallTraffic,
    /// Its own neighbours are listed under another row.
    pub repeated: bool,
    /// Its own neighbours that are not listed.
    pub more: usize,
}

pub struct Reach {
    pub rows: Vec<Neighbour>,
    /// Other services at any distance.
    pub services: usize,
    /// Direct neighbours past the limit.
    pub left_out: usize,
}

impl CallTraffic {
    pub(super) fn new(tally: CallCounts, seconds: f64) -> Self {
        let (calls, seen) = (tally.calls as f64, tally.calls > 0);
        Self {
            calls: tally.calls,
            errors: tally.errors,
            per_second: (seen && seconds >= 1.0).then(|| thousandths(calls / seconds)),
            mean_ms: seen.then(|| thousandths(tally.total_ms / calls)),
        }
    }
}

/// Sums of floats differ in their last digits with the order of adding.
fn thousandths(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

/// The subject is a whole service where its endpoint is empty.
pub fn reach<'g>(
    graph: &'g Graph,
    subject: GraphNode<'g>,
    direction: CallDirection,
    cleaner: &mut Cleaner,
) -> Reach {
    let links = links(graph, !subject.1.is_empty(), direction);
    let next = |node: GraphNode<'g>| links.get(&node).map_or(&[][..], Vec::as_slice);

    // Each place is opened once, under whichever row reaches it by the shortest way.
    let mut opened_under: HashMap<GraphNode, Option<GraphNode>> =
        HashMap::from_iter([(subject, None)]);
    let mut queue = VecDeque::from([subject]);
    while let Some(node) = queue.pop_front() {
        for (neighbour, _) in next(node) {
            if let Entry::Vacant(unseen) = opened_under.entry(*neighbour) {
                unseen.insert(Some(node));
                queue.push_back(*neighbour);
            }
        }
    }

    let direct = &next(subject)[..next(subject).len().min(MAX_ROWS)];
    let mut budget = MAX_ROWS - direct.len();
    let mut pending = Vec::from_iter(direct.iter().rev().map(|link| (0, subject, link)));
    let mut rows = Vec::new();
    while let Some((depth, above, &(node, tally))) = pending.pop() {
        let own = next(node);
        let repeated = opened_under.get(&node) != Some(&Some(above)) && !own.is_empty();
        let open = !repeated && depth + 1 < LEVELS && own.len() <= HOT.min(budget);
        if open {
            budget -= own.len();
            pending.extend(own.iter().rev().map(|link| (depth + 1, node, link)));
        }
        rows.push(Neighbour {
            depth,
            service: cleaner.name(node.0),
            endpoint: (!node.1.is_empty()).then(|| cleaner.name(node.1)),
            traffic: CallTraffic::new(tally, graph.seconds),
            repeated,
            more: if open || repeated { 0 } else { own.len() },
        });
    }
    let services: foldhash::HashSet<&str> = opened_under.keys().map(|node| node.0).collect();
    Reach { rows, services: services.len() - 1, left_out: next(subject).len() - direct.len() }
}

/// Each place's neighbours, busiest first.
fn links<'g>(
    graph: &'g Graph,
    by_endpoint: bool,
    direction: CallDirection,
) -> HashMap<GraphNode<'g>, Vec<(GraphNode<'g>, CallCounts)>> {
    let node = |end: &'g Signature| (end.0, if by_endpoint { &*end.1 } else { "" });
    let mut tallies: HashMap<(GraphNode, GraphNode), CallCounts> = HashMap::default();
    for ((caller, callee), tally) in &graph.calls {
        let (from, to) =
            if direction == CallDirection::Callees { (caller, callee) } else { (callee, caller) };
        tallies.entry((node(from), node(to))).or_default().add(*tally);
    }
    let mut links: HashMap<GraphNode, Vec<(GraphNode, CallCounts)>> = HashMap::default();
    for ((from, to), tally) in tallies {
        links.entry(from).or_default().push((to, tally));
    }
    for neighbours in links.values_mut() {
        neighbours.sort_by_key(|(node, tally)| (Reverse(tally.calls), *node));
    }
    links
}
