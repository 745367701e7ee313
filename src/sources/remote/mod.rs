//! The stores that are asked over the network, a file for each.

mod deadline;
pub mod elasticsearch;
pub mod jaeger;
mod lines;
pub mod loki;
pub mod prometheus;
mod quoting;
mod sample;
#[cfg(test)]
mod stores_tests;
pub mod tempo;
