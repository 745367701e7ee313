//! Traces: spans read from any of the usual formats, built into trees and reduced to conclusions.
//!
//! `read` gives a flat list of `Span`s. Those of one id become a `Trace`, a tree of `SpanNode`s on
//! one clock, and that is judged as a `TracedRequest`. A `TraceSummary` takes the requests that a
//! `Focus` selects, groups them by error and by what they wait on, and keeps a `TraceView` of a
//! typical one for each group. Spans hold raw text. Only views and summaries have passed the
//! `Cleaner`, so only they are stored or shown.

mod attribute;
mod clean;
pub mod code;
mod culprit;
mod describe;
mod errors;
mod id;
mod latency;
mod layout;
mod link;
mod prune;
mod read;
mod repeat;
mod request;
mod settings;
mod span;
mod summary;
mod timing;
mod tree;
mod view;

#[cfg(test)]
pub mod sample;
#[cfg(test)]
mod tests;

pub use attribute::{Attribute, AttributeRole};
pub use clean::Cleaner;
pub use errors::ErrorGroup;
pub use id::{SpanId, TraceId};
pub use read::{ReadError, Spans, TraceSample, looks_like_traces, read, read_protobuf, to_zipkin};
pub use settings::TraceSettings;
pub use span::{Signature, Span, SpanKind};
pub use summary::{Focus, TraceSummary};
pub use tree::{SpanNode, Trace};
pub use view::{Overview, SpanRow, TraceView};
