//! Traces: spans read from any of the usual formats, built into trees and reduced to conclusions.

mod attribute;
mod id;
mod read;
mod span;

pub use attribute::{Attribute, Role};
pub use id::{SpanId, TraceId};
pub use read::{ReadError, Spans, looks_like_traces, read};
pub use span::{Kind, Span};
