//! Talks to one of guardian's MCP servers line by line, as any client would.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct McpClient {
    child: Child,
    answers: BufReader<ChildStdout>,
    last_id: u64,
}

impl McpClient {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self { child, answers, last_id: 0 };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"},
        });
        client.ask("initialize", hello).unwrap();
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    /// The result, or the error's message.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.last_id += 1;
        self.send(
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let answer: Value = serde_json::from_str(&line).unwrap();
        answer.get("result").cloned().ok_or_else(|| text(&answer["error"]["message"]))
    }

    /// The tool's text, as an error if it says that it failed.
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<String, String> {
        self.call_as_reviewed(tool, arguments, &Value::Null)
    }

    pub fn call_as_reviewed(
        &mut self,
        tool: &str,
        arguments: &Value,
        review: &Value,
    ) -> Result<String, String> {
        let mut params = json!({"name": tool, "arguments": arguments});
        if let Some(precondition) = review.get("precondition") {
            params["_meta"]["guardian/precondition"] = precondition.clone();
        }
        let result = self.ask("tools/call", params)?;
        let said = text(&result["content"][0]["text"]);
        if result["isError"] == true { Err(said) } else { Ok(said) }
    }

    pub fn review(&mut self, tool: &str, arguments: &Value) -> Result<Value, String> {
        let query = [("tool", tool), ("arguments", &arguments.to_string())];
        let uri = url::Url::parse_with_params("guardian://review", query).unwrap();
        let result = self.ask("resources/read", json!({"uri": uri}))?;
        Ok(serde_json::from_str(&text(&result["contents"][0]["text"])).unwrap())
    }

    fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
