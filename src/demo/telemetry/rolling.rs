//! A file of lines that stays bounded on disk however long the shop runs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// Numbered parts, of which the first is kept for its healthy baseline, and the last two.
pub struct RollingFile {
    stem: PathBuf,
    extension: &'static str,
    part_bytes: usize,
    part: u32,
    open: Option<File>,
    written: usize,
    waiting: String,
}

impl RollingFile {
    pub fn new(stem: PathBuf, extension: &'static str, part_bytes: usize) -> Self {
        Self {
            stem,
            extension,
            part_bytes,
            part: 0,
            open: None,
            written: 0,
            waiting: String::new(),
        }
    }

    /// Gives each part a first line.
    pub fn head_with(&mut self, line: impl FnOnce() -> String) {
        if self.written == 0 && self.waiting.is_empty() {
            self.push(&line());
        }
    }

    pub fn push(&mut self, line: &str) {
        self.waiting.extend([line, "\n"]);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.waiting);
        if lines.is_empty() {
            return Ok(());
        }
        let mut file = self.open.take().map_or_else(|| self.next_part(), Ok)?;
        file.write_all(lines.as_bytes())?;
        self.written += lines.len();
        if self.written < self.part_bytes {
            self.open = Some(file);
        } else {
            self.written = 0;
        }
        Ok(())
    }

    fn next_part(&mut self) -> io::Result<File> {
        self.part += 1;
        if self.part > 3 {
            fs::remove_file(self.path(self.part - 2))?;
        }
        File::create(self.path(self.part))
    }

    fn path(&self, part: u32) -> PathBuf {
        self.stem.with_extension(format!("{part:05}.{}", self.extension))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_part_and_the_last_two_are_kept() {
        let folder = tempfile::TempDir::new().unwrap();
        let mut file = RollingFile::new(folder.path().join("shop"), "csv", 5);
        for row in 0..12 {
            file.head_with(|| "h".into());
            file.push(&format!("{row:x}"));
            file.flush().unwrap();
        }
        let parts = fs::read_dir(folder.path()).unwrap();
        let mut parts: Vec<_> =
            parts.map(|p| fs::read_to_string(p.unwrap().path()).unwrap()).collect();
        parts.sort();
        assert_eq!(parts, ["h\n0\n1\n", "h\n8\n9\n", "h\na\nb\n"]);
    }
}
