//! Hires one provider after another until the work passes, and never has more than the budget spent or at stake.

use std::process::ExitCode;
use std::time::Duration;

use holdback_api::{Job, RouteRequest, Task};
use holdback_client::{Client, Error, Offer, ProblemKind};
use holdback_grader::{Project, package};
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use holdback_protocol::text::printable;
use serde_json::json;

use super::Arguments;
use super::memory::{self, Hire, Memory};
use crate::commands::job::conditions::{check_money, check_run, order, pin};
use crate::commands::job::{backing, describe};
use crate::commands::search::entry;
use crate::commands::{REFUSED, exit_code};
use crate::layout::row;
use crate::remote::ids::short;
use crate::remote::saved::{self, SavedJob};
use crate::remote::{NODE_PATIENCE, if_found};
use crate::terminal;

const POLL_FIRST: Duration = Duration::from_millis(100);
const POLL_MAX: Duration = Duration::from_secs(5);

struct Hirer<'a> {
    arguments: &'a Arguments,
    client: Client,
    /// Its price is the budget.
    offer: Offer,
    memory: Memory,
    /// One for each hire that has been followed to its result.
    jobs: Vec<Job>,
}

pub async fn run(
    arguments: &Arguments,
    client: &Client,
    project: &Project,
    offer: Offer,
) -> anyhow::Result<ExitCode> {
    let (access, scratch) = (&arguments.access, tempfile::tempdir()?);
    let package = scratch.path().join("package");
    terminal::progress("Packing the task");
    package::pack(project, &package)?;
    // With another budget it is the same order, whose earlier hires count against that.
    let mut memory = Memory::open(order(client, &package, &Offer { price: Amount::ZERO, ..offer }, false)?)?;
    if arguments.again {
        memory.hires.clear();
    } else if !memory.hires.is_empty() {
        terminal::note("This command has hired before, and carries on from there. --again begins anew");
    }
    let offer = Offer { arbiter: arguments.conditions.arbiter(client, project, false).await?, ..offer };
    check_run(client, &project.task().run, &offer)?;
    let mut hirer =
        Hirer { arguments, client: client.with_patience(NODE_PATIENCE), offer, memory, jobs: Vec::new() };
    let mut task = None;
    let why_over = loop {
        if let Some(hire) = hirer.memory.hires.get(hirer.jobs.len()).cloned() {
            hirer.follow(&hire).await?;
        } else if let Some(why) = hirer.reason_to_stop().await? {
            break why;
        } else if let Some(task) = &task {
            match hirer.choose(task).await {
                Err(error) if !hirer.jobs.is_empty() && is_nobody_left(&error) => break error.to_string(),
                chosen => chosen?,
            }
        } else {
            let Some(pinned) = pin(access, client, project, &package).await? else {
                return Ok(ExitCode::from(REFUSED));
            };
            task = Some(pinned);
        }
    };
    hirer.report(why_over)
}

impl Hirer<'_> {
    /// A job that could still be paid counts with all that it locks.
    fn committed(&self) -> Amount {
        let own = |job: &Job| {
            job.terms.deposit().units().saturating_sub(job.payouts.map_or(0, |it| it.buyer.units()))
        };
        Amount::from_units(self.jobs.iter().map(own).sum())
    }

    async fn reason_to_stop(&mut self) -> anyhow::Result<Option<String>> {
        // A window may have ended meanwhile, or a ruling have come.
        for job in self.jobs.iter_mut().filter(|job| job.payouts.is_none()) {
            *job = self.client.job(job.id).await?;
        }
        let was_held = self.jobs.iter().any(|job| job.provider.is_some());
        Ok(if self.jobs.iter().any(has_passed) {
            Some("The work passed".into())
        } else if self.arguments.one_chance && was_held {
            Some("There was one chance".into())
        } else {
            (self.jobs.len() >= self.arguments.hires.into()).then(|| "--hires allows no more".into())
        })
    }

    async fn choose(&mut self, task: &Task) -> anyhow::Result<()> {
        let (client, Arguments { no_explore, one_chance, access, .. }) = (&self.client, self.arguments);
        let tried = self.jobs.iter().map(|job| job.terms.provider);
        let request = RouteRequest {
            task: task.id,
            budget: Amount::from_units(self.offer.price.units().saturating_sub(self.committed().units())),
            attempts: self.offer.attempts,
            explore: !no_explore,
            one_chance: *one_chance,
            exclude: tried.chain(memory::resting(client.now())?.into_keys()).collect(),
        };
        let route = client.route(&request).await?;
        let terms = client.routed_terms(task, &self.offer, &route)?;
        check_money(client, terms.deposit().units()).await?;
        if self.jobs.is_empty() {
            backing::tell(access, client, &terms).await?;
        }
        if !access.json {
            let why = if route.chosen.provider == route.leader {
                ""
            } else {
                ", to learn more of it. The node waives its fee"
            };
            eprint!(
                "Chosen among {} with seed {}{why}:\n{}",
                route.considered,
                route.seed,
                entry(&route.chosen)
            );
        }
        self.memory.hires.push(Hire { posting: client.posting(task.id, terms).await?, route });
        self.memory.save()
    }

    /// Funds the job if that is still to do, and waits for its result.
    async fn follow(&mut self, Hire { posting, .. }: &Hire) -> anyhow::Result<()> {
        let client = &self.client;
        let id = client.deployment().job_id(&posting.terms);
        let file = self.arguments.task.canonicalize().ok().and_then(|file| file.to_str().map(String::from));
        SavedJob::save(client, &posting.terms, file)?;
        let mut job = match if_found(client.job(id).await)?.filter(|job| job.state != State::Unfunded) {
            Some(job) => job,
            None => match client.post(posting).await {
                // The node has said that it stored nothing, so another provider can be chosen.
                Err(error) if is_turned_down(&error) => {
                    self.memory.hires.pop();
                    self.memory.save()?;
                    return if error.code() == "subsidy_spent" { Ok(()) } else { Err(error.into()) };
                }
                posted => posted?,
            },
        };
        terminal::progress(&format!("Waiting for job {}, which stays funded if you stop", short(id)));
        let funded_at = job.steps.first().map_or(client.now(), |step| step.time);
        let mut pause = POLL_FIRST;
        while matches!(job.state, State::Unfunded | State::Funded | State::Accepted) {
            let is_overdue = client.now() >= funded_at.saturating_add(self.arguments.accept_within.into());
            if job.state == State::Funded && job.pending.is_none() && is_overdue {
                match client.cancel(&job).await {
                    Ok(_) => memory::rest(job.terms.provider, client.now())?,
                    // It was accepted at the last moment.
                    Err(error)
                        if matches!(error, Error::Refused(_))
                            || error.kind() == Some(ProblemKind::Conflict) => {}
                    Err(error) => return Err(error.into()),
                }
            }
            tokio::time::sleep(pause).await;
            (job, pause) = (client.job(id).await?, POLL_MAX.min(pause * 5 / 4));
        }
        saved::keep(client, &job).await?;
        terminal::progress(&format!("Job {} {}", short(id), result(&job)));
        self.jobs.push(job);
        Ok(())
    }

    fn report(&self, why_over: String) -> anyhow::Result<ExitCode> {
        let (passed, hires) =
            (self.jobs.iter().find(|job| has_passed(job)), || self.memory.hires.iter().zip(&self.jobs));
        let line = |(hire, job): (&Hire, &Job)| {
            row(&short(job.id), format!("{}: {}", hire.route.chosen.name, result(job)))
        };
        let mut text = hires().map(line).collect::<String>();
        text += &row("Committed", format!("{} of {}", self.committed(), self.offer.price));
        text += &match passed {
            Some(job) => format!("\n{}", describe::job(job)),
            None if self.jobs.iter().any(|job| job.payouts.is_none()) => format!(
                "\nNo work passed. {}. A failed job's price is locked until its window or case is over; the same command then carries on",
                printable(&why_over)
            ),
            None => format!("\nNo work passed. {}", printable(&why_over)),
        };
        let hires: Vec<_> = hires().map(|(hire, job)| json!({"route": hire.route, "job": job})).collect();
        let value = json!({"passed": passed.map(|job| job.id), "committed": self.committed(), "why": why_over, "hires": hires});
        self.arguments.access.report(&value, &text)?;
        Ok(exit_code(passed.is_some()))
    }
}

fn has_passed(job: &Job) -> bool {
    let is_challenged_pass = job.state == State::Challenged
        && job.case.as_ref().is_some_and(|case| case.subject == holdback_protocol::escrow::Subject::Pass);
    is_challenged_pass || (matches!(job.state, State::Passed | State::Paid) && !job.is_clawed_back())
}

fn result(job: &Job) -> &'static str {
    match job.provider {
        _ if has_passed(job) => "passed",
        None => "was not accepted",
        Some(_) if job.attempts_used == 0 => "got no work",
        Some(_) => "failed",
    }
}

fn is_nobody_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| error.code() == "no_provider")
}

fn is_turned_down(error: &Error) -> bool {
    ["subsidy_spent", "terms_invalid", "task_unfit"].contains(&error.code())
}
