//! The incidents in play, and the searchable list of every past one.

use super::RenderContext;
use super::status::{phase, severity_tone};
use crate::incident::{Incident, Summary};
use crate::text::human::{age, counted};
use crate::tui::command::Move;
use crate::tui::line::{Line, line};
use crate::tui::pane_content::{LinkTarget, PaneContent, PaneRow};
use crate::tui::theme::Tone;

const MIN_WIDTH_FOR_TITLE: usize = 64;
const MIN_WIDTH_FOR_ONE_LINE: usize = 100;

pub(super) fn pane(context: RenderContext) -> PaneContent {
    let app = context.app;
    let incidents = Vec::from_iter(app.order.iter().filter_map(|id| app.board.incidents.get(id)));
    if incidents.is_empty() {
        return context.saying(if app.status.is_some() { "None yet." } else { "Connecting…" });
    }
    let open = incidents.iter().filter(|incident| incident.is_open()).count();
    let home = incidents.iter().position(|incident| Some(incident.id) == app.current);
    let mut content = PaneContent::list(format!("{open} open"), incidents, move |incident| {
        row(context, incident)
    });
    content.home = home.unwrap_or(0);
    content.filtered(&context.viewport.query)
}

fn row(context: RenderContext, incident: &Incident) -> PaneRow {
    let severity = incident.severity();
    let (priority, name) = if incident.is_open() {
        (severity_tone(severity), Tone::Strong)
    } else {
        (Tone::Faint, Tone::Faint)
    };
    let start = line(priority, severity.priority()).space(1).put(Tone::Faint, incident.id).space(1);
    let since = line(Tone::Faint, context.since(incident.opened_at));
    let (tone, phase) = phase(incident);
    let alerts = line(Tone::Faint, counted(incident.alerts.len() as u64, "alert"));
    // Where another incident has a service of the same name, only the location tells them apart.
    let mut others = context.app.board.incidents.values();
    let service = match others
        .any(|one| one.service == incident.service && one.location != incident.location)
    {
        true => incident.service_id().to_string(),
        false => incident.service.to_string(),
    };
    let lines = if context.width >= MIN_WIDTH_FOR_ONE_LINE {
        let whole = start
            .pad(11)
            .cell(name, &service, 16)
            .cell(tone, phase, 15)
            .put(Tone::Text, incident.title());
        vec![whole.spread(alerts.space(2).join(since), context.width)]
    } else if context.width >= MIN_WIDTH_FOR_TITLE {
        let first = start.put(name, &service).space(2).put(tone, phase);
        let below = Line::default().space(3).put(Tone::Text, incident.title());
        vec![first.spread(alerts.space(2).join(since), context.width), below]
    } else {
        let below = Line::default().space(3).put(tone, phase).put(Tone::Faint, ", ").join(alerts);
        vec![start.put(name, &service).spread(since, context.width), below]
    };
    PaneRow { lines, ..PaneRow::default() }
        .keyed(incident.id)
        .leads(LinkTarget::Incident(incident.id))
        .copies(incident.id)
}

pub(super) fn history(context: RenderContext) -> PaneContent {
    let Some(incidents) = &context.app.history else { return context.saying("Loading…") };
    let cells = |tone, [id, opened, lasted, status, service]: [String; 5]| {
        let start =
            Line::default().cell(tone, id, 9).cell(Tone::Faint, opened, 16).figure(tone, lasted, 6);
        start.space(1).cell(tone, status, 8).cell(tone, service, 16)
    };
    let row = move |(index, summary): &(usize, &Summary)| {
        let opened = context.app.look.zone.format(summary.opened_at, "%Y-%m-%d %H:%M");
        let lasted = summary.resolved_at.map(|end| age(end.duration_since(summary.opened_at)));
        let start = cells(
            Tone::Text,
            [
                summary.id.to_string(),
                opened,
                lasted.unwrap_or_default(),
                summary.status.to_string(),
                summary.service.to_string(),
            ],
        );
        let priority = start.put(severity_tone(summary.severity), summary.severity.priority());
        PaneRow::new(priority.space(1).put(Tone::Text, &summary.title))
            .keyed((summary.id, summary.opened_at))
            .leads(LinkTarget::Replay(*index))
    };
    let mut content = PaneContent::list(
        "Choose an incident to replay",
        incidents.iter().enumerate().collect(),
        row,
    );
    content.note = line(Tone::Faint, format!("{} searches", context.app.key(Move::Search)));
    let names = ["ID", "OPENED", "LASTED", "STATUS", "SERVICE"].map(String::from);
    content
        .headed([cells(Tone::Faint, names).put(Tone::Faint, "TITLE")])
        .or_saying("No incident is stored yet; `guardian demo` shows one.")
        .filtered(&context.viewport.query)
}
