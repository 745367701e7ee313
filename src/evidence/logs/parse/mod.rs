//! Takes one line apart, whatever its format. A line is parsed without regard to its neighbours,
//! so any thread can parse any line.

mod clock;
mod column;
mod header;
mod layout;
mod members;
mod otlp;
mod role;
pub(super) mod scan;
mod shortcut;
pub(super) mod stamp;
mod structured;
mod text;
mod wrapper;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use self::clock::Clock;
use self::column::Columns;
use self::layout::Layouts;
use self::members::Member;
use self::role::{Role, Roles};
use self::scan::{Piece, first_line, run};
use self::shortcut::Shortcut;
use super::record::{Form, Record, Span, Value, hash, nanos};
use super::{Level, LogEntry, LogOptions, shape, stack};

/// How many headers and wrappers may lie one inside another.
const MAX_NESTING: usize = 5;

#[derive(Clone)]
pub(super) struct Parser {
    clock: Clock,
    layouts: Layouts,
    shortcuts: Vec<Shortcut>,
    roles: Roles,
    /// The innermost text that had, or could have had, a header. Layouts are learned from it.
    headed_text: Span,
    // Scratch space, kept from line to line.
    columns: Columns,
    cells: Vec<(text::Cell, Range<usize>)>,
    members: Vec<Member>,
    named: Vec<(Value, Role, Span)>,
    buffers: Vec<Vec<u8>>,
}

impl Parser {
    pub fn new(options: &LogOptions) -> Self {
        Self {
            clock: Clock::new(options.zone.clone(), nanos(options.now), options.day_first),
            layouts: Layouts::default(),
            shortcuts: Vec::new(),
            roles: Roles::default(),
            headed_text: Span::default(),
            columns: Columns::default(),
            cells: Vec::new(),
            members: Vec::new(),
            named: Vec::new(),
            buffers: Vec::new(),
        }
    }

    /// Learns an input's headers and dates from its first lines. Gives a warning if the order of
    /// day and month had to be assumed.
    pub fn learn<'a>(&mut self, sample: impl Iterator<Item = &'a [u8]>) -> Option<&'static str> {
        let mut record = Record::default();
        let (mut distinct, mut starts) = (BTreeMap::new(), Vec::new());
        for line in sample {
            self.headed_text = Span::default();
            self.parse(&mut record, line);
            let Record { parts, .. } = &record;
            let is_headed = !self.headed_text.is_empty();
            let text = record.get(if is_headed { self.headed_text } else { parts.content });
            if parts.form != Form::Structured && !stack::is_part_of_trace(text) {
                let start = first_line(&text[..text.len().min(1024)]);
                distinct.entry(parts.shape).or_insert_with(|| (is_headed, start.to_vec()));
                starts.push(start.to_vec());
            }
        }
        // Among lines with headers, a few without are continuation lines.
        let headed = distinct.values().filter(|(is_headed, _)| *is_headed).count();
        let only_headed = headed * 2 > distinct.len();
        let lines = distinct.into_values().filter(|(is_headed, _)| *is_headed || !only_headed);
        self.layouts = Layouts::learn(&lines.map(|(_, line)| line).collect::<Vec<_>>());
        let warning = self.clock.settle();
        self.learn_shortcuts(&starts);
        warning
    }

    pub fn parse(&mut self, record: &mut Record, line: &[u8]) {
        record.clear();
        self.parse_line(record, line);
    }

    pub fn parse_entry(&mut self, record: &mut Record, entry: LogEntry<'_>) {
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
        self.read_context(record, &mut found);
        record.fields.iter_mut().for_each(|label| label.from_header = true);
        // A collector's guess at the level yields to the line's own.
        let labelled_level = record.parts.level.take();
        (record.parts.stream, record.parts.time) = (stream, entry.time.map(nanos));
        self.parse_line(record, entry.line.as_bytes());
        if record.parts.level.is_none() && labelled_level.is_some() {
            record.parts.level = labelled_level;
            shape::find(record);
        }
    }

    /// Parses the pieces of a split line, gathered in the tail of its first piece.
    pub fn parse_joined(&mut self, record: &mut Record) {
        let joined = std::mem::take(&mut record.tail);
        (record.parts.form, record.parts.headline) = (Form::Bare, Span::default());
        record.parts.raw = record.store(&joined);
        self.parse_content(record, Piece::new(&joined, record.parts.raw), 0);
        self.finish(record);
    }

    fn parse_line(&mut self, record: &mut Record, line: &[u8]) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        // A crash, or a rotation by truncating, leaves a run of zero bytes before the next line.
        let line = &line[run(line, |byte| byte == 0)..];
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if memchr::memchr(0x1b, line).is_none() {
            record.parts.raw = record.store(line);
            self.parse_wrapped(record, Piece::new(line, record.parts.raw));
        } else {
            let mut plain = self.buffer();
            scan::strip_colours(line, &mut plain);
            record.parts.raw = record.store(&plain);
            self.parse_wrapped(record, Piece::new(&plain, record.parts.raw));
            self.buffers.push(plain);
        }
        self.finish(record);
    }

    fn parse_wrapped(&mut self, record: &mut Record, line: Piece<'_>) {
        let line = wrapper::compose(record, line)
            .or_else(|| wrapper::kubectl(record, line))
            .unwrap_or(line);
        record.parts.wrapped = line.span();
        if self.docker(record, line).is_none() {
            let line = self.cri(record, line).unwrap_or(line);
            if record.parts.form != Form::Partial {
                self.parse_content(record, line, 0);
            }
        }
    }

    /// Parses a part of the record's own text, such as a JSON string.
    fn parse_stored(&mut self, record: &mut Record, mut span: Span, depth: usize) {
        let mut copy = self.buffer();
        scan::strip_colours(record.get(span), &mut copy);
        if copy.len() != span.range().len() {
            span = record.store(&copy);
        }
        self.parse_content(record, Piece::new(&copy, span), depth);
        self.buffers.push(copy);
    }

    /// Takes off one header after another, until the message is left.
    fn parse_content(&mut self, record: &mut Record, line: Piece<'_>, depth: usize) {
        let mut rest = line.trim_end();
        for depth in depth..MAX_NESTING {
            record.parts.content = rest.span();
            let is_text = matches!(rest.bytes, [b'0'..=b'9' | b'[', ..]);
            if !is_text && self.parse_structured(record, rest, depth).is_some() {
                return;
            }
            let Some(inner) = self.header(record, rest) else { break };
            rest = inner;
            if record.parts.level.is_some()
                && record.parts.form == Form::Headed
                && !rest.bytes.starts_with(b"{")
            {
                break;
            }
        }
        record.parts.content = rest.span();
        self.read_message(record, rest.trim_start());
    }

    fn header<'a>(&mut self, record: &mut Record, line: Piece<'a>) -> Option<Piece<'a>> {
        let text = match line.bytes.first()? {
            b'<' => {
                return self
                    .syslog_priority(record, line)
                    .or_else(|| self.text_header(record, line));
            }
            b'\t' => return None,
            _ if record.parts.form != Form::Bare && starts_with_prose(line.bytes) => return None,
            // Some formats pad a level that comes first.
            b' ' => Some(line.after(1))
                .filter(|rest| rest.bytes.first().is_some_and(u8::is_ascii_uppercase))?,
            // MySQL's slow query log.
            b'#' => line.strip("# Time: ").unwrap_or(line),
            _ => line,
        };
        self.klog_header(record, text).or_else(|| self.text_header(record, text))
    }

    fn parse_structured(
        &mut self,
        record: &mut Record,
        line: Piece<'_>,
        depth: usize,
    ) -> Option<()> {
        let line = line.strip("@cee:").map_or(line, Piece::trim_start);
        self.members.clear();
        let is_json = line.bytes.starts_with(b"{");
        if is_json && depth == 0 && otlp::is_request(line.bytes) {
            (record.parts.form, record.parts.message) = (Form::Batch, line.span());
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
        let found = self.find_roles(record);
        // Serilog leaves out the level of information.
        if depth == 0 && line.strip(r#"{"@t":"#).is_some() {
            record.parts.level = Some(Level::Info);
        }
        // Inside another record, an object is a payload unless it has a record's own fields.
        let (has_message, has_context) =
            (found.has(&[Role::Message]), found.has(&[Role::Level, Role::Time]));
        let is_record = match (depth > 0, record.parts.level) {
            (false, _) => {
                is_json || has_message || found.has(&[Role::Level, Role::Time, Role::FallbackLevel])
            }
            (true, None) => has_message || found.has(&[Role::Level]),
            (true, Some(_)) => has_message && has_context,
        };
        let unnamed = if is_json { Span::default() } else { rest.span() };
        is_record.then(|| self.read_structured(record, found, unnamed, depth))
    }

    fn read_message(&mut self, record: &mut Record, message: Piece<'_>) {
        record.parts.message = message.span();
        if record.parts.level.is_none() && text::read_request(record, message).is_none() {
            record.parts.level = stack::implied_level(message.bytes);
        }
        if record.parts.time.is_none()
            && let Some(stamp) = text::bracketed_time(message.bytes)
        {
            self.set_time(record, stamp);
        }
        if record.parts.form == Form::Headed && message.bytes.ends_with(b"}") {
            self.read_trailing_fields(record, message);
        }
    }

    /// zap's console and Monolog end a message with its fields as JSON.
    fn read_trailing_fields(&mut self, record: &mut Record, message: Piece<'_>) -> Option<()> {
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
        structured::add_cause(record, None, found.get(Role::Error));
        Some(())
    }

    fn finish(&self, record: &mut Record) {
        if record.parts.trace_id.is_empty() {
            let searched = if record.parts.form == Form::Structured {
                record.parts.message
            } else {
                record.parts.raw
            };
            record.parts.trace_id =
                trace_id_in(Piece::new(record.get(searched), searched)).unwrap_or_default();
        }
        record.parts.headline = headline(record);
        shape::find(record);
    }

    fn set_time(&mut self, record: &mut Record, stamp: stamp::Stamp) {
        record.parts.time = self.clock.resolve(stamp, record.parts.time).or(record.parts.time);
    }

    fn buffer(&mut self) -> Vec<u8> {
        let mut buffer = self.buffers.pop().unwrap_or_default();
        buffer.clear();
        buffer
    }
}

/// Whether it starts with a word that no header inside another starts with.
fn starts_with_prose(text: &[u8]) -> bool {
    let (word, rest) = text.split_at(run(text, |byte| byte.is_ascii_alphabetic()));
    let is_word = word.len() > 1 && matches!(rest, [] | [b' ', b'a'..=b'z', ..]);
    is_word && Level::from_name(word).is_none()
}

/// The headline that was set or, by default, the message's first line. A first line that only
/// opens a bracket says too little.
fn headline(record: &Record) -> Span {
    let message = record.parts.message;
    match first_line(record.get(message)).trim_ascii_end() {
        _ if !record.parts.headline.is_empty() => record.parts.headline,
        [.., b'{' | b'['] => message,
        line => message.take(line.len()),
    }
}

/// `trace_id=…`, `TraceID: …` and the like.
fn trace_id_in(text: Piece<'_>) -> Option<Span> {
    static TRACE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("race"));
    TRACE.find_iter(text.bytes).take(4).find_map(|at| {
        let key = text.after(at + 4);
        let key = key.after(run(key.bytes, |byte| b"_-. ".contains(&byte)).min(1));
        let key = if key.take(2).bytes.eq_ignore_ascii_case(b"id") {
            key.after(2)
        } else {
            text.after(at + 4)
        };
        let marks = run(key.bytes, |byte| b"=: \"".contains(&byte));
        let value = key.after(marks);
        let id = value.take(run(value.bytes, |byte| byte.is_ascii_hexdigit() || byte == b'-'));
        let is_whole = !value.bytes.get(id.bytes.len()).is_some_and(u8::is_ascii_alphanumeric);
        let is_id = (8..=36).contains(&id.bytes.len()) && id.bytes.iter().any(|byte| *byte != b'0');
        (marks > 0 && is_id && is_whole).then(|| id.span())
    })
}
