//! The charts. Each repeats what a table or a list beside it says, so it is one image to a screen reader.

use holdback_api::browser::OutlineStep;
use holdback_api::{Forecast, PastJob, Ranked};
use holdback_protocol::text::printable;
use holdback_protocol::trajectory::Usd;
use maud::{Markup, html};

use crate::parts::{Tone, percent};

const QUARTERS: [f64; 5] = [0.0, 0.25, 0.5, 0.75, 1.0];
/// A longer run's steps are drawn in groups.
const BARS_MAX: u64 = 120;
/// More names than this would cover each other.
const NAMED_MAX: usize = 5;

fn across(share: f64) -> String {
    format!("{:.2}%", 100.0 * share.clamp(0.0, 1.0))
}

fn down(share: f64) -> String {
    across(1.0 - share)
}

/// Names at the left, and the lines that they stand for.
fn grid(name: impl Fn(f64) -> String) -> Markup {
    html! { @for share in QUARTERS {
        line.grid x1="0" x2="100%" y1=(down(share)) y2=(down(share)) {}
        text.axis x="-8" y=(down(share)) dy="4" text-anchor="end" { (name(share)) }
    } }
}

fn plot(label: &str, caption: &str, content: Markup) -> Markup {
    html! { figure.plot { svg role="img" aria-label=(label) { (content) } figcaption { (caption) } } }
}

/// The least of 1, 2, 4 and 8 times a power of ten that reaches `most`, so that its quarters are round.
fn ceiling(most: f64) -> f64 {
    let power = 10f64.powf(most.max(1e-9).log10().floor());
    [1.0, 2.0, 4.0, 8.0, 10.0, 20.0].into_iter().map(|it| it * power).find(|it| *it >= most).unwrap_or(most)
}

fn dollars(amount: f64) -> String {
    format!("${}", format!("{amount:.9}").trim_end_matches('0').trim_end_matches('.'))
}

pub fn shares<'a>(parts: impl Iterator<Item = (&'a str, f64)>) -> Markup {
    let placed = parts
        .scan(0.0, |start, (class, share)| Some((class, std::mem::replace(start, *start + share), share)));
    html! { svg.shares aria-hidden="true" { @for (class, start, share) in placed { rect class=(class) x=(across(start)) width=(across(share)) height="100%" {} } } }
}

pub fn meter(share: f64) -> Markup {
    html! { svg.meter aria-hidden="true" { rect.track width="100%" height="100%" {} rect.fill width=(across(share)) height="100%" {} } }
}

pub fn interval(&Forecast { success, success_low, success_high, .. }: &Forecast) -> Markup {
    html! {
        svg.meter aria-hidden="true" {
            rect.track width="100%" height="100%" {}
            rect.range x=(across(success_low)) width=(across(success_high - success_low)) height="100%" {}
            line.mark x1=(across(success)) x2=(across(success)) y2="100%" {}
        }
    }
}

pub fn success_against_cost(providers: &[Ranked]) -> Markup {
    let cost = |it: &Ranked| it.cost.units() as f64 / 1e6;
    let widest = ceiling(providers.iter().map(cost).fold(0.0, f64::max));
    let best = providers.iter().map(|it| it.per_dollar * widest).fold(0.0, f64::max).max(1e-9);
    let content = html! {
        (grid(percent))
        @for share in QUARTERS { text.axis x=(across(share)) y="100%" dy="20" text-anchor="middle" { (dollars(share * widest)) } }
        line.guide x1="0" y1="100%" x2=(across(1.0 / best)) y2=(down(best)) {}
        @for (place, it) in providers.iter().enumerate().rev() {
            @let (x, Forecast { success, success_low, success_high, .. }) = (across(cost(it) / widest), it.forecast);
            g class=(if place == 0 { "point first" } else { "point" }) {
                title { (it.name) ": " (percent(success)) " at " (it.cost) }
                line x1=(x) x2=(x) y1=(down(success_low)) y2=(down(success_high)) {}
                circle cx=(x) cy=(down(success)) r="12" {}
                text x=(x) y=(down(success)) dy="4.5" text-anchor="middle" { (place + 1) }
                @if providers.len() <= NAMED_MAX {
                    @let (gap, side) = if cost(it) / widest > 0.8 { (-18, "end") } else { (18, "start") };
                    text.name x=(x) y=(down(success)) dx=(gap) dy="4.5" text-anchor=(side) { (printable(&it.name.chars().take(20).collect::<String>())) }
                }
            }
        }
    };
    let caption = "Chance of a pass, with its 90% interval, against the cost of one job. The dashed line is the best value.";
    plot("Each provider's success against its cost", caption, content)
}

/// `jobs` are newest first.
pub fn history(jobs: &[PastJob]) -> Markup {
    let mut passed = 0.0;
    let point = |(index, job): (usize, &PastJob)| {
        passed += f64::from(u8::from(job.passed));
        (
            across((index as f64 + 0.5) / jobs.len() as f64),
            down(passed / (index + 1) as f64),
            Tone::of(job.passed),
        )
    };
    let points: Vec<_> = jobs.iter().rev().enumerate().map(point).collect();
    let content = html! {
        (grid(percent))
        @for pair in points.windows(2) { line.path x1=(pair[0].0) y1=(pair[0].1) x2=(pair[1].0) y2=(pair[1].1) {} }
        @for (x, y, tone) in &points { circle class={ "outcome " (tone.class()) } cx=(x) cy=(y) r="5" {} }
    };
    plot(
        "The share of its jobs that passed, over time",
        "The share that has passed, job by job. A ring is a fail.",
        content,
    )
}

pub fn cost_by_step(steps: &[OutlineStep], count: u64) -> Markup {
    let (count, mut bars) = (count.max(1), std::collections::BTreeMap::<u64, Usd>::new());
    let group = count.div_ceil(BARS_MAX);
    for step in steps.iter().filter(|it| it.usd != Usd::ZERO) {
        let sum = bars.entry(step.number / group).or_default();
        *sum = *sum + step.usd;
    }
    let (amount, width) = (|usd: &Usd| usd.picos() as f64 / 1e12, 1.0 / count.div_ceil(group) as f64);
    let highest = ceiling(bars.values().map(amount).fold(0.0, f64::max));
    let content = html! {
        (grid(|share| dollars(share * highest)))
        @for share in QUARTERS {
            @let number = (share * (count - 1) as f64).round();
            text.axis x=(across((number + 0.5) / count as f64)) y="100%" dy="20" text-anchor="middle" { (number) }
        }
        @for (place, usd) in &bars {
            @let height = amount(usd) / highest;
            rect.fill x=(across((*place as f64 + 0.1) * width)) width=(across(0.8 * width)) y=(down(height)) height=(across(height)) {
                title { "Step " (place * group) ": " (usd) }
            }
        }
    };
    plot(
        "What each step cost",
        &if group == 1 {
            "Dollars for each step, in their order.".into()
        } else {
            format!("Dollars for each {group} steps.")
        },
        content,
    )
}
