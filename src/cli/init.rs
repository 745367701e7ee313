//! `guardian init`: a short first config, from a few answers and the presets.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use regex::{Captures, Regex};

use super::output::UsageError;
use super::{Global, output};
use crate::config::{Config, places};

macro_rules! presets {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../assets/presets/", $name, ".toml")))),*]
    };
}

const PRESETS: [(&str, &str); 7] =
    presets!("kubernetes", "postgres", "atlassian", "slack", "git", "filesystem", "alertmanager");
const OPENING: &str = "# guardian's settings. `guardian check` tries them all.\n\
    # Credentials go in a source's `auth`, as in auth.token = { from_env = \"NAME\" }.\n";
const NO_RULES: &str =
    "# With no [[allow]] rule, guardian only advises: every action is blocked.\n";
const GEMINI: &str = "# Evidence is redacted and then sent to Google; on the free tier, people may read it.\n\
    [model]\nprovider = \"gemini\"                # the key: `guardian auth`, or GEMINI_API_KEY\n";

/// A flag's name, its question, and what its answer adds.
const SOURCES: [(&str, &str, &str); 10] = [
    (
        "environment",
        "What is this environment called, such as prod?",
        "environment = \"@environment@\"\n",
    ),
    (
        "alertmanager_url",
        "Alertmanager's URL",
        "# Polled, so no port need be open.\n[[alerts]]\nkind = \"alertmanager\"\nurl = \"@alertmanager_url@\"\n",
    ),
    (
        "prometheus",
        "Prometheus's URL",
        "[[metrics]]\nkind = \"prometheus\"\nurl = \"@prometheus@\"\n",
    ),
    ("loki", "Loki's URL", "[[logs]]\nkind = \"loki\"\nurl = \"@loki@\"\n"),
    (
        "elasticsearch",
        "Elasticsearch's or OpenSearch's URL",
        "[[logs]]\nkind = \"elasticsearch\"\nurl = \"@elasticsearch@\"\n",
    ),
    (
        "logs",
        "Log files, such as /var/log/{service}/*.log",
        "[[logs]]\nkind = \"file\"\npath = \"@logs@\"\n",
    ),
    ("jaeger", "Jaeger's URL", "[[traces]]\nkind = \"jaeger\"\nurl = \"@jaeger@\"\n"),
    ("tempo", "Tempo's URL", "[[traces]]\nkind = \"tempo\"\nurl = \"@tempo@\"\n"),
    (
        "namespaces",
        "The Kubernetes namespace",
        "# Pod state, rollouts and events, through your kubeconfig.\n[kubernetes]\nnamespace = \"@namespaces@\"\n",
    ),
    (
        "repository",
        "A clone of the services' repository",
        "# Recent commits, and the source lines that stack traces name.\n[[repositories]]\npath = \"@repository@\"\n",
    ),
];
/// Answers that are paths, which would otherwise start at the config's folder.
const PATHS: [&str; 3] = ["logs", "repository", "folder"];

#[derive(Args, Default, PartialEq)]
pub struct Arguments {
    /// The environment's name, shown on every screen
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Poll this Alertmanager
    #[arg(long, value_name = "URL")]
    alertmanager: Option<String>,
    /// Read metrics from Prometheus or a compatible store
    #[arg(long, value_name = "URL")]
    prometheus: Option<String>,
    /// Read logs from Loki
    #[arg(long, value_name = "URL")]
    loki: Option<String>,
    /// Read logs from Elasticsearch or OpenSearch
    #[arg(long, value_name = "URL", alias = "opensearch")]
    elasticsearch: Option<String>,
    /// Read log files, such as '/var/log/{service}/*.log'
    #[arg(long, value_name = "PATTERN")]
    logs: Option<String>,
    /// Read traces from Jaeger
    #[arg(long, value_name = "URL")]
    jaeger: Option<String>,
    /// Read traces from Tempo
    #[arg(long, value_name = "URL")]
    tempo: Option<String>,
    /// Read workloads of this namespace through your kubeconfig
    #[arg(long, value_name = "NAMESPACE")]
    kubernetes: Option<String>,
    /// Read commits and source lines from this clone
    #[arg(long, value_name = "PATH")]
    repository: Option<String>,
    /// The planner. Left out, guardian asks on screen before it first uses Gemini
    #[arg(long, value_parser = ["gemini", "none"])]
    model: Option<String>,
    /// Allow a preset's actions, each after an approval
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = PossibleValuesParser::new(PRESETS.map(|(name, _)| name)))]
    preset: Vec<String>,
    /// Answer a preset's question, such as tables=orders,users
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Replace the config if there is one
    #[arg(long)]
    force: bool,
    /// Print the config rather than write it
    #[arg(long)]
    print: bool,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

pub fn run(global: &Global, mut arguments: Arguments) -> anyhow::Result<()> {
    let path = global.config.clone().or_else(places::config_file);
    let path = path.ok_or_else(|| UsageError("there is no home folder; give --config".into()))?;
    let (force, print) = (arguments.force, arguments.print);
    ensure!(
        force || print || !path.exists(),
        "{} exists; pass --force to replace it, or --print",
        path.display()
    );
    let can_ask = io::stdin().is_terminal();
    if can_ask && arguments == (Arguments { force, print, ..Arguments::default() }) {
        arguments.interview()?;
    }
    let text = arguments.compose(can_ask)?;
    let unwritten =
        |mistake| UsageError(format!("nothing was written, since an answer is wrong: {mistake}"));
    Config::parse(&text, &path).map_err(unwritten)?;
    if print {
        return output::print(text);
    }
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        file.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    if global.json {
        return output::print_json(&serde_json::json!({"path": path}));
    }
    output::print(format!(
        "wrote {}\nnext: `guardian check`, then `guardian tui`\n",
        path.display()
    ))
}

impl Arguments {
    fn interview(&mut self) -> anyhow::Result<()> {
        output::note("press Enter to skip what you do not have");
        for (name, question, _) in SOURCES {
            self.set.push((name.to_owned(), ask(question)?));
        }
        let question = "Plan with Gemini? Redacted evidence goes to Google, and on the free tier people may read it (yes or no)";
        self.model = match ask(question)?.to_lowercase().as_str() {
            "y" | "yes" => Some("gemini".to_owned()),
            "n" | "no" => Some("none".to_owned()),
            _ => None,
        };
        let names = PRESETS.map(|(name, _)| name);
        loop {
            let answer = ask(&format!("Which actions may be proposed ({})?", names.join(", ")))?
                .to_lowercase();
            self.preset = answer
                .split([',', ' '])
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect();
            match self.preset.iter().find(|name| !names.contains(&name.as_str())) {
                Some(unknown) => output::note(format!("there is no preset {unknown}")),
                None => return Ok(()),
            }
        }
    }

    fn compose(self, can_ask: bool) -> anyhow::Result<String> {
        let flags = [
            self.environment,
            self.alertmanager,
            self.prometheus,
            self.loki,
            self.elasticsearch,
            self.logs,
            self.jaeger,
            self.tempo,
            self.kubernetes,
            self.repository,
        ];
        let flags = SOURCES
            .iter()
            .zip(flags)
            .filter_map(|((name, ..), answer)| Some((name.to_string(), answer?)));
        let mut answers: BTreeMap<_, _> =
            flags.chain(self.set).filter(|(_, answer)| !answer.is_empty()).collect();
        let mut sections = vec![OPENING];
        sections.extend(
            SOURCES.iter().filter(|(name, ..)| answers.contains_key(*name)).map(|(.., text)| text),
        );
        sections.extend(
            self.model.map(
                |model| if model == "none" { "[model]\nprovider = \"none\"\n" } else { GEMINI },
            ),
        );
        sections.extend(
            PRESETS
                .iter()
                .filter(|(name, _)| self.preset.iter().any(|one| one == name))
                .map(|(_, text)| text),
        );
        sections.extend(self.preset.is_empty().then_some(NO_RULES));
        let template = sections.join("\n");

        let blank = Regex::new(r#"(\[")?@([a-z_]+)@"#)?;
        let asked: Vec<&str> = blank
            .captures_iter(&template)
            .filter_map(|found| Some(found.get(2)?.as_str()))
            .collect();
        if let Some(unused) = answers.keys().find(|name| !asked.contains(&name.as_str())) {
            return Err(UsageError(format!("no chosen preset asks for {unused}")).into());
        }
        for name in asked {
            while can_ask && answers.get(name).is_none_or(String::is_empty) {
                answers.insert(name.to_owned(), ask(&name.replace('_', " "))?);
            }
            let missing = || UsageError(format!("a preset needs --set {name}=VALUE"));
            let answer = answers.get_mut(name).ok_or_else(missing)?;
            if PATHS.contains(&name) {
                *answer = absolute(answer)?;
            }
        }
        let filled = blank.replace_all(&template, |found: &Captures| {
            let (answer, is_list) = (&answers[&found[2]], found.get(1).is_some());
            let mut items = answer.split(',').map(|item| escaped(item.trim()));
            match &found[2] {
                _ if is_list => format!("[\"{}", Vec::from_iter(items).join("\", \"")),
                "namespaces" => items.next().unwrap_or_default(),
                _ => escaped(answer),
            }
        });
        Ok(filled.into_owned())
    }
}

fn absolute(path: &str) -> io::Result<String> {
    let at_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Ok(std::path::absolute(at_home.unwrap_or_else(|| path.into()))?.display().to_string())
}

/// The inside of a string in double quotes, which TOML escapes as JSON does.
fn escaped(answer: &str) -> String {
    let quoted = serde_json::Value::from(answer).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn ask(question: &str) -> anyhow::Result<String> {
    write!(io::stderr(), "{question}{} ", if question.ends_with('?') { "" } else { ":" })?;
    let mut answer = String::new();
    ensure!(io::stdin().read_line(&mut answer)? > 0, "stopped, and nothing was written");
    Ok(answer.trim().to_owned())
}
