//! How a tool's result reads as text.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::io::excerpt;

const MAX_RESULT_BYTES: usize = 256 * 1024;

/// The result as text, which says what was left out.
pub fn text_of(result: &CallToolResult) -> String {
    let parts: Vec<&str> = result.content.iter().map(text_of_block).collect();
    capped(match &result.structured_content {
        Some(structured) if parts.is_empty() => structured.to_string(),
        _ => parts.join("\n"),
    })
}

fn text_of_block(block: &ContentBlock) -> &str {
    match block {
        ContentBlock::Text(content) => &content.text,
        ContentBlock::ResourceLink(link) => &link.uri,
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a file, not shown]",
        },
        _ => "[an image or sound, not shown]",
    }
}

fn capped(text: String) -> String {
    if text.len() <= MAX_RESULT_BYTES {
        return text;
    }
    excerpt(&text[..text.floor_char_boundary(MAX_RESULT_BYTES)], text.len())
}
