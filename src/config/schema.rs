//! The settings file as a JSON Schema, for editors. It follows the settings types by itself.

use schemars::Schema;
use schemars::generate::SchemaSettings;

use super::Config;

/// In draft 7, which the editors' TOML plug-ins read.
pub fn schema() -> Schema {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<Config>();
    schema.insert("title".into(), "guardian.toml".into());
    schema
}
