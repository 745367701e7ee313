//! The evidence tools for other assistants. It holds no MCP client and no journal, so it cannot act.

use rmcp::model::Tool;
use serde_json::Value;

use super::{Invocation, ToolError, Toolbox};
use crate::collect::{SourceSettings, Sources};
use crate::health::Health;
use crate::knowledge::Knowledge;
use crate::mcp_client::Reader;
use crate::planner::EvidenceTools;
use crate::text::Redactor;

pub struct EvidenceServer {
    sources: Sources,
    knowledge: Knowledge,
    redactor: Redactor,
    max_bytes: usize,
}

impl EvidenceServer {
    pub fn new(
        mut settings: SourceSettings,
        knowledge: Knowledge,
        max_bytes: usize,
    ) -> anyhow::Result<Self> {
        settings.reads.clear();
        let redactor = settings.context.redactor.clone();
        let sources = Sources::new(&settings, Reader::default(), Health::new(redactor.clone()))?;
        Ok(Self { sources, knowledge, redactor, max_bytes })
    }
}

impl Toolbox for EvidenceServer {
    const NAME: &str = "guardian-evidence";

    fn tools(&self) -> Vec<Tool> {
        EvidenceTools::tools()
    }

    async fn call(&self, call: Invocation) -> Result<Value, ToolError> {
        let Self { sources, knowledge, redactor, max_bytes } = self;
        let tools = EvidenceTools { sources, knowledge, redactor, incident: None };
        Ok(tools.call(&call.tool, &call.arguments, *max_bytes).await?.into())
    }
}
