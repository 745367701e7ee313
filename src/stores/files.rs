//! Walks the paths that a person gave, and tells their files apart by their content.

use std::collections::HashSet;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, bail, ensure};

use crate::cluster::looks_like_objects;
use crate::diagnosis::{self, ChangeReport, looks_like_changes};
use crate::evidence::{logs, metrics, traces};
use crate::io::input::{self, Input};
use crate::service::workload_of_pod;
use crate::text::human;

/// How much of a file is read to tell what it holds.
const HEAD_BYTES: u64 = 64 << 10;
pub const MAX_FILES: usize = 10_000;
const MAX_CHANGES_MIB: u64 = 64;
/// Names of log files that say nothing of the service.
const GENERIC_NAMES: [&str; 10] =
    ["app", "log", "logs", "current", "stdout", "stderr", "out", "error", "access", "server"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Content {
    Logs,
    Traces,
    Metrics,
    /// What `kubectl get -o json` prints.
    Cluster,
    Changes,
}

#[derive(Debug, Default)]
pub struct FileList {
    pub logs: Vec<PathBuf>,
    pub traces: Vec<PathBuf>,
    pub metrics: Vec<PathBuf>,
    pub clusters: Vec<PathBuf>,
    pub changes: Vec<PathBuf>,
    /// Files of no known content. A crashed container's log may have neither times nor levels.
    pub unknown: Vec<PathBuf>,
    /// Standard input and pipes. They can be read only once, so they have not been looked at.
    pub streams: Vec<PathBuf>,
    /// What was skipped, and why.
    pub notes: Vec<String>,
}

/// A path that was named must be readable. Inside a folder, what is not is skipped with a note,
/// and hidden files without one. A file that is reached twice counts once.
pub fn list(paths: &[PathBuf]) -> anyhow::Result<FileList> {
    list_by(paths, |path| Ok(open(path)?.0))
}

/// The same, for a caller that remembers what files hold.
pub fn list_by(
    paths: &[PathBuf],
    mut content_of: impl FnMut(&Path) -> io::Result<Option<Content>>,
) -> anyhow::Result<FileList> {
    let mut list = FileList::default();
    let mut seen = HashSet::new();
    let mut pending: Vec<(PathBuf, bool)> = paths.iter().rev().map(|p| (p.clone(), true)).collect();
    while let Some((path, is_named)) = pending.pop() {
        match list.visit(&path, is_named, &mut seen, &mut content_of) {
            Ok(inside) => pending.extend(inside.into_iter().rev().map(|path| (path, false))),
            Err(error) if is_named => return Err(error).context(path.display().to_string()),
            Err(error) => list.skip(&path, error),
        }
        if seen.len() > MAX_FILES {
            let max = human::count(MAX_FILES as u64);
            bail!("there are more than {max} files; name the folders or files that matter");
        }
    }
    Ok(list)
}

impl fmt::Display for Content {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Logs => "logs",
            Self::Traces => "traces",
            Self::Metrics => "metrics",
            Self::Cluster => "Kubernetes objects",
            Self::Changes => "changes",
        })
    }
}

impl FileList {
    pub fn of(&self, content: Content) -> &[PathBuf] {
        match content {
            Content::Logs => &self.logs,
            Content::Traces => &self.traces,
            Content::Metrics => &self.metrics,
            Content::Cluster => &self.clusters,
            Content::Changes => &self.changes,
        }
    }

    /// Files a path under its content, or gives what a folder holds.
    fn visit(
        &mut self,
        path: &Path,
        is_named: bool,
        seen: &mut HashSet<PathBuf>,
        content_of: &mut impl FnMut(&Path) -> io::Result<Option<Content>>,
    ) -> io::Result<Vec<PathBuf>> {
        let kind =
            if path == Path::new("-") { None } else { Some(fs::metadata(path)?.file_type()) };
        match kind.filter(|kind| kind.is_dir() || kind.is_file()) {
            None if is_named => self.streams.push(path.to_owned()),
            None => self.skip(path, "it is not a regular file"),
            Some(_) if !seen.insert(fs::canonicalize(path)?) => {}
            Some(kind) if kind.is_dir() => return entries(path),
            Some(_) => match content_of(path)? {
                Some(Content::Logs) => self.logs.push(path.to_owned()),
                Some(Content::Traces) => self.traces.push(path.to_owned()),
                Some(Content::Metrics) => self.metrics.push(path.to_owned()),
                Some(Content::Cluster) => self.clusters.push(path.to_owned()),
                Some(Content::Changes) => self.changes.push(path.to_owned()),
                None if is_table(path) => self.skip(path, metrics::CsvError::NoHeader),
                None => {
                    self.unknown.push(path.to_owned());
                    self.skip(path, "it holds no logs, traces or metrics");
                }
            },
        }
        Ok(Vec::new())
    }

    fn skip(&mut self, path: &Path, cause: impl fmt::Display) {
        self.notes.push(format!("{}: skipped: {cause}", path.display()));
    }
}

pub fn is_table(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"))
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// What a file or a stream holds, and the whole of it to read.
pub fn open(path: &Path) -> io::Result<(Option<Content>, Input)> {
    let mut rest = input::open(path)?;
    let mut head = Vec::new();
    // A compressed file that was cut off still shows what it holds, and its reader reports the cut.
    match rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head) {
        Err(error) if head.is_empty() => Err(error),
        _ => {
            // A table with a faulty header can pass for a log, and deserves the table reader's message.
            let is_faulty = |found: &Content| {
                *found == Content::Logs && is_table(path) && logs::Export::of(&head).is_none()
            };
            Ok((
                content(&head).filter(|found| !is_faulty(found)),
                Box::new(Cursor::new(head).chain(rest)),
            ))
        }
    }
}

pub fn content(head: &[u8]) -> Option<Content> {
    if looks_like_objects(head) {
        Some(Content::Cluster)
    } else if traces::looks_like_traces(head) {
        Some(Content::Traces)
    } else if looks_like_changes(head) {
        Some(Content::Changes)
    } else if metrics::is_json(head) || (metrics::is_csv(head) && logs::Export::of(head).is_none())
    {
        Some(Content::Metrics)
    } else {
        logs::looks_like_log(head).then_some(Content::Logs)
    }
}

/// The changes in a file or a stream, and a note on any that it skipped.
pub fn read_changes(
    input: impl Read,
    options: &metrics::CsvOptions,
) -> anyhow::Result<(Vec<ChangeReport>, Option<String>)> {
    let mut text = Vec::new();
    input.take((MAX_CHANGES_MIB << 20) + 1).read_to_end(&mut text)?;
    ensure!(
        text.len() as u64 <= MAX_CHANGES_MIB << 20,
        "it is over {MAX_CHANGES_MIB} MiB; keep only the last days' changes"
    );
    Ok(diagnosis::read_changes(&text, options))
}

/// `orders` from `orders.log.gz` or `orders/app.log`, for records that name no service.
pub fn service_named_by(path: &Path) -> String {
    let names = [path.file_prefix(), path.parent().and_then(Path::file_name)];
    let names = Vec::from_iter(names.into_iter().flatten().map(|name| name.to_string_lossy()));
    // The log of a Deployment's pod is the Deployment's, whatever its container is called.
    let of_pod = names.iter().find_map(|name| {
        let workload = workload_of_pod(name);
        (name[workload.len()..].matches('-').count() == 2).then_some(workload)
    });
    let named = || names.iter().map(AsRef::as_ref).find(|name| names_a_service(name));
    of_pod.or_else(named).unwrap_or("unnamed").to_owned()
}

pub fn names_a_service(name: &str) -> bool {
    name.contains(char::is_alphabetic) && !GENERIC_NAMES.contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_named_after_its_file_or_else_its_folder() {
        let paths = [
            "x/orders.log.1.gz",
            "orders/app.log",
            "orders/0.log",
            "-",
            "orders-7d9f8b6c5-x7k2p/jvm.log",
        ];
        let names = paths.map(|path| service_named_by(Path::new(path)));
        assert_eq!(names, ["orders", "orders", "orders", "unnamed", "orders"]);
    }
}
