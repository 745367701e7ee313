//! Outside text in a form that cannot steer a terminal or hide from a reader.

use std::borrow::Borrow;
use std::fmt::{self, Write};
use std::ops::Deref;

use compact_str::CompactString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Text whose control, bidi and zero-width characters are spelled out. Newline and tab stay.
///
/// They are shown rather than dropped, since their presence can be the clue. Deserialising makes
/// text safe too, so a journal or a server cannot smuggle any in.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct SafeText(
    // Most are short names, and a storm copies and compares them by the thousand.
    CompactString,
);

/// Whether a terminal would act on this character, or a reader would not see it.
pub fn is_hidden(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{180e}' | '\u{3164}' => {
            true
        }
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' => true,
        '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}' => true,
        other => other.is_control(),
    }
}

fn hides_any(text: &str) -> bool {
    // With no early exit, this runs on many bytes at once.
    let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    !is_plain && text.contains(|letter| !matches!(letter, ' '..='~') && is_hidden(letter))
}

impl SafeText {
    /// For words that are written in the code. It neither checks nor copies them.
    pub const fn constant(text: &'static str) -> Self {
        Self(CompactString::const_new(text))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text on one line of at most `columns` terminal cells, ending in `…` where it was cut.
    pub fn one_line(&self, columns: usize) -> String {
        // No character is wider than it is long.
        if self.0.len() <= columns && !self.0.contains(['\n', '\t']) {
            return self.0.trim_end().to_owned();
        }
        let mut line = String::new();
        let mut used = 0;
        let mut length_before_ellipsis = 0;
        for grapheme in self.0.trim_end().graphemes(true) {
            let shown = if matches!(grapheme, "\n" | "\t") { " " } else { grapheme };
            used += shown.width();
            if used > columns {
                line.truncate(length_before_ellipsis);
                line.extend((columns > 0).then_some('…'));
                break;
            }
            line.push_str(shown);
            if used < columns {
                length_before_ellipsis = line.len();
            }
        }
        line
    }

    /// The text in at most `bytes` bytes, ending in `…` where it was cut.
    pub fn cut(&self, bytes: usize) -> Self {
        if self.0.len() <= bytes {
            return self.clone();
        }
        match bytes.checked_sub('…'.len_utf8()) {
            Some(budget) => {
                Self(format!("{}…", &self.0[..self.0.floor_char_boundary(budget)]).into())
            }
            None => Self::default(),
        }
    }

    /// The text in at most `bytes` bytes, with `…` for its middle. A wrapped error ends with its cause.
    pub fn cut_middle(&self, bytes: usize) -> Self {
        if self.0.len() <= bytes {
            return self.clone();
        }
        let end = &self.0[self.0.ceil_char_boundary(self.0.len() - bytes * 2 / 3)..];
        Self(format!("{}{end}", self.cut(bytes - end.len())).into())
    }
}

impl From<String> for SafeText {
    fn from(text: String) -> Self {
        if !hides_any(&text) {
            return Self(text.into());
        }
        let mut shown = String::with_capacity(text.len() + 8);
        for character in text.replace("\r\n", "\n").chars() {
            match character {
                visible if !is_hidden(visible) => shown.push(visible),
                '\0'..='\x1f' | '\x7f' => shown.extend(['^', char::from(character as u8 ^ 0x40)]),
                other => _ = write!(shown, "<U+{:04X}>", u32::from(other)),
            }
        }
        Self(shown.into())
    }
}

impl From<&str> for SafeText {
    fn from(text: &str) -> Self {
        if hides_any(text) { text.to_owned().into() } else { Self(text.into()) }
    }
}

impl Deref for SafeText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for SafeText {
    #[inline]
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for SafeText {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for SafeText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        for (input, shown) in [
            ("clear \x1b[2J", "clear ^[[2J"),
            ("a\rb\x7f", "a^Mb^?"),
            ("one\r\ntwo\tthree", "one\ntwo\tthree"),
            ("csi \u{9b}31m", "csi <U+009B>31m"),
            ("pay\u{202e}lld.exe", "pay<U+202E>lld.exe"),
            ("ad\u{200b}min", "ad<U+200B>min"),
            ("tag\u{e0041}", "tag<U+E0041>"),
            ("数据库 🔥", "数据库 🔥"),
        ] {
            assert_eq!(SafeText::from(input), shown);
            assert_eq!(SafeText::from(shown), shown, "a second pass changes nothing");
        }
    }

    #[test]
    fn deserialising_makes_text_safe() {
        let text: SafeText = serde_json::from_str(r#""\u001b]0;title\u0007""#).unwrap();
        assert_eq!(text, "^[]0;title^G");
    }

    #[test]
    fn one_line_counts_cells() {
        for (input, columns, line) in [
            ("abc", 3, "abc"),
            ("abcd", 3, "ab…"),
            ("a\nb\tc\n", 9, "a b c"),
            ("数据库", 4, "数…"),
            ("数据库", 6, "数据库"),
            ("abc", 0, ""),
        ] {
            assert_eq!(SafeText::from(input).one_line(columns), line);
        }
    }

    #[test]
    fn cut_keeps_whole_characters_within_the_limit() {
        let text = SafeText::from("数据库错误");
        assert_eq!(text.cut(15), "数据库错误");
        assert_eq!(text.cut(10), "数据…");
        assert_eq!(text.cut(2), "");
        assert_eq!(text.cut_middle(12), "数…错误");
    }
}
