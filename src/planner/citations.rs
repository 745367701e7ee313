//! Checks what a model claims against what it was shown: each citation must exist, and each quote
//! and number must occur in it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::prompt_context::PromptContext;
use crate::diagnosis::Confidence;
use crate::incident::{Claim, EvidenceId, PlanText, Step};
use crate::text::SafeText;

#[expect(clippy::expect_used, reason = "every test of a claim compiles them")]
static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        r"(?-u:\b)e[0-9]{1,4}(?-u:\b)",
        r#""([^"]+)"|“([^”]+)”|`([^`]+)`|(?:^|[ (])'([^']+)'(?:$|[ .,;:)])"#,
        r"[0-9]+(?:,[0-9]{3})*(?:[.:][0-9]+)*",
        r"[.!?](?: ?\[[e0-9, ]+\])*(?:[ \n]+|$)|\n+",
    ]
    .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
});

/// Everything that a model was shown, in a form fit for comparing.
#[derive(Default)]
pub struct CitationChecker {
    evidence: BTreeMap<EvidenceId, String>,
    /// The alerts and the history, which have no id and may be used freely.
    context: String,
}

impl CitationChecker {
    pub fn add_prompt_context(&mut self, context: &PromptContext) {
        context.evidence.iter().for_each(|block| self.add(block.id, &block.text));
        context.facts().for_each(|text| self.add_context(text));
    }

    pub fn add(&mut self, id: EvidenceId, text: &str) {
        self.evidence.entry(id).or_default().extend([&plain(text), "\n"]);
    }

    pub fn add_context(&mut self, text: &str) {
        self.context.extend([&plain(text), "\n"]);
    }

    pub fn ids(&self) -> impl Iterator<Item = EvidenceId> {
        self.evidence.keys().copied()
    }

    /// Marks each unsupported claim, and lowers the confidence that rested on it.
    pub fn check_plan(&mut self, plan: &mut PlanText, steps: &[Step]) {
        let mut doubts = Vec::new();
        for hypothesis in &mut plan.hypotheses {
            let claims = hypothesis.supporting.iter_mut().chain(&mut hypothesis.opposing);
            claims.for_each(|claim| self.check_claim(claim));
            let doubt = self.doubt_uncited(&hypothesis.cause);
            let sound =
                hypothesis.supporting.iter().filter(|claim| claim.unsupported.is_none()).count();
            let is_flawed = doubt.is_some()
                || sound < hypothesis.supporting.len()
                || hypothesis.opposing.iter().any(|claim| claim.unsupported.is_some());
            hypothesis.confidence = match hypothesis.confidence {
                stated if sound > 0 && !is_flawed => stated,
                Confidence::High if sound > 0 => Confidence::Medium,
                _ => Confidence::Low,
            };
            doubts.extend(doubt.map(|doubt| format!("A cause is unsupported: {doubt}")));
        }
        // The rest may also speak of the plan's own arguments.
        for step in steps {
            self.add_context(&serde_json::Value::from(step.call.args.clone()).to_string());
        }
        let doubt = self.doubt_uncited(&plan.summary);
        doubts.extend(doubt.map(|doubt| format!("The summary is unsupported: {doubt}")));
        for (number, step) in (1..).zip(steps) {
            let doubt = self.doubt_uncited(&step.rationale.reason);
            doubts.extend(
                doubt.map(|why| format!("The reason for step {number} is unsupported: {why}")),
            );
        }
        plan.notices.extend(doubts.into_iter().map(SafeText::from));
    }

    /// The answer, with a mark after each sentence that its evidence does not bear out.
    pub fn check_answer(&self, answer: &str) -> String {
        let [.., sentence_end] = &*PATTERNS;
        let ends = sentence_end.find_iter(answer).map(|end| end.end()).chain([answer.len()]);
        let (mut checked, mut start) = (String::new(), 0);
        for end in ends {
            let sentence = &answer[std::mem::replace(&mut start, end)..end];
            let doubt = match cited_in(sentence).as_slice() {
                [] => self.doubt_uncited(sentence),
                cited => self.doubt(sentence, cited, "the cited evidence"),
            };
            let (words, gap) = sentence.split_at(sentence.trim_end().len());
            let mark = doubt.map(|doubt| format!(" (unsupported: {doubt})")).unwrap_or_default();
            checked.extend([words, &mark, gap]);
        }
        checked
    }

    fn check_claim(&self, claim: &mut Claim) {
        for id in cited_in(&claim.text) {
            if !claim.citations.contains(&id) {
                claim.citations.push(id);
            }
        }
        let doubt = match claim.citations.as_slice() {
            [] => Some("it cites no evidence".into()),
            cited => self.doubt(&claim.text, cited, "the cited evidence"),
        };
        claim.unsupported = claim.unsupported.take().or(doubt.map(SafeText::from));
        // Only what can be opened stays a citation.
        claim.citations.retain(|id| self.evidence.contains_key(id));
    }

    fn doubt_uncited(&self, text: &str) -> Option<String> {
        let everything: Vec<_> = cited_in(text).into_iter().chain(self.ids()).collect();
        self.doubt(text, &everything, "the evidence")
    }

    fn doubt(&self, text: &str, cited: &[EvidenceId], place: &str) -> Option<String> {
        let [citation, quote, number, _] = &*PATTERNS;
        let mut sources = vec![self.context.as_str()];
        for id in cited {
            match self.evidence.get(id) {
                Some(text) => sources.push(text),
                None => return Some(format!("there is no evidence {id}")),
            }
        }
        for found in quote.captures_iter(text) {
            let quoted = found.iter().skip(1).flatten().next()?.as_str();
            let wanted = plain(quoted).replace("...", "…").replace("<*>", "…");
            let mut pieces = wanted.split('…').map(|piece| piece.trim_matches([' ', '.', ',']));
            if !pieces.all(|piece| sources.iter().any(|source| source.contains(piece))) {
                return Some(format!(
                    "\"{}\" is not in {place}",
                    SafeText::from(quoted).one_line(60)
                ));
            }
        }
        let text = citation.replace_all(text, "");
        // In a name such as p99 or k8s, the digits are no figure.
        let is_figure = |found: &regex::Match| {
            let is_in_name = text[..found.start()].ends_with(|c: char| c.is_ascii_alphabetic());
            let is_status_class = text[found.end()..].starts_with("xx");
            !is_status_class && (!is_in_name || found.as_str().contains('.'))
        };
        let occurs = |figure: &&str| {
            let mut known = sources.iter().flat_map(|source| number.find_iter(source));
            known.any(|known| stands_for(figure, known.as_str()))
        };
        let mut figures = number.find_iter(&text).filter(is_figure).map(|found| found.as_str());
        figures.find(|figure| !occurs(figure)).map(|figure| format!("{figure} is not in {place}"))
    }
}

fn cited_in(text: &str) -> Vec<EvidenceId> {
    PATTERNS[0].find_iter(text).filter_map(|id| id.as_str().parse().ok()).collect()
}

fn plain(text: &str) -> String {
    text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The same figure, or that figure rounded: 18 for 18.4, or 02:08 for 02:08:40.
fn stands_for(claimed: &str, known: &str) -> bool {
    let (claimed, known) = (claimed.replace(',', ""), known.replace(',', ""));
    match (claimed.parse::<f64>(), known.parse::<f64>()) {
        (Ok(rounded), Ok(exact)) => {
            let decimals = claimed.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            (rounded - exact).abs() <= 0.500_001 / 10f64.powi(decimals as i32)
        }
        _ => known.strip_prefix(&claimed).is_some_and(|rest| {
            rest.is_empty() || (claimed.contains([':', '.']) && rest.starts_with([':', '.']))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incident::Hypothesis;

    fn checker() -> CitationChecker {
        let mut citations = CitationChecker::default();
        citations
            .add(EvidenceId(1), "02:08:42 ERR 3,104 acquire  timed out after 2000ms in v2.31.0");
        citations.add(EvidenceId(2), "errors 18.4% from 0.2%");
        citations
    }

    fn claim(text: &str, citations: &[u32]) -> Claim {
        let citations = citations.iter().copied().map(EvidenceId).collect();
        Claim { text: text.into(), citations, unsupported: None }
    }

    #[test]
    fn a_claim_stands_only_on_what_it_cites() {
        for (text, citations, doubt) in [
            ("\"Acquire timed out after <*>\" came 3104 times from 02:08", &[1][..], ""),
            ("Errors are at 18% [e2], and the pod's p99 isn't known, nor its 5xx", &[], ""),
            ("It runs v2.31.0", &[1], ""),
            ("It runs v2.31.1", &[1], "2.31.1 is not in the cited evidence"),
            ("Errors are at 18.4%", &[1], "18.4 is not in the cited evidence"),
            ("Errors are at 19%", &[2], "19 is not in the cited evidence"),
            ("It came 310 times", &[1], "310 is not in the cited evidence"),
            ("It began at 8", &[1], "8 is not in the cited evidence"),
            ("The log says 'disk full'.", &[1], "\"disk full\" is not in the cited evidence"),
            ("Errors rose", &[2, 9], "there is no evidence e9"),
            ("Errors rose", &[], "it cites no evidence"),
        ] {
            let mut claim = claim(text, citations);
            checker().check_claim(&mut claim);
            assert_eq!(claim.unsupported.unwrap_or_default(), doubt, "{text}");
        }
    }

    #[test]
    fn unsupported_claims_lower_the_confidence() {
        let (sound, invented) = (claim("18.4% fail", &[2]), claim("77% fail", &[2]));
        for (supporting, confidence) in [
            (vec![sound.clone()], Confidence::High),
            (vec![sound, invented.clone()], Confidence::Medium),
            (vec![invented], Confidence::Low),
            (vec![], Confidence::Low),
        ] {
            let stated =
                Hypothesis { supporting, confidence: Confidence::High, ..Default::default() };
            let mut plan = PlanText { hypotheses: vec![stated], ..Default::default() };
            checker().check_plan(&mut plan, &[]);
            assert_eq!(plan.hypotheses[0].confidence, confidence);
        }
    }

    #[test]
    fn only_the_doubtful_sentences_of_an_answer_are_marked() {
        assert_eq!(
            checker().check_answer("Errors are at 18.4% [e2]. The disk is full. [e7] Look at it."),
            "Errors are at 18.4% [e2]. The disk is full. [e7] (unsupported: there is no evidence e7) Look at it."
        );
    }
}
