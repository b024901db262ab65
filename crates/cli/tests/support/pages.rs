//! The pages whose commands are tested, and their fenced blocks.
//!
//! Every `sh` block is run, unless the line before it is `<!-- not run: EXCUSE -->`.
#![allow(dead_code, reason = "one test program runs blocks, and another parses the rest")]

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const README: &str = "README.md";
pub const CLI: &str = "docs/cli.md";
pub const BUYER: &str = "docs/guides/buyer.md";
pub const PROVIDER: &str = "docs/guides/provider.md";
pub const OPERATOR: &str = "docs/guides/operator.md";
pub const SKILL: &str = "skills/holdback/SKILL.md";
pub const ALL: [&str; 6] = [README, CLI, BUYER, PROVIDER, OPERATOR, SKILL];

pub struct Block {
    /// `README.md:12`.
    pub place: String,
    pub language: String,
    pub text: String,
    pub excuse: Option<String>,
}

pub fn blocks(page: &str) -> Vec<Block> {
    let markdown = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let (mut lines, mut before, mut blocks) = (markdown.lines().zip(1..), "", Vec::new());
    while let Some((line, number)) = lines.next() {
        if let Some(language) = line.trim_start().strip_prefix("```") {
            let place = format!("{page}:{number}");
            // Commands under another name would go untested.
            assert!(["sh", "text", "toml"].contains(&language), "{place} is neither sh, text nor toml");
            let inside = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let text = inside.flat_map(|line| [line, "\n"]).collect();
            let excuse = before.strip_prefix("<!-- not run: ").and_then(|rest| rest.strip_suffix(" -->"));
            blocks.push(Block { place, language: language.into(), text, excuse: excuse.map(Into::into) });
        }
        before = line;
    }
    blocks
}
