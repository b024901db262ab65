//! The task file, `holdback.toml`, as a buyer writes it.

mod documents;
mod keys;
mod reader;
mod run;
mod test_terms;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use self::documents::{Documents, Input};
use self::reader::{Field, Read};
use crate::digest::Digest;
use crate::money::Amount;
use crate::paths::PathTerms;
use crate::spec::OPTIONAL_PREFIXES_MAX;
use crate::spec::{Limits, TestTerms};
use crate::text::{decode_lines, line_at};
use crate::trajectory::RunTerms;

pub const TASK_BYTES_MAX: usize = 1 << 20;
/// An agent may be given it as one argument, which Linux holds to 128 KiB.
const DESCRIPTION_BYTES_MAX: usize = 96 << 10;
const TASK_VERSION: u32 = 1;
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub title: String,
    pub description: Option<String>,
    pub category: Option<String>,
    /// A folder, relative to the task file, or a git URL.
    pub repo: String,
    pub base: String,
    pub paths: PathTerms,
    pub tests: TestTerms,
    pub run: RunTerms,
    /// For a task with `[checks]` or `[judge]`.
    pub documents: Option<Documents>,
    /// A folder, relative to the task file.
    pub bundle: Option<String>,
    /// A solution that pins the tests: a patch file beside the task, or a commit.
    pub reference: Option<String>,
    /// Test ids that must pass, besides those that the pinning run finds.
    pub require: Vec<String>,
    /// Test ids, test files, or beginnings of ids followed by `*`, that may end either way.
    pub optional: Vec<String>,
    pub setup: Option<Vec<String>>,
    pub image: Option<Image>,
    pub limits: Limits,
    pub pay: Option<Pay>,
    lines: BTreeMap<String, usize>,
}

/// An OCI image layout, relative to the task file, and the manifest to use from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    pub layout: String,
    pub digest: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pay {
    pub price: Amount,
    /// Counted from funding.
    pub deadline_seconds: u32,
    /// The verifier's fee for each attempt, if the buyer names one.
    pub fee: Option<Amount>,
    pub attempts: u8,
}

/// A fault in a task file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct TaskError {
    pub line: usize,
    pub problem: String,
    pub hint: String,
}

impl Task {
    pub fn parse(bytes: &[u8]) -> Result<Self, TaskError> {
        let refuse =
            |line, problem: &str, hint: &str| TaskError { line, problem: problem.into(), hint: hint.into() };
        if bytes.len() > TASK_BYTES_MAX {
            return Err(refuse(1, "the task is larger than 1 MiB", "Check that this is the task file"));
        }
        let source = decode_lines(bytes).map_err(|line| {
            refuse(line, "this line is neither UTF-8 nor UTF-16", "Save the file as UTF-8")
        })?;
        let table = DeTable::parse(&source).map_err(|error| {
            let line = line_at(&source, error.span().map_or(0, |span| span.start));
            refuse(
                line,
                error.message().trim(),
                syntax_hint(source.lines().nth(line - 1).unwrap_or_default()),
            )
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        Self::read(&Field::root(&source, &root))
    }

    /// A complaint about the value of `key`, such as `source.base`, at its line or its table's.
    pub fn complain(&self, key: &str, problem: impl Into<String>, hint: impl Into<String>) -> TaskError {
        let of_checks =
            key.strip_prefix("tests.").filter(|_| self.documents.is_some()).map(|it| format!("checks.{it}"));
        let key = of_checks.as_deref().unwrap_or(key);
        let table = key.rsplit_once('.').map_or(key, |(table, _)| table);
        let line = self.lines.get(key).or(self.lines.get(table)).copied().unwrap_or(1);
        TaskError { line, problem: problem.into(), hint: hint.into() }
    }

    fn read(root: &Field<'_>) -> Read<Self> {
        if let Some(version) = root.at("version")
            && version.number(1, u32::MAX)? > TASK_VERSION
        {
            return Err(version.refuse("this task is for a later Holdback", "Upgrade Holdback"));
        }
        let mut lines = BTreeMap::new();
        keys::check(root, Some(&mut lines))?;
        let run = run::run_terms(root)?;
        let documents = documents::read(root)?;
        // Calls alone can be the work.
        let lacks = |table| !run.calls.is_empty() && root.at(table).is_none();
        let (paths, tests) = match &documents {
            Some(documents) => (documents.paths(), documents::program(root)?),
            None => {
                let nothing = PathTerms { writable: Vec::new(), protected: Vec::new() };
                let paths = if lacks("paths") { nothing } else { path_terms(root)? };
                (paths, if lacks("tests") { TestTerms::none() } else { test_terms::read(root)? })
            }
        };
        let base = match documents.as_ref().and_then(|documents| documents.input.as_ref()) {
            Some(_) => "HEAD".into(),
            None => root.required("source.base", "\"main\"")?.text()?,
        };
        let of_tests = |key: &str| {
            root.optional(
                &format!("{}.{key}", if documents.is_some() { "checks" } else { "tests" }),
                Field::text,
            )
        };
        let (bundle, reference) = (of_tests("bundle")?, of_tests("reference")?);
        Ok(Self {
            title: root.optional("title", Field::text)?.unwrap_or_else(|| "Untitled task".into()),
            description: root.optional("description", description)?,
            category: root.optional("category", category)?,
            repo: root.optional("source.repo", Field::text)?.unwrap_or_else(|| ".".into()),
            base,
            paths,
            tests,
            run,
            documents,
            bundle,
            reference,
            require: root.or_default("tests.require", |list| list.each(Field::scalar))?,
            optional: root.or_default("tests.optional", optional_tests)?,
            setup: root.optional("environment.setup", Field::command)?,
            image: root.optional("environment.image", image)?,
            limits: limits(root)?,
            pay: root.optional("pay", |_| pay(root))?,
            lines,
        })
    }
}

fn description(field: &Field<'_>) -> Read<String> {
    Some(field.text()?).filter(|text| text.len() <= DESCRIPTION_BYTES_MAX).ok_or_else(|| {
        field.refuse(
            "the description is over 96 KiB",
            "Commit the long parts to the repository, and name them here",
        )
    })
}

fn category(field: &Field<'_>) -> Read<String> {
    let typed = field.text()?;
    category_named(&typed).map_err(|rule| field.refuse(format!("`{typed}` is not a usable category"), rule))
}

/// The one spelling of a category, or the rule that it breaks.
pub fn category_named(typed: &str) -> Result<String, &'static str> {
    let name = typed.trim().to_ascii_lowercase();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    (is_plain && (1..=32).contains(&name.len()))
        .then_some(name)
        .ok_or("A category is up to 32 of the letters a to z, digits and `-`, as in \"bug-fix\"")
}

fn syntax_hint(line: &str) -> &'static str {
    if ["diff ", "--- ", "From ", "```"].iter().any(|start| line.starts_with(start)) {
        "This looks like a patch. Name the task first, then the submission"
    } else if line.contains(['“', '”', '‘', '’']) {
        "Replace the curly quotes with straight ones"
    } else if line.contains('\u{a0}') {
        "Replace the non-breaking space with an ordinary one"
    } else if line.contains('\\') {
        "Use `/` in paths, or put text with backslashes in 'single quotes'"
    } else {
        "Write each key once, as key = \"text\" or key = [\"a\", \"list\"]"
    }
}

fn path_terms(root: &Field<'_>) -> Read<PathTerms> {
    let writable = root.required("paths.writable", "[\"src/**\"]")?;
    let paths = PathTerms {
        writable: writable.globs()?,
        protected: root.or_default("paths.protected", Field::globs)?,
    };
    if paths.writable.is_empty() {
        return Err(writable.refuse("nothing is writable", "Name what may change, as in [\"src/**\"]"));
    }
    Ok(paths)
}

fn optional_tests(list: &Field) -> Read<Vec<String>> {
    let names: Vec<String> = list.each(Field::scalar)?;
    if names.iter().filter(|name| name.ends_with('*')).count() > OPTIONAL_PREFIXES_MAX {
        let problem = format!("`tests.optional` has over {OPTIONAL_PREFIXES_MAX} names that end in `*`");
        return Err(list.refuse(problem, "Name their files, or a shorter beginning that they share"));
    }
    Ok(names)
}

fn limits(root: &Field<'_>) -> Read<Limits> {
    let usual = Limits::default();
    Ok(Limits {
        memory_bytes: root.optional("limits.memory", Field::bytes)?.unwrap_or(usual.memory_bytes),
        disk_bytes: root.optional("limits.disk", Field::bytes)?.unwrap_or(usual.disk_bytes),
        output_bytes: root.optional("limits.output", Field::bytes)?.unwrap_or(usual.output_bytes),
        processes: root.optional("limits.processes", |n| n.number(8, 65_536))?.unwrap_or(usual.processes),
    })
}

fn image(field: &Field<'_>) -> Read<Image> {
    let typed = field.text()?;
    let pinned = typed.rsplit_once('@').and_then(|(layout, digest)| Some((layout, digest.parse().ok()?)));
    pinned.map(|(layout, digest)| Image { layout: layout.to_owned(), digest }).ok_or_else(|| {
        field.refuse(
            "the image is not pinned by digest",
            "Write image = \"FOLDER@sha256:DIGEST\", with an OCI layout and a digest from its index.json",
        )
    })
}

fn pay(root: &Field<'_>) -> Read<Pay> {
    let price_field = root.required("pay.price", "\"5 USDC\"")?;
    let price = price_field.amount()?;
    if price == Amount::ZERO {
        return Err(
            price_field.refuse("the price is zero", "Name a price, or remove [pay]: `check` needs none")
        );
    }
    Ok(Pay {
        price,
        deadline_seconds: root.optional("pay.deadline", |time| time.seconds(YEAR))?.unwrap_or(24 * 3600),
        fee: root.optional("pay.fee", Field::amount)?,
        attempts: attempts(root)?,
    })
}

fn attempts(root: &Field<'_>) -> Read<u8> {
    Ok(root.optional("pay.attempts", |count| count.number(1, 100))?.unwrap_or(1) as u8)
}
