//! `guardian mcp commands`: the config's fixed argument lists, as typed tools. No shell runs them.

mod arguments;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rmcp::model::Tool;
use serde_json::{Map, Value};

use self::process::CommandProcess;
use super::{Invocation, Preview, ToolError, Toolbox};
use crate::config::CommandSettings;
use crate::text::Period;

const LIST_TIMEOUT: Period = Period::seconds(10);
const MAX_LIST_BYTES: usize = 1 << 20;
/// The client waits a little longer than this for a review.
const DRY_RUN_TIMEOUT: Period = Period::seconds(15);

pub struct Commands {
    tools: BTreeMap<String, CommandSettings>,
    folder: PathBuf,
    /// What each command of `choices` last printed.
    listings: Mutex<BTreeMap<Vec<String>, String>>,
}

impl Toolbox for Commands {
    const NAME: &str = "guardian commands";
    const REVIEWS: bool = true;

    async fn refresh(&self) -> Result<(), ToolError> {
        self.list_choices(self.tools.values()).await
    }

    fn tools(&self) -> Vec<Tool> {
        let tool = |(name, command): (&String, &CommandSettings)| {
            // An approval names the description, so it does not outlive a change to the command.
            let description = format!("{} (runs: {})", command.description, command.run.join(" "));
            Tool::new(name.clone(), description.trim().to_owned(), Arc::new(self.schema(command)))
        };
        self.tools.iter().map(tool).collect()
    }

    async fn call(&self, call: Invocation) -> Result<Value, ToolError> {
        let (command, words) = self.prepare(&call).await?;
        Ok(self.process(command, &words).run().await?.into())
    }

    async fn review(&self, call: Invocation) -> Result<Preview, ToolError> {
        let (command, words) = self.prepare(&call).await?;
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
        let mut diff = format!("@@ this runs, with no shell @@\n+{line}");
        if let Some(dry_run) = &command.dry_run {
            let words = arguments::fill(dry_run, &call.arguments)?;
            let process =
                CommandProcess { timeout: DRY_RUN_TIMEOUT, ..self.process(command, &words) };
            diff = format!("{diff}\n@@ {} @@\n{}", words.join(" "), process.run().await?);
        }
        Ok(Preview { diff: Some(diff), ..Preview::default() })
    }
}

impl Commands {
    /// One group's tools under their own names, or else every group's as `GROUP_TOOL`.
    pub fn new(
        groups: &BTreeMap<String, BTreeMap<String, CommandSettings>>,
        folder: &Path,
        group: Option<&str>,
    ) -> Result<Self, String> {
        let tools: BTreeMap<_, _> = match group {
            Some(group) => groups.get(group).cloned().unwrap_or_default(),
            None => groups
                .iter()
                .flat_map(|(group, tools)| {
                    tools.iter().map(move |(name, tool)| (format!("{group}_{name}"), tool.clone()))
                })
                .collect(),
        };
        if tools.is_empty() {
            let group = group.unwrap_or("GROUP");
            return Err(format!("the config has no command to offer; add [commands.{group}.TOOL]"));
        }
        Ok(Self { tools, folder: folder.to_owned(), listings: Mutex::default() })
    }

    /// The command, and its words with the checked arguments in their places.
    async fn prepare(&self, call: &Invocation) -> Result<(&CommandSettings, Vec<String>), String> {
        let command = &self.tools[&call.tool];
        self.list_choices([command]).await.map_err(|error| error.to_string())?;
        arguments::check(&self.schema(command), &call.arguments)
            .map_err(|error| format!("wrong arguments for {}: {error}", call.tool))?;
        Ok((command, arguments::fill(&command.run, &call.arguments)?))
    }

    fn process<'a>(
        &'a self,
        command: &'a CommandSettings,
        words: &'a [String],
    ) -> CommandProcess<'a> {
        CommandProcess {
            words,
            folder: &self.folder,
            success_codes: &command.success_codes,
            timeout: command.timeout,
            max_output_bytes: command.max_output_bytes,
        }
    }

    async fn list_choices<'a>(
        &self,
        commands: impl IntoIterator<Item = &'a CommandSettings>,
    ) -> Result<(), ToolError> {
        let all = commands.into_iter().flat_map(|command| command.choices.values());
        let distinct = BTreeMap::from_iter(all.map(|one| (&one.run, &one.success_codes)));
        for (words, success_codes) in distinct {
            let (folder, timeout) = (&self.folder, LIST_TIMEOUT);
            let process = CommandProcess {
                words,
                folder,
                success_codes,
                timeout,
                max_output_bytes: MAX_LIST_BYTES,
            };
            let listing = process.list().await?;
            let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
            listings.insert(words.clone(), listing);
        }
        Ok(())
    }

    fn schema(&self, command: &CommandSettings) -> Map<String, Value> {
        let listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        arguments::schema(command, |name| {
            let choices = command.choices.get(name)?;
            let lines = listings.get(&choices.run).into_iter().flat_map(|text| text.lines());
            let values = lines.filter_map(|line| match &choices.pattern {
                Some(pattern) => Some(pattern.captures(line)?.get(1)?.as_str()),
                None => line.split_whitespace().next(),
            });
            Some(BTreeSet::from_iter(values).into_iter().map(String::from).collect())
        })
    }
}
