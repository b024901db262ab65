//! Jobs and tenders, for people.

use holdback_api::{AgentRun, Case, Job, Role, RunView, Submitted, Summary, Tender};
use holdback_protocol::document::DocumentTerms;
use holdback_protocol::escrow::{Awards, Panel, Party, Payouts, Stage, State, Subject, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::text::{counted, printable};
use holdback_protocol::trajectory::{Level, RunTerms, Totals};

use crate::remote::ids::short;
use crate::terminal::quoted;
use crate::typed::{span, utc};
use crate::layout::{row, words, tally, headline};

const TITLE_CHARACTERS_LISTED: usize = 60;
const DESCRIPTION_LINES_SHOWN: usize = 20;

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

fn task(task: &Summary) -> String {
    let head = [row("Title", &task.title), description(task)];
    let category = task.category.iter().map(|category| row("Category", category));
    let needs = [(task.setup, "a set-up command with the network"), (task.image, "an image")];
    head.into_iter()
        .chain(category)
        .chain([task.documents.as_ref().map_or_else(|| tests(task), |terms| documents(terms, task))])
        .chain(needs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, need)| row("Needs", need)))
        .chain([run_terms(&task.run)])
        .collect()
}

fn documents(terms: &DocumentTerms, task: &Summary) -> String {
    let mut checks: Vec<_> = terms.criteria.iter().map(|it| it.key().replace('_', " ")).collect();
    checks.dedup();
    checks.extend(terms.has_program.then(|| format!("`{}`", task.command.join(" "))));
    let mut text = row("Work", format!("{} from {}", terms.result_path(), terms.input_path()));
    text.extend((!checks.is_empty()).then(|| row("Checks", checks.join(", "))));
    text.extend(terms.judge.iter().map(|judge| {
        let language = judge.language.as_ref().map(|tag| format!(" in {tag}")).unwrap_or_default();
        row("Judged", format!("by models: {}{language}", words(judge.kind)))
            + &row("", format!("Whatever the buyer's words ask, it must be {}", judge.kind.description()))
    }));
    text
}

fn tests(task: &Summary) -> String {
    let hidden = if task.hidden { ", hidden" } else { "" };
    let isolation = words(task.isolation);
    let tests = format!("{}{hidden}, under {isolation} isolation", counted(task.tests, "test"));
    let lists = [("Tools", &task.tools), ("Writable", &task.writable), ("Protected", &task.protected)];
    let lists = lists
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(label, list)| row(label, list.join(", ")));
    [row("Tests", tests), row("Command", task.command.join(" "))].into_iter().chain(lists).collect()
}

fn description(task: &Summary) -> String {
    let lines: Vec<&str> = task.description.iter().flat_map(|text| text.trim().lines()).collect();
    let more = (lines.len() > DESCRIPTION_LINES_SHOWN).then_some("...; --json has all of it");
    let shown = lines.into_iter().take(DESCRIPTION_LINES_SHOWN).chain(more).enumerate();
    // Behind a margin, no line of the buyer's can pass for one of ours.
    shown
        .map(|(at, line)| quoted([line], &format!("{:<13}| ", if at == 0 { "Description" } else { "" })))
        .collect()
}

fn run_terms(RunTerms { attested, hosts, calls }: &RunTerms) -> String {
    let attested = attested.map(|least| {
        row("Attested", format!("the provider may grade its own run, at the level {least} or above"))
    });
    let hosts = Some(Vec::from_iter(hosts.iter().cloned()).join(", ")).filter(|hosts| !hosts.is_empty());
    let calls = calls.iter().map(|call| row("Must call", format!("{} {}", call.method, call.url)));
    attested.into_iter().chain(hosts.map(|hosts| row("Hosts", hosts))).chain(calls).collect()
}

fn run_in_brief(run: &RunView) -> String {
    let cost = run.totals.map(|totals| format!(", {}", totals.usd)).unwrap_or_default();
    format!("{}{cost}, {}", run.level, audit(run))
}

fn audit(run: &RunView) -> &'static str {
    match run.audited {
        _ if run.forged => "forged",
        None => "undecided",
        Some(true) => "graded by the node",
        Some(false) => "not audited",
    }
}

fn run(run: &RunView) -> String {
    let level = match run.level {
        Level::Software => "software, which is a key and no more".into(),
        level => level.to_string(),
    };
    let chance =
        run.rate_per_million.map(|rate| format!("; an audit had a chance of {}%", f64::from(rate) / 1e4));
    let mut text = row("Attestation", level);
    text.extend(run.totals.map(|totals| row("Cost", cost(&totals))));
    text += &row("Audit", format!("{}{}", audit(run), chance.unwrap_or_default()));
    text + &run.note.iter().map(|note| row("", note)).collect::<String>()
}

fn cost(totals: &Totals) -> String {
    let calls = counted(totals.model_calls as usize, "model call");
    format!("{}{}, for {calls}", if totals.estimated > 0 { "at most " } else { "" }, totals.usd)
}

pub fn agent_run(run: &AgentRun) -> String {
    let stand = run.submission.map_or(words(run.state), |number| format!("submission {number}"));
    let spent = run.totals.map(|totals| format!(", {}", cost(&totals))).unwrap_or_default();
    let note = run.note.iter().filter_map(|note| note.lines().next()).map(|note| format!(" ({note})"));
    row(&format!("Run {}", run.number), format!("{}: {stand}{spent}{}", run.agent, note.collect::<String>()))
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

/// The stake and the arbiter, if the terms have one.
pub fn guarantee(terms: &Terms) -> String {
    let stake = match Amount::from_units(terms.stake) {
        _ if !terms.is_disputable() => return String::new(),
        Amount::ZERO => "none, so the price waits out the window".into(),
        stake if terms.pays_at_once() => format!("{stake} of the provider's, so a pass is paid at once"),
        stake => format!("{stake} of the provider's. That is under the price, which waits out the window"),
    };
    row("Stake", stake) + &row("Arbiter", terms.arbiter)
}

pub fn panel(Panel { members, threshold, ruling_time, bond_min }: &Panel) -> String {
    let (size, time) = (members.len(), span(*ruling_time));
    let rule =
        row("Panel", format!("{threshold} of {size}, within {time}, for a bond of at least {bond_min}"));
    rule + &members.iter().map(|member| row("", member.address)).collect::<String>()
}

/// The buyer's bond, and the case or the time that is left for one.
pub fn dispute(state: State, challengeable_until: Option<u64>, bond: Amount, case: Option<&Case>) -> String {
    let mut text = if bond == Amount::ZERO { String::new() } else { row("Buyer's bond", bond) };
    text.extend(challengeable_until.map(|end| {
        let risk = if state == State::Paid { ". A ruling can take the price back" } else { "" };
        row("Challenges", format!("until {}{risk}", utc(end)))
    }));
    let Some(case) = case else { return text };
    let Case { challenger, bond, .. } = case;
    text += &row(
        "Case",
        match case.subject {
            Subject::Hold => format!("a hold by the provider, for a bond of {bond}"),
            subject => format!("{challenger} challenged the {subject}, for a bond of {bond}"),
        },
    );
    let price = if case.pays { "the provider has the price" } else { "the price goes back to the buyer" };
    text + &match (case.stage, case.fault) {
        (Stage::Open, _) => row("Evidence due", utc(case.evidence_due)) + &row("Ruling due", utc(case.until)),
        (Stage::Expired, _) => row("Ruling", format!("none came in time, so {price}, and bonds return")),
        (Stage::Ruled, Party::Nobody) => {
            row("Ruling", format!("{price}; nobody is at fault")) + &awards(case.awards)
        }
        (Stage::Ruled, party) => {
            row("Ruling", format!("{price}; the {party} is at fault")) + &awards(case.awards)
        }
    }
}

pub fn awards(
    Awards { clawed_back, slashed, damages, reward, to_reserve, repaid, forfeited }: Awards,
) -> String {
    let awards = [
        (clawed_back, "clawed back from the provider's stake for the buyer"),
        (slashed, "slashed"),
        (damages, "of that to the wronged party"),
        (reward, "of that to the challenger"),
        (to_reserve, "of that to the reserve"),
        (repaid, "from the reserve to the wronged party, by `holdback wallet withdraw`"),
        (forfeited, "lost by the challenger"),
    ];
    amounts("Awards", awards)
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
