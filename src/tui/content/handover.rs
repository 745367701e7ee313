//! Where an incident stands, for whoever takes it over.

use super::RenderContext;
use crate::incident::{Handover, Incident};
use crate::tui::command::Move;
use crate::tui::line::line;
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

pub(super) fn page<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let (handover, mut document) =
        (Handover::of(incident, context.app.clock()), context.document());
    let headline = line(Tone::Strong, &handover.headline).wrap(context.width);
    document.push(PaneRow::prose(headline).copies(&handover));
    for (heading, lines) in handover.sections() {
        document.heading(heading);
        lines.iter().for_each(|text| document.text(Tone::Text, text));
    }
    let mut content = document.into_content("Hand-over");
    content.note = line(
        Tone::Faint,
        format!("{} on the first line copies all of it", context.app.key(Move::Copy)),
    );
    content
}
