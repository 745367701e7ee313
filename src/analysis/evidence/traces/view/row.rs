//! One row of a drawn trace: its times, its flattened attributes and what is odd about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::evidence::traces::layout::{SpanChain, TreeLine};
use crate::evidence::traces::link::ParentLink;
use crate::evidence::traces::prune::{KeptSpans, PrunableRow, prune};
use crate::evidence::traces::repeat::Repetition;
use crate::evidence::traces::timing::millis;
use crate::evidence::traces::tree::{CLOCK_TOLERANCE_NS, SpanNode};
use crate::evidence::traces::{AttributeRole, Cleaner, SpanKind, Trace};
use crate::text::{SafeText, human};

const MAX_PAYLOADS: usize = 32;
const MAX_RELAYS_NAMED: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpanRow {
    /// Zero for a root. The rows that follow with a greater depth lie below this one.
    pub depth: usize,
    pub service: SafeText,
    pub operation: SafeText,
    pub span_id: SafeText,
    /// Since the start of the trace, corrected for clock skew.
    pub start_ms: f64,
    /// As the caller saw it; for folded siblings, from the first start to the last end.
    pub duration_ms: f64,
    pub self_ms: f64,
    /// How much of the critical path runs through this row and those below it.
    pub critical_ms: f64,
    /// Whether that is more than a sliver.
    pub critical: bool,
    pub error: bool,
    /// The failure began here.
    pub culprit: bool,
    /// Such as `503` or `UNAVAILABLE`.
    pub code: Option<SafeText>,
    /// The siblings that this row stands for. The rows below it are those of one of them.
    pub folded: Option<Repetition>,
    /// Rows below this one that were cut.
    pub hidden: usize,
    pub notes: Vec<SafeText>,
    pub attributes: BTreeMap<SafeText, SafeText>,
}

/// The rows for the lines that matter most.
pub fn rows(
    trace: &Trace,
    lines: &[TreeLine],
    culprit: Option<usize>,
    max: usize,
    cleaner: &mut Cleaner,
) -> Vec<SpanRow> {
    let mut critical_ns = vec![0; trace.nodes.len()];
    for stretch in trace.critical_path(trace.main_root()) {
        critical_ns[stretch.node] = stretch.total_ns;
    }
    let candidate = |line: &TreeLine| PrunableRow {
        depth: line.depth,
        culprit: Some(line.shown.body) == culprit,
        error: line.shown.nodes(trace).any(|node| trace.nodes[node].failed),
        duration_ms: total_ms(line, |call| trace.nodes[call.head].duration_ns()),
        hidden: 0,
    };
    let candidates: Vec<_> = lines.iter().map(candidate).collect();
    let row = |KeptSpans { index, depth, hidden }| {
        let (line, PrunableRow { culprit, error, .. }) = (&lines[index], &candidates[index]);
        let (first, body) = (&trace.nodes[line.calls[0].head], &trace.nodes[line.shown.body]);
        let heads = line.calls.iter().map(|call| &trace.nodes[call.head]);
        let folded = (line.calls.len() > 1).then(|| Repetition::of(heads));
        let duration_ms = folded.map_or(millis(first.duration_ns()), |folded| folded.wall_ms);
        let critical_ms = total_ms(line, |call| critical_ns[call.head]);
        let parent_ms = first.link.parent().map_or(0.0, |parent| millis(critical_ns[parent]));
        let code = line.shown.nodes(trace).find_map(|node| trace.nodes[node].span.error_code());
        SpanRow {
            depth,
            service: cleaner.name(&body.span.service),
            operation: cleaner.name(&body.span.title()),
            span_id: body.span.id.to_string().into(),
            start_ms: millis(first.start_ns - trace.start_ns),
            duration_ms,
            self_ms: total_ms(line, |call| call.nodes(trace).map(|node| trace.self_ns(node)).sum()),
            critical_ms,
            critical: critical_ms * 10.0 > duration_ms.min(parent_ms),
            error: *error,
            culprit: *culprit,
            code: code.map(|code| cleaner.name(code)),
            folded,
            hidden,
            notes: notes(trace, line.shown).iter().map(|note| cleaner.name(note)).collect(),
            attributes: attributes(trace, line.shown, *error || *culprit, cleaner),
        }
    };
    prune(&candidates, max).into_iter().map(row).collect()
}

fn total_ms(line: &TreeLine, nanoseconds: impl Fn(SpanChain) -> i64) -> f64 {
    millis(line.calls.iter().map(|call| nanoseconds(*call)).fold(0, i64::saturating_add))
}

/// The body's attributes win over those of the spans around it.
fn attributes(
    trace: &Trace,
    call: SpanChain,
    failing: bool,
    cleaner: &mut Cleaner,
) -> BTreeMap<SafeText, SafeText> {
    let with_payloads = failing || trace.nodes[call.body].children.is_empty();
    let (mut flat, mut payloads) = (BTreeMap::new(), 0);
    for node in call.nodes(trace) {
        let mut attributes: Vec<_> = trace.nodes[node].span.attributes.iter().collect();
        attributes.sort_by_key(|attribute| attribute.rank);
        for attribute in attributes {
            let role = attribute.role;
            let of_another_process = node != call.body && role.describes_process();
            payloads += usize::from(role == AttributeRole::Payload);
            let past_limit = role == AttributeRole::Payload && payloads > MAX_PAYLOADS;
            if of_another_process || past_limit || (role.is_payload() && !with_payloads) {
                continue;
            }
            flat.entry(cleaner.name(role.label().unwrap_or(&attribute.name)))
                .or_insert_with(|| cleaner.value(&attribute.name, &attribute.value));
        }
    }
    if payloads > MAX_PAYLOADS && with_payloads {
        flat.insert("attributes_left_out".into(), (payloads - MAX_PAYLOADS).to_string().into());
    }
    flat
}

fn notes(trace: &Trace, call: SpanChain) -> Vec<String> {
    let (head, body) = (&trace.nodes[call.head], &trace.nodes[call.body]);
    let time = |nanoseconds| human::millis(millis(nanoseconds));
    let mut notes = Vec::from_iter(match (head.link, head.span.parent) {
        (ParentLink::Orphan, Some(parent)) => Some(format!("orphan: parent {parent} is missing")),
        (ParentLink::Cycle, _) => Some("cycle: its parents lead back to it".to_owned()),
        _ => None,
    });
    notes.extend(relays(trace, call));
    let unanswered = body.span.remote().filter(|_| body.children.is_empty());
    notes.extend(
        unanswered.filter(|peer| **peer != *body.span.service).map(|peer| format!("to {peer}")),
    );
    let parent = trace.parent(head);
    let skew_ns = body.shift_ns - parent.map_or(0, |parent| parent.shift_ns);
    if body.shift_ns != 0 && skew_ns != 0 {
        let direction = if body.shift_ns > 0 { "later" } else { "earlier" };
        notes.push(format!("clock skew: moved {} {direction}", time(body.shift_ns.abs())));
    }
    let outside_ns = head.duration_ns() - body.duration_ns();
    if body.span.timed && outside_ns > (head.duration_ns() / 4).max(5 * CLOCK_TOLERANCE_NS) {
        notes.push(format!("{} in the network or a queue", time(outside_ns)));
    }
    let overrun =
        |node: &SpanNode| node.end_ns - trace.parent(node).map_or(node.end_ns, |p| p.end_ns);
    let overrun_ns = call.nodes(trace).map(|node| overrun(&trace.nodes[node])).max().unwrap_or(0);
    if head.is_detached() && parent.is_some() {
        notes.push("async".to_owned());
    } else if let Some(parent) = parent.filter(|p| head.start_ns > p.end_ns + CLOCK_TOLERANCE_NS) {
        notes
            .push(format!("starts {} after its parent ended", time(head.start_ns - parent.end_ns)));
    } else if overrun_ns > CLOCK_TOLERANCE_NS {
        notes.push(format!("outlives its parent by {}", time(overrun_ns)));
    }
    notes.extend((!body.span.timed).then(|| "no start time".to_owned()));
    notes
}

/// Names the services that a row passes through, other than the caller and the callee.
fn relays(trace: &Trace, call: SpanChain) -> Option<String> {
    let head = &trace.nodes[call.head];
    let ends = [Some(&trace.nodes[call.body]), trace.parent(head)];
    let mut names: Vec<&str> = (call.nodes(trace).map(|node| &trace.nodes[node].span.service))
        .filter(|service| ends.iter().flatten().all(|end| end.span.service != **service))
        .map(|service| &**service)
        .collect();
    names.dedup();
    names.reverse();
    names.truncate(MAX_RELAYS_NAMED);
    let is_origin = head.span.kind == SpanKind::Client && head.link == ParentLink::Root;
    let word = if is_origin { "from" } else { "via" };
    (!names.is_empty()).then(|| format!("{word} {}", names.join(" > ")))
}
