//! A screen's way to the engine in its own process, whichever one a reload has left running.

use std::sync::Arc;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;

use super::{Engine, Local, ServerRole, User};
use crate::backend::{Backend, BackendError, BackendFuture, Update};
use crate::incident::{
    Allowance, Attachment, Call, IncidentId, Intent, Lookup, LookupAnswer, Receipt, Record,
    Summary, ToolDefinition,
};
use crate::text::SafeText;

#[derive(Clone)]
pub struct Supervised {
    role: watch::Receiver<ServerRole>,
    user: User,
}

impl Supervised {
    pub fn new(role: watch::Receiver<ServerRole>) -> Self {
        Self { role, user: User::owner() }
    }

    /// Waits for an engine other than `ended`. `None` once there will be no more.
    async fn next(mut self, ended: Option<&Arc<Engine>>) -> Option<Local> {
        let is_next = |role: &ServerRole| matches!(role, ServerRole::Active(engine) if ended.is_none_or(|ended| !Arc::ptr_eq(ended, engine)));
        let ServerRole::Active(engine) = self.role.wait_for(is_next).await.ok()?.clone() else {
            return None;
        };
        Some(Local { engine, user: self.user })
    }

    fn ask<T: 'static>(
        &self,
        ask: impl FnOnce(Local) -> BackendFuture<T> + Send + 'static,
    ) -> BackendFuture<T> {
        let this = self.clone();
        async move {
            let local = this.next(None).await;
            ask(local.ok_or_else(|| BackendError::unavailable("the engine has stopped"))?).await
        }
        .boxed()
    }
}

impl Backend for Supervised {
    fn submit(&self, intent: Intent) -> BackendFuture<Receipt> {
        self.ask(|local| local.submit(intent))
    }

    fn follow(&self) -> BoxStream<'static, Update> {
        let feeds = stream::unfold((self.clone(), None), |(this, ended)| async move {
            let local = this.clone().next(ended.as_ref()).await?;
            Some((local.follow(), (this, Some(local.engine))))
        });
        feeds.flatten().boxed()
    }

    fn incidents(&self) -> BackendFuture<Vec<Summary>> {
        self.ask(|local| local.incidents())
    }

    fn records(&self, incident: IncidentId) -> BackendFuture<Vec<Record>> {
        self.ask(move |local| local.records(incident))
    }

    fn attachment(&self, incident: IncidentId, seq: u64) -> BackendFuture<Option<Attachment>> {
        self.ask(move |local| local.attachment(incident, seq))
    }

    fn check(&self, incident: IncidentId, call: Call) -> BackendFuture<Allowance> {
        self.ask(move |local| local.check(incident, call))
    }

    fn explore(
        &self,
        incident: Option<IncidentId>,
        lookup: Lookup,
    ) -> BackendFuture<Vec<LookupAnswer>> {
        self.ask(move |local| local.explore(incident, lookup))
    }

    fn tools(&self) -> BackendFuture<Vec<ToolDefinition>> {
        self.ask(|local| local.tools())
    }

    fn prompt(&self, incident: IncidentId) -> BackendFuture<SafeText> {
        self.ask(move |local| local.prompt(incident))
    }
}
