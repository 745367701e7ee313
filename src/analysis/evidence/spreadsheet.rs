//! What the readers of logs, metrics and changes all know of tables that people save.

/// A title, a query or `sep=;` may stand above the header, which is among this many first lines.
pub const MAX_LINES_TO_HEADER: usize = 50;
/// In lower case, the likeliest first.
pub const TIME_HEADINGS: [&str; 8] =
    ["time", "timestamp", "datetime", "date/time", "date", "ts", "_time", "@timestamp"];
