//! Tells the team's chat what happens to incidents, what waits for a person, and what has failed.
//! The first follows the events, and is queued while the chat is down. The others derive from the
//! state, so they are tried for as long as they are true. Nothing waits for any of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::Engine;
use crate::health::{ComponentHealth, ComponentKind, ComponentState};
use crate::incident::{
    ActionState, Board, Event, Evidence, EvidenceKind, Incident, IncidentId, Outcome, Record,
};
use crate::io::http::Endpoint;
use crate::text::SafeText;

/// Chat servers take about one message a second.
const BETWEEN_MESSAGES: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(10);
/// A part that keeps failing and recovering is named no more often than this.
const QUIET: Duration = Duration::from_secs(600);
/// A ranking that wavers between two services is told no more often than this.
const BETWEEN_SUSPECTS: Duration = Duration::from_secs(60);
const MAX_LINES: usize = 10;
const MAX_QUEUED: usize = 1000;
const NAME: &str = "chat";

pub(super) fn start(engine: &Arc<Engine>, chat: Endpoint) {
    let queue = watch::Sender::default();
    engine.health.report(ComponentKind::Chat, NAME, ComponentState::Untried, "");
    engine.spawn(narrate(engine.clone(), queue.clone()));
    engine.spawn(deliver(engine.clone(), chat, queue));
}

/// Subscribes before it returns, so that the first poll's incident is not missed.
fn narrate(engine: Arc<Engine>, queue: watch::Sender<Vec<String>>) -> impl Future<Output = ()> {
    let mut commits = engine.writer.subscribe();
    async move {
        let mut suspects = BTreeMap::new();
        loop {
            let records = match commits.recv().await {
                Ok(commit) => {
                    Vec::from_iter(commit.records.iter().filter(|one| is_news(&one.event)).cloned())
                }
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            if records.is_empty() {
                continue;
            }
            let mut lines = Vec::new();
            for record in &records {
                lines.extend(new_suspect(&engine, record, &mut suspects).await);
            }
            let told = engine.writer.look(move |board| {
                Vec::from_iter(
                    records
                        .iter()
                        .filter_map(|record| news(record, board.incidents.get(&record.incident)?)),
                )
            });
            lines.splice(..0, told.await.unwrap_or_default());
            queue.send_modify(|queued| {
                queued.extend(lines.into_iter().take(MAX_QUEUED - queued.len()))
            });
        }
    }
}

async fn deliver(engine: Arc<Engine>, chat: Endpoint, queue: watch::Sender<Vec<String>>) {
    let (mut commits, mut health, mut queued) =
        (engine.writer.subscribe(), engine.health.watch(), queue.subscribe());
    let mut told_waiting = BTreeSet::new();
    let mut told_failed = BTreeMap::<String, Instant>::new();
    let report =
        |state, detail: &str| engine.health.report(ComponentKind::Chat, NAME, state, detail);
    loop {
        commits = commits.resubscribe();
        let failed = failed(&health.borrow_and_update());
        let waiting = engine.writer.look(waiting).await.unwrap_or_else(|_| told_waiting.clone());
        let story = queued.borrow_and_update().clone();
        told_failed.retain(|line, told| failed.contains(line) || told.elapsed() < QUIET);
        let newly_failed: Vec<_> =
            failed.into_iter().filter(|l| !told_failed.contains_key(l)).collect();
        let mut news: Vec<_> =
            newly_failed.iter().chain(waiting.difference(&told_waiting)).collect();
        // A storm's story must not push what needs a person out of the message.
        let index = if story.len() + news.len() > MAX_LINES { news.len() } else { 0 };
        news.splice(index..index, &story);
        if !news.is_empty() {
            if let Err(error) = post(&chat, &message(&engine.config.environment, &news)).await {
                tracing::warn!("the chat was not told, and will be tried again: {error:#}");
                report(ComponentState::Down, &format!("{error:#}"));
                sleep(AFTER_FAILURE).await;
                continue;
            }
            report(ComponentState::Ok, "");
            queue.send_modify(|queued| drop(queued.drain(..story.len())));
        }
        told_waiting = waiting;
        told_failed.extend(newly_failed.into_iter().map(|line| (line, Instant::now())));
        sleep(BETWEEN_MESSAGES).await;
        tokio::select! {
            _ = commits.recv() => {}
            _ = health.changed() => {}
            _ = queued.changed() => {}
        }
    }
}

fn is_news(event: &Event) -> bool {
    match event {
        Event::EvidenceGathered { slot } => slot.kind == EvidenceKind::Suspects,
        Event::ExecutionFinished { outcome, .. } => *outcome == Outcome::Failed,
        _ => matches!(
            event,
            Event::IncidentOpened { .. }
                | Event::IncidentReopened
                | Event::IncidentSeparated { .. }
                | Event::IncidentMerged { .. }
                | Event::IncidentResolved
                | Event::ActionApproved { .. }
                | Event::ActionRejected { .. }
                | Event::ActionVerified { .. }
        ),
    }
}

fn news(Record { event, actor, .. }: &Record, incident: &Incident) -> Option<String> {
    let (id, service) = (incident.id, quoted(&incident.service_id().to_string().into()));
    let action = |number: &u32| {
        let action = incident.action(*number)?;
        let target =
            action.allowance.as_ref().map(|allowance| format!(" on {}", quoted(&allowance.target)));
        Some(format!("#{number}, {}{}", quoted(&action.call.tool), target.unwrap_or_default()))
    };
    let priority = incident.severity().priority();
    Some(match event {
        Event::IncidentOpened { .. } => {
            format!("{id} opened for {service}, {priority}: {}", quoted(&incident.title()))
        }
        Event::IncidentReopened => format!("{id} reopened for {service}, {priority}"),
        Event::IncidentSeparated { to } => {
            format!("{id} is closed again; the new trouble is another fault, {to}")
        }
        Event::IncidentMerged { into } => format!("{id} was merged into {into}"),
        Event::IncidentResolved => format!("{id} for {service} is resolved"),
        Event::ActionApproved { number, unattended: true, .. } => {
            format!("{id}: its rule approved {}", action(number)?)
        }
        Event::ActionApproved { number, .. } => {
            format!("{id}: {} approved {}", quoted(actor), action(number)?)
        }
        Event::ActionRejected { number, .. } => {
            format!("{id}: {} rejected {}", quoted(actor), action(number)?)
        }
        Event::ExecutionFinished { number, .. } => format!("{id}: {} failed", action(number)?),
        Event::ActionVerified { number, verdict, .. } => {
            format!("{id}: {verdict} after {}", action(number)?)
        }
        _ => return None,
    })
}

/// The service and the confidence, but no reason, since reasons quote logs.
async fn new_suspect(
    engine: &Engine,
    record: &Record,
    told: &mut BTreeMap<IncidentId, (SafeText, Instant)>,
) -> Option<String> {
    let id = record.incident;
    let Event::EvidenceGathered { slot } = &record.event else {
        if matches!(
            record.event,
            Event::IncidentResolved
                | Event::IncidentMerged { .. }
                | Event::IncidentSeparated { .. }
        ) {
            told.remove(&id);
        }
        return None;
    };
    let is_open =
        engine.writer.look(move |board| board.incidents.get(&id).is_some_and(Incident::is_open));
    if told.get(&id).is_some_and(|(_, at)| at.elapsed() < BETWEEN_SUSPECTS)
        || !is_open.await.ok()?
    {
        return None;
    }
    let Evidence::Suspects(diagnosis) = engine.evidence(id, slot).await.ok()?? else { return None };
    let service = &diagnosis
        .culprit()
        .filter(|now| told.get(&id).is_none_or(|(then, _)| *then != now.service))?
        .service;
    told.insert(id, (service.clone(), Instant::now()));
    Some(format!("{id}: the suspect is {}{}", quoted(service), diagnosis.caveat()))
}

async fn post(chat: &Endpoint, text: &str) -> anyhow::Result<()> {
    timeout(TIMEOUT, chat.post(&[], &json!({ "text": text }))).await?.map(drop)
}

/// No arguments and no evidence, since a chat has more readers than the journal.
fn waiting(board: &Board) -> BTreeSet<String> {
    let lines = board.actions().filter_map(|(id, action)| {
        let allowance = action.allowance.as_ref()?;
        let need = match (action.state, action.approvals.last()) {
            (ActionState::Pending, None) => "waits for a decision".to_owned(),
            (ActionState::Pending, Some(last)) => {
                format!("needs another approver after {}", quoted(&last.by))
            }
            (ActionState::Unknown, _) => {
                "has an unknown outcome that someone must settle".to_owned()
            }
            _ => return None,
        };
        let service = quoted(&board.incidents.get(&id.incident)?.service_id().to_string().into());
        let (tool, target) = (quoted(&action.call.tool), quoted(&allowance.target));
        Some(format!("{id} for {service} {need}: {tool} on {target}, {} risk", allowance.risk))
    });
    lines.collect()
}

fn failed(parts: &[ComponentHealth]) -> BTreeSet<String> {
    let down = parts.iter().filter(|part| part.state == ComponentState::Down);
    let lines = down.filter_map(|part| match (part.kind, quoted(&part.name)) {
        (ComponentKind::Model, name) => {
            Some(format!("The model {name} has failed; evidence and runbooks still work"))
        }
        (ComponentKind::Mcp, name) => {
            Some(format!("The MCP server {name} has failed; its actions cannot run"))
        }
        (
            ComponentKind::Journal
            | ComponentKind::Alerts
            | ComponentKind::Source
            | ComponentKind::Chat,
            _,
        ) => None,
    });
    lines.collect()
}

fn message(environment: &SafeText, news: &[&String]) -> String {
    let mut text = match environment.is_empty() {
        true => "guardian:".to_owned(),
        false => format!("guardian in {}:", quoted(environment)),
    };
    text.extend(news.iter().take(MAX_LINES).map(|line| format!("\n{line}")));
    if news.len() > MAX_LINES {
        text += &format!("\nand {} more", news.len() - MAX_LINES);
    }
    text
}

/// Outside text as code, in which it can neither mention anyone nor hide a link.
fn quoted(text: &SafeText) -> String {
    let text = text.one_line(80).replace('`', "'").replace('&', "&amp;");
    format!("`{}`", text.replace('<', "&lt;").replace('>', "&gt;"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_mention_or_link() {
        assert_eq!(quoted(&"a` <!channel>\n& @all".into()), "`a' &lt;!channel&gt; &amp; @all`");
    }

    #[test]
    fn a_storm_makes_one_short_message() {
        let line = "waits".to_owned();
        let text = message(&"prod".into(), &[&line; 200]);
        assert_eq!(text.lines().count(), 12);
        assert!(text.starts_with("guardian in `prod`:\nwaits") && text.ends_with("and 190 more"));
    }
}
