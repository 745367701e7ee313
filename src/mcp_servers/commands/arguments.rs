//! A command's arguments: their schema, and how values take their places without becoming options.

use serde_json::{Map, Value, json};

use crate::config::CommandSettings;
use crate::incident::Arguments;
use crate::json_schema::{Formats, Validator};
use crate::text::{is_hidden, template};

/// No program splits this, expands it or takes it for an option, a glob or a path upward.
const PLAIN_TEXT: &str = r"^[A-Za-z0-9_]+([.:@/+_-]{1,2}[A-Za-z0-9_]+)*$";
/// With one of these, the config has said itself what a text may hold.
const LIMITS_ON_TEXT: [&str; 6] = ["pattern", "enum", "const", "format", "anyOf", "oneOf"];
/// Programs read these as an option, or as a file of further arguments.
const OPTION_MARKS: [char; 3] = ['-', '+', '@'];

/// The tool's input schema. `choices` gives the values that were listed for an argument.
pub fn schema(
    command: &CommandSettings,
    choices: impl Fn(&str) -> Option<Vec<String>>,
) -> Map<String, Value> {
    let mut properties = Map::new();
    for (name, constraint) in &command.args {
        let mut schema = json!(constraint);
        let is_limited = LIMITS_ON_TEXT.iter().any(|keyword| schema.get(keyword).is_some());
        if !is_limited && schema.get("type").is_none_or(|kind| kind == "string") {
            schema["type"] = "string".into();
            schema["pattern"] = PLAIN_TEXT.into();
        }
        if let Some(mut listed) = choices(name) {
            let validator = Validator::new(&schema, Formats::ByDraft);
            listed.retain(|value| {
                validator
                    .as_ref()
                    .is_ok_and(|validator| validator.check(&value.as_str().into()).is_ok())
            });
            schema["enum"] = listed.into();
        }
        properties.insert(name.clone(), schema);
    }
    let required = Vec::from_iter(command.args.keys());
    let members = [
        ("type", "object".into()),
        ("properties", properties.into()),
        ("required", json!(required)),
        ("additionalProperties", false.into()),
    ];
    members.into_iter().map(|(keyword, value)| (keyword.to_owned(), value)).collect()
}

pub fn check(schema: &Map<String, Value>, arguments: &Arguments) -> Result<(), String> {
    let validator = Validator::new(&schema.clone().into(), Formats::Checked)?;
    validator.check(&arguments.clone().into()).map_err(|violation| violation.to_string())?;
    arguments.iter().try_for_each(|(name, value)| match value {
        Value::String(text) if text.is_empty() => Err(format!("{name} is empty")),
        Value::String(text) if text.contains(|c: char| c.is_control() || is_hidden(c)) => {
            Err(format!("{name} holds a control or invisible character; remove it"))
        }
        Value::String(text) if text.split('/').any(|part| part == "..") => {
            Err(format!("{name} holds .., which could leave a folder"))
        }
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(()),
        _ => Err(format!("{name} must be text, a number, true or false")),
    })
}

/// Each word stays one word, and is an option only if the config wrote it as one.
pub fn fill(words: &[String], arguments: &Arguments) -> Result<Vec<String>, String> {
    let values = Value::from(arguments.clone());
    let fill = |word: &String| {
        let filled = template::fill_text(word, &values).map_err(|missing| missing.to_string())?;
        let became_option =
            filled.trim_start().starts_with(OPTION_MARKS) && !word.starts_with(OPTION_MARKS);
        match became_option {
            true => Err(format!("{filled:?} would be read as an option, so nothing was run")),
            false => Ok(filled),
        }
    };
    words.iter().map(fill).collect()
}
