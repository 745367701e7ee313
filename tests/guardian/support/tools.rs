//! An MCP server over HTTP that counts its calls and can be told to hang, which no real one can.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Sandbox, block_on};

const RULES: &str = r#"
[server]
listen = "127.0.0.1:0"

[model]
provider = "none"

[[allow]]
tool = "fleet.scale"
risk = "medium"
args.name = { pattern = "^[a-z0-9-]+$" }
args.replicas = { minimum = 1, maximum = 20 }
target = "{name}"
precondition.read = { tool = "fleet.state", args = { name = "{name}" } }
undo.read = { tool = "fleet.state", args = { name = "{name}" } }
undo.restore = { tool = "fleet.scale", args = { name = "{name}", replicas = "{before.replicas}" } }
"#;

#[derive(Clone)]
pub struct Fleet {
    pub url: String,
    /// The arguments of each `scale`, noted as it arrives.
    calls: Arc<Mutex<Vec<Value>>>,
    hangs: watch::Sender<bool>,
}

impl Fleet {
    /// Also writes the sandbox's config. `more` goes on from its one rule.
    pub fn start(sandbox: &Sandbox, more: &str) -> Self {
        let fleet = Self::listen();
        sandbox
            .write("guardian.toml", format!("[mcp.fleet]\nurl = '{}'\n{RULES}{more}", fleet.url));
        fleet
    }

    pub fn listen() -> Self {
        let listener = block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let fleet = Self { url, calls: Arc::default(), hangs: watch::Sender::new(false) };
        let served = fleet.clone();
        let handler = move |Json(message)| served.clone().answer(message);
        let router = axum::Router::new().route("/", axum::routing::post(handler));
        block_on(async { drop(tokio::spawn(axum::serve(listener, router).into_future())) });
        fleet
    }

    pub fn calls(&self) -> Vec<Value> {
        self.calls.lock().unwrap().clone()
    }

    /// While set, `scale` takes effect and holds back its answer.
    pub fn hang(&self, hangs: bool) {
        self.hangs.send_replace(hangs);
    }

    /// Takes effect as a call does, whoever makes it.
    pub fn scale(&self, arguments: Value) {
        self.calls.lock().unwrap().push(arguments);
    }

    async fn answer(self, message: Value) -> Result<Json<Value>, StatusCode> {
        let id = message.get("id").ok_or(StatusCode::ACCEPTED)?;
        let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
        let (key, value) = match message["method"].as_str().unwrap() {
            "initialize" => {
                let server = json!({"name": "fleet", "version": "1"});
                (
                    "result",
                    json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}),
                )
            }
            "ping" => ("result", json!({})),
            "tools/list" => ("result", json!({"tools": [tool("scale"), tool("state")]})),
            "tools/call" => {
                let text = self.call(&message["params"]).await;
                ("result", json!({"content": [{"type": "text", "text": text}]}))
            }
            _ => ("error", json!({"code": -32601, "message": "no such method"})),
        };
        Ok(Json(json!({"jsonrpc": "2.0", "id": id, key: value})))
    }

    async fn call(&self, params: &Value) -> String {
        let arguments = &params["arguments"];
        if params["name"] == "scale" {
            self.scale(arguments.clone());
            self.hangs.subscribe().wait_for(|hangs| !hangs).await.unwrap();
            return "scaled".into();
        }
        let last = self.calls().into_iter().rfind(|call| call["name"] == arguments["name"]);
        json!({"replicas": last.map_or(json!(2), |call| call["replicas"].clone())}).to_string()
    }
}

pub fn alert(service: &str, status: &str) -> Value {
    json!({"service": service, "name": "HighLatency", "status": status})
}

pub fn replicas(count: u32) -> Value {
    json!({"name": "checkout", "replicas": count})
}

/// The command line that approves a listed action of the first incident and waits for its call.
pub fn approve_and_wait<'a>(number: &'a str, action: &'a Value) -> [&'a str; 7] {
    ["action", "approve", "INC-1", number, "--wait", "--digest", action["digest"].as_str().unwrap()]
}
