//! Work that the judges hold for a person.

use holdback_api::HeldWork;
use maud::html;

use crate::Frame;
use crate::parts::{Tone, badge, block, command, empty, fact, notice, sentence, theirs, typed_id};

/// `held` is None for whoever is no reviewer.
pub fn queue(frame: &Frame, held: Option<&[HeldWork]>) -> String {
    let account = frame.viewer.map_or("0xREVIEWER".into(), |viewer| viewer.account.to_string());
    let how = html! {
        p { "The node's operator names them:" }
        (command(&format!("holdback serve --reviewer {account}")))
        @if frame.viewer.is_none() { p { "If you are one, " a href="/sign-in" { "sign in" } "." } }
    };
    let content = html! {
        div.heading { h1 { "Held work" } @if held.is_some() { span.pulse data-pulse { "Live" } } }
        (notice("overruled", "You overruled the hold, so the work passes."))
        (notice("upheld", "You upheld the hold, so the work fails."))
        div data-live[held.is_some()] { @match held {
            None => (empty("Only reviewers see held work", how)),
            Some([]) => (empty("Nothing waits for you", html! { p { "When the judges flag a result, it appears here until you decide or its time runs out." } })),
            Some(held) => div.card.flush { table.rows {
                thead { tr { th { "Job" } th { "Flags" } th.number { "Price" } th.number { "Ends" } } }
                tbody { @for it in held { tr {
                    td.lead { a id={ "job-" (typed_id(it.job)) } href={ "/reviews/" (it.job) } { (theirs(&it.title)) } span.muted { (sentence(it.judge.kind)) } }
                    td { @for flag in &it.findings.flags { (badge(Tone::Wait, sentence(flag))) " " } }
                    td.number { (it.price) }
                    td.number.muted { (frame.time(it.until)) }
                } } }
            } },
        } }
    };
    frame.page("Held work", content)
}

pub fn held_work(
    frame: &Frame,
    HeldWork { job, title, price, judge, findings, until, input, result }: &HeldWork,
) -> String {
    let otherwise = if findings.source.is_some() { "fails" } else { "passes" };
    let content = html! {
        p.crumb { a href="/reviews" { "Held work" } " / " code { (typed_id(*job)) } }
        h1 { (theirs(title)) }
        p.lede { "Is this a faithful " (sentence(judge.kind).to_lowercase()) @if let Some(tag) = &judge.language { " into " code { (tag) } } "? " (price) " depends on it." }
        div.stack {
            section.card { dl.facts {
                (fact("Flags", html! { @for flag in &findings.flags { (badge(Tone::Wait, sentence(flag))) " " } }))
                @if let Some(opinion) = &findings.source {
                    (fact("The judge", html! { (theirs(&opinion.model)) ": " (sentence(opinion.answer)) ", with confidence " (opinion.confidence) }))
                    (fact("Its reason", theirs(&opinion.reason)))
                }
                (fact("If nobody decides", html! { "It " (otherwise) " " (frame.time(*until)) }))
            } }
            div.halves {
                @for (name, text) in [("Input", input), ("Result", result)] {
                    section.card.document { h2 { (name) } (block(name, text.as_deref().unwrap_or_default())) }
                }
            }
            form.actions method="post" {
                (frame.token())
                input type="hidden" name="salt" value=(findings.salt.hex());
                button.good name="pays" value="true" { "Overrule: it passes" }
                button.bad name="pays" value="false" { "Uphold: it fails" }
                span.muted { "The first decision stays." }
            }
        }
    };
    frame.page(title, content)
}
