//! Folds logs of any format into patterns.

mod budget;
mod compactor;
mod filter;
mod level;
mod options;
mod summary;

pub use compactor::{LogCompactor, LogRecord, looks_like_log};
pub use filter::{Filter, FilterError};
pub use level::Level;
pub use options::{LogEntry, LogOptions};
pub use summary::{Change, LogCut, LogPattern, LogSummary, LogVariable, TimelineStep, ValueCount};
