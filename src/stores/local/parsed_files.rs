//! The trace or metric files of one pattern, each parsed again only when it has changed.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::{FileStamp, Identity, SourceFiles};
use crate::stores::Fetched;
use crate::stores::files::Content;

/// The last line of a file that was written this recently may be half there.
pub const STILL_WRITING: Duration = Duration::from_secs(2);

pub struct ParsedFiles<T>(BTreeMap<Identity, ParsedFile<T>>);

pub struct ParsedFile<T> {
    /// `None` when the file must be read again, changed or not.
    pub(super) stamp: Option<FileStamp>,
    pub(super) items: Vec<T>,
    pub(super) notes: Vec<String>,
    /// For a file that grows by lines: how it starts, and how far it has been read.
    pub(super) head: Vec<u8>,
    pub(super) offset: u64,
}

impl<T> Default for ParsedFiles<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Default for ParsedFile<T> {
    fn default() -> Self {
        Self { stamp: None, items: Vec::new(), notes: Vec::new(), head: Vec::new(), offset: 0 }
    }
}

impl<T> ParsedFiles<T> {
    /// Brings the files up to date, leaving out those last written before `since`.
    pub(super) fn refresh(
        &mut self,
        source_files: &SourceFiles,
        query: String,
        content: Content,
        since: Timestamp,
        parse: impl Fn(&Path, FileStamp, &mut ParsedFile<T>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Fetched<Vec<&T>>> {
        let paths = source_files.list(&query, content)?;
        let mut gaps = Vec::from_iter(source_files.absence(&query, &paths));
        let mut known = std::mem::take(&mut self.0);
        for path in &paths {
            let Some(stamp) = FileStamp::of(path) else { continue };
            let is_stale = stamp.is_before(since) && !known.contains_key(&stamp.identity);
            if is_stale || stamp.length == 0 || self.0.contains_key(&stamp.identity) {
                continue;
            }
            let mut parsed = known.remove(&stamp.identity).unwrap_or_default();
            if parsed.stamp.replace(stamp) != Some(stamp)
                && let Err(error) = parse(path, stamp, &mut parsed)
            {
                parsed.notes = vec![format!("{error:#}")];
            }
            gaps.extend(
                parsed.notes.iter().map(|note| format!("{}: {note}", path.display()).into()),
            );
            self.0.insert(stamp.identity, parsed);
        }
        Ok(Fetched { data: self.0.values().flat_map(|file| &file.items).collect(), query, gaps })
    }
}
