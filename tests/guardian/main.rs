//! Tests that drive the built binary as a user does. They share one test binary to link once.
#![cfg(test)]

mod demo;
mod diagnose;
mod mcp_servers;
mod metrics;
mod service;
mod support;
mod traces;
mod usage;
