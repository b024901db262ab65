//! Work that is a document: its input as a base, its result as a change, and its criteria as tests.

use std::collections::BTreeMap;

use holdback_protocol::document::{Criterion, DOCUMENT_BYTES_MAX, DocumentTerms, Pair};
use holdback_protocol::evidence::{Isolation, Outcome, TestResult};
use holdback_protocol::text;
use serde::{Deserialize, Serialize};

use crate::bench::Bench;
use crate::cache::Cache;
use crate::fault::Fault;
use crate::git::{Kind, Repository, Tree};
use crate::patch::{self, Blob, Difference, Differences, Refusal};
use crate::project::Project;
use crate::site::Observation;

const WELL_FORMED: &str = "well formed";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Texts {
    pub input: String,
    pub result: String,
}

/// In UTF-8, or else what is wrong with it.
pub(crate) fn text_of(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > DOCUMENT_BYTES_MAX {
        return Err(format!("is over {} MiB", DOCUMENT_BYTES_MAX >> 20));
    }
    text::decode(bytes).map_err(|line| format!("is neither UTF-8 nor UTF-16 at line {line}"))
}

/// A submission is the result itself, or else a patch that git made of a working copy.
pub(crate) fn apply(submission: &[u8], terms: &DocumentTerms, base: &Tree) -> Result<Differences, Refusal> {
    if submission.is_empty() {
        return Ok(Differences::new());
    }
    let path = terms.result_path();
    let mut differences = match submission.starts_with(b"diff --git ").then(|| patch::apply(submission, base))
    {
        Some(Ok(differences)) => differences,
        Some(Err(Refusal::Fault(fault))) => return Err(Refusal::Fault(fault)),
        _ => {
            let after = Some(Blob { kind: Kind::File, content: submission.to_vec() });
            [(path.clone(), Difference { before: None, after, moved_from: None })].into()
        }
    };
    if let Some(blob) = differences.get_mut(&path).and_then(|difference| difference.after.as_mut()) {
        let text = text_of(&blob.content).map_err(|flaw| Refusal::Invalid(format!("The result {flaw}")))?;
        if !matches!(blob.kind, Kind::File | Kind::Executable) {
            return Err(Refusal::Invalid(format!("`{path}` is not a plain file")));
        }
        *blob = Blob { kind: Kind::File, content: text.into_bytes() };
    }
    Ok(differences)
}

/// Reads the result before any program runs.
pub(crate) fn examine(
    terms: &DocumentTerms,
    bench: &Bench<'_>,
) -> Result<BTreeMap<String, Result<(), String>>, Fault> {
    let (input, path) = (bench.site.project.input(terms)?, terms.result_path());
    let result = bench.read(&path).and_then(|bytes| String::from_utf8(bytes).ok());
    let result = result
        .ok_or(format!("There is no `{path}`"))
        .and_then(|result| holdback_checks::well_formed(terms.result, &result).map(|()| result));
    let pair: Result<Pair<'_>, &String> = result.as_ref().map(|result| terms.pair(&input, result));
    let mut outcomes = BTreeMap::from([(WELL_FORMED.to_owned(), pair.map(drop).map_err(String::clone))]);
    for (index, criterion) in terms.criteria.iter().enumerate() {
        let earlier = terms.criteria[..index].iter().filter(|it| it.key() == criterion.key()).count();
        let id = match criterion {
            Criterion::Contains(_) | Criterion::Matches(_) => format!("{} {}", criterion.key(), earlier + 1),
            _ => criterion.key().into(),
        };
        let unread = |_| "The result could not be read".to_owned();
        outcomes.insert(id, pair.map_err(unread).and_then(|pair| holdback_checks::check(criterion, pair)));
    }
    Ok(outcomes)
}

pub(crate) fn add_to(
    observation: &mut Observation,
    terms: &DocumentTerms,
    outcomes: BTreeMap<String, Result<(), String>>,
) {
    if !terms.has_program {
        observation.run.tests.clear();
        observation.run.isolation = Isolation::Split;
    }
    for (id, outcome) in outcomes {
        observation.messages.extend(outcome.clone().err().map(|message| (id.clone(), message)));
        let outcome = if outcome.is_ok() { Outcome::Passed } else { Outcome::Failed };
        let test = TestResult { id, file: String::new(), outcome, inline: false, provider_decided: false };
        observation.run.tests.push(test);
    }
    observation.run.tests.sort_by(|one, other| one.id.cmp(&other.id));
}

/// The result in work for these terms, for whoever lacks the task.
pub fn result_in(terms: &DocumentTerms, work: &[u8]) -> Result<Option<String>, Fault> {
    let repository = Repository::of_file(&terms.input_path(), b"", &Cache::open()?)?;
    let Some(commit) = repository.commit("HEAD")? else { return Ok(None) };
    result_of(work, terms, &Tree::new(repository, commit))
}

fn result_of(submission: &[u8], terms: &DocumentTerms, base: &Tree) -> Result<Option<String>, Fault> {
    let blob = match apply(submission, terms, base) {
        Ok(mut differences) => differences.remove(&terms.result_path()).and_then(|it| it.after),
        Err(Refusal::Invalid(_)) => None,
        Err(Refusal::Fault(fault)) => return Err(fault),
    };
    Ok(blob.and_then(|blob| String::from_utf8(blob.content).ok()))
}

impl Project {
    pub fn documents(&self) -> Option<&DocumentTerms> {
        self.task().documents.as_ref().map(|documents| &documents.terms)
    }

    /// None unless the task is a document's, and the submission has a result for it.
    pub fn texts(&self, submission: &[u8]) -> Result<Option<Texts>, Fault> {
        let Some(terms) = self.documents() else { return Ok(None) };
        let result = result_of(submission, terms, &self.tree)?;
        result.map(|result| Ok(Texts { input: self.input(terms)?, result })).transpose()
    }

    /// Refuses a criterion or an input that could not be read.
    pub(crate) fn check_documents(&self) -> Result<(), Fault> {
        let Some(terms) = self.documents() else { return Ok(()) };
        for criterion in &terms.criteria {
            let key = format!("checks.{}", criterion.key());
            holdback_checks::validate(criterion)
                .map_err(|flaw| self.complain(&key, flaw, "Mend it, or remove it"))?;
        }
        if self.tree.node(&terms.result_path())?.is_some() {
            return Err(self.complain(
                "source",
                "the base has a result already",
                "Name the input under [input]",
            ));
        }
        let hint = "Mend the input, or give its `format`";
        holdback_checks::well_formed(terms.input, &self.input(terms)?)
            .map_err(|flaw| self.complain("input", format!("the input cannot be used: {flaw}"), hint))
    }

    fn input(&self, terms: &DocumentTerms) -> Result<String, Fault> {
        let (path, hint) = (terms.input_path(), "Name the input under [input], and remove [source]");
        let node = self.tree.node(&path)?.filter(|node| node.kind == Kind::File);
        let node = node.ok_or_else(|| self.complain("source", format!("the base has no `{path}`"), hint))?;
        text_of(&self.tree.content(&node)?)
            .map_err(|flaw| self.complain("source", format!("`{path}` {flaw}"), hint))
    }
}
