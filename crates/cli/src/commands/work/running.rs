//! Has another process try a stranger's task, and run the agent on it.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use holdback_api::tickets::Ticket;
use holdback_api::{Job, Summary};
use holdback_client::Client;
use holdback_grader::Fault;
use holdback_harness::{Agent, files as run_files, read_body, read_key};
use holdback_jobs::examiner::{
    Answer, Assignment, Examiner, Outfit, Question, Scrutiny, Start, Subprocess, Undertaking, Worked, files,
};
use holdback_protocol::spec::Spec;
use holdback_protocol::trajectory::{Deed, JobBinding, Level, Part, Stop, Totals, Usd};
use tempfile::TempDir;

use super::Arguments;
use super::choosing::covers;
use crate::remote::replays;
use crate::terminal::{self, hinted};

pub struct Workshop<'a> {
    arguments: &'a Arguments,
    agent: Agent,
    pub outfit: Outfit,
    level: Level,
    examiner: Subprocess,
    has_worked: Cell<bool>,
    is_stopping: Cell<bool>,
    /// Of the run that is under way.
    stop_file: Cell<Option<PathBuf>>,
}

/// A job's task, fetched.
pub struct Task {
    pub spec: Spec,
    pub folder: TempDir,
}

/// What one run may use, and where it begins.
pub struct Order {
    pub folder: PathBuf,
    pub budget: Usd,
    pub tries: u8,
    pub start: Start,
    pub patch: Vec<u8>,
    pub claims: bool,
    pub binding: Option<JobBinding>,
    pub seconds: u32,
}

/// What the body of a run holds, whether or not that ended.
#[derive(Default)]
pub struct Remains {
    pub totals: Totals,
    pub tries: u8,
    /// Of the last try that ended.
    pub patch: Vec<u8>,
}

impl<'a> Workshop<'a> {
    /// Finds what is wrong with the options before any job is taken.
    pub fn open(arguments: &'a Arguments) -> anyhow::Result<Self> {
        let (agent, outfit) =
            (arguments.running.agent()?, Outfit::from(arguments.running.settings(None, None)?));
        holdback_harness::check_machine()?;
        let level =
            outfit.attester.level().map_err(|it| hinted("attestation_failed", it.problem, it.hint))?;
        // Otherwise a task could gain the use of a credential by naming its host.
        let mut hosts = outfit.access.credentials.iter().map(|credential| &credential.host);
        if let Some(host) = hosts.find(|host| !outfit.more_hosts.iter().any(|own| covers(own, host))) {
            let problem = format!("A credential is for {host}, which --allow-host does not name");
            return Err(hinted(
                "host_not_allowed",
                problem,
                "Name it there: every job's agent can then use it",
            ));
        }
        let examiner = replays::examiner(&arguments.access)?;
        let (has_worked, is_stopping, stop_file) = Default::default();
        Ok(Self { arguments, agent, outfit, level, examiner, has_worked, is_stopping, stop_file })
    }

    pub fn has_worked(&self) -> bool {
        self.has_worked.get()
    }

    /// Why no claim can be made for a task whose terms allow one.
    pub fn against_claim(&self, client: &Client, task: &Summary) -> Option<String> {
        let (asked, level) = (task.run.attested?, self.level);
        Some(if self.arguments.no_attest {
            "--no-attest is given".into()
        } else if level.assurance() < asked {
            format!("the terms ask for {asked} attestation, and --attest gives {level}")
        } else if !client.node().levels.contains(&level) {
            format!("the node accepts no {level} attestation")
        } else {
            return None;
        })
    }

    /// A fault if this machine cannot run the task. Otherwise any reason why a pass here could not be claimed.
    pub async fn survey(&self, task: &Task, claims: bool) -> anyhow::Result<Result<Option<String>, Fault>> {
        let question = Question::Survey(self.undertaking(task, claims).into());
        Ok(match self.ask(task.copy()?.path(), question).await {
            Answer::Surveyed { doubt } => Ok(doubt),
            other => Err(fault_of(other)),
        })
    }

    pub async fn run(
        &self,
        task: &Task,
        Order { folder, budget, tries, start, patch, claims, binding, seconds }: Order,
    ) -> anyhow::Result<Result<(Vec<u8>, Worked), Fault>> {
        let assignment = Assignment {
            undertaking: self.undertaking(task, claims),
            agent: self.agent.clone(),
            outfit: Outfit { folder, budget: Some(budget), job: binding, ..self.outfit.clone() },
            tries,
            seconds,
            start,
        };
        let scratch = task.copy()?;
        fs::write(scratch.path().join(files::WORK), patch)?;
        self.stop_file.set(Some(scratch.path().join(files::STOP)));
        let answer = self.ask(scratch.path(), Question::Work(assignment.into())).await;
        self.stop_file.set(None);
        if let Answer::Worked(worked) = &answer {
            worked.warnings.iter().for_each(|warning| terminal::warning(warning));
        }
        Ok(match answer {
            Answer::Worked(Worked { is_idle: true, log, .. }) => Err(Fault {
                code: "agent_failed",
                problem: "The agent failed before it had spent or changed anything".into(),
                hint: "Try its command and its keys with `holdback run`".into(),
                log,
            }),
            Answer::Worked(worked) => {
                self.has_worked.set(true);
                Ok((fs::read(scratch.path().join(files::PATCH))?, worked))
            }
            other => Err(fault_of(other)),
        })
    }

    /// Has the agent stopped, so that its calls in flight are paid for and counted. Returns whether one was running.
    pub fn stop(&self) -> bool {
        self.is_stopping.set(true);
        self.stop_file.take().is_some_and(|file| fs::write(file, "").is_ok())
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.get()
    }

    async fn ask(&self, folder: &Path, question: Question) -> Answer {
        // The examiner's process writes its own steps to the terminal.
        terminal::end_step();
        self.examiner.ask(folder, question).await
    }

    fn undertaking(&self, task: &Task, claims: bool) -> Undertaking {
        Undertaking {
            spec: task.spec.clone(),
            permissions: self.arguments.choosing.permissions(),
            scrutiny: if claims { Scrutiny::Claim } else { Scrutiny::Tests },
            speaks: !self.arguments.access.json,
        }
    }
}

impl Task {
    pub async fn fetch(client: &Client, job: &Job, under: &Path) -> anyhow::Result<Self> {
        let task = Self { spec: client.spec(job.id).await?, folder: replays::scratch_in(under)? };
        client.base(job.id, &task.package()).await?;
        Ok(task)
    }

    pub async fn of_ticket(client: &Client, ticket: &Ticket, under: &Path) -> anyhow::Result<Self> {
        let task = Self { spec: client.ticket_spec(ticket).await?, folder: replays::scratch_in(under)? };
        client.ticket_base(ticket.id, &task.package()).await?;
        Ok(task)
    }

    pub fn package(&self) -> PathBuf {
        self.folder.path().join(files::PACKAGE)
    }

    /// A question unpacks the task, so each needs a folder of its own.
    fn copy(&self) -> std::io::Result<TempDir> {
        let own = TempDir::new_in(self.folder.path())?;
        fs::hard_link(self.package(), own.path().join(files::PACKAGE)).map(|()| own)
    }
}

fn fault_of(answer: Answer) -> Fault {
    let finding = answer.into_problems().remove(0);
    let (problem, log) = finding.message.split_once('\n').unwrap_or((&finding.message, ""));
    Fault { code: "run_failed", problem: problem.into(), hint: finding.mend, log: log.into() }
}

impl Remains {
    /// As far as the body can be read.
    pub fn of(folder: &Path) -> Self {
        let mut remains = Self::default();
        let Ok(key) = read_key(folder) else { return remains };
        let _ = read_body(&folder.join(run_files::BODY), &key, &[], |step, parts| {
            remains.totals = step.totals;
            if matches!(step.deed, Deed::Stopped { stop } if stop != Stop::Interrupted) {
                remains.tries = remains.tries.saturating_add(1);
                remains.patch = parts.get(&Part::Patch).cloned().unwrap_or_default();
            }
            false
        });
        remains
    }
}
