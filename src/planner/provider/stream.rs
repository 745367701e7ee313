//! Finds the JSON documents in a reply: server-sent events, and bare JSON between them, which is
//! how Gemini reports an error in mid-stream.

use serde_json::Value;

#[derive(Default)]
pub struct Documents {
    /// What came after the last line break.
    line: Vec<u8>,
    /// The lines of a document that is not complete yet.
    document: Vec<u8>,
}

impl Documents {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut found = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                found.extend(self.end_line());
            }
        }
        found.into_iter().flat_map(unwrap_list).collect()
    }

    fn end_line(&mut self) -> Option<Value> {
        let line = std::mem::take(&mut self.line);
        let data = line.strip_prefix(b"data:");
        let opens = |text: &[u8]| matches!(text.trim_ascii_start().first(), Some(b'{' | b'['));
        let text = data.unwrap_or(&line);
        if (self.document.is_empty() && !opens(text)) || text.trim_ascii() == b"[DONE]" {
            return None;
        }
        self.document.extend_from_slice(text);
        // An indented line of bare JSON ends no document, and trying each would take quadratic time.
        if data.is_none() && line.starts_with(b" ") {
            return None;
        }
        let document = serde_json::from_slice(&self.document).ok()?;
        self.document.clear();
        Some(document)
    }
}

fn unwrap_list(document: Value) -> Vec<Value> {
    match document {
        Value::Array(documents) => documents,
        document => vec![document],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn documents_are_found_however_the_bytes_are_split() {
        let stream = ": hello\r\nevent: x\ndata: {\"a\": \"é\"}\r\n\r\ndata:{\"b\":\ndata: 2}\n\n\
                      {\n  \"error\": {\n    \"code\": 503\n  }\n}\ndata: [DONE]\n";
        for size in 1..stream.len() {
            let mut documents = Documents::default();
            let found: Vec<_> =
                stream.as_bytes().chunks(size).flat_map(|bytes| documents.push(bytes)).collect();
            assert_eq!(
                found,
                [json!({"a": "é"}), json!({"b": 2}), json!({"error": {"code": 503}})]
            );
        }
    }
}
