//! An engine in another process, as a `Backend`.

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::io::AsyncBufReadExt;
use tokio::sync::mpsc;
use tokio_util::io::StreamReader;

use super::api::{COMMAND_ID, HEARTBEAT};
use super::failure::{ErrorBody, Failure};
use crate::backend::{Answer, Backend, BackendError, Update};
use crate::engine::folder::{self, Contact};
use crate::incident::{
    Allowance, Attachment, Call, IncidentId, Intent, Receipt, Record, Summary, ToolDefinition,
};
use crate::text::SafeText;

/// A command may wait for an MCP server to start and for the reads of its review.
const TIMEOUT: Duration = Duration::from_secs(90);
const RETRY_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Remote {
    client: Client,
    url: String,
    token: String,
}

impl Remote {
    /// The engine on this machine that wrote the contact.
    pub fn local(Contact { url, token }: Contact) -> reqwest::Result<Self> {
        // Plain HTTP on loopback needs no certificates, which a bare host may not have.
        let builder = Client::builder().no_proxy().tls_certs_only([]);
        Ok(Self {
            client: builder.redirect(reqwest::redirect::Policy::none()).build()?,
            url,
            token,
        })
    }

    /// The incident as a file for `journal::export::read`.
    pub async fn export(&self, incident: IncidentId) -> Result<Vec<u8>, BackendError> {
        let response =
            send(self.get(&format!("incidents/{incident}/export")).timeout(TIMEOUT)).await?;
        Ok(response.bytes().await.map_err(unreachable)?.into())
    }

    fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}/v1/{path}", self.url)).bearer_auth(&self.token)
    }

    fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("{}/v1/{path}", self.url)).bearer_auth(&self.token)
    }

    /// Follows for as long as anyone listens, resuming from the last cursor after each break.
    async fn keep_following(self, updates: mpsc::Sender<Update>) {
        let (mut cursor, mut heard_at) = (None, Timestamp::now());
        loop {
            let Err(error) = self.follow_once(&updates, &mut cursor, &mut heard_at).await else {
                return;
            };
            if updates
                .send(Update::Stale { since: heard_at, reason: error.to_string().into() })
                .await
                .is_err()
            {
                return;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    async fn follow_once(
        &self,
        updates: &mpsc::Sender<Update>,
        cursor: &mut Option<u64>,
        heard_at: &mut Timestamp,
    ) -> Result<(), BackendError> {
        let silent = |_| BackendError::unavailable("the engine has gone silent");
        let request = self.get("stream").query(&[("cursor", *cursor)]);
        let response =
            tokio::time::timeout(HEARTBEAT * 3, send(request)).await.map_err(silent)??;
        let mut lines =
            StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)).lines();
        loop {
            let line =
                tokio::time::timeout(HEARTBEAT * 3, lines.next_line()).await.map_err(silent)?;
            let line = line
                .ok()
                .flatten()
                .ok_or_else(|| BackendError::unavailable("the link has dropped"))?;
            *heard_at = Timestamp::now();
            let Some(data) = line.strip_prefix("data:") else { continue };
            let update = serde_json::from_str(data).map_err(newer)?;
            if let Update::Records { cursor: reached, .. } = update {
                *cursor = Some(reached);
            }
            if updates.send(update).await.is_err() {
                return Ok(());
            }
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Response, BackendError> {
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let why = response.json().await.map(|body: ErrorBody| body.error);
    Err(Failure(status, why.unwrap_or_else(|_| format!("the server answered {status}").into()))
        .into())
}

fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Answer<T> {
    async {
        let body = send(request.timeout(TIMEOUT)).await?.bytes().await.map_err(unreachable)?;
        serde_json::from_slice(&body).map_err(newer)
    }
    .boxed()
}

fn unreachable(error: reqwest::Error) -> BackendError {
    BackendError::unavailable(format_args!(
        "the engine cannot be reached: {:#}",
        anyhow::Error::from(error)
    ))
}

fn newer(error: serde_json::Error) -> BackendError {
    BackendError::unavailable(format_args!(
        "the answer cannot be read ({error}); is the server newer?"
    ))
}

impl Backend for Remote {
    fn submit(&self, intent: Intent) -> Answer<Receipt> {
        let remote = self.clone();
        async move {
            let id = folder::new_token().map_err(BackendError::unavailable)?;
            let attempt = || fetch(remote.post("commands").header(COMMAND_ID, &id).json(&intent));
            // The id makes this safe: a command that did arrive is answered, not decided again.
            match attempt().await {
                Err(BackendError::Unavailable(_)) => attempt().await,
                answer => answer,
            }
        }
        .boxed()
    }

    fn follow(&self) -> BoxStream<'static, Update> {
        let (sender, mut updates) = mpsc::channel(8);
        tokio::spawn(self.clone().keep_following(sender));
        futures::stream::poll_fn(move |context| updates.poll_recv(context)).boxed()
    }

    fn incidents(&self) -> Answer<Vec<Summary>> {
        fetch(self.get("incidents"))
    }

    fn records(&self, incident: IncidentId) -> Answer<Vec<Record>> {
        fetch(self.get(&format!("incidents/{incident}/events")))
    }

    fn attachment(&self, incident: IncidentId, seq: u64) -> Answer<Option<Attachment>> {
        fetch(self.get(&format!("incidents/{incident}/events/{seq}/attachment")))
    }

    fn check(&self, incident: IncidentId, Call { tool, args }: Call) -> Answer<Allowance> {
        fetch(
            self.post(&format!("incidents/{incident}/check"))
                .json(&json!({ "tool": tool, "args": args })),
        )
    }

    fn tools(&self) -> Answer<Vec<ToolDefinition>> {
        fetch(self.get("tools"))
    }

    fn prompt(&self, incident: IncidentId) -> Answer<SafeText> {
        fetch(self.get(&format!("incidents/{incident}/prompt")))
    }
}
