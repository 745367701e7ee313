mod facts;
mod formats;
mod story;
