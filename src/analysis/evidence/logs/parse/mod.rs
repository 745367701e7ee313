//! Takes one line apart, whatever its format. A line is parsed without regard to its neighbours,
//! so any thread can parse any line.
//!
//! A `Parser` first learns from the head of an input: its `Prefix`, its header `Layouts` and their
//! `Shortcut`s. For each line it takes off any `wrapper`, and reads the rest as `text`, or as JSON or
//! logfmt `members`, to which `structured` gives their roles. The `Clock` turns the `Stamp` that was
//! written into an instant, and `finish` completes the `ParsedRecord`.

mod access;
mod clock;
mod column;
mod finish;
mod guess;
mod header;
mod layout;
mod learn;
mod members;
mod numbered;
mod otlp;
mod prefix;
mod recent;
mod role;
pub(super) mod scan;
mod shortcut;
pub(super) mod stamp;
mod structured;
mod text;
mod wrapper;

use std::ops::Range;

pub use self::finish::Lacks;
pub use self::otlp::is_request as is_otlp;
pub use self::role::names_message_or_level;

use self::clock::Clock;
use self::column::Columns;
use self::finish::{NO_BREAK_SPACE, finish};
use self::layout::Layouts;
use self::members::Member;
use self::prefix::Prefix;
use self::role::{MemberRole, Roles};
use self::scan::{Piece, first_line, run};
use self::shortcut::Shortcut;
use super::hash::hash;
use super::record::{HashedText, LineForm, ParsedRecord, TextRange, nanos};
use super::simd::{Lanes, run_in};
use super::{Level, LogEntry, LogOptions, shape};

/// How many headers and wrappers may lie one inside another.
const MAX_NESTING: usize = 5;

#[derive(Clone)]
pub(super) struct Parser {
    clock: Clock,
    layouts: Layouts,
    prefix: Prefix,
    /// Most lines state their level, so one that starts with "Error" and states none is a sentence.
    states_levels: bool,
    /// Most lines have a time where no header is, so it is looked for by its shape.
    has_loose_times: bool,
    shortcuts: Vec<Shortcut>,
    roles: Roles,
    /// The innermost text that had, or could have had, a header. Layouts are learned from it.
    headed_text: TextRange,
    // Scratch space, kept from line to line.
    columns: Columns,
    cells: Vec<(text::HeaderCell, Range<usize>)>,
    members: Vec<Member>,
    named: Vec<(HashedText, MemberRole, TextRange)>,
    buffers: Vec<Vec<u8>>,
}

impl Parser {
    pub fn new(options: &LogOptions) -> Self {
        Self {
            clock: Clock::new(options.zone.clone(), nanos(options.now), options.day_first),
            layouts: Layouts::default(),
            prefix: Prefix::None,
            states_levels: false,
            has_loose_times: false,
            shortcuts: Vec::new(),
            roles: Roles::default(),
            headed_text: TextRange::default(),
            columns: Columns::default(),
            cells: Vec::new(),
            members: Vec::new(),
            named: Vec::new(),
            buffers: Vec::new(),
        }
    }

    pub fn parse(&mut self, record: &mut ParsedRecord, line: &[u8]) {
        self.parse_lacking(record, line, Lacks::default());
    }

    #[inline(always)]
    pub fn parse_lacking(&mut self, record: &mut ParsedRecord, line: &[u8], lacks: Lacks) {
        record.clear();
        self.parse_line(record, line, lacks);
        if !lacks.disguises {
            self.parse_with_plain_spaces(record, line);
        }
    }

    /// Text that was pasted from a page or a chat has no-break spaces, which hide a header's columns.
    /// In JSON, and in the message after a time and a level, they may be the clue, and stay.
    #[inline(never)]
    fn parse_with_plain_spaces(&mut self, record: &mut ParsedRecord, line: &[u8]) {
        let parts = &record.parts;
        let Some(first) = memchr::memmem::find(record.get(parts.raw), NO_BREAK_SPACE.as_bytes())
        else {
            return;
        };
        let is_json = parts.form == LineForm::Structured && line.starts_with(b"{");
        let is_in_message =
            parts.time.is_some() && parts.level.is_some() && first > parts.message.range().start;
        if !is_json && !is_in_message {
            let plain = String::from_utf8_lossy(line).replace(NO_BREAK_SPACE, " ");
            record.clear();
            self.parse_line(record, plain.as_bytes(), Lacks::default());
        }
    }

    pub fn parse_entry(&mut self, record: &mut ParsedRecord, entry: LogEntry<'_>) {
        record.clear();
        self.members.clear();
        let mut stream = 0_u64;
        for (name, value) in entry.labels.iter().filter(|(_, value)| !value.is_empty()) {
            // The lines of one stack trace are labelled with different levels.
            if !name.ends_with("level") {
                stream ^= hash(hash(0, name.as_bytes()), value.as_bytes());
            }
            let (name, value) = (record.store(name.as_bytes()), record.store(value.as_bytes()));
            self.members.push(Member { name, value });
        }
        let mut found = self.find_roles(record);
        // OTLP puts an exception beside the line, and so do the stores that take it.
        let (stack, error) = (found.take(&[MemberRole::Stack], Some), found.get(MemberRole::Error));
        self.read_context(record, &mut found);
        record.fields.iter_mut().for_each(|label| label.from_header = true);
        // A collector's guess at the level yields to the line's own.
        let labelled_level = record.parts.level.take();
        (record.parts.stream, record.parts.time) = (stream, entry.time.map(nanos));
        self.parse_line(record, entry.line.as_bytes(), Lacks::default());
        if record.parts.level.is_none() && labelled_level.is_some() {
            record.parts.level = labelled_level;
            shape::find(record);
        }
        if stack.or(error).is_some() && record.tail.is_empty() && !record.parts.has_cause {
            structured::add_stack(record, stack);
            structured::add_cause(record, None, error);
            record.parts.form = LineForm::Structured;
            shape::find(record);
        }
    }

    /// Parses the pieces of a split line, gathered in the tail of its first piece.
    pub fn parse_joined(&mut self, record: &mut ParsedRecord) {
        let joined = std::mem::take(&mut record.tail);
        let parts = &mut record.parts;
        (parts.form, parts.headline, parts.shape) = (LineForm::Bare, TextRange::default(), 0);
        record.store_line(&joined);
        self.parse_content(record, Piece::new(&joined, record.parts.raw), 0);
        finish(record, Lacks::default());
    }

    fn parse_line(&mut self, record: &mut ParsedRecord, line: &[u8], lacks: Lacks) {
        let line = without_padding(line);
        if lacks.disguises || memchr::memchr(0x1b, line).is_none() {
            record.store_line(line);
            let line = Piece::new(line, record.parts.raw);
            if self.prefix != Prefix::None || self.parse_by_shortcut(record, line).is_none() {
                self.parse_wrapped(record, line);
            }
        } else {
            let mut plain = self.buffer();
            scan::strip_colours(line, &mut plain);
            record.store_line(&plain);
            self.parse_wrapped(record, Piece::new(&plain, record.parts.raw));
            self.buffers.push(plain);
        }
        finish(record, lacks);
    }

    /// A line that starts with a digit is no document, and has no wrapper unless it is CRI's. So
    /// where it has a known header, there is nothing else to try.
    #[inline(always)]
    fn parse_by_shortcut(&mut self, record: &mut ParsedRecord, line: Piece<'_>) -> Option<()> {
        if !line.bytes.first()?.is_ascii_digit() || wrapper::is_cri(line) {
            return None;
        }
        let rest = self.take_shortcut(record, line.trim_end())?;
        record.parts.wrapped = line.span();
        if may_hold_another_header(record, rest) {
            self.parse_rest(record, line, rest, 1);
        } else {
            self.read_message(record, line, rest);
        }
        Some(())
    }

    fn parse_wrapped(&mut self, record: &mut ParsedRecord, line: Piece<'_>) {
        if self.prefix != Prefix::None && self.parse_prefixed(record, line).is_some() {
            return;
        }
        let line = match line.bytes {
            [b'[', ..] => wrapper::kubectl(record, line).unwrap_or(line),
            _ => wrapper::compose(record, line).unwrap_or(line),
        };
        record.parts.wrapped = line.span();
        if self.docker(record, line).is_none() {
            let line = self.cri(record, line).unwrap_or(line);
            if record.parts.form != LineForm::Partial {
                self.parse_content(record, line, 0);
            }
        }
    }

    /// Parses a part of the record's own text, such as a JSON string.
    fn parse_stored(&mut self, record: &mut ParsedRecord, mut span: TextRange, depth: usize) {
        let mut copy = self.buffer();
        scan::strip_colours(record.get(span), &mut copy);
        if copy.len() != span.range().len() {
            span = record.store(&copy);
        }
        self.parse_content(record, Piece::new(&copy, span), depth);
        self.buffers.push(copy);
    }

    /// Takes off one header after another, until the message is left.
    #[inline(always)]
    fn parse_content(&mut self, record: &mut ParsedRecord, line: Piece<'_>, depth: usize) {
        self.parse_rest(record, line, line, depth);
    }

    fn parse_rest(
        &mut self,
        record: &mut ParsedRecord,
        line: Piece<'_>,
        rest: Piece<'_>,
        depth: usize,
    ) {
        let mut rest = rest.trim_end();
        for depth in depth..MAX_NESTING {
            record.parts.content = rest.span();
            let is_text = matches!(rest.bytes, [b'0'..=b'9' | b'[', ..]);
            if !is_text && self.parse_structured(record, rest, depth).is_some() {
                return;
            }
            let Some(inner) = self.header(record, rest) else { break };
            rest = inner;
            if !may_hold_another_header(record, rest) {
                break;
            }
        }
        self.read_message(record, line, rest);
    }

    fn header<'a>(&mut self, record: &mut ParsedRecord, line: Piece<'a>) -> Option<Piece<'a>> {
        let text = match line.bytes.first()? {
            b'<' => {
                return self
                    .syslog_priority(record, line)
                    .or_else(|| self.text_header(record, line));
            }
            b'\t' => return None,
            _ if record.parts.form != LineForm::Bare && starts_with_prose(line.bytes) => {
                return None;
            }
            // Rich leaves the time blank within one second.
            b' ' if guess::has_blank_time(line) => line.trim_start(),
            // Some formats pad a level that comes first.
            b' ' => Some(line.after(1))
                .filter(|rest| rest.bytes.first().is_some_and(u8::is_ascii_uppercase))?,
            // MySQL's slow query log, and WebLogic.
            b'#' => line.strip("# Time: ").or(line.strip("####")).unwrap_or(line),
            b'0'..=b'9' | b'[' | b'=' if let Some(message) = self.sign_header(record, line) => {
                return Some(message);
            }
            _ => line,
        };
        self.klog_header(record, text).or_else(|| self.text_header(record, text))
    }

    #[inline(never)]
    fn parse_structured(
        &mut self,
        record: &mut ParsedRecord,
        line: Piece<'_>,
        depth: usize,
    ) -> Option<()> {
        let line = line.strip("@cee:").map_or(line, Piece::trim_start);
        self.members.clear();
        let is_json = line.bytes.starts_with(b"{");
        if is_json && depth == 0 && otlp::is_request(line.bytes) {
            (record.parts.form, record.parts.message) = (LineForm::Batch, line.span());
            return Some(());
        }
        let rest = match is_json {
            true => members::json(record, line, &mut self.members)?.trim_start(),
            false => members::logfmt(record, line, &mut self.members),
        };
        if self.members.len() < 2 - usize::from(is_json)
            || (is_json && !matches!(rest.bytes, b"" | b","))
        {
            return None;
        }
        let mut found = self.find_roles(record);
        // Serilog leaves out the level of information.
        if depth == 0 && line.strip(r#"{"@t":"#).is_some() {
            record.parts.level = Some(Level::Info);
        }
        // Inside another record, an object is a payload unless it has a record's own fields.
        let (has_message, has_context) =
            (found.has(&[MemberRole::Message]), found.has(&[MemberRole::Level, MemberRole::Time]));
        let is_record = match (depth > 0, record.parts.level) {
            (false, _) => {
                is_json
                    || has_message
                    || found.has(&[MemberRole::Level, MemberRole::Time, MemberRole::FallbackLevel])
            }
            (true, None) => has_message || found.has(&[MemberRole::Level]),
            (true, Some(_)) => has_message && has_context,
        };
        record.parts.is_unclosed =
            is_json && depth == 0 && !line.bytes.ends_with(b"}") && !line.bytes.ends_with(b"},");
        let unnamed = if is_json { TextRange::default() } else { rest.span() };
        is_record.then(|| self.read_structured(record, &mut found, line, unnamed, depth))
    }

    #[inline(always)]
    fn read_message(&mut self, record: &mut ParsedRecord, line: Piece<'_>, content: Piece<'_>) {
        let message = content.trim_start();
        (record.parts.content, record.parts.message) = (content.span(), message.span());
        if record.parts.level.is_none() || record.parts.time.is_none() {
            self.guess_what_is_missing(record, line, message);
        }
        if record.parts.form == LineForm::Headed && message.bytes.ends_with(b"}") {
            self.read_trailing_fields(record, message);
        }
    }

    /// zap's console and Monolog end a message with its fields as JSON.
    #[inline(never)]
    fn read_trailing_fields(
        &mut self,
        record: &mut ParsedRecord,
        message: Piece<'_>,
    ) -> Option<()> {
        let start = message
            .bytes
            .windows(3)
            .position(|bytes| matches!(bytes, [b' ' | b'\t', b'{', b'"']))?;
        self.members.clear();
        members::json(record, message.after(start + 1), &mut self.members)
            .filter(|rest| rest.bytes.is_empty())?;
        let mut found = self.find_roles(record);
        let own = record.parts;
        self.read_context(record, &mut found);
        (record.parts.time, record.parts.level) = (own.time, own.level);
        record.parts.headline =
            message.take(first_line(&message.bytes[..start]).len()).trim_end().span();
        structured::add_cause(record, None, found.get(MemberRole::Error));
        Some(())
    }

    fn set_time(&mut self, record: &mut ParsedRecord, stamp: stamp::Stamp) {
        record.parts.time = self.clock.resolve(stamp, record.parts.time).or(record.parts.time);
    }

    fn buffer(&mut self) -> Vec<u8> {
        let mut buffer = self.buffers.pop().unwrap_or_default();
        buffer.clear();
        buffer
    }
}

/// A crash, or a rotation by truncating, leaves a run of zero bytes before the next line.
#[inline(always)]
fn without_padding(line: &[u8]) -> &[u8] {
    let line = &line[..line.len() - usize::from(line.last() == Some(&b'\r'))];
    if !matches!(line, [0 | 0xef, ..]) {
        return line;
    }
    let line = &line[run(line, |byte| byte == 0)..];
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
}

#[inline(always)]
fn may_hold_another_header(record: &ParsedRecord, rest: Piece<'_>) -> bool {
    record.parts.level.is_none()
        || record.parts.form != LineForm::Headed
        || rest.bytes.starts_with(b"{")
}

/// Whether it starts with a word that no header inside another starts with.
fn starts_with_prose(text: &[u8]) -> bool {
    let (word, rest) = text.split_at(run_in(text, 0..text.len(), Lanes::letters));
    let is_word = word.len() > 1 && matches!(rest, [] | [b' ', b'a'..=b'z', ..]);
    is_word && Level::from_name(word).is_none()
}
