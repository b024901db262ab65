//! Takes a provider's request that the node run an agent, and starts that at once: its keys are kept nowhere else.

use std::path::Path;
use std::sync::Arc;

use alloy::primitives::{Address, B256};
use holdback_api::{AgentRun, AgentRunState, Job, RunRequest};
use holdback_gateway::{Access, Reach};
use holdback_protocol::escrow::{Mandate, State};
use holdback_protocol::trajectory::{JobBinding, Usd};
use tokio::sync::OwnedSemaphorePermit;

use super::Desk;
use super::submitting::next_entry;
use crate::denial::{DenialKind, DeskError, Result, wrong_state};
use crate::duties::Hosting;
use crate::examiner::{Assignment, Outfit, Scrutiny, Start, Undertaking};
use crate::file::{Commission, Entry, HostedRun, JobFile, Posted};
use crate::stored::blob;
use crate::{Agents, Outbound, system_time};

/// Runs that fail spend no attempt, so the attempts alone would not bound them.
const RUNS_MAX: usize = 20;
/// Before the work is due, for ending the run and storing it.
const SUBMITTING_SECONDS: u64 = 30;
/// Beside the agent's own time, for unpacking the task and for its set-up.
const PREPARING_SECONDS: u64 = 900;
const BUSY_SECONDS: u64 = 10;

impl Desk {
    pub async fn start_run(
        self: &Arc<Self>,
        caller: Address,
        id: B256,
        request: RunRequest,
    ) -> Result<AgentRun> {
        let (file, source) = (self.providers_file(caller, id).await?, request.source());
        if let Some(index) = file.runs.iter().position(|run| run.source == source) {
            return Ok(self.run_view(&file, index));
        }
        let agents = self.parts.policy.agents.as_ref();
        let offered = agents.and_then(|agents| Some((agents, agents.named.get(&request.agent)?)));
        let (agents, agent) = offered.ok_or_else(|| {
            let hint =
                "`agents` in /v1/node lists them. An operator offers some with `holdback serve --agents`";
            DenialKind::Invalid.because("agent_unknown", "This node runs no agent of that name", hint)
        })?;
        let Entry { provider, payee, round, attempt, .. } =
            self.entry_to_run_for(&file, caller, request.attempt)?;
        let hash = self.deployment().signing_hash(&Mandate {
            jobId: id,
            provider,
            payee,
            round,
            source: source.clone(),
        });
        let mandate = self.signed_by(caller, hash, request.signature.clone(), "mandate").await?;
        let binding = JobBinding { job_id: id, provider, round, attempt };
        let access = self.admit_access(&binding, &request)?;
        let due = file.standing().until.unwrap_or_default();
        let seconds = due.saturating_sub(self.now() + SUBMITTING_SECONDS).min(agents.seconds_max.into());
        let Some(posted) = file.posted.clone().filter(|_| seconds > 0) else {
            return Err(wrong_state(State::Accepted, "its work is due too soon for a run"));
        };
        let place = self.run_places.clone().try_acquire_owned().map_err(|_| {
            let detail = "The node is running as many agents as it can";
            DenialKind::Later { seconds: BUSY_SECONDS }.because("runs_busy", detail, "Ask again later")
        })?;

        let scratch = tempfile::TempDir::new_in(&self.parts.scratch)?;
        let assignment = Assignment {
            undertaking: Undertaking {
                spec: self.require(blob::spec(file.terms.work)).await?,
                permissions: self.permissions(posted.author),
                scrutiny: Scrutiny::Paths,
                speaks: false,
            },
            agent: agent.clone(),
            outfit: self.outfit(agents, &posted, binding, access, request.budget.into(), scratch.path()),
            tries: 1,
            seconds: seconds as u32,
            start: Start::Afresh,
        };
        let run = HostedRun {
            agent: request.agent,
            provider,
            source: source.clone(),
            started_at: self.now(),
            runner: self.runner.clone(),
            ends_by: system_time() + seconds + PREPARING_SECONDS,
            end: None,
        };
        let (commission, reader) = (Commission { source, mandate }, request.reader);
        let hosting = Hosting { binding, commission, reader, posted, scratch, ends_by: run.ends_by };
        self.launch(file, run, hosting, assignment, place).await
    }

    fn outfit(
        &self,
        agents: &Agents,
        posted: &Posted,
        job: JobBinding,
        access: Access,
        budget: Usd,
        scratch: &Path,
    ) -> Outfit {
        let is_private = self.parts.policy.outbound == Outbound::Anywhere;
        Outfit {
            folder: scratch.join("run"),
            access,
            prices: agents.prices.clone(),
            budget: Some(budget),
            more_hosts: Default::default(),
            reach: Reach { private_hosts: is_private, private_upstreams: is_private },
            job: Some(job),
            recorder: self.parts.keys.receipts(posted.keys).to_bytes(),
            attester: agents.attester.clone(),
        }
    }

    /// On a task of its own: a caller who hangs up must not leave a run that is stored and never made.
    async fn launch(
        self: &Arc<Self>,
        file: JobFile,
        run: HostedRun,
        hosting: Hosting,
        assignment: Assignment,
        place: OwnedSemaphorePermit,
    ) -> Result<AgentRun> {
        let (desk, (tell, told)) = (self.clone(), tokio::sync::oneshot::channel());
        tokio::spawn(async move {
            let added = desk.add_run(file, run, hosting.binding).await;
            let is_new = matches!(added, Ok((_, true)));
            let _ = tell.send(added.map(|(run, _)| run));
            if is_new {
                desk.host(hosting, assignment).await;
            }
            drop(place);
        });
        told.await.map_err(std::io::Error::other)?
    }

    /// [`JobFile::view`], with what only a running node knows.
    pub(crate) fn view(&self, file: &JobFile, caller: Address) -> Job {
        let own = (0..file.runs.len()).filter(|index| file.runs[*index].provider == caller);
        Job {
            agent_runs: own.map(|index| self.run_view(file, index)).collect(),
            ..file.view(caller, self.now())
        }
    }

    fn run_view(&self, file: &JobFile, index: usize) -> AgentRun {
        file.runs[index].view(index, file.runs[index].state(&self.runner, system_time()))
    }

    fn entry_to_run_for(&self, file: &JobFile, provider: Address, attempt: u8) -> Result<Entry> {
        let entry = next_entry(file, provider, attempt, self.now())?;
        let own = || file.runs.iter().filter(|run| run.provider == provider);
        if own().any(|run| run.state(&self.runner, system_time()) == AgentRunState::Running) {
            let detail = "The node is running an agent on this job already";
            Err(DenialKind::Conflict.because("running", detail, "Wait for that run to end"))
        } else if own().count() >= RUNS_MAX || file.runs.len() >= RUNS_MAX * RUNS_MAX {
            Err(wrong_state(State::Accepted, "it has had the most runs that a job can"))
        } else {
            Ok(entry)
        }
    }

    /// No error quotes what was sealed.
    fn admit_access(&self, binding: &JobBinding, request: &RunRequest) -> Result<Access> {
        let invalid = |detail: &str| -> DeskError {
            DenialKind::Invalid.because(
                "access_invalid",
                detail,
                "Seal it for this attempt, as `holdback job run` does",
            )
        };
        let opened = self.unseal(RunRequest::purpose(binding), &request.access);
        let json = opened.map_err(|_| invalid("`access` does not open"))?.1;
        let access: Access = serde_json::from_slice(&json).map_err(|_| invalid("`access` cannot be read"))?;
        if !request.reader.is_usable() {
            return Err(invalid("Nothing can be sealed to `reader`"));
        }
        let upstreams = [&access.openai, &access.anthropic, &access.gemini].into_iter().flatten();
        for url in upstreams.map(|upstream| &upstream.url).chain(&access.rpc_url) {
            self.parts.policy.outbound.admit(url.as_str())?;
        }
        Ok(access)
    }

    /// With whether it is this call that added it.
    async fn add_run(&self, file: JobFile, run: HostedRun, binding: JobBinding) -> Result<(AgentRun, bool)> {
        let add = |file: &mut JobFile| {
            if let Some(index) = file.runs.iter().position(|twin| twin.source == run.source) {
                return Ok((index, false));
            } else if self.entry_to_run_for(file, binding.provider, binding.attempt)?.round != binding.round {
                return Err(wrong_state(State::Accepted, "it was reopened meanwhile"));
            }
            file.runs.push(run.clone());
            Ok((file.runs.len() - 1, true))
        };
        let (file, (index, is_new)) = self.change("run", file, add).await?;
        Ok((self.run_view(&file, index), is_new))
    }
}
