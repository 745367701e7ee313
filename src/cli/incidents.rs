//! `guardian incidents`: production's incidents, the newest first.

use clap::Args;
use jiff::Timestamp;

use super::locate::Holder;
use super::{Global, output};
use crate::engine::folder;
use crate::incident::{IncidentStatus, Summary};
use crate::text::human::{age, count};
use crate::text::table::Table;

#[derive(Args)]
pub struct Arguments {
    /// Also list incidents that were merged into others
    #[arg(long)]
    all: bool,
    /// List the demo's incidents instead
    #[arg(long)]
    demo: bool,
}

pub async fn run(global: &Global, arguments: Arguments) -> anyhow::Result<()> {
    let mut summaries = match holder(global, arguments.demo)? {
        Some(mut holder) => holder.summaries().await?,
        None => Vec::new(),
    };
    summaries.retain(|summary| arguments.all || summary.status != IncidentStatus::Merged);
    if global.json {
        output::print_json(&summaries)
    } else if summaries.is_empty() {
        output::note("there is no incident yet; the demo's are listed with --demo");
        Ok(())
    } else {
        output::print(table(&summaries, Timestamp::now()))
    }
}

/// Someone who has only ever opened files gets those incidents.
fn holder(global: &Global, wants_demo: bool) -> anyhow::Result<Option<Holder>> {
    global.config()?;
    let data_folder = global.data_folder()?;
    let is_wanted = |folder: &_| (*folder == folder::demo(&data_folder)) == wants_demo;
    let mut folders = folder::all(&data_folder).into_iter().filter(is_wanted);
    folders.find_map(|folder| Holder::open(global, &folder).transpose()).transpose()
}

fn table(summaries: &[Summary], now: Timestamp) -> Table {
    let mut table =
        Table::new(&["ID", "SEV", "SERVICE", "STATUS", "PHASE", ">ALERTS", ">AGE", "TITLE"]);
    for summary in summaries {
        table.row([
            summary.id.to_string(),
            summary.severity.priority().into(),
            summary.service.one_line(32),
            summary.status.to_string(),
            summary.phase.to_string(),
            count(summary.alerts as u64),
            age(now.duration_since(summary.opened_at)),
            summary.title.one_line(60),
        ]);
    }
    table
}
