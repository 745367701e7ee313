//! The JSON Schema that a rule puts on one argument.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::json_schema::{Formats, Validator};

/// Each keyword that a rule may use, and the type that it implies.
const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("type", None),
    ("enum", None),
    ("const", None),
    ("anyOf", None),
    ("oneOf", None),
    ("allOf", None),
    ("not", None),
    ("title", None),
    ("description", None),
    ("minimum", Some("number")),
    ("maximum", Some("number")),
    ("exclusiveMinimum", Some("number")),
    ("exclusiveMaximum", Some("number")),
    ("multipleOf", Some("number")),
    ("pattern", Some("string")),
    ("format", Some("string")),
    ("minLength", Some("string")),
    ("maxLength", Some("string")),
    ("items", Some("array")),
    ("prefixItems", Some("array")),
    ("contains", Some("array")),
    ("minItems", Some("array")),
    ("maxItems", Some("array")),
    ("uniqueItems", Some("array")),
    ("properties", Some("object")),
    ("patternProperties", Some("object")),
    ("propertyNames", Some("object")),
    ("additionalProperties", Some("object")),
    ("required", Some("object")),
    ("minProperties", Some("object")),
    ("maxProperties", Some("object")),
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(with = "Value")]
pub struct Constraint {
    schema: Value,
    validator: Arc<Validator>,
}

impl TryFrom<Value> for Constraint {
    type Error = String;

    fn try_from(mut schema: Value) -> Result<Self, String> {
        if !schema.is_object() {
            return Err(format!(
                "{schema} is not a JSON Schema; write {{ const = {schema} }}, or {{}} for any value"
            ));
        }
        tighten(&mut schema)?;
        let validator = Validator::new(&schema, Formats::Strict)
            .map_err(|error| format!("this is not a valid schema: {error}"))?;
        Ok(Self { schema, validator: Arc::new(validator) })
    }
}

impl serde::Serialize for Constraint {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.schema.serialize(serializer)
    }
}

impl Constraint {
    pub fn allows_anything(&self) -> bool {
        self.schema.as_object().is_some_and(|keywords| keywords.is_empty())
    }

    pub fn check(&self, value: &Value) -> Result<(), String> {
        self.validator.check(value).map_err(|violation| violation.reason)
    }
}

/// JSON Schema ignores a misspelt keyword, and a bound on a value of another type. A rule must not.
fn tighten(schema: &mut Value) -> Result<(), String> {
    let Value::Object(keywords) = schema else { return Ok(()) };
    let mut implied = None;
    for (keyword, value) in keywords.iter_mut() {
        let Some((_, kind)) = KEYWORDS.iter().find(|(known, _)| known == keyword) else {
            let known: Vec<_> = KEYWORDS.iter().map(|(known, _)| format!("`{known}`")).collect();
            // Worded as serde words it, so that the config loader suggests the nearest.
            return Err(format!("unknown field `{keyword}`, expected one of {}", known.join(", ")));
        };
        implied = implied.or(*kind);
        match (keyword.as_str(), value) {
            ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(schemas)) => {
                schemas.iter_mut().try_for_each(tighten)?;
            }
            ("properties" | "patternProperties", Value::Object(schemas)) => {
                schemas.values_mut().try_for_each(tighten)?;
            }
            ("items" | "contains" | "additionalProperties" | "propertyNames" | "not", inner) => {
                tighten(inner)?;
                // `not = { pattern = … }` is about text, so a list must not slip past it.
                let negated = KEYWORDS.iter().filter(|(name, _)| inner.get(name).is_some());
                let negated = negated.filter(|_| keyword == "not").find_map(|(_, kind)| *kind);
                implied = implied.or(negated);
            }
            _ => {}
        }
    }
    if let Some(kind) = implied {
        keywords.entry("type").or_insert(kind.into());
    }
    Ok(())
}
