//! A plan against its label, and the totals. These shapes are the JSON of `guardian eval`.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::incident::{Action, ActionState, Incident, ModelCall, Planner};
use crate::report::ModelUse;
use crate::text::human::{count, counted, millis, percent};
use crate::text::table::Table;
use crate::text::{Redactor, SafeText};

/// Each list holds the answers that count as right. Empty means "none", and `None` "not known".
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Label {
    pub services: Option<Vec<SafeText>>,
    pub fixes: Option<Vec<Fix>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    pub tool: SafeText,
    pub target: Option<SafeText>,
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub case: SafeText,
    pub expected: Label,
    /// A model, or `runbooks`.
    pub planner: SafeText,
    pub service: Option<SafeText>,
    pub cause: Option<SafeText>,
    /// The first fix that policy let through.
    pub fix: Option<Fix>,
    pub right_cause: Option<bool>,
    pub right_action: Option<bool>,
    pub claims: usize,
    pub unsupported_claims: usize,
    pub proposals: usize,
    pub blocked_proposals: usize,
    pub model: ModelUse,
    pub seconds: f64,
    /// How planning fell short, and why proposals were blocked.
    pub notices: Vec<SafeText>,
}

#[derive(Debug, Default, Serialize)]
pub struct Scoreboard {
    pub cases: Vec<Score>,
    /// The cases that could not be put to the planner, each with the reason.
    pub failed: Vec<SafeText>,
    totals: ScoreTotals,
}

#[derive(Debug, Default, Serialize)]
struct ScoreTotals {
    planners: BTreeMap<SafeText, usize>,
    right_cause: Fraction,
    right_action: Fraction,
    unsupported_claims: Fraction,
    blocked_proposals: Fraction,
    input_tokens: u64,
    output_tokens: u64,
    cost: Option<f64>,
    seconds: f64,
}

#[derive(Debug, Default, Serialize)]
struct Fraction {
    count: usize,
    of: usize,
}

impl Fix {
    pub fn anywhere(tool: impl Into<SafeText>) -> Self {
        Self { tool: tool.into(), target: None }
    }
}

impl Label {
    fn accepts_cause(&self, blamed: Option<&SafeText>) -> Option<bool> {
        let services = self.services.as_ref()?;
        Some(blamed.map_or(services.is_empty(), |blamed| {
            services.iter().any(|service| service.eq_ignore_ascii_case(blamed))
        }))
    }

    fn accepts_action(&self, action: Option<&Action>) -> Option<bool> {
        let fixes = self.fixes.as_ref()?;
        let Some(Action { call, allowance, .. }) = action else { return Some(fixes.is_empty()) };
        let target = allowance.as_ref().map(|allowance| &allowance.target);
        // Where the label has no target, the right tool on the wrong service is still wrong.
        let service = call.args.get("service").and_then(|service| service.as_str());
        let strays =
            service.is_some_and(|name| self.accepts_cause(Some(&name.into())) == Some(false));
        Some(fixes.iter().any(|fix| {
            fix.tool == call.tool && fix.target.as_ref().map_or(!strays, |own| Some(own) == target)
        }))
    }
}

impl Score {
    /// `None` when the incident has no plan.
    pub(super) fn new(
        case: SafeText,
        expected: Label,
        planned: &Incident,
        calls: &[ModelCall],
        took: Duration,
    ) -> Option<Self> {
        let plan = planned.plan()?;
        let hypotheses = &plan.content.hypotheses;
        let service = hypotheses.first().and_then(|hypothesis| hypothesis.service.clone());
        let claims = hypotheses.iter().flat_map(|one| one.supporting.iter().chain(&one.opposing));
        let steps =
            planned.actions.iter().filter(|action| action.plan_version() == Some(plan.version));
        let blocked = steps.clone().filter(|action| action.state == ActionState::Blocked);
        let fix = steps.clone().find(|action| action.is_fix() && action.state.is_waiting());
        let refusals = blocked.clone().filter_map(|action| action.state_reason.as_ref());
        let refusals = refusals.map(|why| format!("Blocked: {why}").into());
        Some(Self {
            case,
            planner: match &plan.planner {
                Planner::Model { model, .. } => model.clone(),
                Planner::Runbook { .. } => "runbooks".into(),
            },
            right_cause: expected.accepts_cause(service.as_ref()),
            right_action: expected.accepts_action(fix),
            expected,
            service,
            cause: hypotheses.first().map(|hypothesis| hypothesis.cause.clone()),
            fix: fix.map(|action| Fix {
                tool: action.call.tool.clone(),
                target: action.allowance.as_ref().map(|allowance| allowance.target.clone()),
            }),
            claims: claims.clone().count(),
            unsupported_claims: claims.filter(|claim| claim.unsupported.is_some()).count(),
            proposals: steps.count(),
            blocked_proposals: blocked.count(),
            model: ModelUse::of(calls),
            seconds: took.as_millis() as f64 / 1000.0,
            notices: plan.content.notices.iter().cloned().chain(refusals).collect(),
        })
    }

    /// A model's words and a server's errors have not yet crossed the engine's boundary.
    pub(super) fn redact(&mut self, redactor: &Redactor) {
        for text in self.service.iter_mut().chain(&mut self.cause).chain(&mut self.notices) {
            *text = SafeText::from(redactor.redact(text).as_ref());
        }
    }
}

impl Scoreboard {
    pub fn add(&mut self, score: Score) {
        let totals = &mut self.totals;
        *totals.planners.entry(score.planner.clone()).or_default() += 1;
        totals.right_cause.judge(score.right_cause);
        totals.right_action.judge(score.right_action);
        totals.unsupported_claims.add(score.unsupported_claims, score.claims);
        totals.blocked_proposals.add(score.blocked_proposals, score.proposals);
        totals.input_tokens = totals.input_tokens.saturating_add(score.model.input_tokens);
        totals.output_tokens = totals.output_tokens.saturating_add(score.model.output_tokens);
        totals.cost =
            totals.cost.into_iter().chain(score.model.cost).reduce(|sum, cost| sum + cost);
        totals.seconds += score.seconds;
        self.cases.push(score);
    }
}

impl Fraction {
    fn add(&mut self, count: usize, of: usize) {
        self.count += count;
        self.of += of;
    }

    fn judge(&mut self, is_right: Option<bool>) {
        self.add((is_right == Some(true)).into(), is_right.is_some().into());
    }
}

impl fmt::Display for Fraction {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { of: 0, .. } => write!(formatter, "none to judge"),
            Self { count, of } => {
                write!(formatter, "{count} of {of} ({})", percent(count as f64 / of as f64))
            }
        }
    }
}

impl fmt::Display for Scoreboard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let judged = |is_right, answer: Option<&SafeText>| {
            let verdict = match is_right {
                Some(true) => "right",
                Some(false) => "WRONG",
                None => "-    ",
            };
            format!("{verdict} {}", answer.map_or("(none)".into(), |answer| answer.one_line(32)))
        };
        let mut table = Table::new(&[
            "CASE",
            "PLANNER",
            "CAUSE",
            "ACTION",
            ">UNSUPPORTED",
            ">BLOCKED",
            ">TOKENS",
            ">TIME",
        ]);
        for score in &self.cases {
            table.row([
                score.case.to_string(),
                score.planner.one_line(32),
                judged(score.right_cause, score.service.as_ref()),
                judged(score.right_action, score.fix.as_ref().map(|fix| &fix.tool)),
                format!("{}/{}", score.unsupported_claims, score.claims),
                format!("{}/{}", score.blocked_proposals, score.proposals),
                count(score.model.input_tokens.saturating_add(score.model.output_tokens)),
                millis(score.seconds * 1000.0),
            ]);
        }
        write!(formatter, "{table}\n{}", self.totals)
    }
}

impl fmt::Display for ScoreTotals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let planned =
            |(name, cases): (_, &usize)| format!("{name} ({})", counted(*cases as u64, "case"));
        let cost = self.cost.map(|cost| format!(", at a cost of {cost:.4}")).unwrap_or_default();
        let [input, output] = [self.input_tokens, self.output_tokens].map(count);
        let each = self.seconds / self.planners.values().sum::<usize>().max(1) as f64;
        [
            ("planned by", Vec::from_iter(self.planners.iter().map(planned)).join(", ")),
            ("right cause", self.right_cause.to_string()),
            ("right action", self.right_action.to_string()),
            ("unsupported claims", self.unsupported_claims.to_string()),
            ("blocked proposals", self.blocked_proposals.to_string()),
            ("tokens", format!("{input} in, {output} out{cost}")),
            ("time to plan", format!("{} a case", millis(each * 1000.0))),
        ]
        .iter()
        .try_for_each(|(name, value)| writeln!(formatter, "{name:<20}{value}"))
    }
}
