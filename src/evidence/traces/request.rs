//! A trace seen as one request: to the system, or to the service of interest.

use super::Trace;
use super::culprit::Blame;
use super::tree::Node;

#[derive(Clone, Copy)]
pub struct Request<'t> {
    pub trace: &'t Trace<'t>,
    entry: usize,
    pub blame: Option<Blame>,
}

impl<'t> Request<'t> {
    pub fn whole(trace: &'t Trace<'t>) -> Self {
        Self { trace, entry: trace.main_root(), blame: trace.blame() }
    }

    /// The trace's worst call into a service: one that failed, or else the longest.
    pub fn into_service(trace: &'t Trace<'t>, service: &str) -> Option<Self> {
        let is_inside = |node: &Node| *node.span.service == *service;
        // A service that is down writes no span, so its caller's stands for the request.
        let is_unanswered = |node: &Node| {
            node.failed && node.children.is_empty() && node.span.remote() == Some(service)
        };
        let entries = trace.nodes.iter().enumerate().rev();
        let (entry, _) = entries
            .filter(|(_, node)| is_inside(node) || is_unanswered(node))
            .filter(|(_, node)| !trace.parent(node).is_some_and(is_inside))
            .max_by_key(|(_, node)| (node.failed, node.holds_failure, node.duration_ns()))?;
        // A service that was too slow reports no error; only the caller that gave up on it does.
        let from_above = || trace.blame().filter(|b| trace.ancestry(b.node).any(|n| n == entry));
        Some(Self { trace, entry, blame: trace.blame_below(entry).or_else(from_above) })
    }

    pub fn entry(&self) -> &'t Node<'t> {
        &self.trace.nodes[self.entry]
    }

    pub fn duration_ns(&self) -> i64 {
        self.entry().duration_ns()
    }

    /// The error reached the caller, rather than being handled on the way.
    pub fn failed(&self) -> bool {
        self.entry().failed || self.blame.is_some_and(|blame| blame.node != blame.reporter)
    }

    pub fn critical_path(&self) -> Vec<super::timing::Stretch> {
        self.trace.critical_path(self.entry)
    }
}

/// The request of median duration.
pub fn typical<'t>(requests: impl IntoIterator<Item = Request<'t>>) -> Option<Request<'t>> {
    let mut requests = Vec::from_iter(requests);
    requests.sort_by_key(Request::duration_ns);
    requests.get(requests.len() / 2).copied()
}
