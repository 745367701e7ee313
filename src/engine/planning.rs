//! Hands an incident and its evidence to the planners, and their answer to the core.

use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use jiff::Timestamp;

use super::gathering::{redact, request};
use super::{Engine, folder};
use crate::backend::BackendError;
use crate::incident::{
    Arguments, EvidenceId, EvidenceItem, Exchange, IncidentId, ModelCall, ToolDefinition,
};
use crate::journal::CommandId;
use crate::planner::{EvidenceTools, OfferedTool, PlanInput, PlannerHost};
use crate::policy::Scope;
use crate::text::SafeText;
use crate::workflow::{Command, ENGINE, PlanResult};

const MAX_EXCHANGE_SIDE_BYTES: usize = 120 * 1024;
const STORE_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub(super) async fn plan(engine: &Engine, id: IncidentId) -> Result<(), BackendError> {
    let input = engine.input(id).await?;
    let mut proposal = engine.planners.plan(&input, &IncidentHost::new(engine, &input)).await;
    let redactor = &engine.policy.redactor;
    redact(&mut proposal.text, redactor);
    proposal.steps.iter_mut().for_each(|step| redact(&mut step.rationale, redactor));
    let incident = engine.incident(id).await?;
    let inspections =
        proposal.steps.iter().map(|step| engine.inspect(&incident, step.call.clone()));
    let inspections = try_join_all(inspections).await?;
    // Follow-up reads have added slots. For the others, the planner saw what its input held.
    let slots = incident.evidence.iter().chain(input.evidence.iter().map(|(slot, _)| slot));
    let evidence = slots.filter_map(|slot| Some((slot.id, slot.seq?))).collect();
    let result =
        PlanResult { incident: id, based_on: input.incident.seq, evidence, proposal, inspections };
    store_until_written(engine, Command::Plan(Box::new(result))).await
}

pub(super) async fn answer(
    engine: &Engine,
    id: IncidentId,
    question: u64,
) -> Result<(), BackendError> {
    let input = engine.input(id).await?;
    let Some(asked) = input.incident.questions.iter().find(|asked| asked.seq == question) else {
        return Ok(());
    };
    let text =
        engine.planners.answer(&input, &asked.asked.text, &IncidentHost::new(engine, &input)).await;
    store_until_written(engine, Command::Answer { incident: id, question, text }).await
}

/// A model's answer was paid for, so it waits for the journal in place of being asked for again.
async fn store_until_written(engine: &Engine, command: Command) -> Result<(), BackendError> {
    // A commit can report failure and yet have gone through.
    let key = folder::new_token().map_err(BackendError::unavailable)?;
    let id = CommandId::new(format!("{ENGINE}/{key:.16}"), &());
    loop {
        match engine.writer.submit_as(command.clone(), Some(id.clone())).await {
            Err(BackendError::Unavailable(_)) if !engine.writer.is_closed() => {
                tokio::time::sleep(STORE_AGAIN_AFTER).await;
            }
            stored => return stored.map(drop),
        }
    }
}

pub(super) async fn preview(engine: &Engine, id: IncidentId) -> Result<SafeText, BackendError> {
    let input = engine.input(id).await?;
    Ok(engine.planners.preview(&input, &IncidentHost::new(engine, &input)).await)
}

impl Engine {
    async fn input(&self, id: IncidentId) -> Result<PlanInput, BackendError> {
        let definitions = self.servers.tools().await;
        let incident = self.incident(id).await?;
        let mut evidence = Vec::new();
        for slot in &incident.evidence {
            evidence.push((slot.clone(), self.evidence(id, slot).await?));
        }
        let log_lines = self.log_lines(&incident).await?;
        let scope = Scope { incident: &incident, log_lines: &log_lines };
        let tools = OfferedTool::all(&definitions, &self.policy, scope);
        Ok(PlanInput {
            incident,
            evidence,
            tools,
            environment: self.config.environment.clone(),
            model_allowed: self.writer.look(|board| board.model_allowed).await?,
            now: Timestamp::now(),
        })
    }
}

struct IncidentHost<'a> {
    engine: &'a Engine,
    id: IncidentId,
    tools: EvidenceTools<'a>,
}

impl<'a> IncidentHost<'a> {
    fn new(engine: &'a Engine, input: &PlanInput) -> Self {
        let tools = EvidenceTools {
            sources: &engine.sources,
            knowledge: engine.planners.knowledge(),
            redactor: &engine.policy.redactor,
            incident: Some(request(&input.incident)),
        };
        Self { engine, id: input.incident.id, tools }
    }

    fn redacted(&self, text: &SafeText, bytes: usize) -> SafeText {
        SafeText::from(self.engine.policy.redactor.redact(text).as_ref()).cut(bytes)
    }
}

impl PlannerHost for IncidentHost<'_> {
    fn progress(&self, text: SafeText) {
        _ = self.engine.progress.send((self.id, self.redacted(&text, 16 * 1024)));
    }

    fn record_call(&self, mut call: ModelCall, exchange: Exchange) -> BoxFuture<'_, ()> {
        call.content = call.content.map(|problem| self.redacted(&problem, 1000));
        let [sent, answered] = [exchange.sent, exchange.answered]
            .map(|text| self.redacted(&text, MAX_EXCHANGE_SIDE_BYTES));
        let called =
            Command::ModelCalled { incident: self.id, call, exchange: Exchange { sent, answered } };
        // If the journal is down, the plan will not be stored either.
        self.engine.writer.submit(called).map(drop).boxed()
    }

    fn record_evidence(&self, item: EvidenceItem) -> BoxFuture<'_, Option<EvidenceId>> {
        self.engine.store_evidence(self.id, item).map(|stored| stored.ok().flatten()).boxed()
    }

    fn functions(&self) -> Vec<ToolDefinition> {
        self.tools.functions()
    }

    fn read<'a>(
        &'a self,
        name: &'a str,
        arguments: &'a Arguments,
        bytes: usize,
    ) -> BoxFuture<'a, Result<String, String>> {
        self.tools.call(name, arguments, bytes).boxed()
    }
}
