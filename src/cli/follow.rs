//! `guardian follow`: every event from now on, a line each, across dropped links and takeovers.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::StreamExt;

use super::{Global, locate, output, replay};
use crate::backend::{Backend, Update};
use crate::incident::Record;

pub async fn run(global: &Global) -> Result<()> {
    let engine = locate::engine(global)?;
    // A wrong address or token fails here, rather than being retried for ever.
    engine.status().await?;
    let mut updates = engine.follow();
    let mut last_seen = BTreeMap::new();
    // `None` until the incidents in play have arrived.
    let mut is_live = None;
    while let Some(update) = updates.next().await {
        match update {
            Update::Records { records, .. } => {
                for record in records {
                    let last = last_seen.entry(record.incident).or_insert(0);
                    if record.seq > *last && is_live.is_some() {
                        print(global, &record)?;
                    }
                    *last = record.seq.max(*last);
                }
            }
            Update::Status(status) if is_live != Some(true) => {
                output::note(format_args!("following as {}", status.user));
                is_live = Some(true);
            }
            Update::Stale { reason, .. } if is_live == Some(true) => {
                output::note(format_args!("{reason}; trying again"));
                is_live = Some(false);
            }
            Update::Status(_) | Update::Stale { .. } | Update::Progress { .. } => {}
        }
    }
    Ok(())
}

fn print(global: &Global, record: &Record) -> Result<()> {
    if global.json {
        return replay::print_json(record);
    }
    let Record { incident, at, actor, event, .. } = record;
    output::print(format_args!(
        "{at:.0}  {incident}  {actor}: {}\n",
        event.describe().one_line(200)
    ))
}
