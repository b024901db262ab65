//! `holdback review`: a person's last word on work that the judges hold.

use std::process::ExitCode;

use futures_util::TryStreamExt;
use holdback_api::HeldWork;
use holdback_client::Client;
use holdback_protocol::text::printable;
use serde_json::json;

use crate::layout::{row, words};
use crate::remote::Access;
use crate::remote::ids::{Prefix, short};
use crate::terminal::hinted;
use crate::typed::utc;

/// Read work that a node's judges hold, and overrule or uphold them
///
/// It is for the accounts that the operator has named with `holdback serve --reviewer`.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback review list
  holdback review show 7c1e
  holdback review overrule 7c1e")]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List what waits for a person
    List,
    /// Show a job's input, its result, and why it is held
    Show {
        /// The job's id
        job: Prefix,
    },
    /// The work is good: it passes
    Overrule(Deciding),
    /// The work is not: it fails
    Uphold(Deciding),
}

#[derive(clap::Args)]
struct Deciding {
    /// The job's id
    job: Prefix,
    /// As `show` printed it. It refuses if other work is held by now
    #[arg(long, value_name = "ID")]
    read: Option<Prefix>,
}

pub fn run(Arguments { action, access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async {
        let client = access.connect().await?;
        let work = match action {
            Action::List => return list(access, &client).await,
            Action::Show { job }
            | Action::Overrule(Deciding { job, .. })
            | Action::Uphold(Deciding { job, .. }) => find(&client, job).await?,
        };
        let (Action::Overrule(deciding) | Action::Uphold(deciding)) = action else {
            return access.report(&work, &describe(&work));
        };
        if deciding.read.as_ref().is_some_and(|read| !read.begins(work.findings.salt.0.into())) {
            return Err(hinted(
                "other_work",
                "The job now holds other work than you read",
                "Read it with `holdback review show`",
            ));
        }
        let pays = matches!(action, Action::Overrule(_));
        client.review(&work, pays).await?;
        let text = format!("The work of job {} {}", short(work.job), if pays { "passes" } else { "fails" });
        access.report(&json!({ "job": work.job, "pays": pays }), &text)
    })
}

async fn list(access: &Access, client: &Client) -> anyhow::Result<ExitCode> {
    let held: Vec<HeldWork> = client.held_works().try_collect().await?;
    let line = |it: &HeldWork| {
        let (id, flags) = (short(it.job), it.findings.flags_in_words());
        format!("{id}  {:>12}  until {}  {}  [{flags}]\n", it.price, utc(it.until), printable(&it.title))
    };
    let text: String = held.iter().map(line).collect();
    access
        .report(&json!({ "held": held }), if held.is_empty() { "No work waits for a review" } else { &text })
}

async fn find(client: &Client, typed: &Prefix) -> anyhow::Result<HeldWork> {
    let id = match typed.whole() {
        Some(id) => id,
        None => {
            let ids: Vec<_> = client.held_works().map_ok(|it| it.job).try_collect().await?;
            typed.among(ids, "job with held work", "See `holdback review list`")?
        }
    };
    Ok(client.held_work(id).await?)
}

fn describe(HeldWork { job, title, price, judge, findings, until, input, result }: &HeldWork) -> String {
    let language = judge.language.as_ref().map(|tag| format!(", in {tag}")).unwrap_or_default();
    let mut text = row("Job", job) + &row("Title", title) + &row("Price", price);
    text += &(row("Kind", words(judge.kind) + &language) + &row("Flags", findings.flags_in_words()));
    if let Some(opinion) = &findings.source {
        text += &row(
            "Judge",
            format!("{}: {}, confidence {}", opinion.model, words(opinion.answer), opinion.confidence),
        );
        text += &row("", &opinion.reason);
    }
    let otherwise = if findings.source.is_some() { "fails" } else { "passes" };
    text += &row("Held until", format!("{}, and then it {otherwise}", utc(*until)));
    for (name, document) in [("Input", input), ("Result", result)] {
        // A reviewer must see all of it, so no line is shortened.
        let lines =
            document.iter().flat_map(|it| it.lines()).map(|line| format!("  | {}\n", printable(line)));
        text += &format!("\n{name}:\n{}", lines.collect::<String>());
    }
    text + &format!(
        "\nNext: holdback review overrule {0} --read {1}\n  or: holdback review uphold {0} --read {1}",
        short(*job),
        short(findings.salt.0.into())
    )
}
