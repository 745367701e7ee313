//! Fetches what a decision about a call needs from outside. It only reads, and only for calls that a
//! rule allows.

use std::time::Duration;

use serde_json::{Map, Value};

use super::Engine;
use crate::backend::BackendError;
use crate::incident::{Call, Incident, Review};
use crate::policy::{CallTemplate, Precondition, Rule, Scope, Undo};
use crate::text::{SafeText, digest, template};
use crate::workflow::Inspection;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PRECONDITION_BYTES: usize = 1024;
const MAX_DIFF_BYTES: usize = 6 * 1024;

impl Engine {
    pub(super) async fn inspect(
        &self,
        incident: &Incident,
        call: Call,
    ) -> Result<Inspection, BackendError> {
        let log_lines = self.log_lines(incident).await?;
        let scope = Scope { incident, log_lines: &log_lines };
        let tool = match self.policy.rule_for(&call, scope) {
            Ok(_) => self.servers.definition(&call.tool).await,
            Err(reason) => Err(reason.into()),
        };
        let review = match self.policy.check(&call, scope, tool.as_ref()) {
            Ok((rule, _)) => self.review(rule, &call).await.map(|review| self.storable(review)),
            Err(reason) => Err(tool.clone().err().unwrap_or_else(|| reason.into())),
        };
        Ok(Inspection { call, tool, review, log_lines })
    }

    /// What `when.log` and `unless.log` are matched against.
    pub(super) async fn log_lines(
        &self,
        incident: &Incident,
    ) -> Result<Vec<SafeText>, BackendError> {
        let mut lines = Vec::new();
        if self.policy.rules.iter().any(|rule| rule.when.log.is_some() || rule.unless.log.is_some())
        {
            for slot in incident.evidence.iter().filter(|slot| Scope::reads(incident, slot)) {
                lines.extend(
                    self.evidence(incident.id, slot).await?.into_iter().flat_map(Scope::lines_of),
                );
            }
        }
        Ok(lines)
    }

    async fn review(&self, rule: &Rule, call: &Call) -> Result<Review, SafeText> {
        let mut review = self.servers.reader().review(call).await?.unwrap_or_default();
        if let Some(precondition) = &rule.precondition {
            let state = self.precondition(precondition, call).await?;
            review.precondition = Some(match review.precondition {
                // The server gets its own part back with the call, and must find it unchanged.
                Some(Value::Object(mut own)) => {
                    own.insert("read".into(), state);
                    own.into()
                }
                _ => state,
            });
        }
        if let Some(undo) = &rule.undo {
            let restore = self.undo(undo, call).await;
            let problem =
                restore.as_ref().err().map(|why| format!("It cannot be undone: {why}").into());
            review.warnings.extend(problem);
            review.undo = restore.ok();
            review.diff = review.diff.or_else(|| text_change(undo, review.undo.as_ref()?, call));
        }
        Ok(review)
    }

    async fn precondition(
        &self,
        precondition: &Precondition,
        call: &Call,
    ) -> Result<Value, SafeText> {
        let state = json_or_text(&self.read_state(&precondition.read, call).await?);
        if precondition.fields.is_empty() {
            return Ok(state);
        }
        let field = |path: &String| Ok((path.clone(), template::lookup(&state, path)?.clone()));
        let fields: Result<Map<_, _>, template::Missing> =
            precondition.fields.iter().map(field).collect();
        fields
            .map(Value::from)
            .map_err(|missing| format!("{missing} in what {} gave", precondition.read.tool).into())
    }

    async fn undo(&self, undo: &Undo, call: &Call) -> Result<Call, SafeText> {
        let mut values = call.args.clone();
        if let Some(read) = &undo.read {
            let text = self.read_state(read, call).await?;
            values.insert("before".into(), json_or_text(&text));
            values.insert("before_text".into(), text.into());
        }
        undo.restore.fill(&values.into()).map_err(|missing| missing.to_string().into())
    }

    async fn read_state(&self, read: &CallTemplate, call: &Call) -> Result<String, SafeText> {
        let read = read.fill(&call.args.clone().into()).map_err(|missing| missing.to_string())?;
        self.servers.reader().read(&read, READ_TIMEOUT).await
    }

    /// Redacts and bounds a review without hiding any change in its precondition.
    fn storable(&self, mut review: Review) -> Review {
        let redactor = &self.policy.redactor;
        let clean =
            |text: &SafeText, bytes| SafeText::from(redactor.redact(text).as_ref()).cut(bytes);
        review.precondition = review.precondition.map(|state| {
            let mut redacted = state.clone();
            redactor.redact_json(&mut redacted);
            let text = state.to_string();
            match redacted == state && text.len() <= MAX_PRECONDITION_BYTES {
                true => state,
                false => format!("a state with the digest {}", digest([text])).into(),
            }
        });
        if let Some(Err(why)) = review.undo.as_ref().map(|undo| self.policy.check_text(undo)) {
            review.undo = None;
            review.warnings.push(format!("It cannot be undone: {why}").into());
        }
        if review.diff.as_ref().is_some_and(|diff| diff.len() > MAX_DIFF_BYTES) {
            review.warnings.push("The dry run is too long to show whole.".into());
        }
        review.diff = review.diff.map(|diff| clean(&diff, MAX_DIFF_BYTES));
        review.warnings =
            review.warnings.iter().take(8).map(|warning| clean(warning, 400)).collect();
        review
    }
}

/// Where the undo would put a whole text back, the call replaces that text with its own.
fn text_change(undo: &Undo, restore: &Call, call: &Call) -> Option<SafeText> {
    let (name, _) = undo.restore.args.iter().find(|(_, template)| *template == "{before_text}")?;
    let (before, after) = (restore.args.get(name)?.as_str()?, call.args.get(name)?.as_str()?);
    let diff = crate::diff::unified(before, after);
    Some(if diff.is_empty() { "nothing changes".into() } else { diff.into() })
}

fn json_or_text(result: &str) -> Value {
    serde_json::from_str(result).unwrap_or_else(|_| result.into())
}
