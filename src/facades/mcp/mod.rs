//! Both ends of the Model Context Protocol, and what guardian adds to it.

pub mod client;
pub mod server;
pub mod wire;
