//! What ordinary words in a log say about whether they, or their neighbours, are values.

use crate::evidence::logs::parse::stamp::is_month_or_weekday;
use crate::evidence::logs::stack;

fn lower<'a>(word: &[u8], buffer: &'a mut [u8; 16]) -> &'a str {
    let Some(lower) = buffer.get_mut(..word.len()) else { return "" };
    lower.copy_from_slice(word);
    lower.make_ascii_lowercase();
    str::from_utf8(lower).unwrap_or_default()
}

/// Whether the text ends in the name of a field that holds a sentence.
pub fn ends_in_prose_key(text: &[u8]) -> bool {
    let start = text.iter().rposition(|byte| !byte.is_ascii_alphabetic()).map_or(0, |at| at + 1);
    matches!(
        &text[start..],
        b"err" | b"error" | b"msg" | b"message" | b"reason" | b"cause" | b"exception"
    )
}

/// Such a word is the point of its line, so it is never folded away.
pub fn is_failure(word: &[u8]) -> bool {
    matches!(
        lower(word, &mut [0; 16]),
        "fail"
            | "failed"
            | "failure"
            | "failing"
            | "error"
            | "errors"
            | "fatal"
            | "panic"
            | "timeout"
            | "timed"
            | "refused"
            | "denied"
            | "rejected"
            | "unavailable"
            | "unreachable"
            | "unhealthy"
            | "invalid"
            | "corrupt"
            | "corrupted"
            | "killed"
            | "oomkilled"
            | "crashed"
            | "aborted"
            | "deadlock"
            | "exhausted"
            | "exceeded"
            | "not"
            | "no"
            | "cannot"
            | "lost"
            | "down"
    ) || stack::names_exception(word)
        || (word.len() > 5
            && word[0] == b'E'
            && word.starts_with(b"ECONN") | word.starts_with(b"ENO") | word.ends_with(b"OUT"))
}

/// Verbs, states and the small words of a sentence. Lines that differ in one say different things.
pub fn is_wording(word: &[u8]) -> bool {
    let mut buffer = [0; 16];
    let lower = lower(word, &mut buffer);
    let is_participle = lower.len() > 4
        && lower.bytes().all(|byte| byte.is_ascii_alphabetic())
        && (lower.ends_with("ed") || lower.ends_with("ing"));
    is_participle
        || is_preposition(word)
        || matches!(
            lower,
            "get"
                | "put"
                | "post"
                | "delete"
                | "patch"
                | "head"
                | "start"
                | "stop"
                | "begin"
                | "end"
                | "open"
                | "close"
                | "read"
                | "write"
                | "send"
                | "sent"
                | "add"
                | "remove"
                | "create"
                | "update"
                | "up"
                | "off"
                | "out"
                | "ok"
                | "done"
                | "success"
                | "successful"
                | "successfully"
                | "complete"
                | "ready"
                | "hit"
                | "miss"
                | "is"
                | "was"
                | "has"
                | "a"
                | "an"
                | "the"
                | "and"
                | "or"
                | "enter"
                | "exit"
                | "reset"
                | "found"
                | "full"
                | "empty"
        )
}

/// A word that is a value wherever it stands.
pub fn is_literal(word: &[u8]) -> bool {
    let is_hex = word.len() >= 8 && word.iter().all(u8::is_ascii_hexdigit);
    is_hex
        || is_month_or_weekday(word)
        || matches!(lower(word, &mut [0; 16]), "true" | "false" | "null" | "nil")
}

/// A word that belongs to the number before it.
pub fn is_unit(word: &[u8]) -> bool {
    matches!(
        lower(word, &mut [0; 16]),
        "b" | "kb"
            | "mb"
            | "gb"
            | "tb"
            | "kib"
            | "mib"
            | "gib"
            | "tib"
            | "ns"
            | "us"
            | "µs"
            | "ms"
            | "s"
            | "sec"
            | "secs"
            | "min"
            | "mins"
            | "am"
            | "pm"
            | "utc"
            | "gmt"
    )
}

/// A word that a name usually follows.
pub fn introduces_name(word: &[u8]) -> bool {
    matches!(
        lower(word, &mut [0; 16]),
        "user"
            | "username"
            | "account"
            | "customer"
            | "tenant"
            | "host"
            | "hostname"
            | "node"
            | "pod"
            | "namespace"
            | "name"
            | "named"
            | "id"
            | "key"
            | "topic"
            | "bucket"
            | "tag"
    )
}

pub fn is_preposition(word: &[u8]) -> bool {
    matches!(
        word,
        b"for" | b"from" | b"to" | b"by" | b"of" | b"on" | b"at" | b"in" | b"as" | b"with"
    )
}
