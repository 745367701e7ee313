//! The stores that are asked over the network, a file for each.

/// A store's `Settings`: the keys that all share, then its own. serde's `flatten` would lose the
/// error for an unknown key.
macro_rules! store_settings {
    ($($own:tt)*) => {
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct Settings {
            name: Option<String>,
            url: crate::sources::http::Address,
            #[serde(default)]
            auth: crate::sources::http::Auth,
            timeout: Option<crate::text::Period>,
            /// The most lines of one search, or traces of one gathering.
            limit: Option<std::num::NonZeroUsize>,
            $($own)*
        }
    };
}

mod deadline;
pub mod elasticsearch;
pub mod jaeger;
mod lines;
pub mod loki;
pub mod prometheus;
mod quoting;
mod sample;
mod settled;
#[cfg(test)]
mod stores_tests;
pub mod tempo;
