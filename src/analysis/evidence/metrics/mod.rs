//! Metrics: series, what their names mean, and one flat table for a service.
//!
//! A store, `csv` or `json` gives `Series`. Each becomes a `Measure`: its name is read for a
//! `Meaning`, and its points are put in that meaning's unit. For a `TableRequest`, `combine` joins
//! the labelled parts of each metric, `compare` sets the result against its baseline, and that is a
//! `MetricRow` of the `MetricTable`. The `Standard` figures are those that every table has.

mod align;
mod buckets;
mod combine;
mod compare;
pub mod condition;
mod csv;
mod implied;
mod json;
mod meaning;
mod measure;
mod present;
mod series;
mod spans;
mod standard;
pub mod statistics;
mod status;
mod table;
mod tabulate;
mod title;

pub use combine::whole_services;
pub use csv::{CsvError, CsvOptions, DateOrder, is_csv, parse_time, read_file};
pub use json::is_json;
pub use meaning::{ALERT_ROW_PREFIX, Meaning, MetricKind, Unit};
pub use measure::Measure;
pub use series::{Labels, Point, Series, merge};
pub use spans::{from_spans, with_spans};
pub use standard::Standard;
pub use table::{BreakdownRow, Comparison, Figure, Jump, MetricRow, MetricTable, Objective, Trend};
pub use tabulate::{Breakdown, LabelChoice, TableRequest};

#[cfg(test)]
mod tests;
