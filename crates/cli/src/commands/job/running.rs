//! `holdback job run`: have the node run one of its agents on a job, with the provider's keys.

use std::path::PathBuf;
use std::process::ExitCode;

use holdback_api::{AgentRun, AgentRunState, Job};
use holdback_client::{Client, Error};
use holdback_gateway::{Access as Keys, Credential};
use holdback_harness::files;
use holdback_protocol::digest::{Digest, canonical_json};
use holdback_protocol::money::Amount;
use serde_json::json;

use super::{describe, find, recorded, share_of, submit};
use crate::layout::row;
use crate::options::{ToolOptions, home};
use crate::remote::evidence::{Evidence, SavedRun, SavedWork};
use crate::remote::ids::{Prefix, short};
use crate::remote::{Access, disk, saved, waiting};
use crate::terminal::{self, hinted};
use crate::typed;

/// Have the node run one of its agents on a job that you hold, and submit the work
///
/// The node gets the model keys in your environment, sealed, and keeps them in memory for this one run. It records
/// the run itself, so the work can meet a task's `calls`. Exits 0 on a pass and 1 on a fail.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback job run 7c1e --agent mini --budget '$0.50' --only openai
  holdback job run 7c1e")]
pub struct Arguments {
    /// The job's id
    job: Prefix,
    /// One of the node's agents [default: start none, and follow the newest run]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The most that models and gas may cost [default: what the job would pay you]
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount, requires = "agent")]
    budget: Option<Amount>,
    /// Give the node only this vendor's key. May be repeated [default: all that are set]
    #[arg(long, value_name = "VENDOR", requires = "agent")]
    only: Vec<Vendor>,
    #[command(flatten)]
    tools: ToolOptions,
    /// Exit once the run has begun
    #[arg(long)]
    no_wait: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Vendor {
    Openai,
    Anthropic,
    Gemini,
    None,
}

impl Arguments {
    fn keys(&self) -> anyhow::Result<Keys> {
        let mut keys = self.tools.access()?;
        let upstreams = [
            (Vendor::Openai, &mut keys.openai),
            (Vendor::Anthropic, &mut keys.anthropic),
            (Vendor::Gemini, &mut keys.gemini),
        ];
        for (vendor, upstream) in upstreams {
            upstream.take_if(|_| !self.only.is_empty() && !self.only.contains(&vendor));
        }
        Ok(keys)
    }
}

pub async fn run(arguments: &Arguments, access: &Access) -> anyhow::Result<ExitCode> {
    let client = access.connect().await?;
    let job = find::job(&client, &arguments.job).await?;
    let id = short(job.id);
    let newest = job.agent_runs.iter().rfind(|run| run.provider == client.address()).cloned();
    let run = match (&arguments.agent, newest) {
        (Some(_), Some(run)) if run.state == AgentRunState::Running => {
            terminal::note(&format!("Run {} is under way, so no other is started", run.number));
            run
        }
        (Some(agent), _) => start(arguments, &client, &job, agent).await?,
        (None, newest) => newest.ok_or_else(|| {
            let hint = format!("Start one with --agent. {}", offered(&client));
            hinted("run_missing", format!("The node has run no agent for you on job {id}"), hint)
        })?,
    };
    if arguments.no_wait {
        let text = format!("Run {} has begun\n\nNext: holdback job run {id}", run.number);
        return access.report(&json!({ "run": run, "job": job }), &text);
    }
    let (job, run) = waiting("Waiting for the agent", client.run_end(job.id, run.number)).await?;
    let Some(number) = run.submission else {
        let code = if run.state == AgentRunState::Lost { "run_lost" } else { "run_failed" };
        let (note, log) = run.note.as_deref().map_or(("", ""), |it| it.split_once('\n').unwrap_or((it, "")));
        let cost = run.totals.map(|totals| format!(", and cost {}", totals.usd)).unwrap_or_default();
        eprint!("{}", terminal::log_tail(log));
        let problem = format!("Run {} spent no attempt{cost}: {note}", run.number);
        return Err(hinted(code, problem, "With --agent, this command starts another and pays for it anew"));
    };
    let mut verdict = submit::hear(&client, job.id, number).await?;
    let folder = keep(&client, &job, &run, number).await.inspect_err(|error| {
        terminal::warning(&format!("The trajectory was not saved: {error}"));
    });
    let folder = folder.ok().map(|folder| folder.to_string_lossy().into_owned());
    verdict.text += &format!("\n\n{}", describe::agent_run(&run));
    verdict.text.extend(folder.iter().map(|folder| row("Trajectory", folder)));
    (verdict.value["run"], verdict.value["trajectory"]) = (json!(run), json!(folder));
    verdict.report(access)
}

async fn start(arguments: &Arguments, client: &Client, job: &Job, agent: &str) -> anyhow::Result<AgentRun> {
    if !client.node().agents.iter().any(|name| name == agent) {
        return Err(hinted("agent_unknown", format!("The node has no agent `{agent}`"), offered(client)));
    }
    let keys = arguments.keys()?;
    let upstreams = [&keys.openai, &keys.anthropic, &keys.gemini].into_iter().flatten().map(|it| &it.url);
    let hosts = upstreams.chain(&keys.rpc_url).filter_map(|url| url.host_str());
    let hosts: Vec<&str> =
        hosts.chain(keys.credentials.iter().map(|Credential { host, .. }| &**host)).collect();
    if !hosts.is_empty() {
        terminal::note(&format!("The node gets your access to {}", hosts.join(", ")));
    }
    let budget = arguments.budget.unwrap_or(share_of(&job.terms));
    Ok(client.start_run(job, agent, budget, &keys).await?)
}

fn offered(client: &Client) -> String {
    match &client.node().agents[..] {
        [] => "This node runs none: see `holdback work` for running your own".into(),
        names => format!("The node has {}", names.join(", ")),
    }
}

/// Saves the run beside the provider's own, and what a case would need of it.
async fn keep(client: &Client, job: &Job, run: &AgentRun, number: u32) -> anyhow::Result<PathBuf> {
    let (seal, patch) = (client.disclosed(job.id).await?.seal, client.patch(job.id, number).await?);
    let content = Digest::of(&patch);
    if seal.summary.submission != content {
        return Err(Error::Untrusted("its newest trajectory is of other work".into()).into());
    }
    let folder = home()?.join("runs").join(format!("job-{}-node-{}", short(job.id), run.number));
    let keys = recorded::fetch(client, job.id, &seal, None, &folder).await?.map_err(anyhow::Error::msg)?;
    disk::write(&folder.join(files::SUMMARY), &canonical_json(&seal))?;
    disk::write(&folder.join(files::PATCH), &patch)?;
    saved::keep(client, job).await?;
    if job.terms.is_disputable() {
        let (evidence, content) = (Evidence::of(job.id)?, content.0.into());
        evidence.keep_bytes(content, &patch, &client.envelope(job.id, number).await?)?;
        evidence.note(SavedWork { content, submission: None, is_held: false })?;
        evidence.keep_run(&SavedRun { content, keys, claim: None }, &folder.join(files::BODY))?;
    }
    Ok(folder)
}
