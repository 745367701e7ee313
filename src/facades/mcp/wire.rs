//! What guardian's client and its own servers add to the protocol.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use crate::Arguments;

/// The experimental capability of a server that offers reviews.
pub const REVIEW_CAPABILITY: &str = "guardian/review";
/// In a call's `_meta`: the state that the approver saw.
pub const PRECONDITION: &str = "guardian/precondition";
/// In a call's `_meta`: an idempotency key.
pub const ATTEMPT: &str = "guardian/attempt";
/// In an error result's `_meta`: the server cannot tell whether the change was made.
pub const UNCERTAIN: &str = "guardian/uncertain";

const REVIEW_URI: &str = "guardian://review?";

/// What a server says of a call before it is made.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Preview {
    pub precondition: Option<Value>,
    pub diff: Option<String>,
    pub warnings: Vec<String>,
    pub undo: Option<Reversal>,
}

/// A call on the same server that would put things back.
#[derive(Debug, Serialize, Deserialize)]
pub struct Reversal {
    pub tool: String,
    pub arguments: Value,
}

/// A review is a resource, so that asking for one is a read by protocol and calls no tool.
pub fn review_uri(tool: &str, arguments: &Arguments) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("tool", tool);
    query.append_pair("arguments", &Value::from(arguments.clone()).to_string());
    format!("{REVIEW_URI}{}", query.finish())
}

pub fn parse_review_uri(uri: &str) -> Option<(String, Arguments)> {
    let query = form_urlencoded::parse(uri.strip_prefix(REVIEW_URI)?.as_bytes());
    let member = |name: &str| query.into_iter().find(|(key, _)| key == name).map(|(_, text)| text);
    Some((member("tool")?.into_owned(), serde_json::from_str(&member("arguments")?).ok()?))
}
