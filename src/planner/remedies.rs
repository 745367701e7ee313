//! From a remedy to the allowed call that carries it out, or else to a command that a person can copy.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::tried::was_blocked;
use super::{OfferedTool, PlanInput};
use crate::incident::{Arguments, Call, ManualFix, Risk};
use crate::policy::Remedy;
use crate::text::{Pattern, SafeText, template};

#[expect(clippy::expect_used, reason = "every test of a recipe reads it")]
static REMEDIES: LazyLock<BTreeMap<Remedy, KnownRemedy>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/remedies.toml")).expect("the file is valid")
});

/// assets/remedies.toml explains the members.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct KnownRemedy {
    what: String,
    #[serde(default)]
    ways: Vec<Way>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Way {
    tool: Option<String>,
    risk: Option<Risk>,
    args: Arguments,
    optional: Vec<String>,
    unless: BTreeMap<String, Pattern>,
    limit: Option<String>,
    preset: Option<String>,
    command: Vec<String>,
}

/// A remedy, with the values that say what it is applied to.
pub struct WantedRemedy {
    remedy: Remedy,
    what: String,
    values: Value,
}

impl WantedRemedy {
    /// `None` where a value that the remedy needs is unknown.
    pub fn new(remedy: Remedy, values: Value) -> Option<Self> {
        let what = template::fill_text(&REMEDIES.get(&remedy)?.what, &values).ok()?;
        Some(Self { remedy, what, values })
    }

    /// By the first rule whose tool serves the remedy and would take the call.
    pub fn call(&self, input: &PlanInput) -> Option<Call> {
        // The rules were chosen for the incident's cluster, and their tools would act there.
        let cluster =
            self.values["cluster"].as_str().zip(input.incident.location.cluster.as_deref());
        if cluster.is_some_and(|(wanted, own)| wanted != own) {
            return None;
        }
        let mut offered = Vec::from_iter(&input.tools);
        // A rule that names the remedy was written for it.
        offered.sort_by_key(|tool| tool.rule.serves.is_empty());
        offered.into_iter().find_map(|tool| {
            let mut calls = self.arguments_for(tool).into_iter().map(|mut args| {
                tool.type_numbers(&mut args);
                Call { tool: tool.rule.tool.clone(), args }
            });
            calls.find(|call| tool.takes(call) && !was_blocked(input, call))
        })
    }

    fn arguments_for(&self, offered: &OfferedTool) -> Vec<Arguments> {
        let OfferedTool { rule, definition } = offered;
        if !rule.serves.is_empty() {
            let templates = rule.serves.get(&self.remedy).into_iter().flat_map(|all| all.iter());
            return templates.filter_map(|one| template::fill(one, &self.values).ok()).collect();
        }
        let is_it = |way: &&Way| way.tool.as_deref().map(own_name) == Some(own_name(&rule.tool));
        let fill = |way: &Way| {
            let mut args = way.fill(&self.values).filter(|_| way.tool_can(&self.values))?;
            // A rule refuses an argument that it does not list, even one that changes nothing.
            args.retain(|name, value| {
                let default = definition.input_schema["properties"][name].get("default");
                let is_needless = way.optional.contains(name) || default == Some(value);
                rule.args.contains_key(name) || !is_needless
            });
            Some(args)
        };
        self.ways().filter(is_it).filter_map(fill).collect()
    }

    /// `None` where the remedy has no meaning, as starting a stopped process has none on Kubernetes.
    pub fn by_hand(&self, input: &PlanInput) -> Option<ManualFix> {
        let fix = |commands, allowed_by: String| ManualFix {
            what: self.what.as_str().into(),
            commands,
            allowed_by: allowed_by.into(),
        };
        if let Some((way, args)) = self.ways().find_map(|way| Some((way, way.fill(&self.values)?)))
        {
            let command = way.command(&self.values);
            let rule = way.tool_can(&self.values).then(|| way.rule(input, &args, &self.values));
            return Some(fix(Vec::from_iter(command), rule.unwrap_or_default()));
        }
        let presets = Vec::from_iter(self.ways().filter_map(|way| way.preset.as_deref()));
        let name = serde_json::json!(self.remedy);
        let own = format!("# give your own tool's rule serves.{}", name.as_str()?);
        if self.ways().next().is_none() {
            return Some(fix(Vec::new(), own));
        } else if presets.is_empty() || self.values.get("workload").is_some() {
            return None;
        }
        let commands = self.ways().filter(|way| way.preset.is_some());
        let commands = commands.filter_map(|way| way.command(&self.values)).collect();
        let lines = presets.iter().map(|name| format!("guardian init --print --preset {name}\n"));
        Some(fix(commands, String::from_iter(lines) + &own.replacen("# ", "# or ", 1)))
    }

    fn ways(&self) -> impl Iterator<Item = &'static Way> {
        REMEDIES.get(&self.remedy).into_iter().flat_map(|known| &known.ways)
    }
}

impl Way {
    /// `None` for a way with no tool, and where a value is missing.
    fn fill(&self, values: &Value) -> Option<Arguments> {
        self.tool.as_ref()?;
        let mut args = Arguments::new();
        for (name, value) in self.args.clone() {
            let is_optional = self.optional.contains(&name);
            match template::fill(&Arguments::from_iter([(name, value)]), values) {
                Ok(filled) => args.extend(filled),
                Err(_) if is_optional => {}
                Err(_) => return None,
            }
        }
        Some(args)
    }

    fn tool_can(&self, values: &Value) -> bool {
        let matches = |(name, pattern): (&String, &Pattern)| {
            values[name].as_str().is_some_and(|value| pattern.is_match(value))
        };
        !self.unless.iter().any(matches)
    }

    /// The values are outside text, so each word is quoted, and none may turn into an option.
    fn command(&self, values: &Value) -> Option<SafeText> {
        let quote = |word: &String| {
            let filled = template::fill_text(word, values).ok()?;
            (!filled.starts_with('-') || word.starts_with('-')).then(|| quoted(&filled))
        };
        let words = self.command.iter().map(quote).collect::<Option<Vec<_>>>()?;
        (!words.is_empty()).then(|| words.join(" ").into())
    }

    /// The narrowest rule that allows this call.
    fn rule(&self, input: &PlanInput, args: &Arguments, values: &Value) -> String {
        let usual = self.tool.as_deref().unwrap_or_default();
        let mut known = input.tools.iter().map(|offered| offered.rule.tool.as_str());
        let tool = known.find(|tool| own_name(tool) == own_name(usual)).unwrap_or(usual);
        let risk = self.risk.unwrap_or(Risk::High);
        let mut lines = vec![
            "[[allow]]".to_owned(),
            format!("tool = \"{tool}\""),
            format!("risk = \"{risk}\""),
        ];
        match &self.limit {
            Some(limit) => lines.extend(template::fill_text(limit, values)),
            None => lines.extend(args.iter().map(|(name, value)| {
                // TOML has no null.
                match toml::Value::try_from(value) {
                    Ok(value) => format!("args.{name} = {{ const = {value} }}"),
                    Err(_) => format!("args.{name} = {{}}"),
                }
            })),
        }
        lines.join("\n")
    }
}

/// The tool's name on its server, whatever the config calls the server.
fn own_name(tool: &str) -> &str {
    tool.split_once('.').map_or(tool, |(_, name)| name)
}

fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@+,".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
