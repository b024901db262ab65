//! One run: any number of tries under one gateway, one budget and one trajectory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::JoinHandle;
use std::time::{Duration, UNIX_EPOCH};

use holdback_attest::Attester;
use holdback_gateway::{Access, Config, Gateway, Halt, Reach};
use holdback_grader::workplace::{Worker, Workplace};
use holdback_grader::{Fault, Progress, Project};
use holdback_protocol::digest::{Digest, canonical_json};
use holdback_protocol::evidence::{Ending, Evidence};
use holdback_protocol::receipt::{IssuerKey, SigningKey};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{
    Closing, Deed, Extract, JobBinding, Opening, Part, Parts, PriceTable, Stop, Totals, TrajectoryKey, Usd,
};
use holdback_protocol::verdict::{Verdict, decide_run};
use holdback_sandbox::{Mount, Plan};

use crate::brief::{BRIEF_FILE, brief, filled};
use crate::journal::Journal;
use crate::keys::RealKeys;
use crate::watcher::{Surroundings, Watcher, file_step};
use crate::{Agent, Trail, fault, files};

/// On the sandbox's own loopback. It is above the ports that the kernel hands out, and no test's favourite.
const GATEWAY_PORT: u16 = 61_402;
const CA_FILE: &str = "/holdback/run/ca.pem";

pub struct Settings {
    /// Made if need be. It must not hold a run.
    pub folder: PathBuf,
    pub access: Access,
    pub prices: PriceTable,
    pub budget: Option<Usd>,
    /// Beside those that the terms allow.
    pub more_hosts: BTreeSet<String>,
    pub reach: Reach,
    pub job: Option<JobBinding>,
    pub recorder: SigningKey,
    pub attester: Attester,
}

/// Every method blocks, and the run has a runtime of its own: use and drop it on no async thread.
pub struct Run<'a> {
    spec: Spec,
    hosts: BTreeSet<String>,
    workplace: Workplace<'a>,
    surroundings: Surroundings,
    keys: RealKeys,
    folder: PathBuf,
    recorder: SigningKey,
    attester: Attester,
    /// Hashing the program takes a while, so it goes on beside the agent.
    runtime_digest: JoinHandle<Result<Digest, holdback_attest::Problem>>,
    /// Of the last try.
    stop: Stop,
    /// The patches that steps hold.
    patches: BTreeSet<Digest>,
}

pub struct Attempt {
    /// Against the base, so it includes what the try began with.
    pub patch: Vec<u8>,
    pub stop: Stop,
    /// The beginning and the end of what the agent printed.
    pub log: String,
    /// Why some of its changes are not in the patch.
    pub left_out: Vec<String>,
}

pub struct Finished {
    pub extract: Extract,
    pub key: TrajectoryKey,
    pub folder: PathBuf,
    pub verdict: Option<Verdict>,
}

impl<'a> Run<'a> {
    /// `spec` is the signed one of a job, or the local grader's. `project` may lack its hidden tests.
    pub fn start(
        project: &'a Project,
        spec: &Spec,
        settings: Settings,
        progress: Progress<'_>,
    ) -> Result<Self, Fault> {
        let Settings { folder, access, prices, budget, more_hosts, reach, job, recorder, attester } =
            settings;
        check_machine()?;
        if let Some(name) = files::ALL.iter().find(|name| folder.join(name).symlink_metadata().is_ok()) {
            let problem = format!("{} already holds a `{name}`", folder.display());
            return Err(fault("folder_not_empty", problem, "Give each run a new folder"));
        }
        attester.level().map_err(unattested)?;
        let workplace = Workplace::prepare(project, progress)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = runtime.map_err(failed)?;

        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let opening = Opening { task: spec.digest(), job, prices: prices.clone(), budget, time };
        let journal =
            Arc::new(Journal::new(Trail::create(&folder, opening, &spec.run.calls).map_err(failed)?));
        let (keys, hosts) = (RealKeys::of(&access), &spec.run.hosts | &more_hosts);
        let config = Config { access, prices, budget, hosts: hosts.clone(), reach };
        let gateway =
            runtime.block_on(async { Gateway::new(config, journal.clone()) }).map_err(|problem| {
                clear(&folder);
                fault("gateway_failed", problem.problem, problem.hint)
            })?;
        let log = File::create_new(folder.join(files::LOG)).map_err(failed)?;
        Ok(Self {
            spec: spec.clone(),
            hosts,
            workplace,
            surroundings: Surroundings {
                journal,
                gateway,
                runtime,
                interrupt: Arc::default(),
                log,
                show: |_| (),
            },
            keys,
            folder,
            recorder,
            attester,
            runtime_digest: std::thread::spawn(holdback_attest::runtime),
            stop: Stop::Interrupted,
            patches: BTreeSet::new(),
        })
    }

    /// Once `flag` is set, from any thread, the try under way ends with [`Stop::Interrupted`] and no other starts.
    pub fn interrupt_when(&mut self, flag: Arc<AtomicBool>) {
        self.surroundings.interrupt = flag;
    }

    /// `show` gets the agent's output as it comes. The agent chose every byte.
    pub fn show_output(&mut self, show: fn(&[u8])) {
        self.surroundings.show = show;
    }

    /// One try. The workspace is the base, with `from` applied if given; `feedback` is added to the brief.
    ///
    /// After a fault with the code `agent_invalid` or `agent_missing`, the agent never started.
    pub fn attempt(
        &mut self,
        agent: &Agent,
        from: Option<&[u8]>,
        feedback: Option<&str>,
    ) -> Result<Attempt, Fault> {
        let from = from.unwrap_or_default();
        let attempt = match self.reason_to_halt(None)? {
            Some(stop) => Attempt { patch: from.into(), stop, log: String::new(), left_out: Vec::new() },
            None => self.launch(agent, from, &brief(&self.spec, &self.hosts, !from.is_empty(), feedback))?,
        };
        self.stop = attempt.stop;
        self.record_patch(Deed::Stopped { stop: attempt.stop }, &attempt.patch, None)?;
        Ok(attempt)
    }

    fn launch(&self, agent: &Agent, from: &[u8], brief: &str) -> Result<Attempt, Fault> {
        self.keys.admit(agent)?;
        let timeout = Duration::from_secs(agent.timeout_seconds.into());
        let private = files::ALL.map(|name| self.folder.join(name));
        let worker = Worker { command: &agent.command, expose: &agent.expose, private: &private, timeout };
        let (shift, mut plan) = self.workplace.begin(&worker, from)?;
        self.equip(&mut plan, agent, brief)?;
        self.record(
            Deed::Launched,
            [(Part::Command, canonical_json(&agent.command)), (Part::Brief, brief.into())].into(),
        )?;

        let mut watcher = Watcher::new(&self.surroundings, shift);
        let finished = holdback_sandbox::observe(plan, GATEWAY_PORT, &mut watcher);
        watcher.settle();
        let finished = finished?;
        if let Some(cause) = finished.unstartable {
            let problem = format!("The agent `{}` cannot start: {cause}", agent.command[0]);
            let hint = "Check that it is on PATH, or give its path. It must be executable, and its interpreter must be \
                        there too: --expose PATH shows it more of this machine";
            return Err(fault("agent_missing", problem, hint));
        }
        let stop = self.reason_to_halt(watcher.halt)?.unwrap_or(Stop::Ended(finished.ending));
        let outcome = watcher.shift.end(&finished.scratch)?;
        outcome.changes.into_iter().map(file_step).try_for_each(|(deed, parts)| self.record(deed, parts))?;
        // An agent that ended by itself was not interrupted, whatever came after.
        let has_ended = stop == Stop::Interrupted && matches!(finished.ending, Ending::Exited(_));
        let stop = if has_ended { Stop::Ended(finished.ending) } else { stop };
        Ok(Attempt { patch: outcome.patch, stop, log: finished.log, left_out: outcome.left_out })
    }

    /// Gives the agent its brief and its way to the gateway.
    fn equip(&self, plan: &mut Plan, agent: &Agent, brief: &str) -> Result<(), Fault> {
        let (cell, gateway) = (&mut plan.main, &self.surroundings.gateway);
        cell.command = cell.command.iter().map(|word| filled(word, brief)).collect::<Result<_, _>>()?;
        let files = [(BRIEF_FILE, brief), (CA_FILE, gateway.ca_pem())];
        cell.mounts.extend(files.map(|(at, content)| Mount::File { content: content.into(), at: at.into() }));
        cell.env.extend(gateway.env(GATEWAY_PORT, Path::new(CA_FILE)));
        cell.env.insert("HOLDBACK_TASK".into(), BRIEF_FILE.into());
        // Or Python would hold its output back, and lose it when the run is halted.
        cell.env.insert("PYTHONUNBUFFERED".into(), "1".into());
        // The agent's own variables win, but a `PATH` of its own goes before the toolchain's and keeps it.
        for (name, value) in &agent.env {
            let before = cell.env.get(name).filter(|_| name.ends_with("PATH"));
            cell.env.insert(name.clone(), before.map_or(value.clone(), |before| format!("{value}:{before}")));
        }
        Ok(())
    }

    fn reason_to_halt(&self, own: Option<Halt>) -> Result<Option<Stop>, Fault> {
        let full = self.surroundings.journal.trail.is_full().then_some(Halt::TrajectoryFull);
        match own.or_else(|| self.surroundings.gateway.halt()).or(full) {
            Some(Halt::OverBudget) => Ok(Some(Stop::OverBudget)),
            Some(Halt::TrajectoryFull) => Ok(Some(Stop::TrajectoryFull)),
            Some(Halt::Failed(cause)) => Err(failed(cause)),
            None => Ok(self.surroundings.is_interrupted().then_some(Stop::Interrupted)),
        }
    }

    /// Records that `patch` is what remains of a try's once the changes that `note` names are taken out.
    pub fn mended(&mut self, patch: &[u8], note: &str) -> Result<(), Fault> {
        self.record_patch(Deed::Mended, patch, Some(note))
    }

    fn record_patch(&mut self, deed: Deed, patch: &[u8], note: Option<&str>) -> Result<(), Fault> {
        let note = note.map(|note| (Part::Note, note.into()));
        self.record(deed, note.into_iter().chain([(Part::Patch, patch.into())]).collect())?;
        self.patches.insert(Digest::of(patch));
        Ok(())
    }

    fn record(&self, deed: Deed, parts: Parts) -> Result<(), Fault> {
        self.surroundings.journal.trail.record(deed, parts).map_err(failed)
    }

    pub fn totals(&self) -> Totals {
        self.surroundings.journal.trail.totals()
    }

    /// Estimated costs, refused requests and failed model calls so far, in words.
    pub fn warnings(&self) -> Vec<String> {
        self.surroundings.journal.warnings()
    }

    /// Why the agent could reach no model, if a key was missing and no call got through.
    pub fn missing_key(&self) -> Option<Fault> {
        let problem = self.surroundings.journal.missing_key().filter(|_| self.totals().model_calls == 0)?;
        let hint = "Set the provider's key in Holdback's own environment: OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY";
        Some(fault("key_missing", format!("The agent could reach no model. {problem}"), hint))
    }

    /// The verdict on `evidence`, with the calls that this run has made.
    pub fn verdict(&self, evidence: &Evidence) -> Verdict {
        decide_run(&self.spec, evidence, &self.surroundings.journal.trail.shown())
    }

    /// Ends the trajectory, and has it attested and sealed. `evidence` is that of grading `patch`.
    pub fn finish(mut self, patch: &[u8], evidence: Option<&Evidence>) -> Result<Finished, Fault> {
        let submission = Digest::of(patch);
        // An arbiter holds it against a provider if no step has the patch.
        if !self.patches.contains(&submission) {
            self.mended(patch, "No try ended with this patch")?;
        }
        let file = self.folder.join(files::PATCH);
        fs::write(&file, patch).and_then(|()| fs::File::open(&file)?.sync_all()).map_err(failed)?;
        let verdict = evidence.map(|evidence| self.verdict(evidence));
        let runtime = self.runtime_digest.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let closing = Closing {
            stop: self.stop,
            submission,
            evidence: evidence.map(Evidence::digest_as_graded),
            verdict: verdict.as_ref().map(|verdict| (verdict.verdict, verdict.reason.code)),
            runtime: runtime.map_err(unattested)?,
            recorder: IssuerKey::of(&self.recorder),
        };
        let trail = &self.surroundings.journal.trail;
        let summary = trail.end(closing).map_err(failed)?;
        let attestation = self.attester.attest(&summary).map_err(unattested)?;
        let extract = trail.seal(summary, &self.recorder, attestation).map_err(failed)?;
        Ok(Finished { extract, key: trail.key().clone(), folder: self.folder, verdict })
    }

    /// Removes the run's files, unless something was done or spent in it.
    pub fn abandon(self) {
        if self.totals() == Totals::default() {
            clear(&self.folder);
        }
    }
}

/// Says at once if no agent can run here, whatever the task.
pub fn check_machine() -> Result<(), Fault> {
    let problem = "An agent cannot run under gVisor, which hides its commands from the harness";
    let hint = format!("Unset {} to run it in namespaces", holdback_sandbox::RUNSC_VARIABLE);
    holdback_sandbox::runsc().map_or(Ok(()), |_| Err(fault("sandbox_failed", problem, hint)))
}

fn clear(folder: &Path) {
    files::ALL.iter().for_each(|name| _ = fs::remove_file(folder.join(name)));
    let _ = fs::remove_dir(folder);
}

fn failed(cause: impl std::fmt::Display) -> Fault {
    fault(
        "machine_failed",
        format!("The run cannot go on: {cause}"),
        "Check permissions and free space, then try again",
    )
}

fn unattested(problem: holdback_attest::Problem) -> Fault {
    fault("attestation_failed", problem.problem, problem.hint)
}
