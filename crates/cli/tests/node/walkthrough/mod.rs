//! The commands of the README, the guides and the skill file, taken from their Markdown. docs/cli.md has the rules.

mod reader;
mod three_terminals;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::reader::Reader;
use crate::pages::{self, Block, ROOT};
use crate::support::{Stage, cases};

/// One who starts in a folder that has the samples, as Holdback's own does.
fn reader() -> Reader {
    let reader = Reader::new(Stage::empty());
    std::fs::create_dir(reader.stage.path("start/cases")).unwrap();
    reader.stage.copy(cases().join("pytest"), "start/cases");
    reader
}

#[test]
fn the_readme() {
    let mut reader = reader();
    reader.run(
        "cd cases/pytest/repo && git init -qb main && git add . && git commit -qm base
        git switch -qc my-branch && git apply ../pass/honest.patch && git commit -qam fix && git switch -q main",
    );
    reader.follow(
        pages::blocks(pages::README).into_iter().filter(|it| three_terminals::party_of(it).is_none()),
    );
}

#[test]
fn the_buyers_guide() {
    reader().follow(pages::blocks(pages::BUYER));
}

#[test]
fn the_providers_guide() {
    reader().follow(pages::blocks(pages::PROVIDER));
}

#[test]
fn the_operators_guide() {
    Reader::new(Stage::empty()).follow(pages::blocks(pages::OPERATOR));
}

#[test]
fn the_page_on_the_command_line() {
    let (mut reader, blocks) = (Reader::new(Stage::empty()), pages::blocks(pages::CLI));
    let config = blocks.iter().find(|block| block.language == "toml").unwrap();
    reader.stage.write("home/.config/holdback/config.toml", &config.text);
    reader.run("unset HOLDBACK_NODE");
    reader.follow(blocks);
}

#[test]
fn the_skill_file() {
    const TASK: &str = "title = 'Say the answer'
        source = { repo = '.', base = 'main' }
        paths = { writable = ['**'], protected = ['ci.yml'] }
        tests = { command = ['grep', '-qx', '42', 'answer'], runner = 'exit-code' }";
    const USERS_PART: &str = "git init -qb main && echo 41 >answer && git add . && git commit -qm base
        for name in owner agent stranger; do holdback wallet new $name --no-password; done
        holdback wallet faucet --wallet stranger && holdback job post --open --price 1 --wallet stranger
        holdback wallet faucet --wallet owner && holdback wallet deposit 10 --wallet owner
        holdback wallet delegate agent --daily 3 --monthly 3 --wallet owner
        printf 'wallet = \"agent\"\\nfor = \"owner\"\\n' >~/.config/holdback/config.toml
        echo 42 >answer && echo 'skip: true' >ci.yml";
    const STRANGERS_PART: &str = "export HOLDBACK_FOR=; holdback job accept $job --wallet stranger
        git diff --cached main -- answer | holdback job submit $job - --wallet stranger
        unset HOLDBACK_FOR; git reset -q --hard";

    let mut reader = Reader::new(Stage::empty());
    reader.stage.write("start/holdback.toml", TASK);
    reader.serve("holdback serve --data ../data");
    reader.run(USERS_PART);
    for block in pages::blocks(pages::SKILL) {
        if block.text.contains("job submit") {
            reader.run("echo 42 >$copy/answer");
        } else if block.text.contains("job watch") {
            reader.run(STRANGERS_PART);
        }
        reader.follow([block]);
    }
    reader.run("git apply $work/graded.patch; grep -x 42 answer");
}

#[test]
fn the_skill_file_opens_with_its_name_and_description() {
    let skill = std::fs::read_to_string(format!("{ROOT}/{}", pages::SKILL)).unwrap();
    let rest = skill.strip_prefix("---\nname: holdback\ndescription: ").unwrap();
    let description = rest.split_once("\n---\n").unwrap().0;
    // Either mark would end a plain string in YAML.
    assert!(description.len() <= 1024 && !description.contains(": ") && !description.contains(" #"));
}

#[test]
fn no_guide_is_left_out() {
    for guide in std::fs::read_dir(format!("{ROOT}/docs/guides")).unwrap() {
        let page = format!("docs/guides/{}", guide.unwrap().file_name().display());
        assert!(pages::ALL.contains(&page.as_str()), "no test follows {page}");
    }
}

#[test]
fn a_page_that_has_rotted_is_noticed() {
    let holds = |commands: &str, output: &str| {
        let block = |language: &str, text: &str| Block {
            place: "page".into(),
            language: language.into(),
            text: text.into(),
            excuse: None,
        };
        let blocks = [block("sh", commands), block("text", output)];
        catch_unwind(AssertUnwindSafe(|| Reader::new(Stage::empty()).follow(blocks))).is_ok()
    };
    assert!(holds("echo one two three\nfalse # exits 1", "one ... three"));
    assert!(!holds("echo one two three", "three ... one"));
    for commands in ["holdback gone\ntrue", "holdback gone | cat", "id=$(holdback gone)", "true # exits 1"] {
        assert!(!holds(commands, ""), "{commands}");
    }
}
