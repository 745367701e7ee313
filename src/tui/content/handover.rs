//! Where an incident stands, for whoever takes it over.

use super::Scene;
use super::status::{phase, standing, state};
use crate::incident::Incident;
use crate::tui::sheet::Sheet;
use crate::tui::theme::Tone;

pub(super) fn page<'a>(scene: Scene<'a>, incident: &'a Incident) -> Sheet<'a> {
    let mut document = scene.document();
    document.field("What", incident.title());
    document.field("State", phase(incident).1);
    document.heading("Actions");
    for action in &incident.actions {
        document.text(
            Tone::Text,
            format!(
                "#{} {} {} {}",
                action.number,
                state(action).1,
                action.call.tool,
                standing(action, scene.app).text()
            ),
        );
    }
    document.heading("Notes");
    for note in &incident.notes {
        document.text(Tone::Text, format!("{} {}: {}", scene.time(note.at), note.by, note.text));
    }
    document.sheet("Hand-over")
}
