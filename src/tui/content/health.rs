//! The state of everything that the engine depends on, and what a screen with no incident says.

use super::RenderContext;
use crate::health::{ComponentHealth, ComponentKind, ComponentState};
use crate::tui::command::Show;
use crate::tui::line::{Line, line};
use crate::tui::pane_content::{PaneBuilder, PaneContent, PaneRow};
use crate::tui::theme::Tone;

pub fn condition(state: ComponentState) -> (Tone, &'static str) {
    match state {
        ComponentState::Ok => (Tone::Good, "ok"),
        ComponentState::Down => (Tone::Bad, "DOWN"),
        ComponentState::Off => (Tone::Faint, "off"),
        ComponentState::Untried => (Tone::Faint, "untried"),
    }
}

fn part(context: RenderContext, part: &ComponentHealth) -> PaneRow {
    let kind = match part.kind {
        ComponentKind::Journal => "journal",
        ComponentKind::Alerts => "alerts",
        ComponentKind::Source => "source",
        ComponentKind::Model => "model",
        ComponentKind::Mcp => "mcp",
        ComponentKind::Chat => "chat",
    };
    let (tone, word) = condition(part.state);
    let start = Line::default()
        .cell(Tone::Faint, kind, 9)
        .cell(Tone::Strong, &part.name, 20)
        .cell(tone, word, 8);
    let last = part.last_ok.map(|at| format!("last ok {} ago  ", context.since(at)));
    let detail = line(Tone::Faint, last.unwrap_or_default())
        .put(Tone::Text, part.detail.as_deref().unwrap_or_default());
    PaneRow::prose(start.hang(&detail, context.width)).keyed((kind, &part.name))
}

fn link(context: RenderContext) -> PaneBuilder {
    let mut document = context.document();
    if let Some((since, why)) = &context.app.stale {
        document.text(
            Tone::Bad,
            format!("Out of touch with the engine for {}: {why}", context.since(*since)),
        );
    }
    document
}

pub(super) fn page(context: RenderContext) -> PaneContent {
    let mut document = link(context);
    if let Some(status) = &context.app.status {
        document.field(
            "You",
            format!("{} ({})", status.user, if status.may_decide { "approver" } else { "viewer" }),
        );
        document.field("Watching", status.watching.join(", "));
        document.field("Webhook", status.address.as_deref().unwrap_or_default());
        document.heading("Connections; `guardian check` says how to mend one");
        status.parts.iter().for_each(|one| document.push(part(context, one)));
    }
    document.into_content("Health")
}

pub(super) fn welcome(context: RenderContext) -> PaneContent {
    let (app, mut document) = (context.app, link(context));
    let Some(status) = &app.status else {
        document.text(Tone::Faint, "Connecting to the engine…");
        return document.into_content("");
    };
    document
        .text(Tone::Strong, "All quiet. When an alert fires, its evidence and a plan appear here.");
    if status.environment == "demo" {
        document.text(
            Tone::Accent,
            "The shop is open and healthy. In about ten seconds it will not be.",
        );
    } else if let Some(address) = &status.address {
        document.field("Webhook", format!("POST {address}"));
    }
    document.field(
        "Meanwhile",
        format!(
            "{} lists the keys; {} replays a past incident",
            app.key(Show::Help),
            app.key(Show::History)
        ),
    );
    if status
        .parts
        .iter()
        .all(|part| !matches!(part.kind, ComponentKind::Source | ComponentKind::Mcp))
    {
        document.field(
            "New here?",
            "`guardian demo` shows the whole loop; `guardian init` connects your stack",
        );
    }
    let down = status.parts.iter().filter(|part| part.state == ComponentState::Down);
    down.for_each(|one| document.push(part(context, one)));
    document.into_content("")
}
