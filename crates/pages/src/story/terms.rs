//! What was agreed.

use holdback_api::{Job, Summary};
use holdback_protocol::evidence::Isolation;
use holdback_protocol::money::Amount;
use holdback_protocol::text::counted;
use holdback_protocol::times::{span, utc};
use maud::{Markup, html};

use crate::Frame;
use crate::parts::{fact, provider_of, sentence, theirs};

pub fn section(frame: &Frame, job: &Job) -> Markup {
    let terms = &job.terms;
    html! {
        section.card {
            h2 { "Terms" }
            dl.facts {
                (fact("Price", html! { (Amount::from_units(terms.price)) }))
                (fact("Attempts", html! { (job.attempts_used) " of " (terms.attempts) " used, at " (Amount::from_units(terms.verifierFee)) }))
                (fact("Buyer", frame.address(terms.buyer)))
                (fact("Provider", provider_of(job).map_or(html! { "Anyone" }, |it| frame.provider(it))))
                (fact("Deadline", html! { (utc(terms.deadline)) }))
                @if terms.workTime != 0 { (fact("Time to work", html! { (span(terms.workTime)) " from accepting" })) }
                @if terms.is_disputable() {
                    (fact("Arbiter", html! { (frame.address(terms.arbiter)) ", within " (span(terms.window)) }))
                    (fact("Stake", html! { (Amount::from_units(terms.stake)) }))
                } @else {
                    (fact("Arbiter", html! { "None, so the verdict stands" }))
                }
                @if let Some(task) = &job.task { (of_task(task)) }
                @if job.public { (fact("Readers", html! { "Anyone" })) }
            }
        }
    }
}

fn of_task(task: &Summary) -> Markup {
    let isolation = if task.isolation == Isolation::Split { "split" } else { "shared" };
    html! {
        @if let Some(documents) = &task.documents {
            (fact("Work", html! { code { (documents.result_path()) } " from " code { (documents.input_path()) } }))
            @if !documents.criteria.is_empty() { (fact("Checks", listed(documents.criteria.iter().map(|it| it.key())))) }
            @if let Some(judge) = &documents.judge { (fact("Judged as", html! { (sentence(judge.kind)) ", by models" span.muted { "It must be " (judge.kind.description()) } })) }
        } @else {
            (fact("Tests", html! { (counted(task.tests, "test")) @if task.hidden { ", hidden" } ", " (isolation) " isolation" }))
            (fact("Command", html! { code { (theirs(&task.command.join(" "))) } }))
            (fact("Base", html! { code { (task.commit.get(..12).unwrap_or_default()) } }))
            (fact("Writable", listed(&task.writable)))
            @if !task.protected.is_empty() { (fact("Protected", listed(&task.protected))) }
        }
        @if task.setup { (fact("Set-up", html! { "Runs the buyer's command, with the network" })) }
        @if let Some(least) = task.run.attested { (fact("Own grading", html! { "Allowed, if attested as " (least) })) }
        @if !task.run.hosts.is_empty() { (fact("Hosts", listed(&task.run.hosts))) }
        @if !task.run.calls.is_empty() { (fact("Calls to make", listed(task.run.calls.iter().map(|it| format!("{} {}", it.method, it.url))))) }
    }
}

pub fn listed(items: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    html! { @for item in items { code.chip { (theirs(item.as_ref())) } " " } }
}
