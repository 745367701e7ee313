//! `guardian status`: who you are to the engine, who else is watching, and how its parts are.

use anyhow::Result;
use serde_json::json;

use super::locate::{self, Holder};
use super::{Global, output};
use crate::text::SafeText;
use crate::text::table::Table;

pub async fn run(global: &Global) -> Result<()> {
    let engine = locate::engine(global)?;
    let status = engine.status().await?;
    let halted_by = Holder::Engine(engine).engine_state().await?.halted_by;
    if global.json {
        let mut document = json!(status);
        document["halted_by"] = json!(halted_by);
        return output::print_json(&document);
    }
    let watching: Vec<_> = status.watching.iter().map(SafeText::as_str).collect();
    let lines = [
        ("Environment", status.environment.to_string()),
        ("You", format!("{} ({})", status.user, status.role())),
        ("Watching", if watching.is_empty() { "nobody".into() } else { watching.join(", ") }),
        ("Halted by", halted_by.unwrap_or_default().to_string()),
    ];
    for (label, value) in lines.iter().filter(|(_, value)| !value.is_empty()) {
        output::print(format_args!("{label:<12} {value}\n"))?;
    }
    let mut table = Table::new(&["KIND", "NAME", "STATE", "DETAIL"]);
    for part in &status.parts {
        let [kind, state] = [json!(part.kind), json!(part.state)]
            .map(|word| word.as_str().unwrap_or_default().to_owned());
        table.row([
            kind,
            part.name.one_line(40),
            state,
            part.detail.clone().unwrap_or_default().one_line(120),
        ]);
    }
    output::print(format_args!("\n{table}"))
}
