//! The explained ranking, and one provider's record.

use alloy_primitives::B256;
use holdback_api::browser::NewChoice;
use holdback_api::{Forecast, Match, Order, PastJob, Provider, Ranked, Ranking, Reputation, Search};
use holdback_protocol::times::span;
use maud::{Markup, html};

use crate::parts::{Tone, badge, command, empty, fact, figure, percent, prose, theirs};
use crate::{Frame, charts};

const PAST_JOBS_LISTED: usize = 20;

/// `choice` is the viewer's, if its command waits for a pick from this ranking.
pub fn ranking(frame: &Frame, typed: &Search, choice: Option<&(B256, NewChoice)>, found: &Ranking) -> String {
    let advice = html! { p { "Try fewer words or a higher price. To be listed yourself:" } (command("holdback provider init")) };
    let content = html! {
        h1 { "Providers" }
        @if let Some((_, NewChoice { title, search })) = choice {
            div.callout.busy {
                strong { "Pick a provider for “" (theirs(title)) "”" }
                p { "Your terminal is waiting, and will fund the job" @if let Some(most) = search.price_max { " for at most " (most) " and the fees" } "." }
            }
        }
        (search_form(typed))
        @if found.providers.is_empty() { (empty("No active provider fits", advice)) } @else {
            div.stack {
                section.card { h2 { "Success against cost" } (charts::success_against_cost(&found.providers)) }
                h2.plain { @if found.order == Order::Match { "The best match first" } @else { "The most passes per dollar first" } }
                ol.ranking { @for (place, it) in found.providers.iter().enumerate() { (entry(frame, place, it, choice.map(|it| it.0))) } }
                @if choice.is_none() { div { p.muted { "To hire one of them from this page, start in your task's folder:" } (command("holdback hire holdback.toml --browser")) } }
                @if !found.semantic { p.muted { "Search goes by words alone, since this node has no embedding model." } }
            }
        }
    };
    frame.page("Providers", content)
}

fn search_form(Search { query, category, price_max, .. }: &Search) -> Markup {
    html! {
        form.search role="search" {
            label.grow { "What you need" input name="query" type="search" value=(query) placeholder="my tests are flaky"; }
            label { "Category" input name="category" value=[category] placeholder="any" size="10"; }
            label { "At most" input name="price" value=[price_max] placeholder="USDC" inputmode="decimal" size="8"; }
            button.quiet { "Search" }
        }
    }
}

fn entry(frame: &Frame, place: usize, it: &Ranked, choice: Option<B256>) -> Markup {
    html! {
        li.card {
            div.heading {
                span class=(if place == 0 { "place first" } else { "place" }) { (place + 1) }
                h3 { a href={ "/providers/" (it.provider) } { (theirs(&it.name)) } }
                (badge(Tone::Plain, &it.category))
                @if let Some(domain) = &it.domain { (badge(Tone::Good, format!("Verified for {domain}"))) }
                @if !it.qualified { (badge(Tone::Wait, "No record at this price")) }
                @if !it.present { (badge(Tone::Wait, "Not seen for an hour")) }
                @if let Some(id) = choice {
                    form.end method="post" action="/providers" {
                        (frame.token())
                        input type="hidden" name="choice" value=(id);
                        input type="hidden" name="units" value=(it.price.units());
                        button name="provider" value=(it.provider) aria-label={ "Hire for " (it.price) ": " (it.name) } { "Hire for " (it.price) }
                    }
                }
            }
            p.clamp { (theirs(&it.description)) }
            dl.measures {
                (fact("Passes per dollar", html! { strong { (format!("{:.2}", it.per_dollar)) } }))
                (fact("Success", success(&it.forecast)))
                (fact("Cost with the fee", html! { (it.cost) @if let Some(usd) = it.forecast.spend_usd { span.muted { (format!("Its agent spends ${usd:.3}")) } } }))
                (fact("Latency", html! { @if let Some(seconds) = it.forecast.seconds { "About " (span(seconds.ceil() as u32)) } @else { "Unknown" } }))
                @if let Some(matched) = &it.matched { (fact("Match", why(matched))) }
                @if let Some(stars) = it.stars { (fact("Rating", html! { (format!("{:.1} of 5", stars.mean)) })) }
            }
        }
    }
}

fn success(forecast: &Forecast) -> Markup {
    html! {
        (percent(forecast.success)) " " span.muted.beside { "(" (percent(forecast.success_low)) " to " (percent(forecast.success_high)) ")" }
        (charts::interval(forecast))
    }
}

fn why(Match { lexical_rank, words, semantic_rank, .. }: &Match) -> Markup {
    html! {
        @if let Some(rank) = lexical_rank { "#" (rank) " by words " span.muted { (theirs(&words.join(", "))) } }
        @if let Some(rank) = semantic_rank { "#" (rank) " by meaning" }
    }
}

pub fn record(frame: &Frame, provider: &Provider, reputation: &Reputation, jobs: &[PastJob]) -> String {
    let manifest = &provider.listing.manifest;
    let (passed, failed) =
        reputation.categories.iter().fold((0, 0), |sum, it| (sum.0 + it.passed, sum.1 + it.failed));
    let rating = reputation.stars.map_or("None".into(), |stars| format!("{:.1} of 5", stars.mean));
    let content = html! {
        p.crumb { a href="/providers" { "Providers" } " / " (frame.address(manifest.provider)) }
        div.heading { h1 { (theirs(&manifest.name)) } @if provider.active { (badge(Tone::Good, "Active")) } @else { (badge(Tone::Wait, "Not active")) } }
        @if let Some(text) = &manifest.description { p.lede { (theirs(text)) } }
        div.stack {
            @for problem in &provider.problems { div.callout.wait { strong { (prose(&problem.message)) } p { (prose(&problem.mend)) } } }
            dl.figures {
                (figure("Passed", format!("{passed} of {}", passed + failed), "Only checked outcomes count"))
                (figure("Stake", provider.stake, "At its last check-in"))
                (figure("Rating", rating, "From its buyers"))
            }
            section.card {
                h2 { "What it offers" }
                table.rows {
                    thead { tr { th { "Category" } th { "Success" } th.number { "Price" } } }
                    tbody { @for offer in &manifest.capabilities { tr {
                        td.lead { strong { (offer.category) } span.muted { (theirs(&offer.description)) } }
                        td { @if let Some(it) = reputation.categories.iter().find(|it| it.category == offer.category) { (success(&it.forecast)) } @else { "No record" } }
                        td.number { (offer.price) }
                    } } }
                }
            }
            (history(frame, jobs))
        }
    };
    frame.page(&manifest.name, content)
}

fn history(frame: &Frame, jobs: &[PastJob]) -> Markup {
    if jobs.is_empty() {
        return empty(
            "It has no history yet",
            html! { p { "A small first job is a cheap way to learn what it can do." } },
        );
    }
    html! {
        section.card {
            h2 { "History" }
            (charts::history(jobs))
            table {
                thead { tr { th { "Outcome" } th { "Category" } th.number { "Price" } th.number.wide { "When" } } }
                tbody { @for job in jobs.iter().take(PAST_JOBS_LISTED) { tr {
                    td { (badge(Tone::of(job.passed), if job.passed { "Pass" } else { "Fail" })) }
                    td { (job.category) }
                    td.number { (job.price) }
                    td.number.wide.muted { (frame.time(job.time)) }
                } } }
            }
        }
    }
}
