//! One request to one model, in whichever dialect its server speaks.

mod failure;
mod gemini;
mod model;
mod openai;
mod stream;
mod vertex;

use reqwest::RequestBuilder;
use reqwest::header::HeaderValue;
use serde::{Serialize, Serializer};
use serde_json::Value;
use url::Url;

pub use failure::{ModelFailure, Recourse};
pub use model::Model;

use super::settings::{ModelSettings, ProviderKind};
use crate::incident::{Arguments, ToolDefinition};
use crate::text::Period;

/// One vendor's API: where a request goes, how it is written, and how its reply is read.
pub trait Provider: Sync {
    fn defaults(&self) -> &'static ProviderDefaults;

    /// Checks the settings that only this provider gives a meaning to.
    fn validate(&self, settings: &ModelSettings) -> Result<(), String>;

    fn url(&self, settings: &ModelSettings) -> Result<Url, url::ParseError>;

    fn context_tokens(&self, _: &ModelSettings) -> usize {
        self.defaults().context_tokens
    }

    fn authorise(&self, _: &ModelSettings, post: RequestBuilder, key: &str) -> RequestBuilder {
        post.bearer_auth(key)
    }

    fn body(&self, settings: &ModelSettings, request: &ModelRequest, quirks: Quirks) -> Value;

    /// What to try next, after the server has refused a request with these words.
    fn adapt(&self, quirks: Quirks, request: &ModelRequest, _refusal: &str) -> Option<Quirks> {
        quirks.without_tools(request)
    }

    /// Adds one chunk of the stream to the reply.
    fn absorb(&self, reply: &mut ModelReply, chunk: &Value);

    /// Completes the reply after its last chunk.
    fn finish(&self, _: &mut ModelReply) {}
}

/// What holds for a provider's models unless the config says otherwise.
pub struct ProviderDefaults {
    pub title: &'static str,
    pub context_tokens: usize,
    pub timeout: Period,
    /// A prefix that people copy along with a model's id.
    pub name_prefix: &'static str,
    /// The environment variable with the vendor's key. It is never offered to another provider.
    pub key_env: Option<&'static str>,
    /// The keyring account of that key. With `None`, each server has an account of its own.
    pub key_account: Option<&'static str>,
    /// False where the server turns the response schema into a grammar, which takes no context.
    pub schema_takes_context: bool,
    /// Whether Google's application default credentials stand in for a key.
    pub takes_google_login: bool,
}

/// `provider = "none"` sends nothing, but `guardian auth` still stores Gemini's key for later.
pub fn of(settings: &ModelSettings) -> &'static dyn Provider {
    match settings.kind() {
        ProviderKind::OpenaiCompatible => &openai::OpenAi,
        _ if settings.base_url().contains(vertex::MARK) => &vertex::Vertex,
        ProviderKind::Gemini | ProviderKind::None => &gemini::Gemini,
    }
}

/// What a server's refusals have shown of it. No setting could know, and servers disagree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quirks {
    pub wants_max_completion_tokens: bool,
    pub takes_tools_only_without_reasoning: bool,
    pub refuses_tools: bool,
}

impl Quirks {
    fn without_tools(self, request: &ModelRequest) -> Option<Self> {
        (!self.functions(request).is_empty()).then_some(Self { refuses_tools: true, ..self })
    }

    fn functions(self, request: &ModelRequest) -> &[ToolDefinition] {
        if self.refuses_tools { &[] } else { &request.functions }
    }
}

#[derive(Clone, Default)]
pub struct ModelRequest {
    pub system: String,
    pub prompt: String,
    pub rounds: Vec<Turn>,
    /// What the model may call.
    pub functions: Vec<ToolDefinition>,
    /// What the answer must look like.
    pub schema: Option<Value>,
    pub output_tokens: usize,
}

/// A turn of the model with guardian's response. It is kept or dropped whole, so that no call is
/// ever sent without its result.
#[derive(Clone, Default)]
pub struct Turn {
    pub turn: Option<Value>,
    pub results: Vec<(FunctionCall, String)>,
    pub instruction: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct FunctionCall {
    pub id: Option<String>,
    pub name: String,
    /// `None` when they were not a JSON object.
    pub arguments: Option<Arguments>,
}

/// What has come of a reply so far.
#[derive(Debug, Default)]
pub struct ModelReply {
    pub text: String,
    pub calls: Vec<FunctionCall>,
    /// The turn as the server wants it back, thought signatures included.
    pub turn: Value,
    pub ending: Option<Ending>,
    /// The model that answered.
    pub model: Option<String>,
    /// When that model will be withdrawn.
    pub retires: Option<String>,
    /// Input and output tokens, where the server counts them.
    pub usage: Option<(usize, usize)>,
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Complete,
    OutOfTokens,
    /// With the server's reason.
    Stopped(String),
    /// The model stumbled, as it may not on another try.
    Garbled(String),
}

/// Serialises JSON with each schema's properties in the order of its `required`. A model writes
/// them in that order, and should reason before it concludes.
struct InOrder<'a>(&'a Value, Option<&'a Vec<Value>>);

impl Serialize for InOrder<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(|v| InOrder(v, None))),
            Value::Object(members) => {
                let mut sorted: Vec<_> = members.iter().collect();
                sorted.sort_by_key(|(name, _)| self.1?.iter().position(|listed| listed == *name));
                let required = members.get("required").and_then(Value::as_array);
                serializer.collect_map(sorted.into_iter().map(|(name, value)| {
                    (name, InOrder(value, required.filter(|_| name == "properties")))
                }))
            }
            other => other.serialize(serializer),
        }
    }
}

/// More than the usual tokenizers count. Logs are rich in digits and signs, which cost the most.
pub fn estimate_tokens(text: &str) -> usize {
    let tenths = text.bytes().map(|byte| match byte {
        b' ' => 2,
        b'a'..=b'z' => 3,
        b'A'..=b'Z' | 0x80.. => 7,
        _ => 10,
    });
    tenths.sum::<usize>().div_ceil(10)
}

/// Adds a header that holds a key, which must stay out of any log.
fn with_key(post: RequestBuilder, header: &'static str, key: &str) -> RequestBuilder {
    let Ok(mut value) = HeaderValue::from_str(key) else { return post.bearer_auth(key) };
    value.set_sensitive(true);
    post.header(header, value)
}

fn count(number: &Value) -> usize {
    number.as_u64().map_or(0, |number| number.min(u32::MAX.into()) as usize)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Far more than a round serves. A reply with more comes from a model that is stuck in a loop.
const MAX_CALLS: usize = 100;

impl ModelReply {
    /// While an OpenAI reply streams, its calls gather in `turn`.
    fn call_count(&self) -> usize {
        let gathering = self.turn.as_array().into_iter().flatten();
        self.calls.len() + gathering.filter(|part| part.get("function").is_some()).count()
    }
}
