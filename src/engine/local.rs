//! The engine as one person sees it. The screen in this process and the HTTP routes both use it.

use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};

use super::Engine;
use super::feed::Feed;
use crate::backend::{Backend, BackendError, BackendFuture, EngineStatus, Update};
use crate::health::ComponentKind;
use crate::incident::{
    Allowance, Attachment, Call, IncidentId, Intent, Lookup, LookupAnswer, Receipt, Record,
    Summary, ToolDefinition,
};
use crate::journal::CommandId;
use crate::knowledge::Knowledge;
use crate::policy::Scope;
use crate::text::SafeText;
use crate::workflow::{Command, Inspection, Refusal};

/// Who a credential says that someone is.
#[derive(Clone, Debug)]
pub struct User {
    pub name: SafeText,
    pub may_decide: bool,
    /// The hash of their token. `None` for the data folder's owner.
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Local {
    pub engine: Arc<Engine>,
    pub user: User,
}

impl User {
    fn require_approver(&self) -> Result<(), BackendError> {
        match self.may_decide {
            true => Ok(()),
            false => Err(BackendError::Forbidden(format!("{} may only view", self.name).into())),
        }
    }

    /// The system's user, who owns the data folder. The environment has no say in the name.
    pub fn owner() -> Self {
        let id = nix::unistd::Uid::effective();
        let account = nix::unistd::User::from_uid(id).ok().flatten();
        Self {
            name: account.map_or_else(|| format!("uid {id}"), |account| account.name).into(),
            may_decide: true,
            token: None,
        }
    }
}

impl Local {
    pub async fn submit_as(
        &self,
        intent: Intent,
        id: Option<String>,
    ) -> Result<Receipt, BackendError> {
        let Self { engine, user } = self;
        user.require_approver()?;
        // An approver who could make tokens could be both people of a two-person rule.
        if user.token.is_some()
            && matches!(intent, Intent::CreateToken { .. } | Intent::RevokeToken { .. })
        {
            let why = "tokens are managed on the server itself; run this there, without --connect";
            return Err(BackendError::Forbidden(why.into()));
        }
        let inspection = engine.inspect_intent(&intent).await?.map(Box::new);
        engine.require_unrevoked(user).await?;
        let lookup = match &intent {
            Intent::LookUp { incident, lookup } => Some((*incident, lookup.clone())),
            _ => None,
        };
        // With the name in it, nobody can fetch or pre-empt another person's answer.
        let id = id.map(|id| CommandId::new(format!("{}/{id}", user.name), &intent));
        let command = Command::Person { name: user.name.clone(), intent, inspection };
        let mut events = engine.writer.submit_as(command, id).await?;
        if let Some((incident, lookup)) = lookup {
            events = engine.look_up(incident, &lookup).await?;
        }
        Ok(Receipt { events })
    }

    pub fn follow_from(&self, cursor: Option<u64>) -> BoxStream<'static, Update> {
        let mut updates = Feed::start(self.engine.clone(), self.user.clone(), cursor);
        futures::stream::poll_fn(move |context| updates.poll_recv(context)).boxed()
    }

    fn ask<T, F>(&self, ask: impl FnOnce(Arc<Engine>) -> F) -> BackendFuture<T>
    where
        F: Future<Output = Result<T, BackendError>> + Send + 'static,
    {
        ask(self.engine.clone()).boxed()
    }
}

impl Backend for Local {
    fn submit(&self, intent: Intent) -> BackendFuture<Receipt> {
        let local = self.clone();
        async move { local.submit_as(intent, None).await }.boxed()
    }

    fn follow(&self) -> BoxStream<'static, Update> {
        self.follow_from(None)
    }

    fn incidents(&self) -> BackendFuture<Vec<Summary>> {
        self.ask(|engine| async move { engine.read(|journal| journal.summaries(None)).await })
    }

    fn records(&self, incident: IncidentId) -> BackendFuture<Vec<Record>> {
        self.ask(|engine| async move {
            let records = engine.read(move |journal| journal.records(incident)).await?;
            if records.is_empty() {
                Err(Refusal::no_incident(incident).into())
            } else {
                Ok(records)
            }
        })
    }

    fn attachment(&self, incident: IncidentId, seq: u64) -> BackendFuture<Option<Attachment>> {
        self.ask(|engine| async move {
            engine.read(move |journal| journal.attachment(incident, seq)).await
        })
    }

    fn check(&self, incident: IncidentId, call: Call) -> BackendFuture<Allowance> {
        self.ask(|engine| async move {
            let incident = engine.incident(incident).await?;
            let log_lines = engine.log_lines(&incident).await?;
            let scope = Scope { incident: &incident, log_lines: &log_lines };
            let checked =
                engine.policy.check(&call, scope, engine.servers.known(&call.tool).as_ref());
            checked.map(|(_, allowance)| allowance).map_err(|why| BackendError::Refused(why.into()))
        })
    }

    fn explore(
        &self,
        incident: Option<IncidentId>,
        lookup: Lookup,
    ) -> BackendFuture<Vec<LookupAnswer>> {
        let user = self.user.clone();
        self.ask(|engine| async move {
            // It reaches beyond the evidence that a viewer is shown.
            user.require_approver()?;
            engine.explore(incident, &lookup).await
        })
    }

    fn tools(&self) -> BackendFuture<Vec<ToolDefinition>> {
        self.ask(|engine| async move {
            let mut tools = engine.servers.tools().await;
            tools.retain(|tool| engine.policy.rules.iter().any(|rule| rule.tool == tool.name));
            Ok(tools)
        })
    }

    fn prompt(&self, incident: IncidentId) -> BackendFuture<SafeText> {
        self.ask(|engine| async move { super::planning::preview(&engine, incident).await })
    }
}

impl Engine {
    /// A request can outlast the token that let it in.
    pub(super) async fn require_unrevoked(&self, user: &User) -> Result<(), BackendError> {
        let Some(hash) = user.token.clone() else { return Ok(()) };
        let revoked = || {
            BackendError::Forbidden(
                format!("the token of {} was revoked, or has expired", user.name).into(),
            )
        };
        self.token(hash).await?.map(drop).ok_or_else(revoked)
    }

    pub fn knowledge(&self) -> &Knowledge {
        self.planners.knowledge()
    }

    pub async fn status(&self, user: &User) -> EngineStatus {
        let model_allowed = self.writer.look(|board| board.model_allowed).await.unwrap_or(true);
        let verify = &self.policy.verify;
        let mut parts = self.health.watch().borrow().clone();
        let chat = parts.pop_if(|part| part.kind == ComponentKind::Chat).map(Box::new);
        EngineStatus {
            environment: self.config.environment.clone(),
            user: user.name.clone(),
            may_decide: user.may_decide,
            watching: self.watchers.borrow().keys().cloned().collect(),
            address: self.address.clone(),
            suggest_only: self.policy.actions.suggest_only,
            consent_question: self.planners.consent_question().filter(|_| !model_allowed),
            verification: format!("healthy for {}, within {}", verify.healthy_for, verify.within)
                .into(),
            parts,
            chat,
        }
    }

    /// Inspects the call that an intent brings, if it brings one.
    async fn inspect_intent(&self, intent: &Intent) -> Result<Option<Inspection>, BackendError> {
        let (incident, call) = match intent {
            Intent::Propose { incident, tool, args } => {
                (self.incident(*incident).await?, Call { tool: tool.clone(), args: args.clone() })
            }
            Intent::Edit { action, args, .. } => {
                let (incident, action) = self.action(*action).await?;
                (incident, Call { tool: action.call.tool, args: args.clone() })
            }
            Intent::Send { incident, notice, text, page } => {
                let incident = self.incident(*incident).await?;
                let call = self.policy.call_that_sends(
                    *notice,
                    &incident,
                    text.as_deref(),
                    page.as_deref(),
                );
                (incident, call.map_err(|why| BackendError::Refused(why.into()))?)
            }
            Intent::Undo { action } => {
                let (incident, action) = self.action(*action).await?;
                (incident, action.undo_call().map_err(|why| BackendError::Refused(why.into()))?)
            }
            _ => return Ok(None),
        };
        self.inspect(&incident, call).await.map(Some)
    }
}
