//! Measures what the schemas in `webhooks/` save on GitHub's event payloads, in tokens.
//!
//! `savings TOKENIZER_JSON FOLDER`, where each payload's file name starts with its event and a dot.

use std::error::Error;
use std::fs;

use holdback_stencil::strip;
use tokenizers::Tokenizer;

fn schema_for(event: &str) -> Option<&'static str> {
    match event {
        "issues" | "issue_comment" => Some(include_str!("webhooks/triage.schema.json")),
        "pull_request" | "pull_request_review" | "pull_request_review_comment" | "push" => {
            Some(include_str!("webhooks/review.schema.json"))
        }
        "check_run" | "workflow_run" | "release" => Some(include_str!("webhooks/builds.schema.json")),
        _ => None,
    }
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let [_, tokenizer, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give a tokenizer.json, and a folder of payloads".into());
    };
    let tokenizer = Tokenizer::from_file(tokenizer)?;
    let tokens = |text: &str| tokenizer.encode(text, false).map(|encoding| encoding.len());
    let mut files = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    files.sort_by_key(fs::DirEntry::file_name);
    let mut savings = Vec::new();
    for file in files {
        let name = file.file_name().to_string_lossy().into_owned();
        let Some(schema) = name.split('.').next().and_then(schema_for) else {
            eprintln!("{name} is of no event that has a schema here");
            continue;
        };
        let payload = fs::read_to_string(file.path())?;
        // Against the minified payload, so that whitespace is no part of the saving.
        let before = tokens(&strip("true", &payload)?.text)?;
        let after = tokens(&strip(schema, &payload)?.text)?;
        let saving = 100.0 * (1.0 - after as f64 / before as f64);
        println!("{before:>6} {after:>5} {saving:>5.1}%  {name}");
        savings.push(saving);
    }
    savings.sort_by(f64::total_cmp);
    let (least, most) = savings.first().zip(savings.last()).ok_or("the folder holds no payload")?;
    let median = f64::midpoint(savings[(savings.len() - 1) / 2], savings[savings.len() / 2]);
    println!("{} payloads: median {median:.1}%, from {least:.1}% to {most:.1}%", savings.len());
    Ok(())
}
