//! `holdback config`: each setting, and where it came from.

use std::process::ExitCode;

use holdback_protocol::text::printable;
use serde_json::{Map, Value, json};

use crate::config::{self, Choice, Config, Kind, Source};
use crate::{options, terminal, typed};

/// Show each setting, and where it came from
///
/// A flag beats a variable, and a variable beats the config file. That is config.toml in HOLDBACK_HOME
/// (~/.config/holdback), or the file that HOLDBACK_CONFIG names. None is read from the current folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback config
  holdback config --json

A config file:
  version = 1
  node = \"https://node.example.com\"
  wallet = \"buyer\"")]
pub struct Arguments {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let config = config::get()?;
    if arguments.json {
        let settings: Map<_, _> =
            config.choices.iter().map(|it| (it.setting.key.into(), as_json(it))).collect();
        let file = config.file.as_ref().map(|file| file.to_string_lossy());
        terminal::print_json(&json!({ "file": file, "has_file": config.has_file, "settings": settings }))?;
    } else {
        terminal::print(&for_people(config));
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(choice: &Choice) -> Value {
    let value = shown(choice);
    match choice.source {
        Source::Variable(name) => json!({ "value": value, "source": "variable", "variable": name }),
        Source::Line(line) => json!({ "value": value, "source": "file", "line": line }),
        Source::Default => json!({ "value": value, "source": "default" }),
    }
}

fn for_people(config: &Config) -> String {
    let mut text = match &config.file {
        Some(file) if config.has_file => format!("From {}\n\n", printable(&file.to_string_lossy())),
        Some(file) => format!("There is no {}\n\n", printable(&file.to_string_lossy())),
        None => "There is no config file, since this user has no home folder\n\n".into(),
    };
    let values: Vec<_> =
        config.choices.iter().map(|it| printable(&shown(it).unwrap_or("none".into()))).collect();
    let width = values.iter().map(|value| value.chars().count()).max().unwrap_or(0);
    for (choice, value) in config.choices.iter().zip(values) {
        let source = match choice.source {
            Source::Variable(name) => name.into(),
            Source::Line(line) => format!("line {line}"),
            Source::Default => "default".into(),
        };
        text += &format!("{:15}{value:width$}  {source}\n", choice.setting.key);
    }
    if config.has_file { text } else { text + "\nhint: `holdback config --help` shows how to write one" }
}

fn shown(choice: &Choice) -> Option<String> {
    let value = choice.value.as_ref().map(|value| value.to_string_lossy().into_owned());
    match choice.setting.kind {
        Kind::Endpoint => value.as_deref().map(without_key),
        Kind::Models => value.or_else(|| Some(options::usual_models()?.to_string_lossy().into())),
        _ => value,
    }
}

/// Endpoints often carry an API key after the host, and this output gets pasted into bug reports.
fn without_key(url: &str) -> String {
    let Ok(url) = typed::http_url(url) else { return "(not a URL)".into() };
    let has_more = url.path() != "/" || url.query().is_some();
    url.origin().ascii_serialization() + if has_more { "/..." } else { "" }
}
