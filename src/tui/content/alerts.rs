//! Every alert of an incident, however they were grouped.

use super::RenderContext;
use super::status::severity_tone;
use crate::incident::{Incident, TrackedAlert};
use crate::text::human::{count, counted};
use crate::tui::line::{Line, line};
use crate::tui::page::Page;
use crate::tui::pane_content::{PaneContent, PaneRow};
use crate::tui::theme::Tone;

pub(super) fn list<'a>(context: RenderContext<'a>, incident: &'a Incident) -> PaneContent<'a> {
    let mut alerts = Vec::from_iter(incident.alerts.values());
    alerts.sort_by_key(|tracked| (tracked.resolved_at.is_some(), tracked.received_at));
    let row = move |tracked @ TrackedAlert { alert, resolved_at, .. }: &&TrackedAlert| {
        let (tone, state) = match resolved_at {
            None => (Tone::Bad, "FIRING"),
            Some(_) => (Tone::Good, "resolved"),
        };
        let flapping =
            tracked.is_flapping().then(|| format!("flapping, fired {} times: ", tracked.firings));
        let labels = alert.content.labels.iter().map(|(name, value)| format!(" {name}={value}"));
        let shown = Line::default()
            .cell(severity_tone(alert.severity), alert.severity.priority(), 2)
            .cell(tone, state, 8)
            .cell(Tone::Faint, context.time(alert.started_at), 8)
            .cell(Tone::Strong, &alert.service, 16)
            .put(Tone::Warn, flapping.unwrap_or_default())
            .put(Tone::Text, alert.title())
            .put(Tone::Faint, String::from_iter(labels));
        PaneRow::new(shown).keyed(&alert.fingerprint).opens(Page::Alert(alert.fingerprint.clone()))
    };
    let all = counted(alerts.len() as u64, "alert");
    let title = format!(
        "{all}, {} firing, {} folded",
        count(incident.firing as u64),
        counted(incident.repeats, "repeat")
    );
    let mut content =
        PaneContent::list(title, alerts, row).or_saying("This incident has no alerts.");
    if context.app.is_live() {
        content.note = line(
            Tone::Faint,
            ":split SERVICE moves its alerts out; :merge INCIDENT joins this to another",
        );
    }
    content.filtered(&context.viewport.query)
}

pub(super) fn one<'a>(
    context: RenderContext<'a>,
    incident: &Incident,
    fingerprint: &str,
) -> PaneContent<'a> {
    let Some(TrackedAlert { alert, resolved_at, .. }) = incident.alerts.get(fingerprint) else {
        return context.saying("This alert is not in the incident now.");
    };
    let (mut document, zone) = (context.document(), &context.app.look.zone);
    document.field("Service", alert.service_id().to_string());
    document.field("Started", zone.in_full(alert.started_at));
    document.field("Resolved", resolved_at.map_or("not yet".into(), |at| zone.in_full(at)));
    document.field("Condition", alert.content.condition.as_deref().unwrap_or_default());
    document.heading("Annotations");
    document.pairs(&alert.content.annotations);
    document.heading("Labels");
    document.pairs(&alert.content.labels);
    document.into_content(format!("Alert {}", alert.content.name))
}
