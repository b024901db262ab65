//! The operator's `models.toml`. No error quotes a value, since any of them may be a key in the wrong place.

use std::collections::BTreeMap;
use std::time::Duration;

use holdback_protocol::text::{decode_lines, line_at, nearest};
use toml::{Table, Value};
use url::Url;

use crate::model::{Api, Model, Settings};

const FILE_BYTES_MAX: usize = 1 << 20;
const VERSION: i64 = 1;
const TIMEOUT_DEFAULT: Duration = Duration::from_secs(120);
const TIMEOUT_MAX: Duration = Duration::from_secs(600);
/// A model's reasoning counts against it too.
const TOKENS_DEFAULT: u32 = 8192;
const ROLES: [(&str, Role); 3] =
    [("screen", Role::Screen), ("source", Role::Source), ("advice", Role::Advice)];

/// The default is no model at all.
#[derive(Clone, Debug, Default)]
pub struct Models {
    models: BTreeMap<String, Model>,
    roles: BTreeMap<Role, Model>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Screen,
    Source,
    Advice,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
pub struct ModelsError {
    pub problem: String,
    pub hint: String,
}

type Read<T> = Result<T, ModelsError>;

fn refuse(problem: impl Into<String>, hint: impl Into<String>) -> ModelsError {
    ModelsError { problem: problem.into(), hint: hint.into() }
}

impl Models {
    /// `variable` looks up the environment variables that hold the keys.
    pub fn parse(bytes: &[u8], variable: impl Fn(&str) -> Option<String>) -> Result<Self, ModelsError> {
        let file = document(bytes)?;
        let root = Section { name: String::new(), table: &file };
        if file.get("version").is_some_and(|version| version.as_integer() != Some(VERSION)) {
            return Err(refuse("`version` is not 1", "Write version = 1, or upgrade Holdback"));
        }
        root.allow(&["version", "models", "roles"])?;
        let mut all = Self::default();
        if let Some(models) = root.section("models")? {
            for name in models.table.keys() {
                let model = models.section(name)?.map(|section| model(&section, &variable)).transpose()?;
                all.models.extend(model.map(|model| (name.clone(), model)));
            }
        }
        let Some(roles) = root.section("roles")? else { return Ok(all) };
        roles.allow(&ROLES.map(|(key, _)| key))?;
        for (key, role) in ROLES {
            let Some(name) = roles.text(key)? else { continue };
            let model = all.models.get(name).ok_or_else(|| {
                let names: Vec<&str> = all.all().map(|(name, _)| name).collect();
                let hint = match names[..] {
                    [] => "Add a [models.NAME] table, and give its NAME".into(),
                    _ => format!("Choose from `{}`", names.join("`, `")),
                };
                roles.refuse(key, "names no model of this file", hint)
            })?;
            all.roles.insert(role, model.clone());
        }
        Ok(all)
    }

    pub fn named(&self, name: &str) -> Option<&Model> {
        self.models.get(name)
    }

    pub fn role(&self, role: Role) -> Option<&Model> {
        self.roles.get(&role)
    }

    /// In the order of their names.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Model)> {
        self.models.iter().map(|(name, model)| (name.as_str(), model))
    }
}

fn document(bytes: &[u8]) -> Read<Table> {
    if bytes.len() > FILE_BYTES_MAX {
        return Err(refuse("the file is larger than 1 MiB", "Check that it is the right file"));
    }
    let text = decode_lines(bytes).map_err(|line| {
        refuse(format!("line {line} is neither UTF-8 nor UTF-16"), "Save the file as UTF-8")
    })?;
    text.parse().map_err(|error: toml::de::Error| {
        let line = line_at(&text, error.span().map_or(0, |span| span.start));
        let hint = "Write each key once, as key = \"text\", with straight quotes and ordinary spaces";
        refuse(format!("line {line}: {}", error.message().trim()), hint)
    })
}

fn model(section: &Section<'_>, variable: &impl Fn(&str) -> Option<String>) -> Read<Model> {
    section.allow(&["api", "url", "model", "key_env", "timeout", "max_tokens"])?;
    let api = match section.text("api")?.unwrap_or_default().to_lowercase().as_str() {
        "openai" => Api::Openai,
        "anthropic" => Api::Anthropic,
        "gemini" => Api::Gemini,
        _ => {
            let hint =
                "Write api = \"openai\", \"anthropic\" or \"gemini\". Most local servers speak the first";
            return Err(section.refuse("api", "is missing or unknown", hint));
        }
    };
    let id = section.text("model")?.filter(|id| (1..=200).contains(&id.len())).ok_or_else(|| {
        section.refuse("model", "is missing, or over 200 bytes", "Name the model as its vendor does")
    })?;
    let (typed_url, key) = (section.text("url")?, key(section, variable)?);
    if typed_url.is_none() && key.is_none() {
        let hint =
            "Name the variable that holds the vendor's key, or give the `url` of a server that needs none";
        return Err(section.refuse("key_env", "is missing", hint));
    }
    let url = Url::parse(typed_url.unwrap_or(api.usual_url())).ok().filter(|url| {
        matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
    });
    let url = url.ok_or_else(|| {
        let hint = "Write it as \"http://127.0.0.1:11434/v1\", and leave the key to `key_env`";
        section.refuse("url", "is not an HTTP or HTTPS URL without a password", hint)
    })?;
    let tokens_max = section.table.get("max_tokens").map_or(Some(TOKENS_DEFAULT), |count| {
        u32::try_from(count.as_integer()?).ok().filter(|count| (64..=1_000_000).contains(count))
    });
    let tokens_max = tokens_max.ok_or_else(|| {
        section.refuse("max_tokens", "is not a number from 64 to 1000000", "Write max_tokens = 8192")
    })?;
    let (url, timeout) = (api.endpoint(url, id), timeout(section)?);
    Ok(Model::new(Settings { api, url, id: id.to_owned(), key, timeout, tokens_max }))
}

fn key(section: &Section<'_>, variable: &impl Fn(&str) -> Option<String>) -> Read<Option<String>> {
    let Some(name) = section.text("key_env")? else { return Ok(None) };
    let is_surely_a_name = name.contains('_')
        && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    let shown = if is_surely_a_name { name } else { "a variable" };
    let key = variable(name).unwrap_or_default().trim().to_owned();
    if key.is_empty() {
        let hint = "Set that variable to the key. `key_env` takes the variable's name, never the key itself";
        return Err(section.refuse("key_env", &format!("names {shown}, which is not set"), hint));
    } else if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        let problem = format!("names {shown}, which holds a space or a character that no key has");
        return Err(section.refuse("key_env", &problem, "Copy the key again"));
    }
    Ok(Some(key))
}

fn timeout(section: &Section<'_>) -> Read<Duration> {
    let timeout = match section.table.get("timeout") {
        None => Some(TIMEOUT_DEFAULT),
        Some(Value::Integer(seconds)) => u64::try_from(*seconds).ok().map(Duration::from_secs),
        Some(other) => other.as_str().and_then(holdback_protocol::times::duration),
    };
    timeout.filter(|timeout| !timeout.is_zero() && *timeout <= TIMEOUT_MAX).ok_or_else(|| {
        section.refuse("timeout", "is not a time of up to 10 minutes", "Write timeout = \"90s\"")
    })
}

struct Section<'a> {
    /// With a final dot, unless it is the root.
    name: String,
    table: &'a Table,
}

impl<'a> Section<'a> {
    fn refuse(&self, key: &str, problem: &str, hint: impl Into<String>) -> ModelsError {
        refuse(format!("`{}{key}` {problem}", self.name), hint)
    }

    fn allow(&self, known: &[&str]) -> Read<()> {
        let Some(key) = self.table.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
        let hint = match nearest(key, known.iter().copied()) {
            _ if ["key", "api_key", "token"].contains(&key.as_str()) => {
                "Keep the key in an environment variable, and name that with `key_env`".into()
            }
            Some(near) => format!("Did you mean `{near}`?"),
            None => format!("Choose from `{}`", known.join("`, `")),
        };
        Err(self.refuse(key, "is not a setting", hint))
    }

    fn section(&self, key: &str) -> Read<Option<Self>> {
        let section = |value: &'a Value| match value {
            Value::Table(table) => Ok(Self { name: format!("{}{key}.", self.name), table }),
            _ => Err(self.refuse(
                key,
                "is not a table",
                "Write a [models.NAME] for each model, and one [roles]",
            )),
        };
        self.table.get(key).map(section).transpose()
    }

    fn text(&self, key: &str) -> Read<Option<&'a str>> {
        let text = |value: &'a Value| {
            value.as_str().map(str::trim).ok_or_else(|| self.refuse(key, "is not text", "Put it in quotes"))
        };
        self.table.get(key).map(text).transpose()
    }
}
