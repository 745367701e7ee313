//! What a pane or a page has to show. Rows are made on demand, so a frame costs what is visible.

use std::fmt::Display;
use std::hash::{BuildHasher, Hash};

use super::command::KeyCommand;
use super::line::{Line, field, line};
use super::page::Page;
use super::theme::Tone;
use crate::incident::{IncidentId, Lookup};

pub struct PaneContent<'a> {
    pub title: Line,
    /// For the bottom border: where the data came from, and what is missing.
    pub note: Line,
    /// Stays in place above the rows.
    pub head: Vec<Line>,
    pub len: usize,
    /// Where the cursor rests until a person moves it.
    pub home: usize,
    /// `/` hides the rows that do not match. Otherwise it searches.
    pub is_filtered: bool,
    make: Box<dyn Fn(usize) -> PaneRow + 'a>,
}

#[derive(Clone, Debug, Default)]
pub struct PaneRow {
    /// What the cursor follows when rows come and go. Without one it keeps its position.
    pub key: Option<u64>,
    /// Headings and gaps, which the cursor passes over.
    pub above: Vec<Line>,
    pub lines: Vec<Line>,
    /// Running text, which the cursor marks without a bar.
    pub is_prose: bool,
    pub link: Option<LinkTarget>,
    /// What is copied, where that is more than the text shown.
    pub copy: Option<String>,
}

/// Where Enter leads.
#[derive(Clone, Debug, PartialEq)]
pub enum LinkTarget {
    Page(Page),
    Incident(IncidentId),
    /// By position in the history, since two journals may use one id.
    Replay(usize),
    Command(KeyCommand),
    /// Evidence that must be fetched first.
    LookUp(Lookup),
}

/// Builds short content from top to bottom.
pub struct PaneBuilder {
    pub width: usize,
    rows: Vec<PaneRow>,
    above: Vec<Line>,
}

impl<'a> PaneContent<'a> {
    pub fn new(title: impl Display, len: usize, make: impl Fn(usize) -> PaneRow + 'a) -> Self {
        Self {
            title: line(Tone::Text, title),
            note: Line::default(),
            head: Vec::new(),
            len,
            home: 0,
            is_filtered: false,
            make: Box::new(make),
        }
    }

    pub fn list<T: 'a>(
        title: impl Display,
        items: Vec<T>,
        make: impl Fn(&T) -> PaneRow + 'a,
    ) -> Self {
        Self::new(title, items.len(), move |index| make(&items[index]))
    }

    /// No rows, and a sentence that says why or what to do next.
    pub fn saying(tone: Tone, text: impl Display, width: usize) -> Self {
        Self::new("", 0, |_| PaneRow::default()).headed(line(tone, text).wrap(width))
    }

    pub fn headed(mut self, lines: impl IntoIterator<Item = Line>) -> Self {
        self.head.extend(lines);
        self
    }

    /// Without rows, it says this in place of its head.
    pub fn or_saying(mut self, text: impl Display) -> Self {
        if self.len == 0 {
            self.head = vec![line(Tone::Faint, text)];
        }
        self
    }

    pub fn row(&self, index: usize) -> Option<PaneRow> {
        (index < self.len).then(|| (self.make)(index))
    }

    /// Only the rows that hold every one of these words.
    pub fn filtered(mut self, words: &str) -> Self {
        self.is_filtered = true;
        if words.trim().is_empty() || self.len == 0 {
            return self;
        }
        let kept = Vec::from_iter((0..self.len).filter(|index| (self.make)(*index).holds(words)));
        let (make, home) = (self.make, kept.binary_search(&self.home).unwrap_or(0));
        Self { len: kept.len(), home, make: Box::new(move |index| make(kept[index])), ..self }
            .or_saying("Nothing matches; Esc clears the filter.")
    }
}

impl PaneRow {
    pub fn new(line: Line) -> Self {
        Self { lines: vec![line], ..Self::default() }
    }

    pub fn prose(lines: Vec<Line>) -> Self {
        Self { lines, is_prose: true, ..Self::default() }
    }

    pub fn pointer(text: impl Display) -> Self {
        Self::new(line(Tone::Link, "→ ").put(Tone::Link, text))
    }

    pub fn keyed(self, key: impl Hash) -> Self {
        Self { key: Some(foldhash::fast::FixedState::default().hash_one(key)), ..self }
    }

    pub fn opens(self, page: impl Into<Option<Page>>) -> Self {
        Self { link: page.into().map(LinkTarget::Page), ..self }
    }

    pub fn leads(self, link: impl Into<Option<LinkTarget>>) -> Self {
        Self { link: link.into(), ..self }
    }

    pub fn copies(self, text: impl Display) -> Self {
        Self { copy: Some(text.to_string()), ..self }
    }

    pub fn height(&self) -> usize {
        self.above.len() + self.lines.len()
    }

    pub fn text(&self) -> String {
        Vec::from_iter(self.lines.iter().map(|line| line.text().trim().to_owned())).join(" ")
    }

    pub fn holds(&self, words: &str) -> bool {
        let text = (self.text() + self.copy.as_deref().unwrap_or_default()).to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

impl PaneBuilder {
    pub fn new(width: usize) -> Self {
        Self { width, rows: Vec::new(), above: Vec::new() }
    }

    pub fn push(&mut self, row: PaneRow) {
        self.rows.push(PaneRow { above: std::mem::take(&mut self.above), ..row });
    }

    /// It appears only if a row follows before the next heading.
    pub fn heading(&mut self, text: impl Display) {
        self.above = Vec::from_iter((!self.rows.is_empty()).then(Line::default));
        self.above.push(line(Tone::Accent, text));
    }

    pub fn columns(&mut self, names: Line) {
        self.above.push(names);
    }

    /// A row for each line, so that text of any length scrolls.
    pub fn lines(&mut self, lines: impl IntoIterator<Item = Line>) {
        lines.into_iter().for_each(|line| self.push(PaneRow::prose(vec![line])));
    }

    /// Copying any line of it copies the line as it was before wrapping.
    pub fn text(&mut self, tone: Tone, text: impl Display) {
        for paragraph in text.to_string().lines() {
            let rows = line(tone, paragraph).wrap(self.width);
            let whole = (2..20).contains(&rows.len()).then(|| paragraph.to_owned());
            for row in rows {
                self.push(PaneRow { copy: whole.clone(), ..PaneRow::prose(vec![row]) });
            }
        }
    }

    /// An empty value is left out.
    pub fn field(&mut self, label: &str, value: impl Display) {
        let value = line(Tone::Text, value);
        if !value.is_empty() {
            self.lines(field(label, &value, self.width));
        }
    }

    /// Names and values in two columns.
    pub fn pairs<N: Display, V: Display>(&mut self, pairs: impl IntoIterator<Item = (N, V)>) {
        let pairs = Vec::from_iter(pairs.into_iter().map(|(n, v)| (line(Tone::Faint, n), v)));
        let widest = pairs.iter().map(|(name, _)| name.width()).max().unwrap_or(0);
        let column = widest.min(self.width / 3);
        for (name, value) in pairs {
            let label = name.clip(column).pad(column + 2);
            let rows = label.hang(&line(Tone::Text, &value), self.width);
            for (index, row) in rows.into_iter().enumerate() {
                let copy = (index == 0).then(|| value.to_string());
                self.push(PaneRow { copy, ..PaneRow::prose(vec![row]) });
            }
        }
    }

    pub fn link(&mut self, text: impl Display, link: Option<LinkTarget>) {
        if link.is_some() {
            self.push(PaneRow::pointer(text).leads(link));
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn into_content<'a>(self, title: impl Display) -> PaneContent<'a> {
        PaneContent::list(title, self.rows, PaneRow::clone)
    }
}
