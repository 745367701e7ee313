//! The examples under each command's help and in its man page.

use clap::Command;

/// Pairs of lines: what an example does, then the example. A group of commands shows the first
/// example of each of its first few members.
const EXAMPLES: &str = include_str!("examples.txt");
const MOST_FOR_A_GROUP: usize = 4;

pub fn attach(command: Command, path: &[&str]) -> Command {
    let name = command.get_name().to_owned();
    let path = [path, &[&name]].concat();
    let mut own = examples_of(&path);
    if command.has_subcommands() {
        own.dedup_by_key(|(_, line)| line.split(' ').nth(path.len()));
        own.truncate(MOST_FOR_A_GROUP);
    }
    let lines: String = own.iter().map(|(what, line)| format!("\n  {what}\n  {line}\n")).collect();
    command.after_help(format!("Examples:{lines}")).mut_subcommands(|member| attach(member, &path))
}

fn examples_of(path: &[&str]) -> Vec<(&'static str, &'static str)> {
    let pairs = EXAMPLES.lines().step_by(2).zip(EXAMPLES.lines().skip(1).step_by(2));
    pairs.filter(|(_, line)| line.split(' ').take(path.len()).eq(path.iter().copied())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::command;

    #[test]
    fn every_example_parses() {
        let word = regex::Regex::new(r"'[^']*'|\S+").unwrap();
        assert_eq!(examples_of(&["guardian"]).len() * 2, EXAMPLES.lines().count());
        for (what, line) in examples_of(&["guardian"]) {
            let words = word.find_iter(line).map(|word| word.as_str().trim_matches('\''));
            let parsed = command()
                .try_get_matches_from(words.take_while(|word| !matches!(*word, "<" | ">")));
            assert!(what.starts_with("# ") && parsed.is_ok(), "{line}: {:?}", parsed.err());
        }
    }

    #[test]
    fn every_command_has_an_example() {
        fn check(command: &Command, path: &[&str]) {
            let path = [path, &[command.get_name()]].concat();
            assert!(!examples_of(&path).is_empty(), "add `{}` to examples.txt", path.join(" "));
            command.get_subcommands().for_each(|member| check(member, &path));
        }
        check(&command(), &[]);
    }
}
