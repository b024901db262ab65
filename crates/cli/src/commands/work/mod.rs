//! `holdback work`: a provider's loop, from taking a job to being paid for it.

mod choosing;
mod delivering;
mod memory;
mod presence;
mod report;
mod running;
mod taking;
mod tickets;
mod trying;
mod worker;

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::Address;
use holdback_client::Wallet;
use holdback_protocol::money::Amount;
use serde_json::json;

use self::choosing::Choosing;
use self::report::{Report, Totals};
use self::running::Workshop;
use self::worker::{Look, Worker};
use crate::options::RunOptions;
use crate::remote::{Access, problem_of};
use crate::runtime::StopSignals;
use crate::{terminal, typed};

/// The wait after a look that failed is doubled at most this often.
const DOUBLINGS_MAX: u32 = 4;
/// For the agent's calls in flight. A second signal ends the wait.
const STOPPING_WAIT_MAX: Duration = Duration::from_secs(60);

/// Take suitable jobs, have your agent do them, and submit what passes
///
/// The agent runs sealed, as in `holdback run`. Its work is checked here under the buyer's terms, and it tries again
/// with what failed. A job that it cannot do within its budget is given up. Stopping is safe at any point: the same
/// command carries on, and pays for no finished run again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback work --dry-run --once -- my-agent
  holdback work --category python --price-min 2 --total-budget 50 -- my-agent '{task}'")]
#[command(mut_arg("budget", |arg| arg.help("The most to spend on one job, over all tries [default: what the job would pay you]")))]
pub struct Arguments {
    /// How often the agent may try one job
    #[arg(long, default_value_t = 3, value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=100))]
    tries: u8,
    /// The most to spend on all jobs, counting what earlier runs of this command have spent
    #[arg(long, value_name = "AMOUNT", value_parser = typed::amount)]
    total_budget: Option<Amount>,
    /// Submit plain work, and never a claim that you have graded it yourself
    #[arg(long)]
    no_attest: bool,
    /// Be paid at another address, whose stake is then locked. Its owner must have enrolled you
    #[arg(long, value_name = "ADDRESS", value_parser = typed::address)]
    payee: Option<Address>,
    /// Say which jobs would be taken, and neither sign nor spend anything
    #[arg(long)]
    dry_run: bool,
    /// Do the jobs that there are now, and exit
    #[arg(long)]
    once: bool,
    /// How long to wait between looks
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = typed::seconds)]
    every: u32,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    running: RunOptions,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let Arguments { access, once, .. } = arguments;
    access.run(async {
        let (workshop, wallet) = (Workshop::open(arguments)?, access.open_wallet()?);
        let mut signals = StopSignals::listen()?;
        let (mut worker, mut totals, mut jobs) = (None, Totals::default(), Vec::new());
        let mut tell = |report: Report| {
            totals.add(&report);
            match (access.json, once) {
                (true, true) => jobs.push(report),
                (true, false) => terminal::print(&json!(report).to_string()),
                (false, _) => terminal::print(&report.to_string()),
            }
        };
        let stopped = async {
            signals.next().await;
            if workshop.stop() {
                terminal::progress("Stopping the agent");
                let _ = tokio::time::timeout(STOPPING_WAIT_MAX, signals.next()).await;
            }
        };
        let ended = tokio::select! {
            ended = keep_looking(arguments, &workshop, &wallet, &mut worker, &mut tell) => ended,
            () = stopped => Ok(()),
            () = presence::keep(arguments, &wallet), if !arguments.once && !arguments.dry_run => Ok(()),
        };
        if let Some(worker) = &mut worker {
            worker.take_stock(&mut tell)?;
            totals.spent_ever = worker.spent();
        }
        if ended.is_err() && access.json && *once {
            // Standard output is for the error, and what was done before it must not go unreported.
            jobs.iter().for_each(|report| eprintln!("{}", json!(report)));
        }
        ended?;
        if access.json && !once {
            terminal::print(&json!({ "totals": totals }).to_string());
            return Ok(ExitCode::SUCCESS);
        }
        access.report(&json!({ "jobs": jobs, "totals": totals }), &totals.to_string())
    })
}

/// Without `--once`, it ends only when the total is spent, or for what waiting cannot mend.
async fn keep_looking<'a>(
    arguments: &'a Arguments,
    workshop: &'a Workshop<'a>,
    wallet: &'a Wallet,
    worker: &mut Option<Worker<'a>>,
    tell: &mut impl FnMut(Report),
) -> anyhow::Result<()> {
    let (mut setback, mut doublings) = (Some(String::new()), 0);
    loop {
        let looked = async {
            let worker = match &mut *worker {
                Some(worker) => worker,
                none => none.insert(Worker::start(arguments, workshop, wallet).await?),
            };
            worker.look(tell).await
        };
        let problem = match looked.await {
            Ok(Look::Spent) => {
                terminal::note("The total budget is spent. Raise --total-budget to go on");
                return Ok(());
            }
            Ok(Look::Done) if arguments.once || workshop.is_stopping() => return Ok(()),
            Ok(Look::Done) => None,
            // An agent that has never worked is most likely set up wrongly.
            Ok(Look::Stalled(fault)) if arguments.once || !workshop.has_worked() => return Err(fault.into()),
            Ok(Look::Stalled(fault)) => {
                doublings = DOUBLINGS_MAX.min(doublings + 1);
                Some(fault.problem)
            }
            Err(error) if arguments.once || !error.is::<holdback_client::Error>() => return Err(error),
            Err(error) => Some(problem_of(error)),
        };
        match &problem {
            Some(problem) if setback.as_ref() != Some(problem) => {
                terminal::note(&format!("{problem}. Trying again later"));
            }
            None if setback.is_some() => {
                doublings = 0;
                terminal::note(&format!("Looking for jobs at {}", arguments.access.node));
            }
            _ => {}
        }
        setback = problem;
        tokio::time::sleep(Duration::from_secs(u64::from(arguments.every) << doublings)).await;
    }
}
