//! Pure rules for text that comes from outside, and for writing figures that people read.

pub mod human;
mod pattern;
mod redact;
mod safe;
pub mod table;

pub use pattern::Pattern;
pub use redact::{REDACTED, RedactionSettings, Redactor};
pub use safe::{SafeText, is_hidden};
