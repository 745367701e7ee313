//! A service's profile: what it is, its place in the call graph, and what it keeps its data in.

use super::RenderContext;
use crate::evidence::topology::{Neighbour, ServiceProfile};
use crate::incident::Lookup;
use crate::tui::line::{Line, line};
use crate::tui::pane_content::{PaneBuilder, PaneContent, PaneRow};
use crate::tui::theme::Tone;

fn traffic(
    context: RenderContext,
    name: Line,
    tone: Tone,
    [calls, rate, errors, mean]: [String; 4],
) -> Line {
    let names = context.width.saturating_sub(36).min(48);
    let failing = if errors == "-" || tone == Tone::Faint { tone } else { Tone::Bad };
    let start = name.clip(names).pad(names).figure(tone, calls, 8).figure(tone, rate, 8);
    start.figure(failing, errors, 8).figure(tone, mean, 8)
}

pub(super) fn page<'a>(context: RenderContext<'a>, profile: &ServiceProfile) -> PaneContent<'a> {
    let mut document = context.document();
    document.field("What", profile.description.as_deref().unwrap_or_default());
    document.field("Owner", profile.owner.as_deref().unwrap_or_default());
    document.field("Runs", profile.deployment().unwrap_or_default());
    document.field("Reaches", profile.blast_radius());
    let section = |document: &mut PaneBuilder, name: &str| {
        document.heading(name);
        let names = ["CALLS", "PER SEC", "FAILED", "MEAN"].map(String::from);
        document.columns(traffic(context, Line::default(), Tone::Faint, names));
    };
    section(&mut document, "Call graph: its callers above it, what it calls below");
    graph(&mut document, context, &profile.callers, true);
    let own = traffic(
        context,
        line(Tone::Badge, format!(" {} ", profile.service)),
        Tone::Strong,
        profile.traffic.cells(),
    );
    document.push(PaneRow::new(own).leads(context.metrics(&profile.service)));
    graph(&mut document, context, &profile.callees, false);
    section(&mut document, "Databases, caches and queues");
    for store in &profile.stores {
        let name = line(Tone::Text, &store.name).space(1).put(Tone::Faint, store.kind.name());
        let mut row = PaneRow::new(traffic(context, name, Tone::Text, store.traffic.cells()));
        row.lines.extend(
            (!store.shared_with.is_empty())
                .then(|| line(Tone::Faint, format!("  also used by {}", store.others()))),
        );
        document.push(row);
    }
    section(&mut document, "Endpoints");
    for endpoint in &profile.endpoints {
        let lookup = Lookup::Profile {
            service: profile.service.to_string(),
            endpoint: Some(endpoint.name.to_string()),
        };
        let shown = traffic(
            context,
            line(Tone::Text, &endpoint.name),
            Tone::Text,
            endpoint.traffic.cells(),
        );
        document.push(PaneRow::new(shown).leads(context.reach(None, lookup)));
    }
    document.heading("Pages and buttons behind it");
    document.pairs(profile.pages.iter().map(|page| (page.label(), &page.endpoint)));
    document.heading("Left out");
    profile.notes.iter().for_each(|note| document.text(Tone::Faint, note));
    document.into_content(format!(
        "Service {} {}",
        profile.service,
        profile.endpoint.as_deref().unwrap_or_default()
    ))
}

/// A tree that grows away from the service: upward for callers, downward for callees.
fn graph(
    document: &mut PaneBuilder,
    context: RenderContext,
    neighbours: &[Neighbour],
    upward: bool,
) {
    let has_sibling_after = |index: usize, depth: usize| {
        let later = neighbours[index + 1..].iter().find(|other| other.depth <= depth);
        later.is_some_and(|other| other.depth == depth)
    };
    let mut rows = Vec::from_iter(neighbours.iter().enumerate().map(|(index, neighbour)| {
        let trunk = (0..neighbour.depth)
            .map(|depth| if has_sibling_after(index, depth) { "│  " } else { "   " });
        let branch = match (has_sibling_after(index, neighbour.depth), upward) {
            (true, _) => "├─ ",
            (false, true) => "╭─ ",
            (false, false) => "╰─ ",
        };
        let name = line(Tone::Faint, format!(" {}{branch}", String::from_iter(trunk)))
            .put(Tone::Text, neighbour.label().trim_start());
        PaneRow::new(traffic(context, name, Tone::Text, neighbour.traffic.cells()))
            .leads(context.profile(&neighbour.service))
    }));
    if upward {
        rows.reverse();
    }
    rows.into_iter().for_each(|row| document.push(row));
}
