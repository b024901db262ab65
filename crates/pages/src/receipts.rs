//! Checking a receipt: what holds, what does not, and what rests on whose word.

use alloy_primitives::Address;
use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::receipt::composite::{Link, Proven};
use holdback_protocol::receipt::{Cause, Fault, Refusal};
use holdback_protocol::text::counted;
use holdback_protocol::times::utc;
use maud::{Markup, html};

use crate::Frame;
use crate::parts::{Tone, command, fact, prose, sentence, theirs};

pub struct Examined {
    pub link: Result<Link, Refusal>,
    pub chain: OnChain,
}

pub enum OnChain {
    Answered {
        /// What it contradicts.
        faults: Vec<Fault>,
        has_open_case: bool,
    },
    Silent,
    /// It names another deployment than this node's, or none.
    Elsewhere,
}

struct Findings {
    verifier: Address,
    checked: Vec<String>,
    assumed: Vec<&'static str>,
    /// A signature is a smart account's, or a message was sent by its party.
    needs_chain: bool,
}

pub fn receipt(frame: &Frame, examined: Option<&Examined>) -> String {
    let content = html! {
        h1 { "Verify a receipt" }
        p.lede { "The verdict is derived again from the evidence, and every payout from the terms." }
        div.stack {
            label.card.drop data-drop {
                strong { "Drop a receipt here, or choose one" }
                span.muted { "It is sent to this node, which keeps nothing of it. Up to 16 MiB." }
                input type="file" accept=".json,application/json";
            }
            noscript { p.callout.wait { "Choosing a file needs JavaScript. The command below does not." } }
            div #result role="status" { @if let Some(examined) = examined { (result(frame, examined)) } }
            div { p.muted { "This page is this node's word. To trust nobody, check it on your own machine:" } (command("holdback verify receipt.json")) }
        }
    };
    frame.page("Verify a receipt", content)
}

fn result(frame: &Frame, Examined { link, chain }: &Examined) -> Markup {
    let link = match link {
        Ok(link) => link,
        Err(Refusal::Failed(faults)) => {
            return html! { section.card { (headline(Tone::Bad, "It does not hold", "Do not rely on this file.")) (failures(faults)) } };
        }
        Err(Refusal::Unsupported(why)) => return headline(Tone::Wait, "It could not be checked", why),
    };
    let faults = if let OnChain::Answered { faults, .. } = chain { Some(&faults[..]) } else { None };
    let is_confirmed = faults.is_some_and(<[Fault]>::is_empty);
    let Findings { verifier, checked, assumed, needs_chain } = findings(&link.proven, is_confirmed);
    let (tone, title, text) = match faults {
        Some([_, ..]) => {
            (Tone::Bad, "The chain contradicts it", "Its signatures hold, but it is not how the job stands.")
        }
        _ if matches!(chain, OnChain::Answered { has_open_case: true, .. }) => (
            Tone::Wait,
            "It holds, and is being challenged",
            "The job is before its arbiter, whose ruling can send the price the other way.",
        ),
        _ if link.composed.is_some() => (
            Tone::Wait,
            "Its parts hold offline",
            "To hold them against their chains, use the command below.",
        ),
        None if needs_chain => (
            Tone::Wait,
            "It could not be checked in full",
            "Only its own chain can confirm one of its signatures.",
        ),
        _ if verifier != frame.node.verifier => (
            Tone::Wait,
            "It holds, on another verifier's word",
            "Anyone can make keys and sign. Rely on it only if you know this verifier.",
        ),
        Some(_) => (Tone::Good, "Verified", "This node's verifier signed it, and the chain agrees."),
        None if matches!(chain, OnChain::Silent) => {
            (Tone::Wait, "It holds offline", "The chain did not answer. Try again.")
        }
        None => (Tone::Good, "Verified offline", "This node's verifier signed it. No chain was asked."),
    };
    html! {
        section.card {
            (headline(tone, title, text))
            (failures(faults.unwrap_or_default()))
            dl.facts {
                (fact("Task", theirs(link.proven.title())))
                (about(&link.proven))
                (fact("Verifier", html! { code { (verifier) } }))
                @if let Some(composed) = &link.composed { (fact("Made with", html! { (counted(composed.parts.len(), "part")) })) }
            }
            h2 { "Checked" }
            ul.checks { @for check in checked { li.good { (check) } } }
            h2 { "Rests on a signature alone" }
            ul.checks { @for claim in assumed { li.wait { (claim) } } }
        }
    }
}

fn findings(proven: &Proven, is_confirmed: bool) -> Findings {
    match proven {
        Proven::Job(verified) => {
            let is_settled = |by| is_confirmed && by == Some("--rpc-url");
            let (confirmed, assumed): (Vec<_>, Vec<_>) =
                verified.assumptions().into_iter().partition(|it| is_settled(it.checked_by));
            Findings {
                verifier: verified.receipt.terms.verifier,
                checked: verified
                    .checked()
                    .into_iter()
                    .chain(confirmed.iter().map(|it| it.claim.into()))
                    .collect(),
                assumed: assumed.iter().map(|it| it.claim).collect(),
                needs_chain: !verified.account_signatures.is_empty() || !verified.sent_messages.is_empty(),
            }
        }
        Proven::Ticket(verified) => {
            let (checked, assumed) = verified.findings(is_confirmed);
            Findings {
                verifier: verified.receipt.ticket.verifier,
                checked: checked.into_iter().map(Into::into).collect(),
                assumed: assumed.into_iter().map(|it| it.0).collect(),
                needs_chain: !verified.unchecked.is_empty(),
            }
        }
        Proven::Verdict(certificate) => Findings {
            verifier: certificate.verifier,
            checked: Certificate::CHECKED.map(Into::into).into(),
            assumed: vec![Certificate::ASSUMED],
            needs_chain: false,
        },
    }
}

fn about(proven: &Proven) -> Markup {
    let verdict = |has_passed| fact("Verdict", html! { @if has_passed { "Pass" } @else { "Fail" } });
    html! {
        @match proven {
            Proven::Job(verified) => {
                @if let Some(attempt) = &verified.receipt.attempt { (verdict(attempt.verdict.message.passed)) }
                @if let Some(derived) = &verified.verdict { (fact("Reason", prose(&derived.reason.message))) }
                (fact("State", html! {
                    (sentence(verified.receipt.settlement.state))
                    @if matches!(verified.receipt.settlement.cause, Cause::Approval(_)) { ", since the buyer approved payment" }
                }))
                @if let Some(until) = verified.receipt.challengeable_until() { (fact("Challenges close", html! { (utc(until)) })) }
                @for (party, amount) in verified.payments() { (fact(&format!("To the {party}"), html! { (amount) })) }
            }
            Proven::Ticket(verified) if verified.receipt.ticket.trusted => (fact("Verdict", html! { "None: the buyer trusted the provider" })),
            Proven::Ticket(verified) => (verdict(verified.receipt.passed)),
            Proven::Verdict(certificate) => (fact("Verdict", html! { (sentence(certificate.conclusion.verdict)) })),
        }
    }
}

fn headline(tone: Tone, title: &str, text: &str) -> Markup {
    html! { div class={ "callout " (tone.class()) } { strong { (title) } p { (prose(text)) } } }
}

fn failures(faults: &[Fault]) -> Markup {
    html! { @if !faults.is_empty() { ul.checks { @for fault in faults { li.bad { (prose(&fault.message)) } } } } }
}
