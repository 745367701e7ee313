//! A service's repository, read through git: its latest commits, and the lines that its logs name.

mod frames;
#[cfg(test)]
mod tests;

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures::future::join_all;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::process::Command;

use self::frames::StackFrame;
pub use self::frames::in_logs as frames_in;
use super::{Fetched, Pending, ReportStore, Source, SourceReport, Store, Subject, before};
use crate::diagnosis::{Change, ChangeKind};
use crate::incident::EvidenceKind;
use crate::stores::StoreContext;
use crate::text::{Period, SafeText, human};

const MAX_COMMITS: &str = "--max-count=10";
const MAX_FILES_PER_COMMIT: usize = 5;
/// Older commits are listed, but not set beside the onset.
const RECENT: Period = Period::minutes(3 * 24 * 60);
const MAX_FRAMES_TRIED: usize = 100;
const MAX_FRAMES: usize = 4;
const LINES_AROUND: usize = 5;
const MAX_LINE_LENGTH: usize = 200;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RepositorySettings {
    /// Without it, the repository is every service's.
    service: Option<SafeText>,
    /// A clone, or a folder in one.
    path: PathBuf,
    /// What is deployed, such as `origin/main`.
    revision: Option<String>,
    /// For one reading.
    timeout: Option<Period>,
}

pub struct Repository {
    service: Option<SafeText>,
    folder: PathBuf,
    revision: String,
}

impl RepositorySettings {
    pub fn open(&self, context: &StoreContext) -> Source<Repository> {
        let revision =
            self.revision.as_deref().unwrap_or("HEAD").trim_start_matches('-').to_owned();
        let (service, folder) = (self.service.clone(), context.folder.join(&self.path));
        let name = service.as_ref().map(|service| format!("git {service}"));
        Source::new(
            name.as_deref(),
            "git",
            self.timeout,
            Arc::new(Repository { service, folder, revision }),
        )
    }
}

impl Repository {
    async fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        let mut git = Command::new("git");
        git.args(["--literal-pathspecs", "-c", "core.quotePath=false", "-C"]).arg(&self.folder);
        // Inside a hook these would point git at another repository.
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env("GIT_TERMINAL_PROMPT", "0");
        let output = git.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output().await;
        let output = output.context("cannot run git; is it installed?")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().next().unwrap_or_default();
        ensure!(
            output.status.success(),
            "{complaint}; check `path` and `revision` under [[repositories]]"
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    async fn commits(&self, subject: &Subject) -> anyhow::Result<Fetched<SourceReport>> {
        let format = "--format=%x1e%ct %h %s";
        let log = [
            "log",
            MAX_COMMITS,
            "--no-show-signature",
            "--name-only",
            "--relative",
            format,
            &self.revision,
            "--",
            ".",
        ];
        let (mut report, listed) = (SourceReport::default(), self.git(&log).await?);
        let commits: Vec<_> = listed.split('\u{1e}').filter_map(parse_commit).collect();
        for (at, title, files) in &commits {
            let named = files[..files.len().min(MAX_FILES_PER_COMMIT)].join(", ");
            let more = files.len().checked_sub(MAX_FILES_PER_COMMIT).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
            _ = writeln!(report.text, "{at} {title} ({named}{more})");
            if *at >= before(subject.window.onset, RECENT) {
                let (service, description) =
                    (subject.service.clone(), format!("commit {title}").into());
                report.changes.push(Change {
                    at: *at,
                    service,
                    kind: ChangeKind::Commit,
                    description,
                });
            }
        }
        report.title = match commits.first() {
            Some((_, title, _)) => format!("latest commit on {}: {title}", self.revision),
            None => format!("no commits on {}", self.revision),
        };
        let query = format!("git log {} in {}", self.revision, self.folder.display());
        Ok(Fetched { data: report, query, gaps: Vec::new() })
    }

    /// Reads committed files only. The text is empty when no frame is of this repository.
    pub async fn source_lines(
        &self,
        frames: &[StackFrame],
    ) -> anyhow::Result<Fetched<SourceReport>> {
        let tracked = self.git(&["ls-tree", "-r", "-z", "--name-only", &self.revision]).await?;
        let tracked: Vec<&str> = tracked.split('\0').collect();
        let mut resolved = Vec::new();
        for frame in frames.iter().take(MAX_FRAMES_TRIED) {
            let found = frames::resolve(&frame.path, &tracked).map(|file| (file, frame.line));
            resolved.extend(
                found.filter(|found| !resolved.contains(found) && resolved.len() < MAX_FRAMES),
            );
        }
        let excerpts =
            join_all(resolved.iter().map(|(file, line)| self.excerpt(file, *line))).await;
        let names = Vec::from_iter(resolved.iter().map(|(file, line)| format!("{file}:{line}")));
        let mut fetched = Fetched::<SourceReport>::default();
        for (name, excerpt) in names.iter().zip(excerpts) {
            let excerpt = excerpt.unwrap_or_else(|| {
                "  the file has no such line here; is another revision deployed?\n".into()
            });
            _ = write!(
                fetched.data.text,
                "{name} at {}, with each line's last commit\n{excerpt}",
                self.revision
            );
        }
        fetched.data.title = names.join(", ");
        fetched.query = format!("git blame {} in {}", self.revision, self.folder.display());
        Ok(fetched)
    }

    async fn excerpt(&self, file: &str, line: usize) -> Option<String> {
        let first = line.saturating_sub(LINES_AROUND).max(1);
        let range = format!("-L{first},{}", line + LINES_AROUND);
        let blame = [
            "blame",
            "-s",
            "--root",
            "--abbrev=6",
            "--no-textconv",
            &range,
            &self.revision,
            "--",
            file,
        ];
        let blamed =
            self.git(&blame).await.ok().filter(|text| text.lines().count() > line - first)?;
        let marked = (first..).zip(blamed.lines()).map(|(number, text)| {
            format!(
                "{} {}\n",
                if number == line { ">" } else { " " },
                SafeText::from(text).cut(MAX_LINE_LENGTH)
            )
        });
        Some(marked.collect())
    }
}

/// Its time, its short id and subject, and its files.
fn parse_commit(entry: &str) -> Option<(Timestamp, SafeText, Vec<&str>)> {
    let mut lines = entry.lines().filter(|line| !line.is_empty());
    let (seconds, title) = lines.next()?.split_once(' ')?;
    let at = Timestamp::from_second(seconds.parse().ok()?).ok()?;
    Some((at, SafeText::from(title).cut(MAX_LINE_LENGTH), lines.collect()))
}

impl Store for Repository {
    fn probe(&self) -> Pending<'_, String> {
        Box::pin(async {
            let log =
                ["log", "-1", "--no-show-signature", "--format=%ct %h", &self.revision, "--", "."];
            let latest = self.git(&log).await?;
            let (at, id, _) =
                parse_commit(&latest).context("nothing is committed there; check `path`")?;
            Ok(format!(
                "{} is {id}, {} old",
                self.revision,
                human::age(Timestamp::now().duration_since(at))
            ))
        })
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl ReportStore for Repository {
    fn kind(&self) -> EvidenceKind {
        EvidenceKind::Changes
    }

    fn covers(&self, service: &SafeText, is_lead: bool) -> bool {
        self.service.as_ref().map_or(is_lead, |own| own == service)
    }

    fn report<'a>(&'a self, subject: &'a Subject) -> Pending<'a, Fetched<SourceReport>> {
        Box::pin(self.commits(subject))
    }
}
