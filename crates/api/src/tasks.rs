//! A task that a buyer has uploaded.

use alloy_primitives::B256;
use holdback_protocol::document::{Criterion, DocumentTerms};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::RunTerms;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::schema;

/// Only the account that uploaded a task can read it or post jobs for it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Task {
    #[schema(value_type = schema::Hash)]
    pub id: B256,
    pub state: TaskState,
    /// The digest of `spec`, for the terms. Null unless the task is fit.
    #[schema(value_type = Option<schema::Hash>)]
    pub work: Option<B256>,
    /// The task with everything pinned. Hold it against your own files before you sign.
    #[schema(value_type = Option<Object>)]
    pub spec: Option<Spec>,
    /// The least `grading_time` that this node accepts for it.
    pub grading_time_min: Option<u32>,
    pub problems: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// The node is running its tests.
    Pinning,
    Fit,
    /// See `problems`. Uploading it again tries again.
    Unfit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub code: String,
    pub message: String,
    pub mend: String,
}

impl Finding {
    /// The codes that say nothing about the task or the work.
    pub const OF_THE_MACHINE: [&str; 5] =
        ["machine_failed", "sandbox_failed", "git_failed", "grader_killed", "no_grader"];

    pub fn is_of_the_machine(&self) -> bool {
        Self::OF_THE_MACHINE.contains(&self.code.as_str())
    }
}

/// What a provider sees of a task before it accepts. The text is the buyer's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub title: String,
    pub description: Option<String>,
    pub category: Option<String>,
    pub commit: String,
    pub writable: Vec<String>,
    pub protected: Vec<String>,
    pub command: Vec<String>,
    /// Such as `python 3.11.7`.
    pub tools: Vec<String>,
    /// It runs a command with the network before the tests.
    #[serde(default)]
    pub setup: bool,
    /// Its tests run in an OCI image.
    #[serde(default)]
    pub image: bool,
    /// How many tests must pass.
    pub tests: usize,
    /// How long they may run.
    #[serde(default)]
    pub test_seconds: u32,
    pub hidden: bool,
    /// `split` only if every test that must pass is.
    #[schema(value_type = schema::Isolation)]
    pub isolation: Isolation,
    /// The task's `[run]`: `attested`, `hosts` and `calls`.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub run: RunTerms,
    /// For work that is a document: its formats, `judge` and criteria, without their texts.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub documents: Option<DocumentTerms>,
}

impl From<&Spec> for Summary {
    fn from(spec: &Spec) -> Self {
        Self {
            title: spec.title.clone(),
            description: spec.description.clone(),
            category: spec.category.clone(),
            commit: spec.base.commit.clone(),
            writable: spec.paths.writable.clone(),
            protected: spec.paths.protected.clone(),
            command: spec.tests.command.clone(),
            tools: spec.environment.tools.iter().map(|(tool, version)| format!("{tool} {version}")).collect(),
            setup: spec.environment.setup.is_some(),
            image: spec.environment.is_image,
            tests: spec.pins.required.len(),
            test_seconds: spec.tests.timeout_seconds,
            hidden: spec.tests.hidden,
            isolation: spec.isolation(),
            run: spec.run.clone(),
            documents: spec.documents.clone().map(without_texts),
        }
    }
}

impl Summary {
    /// Whether models are to decide it.
    pub fn is_judged(&self) -> bool {
        self.documents.as_ref().is_some_and(|documents| documents.judge.is_some())
    }

    /// Whether the same work always gets the same verdict, from one grading.
    pub fn is_repeatable(&self) -> bool {
        self.run.is_empty() && !self.is_judged()
    }
}

/// Required words may give the input away, and anyone can read an open job's summary.
fn without_texts(mut terms: DocumentTerms) -> DocumentTerms {
    for criterion in &mut terms.criteria {
        if let Criterion::Schema(text) | Criterion::Contains(text) | Criterion::Matches(text) = criterion {
            text.clear();
        }
    }
    terms
}
