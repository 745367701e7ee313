//! Joins lines into records: split lines, pretty-printed JSON, stack traces and other continuation
//! lines. It sees an input's lines in order, and keeps one record open for each stream.

use hashbrown::HashMap;

use super::parse::Parser;
use super::parse::scan::{first_line, run};
use super::record::{Form, Record};
use super::{Level, MAX_LINE_BYTES, shape, stack};

/// A longer run of continuation lines goes on in a record of its own.
const MAX_TAIL_BYTES: usize = 1 << 20;
/// With more streams than this, or more bytes held, every open record is closed.
const MAX_STREAMS: usize = 1024;
const MAX_HELD_BYTES: usize = 8 << 20;
/// So many lines in a row with nothing to mark them as continuing can follow a header.
const MAX_PLAIN_LINES: usize = 40;

/// Where finished records go.
pub trait Sink {
    fn accept(&mut self, record: &mut Record);
}

#[derive(Clone, Default)]
pub struct Assembler {
    streams: Vec<Stream>,
    by_id: HashMap<u64, usize>,
    latest: usize,
    /// An estimate that only grows between one closing of all streams and the next.
    held_bytes: usize,
}

#[derive(Clone, Default)]
struct Stream {
    id: u64,
    open: Record,
    is_open: bool,
    context: Context,
    /// The first piece of a line or document that is not yet whole.
    split: Option<Record>,
    /// The indentation of the brace that opened a pretty-printed document.
    document: Option<usize>,
}

/// What the open record's lines so far allow to follow.
#[derive(Clone, Copy, Default)]
struct Context {
    trace: Trace,
    blank_lines: usize,
    plain_lines: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Trace {
    #[default]
    None,
    Frames,
    /// A traceback that has yet to name its exception.
    Python,
    /// After "During handling of the above exception".
    PythonChain,
    /// A PEM block, which must stay whole to be redacted.
    Key,
}

impl Assembler {
    /// Takes the next line. It leaves another buffer in `line`'s place.
    pub fn push(&mut self, line: &mut Record, parser: &mut Parser, sink: &mut impl Sink) {
        if self.streams.get(self.latest).is_none_or(|stream| stream.id != line.parts.stream) {
            self.held_bytes += line.text.len();
            self.switch_to(line.parts.stream, parser, sink);
        }
        self.streams[self.latest].push(line, parser, sink);
    }

    /// Closes every open record, in the order of their lines.
    pub fn finish(&mut self, parser: &mut Parser, sink: &mut impl Sink) {
        let mut streams = std::mem::take(self).streams;
        streams.sort_by_key(|stream| stream.open.parts.line);
        for mut stream in streams {
            stream.finish_split(parser, sink);
            stream.close(sink);
        }
    }

    fn switch_to(&mut self, id: u64, parser: &mut Parser, sink: &mut impl Sink) {
        self.held_bytes += self.streams.get(self.latest).map_or(0, Stream::bytes);
        if self.held_bytes > MAX_HELD_BYTES {
            self.held_bytes = self.streams.iter().map(Stream::bytes).sum();
        }
        if self.streams.len() == MAX_STREAMS || self.held_bytes > MAX_HELD_BYTES {
            self.finish(parser, sink);
        }
        self.latest = *self.by_id.entry(id).or_insert_with(|| {
            self.streams.push(Stream { id, ..Stream::default() });
            self.streams.len() - 1
        });
    }
}

impl Stream {
    fn bytes(&self) -> usize {
        self.split
            .iter()
            .chain([&self.open])
            .map(|record| record.text.len() + record.tail.len())
            .sum()
    }

    fn push(&mut self, line: &mut Record, parser: &mut Parser, sink: &mut impl Sink) {
        let may_be_piece =
            self.split.is_some() || matches!(line.parts.form, Form::Partial | Form::Bare);
        if !(may_be_piece && self.gather(line, parser, sink)) {
            self.place(line, parser, sink);
        }
    }

    /// Returns whether the line was a piece of a split line or of a document.
    fn gather(&mut self, line: &Record, parser: &mut Parser, sink: &mut impl Sink) -> bool {
        let piece = line.get(line.parts.wrapped);
        let indentation = run(piece, |byte| byte == b' ');
        let text = piece[indentation..].trim_ascii_end();
        if self.split.is_none() && line.parts.form != Form::Partial {
            let is_free =
                !self.is_open || self.open.parts.form == Form::Structured || indentation == 0;
            let follows_header = self.is_open && self.open.parts.form == Form::Headed;
            if text != b"{" || !is_free || follows_header {
                // The brackets of an array of documents.
                return matches!(piece, b"[" | b"]")
                    && (!self.is_open || self.open.parts.form == Form::Structured);
            }
            self.document = Some(indentation);
        }
        let closes_document = self.document.is_some_and(|opened| {
            indentation <= opened && !text.is_empty() && self.split.is_some()
        });
        if closes_document && !text.starts_with(b"}") {
            self.finish_split(parser, sink);
            return self.gather(line, parser, sink);
        }
        let first = self.split.get_or_insert_with(|| Record { tail: Vec::new(), ..line.clone() });
        let is_last = match self.document {
            Some(opened) => {
                first.tail.extend_from_slice(&piece[opened.min(indentation)..]);
                first.tail.push(b'\n');
                closes_document
            }
            None => {
                first.tail.extend_from_slice(piece);
                line.parts.form != Form::Partial
            }
        };
        if is_last || first.tail.len() >= MAX_LINE_BYTES {
            self.finish_split(parser, sink);
        }
        true
    }

    fn finish_split(&mut self, parser: &mut Parser, sink: &mut impl Sink) {
        self.document = None;
        if let Some(mut whole) = self.split.take() {
            parser.parse_joined(&mut whole);
            self.place(&mut whole, parser, sink);
        }
    }

    fn place(&mut self, line: &mut Record, parser: &mut Parser, sink: &mut impl Sink) {
        if line.parts.form == Form::Bare && line.parts.content.is_empty() {
            self.context.blank_lines += 1;
            return;
        }
        if self.is_open && self.is_continued_by(line) {
            return self.append(line.get(line.parts.content));
        }
        self.close(sink);
        if line.parts.form == Form::Batch {
            if parser.parse_batch(line, |record| complete(record, sink)).is_some() {
                return;
            }
            line.parts.form = Form::Structured;
        }
        std::mem::swap(&mut self.open, line);
        self.is_open = true;
        self.context = Context::default();
        if self.open.parts.form != Form::Structured {
            self.context.trace = trace_started_by(self.open.get(self.open.parts.message));
        }
    }

    fn close(&mut self, sink: &mut impl Sink) {
        if std::mem::take(&mut self.is_open) {
            complete(&mut self.open, sink);
        }
    }

    fn is_continued_by(&self, line: &Record) -> bool {
        let is_unmarked = match line.parts.form {
            Form::Bare => true,
            Form::Relayed => false,
            Form::Addendum => {
                return self.open.parts.form == Form::Headed
                    && self.open.tail.len() < MAX_TAIL_BYTES;
            }
            Form::Headed | Form::Structured | Form::Partial | Form::Batch => return false,
        };
        let (text, trace) = (line.get(line.parts.content), self.context.trace);
        let is_headed = self.open.parts.form == Form::Headed;
        let is_complaint = is_headed && self.open.parts.level >= Some(Level::Warn);
        if self.open.tail.len() >= MAX_TAIL_BYTES {
            return false;
        }
        if matches!(trace, Trace::Python | Trace::Key)
            || stack::is_frame(text)
            || stack::is_link(text)
        {
            return true;
        }
        if stack::is_indented(text) || text.is_empty() {
            // Flask starts each of its messages with " * ".
            return trace != Trace::None
                || (is_unmarked && (is_headed || !text.starts_with(b" * ")));
        }
        if stack::crash(text).is_some() {
            return false;
        }
        if stack::starts_traceback(text) {
            return trace == Trace::PythonChain
                || (trace == Trace::None && (is_complaint || self.invites_more()));
        }
        if let Some(name) = stack::exception(text) {
            return trace == Trace::None
                && (is_complaint || self.invites_more() || (is_headed && name.contains(&b'.')));
        }
        if trace != Trace::None {
            return stack::is_go_function(text) || matches!(text, [b'}' | b'"', ..]);
        }
        let is_prompt = line
            .parts
            .time
            .zip(self.open.parts.time)
            .is_none_or(|(time, opened)| time.abs_diff(opened) < 2_000_000_000);
        let is_expected =
            is_complaint || self.invites_more() || (is_headed && !self.open.tail.is_empty());
        is_unmarked
            && is_prompt
            && is_expected
            && line.parts.level.is_none()
            && self.context.plain_lines < MAX_PLAIN_LINES
    }

    /// Whether the record's own line has a header, or is a panic, and stops in mid-sentence.
    fn invites_more(&self) -> bool {
        let is_unfinished = matches!(
            self.open.get(self.open.parts.message),
            [] | [.., b':' | b',' | b'{' | b'(' | b'[' | b'\\']
        );
        let has_header =
            self.open.parts.content != self.open.parts.wrapped || self.open.parts.level.is_some();
        is_unfinished && has_header && self.open.parts.form != Form::Structured
    }

    fn append(&mut self, text: &[u8]) {
        let context = &mut self.context;
        let newlines = 1 + std::mem::take(&mut context.blank_lines).min(1);
        self.open.tail.extend(std::iter::repeat_n(b'\n', newlines));
        self.open.tail.extend_from_slice(text);
        let is_indented = stack::is_indented(text);
        context.plain_lines = if is_indented { 0 } else { context.plain_lines + 1 };
        context.trace = match context.trace {
            Trace::Key if text.starts_with(b"-----END") || context.plain_lines > 200 => Trace::None,
            Trace::Key => Trace::Key,
            Trace::Python if is_indented => Trace::Python,
            Trace::Python => Trace::Frames,
            _ if text.ends_with(b" exception occurred:")
                || text.ends_with(b" following exception:") =>
            {
                Trace::PythonChain
            }
            _ if stack::is_frame(text) || stack::is_link(text) => Trace::Frames,
            Trace::None | Trace::PythonChain if trace_started_by(text) != Trace::None => {
                trace_started_by(text)
            }
            unchanged => unchanged,
        };
    }
}

fn trace_started_by(text: &[u8]) -> Trace {
    match text {
        [b'T', ..] if stack::starts_traceback(text) => Trace::Python,
        [.., b'-'] if text.ends_with(b"PRIVATE KEY-----") && !text.starts_with(b"-----END") => {
            Trace::Key
        }
        _ => Trace::None,
    }
}

/// Two records with one message and different exceptions are different patterns.
fn complete(record: &mut Record, sink: &mut impl Sink) {
    let message = record.get(record.parts.message);
    let is_multiline = record.parts.headline.range().len() < message.len();
    if !record.parts.has_cause && (is_multiline || !record.tail.is_empty()) {
        let headline = record.get(record.parts.headline);
        let later_lines = &message[first_line(message).len()..];
        let last_line =
            record.tail.rsplit(|byte| *byte == b'\n').next().filter(|_| headline.is_empty());
        let cause = stack::cause(&record.tail).or_else(|| stack::cause(later_lines)).or(last_line);
        if let Some(cause) = cause.filter(|cause| !headline.ends_with(cause)) {
            let lead = if stack::starts_traceback(headline) {
                &[]
            } else {
                headline.strip_suffix(b":").unwrap_or(headline)
            };
            let joined =
                if lead.is_empty() { cause.to_vec() } else { [lead, cause].join(&b": "[..]) };
            record.parts.headline = record.store(&joined);
            shape::find(record);
        }
    }
    sink.accept(record);
}
