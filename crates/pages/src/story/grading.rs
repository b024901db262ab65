//! A submission: its verdict, the term that it broke, and its tests one by one.

use holdback_api::{Job, Outcome, Submitted};
use holdback_protocol::evidence::{self, TestResult};
use holdback_protocol::verdict::{Counts, Decision, ReasonCode};
use maud::{Markup, html};

use super::Graded;
use super::terms::listed;
use crate::Frame;
use crate::parts::{Tone, badge, block, prose, sentence, theirs};

const TESTS_SHOWN: usize = 200;

pub fn submission(frame: &Frame, job: &Job, submitted: &Submitted, graded: Option<&Graded>) -> Markup {
    let verdict = match submitted.outcome.as_ref().map(|it| it.verdict == Decision::Pass) {
        Some(has_passed) => badge(Tone::of(has_passed), if has_passed { "Pass" } else { "Fail" }),
        None => badge(Tone::Plain, sentence(submitted.state)),
    };
    html! {
        section.card {
            div.heading { h2 { "Submission " (submitted.number) } (verdict) span.muted.end { (frame.time(submitted.submitted_at)) } }
            @if let Some(note) = &submitted.note { p { (prose(note)) } }
            @if let Some(outcome) = &submitted.outcome {
                (reason(job, outcome, graded))
                @if let Some(graded) = graded { (details(graded)) } @else {
                    p.muted { "Tests can print the work, so their names and output show only to its provider, and to a buyer who has paid." }
                }
            }
        }
    }
}

fn reason(job: &Job, outcome: &Outcome, graded: Option<&Graded>) -> Markup {
    let (Counts { passed, failed, skipped }, task) = (outcome.tests, job.task.as_ref());
    let message = graded.map(|it| it.feedback.message.as_str()).filter(|it| !it.is_empty());
    let term = match outcome.reason {
        ReasonCode::ProtectedPath => task.map(|it| ("These paths are protected: ", &it.protected)),
        ReasonCode::OutsideWritable => task.map(|it| ("Only these paths may change: ", &it.writable)),
        _ => None,
    };
    html! {
        @if outcome.verdict == Decision::Pass {
            p { @if let Some(message) = message { (prose(message)) } @else { (passed) " passed" } }
        } @else {
            div.callout.bad {
                strong { @if term.is_some() { "A term was broken" } @else { (sentence(outcome.reason)) } }
                @if let Some(message) = message { p { (prose(message)) } }
                @if let Some((rule, globs)) = term { @if message.is_none() { p { (rule) (listed(globs)) } } p { "No test was run." } } @else {
                    p { (passed) " passed, " (failed) " failed, " (skipped) " skipped" }
                }
            }
        }
    }
}

fn details(Graded { number, feedback, tests }: &Graded) -> Markup {
    let mut tests: Vec<&TestResult> = tests.iter().collect();
    tests.sort_by_key(|it| it.outcome == evidence::Outcome::Passed);
    let others = feedback.failures.iter().filter(|it| tests.iter().all(|test| test.id != it.id));
    html! {
        ul.tests {
            @for failure in others.take(TESTS_SHOWN) { li { (badge(Tone::Wait, "Note")) div { code { (theirs(&failure.id)) } (block("Message", &failure.message)) } } }
            @for test in tests.iter().take(TESTS_SHOWN) {
                li {
                    (badge(tone(test.outcome), sentence(test.outcome)))
                    div {
                        code { (theirs(&test.id)) }
                        @if let Some(failure) = feedback.failures.iter().find(|it| it.id == test.id) { (block("Message", &failure.message)) }
                    }
                }
            }
        }
        @if tests.len() > TESTS_SHOWN { p.muted { "The receipt has " (tests.len() - TESTS_SHOWN) " more." } }
        @if !feedback.left_out.is_empty() { p { "Not graded, since they steer the tests: " (listed(&feedback.left_out)) } }
        @if !feedback.log.trim().is_empty() {
            details id={ "log-" (number) } { summary id={ "open-log-" (number) } { "What the tests printed" } (block("Output", &feedback.log)) }
        }
    }
}

fn tone(outcome: evidence::Outcome) -> Tone {
    match outcome {
        evidence::Outcome::Passed => Tone::Good,
        evidence::Outcome::Failed | evidence::Outcome::NotRun => Tone::Bad,
        evidence::Outcome::Skipped | evidence::Outcome::Waived => Tone::Plain,
    }
}
