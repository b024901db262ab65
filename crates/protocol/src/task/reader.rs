//! Typed reading of TOML tables, where every complaint names its line and a next step.

use std::collections::BTreeMap;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::TaskError;
use crate::money::Amount;
use crate::paths::{Globs, PATH_PATTERNS_MAX};
use crate::text::line_at;

/// So that `writable` and `protected` together still fit a receipt.
const GLOBS_MAX: usize = PATH_PATTERNS_MAX / 2;

pub(super) type Read<T> = Result<T, TaskError>;

/// A value, with what is needed to complain about it.
#[derive(Clone)]
pub(super) struct Field<'a> {
    source: &'a str,
    /// Dotted, from the top: `tests.split.python`.
    pub name: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Field<'a> {
    pub fn root(source: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { source, name: String::new(), value }
    }

    pub fn line(&self) -> usize {
        line_at(self.source, self.value.span().start)
    }

    pub fn refuse(&self, problem: impl Into<String>, hint: impl Into<String>) -> TaskError {
        TaskError { line: self.line(), problem: problem.into(), hint: hint.into() }
    }

    fn expected(&self, what: &str, example: &str) -> TaskError {
        let key = self.name.rsplit('.').next().unwrap_or_default();
        self.refuse(format!("`{}` must be {what}", self.name), format!("Write it as {key} = {example}"))
    }

    fn child_name(&self, key: &str) -> String {
        if self.name.is_empty() { key.to_owned() } else { format!("{}.{key}", self.name) }
    }

    fn as_table(&self) -> Read<&'a DeTable<'a>> {
        self.value.get_ref().as_table().ok_or_else(|| self.expected("a table", "{ name = \"value\" }"))
    }

    /// Every key of a table, with its value.
    pub fn entries(&self) -> Read<Vec<(&'a str, Field<'a>)>> {
        let child = |key: &str, value| Self { source: self.source, name: self.child_name(key), value };
        Ok(self
            .as_table()?
            .iter()
            .map(|(key, value)| (&**key.get_ref(), child(key.get_ref(), value)))
            .collect())
    }

    /// A table whose keys the buyer chooses. None of them may hold `forbidden`.
    pub fn named<T>(
        &self,
        forbidden: char,
        read: impl Fn(&Field<'a>) -> Read<T>,
    ) -> Read<BTreeMap<String, T>> {
        let entry = |(name, value): (&str, Field<'a>)| {
            if matches!(name, "" | "." | "..") || name.contains(forbidden) || name.contains(char::is_control)
            {
                return Err(
                    value.refuse(format!("`{name}` is not a usable name"), "Use letters, digits and `_`")
                );
            }
            Ok((name.to_owned(), read(&value)?))
        };
        self.entries()?.into_iter().map(entry).collect()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    /// The value at a dotted path below this table.
    pub fn at(&self, path: &str) -> Option<Field<'a>> {
        path.split('.').try_fold(self.clone(), |table, key| {
            let value = table.value.get_ref().as_table()?.get(key)?;
            Some(Self { source: self.source, name: table.child_name(key), value })
        })
    }

    pub fn optional<T>(&self, path: &str, read: impl FnOnce(&Field<'a>) -> Read<T>) -> Read<Option<T>> {
        self.at(path).as_ref().map(read).transpose()
    }

    pub fn or_default<T: Default>(&self, path: &str, read: impl FnOnce(&Field<'a>) -> Read<T>) -> Read<T> {
        Ok(self.optional(path, read)?.unwrap_or_default())
    }

    pub fn required(&self, path: &str, example: &str) -> Read<Field<'a>> {
        self.at(path).ok_or_else(|| {
            let (table, key) = path.rsplit_once('.').unwrap_or(("", path));
            let near = self.at(table).unwrap_or_else(|| self.clone());
            near.refuse(format!("`{path}` is missing"), format!("Under [{table}], add {key} = {example}"))
        })
    }

    /// A string, or a number or flag exactly as it was typed.
    pub fn scalar(&self) -> Read<String> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => text,
            DeValue::Array(_) | DeValue::Table(_) => return Err(self.expected("text", "\"text\"")),
            _ => self.source.get(self.value.span()).unwrap_or_default(),
        };
        if text.contains('\0') {
            return Err(self.refuse(format!("`{}` holds a NUL character", self.name), "Remove it"));
        }
        Ok(text.to_owned())
    }

    pub fn text(&self) -> Read<String> {
        let text = self.scalar()?.trim().to_owned();
        if text.is_empty() {
            return Err(
                self.refuse(format!("`{}` is empty", self.name), "Give it a value, or remove the line")
            );
        }
        Ok(text)
    }

    pub fn flag(&self) -> Read<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false", "true"))
    }

    /// The items of a list. A lone value is a list of one.
    pub fn each<T, C: FromIterator<T>>(&self, read: impl Fn(&Field<'a>) -> Read<T>) -> Read<C> {
        match self.value.get_ref() {
            DeValue::Array(items) => {
                items.iter().map(|value| read(&Self { value, ..self.clone() })).collect()
            }
            _ => [read(self)].into_iter().collect(),
        }
    }

    pub fn globs(&self) -> Read<Vec<String>> {
        if self.value.get_ref().as_array().is_some_and(|items| items.len() > GLOBS_MAX) {
            let problem = format!("`{}` has over {GLOBS_MAX} globs", self.name);
            return Err(self.refuse(problem, "Name folders instead of their files, as in \"src/**\""));
        }
        self.each(|item| {
            let pattern = item.scalar()?;
            Globs::new(std::slice::from_ref(&pattern)).map(|_| pattern.clone()).map_err(|problem| {
                item.refuse(
                    format!("`{pattern}` is not a usable glob: {problem}"),
                    "Write globs from the repository's root, as in \"src/**\" or \"**/*.py\"",
                )
            })
        })
    }

    /// A list of words, or a line as one would type it into a shell.
    pub fn command(&self) -> Read<Vec<String>> {
        let words: Vec<String> = match self.value.get_ref() {
            DeValue::String(line) => {
                let needs_shell = line.contains(['&', '|', ';', '<', '>', '$', '`', '*', '\n'])
                    || line.split_whitespace().next().is_some_and(|word| word.contains('='));
                if needs_shell {
                    vec!["sh".into(), "-c".into(), self.scalar()?.replace("\r\n", "\n")]
                } else {
                    shlex::split(&self.scalar()?)
                        .ok_or_else(|| self.refuse("the command has an unclosed quote", "Close the quote"))?
                }
            }
            _ => self.each(Self::scalar)?,
        };
        if words.first().is_none_or(|program| program.trim().is_empty()) {
            return Err(self.expected("a program and its arguments", "[\"python3\", \"-m\", \"pytest\"]"));
        }
        Ok(words)
    }

    pub fn seconds(&self, most: Duration) -> Read<u32> {
        let typed = self.text()?;
        let duration = crate::times::duration(&typed)
            .ok_or_else(|| self.expected("a time with its unit", "\"90s\", \"2m\", \"24h\" or \"7d\""))?;
        if duration < Duration::from_secs(1) || duration > most {
            let hint = format!("Choose from 1s to {}", humantime::format_duration(most));
            return Err(self.refuse(format!("`{}` cannot be {typed}", self.name), hint));
        }
        Ok(duration.as_secs_f64().ceil() as u32)
    }

    pub fn number(&self, least: u32, most: u32) -> Read<u32> {
        let number =
            self.text()?.replace('_', "").parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| {
            self.expected(&format!("a whole number from {least} to {most}"), &least.to_string())
        })
    }

    /// A size from 1 MiB to 1 TiB. `MB` and `GB` are read as `MiB` and `GiB`, as container tools do.
    pub fn bytes(&self) -> Read<u64> {
        let typed = self.text()?.to_lowercase();
        let (number, unit) = typed.split_at(typed.find(char::is_alphabetic).unwrap_or(typed.len()));
        let scale = match unit.trim_end_matches('b').trim_end_matches('i') {
            "m" => Some(1u64 << 20),
            "g" => Some(1 << 30),
            _ => None,
        };
        let size = number
            .trim()
            .parse::<f64>()
            .ok()
            .zip(scale)
            .map(|(number, scale)| (number * scale as f64) as u64);
        size.filter(|size| (1 << 20..=1 << 40).contains(size))
            .ok_or_else(|| self.expected("a size from 1 MiB to 1024 GiB", "\"512 MiB\""))
    }

    pub fn amount(&self) -> Read<Amount> {
        Amount::parse(&self.text()?).map_err(|error| self.refuse(error.problem, error.hint))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Read<T> {
        let typed = self.text()?.to_lowercase().replace('_', "-");
        choices.iter().find(|(name, _)| *name == typed).map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.refuse(
                format!("`{}` cannot be `{typed}`", self.name),
                format!("Choose from `{}`", names.join("`, `")),
            )
        })
    }
}
