//! An agent's run, step by step, with what each step cost.

use holdback_api::browser::{KeptOutline, Outline};
use holdback_protocol::trajectory::Usd;
use maud::html;

use crate::parts::{Tone, badge, command, empty, figure, theirs, typed_id};
use crate::{Frame, charts};

pub fn runs(frame: &Frame, kept: &[KeptOutline]) -> String {
    let how = html! {
        p.muted { "A trajectory is encrypted, and the node has no key. This shows it a run's outline, for your eyes only:" }
        (command("holdback trajectory view RUN"))
    };
    let content = html! {
        h1 { "Runs" }
        @if kept.is_empty() { (empty("See what an agent spent, step by step", how)) } @else {
            div.card.flush { table.rows {
                thead { tr { th { "Run" } th.number { "Cost" } th.number { "Added" } } }
                tbody { @for it in kept { tr {
                    td.lead { a href={ "/runs/" (it.id) } { (theirs(&it.title)) } @if let Some(job) = it.job { span.muted { "Job " code { (typed_id(job)) } } } }
                    td.number { (it.usd) }
                    td.number.muted { (frame.time(it.time)) }
                } } }
            } }
            (how)
        }
    };
    frame.page("Runs", content)
}

pub fn run(frame: &Frame, Outline { title, job, step_count, usd, steps }: &Outline) -> String {
    let dearest = steps.iter().max_by_key(|it| it.usd).filter(|it| it.usd != Usd::ZERO);
    let seconds = |milliseconds: u64| format!("{:.1} s", milliseconds as f64 / 1000.0);
    let calls = steps.iter().filter(|it| it.kind == "model").count();
    let content = html! {
        p.crumb { a href="/runs" { "Runs" } @if let Some(id) = job { " / " a href={ "/jobs/" (id) } { "job " code { (typed_id(*id)) } } } }
        h1 { (theirs(title)) }
        div.stack {
            dl.figures {
                (figure("Metered", usd, "Models and gas"))
                (figure("Steps", step_count, &format!("{calls} of those shown ask a model")))
                @if let Some(step) = dearest { (figure("Dearest", step.usd, &format!("Step {}", step.number))) }
            }
            @if dearest.is_some() { section.card { h2 { "Cost by step" } (charts::cost_by_step(steps, *step_count)) } }
            @if (steps.len() as u64) < *step_count { p.muted { "Only the " (steps.len()) " dearest steps are shown." } }
            div.card.flush { table.rows.steps {
                thead { tr { th { "Step" } th { "Kind" } th { "What happened" } th.number { "Cost" } th.number { "Time" } } }
                tbody { @for step in steps { tr {
                    td.muted { (step.number) }
                    td { (badge(if step.usd == Usd::ZERO { Tone::Plain } else { Tone::Busy }, &step.kind)) }
                    td.detail { code { (theirs(&step.detail)) } }
                    td.number { @if step.usd != Usd::ZERO { (step.usd) } }
                    td.number.muted { (seconds(step.at_ms)) }
                } } }
            } }
        }
    };
    frame.page(title, content)
}
