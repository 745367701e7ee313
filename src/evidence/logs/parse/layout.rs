//! Learns where the header of an unknown text format ends. A column belongs to the header if it
//! looks alike in nearly all lines, however different their messages are.

use std::collections::{BTreeMap, BTreeSet};

use super::column::{
    BRACKET, Columns, DELIMITED, EPOCH, ID, LEVEL, Looks, NAME, NUMBER, PADDED, SEPARATOR, SOURCE,
    TAG, TIME, WORD,
};

const AGREEING_PERCENT: usize = 92;
/// With fewer different messages, what they share may be part of the message.
const MIN_MESSAGES: usize = 5;

/// What a header may hold next, in the order tried.
const STEPS: [Step; 11] = [
    Step { looks: TIME, reach: 1 },
    Step { looks: LEVEL, reach: 1 },
    Step { looks: TAG | SEPARATOR | DELIMITED, reach: 1 },
    Step { looks: BRACKET | SOURCE, reach: 1 },
    Step { looks: NUMBER, reach: 1 },
    Step { looks: TIME | EPOCH, reach: 5 },
    Step { looks: LEVEL, reach: 5 },
    Step { looks: ID | NAME, reach: 1 },
    Step { looks: PADDED, reach: 1 },
    Step { looks: SEPARATOR, reach: 3 },
    Step { looks: TAG, reach: 3 },
];

/// The header runs on to the first column with one of these looks among the next few.
#[derive(Clone, Copy, Debug)]
struct Step {
    looks: Looks,
    reach: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Layouts(Vec<Vec<Step>>);

struct Sample<'a> {
    line: &'a [u8],
    columns: Columns,
    /// How many columns the steps so far cover.
    covered: usize,
}

impl Step {
    fn advance(self, line: &[u8], columns: &mut Columns, from: usize) -> Option<usize> {
        let found = (from..from + self.reach)
            .find(|&index| columns.get(line, index).is_some_and(|column| column.is(self.looks)));
        found.map(|index| index + 1)
    }
}

impl Layouts {
    /// Learns from lines that differ in more than their values: from all of them together, and for
    /// a mixture, from each set that starts alike.
    pub fn learn(lines: &[Vec<u8>]) -> Self {
        let mut sets: BTreeMap<_, Vec<&[u8]>> = BTreeMap::new();
        for line in lines {
            if let Some(first) = Columns::default().get(line, 0) {
                let width = if first.is(TIME) { first.end.div_ceil(8) } else { 0 };
                sets.entry((first.looks & !PADDED, width)).or_default().push(line);
            }
        }
        let all = (sets.len() > 1).then(|| lines.iter().map(Vec::as_slice).collect());
        let layouts = all.into_iter().chain(sets.into_values()).map(learn_steps);
        Self(layouts.filter(|steps| !steps.is_empty()).collect())
    }

    /// How many columns the longest layout that fits this line covers.
    pub fn header_columns(&self, line: &[u8], columns: &mut Columns) -> usize {
        let fitted = self.0.iter().filter_map(|steps| {
            steps.iter().try_fold(0, |covered, step| step.advance(line, columns, covered))
        });
        fitted.max().unwrap_or(0)
    }
}

fn learn_steps(lines: Vec<&[u8]>) -> Vec<Step> {
    let needed = (lines.len() * AGREEING_PERCENT).div_ceil(100).max(3);
    let sample = |line| Sample { line, columns: Columns::default(), covered: 0 };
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
        let is_evident = is_anchor && step.reach == 1 && sure_steps + 1 == steps.len();
        is_anchored |= is_anchor;
        if is_evident || (is_anchored && first_words(&mut samples) >= MIN_MESSAGES) {
            sure_steps = steps.len();
        }
    }
    steps.truncate(sure_steps);
    steps
}

fn agreeing(samples: &mut [Sample<'_>], step: Step) -> usize {
    let ends = samples.iter_mut().filter_map(|sample| {
        let covered = step.advance(sample.line, &mut sample.columns, sample.covered)?;
        sample.columns.get(sample.line, covered)
    });
    ends.count()
}

/// How many different words the messages start with.
fn first_words(samples: &mut [Sample<'_>]) -> usize {
    let words = samples.iter_mut().filter_map(|sample| {
        let mut rest = (sample.covered..).map_while(|index| sample.columns.get(sample.line, index));
        rest.find(|column| column.is(WORD)).map(|column| &sample.line[column.start..column.end])
    });
    words.collect::<BTreeSet<_>>().len()
}
