//! `holdback advise assess`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alloy::primitives::B256;
use holdback_api::Summary;
use holdback_client::Client;
use holdback_grader::{Fault, Project, package};
use holdback_judge::Model;
use holdback_judge::advice::{Assessment, Offer, Recommendation};
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::paths::PathTerms;
use holdback_protocol::text::printable;
use serde_json::json;

use super::{absence, bullets, said};
use crate::commands::job::find::{self, Subject};
use crate::remote::ids::Prefix;
use crate::remote::{Access, problem_of};
use crate::terminal::{self, hinted};

const TESTS_BYTES_MAX: usize = 128 << 10;

/// Weigh a task, a job or a tender before you accept it
///
/// It runs none of the buyer's code. Without a model it gives what follows from the terms.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  holdback advise assess 7c1e\n  holdback advise assess holdback.toml --json"
)]
pub struct Arguments {
    /// A task file, a folder with one, or the id of a job or tender
    #[arg(default_value = "holdback.toml", value_name = "TASK_OR_JOB")]
    subject: PathBuf,
}

/// What a model reads besides the terms.
#[derive(Default)]
struct Material {
    files: Vec<String>,
    tests: String,
}

pub async fn run(arguments: &Arguments, model: Option<&Model>, access: &Access) -> anyhow::Result<ExitCode> {
    let id =
        arguments.subject.to_str().filter(|_| !arguments.subject.exists()).and_then(|it| it.parse().ok());
    let (offer, material) = match id {
        Some(id) => from_node(&id, model.is_some(), access).await?,
        None => {
            let project = open(&arguments.subject)?;
            (Offer::from(project.task()), material(&project)?)
        }
    };
    let mut assessment = Assessment::derive(&offer);
    let mut consulted = None;
    if let Some(model) = model {
        terminal::progress(&format!("Asking {}", model.id()));
        consulted = Some(assessment.consult(model, &offer, &material.files, &material.tests).await);
    }
    let mut report = json!(assessment);
    report["model_absent"] = json!(absence(consulted));
    report["offer"] = json!(offer);
    access.report(&report, &for_people(&offer, &assessment))
}

/// A provider may have been sent the task without its hidden tests, which play no part here.
fn open(task: &Path) -> Result<Project, Fault> {
    let project = Project::open_without_bundle(task)?;
    if project.task().tests.hidden { Ok(project) } else { Project::open(task) }
}

fn material(project: &Project) -> Result<Material, Fault> {
    let (overview, mut tests) = (project.overview()?, String::new());
    for path in &overview.test_files {
        if tests.len() < TESTS_BYTES_MAX {
            tests.extend(project.text_of(path).map(|text| format!("==> {path} <==\n{text}\n")));
        }
    }
    Ok(Material { files: overview.files, tests })
}

async fn from_node(id: &Prefix, needs_material: bool, access: &Access) -> anyhow::Result<(Offer, Material)> {
    let client = access.connect().await?;
    let job = match find::subject(&client, id).await? {
        Subject::Job(job) => job,
        Subject::Tender(tender) => {
            return Ok((offer(tender.task, &tender.terms, tender.open, client.now()), Material::default()));
        }
    };
    let task = job.task.ok_or_else(|| {
        hinted("task_missing", "This job's task was never posted to this node", "Ask its buyer for the task")
    })?;
    let mut offer = offer(task, &job.terms, job.state == State::Funded, client.now());
    offer.attempts = Some(job.terms.attempts.saturating_sub(job.attempts_used));
    if !needs_material {
        return Ok((offer, Material::default()));
    }
    terminal::progress("Fetching the base");
    let material = fetch(&client, job.id).await.unwrap_or_else(|error| {
        terminal::note(&format!("The model sees only the terms: {}", problem_of(error)));
        Material::default()
    });
    Ok((offer, material))
}

async fn fetch(client: &Client, job: B256) -> anyhow::Result<Material> {
    let folder = tempfile::tempdir()?;
    let (download, copy) = (folder.path().join("base"), folder.path().join("copy"));
    client.base(job, &download).await?;
    package::check_out(&download, &copy)?;
    Ok(material(&open(&copy)?)?)
}

fn offer(task: Summary, terms: &Terms, is_available: bool, now: u64) -> Offer {
    Offer {
        title: task.title,
        description: task.description,
        paths: PathTerms { writable: task.writable, protected: task.protected },
        command: task.command,
        has_hidden_tests: task.hidden,
        has_setup: task.setup,
        calls: task.run.calls.len(),
        price: Some(Amount::from_units(terms.price)),
        stake: Amount::from_units(terms.stake),
        attempts: Some(terms.attempts),
        seconds_to_work: Some(terms.due(now).saturating_sub(now)),
        is_available,
    }
}

fn for_people(offer: &Offer, assessment: &Assessment) -> String {
    let word = |recommendation| match recommendation {
        Recommendation::Accept => "ACCEPT",
        Recommendation::Clarify => "CLARIFY",
        Recommendation::Decline => "DECLINE",
    };
    let price = offer.price.map(|price| format!(", for {price}")).unwrap_or_default();
    let headline = assessment.recommendation.map_or("NO OBSTACLE IN THE TERMS", word);
    let mut text = format!("{headline}  {}{price}\n", printable(&offer.title));
    text += &bullets("From the terms", assessment.cautions.iter().map(|caution| &caution.message));
    if let Some(view) = &assessment.view {
        let cap = match assessment.confidence_max {
            100 => String::new(),
            most => format!(" (at most {most}, since it has not read the tests that decide)"),
        };
        let (model, word) = (printable(&view.model), word(view.recommendation));
        text += &format!(
            "\n{model} says {word}, with confidence {}{cap}:\n{}",
            view.confidence,
            said(&view.reason)
        );
        text += &bullets("It would ask the buyer", &view.questions);
    }
    text
}
