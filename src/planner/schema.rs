//! The JSON Schemas that replies must follow, in the subset that every provider takes: no
//! references, every property required, and no others allowed.

use serde_json::{Map, Value, json};

use super::OfferedTool;
use crate::incident::EvidenceId;

/// Gemini refuses a schema with too many states.
const MAX_ARGUMENT_SCHEMA_BYTES: usize = 4096;
/// Up to this many output tokens, a plan of full length would be cut off.
const TERSE_OUTPUT_TOKENS: usize = 1500;

const GEMINI_KEYWORDS: &str = "type format title description enum items minimum maximum anyOf oneOf \
    properties additionalProperties required";

pub struct PlanShape {
    pub citable: Vec<EvidenceId>,
    /// Whether the model may ask for a round of reads.
    pub may_ask_for_more: bool,
}

pub fn plan(offered: &[OfferedTool], shape: &PlanShape, output_tokens: usize) -> Value {
    let is_terse = output_tokens <= TERSE_OUTPUT_TOKENS;
    let max = |terse: usize, full: usize| if is_terse { terse } else { full };
    let sentence = text(max(120, 400));
    let id = match shape.citable.as_slice() {
        [] => text(8),
        ids => json!({ "type": "string", "enum": ids }),
    };
    let claim = object([("claim", sentence.clone()), ("citations", list(id, 3))]);
    let hypothesis = object([
        ("cause", sentence.clone()),
        ("service", text(60)),
        ("evidence_for", list(claim.clone(), max(2, 4))),
        ("evidence_against", list(claim, max(1, 2))),
        ("confidence", choice(["low", "medium", "high"])),
    ]);
    let mut tools: Vec<_> = offered.iter().map(|one| one.rule.tool.as_str()).collect();
    tools.dedup();
    let actions = match tools.is_empty() {
        true => list(text(1), 0),
        false => list(
            object([
                ("tool", choice(tools)),
                ("arguments", arguments(offered)),
                ("reason", sentence.clone()),
                ("expected_outcome", sentence.clone()),
                ("how_to_verify", sentence.clone()),
                ("depends_on", list(json!({ "type": "integer", "minimum": 1, "maximum": 5 }), 3)),
            ]),
            max(2, 5),
        ),
    };
    let members = [
        ("hypotheses", list(hypothesis, max(2, 3))),
        ("summary", text(max(200, 400))),
        ("look_at", list(sentence, max(2, 4))),
        ("actions", actions),
    ];
    let more = ("need_more_evidence", json!({ "type": "boolean" }));
    object(members.into_iter().chain(shape.may_ask_for_more.then_some(more)))
}

pub fn review() -> Value {
    object([("reason", text(400)), ("verdict", choice(["agree", "object"]))])
}

/// Leaves out the keywords that Gemini does not know, and the limits on nested lists, which
/// multiply its states. Replies are checked and cut locally in any case.
pub fn for_gemini(schema: &Value) -> Value {
    let Some(members) = schema.as_object() else { return schema.clone() };
    let known = members.iter().filter(|(keyword, value)| {
        GEMINI_KEYWORDS.split_whitespace().any(|known| known == *keyword)
            || (*keyword == "maxItems" && **value == 0)
    });
    let trimmed = known.map(|(keyword, value)| {
        let value = match (keyword.as_str(), value) {
            ("properties", Value::Object(all)) => {
                all.iter().map(|(name, schema)| (name.clone(), for_gemini(schema))).collect()
            }
            ("anyOf" | "oneOf", Value::Array(all)) => all.iter().map(for_gemini).collect(),
            ("items" | "additionalProperties", schema) => for_gemini(schema),
            _ => value.clone(),
        };
        (keyword.clone(), value)
    });
    trimmed.collect()
}

/// The arguments of any offered tool, or JSON in a string where no portable schema says them.
fn arguments(tools: &[OfferedTool]) -> Value {
    let of_tool = |offered: &OfferedTool| {
        let members = offered.arguments().map(|argument| {
            let schema = portable(&argument.schema)?;
            let or_null = || json!({ "anyOf": [schema, { "type": "null" }] });
            Some((argument.name, if argument.is_required { schema.clone() } else { or_null() }))
        });
        Some(object(members.collect::<Option<Vec<_>>>()?))
    };
    let shapes = tools.iter().map(of_tool).collect::<Option<Vec<_>>>().and_then(|mut shapes| {
        shapes.sort_by_cached_key(|shape| {
            (shape["required"].as_array().map(Vec::len), shape.to_string())
        });
        shapes.dedup();
        vary_first_members(&mut shapes)?;
        Some(json!({ "anyOf": shapes }))
    });
    shapes.filter(|schema| schema.to_string().len() <= MAX_ARGUMENT_SCHEMA_BYTES).unwrap_or_else(
        || json!({ "type": "string", "description": "The arguments, as a JSON object" }),
    )
}

/// OpenAI's strict mode has refused alternatives that begin with the same member.
fn vary_first_members(shapes: &mut [Value]) -> Option<()> {
    let mut taken = Vec::new();
    for names in shapes.iter_mut().filter_map(|shape| shape["required"].as_array_mut()) {
        if !names.is_empty() {
            let free = names.iter().position(|name| !taken.contains(name))?;
            names[..=free].rotate_right(1);
            taken.push(names[0].clone());
        }
    }
    Some(())
}

fn portable(schema: &Value) -> Option<Value> {
    let types =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let Some(kind) = types.iter().filter_map(Value::as_str).find(|kind| *kind != "null") else {
        let mut choices = schema["anyOf"].as_array()?.iter().filter(|one| one["type"] != "null");
        return portable(choices.next().filter(|_| choices.next().is_none())?);
    };
    let allowed = schema.get("const").map(|only| json!([only])).or(schema.get("enum").cloned());
    match (kind, allowed) {
        ("object", _) => None,
        ("array", _) => Some(json!({ "type": "array", "items": portable(&schema["items"])? })),
        ("string", Some(allowed)) => Some(json!({ "type": kind, "enum": allowed })),
        _ => Some(json!({ "type": kind })),
    }
}

fn object<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let (required, properties): (Vec<_>, Map<_, _>) =
        members.into_iter().map(|(name, schema)| (name, (name.to_owned(), schema))).unzip();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

fn list(items: Value, max: usize) -> Value {
    json!({ "type": "array", "items": items, "maxItems": max })
}

fn text(longest: usize) -> Value {
    json!({ "type": "string", "maxLength": longest })
}

fn choice<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    json!({ "type": "string", "enum": Vec::from_iter(names) })
}
