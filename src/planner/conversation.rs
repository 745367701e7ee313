//! One conversation with one model, and how its next request is made to fit.

use serde_json::{Value, json};

use super::citations::CitationChecker;
use super::prompt_context::{PromptContext, enclosed};
use super::provider::{Model, ModelFailure, ModelRequest, Turn};
use super::{PlanInput, Planners};
use crate::io::key::FoundKey;

/// Of a request without its rounds, whatever the size of the evidence or the context.
const MAX_FIRST_REQUEST_BYTES: usize = 32_000;
const MIN_CONTEXT_BYTES: usize = 900;
const MIN_REPLY_TOKENS: usize = 256;

pub struct Conversation<'a> {
    pub model: &'a Model,
    pub key: Option<FoundKey>,
    pub context_tokens: usize,
    pub rounds: Vec<Turn>,
    pub citations: CitationChecker,
    /// A plan to review or a question to answer, by its name in the template.
    topic: Option<(&'static str, String)>,
    /// Kept for as long as it fits, so that a server can reuse its work on it.
    prompt: Option<String>,
}

impl<'a> Conversation<'a> {
    pub fn new(
        model: &'a Model,
        key: Option<FoundKey>,
        topic: Option<(&'static str, &str)>,
    ) -> Self {
        Self {
            model,
            key,
            context_tokens: model.settings.context_tokens(),
            rounds: Vec::new(),
            citations: CitationChecker::default(),
            topic: topic.map(|(name, text)| (name, enclosed(text))),
            prompt: None,
        }
    }

    pub fn output_tokens(&self, allowance: usize) -> usize {
        self.model.settings.output_tokens().min(allowance / 3).min(self.context_tokens / 2)
    }

    /// Adds the input and the rounds to a request, within its `allowance` of tokens.
    pub fn complete(
        &mut self,
        mut request: ModelRequest,
        allowance: usize,
        input: &PlanInput,
        planners: &Planners,
    ) -> Result<ModelRequest, ModelFailure> {
        let too_small = || {
            ModelFailure::new(match allowance < self.context_tokens {
                true => "the token budget is used up",
                false => "the request does not fit its context",
            })
        };
        let limit = allowance.min(self.context_tokens).saturating_sub(request.output_tokens);
        let frame_bytes = self.model.body(&request).len();
        if request.output_tokens < MIN_REPLY_TOKENS.min(self.model.settings.output_tokens()) {
            return Err(too_small());
        }
        request.rounds.clone_from(&self.rounds);
        if let Some(prompt) = self.prompt.clone() {
            let whole = ModelRequest { prompt, ..request.clone() };
            if self.model.input_tokens(&whole) <= limit {
                return Ok(whole);
            }
        }
        while request.rounds.len() > 1 && self.model.input_tokens(&request) > limit / 2 {
            request.rounds.remove(0);
        }
        let tokens = limit.saturating_sub(self.model.input_tokens(&request));
        let max_bytes = MAX_FIRST_REQUEST_BYTES.saturating_sub(frame_bytes);
        // JSON's escapes take the rest.
        let mut bytes = (max_bytes * 9 / 10).min(tokens * 3);
        while bytes >= MIN_CONTEXT_BYTES {
            let context = PromptContext::of(input, bytes);
            request.prompt = self.render(&context, planners)?;
            let sent_bytes = Value::from(request.prompt.as_str()).to_string().len();
            let sent_tokens = super::provider::estimate_tokens(&request.prompt).max(1);
            let percent = (max_bytes * 100 / sent_bytes).min(tokens * 100 / sent_tokens);
            if percent >= 100 {
                self.citations.add_prompt_context(&context);
                self.topic.iter().for_each(|(_, text)| self.citations.add_context(text));
                self.rounds.clone_from(&request.rounds);
                self.prompt = Some(request.prompt.clone());
                return Ok(request);
            }
            bytes = bytes.min(request.prompt.len()) * percent.saturating_sub(3) / 100;
        }
        Err(too_small())
    }

    /// The last step before the model, so it redacts once more.
    fn render(&self, context: &PromptContext, planners: &Planners) -> Result<String, ModelFailure> {
        let mut values = json!(context);
        if let Some((name, text)) = &self.topic {
            values[name] = text.as_str().into();
        }
        let prompt = planners.prompts.render("case.md", values)?;
        Ok(planners.redactor.redact(&prompt).into_owned())
    }
}
