//! The options that name an agent, and say what its run may spend and reach.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alloy::hex;
use alloy::transports::http::reqwest::Url;
use holdback_attest::Attester;
use holdback_gateway::{Access, Credential, Problem, Reach, price_table};
use holdback_harness::{Agent, Settings, read_agents};
use holdback_jobs::random_bytes;
use holdback_protocol::text::nearest;
use holdback_protocol::trajectory::{JobBinding, PriceTable, Usd, host_named};

use super::{home, recorder_key};
use crate::terminal::hinted;
use crate::{typed, written};

const PRICES_MEBIBYTES_MAX: u64 = 16;
const AGENT: &str = "The agent";
const RUN: &str = "Its run";

#[derive(Clone, clap::Args)]
pub struct RunOptions {
    /// An agent of the agents' file, in place of a command. `holdback run` chooses among several
    #[arg(long, value_name = "NAME", conflicts_with = "command", help_heading = AGENT)]
    agent: Vec<String>,
    /// The file that names agents [default: agents.toml]
    #[arg(long, value_name = "FILE", conflicts_with = "command", help_heading = AGENT)]
    agents: Option<PathBuf>,
    /// Give the agent a variable; with no value, the one that it has here. No other variable enters
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = AGENT)]
    env: Vec<String>,
    /// Show the agent one more file or folder, read-only
    #[arg(long, value_name = "PATH", help_heading = AGENT)]
    expose: Vec<PathBuf>,
    /// Stop the agent after this long [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = typed::seconds, help_heading = AGENT)]
    timeout: Option<u32>,
    /// Halt when models and gas have cost this many dollars [default: no limit]
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = RUN)]
    budget: Option<Usd>,
    /// A TOML file of prices, laid over the built-in table
    #[arg(long, env = "HOLDBACK_PRICES", value_name = "FILE", help_heading = RUN)]
    prices: Option<PathBuf>,
    /// Let the agent reach this host, beside those that the task allows
    #[arg(long, value_name = "HOST", value_parser = host_named, help_heading = RUN)]
    allow_host: Vec<String>,
    /// Let allowed hosts be on this machine or its private network
    #[arg(long, help_heading = RUN)]
    allow_private_hosts: bool,
    #[command(flatten)]
    tools: ToolOptions,
    /// What attests the run: software, tpm[:TCTI] or tsm
    #[arg(long, value_name = "LEVEL", default_value = "software", value_parser = attester, help_heading = RUN)]
    attest: Attester,
    /// The agent's command. {task} in it stands for the brief, and {task_file} for the brief's path
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// The secrets for an agent's calls other than to models.
#[derive(Clone, clap::Args)]
pub struct ToolOptions {
    /// Add a variable's value to the requests to a host, outside the sandbox; with no header, as a bearer token
    #[arg(long, value_name = "HOST=[HEADER:]VARIABLE", help_heading = RUN)]
    credential: Vec<String>,
    /// The JSON-RPC endpoint that the agent may send transactions to; their gas counts in the budget
    #[arg(long, env = "HOLDBACK_GAS_RPC_URL", hide_env_values = true, value_name = "URL")]
    #[arg(value_parser = typed::http_url, help_heading = RUN)]
    gas_rpc_url: Option<Url>,
}

impl ToolOptions {
    /// With the models' keys of this environment.
    pub fn access(&self) -> anyhow::Result<Access> {
        let mut access = Access::from_env().map_err(unusable("access_invalid"))?;
        access.rpc_url = self.gas_rpc_url.clone().or(access.rpc_url);
        for typed in &self.credential {
            access.credentials.push(credential(typed)?);
        }
        Ok(access)
    }
}

impl RunOptions {
    pub fn agent(&self) -> anyhow::Result<Agent> {
        let mut team = self.team()?;
        let choice =
            format!("Choose `{}` with --agent", team.keys().cloned().collect::<Vec<_>>().join("`, `"));
        let only = team.pop_first().filter(|_| team.is_empty());
        only.map(|(_, agent)| agent)
            .ok_or_else(|| hinted("agent_missing", "This takes one agent, and has several", choice))
    }

    /// At least one, each by its name or else its program's.
    pub fn team(&self) -> anyhow::Result<BTreeMap<String, Agent>> {
        let team = match self.command.first() {
            None => self.listed_agents()?,
            Some(program) => {
                let (command, env, expose) = (self.command.clone(), BTreeMap::new(), Vec::new());
                [(program.clone(), Agent { command, env, expose, timeout_seconds: Agent::TIMEOUT_SECONDS })]
                    .into()
            }
        };
        team.into_iter().map(|(name, agent)| Ok((name, self.equipped(agent)?))).collect()
    }

    fn equipped(&self, mut agent: Agent) -> anyhow::Result<Agent> {
        for setting in &self.env {
            let (name, value) = match setting.split_once('=') {
                Some((name, value)) => (name, value.into()),
                None => (setting.as_str(), variable(setting, "--env")?),
            };
            agent.env.insert(name.into(), value);
        }
        agent.expose.extend(self.expose.iter().cloned());
        agent.timeout_seconds = self.timeout.unwrap_or(agent.timeout_seconds);
        Ok(agent)
    }

    fn listed_agents(&self) -> anyhow::Result<BTreeMap<String, Agent>> {
        if self.agent.is_empty() && self.agents.is_none() {
            let hint = "Give its command after `--`, as in `-- my-agent {task}`, name one of agents.toml with --agent, or take them all with --agents agents.toml";
            return Err(hinted("agent_missing", "No agent is named", hint));
        }
        let file = self.agents.as_deref().unwrap_or(Path::new("agents.toml"));
        let mut agents = read_agents(file)?;
        if let Some(name) = self.agent.iter().find(|name| !agents.contains_key(*name)) {
            let names: Vec<&str> = agents.keys().map(String::as_str).collect();
            let choice = format!("Choose `{}` with --agent", names.join("`, `"));
            let hint = nearest(name, names).map_or(choice, |near| format!("Did you mean `{near}`?"));
            return Err(hinted("agent_missing", format!("{} has no agent `{name}`", file.display()), hint));
        }
        agents.retain(|name, _| self.agent.is_empty() || self.agent.contains(name));
        Ok(agents)
    }

    /// Without a `folder`, each call names a new one among the user's runs.
    pub fn settings(&self, job: Option<JobBinding>, folder: Option<PathBuf>) -> anyhow::Result<Settings> {
        Ok(Settings {
            prices: read_prices(self.prices.as_deref())?,
            folder: folder.map_or_else(new_folder, Ok)?,
            access: self.tools.access()?,
            budget: self.budget,
            more_hosts: self.allow_host.iter().cloned().collect(),
            // The upstreams are the user's own choice, and often a model on this machine.
            reach: Reach { private_hosts: self.allow_private_hosts, private_upstreams: true },
            job,
            recorder: recorder_key()?,
            attester: self.attest.clone(),
        })
    }
}

/// The built-in table, with those of `file` laid over it.
pub fn read_prices(file: Option<&Path>) -> anyhow::Result<PriceTable> {
    let own = file.map(|file| written::bytes(file, PRICES_MEBIBYTES_MAX)).transpose();
    let own =
        own.map_err(|error| hinted("prices_invalid", error.to_string(), "Check the path of the prices"))?;
    price_table(own.as_deref()).map_err(unusable("prices_invalid"))
}

fn unusable(code: &'static str) -> impl Fn(Problem) -> anyhow::Error {
    move |problem| hinted(code, problem.problem, problem.hint)
}

/// A budget may be finer than USDC is.
fn dollars(typed: &str) -> Result<Usd, String> {
    typed.trim().trim_start_matches('$').parse().or_else(|_| typed::amount(typed).map(Usd::from))
}

fn attester(typed: &str) -> Result<Attester, String> {
    typed
        .parse()
        .map_err(|problem: holdback_attest::Problem| format!("{}. {}", problem.problem, problem.hint))
}

fn variable(name: &str, option: &str) -> anyhow::Result<String> {
    env::var(name).map_err(|_| {
        hinted(
            "variable_missing",
            format!("{option} names the variable {name}, which is not set"),
            "Export it first",
        )
    })
}

/// No error quotes what was typed, in case that was the secret itself.
fn credential(typed: &str) -> anyhow::Result<Credential> {
    let read = || {
        let (host, source) = typed.split_once('=')?;
        let (header, name) =
            source.split_once(':').map_or((None, source), |(header, name)| (Some(header), name));
        let secret = env::var(name.trim()).ok()?;
        let value = if header.is_some() { secret } else { format!("Bearer {secret}") };
        Some(Credential {
            host: host_named(host).ok().map(|_| host.trim().to_owned())?,
            header: header.unwrap_or("authorization").into(),
            value,
        })
    };
    read().ok_or_else(|| {
        let hint =
            "Export the secret, and write api.example.com=MY_TOKEN or api.example.com=X-Api-Key:MY_KEY";
        hinted("credential_invalid", "--credential must name a host, and a variable that is set", hint)
    })
}

/// Its name sorts by time.
fn new_folder() -> anyhow::Result<PathBuf> {
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "");
    Ok(home()?.join("runs").join(format!("{time}-{}", hex::encode(&random_bytes()[..4]))))
}
