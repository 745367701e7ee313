//! `:export`: an incident written to a file.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use super::Loader;
use crate::backend::Answer;
use crate::incident::Record;

pub async fn write(
    records: Answer<Vec<Record>>,
    _load: Loader,
    path: PathBuf,
) -> anyhow::Result<String> {
    let records = records.await?;
    let row = |record: &Record| {
        format!("- {:.0} {}: {}\n", record.at, record.actor, record.event.describe())
    };
    let text: String = records.iter().map(row).collect();
    let mut file = std::fs::File::create_new(&path)
        .with_context(|| format!("cannot write {}; name another file", path.display()))?;
    file.write_all(text.as_bytes())?;
    Ok(format!("wrote {}", std::path::absolute(path)?.display()))
}
