//! `guardian replay`: a past incident on the screen, or as lines. It can change nothing.

use anyhow::bail;
use clap::Args;
use serde::Serialize;

use super::locate::{self, Archived};
use super::{Global, output};
use crate::incident::Record;
use crate::journal::Chain;
use crate::text::SafeText;
use crate::text::table::Table;

#[derive(Args)]
pub struct Arguments {
    /// An id, `latest` or an exported file. Without one, choose from a list
    incident: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    record: &'a Record,
    description: SafeText,
}

pub async fn run(global: &Global, arguments: Arguments) -> anyhow::Result<()> {
    let Some(name) = arguments.incident else {
        bail!(output::UsageError("name an incident: an id, `latest` or an exported file".into()));
    };
    print(global, &locate::load(global, &name).await?)
}

fn print(global: &Global, archived: &Archived) -> anyhow::Result<()> {
    let records = archived.records()?;
    if global.json {
        let line = |record| Line { record, description: record.event.describe() };
        records.iter().try_for_each(|record| output::print_json(&line(record)))?;
    } else {
        let mut table = Table::new(&[">SEQ", "TIME", "WHO", "WHAT"]);
        for Record { seq, at, actor, event, .. } in &records {
            table.row([
                seq.to_string(),
                format!("{at:.0}"),
                actor.to_string(),
                event.describe().one_line(200),
            ]);
        }
        output::print(table)?;
    }
    if let broken @ Chain::Broken { .. } = &archived.chain {
        bail!("{broken}");
    }
    Ok(())
}
