//! The runbook format: Markdown whose front matter says when it applies and what to do.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::diagnosis::Confidence;
use crate::incident::Arguments;
use crate::policy::{OneOrMore, Remedy};
use crate::text::template::VALUES_AND_RESULTS;
use crate::text::{Pattern, SafeText};

const PLAIN_NAMES: [&str; 5] = ["service", "incident", "title", "environment", "suspect"];

#[derive(Clone, Debug)]
pub struct Runbook {
    pub name: SafeText,
    /// `None` for prose that is only searched.
    pub recipe: Option<Recipe>,
    pub prose: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub when: Trigger,
    pub priority: i32,
    pub title: Option<String>,
    pub summary: String,
    pub cause: Option<String>,
    pub service: Option<String>,
    pub confidence: Option<Confidence>,
    pub look_at: Vec<String>,
    pub actions: Vec<Instruction>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trigger {
    /// A value, or a list of which any will do.
    pub labels: BTreeMap<String, Value>,
    pub log: Option<Pattern>,
    pub suspect: Option<Pattern>,
    /// The ids of checks, of which any will do. `*` is every check.
    pub finding: OneOrMore<String>,
    /// The fields that the finding must have.
    pub fields: OneOrMore<String>,
    /// The finding must be a cause, and no symptom.
    pub cause: bool,
    /// The ids of checks that must have found nothing.
    pub without: OneOrMore<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instruction {
    /// Either this is set, or `remedy`.
    pub tool: Option<SafeText>,
    pub remedy: Option<Remedy>,
    #[serde(default)]
    pub args: Arguments,
    #[serde(default)]
    pub reason: String,
    #[serde(default)]
    pub expected_outcome: String,
    #[serde(default)]
    pub how_to_verify: String,
    #[serde(default)]
    pub depends_on: Vec<usize>,
    #[serde(default)]
    pub alternatives: Vec<Instruction>,
}

impl Runbook {
    pub fn parse(name: &str, text: &str) -> Result<Self, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (front_matter, prose) = split(&text)?;
        let recipe = is_recipe(front_matter).then(|| from_yaml::<Recipe>(front_matter));
        let recipe = recipe.transpose()?;
        recipe.as_ref().map_or(Ok(()), Recipe::validate)?;
        Ok(Self { name: name.into(), recipe, prose: prose.to_owned() })
    }
}

/// Wikis and site generators have front matter of their own, which is none of guardian's business.
fn is_recipe(front_matter: &str) -> bool {
    let mut keys = front_matter.lines().filter_map(|line| line.split_once(':'));
    keys.any(|(key, _)| matches!(key.trim(), "when" | "actions"))
}

/// The front matter keeps its opening line, so that YAML's line numbers are the file's.
fn split(text: &str) -> Result<(&str, &str), String> {
    let mut offset = 0;
    let mut is_open = false;
    for line in text.split_inclusive('\n') {
        match line.trim_end() {
            "---" if is_open => return Ok((&text[..offset], &text[offset + line.len()..])),
            "---" => is_open = true,
            other if !is_open && !other.is_empty() => break,
            _ => {}
        }
        offset += line.len();
    }
    if is_open && is_recipe(text) {
        return Err("the front matter never ends; close it with a line of ---".into());
    }
    Ok(("", text))
}

fn from_yaml<T: DeserializeOwned>(yaml: &str) -> Result<T, String> {
    // Typed from a word processor, these would silently become part of a value.
    for (number, line) in (1..).zip(yaml.lines()) {
        let value = line.split_once(':').map_or("", |(_, value)| value.trim_start());
        if line.contains('\u{a0}') || value.starts_with(['“', '‘']) {
            return Err(format!(
                "line {number} has curly quotes or a non-breaking space; type plain ones"
            ));
        }
    }
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(yaml, options).map_err(|error| error.to_string())
}

impl Trigger {
    pub fn conditions(&self) -> usize {
        let others = [self.log.is_some(), self.suspect.is_some(), !self.finding.is_empty()];
        self.labels.len() + self.fields.len() + others.into_iter().filter(|set| *set).count()
    }

    pub fn needs_a_finding(&self) -> bool {
        !self.finding.is_empty() || !self.fields.is_empty()
    }
}

impl Instruction {
    /// The instruction itself, then what to try in its place.
    pub fn choices(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.alternatives)
    }

    /// Each `{{stepN.member}}` in the arguments: its name as a placeholder, `N` and `.member`.
    pub fn results_used(&self) -> Vec<(String, usize, String)> {
        let arguments = Value::from(self.args.clone()).to_string();
        let used = names(&arguments).filter_map(|name| {
            let path = name.strip_prefix("{step")?.strip_suffix('}')?;
            let (number, member) = path.split_at(path.find('.').unwrap_or(path.len()));
            Some((name.to_owned(), number.parse().ok()?, member.to_owned()))
        });
        used.collect()
    }

    pub fn needs(&self) -> Vec<usize> {
        let implied = self.results_used().into_iter().map(|(_, number, _)| number);
        implied.chain(self.depends_on.iter().copied()).collect()
    }
}

impl Recipe {
    fn validate(&self) -> Result<(), String> {
        if self.when.conditions() == 0 {
            return Err("`when` needs at least one of labels, log, suspect and finding".into());
        } else if self.when.cause && !self.when.needs_a_finding() {
            return Err("when.cause is about a finding; add when.finding".into());
        }
        let texts = [&self.summary].into_iter().chain(&self.cause).chain(&self.service);
        texts.chain(&self.look_at).try_for_each(|text| self.check_names(text))?;
        for (number, action) in (1..).zip(&self.actions) {
            let checked = action.choices().try_for_each(|choice| self.check(choice, number));
            checked.map_err(|mistake| format!("action {number}: {mistake}"))?;
            if action.alternatives.iter().any(|other| !other.alternatives.is_empty()) {
                return Err(format!("action {number}: put all its alternatives in one list"));
            }
        }
        Ok(())
    }

    fn check(&self, choice: &Instruction, number: usize) -> Result<(), String> {
        if choice.tool.is_some() == choice.remedy.is_some() {
            return Err("give either a tool or a remedy".into());
        } else if let Some(tool) = choice.tool.as_ref().filter(|tool| !tool.contains('.')) {
            return Err(format!("write the tool {tool} as <name under [mcp]>.<tool>"));
        }
        if let Some(needed) = choice.needs().iter().find(|needed| !(1..number).contains(needed)) {
            return Err(format!("it needs action {needed}, which does not come before it"));
        }
        // YAML reads an unquoted `{service}` as a map.
        let is_unquoted = |value: &Value| {
            value.as_object().is_some_and(|map| map.len() == 1 && map.values().all(Value::is_null))
        };
        if let Some((name, _)) = choice.args.iter().find(|(_, value)| is_unquoted(value)) {
            return Err(format!("put the placeholder in the argument {name} in quotes"));
        }
        let arguments = Value::from(choice.args.clone()).to_string();
        let texts = [&arguments, &choice.reason, &choice.expected_outcome, &choice.how_to_verify];
        texts.into_iter().try_for_each(|text| self.check_names(text))
    }

    fn check_names(&self, text: &str) -> Result<(), String> {
        let is_known = |name: &&str| match name.split_once('.') {
            _ if name.starts_with('{') => true,
            Some(("labels", _)) => true,
            Some(("finding" | "findings", _)) => self.when.needs_a_finding(),
            Some(("log", group)) => self.when.log.as_ref().is_some_and(|log| {
                log.capture_names().flatten().any(|known| known == group)
                    || group.parse().is_ok_and(|index: usize| index < log.captures_len())
            }),
            _ => PLAIN_NAMES.contains(name),
        };
        match names(text).find(|name| !is_known(name)) {
            Some(name) => Err(format!(
                "{{{name}}} is not a placeholder; use {}, labels.NAME, log.NAME for a group of when.log, or finding.NAME with when.finding",
                PLAIN_NAMES.join(", ")
            )),
            None => Ok(()),
        }
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    VALUES_AND_RESULTS.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_needs_no_front_matter_and_may_have_a_wiki_s() {
        for text in ["# Disk\nFree it.", "---\ntags: [disk]\n---\n# Disk\nFree it."] {
            let runbook = Runbook::parse("disk", text).unwrap();
            assert!(runbook.recipe.is_none());
            assert_eq!(runbook.prose, "# Disk\nFree it.");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        let when = "when: { log: 'pool (?P<size>\\d+)' }";
        for (front_matter, message) in [
            (format!("{when}\nsumary: x"), "line 3"),
            (format!("{when}\nsummary: “x”"), "line 3 has curly quotes"),
            ("when: { log: '(' }".into(), "unclosed group"),
            ("actions: []".into(), "`when` needs"),
            (format!("{when}\nsummary: 'a {{log.sise}}'"), "{log.sise} is not a placeholder"),
            (format!("{when}\nsummary: '{{finding.fix}}'"), "with when.finding"),
            (format!("{when}\nactions: [{{reason: x}}]"), "either a tool or a remedy"),
            (format!("{when}\nactions: [{{remedy: reboot}}]"), "restart_instance"),
            (format!("{when}\nactions: [{{tool: restart}}]"), "action 1: write the tool"),
            (format!("{when}\nactions: [{{tool: a.b, depends_on: [1]}}]"), "does not come before"),
            (format!("{when}\nactions: [{{tool: a.b, args: {{n: {{service}}}}}}]"), "in quotes"),
        ] {
            let error = Runbook::parse("x", &format!("---\n{front_matter}\n---\n")).unwrap_err();
            assert!(error.contains(message), "{front_matter}: {error}");
        }
        assert!(Runbook::parse("x", &format!("---\n{when}\n")).unwrap_err().contains("never ends"));
    }
}
