//! One job, from its terms to where each cent went.

mod grading;
mod money;
mod terms;

use alloy_primitives::B256;
use holdback_api::{Case, EventKind, Feedback, Job, Pending, Role, RunView};
use holdback_protocol::escrow::{Party, Payouts, Stage, State, Subject};
use holdback_protocol::evidence::TestResult;
use holdback_protocol::money::Amount;
use holdback_protocol::text::counted;
use holdback_protocol::times::utc;
use maud::{Markup, html};

use crate::Frame;
use crate::parts::{block, command, fact, is_approved, sentence, short, state, theirs, title_of, typed_id};

pub struct Story {
    pub job: Job,
    /// Those that the viewer may read.
    pub graded: Vec<Graded>,
    pub has_receipt: bool,
    /// The viewer's own, of this job's run.
    pub outline: Option<B256>,
}

pub struct Graded {
    pub number: u32,
    pub feedback: Feedback,
    pub tests: Vec<TestResult>,
}

pub struct Transaction {
    pub hash: B256,
    pub block: u64,
    pub time: u64,
    pub gas: u64,
    pub payouts: Option<Payouts>,
}

pub fn story(frame: &Frame, Story { job, graded, has_receipt, outline }: &Story) -> String {
    let description = job.task.as_ref().and_then(|task| task.description.as_deref());
    let is_over = matches!(job.state, State::Paid | State::Refunded)
        && job.challengeable_until.is_none()
        && !job.has_open_case();
    let content = html! {
        div data-live[!is_over] {
            p.crumb { a href="/" { "Jobs" } " / " code title=(job.id) { (typed_id(job.id)) } }
            div.heading { h1 { (theirs(title_of(job))) } (state(job)) }
            p.lede { (gist(frame, job)) }
            @if *has_receipt {
                p.actions {
                    a.button #check href={ "/jobs/" (job.id) "/check" } { "Verify its receipt" }
                    a.button.quiet #download href={ "/jobs/" (job.id) "/receipt.json" } { "Download it" }
                }
            }
            div.columns {
                div.stack {
                    @if let Some(case) = &job.case { (dispute(frame, case)) }
                    @for it in job.submissions.iter().rev() { (grading::submission(frame, job, it, graded.iter().find(|graded| graded.number == it.number))) }
                    (money::section(frame, job))
                    @if let Some(run) = &job.run { (recorded(job, run, *outline)) }
                    @if let Some(text) = description { section.card { h2 { "In the buyer's words" } (block("Description", text)) } }
                    @if let Some(line) = next_step(job) { section.card { h2 { "Next" } (command(&line)) } }
                }
                div.stack { (timeline(frame, job)) (terms::section(frame, job)) }
            }
        }
    };
    frame.page(title_of(job), content)
}

fn gist(frame: &Frame, job: &Job) -> Markup {
    let (price, until) = (Amount::from_units(job.terms.price), job.until.unwrap_or(job.terms.deadline));
    let (paid, returned) = job.payouts.map(|it| (it.provider, it.buyer)).unwrap_or_default();
    html! {
        @match job.state {
            _ if job.has_open_case() => "It is before the arbiter, whose ruling decides who has the price.",
            _ if job.is_clawed_back() => "It was paid, and a ruling has taken the price back from the provider's stake.",
            _ if job.pending == Some(Pending::Reviewing) => "The judges hold the work for a person to review.",
            State::Unfunded => "Its deposit has not reached the escrow yet.",
            State::Funded => { (price) " waits in escrow for a provider. The deadline is " (frame.time(until)) "." }
            State::Accepted => { "A provider has the job. The work is due " (frame.time(until)) "." }
            State::Passed => { "The work passed. The provider is paid " (frame.time(until)) ", unless that is challenged." }
            State::Failed => { "The work failed. The buyer is refunded " (frame.time(until)) ", unless that is challenged." }
            State::Challenged => "Its case is ending.",
            State::Paid if is_approved(job) => { "The buyer approved payment without a pass, so the provider was paid " strong { (paid) } "." }
            State::Paid => { "The provider was paid " strong { (paid) } " of the price of " (price) "." }
            State::Refunded => { "Nothing was bought, so " strong { (returned) } " went back to the buyer." }
        }
    }
}

fn timeline(frame: &Frame, job: &Job) -> Markup {
    let on_chain = job.steps.iter().map(|it| (it.time, sentence(it.kind), Some(it.transaction)));
    let mut events: Vec<_> = on_chain.collect();
    // After funding and acceptance, and before a verdict of the same second.
    for it in &job.submissions {
        let is_later = |(time, name, ..): &(u64, String, _)| {
            *time >= it.submitted_at && !["Funded", "Accepted"].contains(&&**name)
        };
        let place = events.iter().position(is_later).unwrap_or(events.len());
        events.insert(place, (it.submitted_at, format!("Submission {}", it.number), None));
    }
    // The case of a job that was paid at once moves nothing in the escrow, so it is none of the job's steps.
    let case = job.case.as_ref().filter(|_| job.steps.iter().all(|it| it.kind != EventKind::Challenged));
    html! {
        section.card {
            h2 { "Timeline" }
            ol.timeline {
                @for (time, name, hash) in events {
                    li { strong { (name) } span.muted { (utc(time)) } @if let Some(hash) = hash { (frame.transaction(hash)) } }
                }
                @if let Some(case) = case {
                    li { strong { "Challenged" } }
                    @match case.stage {
                        Stage::Open => li.ahead { strong { "Ruling due" } span.muted { (utc(case.until)) } },
                        Stage::Expired => li { strong { "No ruling came" } },
                        Stage::Ruled => li { strong { @if case.pays { "Upheld" } @else { "Overturned" } } },
                    }
                }
                @if let Some(pending) = job.pending { li.ahead { strong { (sentence(pending)) "…" } } }
                @if let Some(end) = job.challengeable_until { li.ahead { strong { "Challenges close" } span.muted { (utc(end)) } } }
            }
        }
    }
}

fn dispute(frame: &Frame, case: &Case) -> Markup {
    let price = if case.pays { "The provider has the price" } else { "The price goes back to the buyer" };
    html! {
        section.card {
            h2 { @if case.subject == Subject::Hold { "The provider's hold" } @else { "Challenge of the " (case.subject) } }
            dl.facts {
                (fact("Brought by", html! { (frame.address(case.challenger)) ", for a bond of " (case.bond) }))
                @match case.stage {
                    Stage::Open => { (fact("Evidence due", frame.time(case.evidence_due))) (fact("Ruling due", frame.time(case.until))) }
                    Stage::Expired => (fact("Ruling", html! { "None came in time. " (price) })),
                    Stage::Ruled => (fact("Ruling", html! { (price) @if case.fault != Party::Nobody { ". The " (case.fault) " is at fault" } })),
                }
                (money::awards(case.awards))
            }
        }
    }
}

fn recorded(job: &Job, run: &RunView, outline: Option<B256>) -> Markup {
    let audit = match run.audited {
        _ if run.forged => "Found to be forged",
        None => "Not decided yet",
        Some(true) => "Graded again by the node",
        Some(false) => "Not drawn for one",
    };
    html! {
        section.card {
            h2 { "The agent's run" }
            dl.facts {
                @if let Some(totals) = run.totals {
                    (fact("Metered", html! { (totals.usd) ", for " (counted(totals.model_calls as usize, "model call")) }))
                }
                (fact("Attestation", html! { (run.level) }))
                (fact("Audit", html! { (audit) }))
            }
            @if let Some(id) = outline {
                p { a #run href={ "/runs/" (id) } { "See its cost by step" } }
            } @else if run.totals.is_some() {
                p.muted { "The node cannot open its steps. To see them here:" }
                (command(&format!("holdback job collect {} --out work\nholdback trajectory view work", typed_id(job.id))))
            }
        }
    }
}

fn next_step(job: &Job) -> Option<String> {
    let action = match (job.state, job.roles.contains(&Role::Buyer)) {
        _ if job.has_open_case() && !job.roles.is_empty() && job.roles != [Role::Arbiter] => "disclose",
        (State::Passed | State::Paid, true) if !job.is_clawed_back() => "collect",
        (State::Funded, false) if job.terms.provider.is_zero() || job.roles.contains(&Role::Provider) => {
            "accept"
        }
        (State::Accepted, false) if job.roles.contains(&Role::Provider) && job.pending.is_none() => "submit",
        _ => return None,
    };
    Some(format!("holdback job {action} {}", typed_id(job.id)))
}

pub fn transaction(frame: &Frame, Transaction { hash, block, time, gas, payouts }: &Transaction) -> String {
    let content = html! {
        h1 { "Transaction " (short(hash)) }
        div.stack {
            section.card { dl.facts {
                (fact("Hash", html! { code { (hash) } }))
                (fact("Block", html! { (block) }))
                (fact("Time", html! { (utc(*time)) }))
                (fact("Gas", html! { (gas) }))
            } }
            @if let Some(payouts) = payouts { section.card { h2 { "It ended a job" } (money::shares(frame, *payouts, None)) } }
        }
    };
    frame.page("Transaction", content)
}
