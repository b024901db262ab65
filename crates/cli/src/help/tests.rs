//! Help is complete, and the real parser takes every command that is shown but that no test can run.

#[path = "../../tests/support/pages.rs"]
mod pages;

use clap::{Command, CommandFactory};

use super::{COLUMNS, OTHERS, grouped};

const ADDRESS: &str = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf";

fn root() -> Command {
    crate::Command::command()
}

/// Each command below this one, with the words that lead to it.
fn descendants<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    let with_own = |inner: &'a Command| {
        let path = format!("{path} {}", inner.get_name());
        descendants(inner, &path).into_iter().chain([(path, inner)])
    };
    command.get_subcommands().flat_map(with_own).collect()
}

/// The `holdback` commands in some lines of shell, with a value for each placeholder.
fn invocations(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ").replace("cargo run --locked --", "holdback");
    let mut found = Vec::new();
    for line in script.lines() {
        let mut line = line.to_owned();
        while let Some(start) = line.rfind("$(").or(line.rfind("<(")) {
            let end = start + line[start..].find(')').unwrap();
            found.extend(invocations(&line[start + 2..end]));
            line.replace_range(start..=end, "0xOUTPUT");
        }
        if !line.contains("holdback ") {
            continue;
        }
        let words = shlex::split(&line).unwrap_or_else(|| panic!("a quote is open in {line}"));
        for command in words.split(|word| ["|", "&&", "||", "&"].contains(&word.as_str())) {
            let command = command.iter().skip_while(|word| word.contains('='));
            let command: Vec<_> =
                command.take_while(|word| !word.starts_with(['<', '>'])).map(|it| filled(it)).collect();
            found
                .extend(Some(command).filter(|words| words.first().is_some_and(|first| first == "holdback")));
        }
    }
    found
}

fn filled(word: &str) -> String {
    match word.split_once("0x") {
        Some((before, name)) if name.bytes().all(|letter| letter.is_ascii_uppercase()) => {
            before.to_owned() + ADDRESS
        }
        _ if word == "KEY" => "01".repeat(32),
        _ if word == "URL" => "https://example.com".into(),
        _ => word.into(),
    }
}

fn assert_parses(words: &[String], place: &str) {
    if let Err(error) = root().try_get_matches_from(words) {
        panic!("{place} shows `{}`:\n{error}", words.join(" "));
    }
}

#[test]
fn every_command_and_option_is_described_for_its_user() {
    root().debug_assert();
    let root = root();
    for (path, command) in descendants(&root, "holdback") {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        // A flattened struct's documentation stands in for a missing description, and links give it away.
        assert!(
            about.starts_with(char::is_uppercase) && about.contains(' ') && !about.contains("[`"),
            "{path}: {about}"
        );
        let alike = command.get_subcommands().find(|inner| inner.get_about() == command.get_about());
        assert!(alike.is_none(), "{path} has a subcommand's description");
        for argument in command.get_arguments().filter(|argument| !argument.is_positional()) {
            assert!(argument.get_help().is_some(), "{path} does not describe {}", argument.get_id());
        }
    }
}

#[test]
fn every_command_has_an_example_and_every_example_parses() {
    let root = root();
    for (path, command) in descendants(&root, "holdback") {
        let examples = invocations(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
        examples.iter().for_each(|words| assert_parses(words, &path));
        let is_top_level = path.split(' ').count() == 2;
        assert!(
            !is_top_level || examples.iter().any(|words| words[1] == command.get_name()),
            "{path} has no example"
        );
    }
}

#[test]
fn the_first_page_lists_each_command_once_even_one_that_is_in_no_group() {
    let root = root().subcommand(Command::new("novel").about("Do what {usage} nobody foresaw"));
    let page = grouped(root.clone()).render_help().to_string();
    for command in root.get_subcommands() {
        let opening = format!("  {} ", command.get_name());
        assert_eq!(page.lines().filter(|line| line.starts_with(&opening)).count(), 1, "{opening}in {page}");
    }
    assert!(page.split_once(OTHERS).unwrap().1.contains("Do what {usage} nobody foresaw"), "{page}");
    assert!(page.lines().all(|line| line.len() <= COLUMNS), "{page}");
}

#[test]
fn a_block_that_is_not_run_has_a_true_excuse_and_still_parses() {
    let mut parsed = 0;
    for page in pages::ALL {
        for block in pages::blocks(page) {
            let Some(excuse) = &block.excuse else { continue };
            let (text, commands) = (&block.text, invocations(&block.text));
            let is_true = match excuse.as_str() {
                "builds the project" => {
                    text.lines().all(|it| it.starts_with("cargo ") || it.starts_with("scripts/"))
                }
                "needs a hosted model" => text.contains("_API_KEY="),
                "needs a real chain" => text.contains("--network ") || text.contains("--rpc-url "),
                _ => false,
            };
            assert!(is_true, "{} is not excused by `{excuse}`", block.place);
            commands.iter().for_each(|words| assert_parses(words, &block.place));
            parsed += commands.len();
        }
    }
    assert!(parsed > 0);
}

#[test]
fn the_operators_files_give_commands_that_parse() {
    let read = |file: &str| std::fs::read_to_string(format!("{}/{file}", pages::ROOT)).unwrap();
    let units = read("deploy/holdback-node.service") + &read("deploy/holdback-grader@.service");
    let compose = read("deploy/compose.yaml").replace("\n  command: ", "\nholdback ");
    let mut commands = invocations(&units.replace("ExecStart=/usr/local/bin/", "").replace('#', "\n#"));
    commands.extend(compose.lines().filter(|line| line.starts_with("holdback ")).flat_map(invocations));
    commands.extend(pages::blocks("docs/operating.md").iter().flat_map(|block| invocations(&block.text)));
    assert!(commands.len() > 10);
    for mut words in commands {
        // A grader's files give these in variables.
        if words[1] == "grader" && !words.contains(&"--queue".into()) {
            words.extend(["--queue", "nats://host", "--verifier", ADDRESS].map(String::from));
        }
        assert_parses(&words, "deploy");
    }
}
