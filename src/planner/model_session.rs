//! Sends an investigation's requests and serves its reads, within the budget and on the record.

use std::time::{Duration, Instant};

use futures::future::join_all;

use super::budget::{Budget, BudgetPart};
use super::conversation::Conversation;
use super::prompt_context::enclosed;
use super::provider::{
    FunctionCall, Model, ModelFailure, ModelReply, ModelRequest, Recourse, Turn, estimate_tokens,
};
use super::schema::{self, PlanShape};
use super::{PlanInput, PlannerHost, Planners};
use crate::health::{ComponentKind, ComponentState};
use crate::incident::{
    Evidence, EvidenceId, EvidenceItem, EvidenceKind, Exchange, ModelCall, TextEvidence,
    ToolDefinition,
};
use crate::text::{SafeText, human};

const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A longer wait goes to the next planner instead.
const MAX_PAUSE: Duration = Duration::from_secs(8);
const READS_PER_ROUND: usize = 6;
const ROUND_BYTES: usize = 8000;
/// In less, the functions' own descriptions would crowd out the evidence.
pub const MIN_READING_CONTEXT: usize = 8192;

pub struct ModelSession<'a> {
    pub planners: &'a Planners,
    pub host: &'a dyn PlannerHost,
    pub input: PlanInput,
    pub budget: Budget,
    pub notices: Vec<String>,
    /// Reads that only the current conversation has seen.
    read: Vec<(EvidenceId, EvidenceItem)>,
    /// What the last request took.
    last_tokens: usize,
}

/// What is asked for, before it is fitted to a model.
pub struct Ask {
    pub purpose: &'static str,
    pub share: BudgetPart,
    pub system: String,
    pub functions: Vec<ToolDefinition>,
    pub form: ReplyForm,
}

/// What the reply must be.
pub enum ReplyForm {
    Free,
    Plan(PlanShape),
    Review,
}

impl<'a> ModelSession<'a> {
    pub fn new(
        planners: &'a Planners,
        host: &'a dyn PlannerHost,
        input: PlanInput,
        budget: Budget,
    ) -> Self {
        Self {
            planners,
            host,
            input,
            budget,
            notices: Vec::new(),
            read: Vec::new(),
            last_tokens: 0,
        }
    }

    /// Makes what was read part of the input, for the next conversation.
    pub fn file_reads(&mut self) {
        self.read.drain(..).for_each(|(id, item)| self.input.add(id, item));
    }

    pub fn citable(&self) -> Vec<EvidenceId> {
        let present = self.input.evidence.iter().filter(|(_, evidence)| evidence.is_some());
        let ids = present.map(|(slot, _)| slot.id).chain(self.read.iter().map(|(id, _)| *id));
        Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
    }

    /// What the model may call now. Empty once the rounds, the time or the tokens are used up.
    pub fn functions(&self, conversation: &Conversation) -> Vec<ToolDefinition> {
        let may_read = self.budget.has_round()
            && self.budget.allowance(BudgetPart::Reads)
                > self.last_tokens.max(MIN_READING_CONTEXT / 2)
            && conversation.context_tokens >= MIN_READING_CONTEXT
            && !conversation.model.quirks().refuses_tools;
        if may_read { self.host.functions() } else { Vec::new() }
    }

    pub fn request(
        &self,
        conversation: &mut Conversation,
        ask: &Ask,
    ) -> Result<ModelRequest, ModelFailure> {
        let allowance = self.budget.allowance(ask.share);
        let output_tokens = conversation.output_tokens(allowance);
        let request = ModelRequest {
            system: ask.system.clone(),
            functions: ask.functions.clone(),
            schema: match &ask.form {
                ReplyForm::Free => None,
                ReplyForm::Plan(shape) => {
                    Some(schema::plan(&self.input.tools, shape, output_tokens))
                }
                ReplyForm::Review => Some(schema::review()),
            },
            output_tokens,
            ..ModelRequest::default()
        };
        conversation.complete(request, allowance, &self.input, self.planners)
    }

    pub fn report(&self, model: &Model, state: ComponentState, detail: &str) {
        self.planners.health.report(ComponentKind::Model, model.name(), state, detail);
    }

    /// Asks, and asks again where the failure may pass.
    pub async fn ask(
        &mut self,
        conversation: &mut Conversation<'_>,
        ask: &Ask,
    ) -> Result<ModelReply, ModelFailure> {
        let model = conversation.model;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = self.request(conversation, ask)?;
            let failure = match self.send(conversation, ask.purpose, &request).await {
                Ok(reply) => {
                    self.report(model, ComponentState::Ok, "");
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            self.report(model, ComponentState::Down, &failure.reason);
            let pause = match failure.recourse {
                Recourse::Wait(time) if time > MAX_PAUSE || attempt == ATTEMPTS => {
                    model.back_off(time, &failure.reason);
                    return Err(failure);
                }
                Recourse::None | Recourse::Adapt => return Err(failure),
                _ if attempt == ATTEMPTS => return Err(failure),
                Recourse::Wait(time) => time,
                Recourse::Retry => FIRST_PAUSE * attempt,
                Recourse::Shorten => {
                    let sent = model.input_tokens(&request) + request.output_tokens;
                    conversation.context_tokens = sent.min(conversation.context_tokens) * 2 / 3;
                    Duration::ZERO
                }
            };
            let notice = format!("{} was asked again: {failure}", model.name());
            self.host.progress(notice.as_str().into());
            self.notices.push(notice);
            tokio::time::sleep(pause).await;
        }
    }

    async fn send(
        &mut self,
        conversation: &Conversation<'_>,
        purpose: &'static str,
        request: &ModelRequest,
    ) -> Result<ModelReply, ModelFailure> {
        let (model, started, mut reply) =
            (conversation.model, Instant::now(), ModelReply::default());
        let watch = |text: &str| self.host.progress(progress(model.name(), purpose, text).into());
        watch("");
        let outcome = model.send(request, conversation.key.as_ref(), &mut reply, &watch).await;
        let answered = reply.calls.iter().map(|call| format!("\n{}", call.describe()));
        let answered = format!("{}{}", reply.text, answered.collect::<String>());
        let (input, output) = match reply.usage {
            Some(counted) => counted,
            None if outcome.as_ref().is_err_and(|failure| !failure.was_charged) => (0, 0),
            None => (model.input_tokens(request), estimate_tokens(&answered)),
        };
        self.budget.spend(input + output);
        self.last_tokens = input + output;
        let price = model.settings.price;
        let call = ModelCall {
            provider: model.provider().into(),
            model: SafeText::from(reply.model.as_deref().unwrap_or(model.name())).cut(100),
            purpose: purpose.into(),
            input_tokens: input as u64,
            output_tokens: output as u64,
            cost: price
                .map(|price| (input as f64 * price.input + output as f64 * price.output) / 1e6),
            took_ms: started.elapsed().as_millis() as u64,
            content: outcome.as_ref().err().map(|failure| failure.reason.as_str().into()),
        };
        let exchange =
            Exchange { sent: model.transcript(request).into(), answered: answered.into() };
        self.host.record_call(call, exchange).await;
        outcome.map(|()| reply)
    }

    /// Answers each of the model's calls, all at once.
    pub async fn serve(&mut self, conversation: &mut Conversation<'_>, reply: ModelReply) {
        let time = self.budget.start_round();
        let served = reply.calls.len().clamp(1, READS_PER_ROUND);
        let bytes = ROUND_BYTES.min(conversation.context_tokens / 3) / served;
        let names: Vec<_> = reply.calls.iter().take(served).map(FunctionCall::describe).collect();
        self.host.progress(format!("reading {}", names.join(", ")).into());
        let reads = reply.calls.iter().take(served).map(|call| self.read(call, bytes, time));
        let mut items = join_all(reads).await.into_iter();
        let mut results = Vec::new();
        for call in reply.calls {
            let result = match items.next() {
                None => format!("Not read: at most {READS_PER_ROUND} calls are served at once."),
                Some((Some(id), item @ EvidenceItem { evidence: Some(_), .. })) => {
                    let text = item.evidence.as_ref().map(|found| found.for_model(usize::MAX));
                    let text = enclosed(&text.unwrap_or_default());
                    conversation.citations.add(id, &text);
                    self.read.push((id, item));
                    format!("<evidence id=\"{id}\">\n{text}\n</evidence>")
                }
                Some((_, EvidenceItem { problem, .. })) => {
                    format!(
                        "Not read: {}",
                        enclosed(problem.as_deref().unwrap_or("it was not stored"))
                    )
                }
            };
            results.push((call, result));
        }
        conversation.rounds.push(Turn { turn: Some(reply.turn), results, instruction: None });
    }

    /// A read is stored as plain text, exactly as the model gets it. So it takes the place of no
    /// pane's evidence, and its log lines cannot bring an incident into a rule's scope.
    async fn read(
        &self,
        call: &FunctionCall,
        bytes: usize,
        time: Duration,
    ) -> (Option<EvidenceId>, EvidenceItem) {
        let started = Instant::now();
        let result = match &call.arguments {
            Some(arguments) => {
                tokio::time::timeout(time, self.host.read(&call.name, arguments, bytes))
                    .await
                    .unwrap_or_else(|_| Err("the time for reads ran out".into()))
            }
            None => Err("the arguments are not a JSON object".into()),
        };
        let safe =
            |text: &str, bytes| SafeText::from(&*self.planners.redactor.redact(text)).cut(bytes);
        let title = safe(&call.describe(), 300);
        let item = EvidenceItem {
            is_sound: true,
            kind: EvidenceKind::Query,
            source: safe(&call.name, 80),
            subject: safe(&call.describe_arguments(), 200),
            query: title.clone(),
            problem: result.as_ref().err().map(|problem| safe(problem, 400)),
            evidence: result
                .ok()
                .map(|text| Evidence::Text(TextEvidence { title, text: safe(&text, bytes) })),
            took_ms: started.elapsed().as_millis() as u64,
        };
        (self.host.record_evidence(item.clone()).await, item)
    }
}

/// An answer is shown as it comes. A plan is not, until it has been checked.
fn progress(model: &str, purpose: &str, text: &str) -> String {
    let doing = match purpose {
        "answer" if !text.is_empty() => return super::reply::without_thinking(text).to_owned(),
        "answer" => "answering",
        "review" => "reviewing the plan",
        "repair" => "repairing its plan",
        "read" => "choosing what to read",
        _ => "planning",
    };
    match text.len() {
        0 => format!("{model} is {doing}"),
        bytes => format!("{model} is {doing}: {} so far", human::bytes(bytes as f64)),
    }
}

impl FunctionCall {
    fn describe(&self) -> String {
        format!("{}({})", self.name, self.describe_arguments())
    }

    fn describe_arguments(&self) -> String {
        let arguments =
            self.arguments.iter().flatten().map(|(name, value)| format!("{name}={value}"));
        arguments.collect::<Vec<_>>().join(", ")
    }
}
