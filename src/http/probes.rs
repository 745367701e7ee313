//! `/health` and `/metrics`. They need no token, so they hold no secret and no incident's content.

use std::fmt::Write;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::json;

use super::State;
use super::failure::Failure;
use crate::backend::{PartHealth, PartKind, PartState};
use crate::incident::{ActionState, Board};

#[derive(Default)]
pub struct Counters {
    pub alerts: AtomicU64,
    pub refused_bodies: AtomicU64,
}

pub async fn health(service: State) -> impl IntoResponse {
    let parts = service.engine.health.watch().borrow().clone();
    let is_down = |part: &&PartHealth| part.state == PartState::Down;
    let has_failed = service.engine.writer.is_closed()
        || parts.iter().filter(is_down).any(|part| part.kind == PartKind::Journal);
    let (code, status) = match parts.iter().find(is_down) {
        _ if has_failed => (StatusCode::SERVICE_UNAVAILABLE, "failed"),
        Some(_) => (StatusCode::OK, "degraded"),
        None => (StatusCode::OK, "ok"),
    };
    // A failure's own words can quote a query or a server's output, so they need a token.
    let public = |p: &PartHealth| json!({"kind": p.kind, "name": p.name, "state": p.state, "last_ok": p.last_ok});
    let parts: Vec<_> = parts.iter().map(public).collect();
    (code, Json(json!({ "status": status, "version": env!("CARGO_PKG_VERSION"), "parts": parts })))
}

pub async fn metrics(service: State) -> Result<impl IntoResponse, Failure> {
    let mut page = service.engine.writer.look(board_figures).await.unwrap_or_default();
    let Counters { alerts, refused_bodies } = &service.counters;
    figure(
        &mut page,
        "alerts_received_total",
        "Alerts that webhooks delivered.",
        alerts.load(Relaxed),
    );
    figure(
        &mut page,
        "webhooks_refused_total",
        "Webhook bodies that got no 202.",
        refused_bodies.load(Relaxed),
    );
    describe(
        &mut page,
        "part_up",
        "Whether a journal, source, model or MCP server answered when last tried.",
    );
    for part in service.engine.health.watch().borrow().iter() {
        if matches!(part.state, PartState::Ok | PartState::Down) {
            let name = part.name.one_line(200).replace('\\', "\\\\").replace('"', "\\\"");
            let up = u8::from(part.state == PartState::Ok);
            _ = writeln!(
                page,
                "guardian_part_up{{kind={},name=\"{name}\"}} {up}",
                json!(part.kind)
            );
        }
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], page))
}

fn board_figures(board: &Board) -> String {
    let open = || board.incidents.values().filter(|incident| incident.is_open());
    let actions =
        |state| board.actions().filter(|(_, action)| action.state == state).count() as u64;
    let mut page = String::new();
    figure(&mut page, "incidents_total", "Incidents ever opened.", board.last_number.into());
    figure(&mut page, "incidents_open", "Incidents that are open.", open().count() as u64);
    figure(
        &mut page,
        "alerts_firing",
        "Alerts firing in open incidents.",
        open().map(|i| i.firing as u64).sum(),
    );
    figure(
        &mut page,
        "actions_pending",
        "Actions that wait for a decision.",
        actions(ActionState::Pending),
    );
    figure(&mut page, "actions_running", "Calls that are running.", actions(ActionState::Running));
    figure(
        &mut page,
        "actions_unknown",
        "Outcomes that a person must settle.",
        actions(ActionState::Unknown),
    );
    figure(
        &mut page,
        "halted",
        "Whether all actions are halted.",
        board.halted_by.is_some().into(),
    );
    page
}

fn figure(page: &mut String, name: &str, help: &str, value: u64) {
    describe(page, name, help);
    _ = writeln!(page, "guardian_{name} {value}");
}

fn describe(page: &mut String, name: &str, help: &str) {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    _ = writeln!(page, "# HELP guardian_{name} {help}\n# TYPE guardian_{name} {kind}");
}
