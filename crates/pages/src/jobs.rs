//! The lists of jobs and of tickets.

use holdback_api::tickets::{Ticket, TicketState};
use holdback_api::{Job, Page};
use holdback_protocol::escrow::State;
use holdback_protocol::money::Amount;
use holdback_protocol::verdict::Decision;
use maud::{Markup, html};

use crate::Frame;
use crate::parts::{
    Tone, badge, command, empty, notice, provider_of, sentence, state, theirs, title_of, typed_id,
};

/// The last two need no sign-in.
const VIEWS: [(&str, &str); 6] = [
    ("mine", "Mine"),
    ("buyer", "Bought"),
    ("provider", "Worked on"),
    ("tickets", "Tickets"),
    ("open", "Open"),
    ("public", "Public"),
];
const STATES: [State; 7] = [
    State::Funded,
    State::Accepted,
    State::Passed,
    State::Failed,
    State::Challenged,
    State::Paid,
    State::Refunded,
];

#[derive(Clone, Copy)]
pub struct Filter<'a> {
    pub view: &'a str,
    pub state: Option<State>,
    /// It is not a later page.
    pub is_first: bool,
}

pub fn jobs(frame: &Frame, filter: Filter<'_>, page: &Page<Job>) -> String {
    let table = html! {
        table.rows {
            thead { tr { th { "Job" } th { "State" } th { "Last verdict" } th { "Provider" } th.number { "Price" } th.number { "Changed" } } }
            tbody { @for job in &page.items { (row(frame, job)) } }
        }
    };
    list(frame, filter, (!page.items.is_empty()).then_some(table), page.next.as_deref())
}

pub fn tickets(frame: &Frame, filter: Filter<'_>, page: &Page<Ticket>) -> String {
    let tone = |ticket: &Ticket| match ticket.state {
        TicketState::Paid => Tone::Good,
        TicketState::Failed => Tone::Bad,
        TicketState::Void => Tone::Plain,
        _ => Tone::Busy,
    };
    let table = html! {
        table.rows {
            thead { tr { th { "Ticket" } th { "State" } th { "Paid by" } th { "Provider" } th.number { "Price" } } }
            tbody { @for ticket in &page.items { tr {
                td.lead { strong { (theirs(&ticket.title)) } span.muted { code { (typed_id(ticket.id)) } @if let Some(note) = &ticket.note { " · " (note) } } }
                td { (badge(tone(ticket), sentence(ticket.state))) }
                td { (sentence(ticket.mode)) @if let Some(hash) = ticket.transaction { " " (frame.transaction(hash)) } }
                td { (frame.address(ticket.terms.provider)) }
                td.number { (Amount::from_units(ticket.terms.price)) }
            } } }
        }
    };
    list(frame, filter, (!page.items.is_empty()).then_some(table), page.next.as_deref())
}

fn list(frame: &Frame, filter: Filter<'_>, table: Option<Markup>, next: Option<&str>) -> String {
    let Filter { view, state, .. } = filter;
    let chosen = state.map(|state| state.to_string()).unwrap_or_default();
    let content = html! {
        div.heading { h1 { "Jobs" } span.pulse data-pulse { "Live" } }
        (notice("picked", "Your pick is on its way to your terminal, which funds the job. It will appear here."))
        div.filters {
            nav.tabs aria-label="Which jobs" {
                @for (name, label) in &VIEWS[if frame.viewer.is_some() { 0 } else { 4 }..] {
                    a href={ "/?view=" (name) } aria-current=[(*name == view).then_some("true")] { (label) }
                }
            }
            @if view != "tickets" {
                form.inline {
                    input type="hidden" name="view" value=(view);
                    label for="state" { "State" }
                    select #state name="state" {
                        option value="" { "Any" }
                        @for one in STATES { option value=(one) selected[state == Some(one)] { (sentence(one)) } }
                    }
                    button.quiet { "Filter" }
                }
            }
        }
        div data-live {
            @if let Some(table) = table { div.card.flush { (table) } } @else { (nothing(frame, filter)) }
            @if let Some(next) = next { p { a #older href={ "/?view=" (view) "&state=" (chosen) "&after=" (next) } { "Older" } } }
        }
    };
    frame.page("Jobs", content)
}

fn row(frame: &Frame, job: &Job) -> Markup {
    let outcome = job.submissions.iter().rev().find_map(|it| it.outcome.as_ref());
    html! {
        tr {
            td.lead {
                a id={ "job-" (typed_id(job.id)) } href={ "/jobs/" (job.id) } { (theirs(title_of(job))) }
                span.muted {
                    code { (typed_id(job.id)) }
                    @if let Some(category) = job.task.as_ref().and_then(|it| it.category.as_ref()) { " · " (category) }
                }
            }
            td { (state(job)) }
            td { @if let Some(it) = outcome {
                @if it.verdict == Decision::Pass { (it.tests.passed) " of " (it.tests.passed + it.tests.failed) " passed" } @else { (sentence(it.reason)) }
            } }
            td { @if let Some(provider) = provider_of(job) { (frame.provider(provider)) } @else { span.muted { "Anyone" } } }
            td.number { (Amount::from_units(job.terms.price)) }
            td.number.muted { @if let Some(step) = job.steps.last() { (frame.time(step.time)) } }
        }
    }
}

fn nothing(frame: &Frame, Filter { view, state, is_first }: Filter<'_>) -> Markup {
    let (headline, advice, line) = match view {
        _ if state.is_some() || !is_first => {
            return empty("No job fits", html! { p { a href={ "/?view=" (view) } { "Show them all" } } });
        }
        "provider" => (
            "You have worked on no job",
            "Let an agent take the ones that suit it:",
            "holdback work -- my-agent '{task}'",
        ),
        "tickets" => (
            "You have no ticket",
            "A job of a few cents needs no escrow:",
            "holdback buy holdback.toml --provider 0xPROVIDER --expect 100",
        ),
        "open" => (
            "No job is open to all",
            "Post one that any provider may take:",
            "holdback job post holdback.toml --open",
        ),
        "public" => (
            "No job is public",
            "Jobs are private unless their buyer says otherwise:",
            "holdback job post holdback.toml --open --public",
        ),
        _ => (
            "You have no job yet",
            "In your repository, pin the tests and lock the price:",
            "holdback init\nholdback job post holdback.toml --open",
        ),
    };
    empty(
        headline,
        html! { p { (advice) } (command(line)) @if frame.viewer.is_none() { p { a href="/sign-in" { "Sign in" } " to see your own." } } },
    )
}
