//! `guardian knowledge`: searches the runbooks and the closed incidents.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::{Global, output};
use crate::knowledge::Knowledge;

#[derive(Args)]
pub struct Arguments {
    /// Symptoms, an error message or a question
    #[arg(required = true)]
    query: Vec<String>,
}

pub async fn run(global: &Global, arguments: &Arguments) -> Result<()> {
    let (config, folder) = (global.config()?, global.data_folder()?);
    let knowledge = Knowledge::new(&config.knowledge, &config.folder, &folder, config.redactor());
    let (found, now) = (knowledge.search(&arguments.query.join(" "), None).await, Timestamp::now());
    knowledge.runbooks().await.problems.iter().chain(&found.notices).for_each(output::note);
    let results = found.lines(now).into_iter().zip(&found.passages);
    if global.json {
        let result = |(line, passage): (_, &crate::knowledge::Passage)| json!({"source": passage.source, "title": passage.title, "summary": line, "text": passage.text});
        return output::print_json(&results.map(result).collect::<Vec<_>>());
    }
    match found.evidence(now) {
        Some(evidence) => output::print(format_args!("{}\n", evidence.for_model(usize::MAX))),
        None => {
            output::note("no runbook or closed incident matches");
            Ok(())
        }
    }
}
