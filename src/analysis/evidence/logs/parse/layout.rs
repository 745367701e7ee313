//! Learns where the header of an unknown text format ends. A column belongs to the header if it
//! looks alike in nearly all lines, however different their messages are.

use std::collections::{BTreeMap, BTreeSet};

use super::column::{
    BRACKET, Columns, DELIMITED, EPOCH, ID, LEVEL, Looks, NAME, NUMBER, PADDED, SEPARATOR, SOURCE,
    TAG, TIME, WORD,
};
use super::stamp::Date;

use super::header::{self, Header};

const AGREEING_PERCENT: usize = 92;
/// With fewer different messages, what they share may be part of the message.
const MIN_MESSAGES: usize = 5;
const MIN_MESSAGES_AFTER_SEPARATOR: usize = 3;

/// What a header may hold next, in the order tried.
const STEPS: [LayoutStep; 11] = [
    LayoutStep { looks: TIME, reach: 1 },
    LayoutStep { looks: LEVEL, reach: 1 },
    LayoutStep { looks: TAG | SEPARATOR | DELIMITED, reach: 1 },
    LayoutStep { looks: BRACKET | SOURCE, reach: 1 },
    LayoutStep { looks: NUMBER, reach: 1 },
    LayoutStep { looks: TIME | EPOCH, reach: 5 },
    LayoutStep { looks: LEVEL, reach: 5 },
    LayoutStep { looks: ID | NAME, reach: 1 },
    LayoutStep { looks: PADDED, reach: 1 },
    LayoutStep { looks: SEPARATOR, reach: 3 },
    LayoutStep { looks: TAG, reach: 3 },
];

/// The header runs on to the first column with one of these looks among the next few.
#[derive(Clone, Copy, Debug)]
struct LayoutStep {
    looks: Looks,
    reach: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Layouts(Vec<Vec<LayoutStep>>);

struct SampledLine<'a> {
    line: &'a [u8],
    columns: Columns,
    /// How many columns the steps so far cover.
    covered: usize,
}

impl LayoutStep {
    fn advance(self, line: &[u8], columns: &mut Columns, from: usize) -> Option<usize> {
        let found = (from..from + self.reach)
            .find(|&index| columns.get(line, index).is_some_and(|column| column.is(self.looks)));
        found.map(|index| index + 1)
    }
}

impl Layouts {
    /// Learns from lines that differ in more than their values: from all of them together, and for
    /// a mixture, from each set that starts alike.
    pub fn learn(lines: &[Vec<u8>], like: &Columns) -> Self {
        let mut like = like.clone();
        like.clear();
        let mut sets: BTreeMap<_, Vec<&[u8]>> = BTreeMap::new();
        for line in lines {
            if let Some(first) = like.clone().get(line, 0) {
                let width = if first.is(TIME) { first.end.div_ceil(8) } else { 0 };
                sets.entry((first.looks & !PADDED, width)).or_default().push(line);
            }
        }
        let all = (sets.len() > 1).then(|| lines.iter().map(Vec::as_slice).collect());
        let layouts =
            all.into_iter().chain(sets.into_values()).map(|lines| learn_steps(lines, &like));
        Self(layouts.filter(|steps| !steps.is_empty()).collect())
    }

    /// The header that the line shows by itself or, if that is longer, a learned one.
    pub fn header(&self, line: &[u8], columns: &mut Columns) -> Header {
        columns.clear();
        let evident = header::find(line, columns);
        let learned = if evident.is_syslog { 0 } else { self.header_columns(line, columns) };
        Header { columns: evident.columns.max(learned), ..evident }
    }

    /// How many columns the longest layout that fits this line covers. Where none fits, a line that
    /// agrees with one up to its time still has that much of a header.
    fn header_columns(&self, line: &[u8], columns: &mut Columns) -> usize {
        let fit = |steps: &Vec<LayoutStep>| {
            let (mut covered, mut through_time) = (0, 0);
            for step in steps {
                let Some(next) = step.advance(line, columns, covered) else {
                    return (false, through_time);
                };
                covered = next;
                through_time = if step.looks == TIME { covered } else { through_time };
            }
            (true, covered)
        };
        self.0.iter().map(fit).max().map_or(0, |(_, covered)| covered)
    }
}

fn learn_steps(lines: Vec<&[u8]>, like: &Columns) -> Vec<LayoutStep> {
    let needed = (lines.len() * AGREEING_PERCENT).div_ceil(100).max(2);
    let sample = |line| SampledLine { line, columns: like.clone(), covered: 0 };
    let mut samples: Vec<_> = lines.into_iter().map(sample).collect();
    let mut steps = Vec::new();
    let (mut sure_steps, mut is_anchored) = (0, false);
    while let Some(step) = STEPS.into_iter().find(|step| agreeing(&mut samples, *step) >= needed) {
        samples.retain_mut(|sample| {
            let covered = step.advance(sample.line, &mut sample.columns, sample.covered);
            covered.inspect(|covered| sample.covered = *covered).is_some()
        });
        steps.push(step);
        // Without a time or a level, nothing shows that the lines have a header at all.
        let is_anchor = step.looks & (TIME | LEVEL) != 0;
        // A time or a level in capitals that stands in one column of every line is no chance, however few they are.
        let is_in_line = is_anchor && is_one_column(&mut samples);
        let is_evident =
            is_in_line || (is_anchor && step.reach == 1 && sure_steps + 1 == steps.len());
        is_anchored |= is_anchor;
        // A dash or a bar seldom stands at one place in every message.
        let messages =
            if step.looks == SEPARATOR { MIN_MESSAGES_AFTER_SEPARATOR } else { MIN_MESSAGES };
        if is_evident || (is_anchored && different_messages(&mut samples) >= messages) {
            sure_steps = steps.len();
        }
    }
    steps.truncate(sure_steps);
    steps
}

fn is_one_column(samples: &mut [SampledLine<'_>]) -> bool {
    let position = samples.first().map_or(0, |first| first.covered);
    samples.iter_mut().all(|SampledLine { line, columns, covered }| {
        let last = columns.get(line, *covered - 1).unwrap_or_default();
        let is_dated = last.is(TIME) && columns.stamp(*covered - 1).date != Date::Missing;
        *covered == position
            && (is_dated
                || (last.is(LEVEL) && matches!(line[last.start..last.end], [_, .., b'A'..=b'Z'])))
    })
}

fn agreeing(samples: &mut [SampledLine<'_>], step: LayoutStep) -> usize {
    let ends = samples.iter_mut().filter_map(|sample| {
        let covered = step.advance(sample.line, &mut sample.columns, sample.covered)?;
        sample.columns.get(sample.line, covered)
    });
    ends.count()
}

/// How many different words the messages start with, unless they are all of one length, as
/// one message with different values is.
fn different_messages(samples: &mut [SampledLine<'_>]) -> usize {
    let (mut words, mut lengths) = (BTreeSet::new(), BTreeSet::new());
    for SampledLine { line, columns, covered } in samples {
        let mut rest = (*covered..).map_while(|index| columns.get(line, index));
        if let Some(word) = rest.find(|column| column.is(WORD)) {
            words.insert(&line[word.start..word.end]);
            lengths.insert(memchr::memchr_iter(b' ', &line[word.start..]).count());
        }
    }
    if lengths.len() > 1 { words.len() } else { 1 }
}
