//! `holdback run`: run an agent sealed, grade what it made, and say what it cost.

mod experience;
mod report;
mod routing;
mod withheld;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use holdback_api::GENERAL;
use holdback_grader::{Fault, Graded, Grader, Project};
use holdback_harness::{Agent, Attempt, Run, Settings, check_machine};
use holdback_protocol::evidence::{Ending, Evidence};
use holdback_protocol::trajectory::Stop;
use holdback_protocol::verdict::ReasonCode;

use self::report::{Record, RunReport};
use self::routing::{RoutingOptions, Turn};
use super::check::Report;
use crate::options::RunOptions;
use crate::runtime::interruption;
use crate::terminal;

/// Run an agent sealed, and get its patch, the verdict, the cost and a signed record
///
/// The agent reaches its models through a gateway, which holds the keys of this environment: OPENAI_API_KEY,
/// ANTHROPIC_API_KEY, GEMINI_API_KEY. Exits 0 on a pass, 1 on a fail, and 2 if undecided or the input is unusable.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdback run holdback.toml --budget 2 -- python3 ./agent.py {task_file}
  holdback run holdback.toml --env MODEL=gpt-5 --expose ~/prompts -- my-agent --prompt {task}
  holdback run holdback.toml --agent mini --json
  holdback run holdback.toml --agents agents.toml --budget 5")]
pub struct Arguments {
    /// The task file, or a folder with a holdback.toml
    #[arg(default_value = "holdback.toml")]
    task: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Keep the patch, the trajectory and the agent's output here [default: a new folder in HOLDBACK_HOME/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten, next_help_heading = "Choosing among several agents")]
    routing: RoutingOptions,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let report = run_and_grade(arguments).unwrap_or_else(|error| {
        let fault = error.downcast().unwrap_or_else(|other| Fault {
            code: "machine_failed",
            problem: format!("{other:#}"),
            hint: "Check the path and its permissions".into(),
            log: String::new(),
        });
        RunReport { graded: undecided(fault), record: Record::default(), warnings: Vec::new(), routing: None }
    });
    report.warnings.iter().for_each(|warning| terminal::warning(warning));
    if arguments.json {
        terminal::print_json(&report)?;
    } else if report.record.cost.is_some() || report.routing.is_some() {
        terminal::print(&report.for_people());
    }
    Ok(report.graded.exit_code())
}

fn undecided(fault: Fault) -> Report {
    terminal::report_error(&fault.clone().into());
    Report::undecided(fault)
}

fn run_and_grade(arguments: &Arguments) -> anyhow::Result<RunReport> {
    check_machine()?;
    let team = arguments.options.team()?;
    let out = arguments.out.as_deref().map(std::path::absolute).transpose()?;
    let budget = arguments.options.settings(None, None)?.budget;
    // Before the agent, so that nothing is spent on a task that cannot be graded.
    let grader = Grader::prepare(Project::open(&arguments.task)?, &terminal::progress)?;
    let (interrupt, category) = (interruption(), grader.spec().category.as_deref().unwrap_or(GENERAL));
    let run_turn = |turn: Turn<'_>| {
        let folder = out
            .as_ref()
            .map(|out| if team.len() > 1 { out.join(turn.number.to_string()) } else { out.clone() });
        let settings = Settings { budget: turn.budget, ..arguments.options.settings(None, folder)? };
        run_one(&grader, turn.agent, settings, interrupt.clone())
    };
    routing::run(&arguments.routing, &team, category, budget, run_turn)
}

fn run_one(
    grader: &Grader,
    agent: &Agent,
    settings: Settings,
    interrupt: Arc<AtomicBool>,
) -> anyhow::Result<RunReport> {
    let (budget, keyless) = (settings.budget, withheld::keys(&settings.access));
    let mut run = Run::start(grader.project(), grader.spec(), settings, &terminal::progress)?;
    run.interrupt_when(interrupt);
    run.show_output(terminal::agent_output);
    terminal::progress("Running the agent");
    let attempt = run.attempt(agent, None, None);
    terminal::end_agent_output();

    let mut warnings = run.warnings();
    let (patch, outcome) = match attempt {
        Ok(attempt) => {
            warnings.extend(attempt.left_out.iter().map(|why| format!("Left out of the patch: {why}")));
            let outcome = grade(grader, &run, &attempt);
            if !matches!(attempt.stop, Stop::Ended(Ending::Exited(0)) | Stop::OverBudget | Stop::Interrupted)
            {
                warnings.extend(keyless.into_iter().chain(withheld::variables(agent)));
            }
            (attempt.patch, outcome)
        }
        Err(fault) if run.totals() == Default::default() => {
            run.abandon();
            return Err(fault.into());
        }
        // What was spent is sealed and shown all the same.
        Err(fault) => (Vec::new(), Err(fault)),
    };
    let (graded, evidence) =
        outcome.map_or_else(|fault| (undecided(fault), None), |(it, evidence)| (it, Some(evidence)));
    let cost = run.totals();
    let (graded, record) = match run.finish(&patch, evidence.as_ref()) {
        Ok(finished) => (graded, Record::of(&finished, budget)),
        Err(fault) => (undecided(fault), Record { cost: Some(cost), ..Record::default() }),
    };
    let mut report = RunReport { graded, record, warnings, routing: None };
    report.note_the_stop();
    Ok(report)
}

fn grade(grader: &Grader, run: &Run<'_>, attempt: &Attempt) -> Result<(Report, Evidence), Fault> {
    let graded = grader.grade(&attempt.patch, &terminal::progress)?;
    let (verdict, evidence) = (run.verdict(&graded.evidence), graded.evidence.clone());
    if let Some(fault) = run.missing_key().filter(|_| verdict.reason.code == ReasonCode::NoChange) {
        return Err(fault);
    }
    let hint = match verdict.reason.code {
        ReasonCode::NoChange => {
            Some("The agent must change files in its working folder. Its output may say why it did not")
        }
        ReasonCode::CallMissing => {
            Some("The agent must make that call through the proxy that its environment names")
        }
        ReasonCode::TestsFailed if !grader.spec().tests.hidden => Some(
            "`holdback check TASK PATCH --log FILE` grades the patch again and keeps the tests' whole output",
        ),
        _ => None,
    };
    let mut report = Report::of(grader, Graded { verdict, ..graded }, false);
    hint.into_iter().for_each(|hint| report.reason.hint = hint.into());
    Ok((report, evidence))
}
