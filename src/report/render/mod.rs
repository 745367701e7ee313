//! Writes a document in a format. Every text in it is taken for hostile.

mod markdown;
mod plot;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, context};

pub use self::markdown::markdown;
use super::document::Document;

/// The page has no script, and its policy lets it load nothing.
pub fn html(document: &Document) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates
        .set_syntax(SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build()?);
    templates.add_template("page.css", include_str!("page.css"))?;
    // The name's extension turns escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.get_template("page.html")?.render(context! { document => Serde(document) })
}
