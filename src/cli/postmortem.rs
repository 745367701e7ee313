//! `guardian postmortem`: one incident's report, on standard output.

use anyhow::{Context, bail};
use clap::Args;

use super::locate::{self, Archived};
use super::{Global, output};
use crate::journal::Chain;
use crate::report::{Format, History, Integrity, Postmortem};

#[derive(Args)]
pub struct Arguments {
    /// An id, `latest` or an exported file
    incident: String,
    /// What to write [default: md]
    #[arg(long, short)]
    format: Option<Format>,
}

pub async fn run(global: &Global, arguments: Arguments) -> anyhow::Result<()> {
    let format = match (arguments.format, global.json) {
        (None | Some(Format::Json), true) => Format::Json,
        (Some(_), true) => {
            bail!(output::UsageError("--json contradicts --format; give one".into()))
        }
        (format, false) => format.unwrap_or(Format::Markdown),
    };
    let archived = locate::load(global, &arguments.incident).await?;
    let integrity = match &archived.chain {
        Chain::Ok { head, .. } => Integrity::Ok { head: head.as_str().into() },
        Chain::Broken { seq, reason } => Integrity::Broken { seq: *seq, reason: (*reason).into() },
    };
    let report = Postmortem::new(&history(&archived)?, integrity);
    match format {
        Format::Json => output::print_json(&report)?,
        Format::Markdown | Format::Html => output::print(report.write(format)?)?,
    }
    // The report says so too, but a script reads only the exit code.
    if let broken @ Chain::Broken { .. } = archived.chain {
        bail!("{broken}");
    }
    Ok(())
}

fn history(archived: &Archived) -> anyhow::Result<History> {
    let history = History::new(archived.records()?);
    let mut history = history.context("the incident's first event is missing")?;
    let wanted = history.wanted();
    for row in archived.rows.iter().filter(|row| wanted.contains(&row.seq)) {
        match row.decode_attachment() {
            Ok(attachment) => history.attach(row.seq, attachment),
            Err(error) => output::note(format_args!("event {} is left out: {error}", row.seq)),
        }
    }
    Ok(history)
}
