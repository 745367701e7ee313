//! Checks values against a JSON Schema.

use std::fmt;

use serde_json::Value;

/// What the `format` keyword does.
#[derive(Clone, Copy)]
pub enum Formats {
    /// Whatever the schema's draft says, which since 2019 is nothing.
    ByDraft,
    /// The known formats are checked.
    Checked,
    /// As `Checked`, and a format that is not known makes the schema invalid.
    Strict,
}

/// Boxed, so that callers compile nothing of the library's to drop it.
pub struct Validator(Box<Validate>);

type Validate = dyn Fn(&Value) -> Result<(), Violation> + Send + Sync;

/// Shown as `argument: reason`.
#[derive(Debug)]
pub struct Violation {
    /// A JSON pointer. Empty for the value as a whole.
    pointer: String,
    pub reason: String,
}

impl Validator {
    pub fn new(schema: &Value, formats: Formats) -> Result<Self, String> {
        let options = match formats {
            Formats::ByDraft => jsonschema::options(),
            Formats::Checked => jsonschema::options().should_validate_formats(true),
            Formats::Strict => jsonschema::options()
                .should_validate_formats(true)
                .should_ignore_unknown_formats(false),
        };
        let validator = options.build(schema).map_err(|error| error.to_string())?;
        Ok(Self(Box::new(move |value| {
            validator.validate(value).map_err(|error| Violation {
                pointer: error.instance_path().to_string(),
                reason: error.to_string(),
            })
        })))
    }

    pub fn check(&self, value: &Value) -> Result<(), Violation> {
        self.0(value)
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Validator")
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.strip_prefix('/') {
            Some(name) => write!(formatter, "{name}: {}", self.reason),
            None => formatter.write_str(&self.reason),
        }
    }
}
