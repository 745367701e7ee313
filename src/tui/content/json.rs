//! Arguments as JSON for people: exact, highlighted, and compared.

use std::fmt::Write;
use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxSet};

use crate::diff::{self, ChangeTag};
use crate::incident::Arguments;
use crate::text::is_hidden;
use crate::tui::line::{Line, line};
use crate::tui::theme::Tone;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first scope that a region lies in gives its tone.
const TONES: [(&str, Tone); 5] = [
    ("invalid", Tone::Bad),
    ("meta.structure.dictionary.key", Tone::Accent),
    ("meta.mapping.key", Tone::Accent),
    ("string", Tone::Good),
    ("constant", Tone::Link),
];

pub fn pretty(args: &Arguments) -> String {
    escape_hidden(&serde_json::to_string_pretty(args).unwrap_or_default())
}

/// Writes characters that cannot be seen as JSON escapes, which mean the same inside a string.
pub fn escape_hidden(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        if is_hidden(character) {
            character
                .encode_utf16(&mut [0; 2])
                .iter()
                .for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A line in tones for each line of the text, which need not be valid.
pub fn highlight(json: &str) -> Vec<Line> {
    let syntax = SYNTAXES.find_syntax_by_extension("json");
    let mut parser = ParseState::new(syntax.unwrap_or_else(|| SYNTAXES.find_syntax_plain_text()));
    let mut scopes = ScopeStack::new();
    let toned = |text: &str| {
        let text = format!("{text}\n");
        let changes = parser.parse_line(&text, &SYNTAXES).unwrap_or_default();
        ScopeRegionIterator::new(&changes, &text).fold(
            Line::default(),
            |toned, (region, change)| {
                _ = scopes.apply(change);
                toned.put(tone_of(&scopes), region.trim_end_matches('\n'))
            },
        )
    };
    json.split('\n').map(toned).collect()
}

fn tone_of(scopes: &ScopeStack) -> Tone {
    let names = Vec::from_iter(scopes.as_slice().iter().map(|scope| scope.build_string()));
    let found = TONES.iter().find(|(prefix, _)| names.iter().any(|name| name.starts_with(prefix)));
    found.map_or(Tone::Text, |(_, tone)| *tone)
}

pub fn difference(before: &Arguments, after: &Arguments, width: usize) -> Vec<Line> {
    let texts = [before, after].map(pretty);
    let [before, after] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    let lines = diff::lines(&before, &after);
    let changes = lines.iter().flat_map(|(tag, text)| {
        let (tone, sign) = match tag {
            ChangeTag::Delete => (Tone::Bad, "- "),
            ChangeTag::Insert => (Tone::Good, "+ "),
            ChangeTag::Equal => (Tone::Faint, "  "),
        };
        line(tone, sign).hang(&line(tone, text.trim_end()), width)
    });
    changes
        .chain((before == after).then(|| line(Tone::Text, "The arguments are unchanged.")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_strings_and_numbers_differ_and_no_character_is_lost() {
        let json = "{\n  \"name\": \"数据\",\n  \"replicas\": 3 oops\n";
        let lines = highlight(json);
        assert_eq!(Vec::from_iter(lines.iter().map(Line::text)).join("\n"), json);
        let tone =
            |word| lines.iter().flat_map(Line::parts).find(|(_, text)| *text == word).unwrap().0;
        assert_eq!(["name", "数据", "3"].map(tone), [Tone::Accent, Tone::Good, Tone::Link]);
    }

    #[test]
    fn hidden_characters_are_shown_and_still_mean_the_same() {
        let args: Arguments = serde_json::from_str(r#"{"a": "x\u202ey\udb40\udc41"}"#).unwrap();
        assert!(pretty(&args).is_ascii());
        assert_eq!(serde_json::from_str::<Arguments>(&pretty(&args)).unwrap(), args);
    }
}
