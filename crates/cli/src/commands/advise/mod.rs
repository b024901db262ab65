//! `holdback advise`: advice that never touches money.

mod assess;
mod draft;
mod retry;
mod screen;

use std::process::ExitCode;

use holdback_judge::advice::AdviceError;
use holdback_judge::{Model, Role};
use holdback_protocol::text::{printable, to_utf8_bytes};

use crate::options::ModelOptions;
use crate::remote::Access;
use crate::terminal::{self, hinted};

/// Draft a task, assess one, screen a diff or plan a retry
///
/// No verdict or payment depends on it.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback advise draft 'Make split() lose no cent. 5 USDC, within two days'
  holdback advise assess 7c1e
  holdback advise retry holdback.toml my-branch")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    Draft(draft::Arguments),
    Assess(assess::Arguments),
    Screen(screen::Arguments),
    Retry(retry::Arguments),
}

pub fn run(Arguments { action, models, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let models = models.open()?;
        let model = models.role(Role::Advice);
        match action {
            Action::Draft(arguments) => {
                draft::run(arguments, needed(model, "Drafting a task")?, access).await
            }
            Action::Assess(arguments) => assess::run(arguments, model, access).await,
            Action::Screen(arguments) => {
                screen::run(arguments, needed(model, "Screening a diff")?, access).await
            }
            Action::Retry(arguments) => retry::run(arguments, model, access).await,
        }
    })
}

fn needed<'a>(model: Option<&'a Model>, deed: &str) -> anyhow::Result<&'a Model> {
    model.ok_or_else(|| {
        hinted(
            "model_missing",
            format!("{deed} needs a model, and none has the role `advice`"),
            "Write advice = \"NAME\" under [roles] in a models.toml, and name that with --models; see docs/models.md",
        )
    })
}

fn failed(error: AdviceError) -> anyhow::Error {
    hinted("advice_failed", error.problem, error.hint)
}

/// For advice that stands without a model: tells why the model's part is missing, if it is, and returns that.
fn absence(consulted: Option<Result<(), AdviceError>>) -> Option<String> {
    let why = match consulted {
        Some(outcome) => outcome.err()?.problem,
        None => "No model has the role `advice`".into(),
    };
    terminal::note(&format!("{why}. This advice was derived without one"));
    Some(why)
}

fn diff_text(patch: &[u8]) -> String {
    String::from_utf8_lossy(&to_utf8_bytes(patch)).into_owned()
}

/// A model's words behind a margin, so that they cannot pass for ours.
fn said(words: &str) -> String {
    words.lines().map(|line| format!("  | {}\n", printable(line))).collect()
}

fn bullets(heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines: String = items.into_iter().map(|item| format!("  - {}\n", printable(item.as_ref()))).collect();
    if lines.is_empty() { lines } else { format!("\n{heading}:\n{lines}") }
}
