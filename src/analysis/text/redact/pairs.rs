//! Forms in which a secret's name is data: name and value pairs, tuples and XML.

use super::named;
use super::names::{self, SecretKind};
use super::scan::{ByteRange, Scan, is_blank, is_name_byte, is_quote};
use super::values::Tie;
use super::words::is_language;

/// How far apart the name and the value of a pair can be.
const MAX_DISTANCE: usize = 200;
const VALUE_TAGS: [&str; 2] = ["<value>", "<string>"];

/// False if the name is not part of a pair.
pub fn find(
    scan: &Scan<'_>,
    name: &ByteRange,
    kind: SecretKind,
    found: &mut Vec<ByteRange>,
) -> bool {
    let start = scan.skip_back(name.start, |byte| is_name_byte(byte) || byte == b'/');
    let opening = scan.skip_back(start, |byte| is_quote(byte) || is_blank(byte));
    let is_labelled = b":=>".contains(&scan.before(opening))
        && names::is_label(scan.name_before(opening, b":=> \"'"));
    if !is_labelled {
        return next_item(scan, name, kind, found);
    }
    if is_quote(scan.byte(name.end))
        && scan.byte(name.end + 1) == b'>'
        && text(scan, name.end + 2, kind, found)
    {
        return true;
    }
    if let Some(gap) = ["\"\r\n\r\n", "\"\n\n"].iter().find(|gap| scan.has(name.end, gap)) {
        // A field of a multipart form.
        let start = name.end + gap.len();
        found.extend(named::whole(scan, start..scan.line_end(start), kind, Tie::Entry));
    }
    let Some(at) = value_after(scan, name.end).or_else(|| value_before(scan, start)) else {
        return false;
    };
    if scan.before(at) == b'>' && scan.before(at - 1) != b'=' {
        text(scan, at, kind, found);
    } else {
        named::value(scan, scan.skip(at, is_blank), kind, Tie::Assigned, found);
    }
    true
}

/// False if the name is not that of an XML element.
pub fn element(
    scan: &Scan<'_>,
    name: &ByteRange,
    kind: SecretKind,
    found: &mut Vec<ByteRange>,
) -> bool {
    let start = scan.skip_back(name.start, |byte| is_name_byte(byte) || byte == b':');
    if scan.before(start) != b'<' || !b"> ".contains(&scan.byte(name.end)) {
        return false;
    }
    let end = scan.skip(name.end, |byte| !b"<>\n".contains(&byte));
    if let Some(at) = (name.end..end).find_map(|at| value_member(scan, at)) {
        named::value(scan, at, kind, Tie::Assigned, found);
    }
    if scan.byte(end) == b'>' && scan.before(end) != b'/' {
        text(scan, end + 1, kind, found);
    }
    true
}

/// An element's text. Without a closing tag, `<password>` is a placeholder in a usage line.
fn text(scan: &Scan<'_>, at: usize, kind: SecretKind, found: &mut Vec<ByteRange>) -> bool {
    const CDATA: &str = "<![CDATA[";
    let start = scan.skip(at, |byte| byte.is_ascii_whitespace());
    if let Some(tag) = VALUE_TAGS.iter().find(|tag| scan.has(start, tag)) {
        let start = start + tag.len();
        let span = start..scan.skip(start, |byte| byte != b'<');
        found.extend(named::whole(scan, span, kind, Tie::Assigned));
        return true;
    }
    let span = match scan.has(start, CDATA) {
        true => start + CDATA.len()..scan.until(start, |at, _| scan.has(at, "]]>")),
        false => start..scan.skip(start, |byte| byte != b'<'),
    };
    let is_closed = scan.has(span.end, "</") || scan.has(span.end, "]]>");
    if is_closed {
        found.extend(named::whole(scan, scan.trim(span), kind, Tie::Assigned));
    }
    is_closed
}

fn value_after(scan: &Scan<'_>, start: usize) -> Option<usize> {
    let end = scan.until(start, |at, _| {
        at > start + MAX_DISTANCE || is_boundary(scan, at) || value_member(scan, at).is_some()
    });
    value_member(scan, end)
}

fn value_before(scan: &Scan<'_>, start: usize) -> Option<usize> {
    let positions = (start.saturating_sub(MAX_DISTANCE)..start).rev();
    let is_within = |at: &usize| !is_boundary(scan, *at) && scan.byte(*at) != b'<';
    positions.take_while(is_within).find_map(|at| value_member(scan, at))
}

/// Whether one pair ends here, or another starts.
fn is_boundary(scan: &Scan<'_>, at: usize) -> bool {
    match scan.byte(at) {
        b'{' | b'}' => true,
        b'-' => scan.byte(at + 1) == b' ' && scan.before(at) <= b' ',
        b'/' => scan.byte(at + 1) == b'>',
        _ => false,
    }
}

/// The place after `value:`, `value=`, `<value>` or `<string>`, if one starts here.
fn value_member(scan: &Scan<'_>, at: usize) -> Option<usize> {
    if scan.byte(at) == b'<' {
        return VALUE_TAGS.iter().find(|tag| scan.has(at, tag)).map(|tag| at + tag.len());
    }
    if !scan.byte(at).eq_ignore_ascii_case(&b'v') || !scan.has(at, "value") {
        return None;
    }
    let end = scan.skip(at + "value".len(), |byte| is_quote(byte) || is_blank(byte));
    b":=".contains(&scan.byte(end)).then(|| end + 1 + usize::from(scan.has(end, "=>")))
}

/// The item after the name in a tuple, a call or a list of arguments.
fn next_item(
    scan: &Scan<'_>,
    name: &ByteRange,
    kind: SecretKind,
    found: &mut Vec<ByteRange>,
) -> bool {
    let is_quoted = is_quote(scan.byte(name.end)) && is_quote(scan.before(name.start));
    let is_flag = scan.byte(name.start) == b'-';
    let end = name.end + usize::from(is_quoted);
    let gap_end = scan.skip(end + 1, |byte| byte.is_ascii_whitespace());
    let at = match scan.byte(end) {
        b',' | b';' => named::past_type(scan, gap_end),
        b'\n' | b'\r' if is_flag && scan.has(gap_end, "- ") => gap_end + 2,
        _ => return false,
    };
    let item = scan.scalar(at);
    let next = scan.byte(scan.skip(item.span.end + usize::from(item.is_quoted), is_blank));
    let opening = scan.skip_back(name.start, |byte| is_quote(byte) || b"b ".contains(&byte));
    let is_first = b"([{".contains(&scan.before(opening));
    let is_pair = is_first && b")]}>".contains(&next);
    let is_name = next == b':'
        || names::kind_of(scan.get(&item.span)).is_some() && is_language(scan.get(&item.span));
    let tie = match (is_quoted, item.is_quoted) {
        _ if is_name || scan.byte(item.span.start) == b'-' => return true,
        _ if is_flag => Tie::Entry,
        // `["password", "email"]` lists fields.
        (true, true)
            if is_pair
                && matches!(names::member(scan.get(&item.span)), names::SecretMember::Unknown) =>
        {
            Tie::Entry
        }
        (true, true) => Tie::Sentence,
        _ if is_pair => Tie::Adjacent,
        _ => return true,
    };
    found.extend(named::scalar(scan, at, kind, tie));
    true
}
