//! The pure core.

mod reading;

pub use reading::{Reading, Sample, Signal, Traffic};
