//! Turns an incident and its evidence into a proposal: by a model where one may be used, and else
//! by the runbooks. Nothing here can act, and nothing that it returns is trusted.
//!
//! `Planners` takes a `PlanInput` and gives a `Proposal`, and reaches the sources through a
//! `PlannerHost`. Without a model, `matching` picks the runbooks and `steps` turns their actions into
//! calls. With one, `investigate` drives a `ModelSession`, which holds the `Budget`, through a
//! `Conversation` with each model that it tries. A conversation sends the `PromptContext`, the input
//! cut to fit, and its `CitationChecker` holds the reply to what was sent.

mod budget;
mod checkup;
mod citations;
mod conversation;
mod findings;
mod input;
mod investigate;
mod matching;
mod model_session;
mod prompt_context;
mod prompts;
mod provider;
mod remedies;
mod reply;
mod runbook;
mod schema;
mod settings;
mod steps;
#[cfg(test)]
mod tests;
mod tools;
mod tried;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

pub use input::{OfferedTool, PlanInput, PlannerHost};
pub use settings::{ModelSettings, PlanningSettings, ProviderKind};
pub use tools::EvidenceTools;

use self::budget::Budget;
use self::model_session::ModelSession;
use self::prompts::Prompts;
use self::provider::Model;
use crate::health::{ComponentKind, ComponentState, Health};
use crate::incident::{Evidence, EvidenceItem, EvidenceKind, Proposal, Risk, TextEvidence};
use crate::io::AdapterContext;
use crate::knowledge::{Asker, FoundPassages, Knowledge, instructions};
use crate::text::{Redactor, SafeText};

/// A plan's event must stay small.
const MAX_NOTICES: usize = 12;

pub struct Planners {
    /// In the order in which they are tried.
    models: Vec<Arc<Model>>,
    /// The config chose the model, so nobody need be asked.
    is_named: bool,
    settings: PlanningSettings,
    prompts: Prompts,
    knowledge: Knowledge,
    redactor: Redactor,
    health: Health,
    /// When the last minute's investigations began.
    started: Mutex<VecDeque<Instant>>,
}

impl Planners {
    pub fn new(
        model: &ModelSettings,
        settings: &PlanningSettings,
        knowledge: Knowledge,
        AdapterContext { folder, redactor }: AdapterContext,
        health: Health,
    ) -> Result<Self> {
        let models = model.chain().into_iter().map(|model| Model::new(model, &folder));
        let prompts = settings.prompts.as_ref().map(|own| folder.join(own));
        let planners = Self {
            models: models.map(|model| model.map(Arc::new)).collect::<Result<_, _>>()?,
            is_named: model.is_named(),
            settings: settings.clone(),
            prompts: Prompts::load(prompts.as_deref())?,
            knowledge,
            redactor,
            health,
            started: Mutex::default(),
        };
        planners.look_for_key();
        Ok(planners)
    }

    /// In the background, since a keyring can be slow and the first frame must not wait.
    fn look_for_key(&self) {
        let (Some(model), Ok(runtime)) =
            (self.models.first(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        let (model, health) = (model.clone(), self.health.clone());
        runtime.spawn(async move {
            let (state, detail) = match model.key().await {
                Ok(_) => (ComponentState::Untried, String::new()),
                Err(why) => (ComponentState::Off, why),
            };
            health.report(ComponentKind::Model, model.name(), state, &detail);
        });
    }

    pub fn knowledge(&self) -> &Knowledge {
        &self.knowledge
    }

    /// Set while a model could be used if a person agreed.
    pub fn consent_question(&self) -> Option<SafeText> {
        let model = self.models.first().filter(|model| !self.is_named && model.has_key())?;
        let question = format!(
            "A Gemini key was found. Send each incident's redacted, compacted evidence to {} at {}? \
             On Google's free tier, input is used to improve products and may be read by people. \
             Until you agree, only your runbooks plan.",
            model.name(),
            model.host()
        );
        Some(question.into())
    }

    pub async fn plan(&self, input: &PlanInput, host: &dyn PlannerHost) -> Proposal {
        let found = self.search(input).await;
        let (by_model, mut notices) = match self.admit(input) {
            Ok(()) => {
                let mut model_session = self.model_session(input, &found, host).await;
                (model_session.plan().await, model_session.notices)
            }
            Err(why) => (None, Vec::from_iter(why)),
        };
        let loaded = self.knowledge.runbooks().await;
        let precedents: Vec<_> = found.passages.iter().flat_map(|one| &one.precedent).collect();
        let mut proposal =
            by_model.unwrap_or_else(|| runbook::plan(input, &loaded.runbooks, &precedents));
        notices.extend(proposal.text.notices.iter().map(ToString::to_string));
        notices.extend(found.notices.iter().chain(&loaded.problems).cloned());
        proposal.text.notices = distinct(notices);
        proposal.text.finding =
            proposal.text.finding.or(findings::worth_acting_on(input).next().cloned());
        proposal.text.precedents = found.lines(input.now);
        proposal.text.instructions = self.instructions(input, &found).await;
        proposal
    }

    /// Without a model, it answers with what the runbooks and past incidents say.
    pub async fn answer(
        &self,
        input: &PlanInput,
        question: &str,
        host: &dyn PlannerHost,
    ) -> SafeText {
        let (answer, notices) = match self.admit(input) {
            Ok(()) => {
                let found = self.search(input).await;
                let mut model_session = self.model_session(input, &found, host).await;
                (model_session.answer(question).await, model_session.notices)
            }
            Err(why) => (None, Vec::from_iter(why)),
        };
        let mut lines = match answer {
            Some(answer) => vec![answer],
            None => {
                let found = self.knowledge.search(question, None).await;
                let related = found.lines(input.now).into_iter().map(|line| format!("See {line}"));
                ["No model answered.".to_owned()].into_iter().chain(related).collect()
            }
        };
        lines.extend(distinct(notices).iter().map(|notice| format!("({notice})")));
        lines.join("\n").into()
    }

    /// What the next planning request would send. It sends nothing to the model.
    pub async fn preview(&self, input: &PlanInput, host: &dyn PlannerHost) -> SafeText {
        let Some(model) = self.models.first() else {
            return "Nothing is sent: the model's provider is \"none\".".into();
        };
        let mut input = input.clone();
        for item in self.knowledge_evidence(&input, &self.search(&input).await).await {
            input.add(input.id_for(&item), item);
        }
        let is_allowed = self.is_named || input.model_allowed;
        let held =
            if is_allowed { "" } else { "Nothing is sent until you agree. It would be:\n\n" };
        let budget = self.budget(&input);
        match ModelSession::new(self, host, input, budget).first_request(model) {
            Ok(request) => format!("{held}{}", model.transcript(&request)).into(),
            Err(failure) => format!("Nothing can be sent: {failure}").into(),
        }
    }

    /// Whether a model may be asked now. A refusal says why, unless none was expected.
    fn admit(&self, input: &PlanInput) -> Result<(), Option<String>> {
        if self.models.is_empty() || !(self.is_named || input.model_allowed) {
            let why = "Gemini was not asked: agree on screen, or name it under [model]";
            return Err(self.consent_question().map(|_| why.into()));
        }
        let mut started = self.started.lock().unwrap_or_else(PoisonError::into_inner);
        started.retain(|at| at.elapsed() < Duration::from_secs(60));
        let max = self.settings.per_minute;
        if started.len() >= max {
            return Err(Some(format!(
                "No model was asked: planning.per_minute allows {max} a minute"
            )));
        }
        started.push_back(Instant::now());
        Ok(())
    }

    async fn search(&self, input: &PlanInput) -> FoundPassages {
        let asker =
            Asker { incident: input.incident.id, symptoms: input.symptoms(), now: input.now };
        self.knowledge.search(&asker.symptoms.text(), Some(asker)).await
    }

    fn budget(&self, input: &PlanInput) -> Budget {
        let is_risky = input.tools.iter().any(|offered| offered.rule.risk > Risk::Low);
        Budget::new(&self.settings, self.settings.review && is_risky)
    }

    /// What the search found becomes evidence, so that the model can cite it and a person open it.
    async fn model_session<'a>(
        &'a self,
        input: &PlanInput,
        found: &FoundPassages,
        host: &'a dyn PlannerHost,
    ) -> ModelSession<'a> {
        let mut input = input.clone();
        for item in self.knowledge_evidence(&input, found).await {
            if let Some(id) = host.record_evidence(item.clone()).await {
                input.add(id, item);
            }
        }
        let budget = self.budget(&input);
        ModelSession::new(self, host, input, budget)
    }

    /// Each says which runbook it is from.
    async fn instructions(&self, input: &PlanInput, found: &FoundPassages) -> Vec<SafeText> {
        let (loaded, sources) =
            (self.knowledge.runbooks().await, found.passages.iter().map(|one| &one.source));
        let Some(runbook) =
            runbook::matching_text(input, &loaded.runbooks, &Vec::from_iter(sources))
        else {
            return Vec::new();
        };
        let own = instructions::of(&self.redactor.redact(&runbook.prose));
        own.iter().map(|text| format!("{text} ({})", runbook.name).into()).collect()
    }

    async fn knowledge_evidence(
        &self,
        input: &PlanInput,
        found: &FoundPassages,
    ) -> Vec<EvidenceItem> {
        let suggested = runbook::suggestion(input, &self.knowledge.runbooks().await.runbooks);
        let title = "What the runbooks would do".into();
        let suggested = suggested.map(|text| Evidence::Text(TextEvidence { title, text }));
        let item = |(source, evidence): (&str, Option<Evidence>)| {
            Some(EvidenceItem {
                kind: EvidenceKind::Knowledge,
                source: source.into(),
                subject: input.incident.service.clone(),
                query: input.symptoms().text().into(),
                evidence: Some(evidence?),
                problem: None,
                is_sound: true,
                took_ms: 0,
            })
        };
        let (title, text) = (
            "What the team's runbook says to do".into(),
            self.instructions(input, found).await.join("\n"),
        );
        let instructions =
            (!text.is_empty()).then(|| Evidence::Text(TextEvidence { title, text: text.into() }));
        let all = [
            ("knowledge", found.evidence(input.now)),
            ("recipes", suggested),
            ("runbook", instructions),
        ];
        all.into_iter().filter_map(item).collect()
    }
}

fn distinct(mut notices: Vec<String>) -> Vec<SafeText> {
    let mut seen = BTreeSet::new();
    notices.retain(|notice| seen.insert(notice.clone()));
    let rest = notices.split_off(notices.len().min(MAX_NOTICES)).len();
    notices.extend((rest > 0).then(|| format!("and {rest} more")));
    notices.into_iter().map(|notice| SafeText::from(notice).cut(500)).collect()
}
