//! The small things that several pages show.

use std::fmt::Display;

use alloy_primitives::{Address, B256};
use holdback_api::Job;
use holdback_protocol::escrow::State;
use holdback_protocol::text::printable;
use holdback_protocol::verdict::Decision;
use maud::{Markup, html};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Bad,
    Wait,
    Busy,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Wait => "wait",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }

    pub fn of(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

pub fn badge(tone: Tone, text: impl Display) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (text) } }
}

pub fn state(job: &Job) -> Markup {
    match (job.pending, job.state) {
        _ if job.has_open_case() => badge(Tone::Wait, "Challenged"),
        _ if job.is_clawed_back() => badge(Tone::Bad, "Revoked"),
        _ if is_approved(job) => badge(Tone::Good, "Approved"),
        (Some(holdback_api::Pending::Reviewing), _) => badge(Tone::Wait, "Held"),
        (Some(pending), _) => badge(Tone::Busy, sentence(pending)),
        (_, state @ (State::Paid | State::Passed)) => badge(Tone::Good, sentence(state)),
        (_, state @ (State::Failed | State::Refunded)) => badge(Tone::Bad, sentence(state)),
        (_, state @ State::Accepted) => badge(Tone::Busy, sentence(state)),
        (_, state) => badge(Tone::Plain, sentence(state)),
    }
}

/// Only the buyer's approval pays a provider whose last verdict was a fail, where no arbiter ruled.
pub fn is_approved(job: &Job) -> bool {
    let mut own = job.submissions.iter().rev().filter(|it| Some(it.provider) == job.provider);
    let verdict = own.find_map(|it| it.outcome.as_ref()).map(|it| it.verdict);
    job.state == State::Paid && job.case.is_none() && verdict == Some(Decision::Fail)
}

/// A name of the API's, such as `attempt_failed`, as `Attempt failed`.
pub fn sentence(name: impl Serialize) -> String {
    let mut text = serde_json::json!(name).as_str().unwrap_or_default().replace('_', " ");
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}

/// An address or a hash.
pub fn short(hex: impl Display) -> String {
    let text = hex.to_string();
    format!("{}…{}", &text[..6], &text[text.len() - 4..])
}

/// As commands take it.
pub fn typed_id(id: B256) -> String {
    id.to_string()[2..12].to_owned()
}

/// A stranger's line. It cannot turn the words around it, or hide characters.
pub fn theirs(text: &str) -> Markup {
    html! { bdi { (printable(text)) } }
}

/// A stranger's lines.
pub fn block(label: &str, text: &str) -> Markup {
    html! {
        pre.block tabindex="0" role="group" aria-label=(label) dir="auto" {
            @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" }
        }
    }
}

/// A message that has `code` in backticks.
pub fn prose(text: &str) -> Markup {
    html! { @for (place, piece) in text.split('`').enumerate() { @if place % 2 == 1 { code { (theirs(piece)) } } @else { (printable(piece)) } } }
}

pub fn command(line: &str) -> Markup {
    html! { pre.command { code { (line) } } }
}

pub fn empty(headline: &str, advice: Markup) -> Markup {
    html! { div.card.empty { h2 { (prose(headline)) } (advice) } }
}

pub fn fact(name: &str, value: Markup) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn figure(name: &str, value: impl Display, note: &str) -> Markup {
    html! { div.card { dt { (name) } dd { strong { (value) } span.muted { (note) } } } }
}

/// Shown only when the URL's fragment names it, as after a form.
pub fn notice(id: &str, text: &str) -> Markup {
    html! { p.notice id=(id) role="status" tabindex="-1" { (text) } }
}

pub fn title_of(job: &Job) -> &str {
    job.task.as_ref().map_or("A job that was not posted here", |task| &task.title)
}

/// Who holds the job, or else whom its terms name.
pub fn provider_of(job: &Job) -> Option<Address> {
    job.provider.or(Some(job.terms.provider).filter(|it| !it.is_zero()))
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
