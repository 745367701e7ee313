//! The course of an investigation: one look, reads if the model wants them, one repair, a review,
//! and the next model whenever one fails.

use serde_json::{Value, json};

use super::budget::BudgetPart;
use super::conversation::Conversation;
use super::model_session::{Ask, ModelSession, ReplyForm};
use super::provider::{Ending, Model, ModelFailure, ModelReply, ModelRequest, Turn};
use super::reply::{self, PlanDraft};
use super::runbook;
use super::schema::PlanShape;
use crate::health::ComponentState;
use crate::incident::{Planner, Proposal, Risk, SecondOpinion, Step};
use crate::text::SafeText;

#[derive(Clone, Copy, PartialEq)]
enum InvestigationStage {
    FirstLook,
    Reading,
    Concluding,
    Repairing,
}

impl<'a> ModelSession<'a> {
    /// The plan of the first model that gives one.
    pub async fn plan(&mut self) -> Option<Proposal> {
        for model in &self.planners.models {
            let Some(mut conversation) = self.open(model, None).await else { continue };
            match self.plan_with(&mut conversation).await {
                Ok(mut proposal) => {
                    if self.needs_review(&proposal.steps) {
                        let opinion = self.review(&conversation, &proposal).await;
                        proposal.text.second_opinion = Some(opinion.unwrap_or_else(|failure| {
                            SecondOpinion::Unreviewed(failure.reason.into())
                        }));
                    }
                    return Some(proposal);
                }
                Err(failure) => {
                    self.notices.push(format!("{} gave no plan: {failure}", model.name()))
                }
            }
        }
        None
    }

    /// The checked answer of the first model that gives one.
    pub async fn answer(&mut self, question: &str) -> Option<String> {
        for model in &self.planners.models {
            let Some(mut conversation) = self.open(model, Some(("question", question))).await
            else {
                continue;
            };
            match self.answer_with(&mut conversation).await {
                Ok(answer) => return Some(answer),
                Err(failure) => {
                    self.notices.push(format!("{} gave no answer: {failure}", model.name()))
                }
            }
        }
        None
    }

    /// What `plan` would send first.
    pub fn first_request(&self, model: &Model) -> Result<ModelRequest, ModelFailure> {
        let mut conversation = Conversation::new(model, None, None);
        let ask = self.next_ask(&conversation, InvestigationStage::FirstLook)?;
        self.request(&mut conversation, &ask)
    }

    async fn open(
        &mut self,
        model: &'a Model,
        topic: Option<(&'static str, &str)>,
    ) -> Option<Conversation<'a>> {
        self.file_reads();
        let notice = match (model.backoff_cause(), model.key().await) {
            (None, Ok(key)) => return Some(Conversation::new(model, key, topic)),
            (Some(why), _) => format!("{} was passed over: {why}", model.name()),
            (_, Err(why)) => {
                self.report(model, ComponentState::Off, &why);
                format!("{} was not asked: {why}", model.provider())
            }
        };
        self.notices.push(notice);
        None
    }

    fn next_ask(
        &self,
        conversation: &Conversation,
        stage: InvestigationStage,
    ) -> Result<Ask, ModelFailure> {
        let together = conversation.model.settings.tools_with_schema == Some(true);
        let may_read = matches!(stage, InvestigationStage::FirstLook | InvestigationStage::Reading);
        let functions = if may_read { self.functions(conversation) } else { Vec::new() };
        let may_ask_for_more =
            stage == InvestigationStage::FirstLook && !together && !functions.is_empty();
        let functions = if may_ask_for_more { Vec::new() } else { functions };
        let reads = match may_ask_for_more {
            true => "on request",
            false if functions.is_empty() => "none",
            false => "offered",
        };
        let (purpose, share) = match stage {
            InvestigationStage::FirstLook => ("plan", BudgetPart::FirstLook),
            InvestigationStage::Reading => ("read", BudgetPart::Reads),
            InvestigationStage::Concluding => ("plan", BudgetPart::Plan),
            InvestigationStage::Repairing => ("repair", BudgetPart::Plan),
        };
        let system = self.planners.prompts.render("plan.md", json!({ "reads": reads }))?;
        let form = match stage {
            InvestigationStage::Reading if !together => ReplyForm::Free,
            _ => ReplyForm::Plan(PlanShape { citable: self.citable(), may_ask_for_more }),
        };
        Ok(Ask { purpose, share, system, functions, form })
    }

    async fn plan_with(
        &mut self,
        conversation: &mut Conversation<'_>,
    ) -> Result<Proposal, ModelFailure> {
        let mut first_look = None;
        let (mut draft, reply) =
            match (self.converse(conversation, &mut first_look).await, first_look) {
                (Ok(concluded), _) => concluded,
                (Err(failure), Some(first_look)) => {
                    self.notices.push(format!(
                        "The model wanted more evidence, but {failure}; this is its first look"
                    ));
                    first_look
                }
                (Err(failure), None) => return Err(failure),
            };
        conversation.citations.check_plan(&mut draft.text, &draft.steps);
        if draft.text.hypotheses.is_empty() && draft.text.look_at.is_empty() {
            draft.text.look_at = runbook::leads(&self.input);
        }
        let model =
            SafeText::from(reply.model.as_deref().unwrap_or(conversation.model.name())).cut(100);
        if let Some(time) = reply.retires {
            self.notices.push(format!("{model} retires at {time}; name another under [model]"));
        }
        let planner = Planner::Model { provider: conversation.model.provider().into(), model };
        Ok(Proposal { planner, text: draft.text, steps: draft.steps })
    }

    /// Ends, since each pass uses up a round of reads or moves to a later stage.
    async fn converse(
        &mut self,
        conversation: &mut Conversation<'_>,
        first_look: &mut Option<(PlanDraft, ModelReply)>,
    ) -> Result<(PlanDraft, ModelReply), ModelFailure> {
        let prompts = &self.planners.prompts;
        let mut stage = InvestigationStage::FirstLook;
        loop {
            let ask = self.next_ask(conversation, stage)?;
            if stage == InvestigationStage::Reading && !self.can_read(conversation, &ask) {
                self.notices.push("The model's reads were stopped at their limit".into());
                stage = conclude(conversation, prompts.render("conclude.md", ())?);
                continue;
            }
            let reply = self.ask(conversation, &ask).await?;
            let may_read =
                matches!(stage, InvestigationStage::FirstLook | InvestigationStage::Reading)
                    && self.budget.has_round();
            if !reply.calls.is_empty() && may_read {
                self.serve(conversation, reply).await;
                stage = InvestigationStage::Reading;
                continue;
            }
            if let ReplyForm::Free = ask.form {
                stage = conclude(conversation, prompts.render("conclude.md", ())?);
                continue;
            }
            let (turn, parsed) = turn_and_draft(&reply);
            let instruction = match (parsed, stage) {
                (Ok(draft), InvestigationStage::FirstLook)
                    if draft.needs_more && !self.functions(conversation).is_empty() =>
                {
                    (*first_look, stage) = (Some((draft, reply)), InvestigationStage::Reading);
                    prompts.render("read.md", ())?
                }
                (Ok(draft), _) => return Ok((draft, reply)),
                (Err(problem), InvestigationStage::Repairing) => {
                    let reason = format!("its reply was unusable twice: {problem}");
                    self.report(conversation.model, ComponentState::Down, &reason);
                    return Err(ModelFailure::new(reason));
                }
                (Err(problem), _) => {
                    self.notices.push(format!(
                        "{} was asked to repair its reply: {problem}",
                        conversation.model.name()
                    ));
                    stage = InvestigationStage::Repairing;
                    prompts.render("repair.md", json!({ "problem": problem }))?
                }
            };
            conversation.rounds.push(Turn {
                turn,
                results: Vec::new(),
                instruction: Some(instruction),
            });
        }
    }

    fn can_read(&self, conversation: &mut Conversation, ask: &Ask) -> bool {
        !ask.functions.is_empty() && self.request(conversation, ask).is_ok()
    }

    fn needs_review(&self, steps: &[Step]) -> bool {
        let mut risky = self.input.tools.iter().filter(|offered| offered.rule.risk > Risk::Low);
        self.planners.settings.review
            && risky.any(|offered| steps.iter().any(|step| step.call.tool == offered.rule.tool))
    }

    /// A fresh conversation, so that the model is not arguing with itself.
    async fn review(
        &mut self,
        planning: &Conversation<'_>,
        proposal: &Proposal,
    ) -> Result<SecondOpinion, ModelFailure> {
        self.file_reads();
        let plan = describe(proposal);
        let mut conversation =
            Conversation::new(planning.model, planning.key.clone(), Some(("plan", &plan)));
        conversation.context_tokens = planning.context_tokens;
        let ask = Ask {
            purpose: "review",
            share: BudgetPart::Review,
            system: self.planners.prompts.render("review.md", ())?,
            functions: Vec::new(),
            form: ReplyForm::Review,
        };
        let reply = self.ask(&mut conversation, &ask).await?;
        let opinion = reply::review(&reply.text)
            .map_err(|problem| ModelFailure::new(format!("the review was unusable: {problem}")))?;
        let checked = |reason: SafeText| conversation.citations.check_answer(&reason).into();
        Ok(match opinion {
            SecondOpinion::Agrees(reason) => SecondOpinion::Agrees(checked(reason)),
            SecondOpinion::Objects(reason) => SecondOpinion::Objects(checked(reason)),
            SecondOpinion::Unreviewed(_) => opinion,
        })
    }

    async fn answer_with(
        &mut self,
        conversation: &mut Conversation<'_>,
    ) -> Result<String, ModelFailure> {
        loop {
            let mut ask = Ask {
                purpose: "answer",
                share: BudgetPart::Reads,
                system: self.planners.prompts.render("answer.md", ())?,
                functions: self.functions(conversation),
                form: ReplyForm::Free,
            };
            let may_read = self.can_read(conversation, &ask);
            if !may_read {
                (ask.share, ask.functions) = (BudgetPart::Plan, Vec::new());
            }
            let reply = self.ask(conversation, &ask).await?;
            let cut = if reply.ending == Some(Ending::OutOfTokens) { " (cut off)" } else { "" };
            match reply::without_thinking(&reply.text) {
                _ if may_read && !reply.calls.is_empty() => self.serve(conversation, reply).await,
                "" => return Err(ModelFailure::new("its answer was empty")),
                answer => return Ok(conversation.citations.check_answer(answer) + cut),
            }
        }
    }
}

/// The turn that may be sent back, and the plan in the reply or what is wrong with it.
fn turn_and_draft(reply: &ModelReply) -> (Option<Value>, Result<PlanDraft, String>) {
    if !reply.calls.is_empty() {
        // Calls that get no result must not be sent back.
        (None, Err("it calls a function, and no more reads are allowed".into()))
    } else if reply.ending != Some(Ending::Complete) {
        (None, Err("it ran past the limit on output tokens".into()))
    } else {
        ((!reply.text.is_empty()).then(|| reply.turn.clone()), reply::plan(&reply.text))
    }
}

fn conclude(conversation: &mut Conversation, instruction: String) -> InvestigationStage {
    if let Some(last) = conversation.rounds.last_mut() {
        last.instruction = Some(instruction);
    }
    InvestigationStage::Concluding
}

/// A plan as its reviewer reads it. Arguments are whole, since they are what would run.
fn describe(Proposal { text, steps, .. }: &Proposal) -> String {
    let mut lines = vec![text.summary.to_string()];
    if let Some(likeliest) = text.hypotheses.first() {
        lines.push(format!("Cause ({} confidence): {}", likeliest.confidence, likeliest.cause));
        lines.extend(likeliest.supporting.iter().map(|claim| {
            let doubt = claim.unsupported.iter().map(|doubt| format!(" (unsupported: {doubt})"));
            format!("- {} {}{}", claim.text, json!(claim.citations), doubt.collect::<String>())
        }));
    }
    lines.extend((1..).zip(steps).map(|(number, Step { call, rationale, .. })| {
        format!("Action {number}: {} {}. {}", call.tool, json!(call.args), rationale.reason)
    }));
    lines.join("\n")
}
