//! Makes an approved call, once, and claims no more about its outcome than is certain.

use std::time::Duration;

use jiff::Timestamp;
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ErrorCode, JsonObject};
use tokio::time::timeout;

use super::Servers;
use super::link::ServerLink;
use super::result::text_of;
use super::session::{HttpError, McpPeer, describe};
use crate::gate::Permit;
use crate::incident::Outcome;
use crate::mcp::wire;

/// With these, a server turns a request away before any tool runs.
const REFUSALS: [ErrorCode; 7] = [
    ErrorCode::PARSE_ERROR,
    ErrorCode::INVALID_REQUEST,
    ErrorCode::METHOD_NOT_FOUND,
    ErrorCode::INVALID_PARAMS,
    ErrorCode::HEADER_MISMATCH,
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
    ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
];

#[derive(Clone)]
pub struct Executor(pub(super) Servers);

impl Executor {
    /// The text is the tool's answer, not yet redacted, or why there is none.
    pub async fn execute(&self, permit: Permit) -> (Outcome, String) {
        let (link, peer, request) = match self.prepare(&permit).await {
            Ok(prepared) => prepared,
            Err(reason) => return (Outcome::Failed, format!("not sent: {reason}")),
        };
        match timeout(time_left(&permit), link.call(&peer, request)).await {
            Ok(Ok(response)) => judge(link, response),
            Ok(Err(error)) if was_refused(&error) => (Outcome::Failed, describe(&error)),
            Ok(Err(error)) => unknown(&describe(&error)),
            Err(_) => unknown("no answer came before the rule's timeout"),
        }
    }

    async fn prepare(
        &self,
        permit: &Permit,
    ) -> Result<(&ServerLink, McpPeer, CallToolRequestParams), String> {
        let call = permit.call();
        let (link, name) = self.0.route(&call.tool)?;
        let peer = timeout(time_left(permit), link.peer()).await.ok();
        let peer = peer.filter(|_| !time_left(permit).is_zero()).ok_or("its time ran out")??;
        let mut meta = JsonObject::from_iter([(wire::ATTEMPT.into(), permit.attempt().into())]);
        meta.extend(permit.precondition().map(|state| (wire::PRECONDITION.into(), state.clone())));
        let mut request =
            CallToolRequestParams::new(name.to_owned()).with_arguments(call.args.clone());
        request.meta = Some(meta.into());
        Ok((link, peer, request))
    }
}

fn time_left(permit: &Permit) -> Duration {
    permit.deadline().duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

fn judge(link: &ServerLink, response: CallToolResponse) -> (Outcome, String) {
    let CallToolResponse::Complete(result) = response else {
        return unknown("the server asked for more input or time, and gave no result");
    };
    let text = text_of(&result);
    if result.meta.as_ref().is_some_and(|meta| meta.contains_key(wire::UNCERTAIN)) {
        unknown(&text)
    } else if link.reports_failure(&result, &text) {
        (Outcome::Failed, text)
    } else {
        (Outcome::Succeeded, text)
    }
}

fn unknown(reason: &str) -> (Outcome, String) {
    (Outcome::Unknown, format!("{reason}; the call may or may not have taken effect"))
}

fn was_refused(error: &ServiceError) -> bool {
    match error {
        ServiceError::McpError(error) => REFUSALS.contains(&error.code),
        ServiceError::TransportSend(error) => match error.error.downcast_ref::<HttpError>() {
            Some(HttpError::Client(error)) => error.is_connect(),
            Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => true,
            _ => false,
        },
        _ => false,
    }
}
