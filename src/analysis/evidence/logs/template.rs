//! Writes a group of shapes as a template that keeps whatever does not vary.

use std::cmp::Reverse;
use std::ops::Range;

use hashbrown::HashMap;

use super::count::{MAX_VALUE_BYTES, Shape, Tally};
use super::group::Group;
use super::group::items::Item;

pub const PLACEHOLDER: &str = "<*>";
const SHOWN_VALUES: usize = 5;

/// Text as it stands in the logs, not yet redacted.
#[derive(Default)]
pub struct LogTemplate {
    /// One more than there are variables: the text before each, and after the last.
    pub constants: Vec<String>,
    pub variables: Vec<VariableValues>,
}

/// The values of one variable or field, over all the shapes of a pattern.
#[derive(Default)]
pub struct VariableValues {
    counts: HashMap<Vec<u8>, u64>,
    /// Whether there were values that `counts` lacks.
    is_partial: bool,
}

impl VariableValues {
    pub fn add(&mut self, text: &[u8], count: u64) {
        match text.len() {
            ..=MAX_VALUE_BYTES => *self.counts.entry_ref(text).or_default() += count,
            _ => self.is_partial = true,
        }
    }

    /// Adds what a shape counted. Its example's value stands in where it could not count.
    pub fn add_tally(&mut self, shape: &Shape, tally: Option<&Tally>, in_example: Option<&[u8]>) {
        let mut is_represented = false;
        for (text, count) in tally.into_iter().flat_map(|tally| tally.values(shape.count)) {
            self.is_partial |= text.is_none();
            is_represented |= text.is_some();
            text.into_iter().for_each(|text| self.add(text, count));
        }
        self.is_partial |= tally.map_or(shape.count > 1, |tally| tally.overflowed);
        if let Some(text) = in_example.filter(|_| !is_represented) {
            self.add(text, 1);
        }
    }

    /// The commonest values with their counts, and whether there were others.
    pub fn commonest(&self) -> (Vec<(String, u64)>, bool) {
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort_unstable_by_key(|(text, count)| (Reverse(**count), *text));
        let shown = counts
            .iter()
            .take(SHOWN_VALUES)
            .map(|(text, count)| (String::from_utf8_lossy(text).into(), **count));
        (shown.collect(), self.is_partial || counts.len() > SHOWN_VALUES)
    }

    fn only(&self) -> Option<&[u8]> {
        self.counts
            .keys()
            .next()
            .filter(|_| self.counts.len() == 1 && !self.is_partial)
            .map(Vec::as_slice)
    }
}

/// One shape's way through the template.
struct ShapeAlignment<'a> {
    shape: &'a Shape,
    items: &'a [Item],
    /// The first item, and the first byte of text, not yet written.
    next_item: usize,
    next_byte: usize,
}

/// One shape's part between two of the template's words.
struct BetweenWords<'a> {
    shape: &'a Shape,
    items: &'a [Item],
    bytes: Range<usize>,
    /// The word after it.
    word: &'a [u8],
}

impl LogTemplate {
    pub fn of(group: &Group, shapes: &[Shape], items: &[Vec<Item>]) -> Self {
        let member = |index: &usize| {
            let shape = &shapes[*index];
            let next_byte = shape.example.parts.headline.range().start;
            ShapeAlignment { shape, items: &items[*index], next_item: 0, next_byte }
        };
        let mut members: Vec<_> = group.shapes.iter().map(member).collect();
        let mut template = Self { constants: vec![String::new()], variables: Vec::new() };
        let mut gaps = Vec::new();
        for word in group.words().map(Some).chain([None]) {
            gaps.clear();
            gaps.extend(members.iter_mut().map(|member| member.advance_to(word)));
            template.add_gap(&gaps);
            template.add_text(gaps.first().map_or(&[], |gap| gap.word));
        }
        template
    }

    /// The template with each variable written by `fill`.
    pub fn filled<'a>(&self, fill: impl Fn(usize) -> &'a str) -> String {
        let mut text = String::new();
        for (index, constant) in self.constants.iter().enumerate() {
            text.push_str(constant);
            text.push_str(if index < self.variables.len() { fill(index) } else { "" });
        }
        text
    }

    /// The word before a variable.
    pub fn name(&self, variable: usize) -> &str {
        let before =
            self.constants[variable].trim_end_matches([' ', '=', ':', '"', '\'', '(', '[']);
        before
            .rsplit(|letter: char| !letter.is_alphanumeric() && !"_.-".contains(letter))
            .next()
            .unwrap_or_default()
            .trim_matches(['.', '-'])
    }

    fn add_gap(&mut self, gaps: &[BetweenWords<'_>]) {
        let Some(first) = gaps.first() else { return };
        let text = &first.shape.example.text;
        let mut at = first.bytes.start;
        if gaps[1..].iter().all(|gap| gap.leads().eq(first.leads())) {
            for (position, item) in first.items.iter().enumerate() {
                let mut values = VariableValues::default();
                gaps.iter().for_each(|gap| gap.count_item(&gap.items[position], &mut values));
                self.add_text(&text[at..item.range().start]);
                self.add_variable(values);
                at = item.range().end;
            }
            return self.add_text(&text[at..first.bytes.end]);
        }
        // The gaps differ in form, so all but the punctuation that they share is one value.
        let (opening, closing) = shared_punctuation(gaps);
        let mut values = VariableValues::default();
        gaps.iter().for_each(|gap| gap.count_whole(opening.len(), closing.len(), &mut values));
        self.add_text(opening);
        self.add_variable(values);
        self.add_text(closing);
    }

    fn add_variable(&mut self, values: VariableValues) {
        if let Some(only) = values.only() {
            return self.add_text(only);
        }
        self.variables.push(values);
        self.constants.push(String::new());
    }

    /// Runs of white space become one space.
    fn add_text(&mut self, text: &[u8]) {
        let Some(constant) = self.constants.last_mut() else { return };
        for letter in String::from_utf8_lossy(text).chars() {
            if !letter.is_ascii_whitespace() {
                constant.push(letter);
            } else if !constant.ends_with(' ') {
                constant.push(' ');
            }
        }
    }
}

impl<'a> ShapeAlignment<'a> {
    /// The gap before the next such word, or before the end.
    fn advance_to(&mut self, word: Option<u32>) -> BetweenWords<'a> {
        let example = &self.shape.example;
        let rest = &self.items[self.next_item..];
        let length = rest.iter().position(|item| Some(item.word) == word).unwrap_or(rest.len());
        let end = example.parts.headline.range().end;
        let found = rest.get(length).map_or(end..end, Item::range);
        let gap = BetweenWords {
            shape: self.shape,
            items: &rest[..length],
            bytes: self.next_byte..found.start,
            word: &example.text[found.clone()],
        };
        (self.next_item, self.next_byte) =
            (self.items.len().min(self.next_item + length + 1), found.end);
        gap
    }
}

impl<'a> BetweenWords<'a> {
    fn text(&self) -> &'a [u8] {
        &self.shape.example.text[self.bytes.clone()]
    }

    fn leads(&self) -> impl Iterator<Item = u32> {
        self.items.iter().map(|item| item.lead)
    }

    fn count_item(&self, item: &Item, values: &mut VariableValues) {
        let text = &self.shape.example.text[item.range()];
        match item.slot {
            Some(slot) => values.add_tally(
                self.shape,
                self.shape.variables.values.get(usize::from(slot)),
                Some(text),
            ),
            None => values.add(text, self.shape.count),
        }
    }

    fn count_whole(&self, opening: usize, closing: usize, values: &mut VariableValues) {
        let range = opening..self.bytes.len().saturating_sub(closing);
        let inside = self.text().get(range).filter(|_| !self.items.is_empty()).unwrap_or_default();
        match self.items {
            [item] if item.range().len() == inside.trim_ascii().len() => {
                self.count_item(item, values)
            }
            items if items.iter().all(|item| item.slot.is_none()) => {
                values.add(inside.trim_ascii(), self.shape.count)
            }
            _ => values.add_tally(self.shape, None, Some(inside.trim_ascii())),
        }
    }
}

/// The punctuation that all the gaps start with, and that which they all end with.
fn shared_punctuation<'a>(gaps: &[BetweenWords<'a>]) -> (&'a [u8], &'a [u8]) {
    let with_items = || gaps.iter().filter(|gap| !gap.items.is_empty());
    let Some(model) = with_items().next() else { return (&[], &[]) };
    let mut opening = &model.text()[..model.items[0].range().start - model.bytes.start];
    let mut closing =
        &model.text()[model.items[model.items.len() - 1].range().end - model.bytes.start..];
    for gap in with_items() {
        let shared =
            opening.iter().zip(gap.text()).take_while(|(left, right)| left == right).count();
        opening = &opening[..shared];
    }
    for gap in with_items() {
        let rest = gap.text()[opening.len()..].iter().rev();
        let shared =
            closing.iter().rev().zip(rest).take_while(|(left, right)| left == right).count();
        closing = &closing[closing.len() - shared..];
    }
    (opening, closing)
}
