mod facts;
mod formats;
pub mod story;
