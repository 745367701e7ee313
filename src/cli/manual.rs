//! What guardian prints about itself: completions, man pages and the config's schema.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{command, examples, output};

#[derive(Args)]
pub struct ManArguments {
    /// Write a page for every command into this folder
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "guardian", &mut script);
    output::print(String::from_utf8_lossy(&script))
}

pub fn man(ManArguments { output: folder }: ManArguments) -> anyhow::Result<()> {
    let mut root = command().disable_help_subcommand(true);
    root.build();
    let Some(folder) = folder else { return output::print(page(&root)?) };
    let written = fs::create_dir_all(&folder).and_then(|()| write_pages(&root, &folder));
    written.with_context(|| format!("cannot write to {}", folder.display()))
}

fn write_pages(command: &Command, folder: &Path) -> io::Result<()> {
    fs::write(folder.join(Man::new(command.clone()).get_filename()), page(command)?)?;
    command.get_subcommands().try_for_each(|member| write_pages(member, folder))
}

/// The examples get a section of their own, whose lines are not run together.
fn page(command: &Command) -> io::Result<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (remarks, lines) = help.split_once(examples::HEADING).unwrap_or_default();
    let described = match remarks.trim() {
        "" => command.clone().after_help(None::<&str>),
        remarks => command.clone().after_help(remarks.to_owned()),
    };
    let mut page = Vec::new();
    let source = concat!("guardian ", env!("CARGO_PKG_VERSION"));
    Man::new(described).source(source).render(&mut page)?;
    let mut examples = Roff::new();
    examples.control("SH", ["EXAMPLES"]).control("nf", []);
    let lines = lines.lines().skip(1).map(|line| line.strip_prefix("  ").unwrap_or(line));
    lines.for_each(|line| _ = examples.text([roman(line)]));
    examples.control("fi", []).to_writer(&mut page)?;
    Ok(String::from_utf8_lossy(&page).into())
}

pub fn schema() -> anyhow::Result<()> {
    output::print(format_args!("{:#}\n", crate::config::schema().as_value()))
}
