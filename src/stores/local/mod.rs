//! Files and pipes as sources. Each remembers how far it has read, so a refresh costs what is new.

mod idle_cache;
mod inputs;
mod logs;
mod metrics;
mod parsed_files;
mod tail;
#[cfg(test)]
mod tests;
mod traces;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use glob::Pattern;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::inputs::WatchedInputs;
use self::logs::LogFiles;
use self::metrics::MetricFiles;
pub use self::metrics::within;
use self::traces::TraceFiles;
use super::files::{Content, MAX_FILES};
use super::{LogStore, MetricStore, Pending, Source, Subject, TraceStore, blocking, files};
use crate::evidence::Gap;
use crate::evidence::logs::Attribution;
use crate::stores::StoreContext;
use crate::text::{Period, SafeText, human, template};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSourceSettings {
    /// What the panes call this source.
    name: Option<String>,
    /// The only cluster that it is asked about.
    cluster: Option<SafeText>,
    /// With `*`, `**`, `{service}` and the alert's labels.
    path: String,
    /// The zone of times that name none.
    #[serde(default = "utc", deserialize_with = "jiff::fmt::serde::tz::required::deserialize")]
    #[schemars(with = "String")]
    timezone: TimeZone,
    /// For one reading.
    timeout: Option<Period>,
}

const SERVICE: &str = "{service}";

/// Which files a source reads.
#[derive(Clone)]
enum SourceFiles {
    Pattern { folder: PathBuf, template: String },
    Given(Arc<WatchedInputs>),
}

/// What stays the same when a file is renamed.
type Identity = (u64, u64);

/// Enough to tell that a file has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
struct FileStamp {
    identity: Identity,
    length: u64,
    modified: SystemTime,
}

impl FileSourceSettings {
    pub fn logs(&self, context: &StoreContext) -> Source<dyn LogStore> {
        let store = LogFiles::new(self.source_files(context), self.timezone.clone());
        Source::<dyn LogStore>::new(
            self.name.as_deref(),
            "log files",
            self.timeout,
            Arc::new(store),
        )
        .in_cluster(&self.cluster)
    }

    pub fn traces(&self, context: &StoreContext) -> Source<dyn TraceStore> {
        let store = TraceFiles::new(self.source_files(context));
        Source::<dyn TraceStore>::new(
            self.name.as_deref(),
            "trace files",
            self.timeout,
            Arc::new(store),
        )
        .in_cluster(&self.cluster)
    }

    pub fn metrics(&self, context: &StoreContext) -> Source<dyn MetricStore> {
        let store = MetricFiles::new(
            self.source_files(context),
            self.timezone.clone(),
            context.redactor.clone(),
        )
        .with_naming(&context.naming);
        Source::<dyn MetricStore>::new(
            self.name.as_deref(),
            "metric files",
            self.timeout,
            Arc::new(store),
        )
        .in_cluster(&self.cluster)
    }

    fn source_files(&self, context: &StoreContext) -> SourceFiles {
        SourceFiles::Pattern { folder: context.folder.clone(), template: self.path.clone() }
    }
}

/// A regular expression for the paths of a template, whose first group is the service.
fn service_capture(template: &str) -> Option<regex::Regex> {
    let (before, after) = template.trim_start_matches(['.', '/']).split_once(SERVICE)?;
    let translate = |part: &str| {
        let part = template::names(part)
            .fold(part.to_owned(), |part, name| part.replace(&format!("{{{name}}}"), "*"));
        regex::escape(&part)
            .replace(r"\*\*/", "(?:.*/)?")
            .replace(r"\*", "[^/]*")
            .replace(r"\?", "[^/]")
    };
    // A path that names a folder stands for the files in it.
    let inside = if after.contains('.') { "" } else { "(?:/[^/]+)?" };
    regex::Regex::new(&format!("^.*/{}([^/]+?){}{inside}$", translate(before), translate(after)))
        .ok()
}

pub fn utc() -> TimeZone {
    TimeZone::UTC
}

impl SourceFiles {
    /// The pattern for one subject, in which a label is one literal name and never a path.
    /// With no service, it finds the files of any.
    fn pattern(&self, subject: &Subject) -> anyhow::Result<String> {
        let Self::Pattern { template, .. } = self else { return Ok(String::new()) };
        let any =
            subject.service.is_empty().then(|| template.replace(SERVICE, "*").replace("***", "*"));
        subject.fill(any.as_ref().unwrap_or(template), |value| {
            match value.trim_matches('.').is_empty() {
                true => "_".to_owned(),
                false => Pattern::escape(&value.replace(['/', '\\'], "_")),
            }
        })
    }

    /// A folder stands for the files in it.
    fn list(&self, pattern: &str, content: Content) -> anyhow::Result<Vec<PathBuf>> {
        let folder = match self {
            Self::Given(given) => return Ok(given.paths(content)),
            Self::Pattern { folder, .. } => Pattern::escape(&folder.to_string_lossy()),
        };
        let whole = Path::new(&folder).join(pattern);
        let found = glob::glob(&whole.to_string_lossy());
        let found = found.with_context(|| format!("`path` is not a pattern: {pattern}"))?;
        let inside = |path: PathBuf| match path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path],
        };
        let files = found.flatten().flat_map(inside).filter(|path| path.is_file());
        let paths: Vec<_> = files.take(MAX_FILES + 1).collect();
        let max = human::count(MAX_FILES as u64);
        ensure!(paths.len() <= MAX_FILES, "more than {max} files match {pattern}; narrow `path`");
        Ok(paths)
    }

    fn is_by_service(&self) -> bool {
        matches!(self, Self::Pattern { template, .. } if template.contains(SERVICE))
    }

    /// Tells whose records each log file holds: by where `{service}` stands in its path, or else by
    /// the records and then the file's name.
    fn attribution(&self) -> impl Fn(&Path) -> Attribution + use<> {
        let service_in_path = match self {
            Self::Pattern { template, .. } => service_capture(template),
            Self::Given(_) => None,
        };
        let is_given = self.given().is_some();
        move |path| {
            let text = path.to_string_lossy();
            let stem = path.file_prefix().unwrap_or_default().to_string_lossy();
            match service_in_path.as_ref().and_then(|pattern| pattern.captures(&text)) {
                Some(found) => Attribution::Always(found[1].to_owned()),
                None if is_given || files::names_a_service(&stem) => {
                    Attribution::ByRecordOr(files::service_named_by(path))
                }
                None => Attribution::ByRecord,
            }
        }
    }

    fn given(&self) -> Option<&WatchedInputs> {
        match self {
            Self::Given(given) => Some(given),
            Self::Pattern { .. } => None,
        }
    }

    /// The gap to report when a configured pattern finds nothing.
    fn absence(&self, pattern: &str, paths: &[PathBuf]) -> Option<Gap> {
        (paths.is_empty() && self.given().is_none())
            .then(|| format!("no file matches {pattern}").into())
    }

    fn probe(&self, content: Content) -> Pending<'_, String> {
        let source_files = self.clone();
        Box::pin(blocking(move || {
            let Self::Pattern { folder, template } = &source_files else {
                return Ok(String::new());
            };
            let any = template::names(template).map(|name| (name, "*")).collect();
            let paths = source_files.list(&template::fill_text(template, &any)?, content)?;
            let first = paths.first().with_context(|| {
                format!("no file matches {template}; `path` starts at {}", folder.display())
            })?;
            let (found, _) = files::open(first).context(first.display().to_string())?;
            let is_expected = found.is_none_or(|found| found == content);
            ensure!(is_expected, "{} does not hold {content}; check `path`", first.display());
            Ok(human::counted(paths.len() as u64, "file"))
        }))
    }
}

impl FileStamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let identity = (metadata.dev(), metadata.ino());
        Some(Self { identity, length: metadata.len(), modified: metadata.modified().ok()? })
    }

    fn is_newer_than(&self, age: Duration) -> bool {
        self.modified.elapsed().is_ok_and(|elapsed| elapsed < age)
    }

    fn is_before(&self, time: Timestamp) -> bool {
        Timestamp::try_from(self.modified).is_ok_and(|modified| modified < time)
    }
}
