//! Jobs and tenders, for people.

mod court;
mod run;
mod task;

use holdback_api::{Job, Role, Submitted, Summary, Tender};
use holdback_protocol::escrow::{Payouts, State, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::text::{counted, printable};

pub use self::court::{awards, dispute, guarantee, panel};
pub use self::run::agent_run;
use self::run::{run, run_in_brief};
use self::task::task;
use crate::layout::{headline, row, tally, words};
use crate::remote::ids::short;
use crate::typed::{span, utc};

const TITLE_CHARACTERS_LISTED: usize = 60;

pub fn job_line(job: &Job) -> String {
    let state = match job.pending {
        Some(pending) => words(pending),
        None if job.has_open_case() => State::Challenged.to_string(),
        None if job.is_clawed_back() => "revoked".into(),
        None => job.state.to_string(),
    };
    let line = line(job.id, &state, &job.terms, job.task.as_ref());
    let terms = job.task.as_ref().map(|task| &task.run);
    let asked = terms.and_then(|run| Some(format!("may be attested: {}", run.attested?)));
    let calls = terms
        .filter(|run| !run.calls.is_empty())
        .map(|run| format!("needs {}", counted(run.calls.len(), "call")));
    match job.run.as_ref().map(run_in_brief).or(calls).or(asked) {
        Some(run) => format!("{}  [{run}]\n", line.trim_end()),
        None => line,
    }
}

pub fn tender_line(tender: &Tender) -> String {
    line(tender.id, tender_state(tender), &tender.terms, Some(&tender.task))
}

fn line(id: alloy::primitives::B256, state: &str, terms: &Terms, task: Option<&Summary>) -> String {
    let title: String =
        task.iter().flat_map(|task| task.title.chars()).take(TITLE_CHARACTERS_LISTED).collect();
    let price = Amount::from_units(terms.price);
    format!("{}  {state:<10}  {price:>12}  {}  {}\n", short(id), utc(terms.deadline), printable(&title))
}

fn tender_state(tender: &Tender) -> &'static str {
    match (tender.open, tender.job) {
        (true, _) => "quoting",
        (false, Some(_)) => "awarded",
        (false, None) => "closed",
    }
}

/// What funding takes, and why.
pub fn deposit(terms: &Terms) -> String {
    let [price, fee] = [terms.price, terms.verifierFee].map(Amount::from_units);
    let attempts = counted(terms.attempts.into(), "attempt");
    format!("{}: the price of {price}, and {attempts} at a fee of {fee}", terms.deposit())
}

pub fn job(job: &Job) -> String {
    backed_job(job, "")
}

/// `backing` are rows about its arbiter.
pub fn backed_job(job: &Job, backing: &str) -> String {
    let pending = job.pending.map(|pending| format!(", and {}", words(pending))).unwrap_or_default();
    let mut text = row("Job", job.id) + &row("State", format!("{}{pending}", job.state));
    text.extend(job.refusal.iter().map(|refusal| row("Refused", refusal)));
    text.extend(job.task.iter().map(task));
    text += &row("Buyer", job.terms.buyer);
    let provider = job.provider.or(Some(job.terms.provider).filter(|named| !named.is_zero()));
    text += &row("Provider", provider.map_or("anyone".into(), |provider| provider.to_string()));
    text.extend(job.payee.filter(|payee| Some(*payee) != provider).map(|payee| row("Payee", payee)));
    text += &row("Deposit", deposit(&job.terms));
    text += &(times(&job.terms) + &guarantee(&job.terms) + backing);
    match (job.state, job.until) {
        (State::Accepted, Some(due)) if due != job.terms.deadline => text += &row("Work is due", utc(due)),
        (State::Passed | State::Failed, Some(end)) => text += &row("Window ends", utc(end)),
        _ => {}
    }
    text.extend(job.submissions.iter().map(|it| row(&format!("Submission {}", it.number), submission(it))));
    text.extend(job.agent_runs.iter().map(agent_run).chain(job.run.iter().map(run)));
    text.extend(job.payouts.map(payouts));
    text += &dispute(job.state, job.challengeable_until, job.bond, job.case.as_ref());
    text + &next_step(job).map(|step| format!("\nNext: {step}")).unwrap_or_default()
}

pub fn tender(tender: &Tender) -> String {
    let mut text = row("Tender", tender.id) + &row("State", tender_state(tender)) + &task(&tender.task);
    text += &(row("Buyer", tender.terms.buyer) + &row("Budget", Amount::from_units(tender.terms.price)));
    text += &(row("Attempts", tender.terms.attempts) + &times(&tender.terms) + &guarantee(&tender.terms));
    for quote in &tender.quotes {
        let offered = &quote.acceptance.message;
        text += &row(
            "Quote",
            format!("{} from {}, until {}", quote.price, offered.provider, utc(offered.expiry)),
        );
    }
    text.extend(tender.job.map(|job| row("Job", job)));
    let id = short(tender.id);
    text + &match (tender.open, tender.task_id.is_some(), tender.quotes.is_empty()) {
        (false, ..) => String::new(),
        (_, true, false) => format!("\nNext: holdback job award {id}"),
        (_, false, true) => format!("\nNext: holdback job quote {id} PRICE"),
        _ => format!("\nNext: holdback job watch {id}"),
    }
}

pub fn times(terms: &Terms) -> String {
    let spans = [("Work time", terms.workTime), ("Window", terms.window)];
    let spans = spans
        .into_iter()
        .filter(|(_, seconds)| *seconds > 0)
        .map(|(label, seconds)| row(label, span(seconds)));
    let deadline = format!("{}, then {} for grading", utc(terms.deadline), span(terms.gradingTime));
    std::iter::once(row("Deadline", deadline)).chain(spans).collect()
}

/// One row for each that is not zero.
fn amounts<const N: usize>(label: &str, amounts: [(Amount, &str); N]) -> String {
    let amounts = amounts.into_iter().filter(|(amount, _)| *amount != Amount::ZERO).enumerate();
    amounts
        .map(|(at, (amount, whom))| row(if at == 0 { label } else { "" }, format!("{amount} {whom}")))
        .collect()
}

fn submission(submitted: &Submitted) -> String {
    let stand = submitted.outcome.as_ref().map_or(words(submitted.state), |outcome| {
        format!("{}, {}: {}", headline(outcome.verdict), words(outcome.reason), tally(outcome.tests))
    });
    stand + &submitted.note.as_ref().map(|note| format!(" ({note})")).unwrap_or_default()
}

pub fn payouts(Payouts { provider, treasury, judges, reserve, verifier, buyer }: Payouts) -> String {
    let shares = [
        (provider, "to the provider"),
        (buyer, "back to the buyer"),
        (verifier, "to the verifier"),
        (treasury, "to the treasury"),
        (judges, "to the judges"),
        (reserve, "to the reserve"),
    ];
    amounts("Payouts", shares)
}

fn next_step(job: &Job) -> Option<String> {
    let (id, is_buyer) = (short(job.id), job.roles.contains(&Role::Buyer));
    Some(match (job.state, is_buyer) {
        _ if job.has_open_case() && job.roles.iter().any(|role| *role != Role::Arbiter) => {
            format!("holdback job disclose {id}")
        }
        _ if job.is_clawed_back() => return None,
        _ if job.is_running() => format!("holdback job run {id}"),
        (State::Unfunded | State::Funded | State::Accepted, true) if job.refusal.is_none() => {
            format!("holdback job watch {id}")
        }
        (State::Passed | State::Paid, true) => format!("holdback job collect {id}"),
        (State::Funded, false) => format!("holdback job accept {id}"),
        (State::Accepted, false) if job.roles.contains(&Role::Provider) && job.submissions.is_empty() => {
            format!("holdback job base {id}")
        }
        _ => return None,
    })
}
