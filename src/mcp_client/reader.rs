//! What guardian asks of a server without a person's approval.

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ReadResourceRequestParams, ResourceContents,
};

use super::Servers;
use super::result::text_of;
use super::session::{McpPeer, describe};
use crate::incident::{Call, Review};
use crate::mcp::wire::{self, Preview};
use crate::sql;
use crate::text::SafeText;

const REVIEW_TIMEOUT: Duration = Duration::from_secs(20);

/// Its answers and errors are outside text, not yet redacted.
#[derive(Clone, Default)]
pub struct Reader(pub(super) Servers);

impl Reader {
    pub async fn read(&self, call: &Call, timeout: Duration) -> Result<String, SafeText> {
        let tool = &call.tool;
        let (link, name) = self.0.route(tool)?;
        if !link.settings.reads.contains(tool.as_str()) {
            return Err(format!("the config does not name {tool} as a read").into());
        }
        for statement in link.settings.sql_arguments.iter().filter_map(|name| call.args.get(name)) {
            sql::check_pure_read(statement.as_str().unwrap_or_default())
                .map_err(|reason| format!("{tool} was refused as a read: {reason}"))?;
        }
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(call.args.clone());
        let exchange = async {
            let answer = link.call(&link.peer().await?, request).await;
            answer.map_err(|error| format!("{tool} failed: {}", describe(&error)))
        };
        let answer = tokio::time::timeout(timeout, exchange).await;
        let answer = answer.map_err(|_| format!("{tool} did not answer within {timeout:?}"))??;
        let CallToolResponse::Complete(result) = answer else {
            return Err(format!("{tool} asked for more input or time, and gave no result").into());
        };
        let text = text_of(&result);
        match link.reports_failure(&result, &text) {
            true => Err(format!("{tool} failed: {text}").into()),
            false => Ok(text),
        }
    }

    /// What the call would do, from a server that offers reviews. No tool is called.
    pub async fn review(&self, call: &Call) -> Result<Option<Review>, SafeText> {
        let (link, name) = self.0.route(&call.tool)?;
        let peer = link.peer().await?;
        if !offers_reviews(&peer) {
            return Ok(None);
        }
        let request = ReadResourceRequestParams::new(wire::review_uri(name, &call.args));
        let answer = tokio::time::timeout(REVIEW_TIMEOUT, peer.read_resource(request))
            .await
            .map_err(|_| format!("{} gave no review within {REVIEW_TIMEOUT:?}", link.name))?
            .map_err(|error| describe(&error))?;
        let preview = match answer.contents.first() {
            Some(ResourceContents::TextResourceContents { text, .. }) => {
                serde_json::from_str::<Preview>(text).ok()
            }
            _ => None,
        };
        let Preview { precondition, diff, warnings, undo } =
            preview.ok_or_else(|| format!("the review from {} cannot be read", link.name))?;
        Ok(Some(Review {
            precondition,
            diff: diff.map(SafeText::from),
            warnings: warnings.into_iter().map(SafeText::from).collect(),
            undo: undo.map(|undo| Call {
                tool: format!("{}.{}", link.name, undo.tool).into(),
                args: undo.arguments.as_object().cloned().unwrap_or_default(),
            }),
        }))
    }
}

fn offers_reviews(peer: &McpPeer) -> bool {
    peer.peer_info().is_some_and(|server| {
        let offered = server.capabilities.experimental.as_ref();
        offered.is_some_and(|offered| offered.contains_key(wire::REVIEW_CAPABILITY))
    })
}
