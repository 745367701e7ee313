//! Feeds a compactor what has been added to log files, through renames, copies and truncation.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{FileStamp, Identity};
use crate::evidence::logs::{Attribution, Export, LogCompactor, LogOptions};
use crate::io::input;

/// A file is known by this much of its start.
const HEAD_BYTES: u64 = 1 << 10;
/// More than this is read on every core, and is worth searching for where the window starts.
const BULK_BYTES: u64 = 1 << 20;
const PROBE_BYTES: u64 = 64 << 10;
const MAX_RETIRED: usize = 64;

pub struct Tails {
    options: LogOptions,
    pub compactor: LogCompactor,
    files: BTreeMap<Identity, Tail>,
    /// Files that were emptied or removed, whose copies may yet turn up.
    retired: VecDeque<Progress>,
    /// Names each run of lines for the compactor.
    streams: u64,
    /// Files that could not be read at the last poll.
    pub problems: Vec<String>,
}

struct Tail {
    path: PathBuf,
    seen: Option<FileStamp>,
    progress: Progress,
}

/// Both are of the decoded text.
#[derive(Clone, Default)]
struct Progress {
    head: Vec<u8>,
    offset: u64,
    stream: u64,
}

impl Tails {
    pub fn new(options: LogOptions) -> Self {
        let compactor = LogCompactor::new(options.clone());
        let (files, retired, streams, problems) = Default::default();
        Self { options, compactor, files, retired, streams, problems }
    }

    /// Says whether anything changed.
    pub fn poll(&mut self, paths: &[PathBuf], whose: impl Fn(&Path) -> Attribution) -> bool {
        let stamped = paths.iter().filter_map(|path| Some((path, FileStamp::of(path)?)));
        let mut listed: BTreeMap<_, _> = stamped.map(|one| (one.1.identity, one)).collect();
        let mut due = Vec::new();
        for (identity, mut tail) in std::mem::take(&mut self.files) {
            let listed = listed.remove(&identity).map(|(path, stamp)| (path.clone(), stamp));
            match listed.or_else(|| find_again(&tail.path, identity)) {
                Some((path, stamp)) => {
                    tail.path = path;
                    due.push((tail, stamp));
                }
                None => self.retire(tail.progress),
            }
        }
        // Known files go first, so that one which was emptied is retired before its copy is met.
        let is_stale = |stamp: &FileStamp| self.options.since.is_some_and(|at| stamp.is_before(at));
        let mut new: Vec<_> = listed.into_values().filter(|(_, stamp)| !is_stale(stamp)).collect();
        new.sort_by_key(|(path, stamp)| (stamp.modified, *path));
        due.extend(new.into_iter().map(|(path, stamp)| {
            (Tail { path: path.clone(), seen: None, progress: Progress::default() }, stamp)
        }));
        self.problems.clear();
        let mut has_changed = false;
        for (mut tail, stamp) in due {
            if tail.seen != Some(stamp) {
                has_changed = true;
                self.compactor.attribute_to(whose(&tail.path));
                match self.advance(&mut tail, stamp.length) {
                    Ok(()) => tail.seen = Some(stamp),
                    Err(error) => self.problems.push(format!("{}: {error}", tail.path.display())),
                }
            }
            self.files.insert(stamp.identity, tail);
        }
        has_changed
    }

    fn retire(&mut self, progress: Progress) {
        self.retired.push_front(progress);
        self.retired.truncate(MAX_RETIRED);
    }

    fn advance(&mut self, tail: &mut Tail, length: u64) -> io::Result<()> {
        let mut file = File::open(&tail.path)?;
        let mut head = Vec::new();
        input::open(&tail.path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let raw = read_at(&file, 0, HEAD_BYTES + 3)?;
        let text = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&raw);
        let mark = (raw.len() - text.len()) as u64;
        let is_export = tail.progress.offset == 0
            && Export::of(&read_at(&file, mark, Export::HEAD_BYTES)?).is_some();
        let is_plain = text.starts_with(&head) && !is_export;
        let progress = &mut tail.progress;
        if !head.starts_with(&progress.head) || (is_plain && length < mark + progress.offset) {
            self.retire(std::mem::take(progress));
        }
        if progress.head.is_empty() {
            *progress = self.start_of(&head);
        }
        progress.head = head;
        if !is_plain {
            return self.read_encoded(&tail.path, progress);
        }
        let mut from = mark + progress.offset;
        if let (0, Some(since)) = (progress.offset, self.options.since) {
            from = self.first_needed(&file, length, since)?.max(from);
        }
        if length.saturating_sub(from) > BULK_BYTES {
            if progress.offset > 0 {
                let rest_of_line = next_line(&file, from)?.min(length);
                self.append(progress, &read_at(&file, from, rest_of_line - from)?);
                from = rest_of_line;
            }
            let to = end_of_lines(&file, from, length)?;
            file.seek(SeekFrom::Start(from))?;
            progress.offset = to - mark;
            self.compactor.read((&file).take(to - from))?;
            from = to;
        }
        while from < length {
            let piece = read_at(&file, from, BULK_BYTES.min(length - from))?;
            if piece.is_empty() {
                break;
            }
            self.append(progress, &piece);
            from += piece.len() as u64;
            progress.offset = from - mark;
        }
        Ok(())
    }

    fn append(&mut self, progress: &Progress, bytes: &[u8]) {
        self.compactor.append(&progress.stream.to_string(), bytes);
    }

    /// A copy that rotation made starts as its original did, and goes on where that stopped.
    fn start_of(&mut self, head: &[u8]) -> Progress {
        let is_original =
            |known: &&Progress| !known.head.is_empty() && head.starts_with(&known.head);
        let current = self.files.values().map(|tail| &tail.progress);
        let current = current.filter(|known| known.head.len() as u64 == HEAD_BYTES);
        self.streams += 1;
        let fresh = Progress { stream: self.streams, ..Progress::default() };
        self.retired.iter().chain(current).find(is_original).cloned().unwrap_or(fresh)
    }

    /// Exports, and compressed and UTF-16 files, cannot be entered in the middle.
    fn read_encoded(&mut self, path: &Path, progress: &mut Progress) -> io::Result<()> {
        let mut text = input::open(path)?;
        io::copy(&mut text.by_ref().take(progress.offset), &mut io::sink())?;
        let mut counted = text.take(u64::MAX);
        let result = self.compactor.read(&mut counted);
        progress.offset += u64::MAX - counted.limit();
        if let Err(error) = result {
            self.compactor.note(format!("{} was read only in part: {error}", path.display()));
        }
        Ok(())
    }

    /// Steps back from the end, twice as far each time, until the lines there are too old.
    fn first_needed(&self, file: &File, length: u64, since: Timestamp) -> io::Result<u64> {
        let distances = std::iter::successors(Some(BULK_BYTES), |far| far.checked_mul(2));
        for far in distances.take_while(|far| *far < length) {
            let start = next_line(file, length - far)?;
            let everything = LogOptions::new(self.options.now, self.options.redactor.clone());
            let mut probe =
                LogCompactor::new(LogOptions { zone: self.options.zone.clone(), ..everything });
            probe.append("", &read_at(file, start, PROBE_BYTES)?);
            if probe.summary().last.is_some_and(|last| last < since) {
                return Ok(start);
            }
        }
        Ok(0)
    }
}

/// A file that rotation has renamed is still in its folder, and may still be written to.
fn find_again(path: &Path, identity: Identity) -> Option<(PathBuf, FileStamp)> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let siblings = std::iter::once_with(|| folder.read_dir()).flatten().flatten().flatten();
    let paths = std::iter::once(path.to_owned()).chain(siblings.map(|entry| entry.path()));
    let mut stamped = paths.filter_map(|path| FileStamp::of(&path).map(|stamp| (path, stamp)));
    stamped.find(|(_, stamp)| stamp.identity == identity)
}

pub(super) fn read_at(file: &File, offset: u64, max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; max as usize];
    let count = file.read_at(&mut bytes, offset)?;
    bytes.truncate(count);
    Ok(bytes)
}

/// Where the line after `offset` starts, if that is near.
pub(super) fn next_line(file: &File, offset: u64) -> io::Result<u64> {
    let newline = memchr::memchr(b'\n', &read_at(file, offset, BULK_BYTES)?);
    Ok(offset + newline.map_or(0, |at| at as u64 + 1))
}

/// Where the last whole line between two offsets ends, or else the first offset.
pub(super) fn end_of_lines(file: &File, from: u64, mut to: u64) -> io::Result<u64> {
    while to > from {
        let start = to.saturating_sub(PROBE_BYTES).max(from);
        if let Some(source_files) = memchr::memrchr(b'\n', &read_at(file, start, to - start)?) {
            return Ok(start + source_files as u64 + 1);
        }
        to = start;
    }
    Ok(from)
}
