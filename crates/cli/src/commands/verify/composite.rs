//! What `holdback verify` says of a receipt that carries the receipts of its parts.

use std::process::ExitCode;

use alloy::primitives::{Address, B256};
use holdback_chain::inspect::account_accepts;
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::composite::{Composed, Link, Proven};
use holdback_protocol::receipt::{Assumption, Fault, FaultCode, Signature};
use holdback_protocol::tier::Tier;
use serde::Serialize;
use serde_json::json;

use super::report::{Report, paragraph};
use super::{Arguments, check_chain, check_trust, examine, on_chain, run, ticket};
use crate::remote::ids::short;
use crate::{terminal, typed};

const CHECKED: [&str; 4] = [
    "Every receipt in the tree holds, by the checks that it would get alone",
    "Each provider that names parts signed their root, for its job and the work in its receipt",
    "The parts hash to their roots, and none is there twice",
    "Every part passed, and each job or ticket among them was bought by the provider above it or its payee",
];

/// One receipt of the tree.
#[derive(Serialize)]
struct Row {
    /// As in `2.1`, and empty for the top.
    place: String,
    kind: &'static str,
    id: B256,
    title: String,
    passed: bool,
    price: Option<Amount>,
    provider: Option<Address>,
    verifier: Address,
    chain_id: u64,
    tier: Tier,
    /// Over its own parts.
    root: Option<B256>,
}

struct Inquiry<'a> {
    arguments: &'a Arguments,
    report: Report,
    /// Each receipt comes before its parts.
    rows: Vec<Row>,
    /// With the place that each is about.
    assumptions: Vec<(String, Assumption)>,
}

pub fn report(arguments: &Arguments, tree: &Link) -> anyhow::Result<ExitCode> {
    let mut inquiry =
        Inquiry { arguments, report: Report::default(), rows: Vec::new(), assumptions: Vec::new() };
    inquiry.report.signer_is_trusted = true;
    inquiry.visit(tree, "");
    let Inquiry { report, rows, assumptions, .. } = inquiry;
    let more = [
        (
            arguments.rpc_url.is_some(),
            "The chain holds each job and ticket in the tree, and has overturned none",
        ),
        (report.signer_is_trusted, "Every receipt in the tree names a verifier that you trust"),
        (report.replayed, "Grading the top submission again gave the same result"),
    ];
    let is_whole = report.exit_code() == ExitCode::SUCCESS;
    let more = more.into_iter().filter_map(|(holds, text)| (holds && is_whole).then_some(text));
    let checked: Vec<_> = CHECKED.into_iter().chain(more).collect();
    if arguments.json {
        let mut value = report.for_programs();
        let placed = |(place, it): &(String, Assumption)| json!({"place": place, "claim": it.claim, "signer": it.signer, "checked_by": it.checked_by});
        value["assumptions"] = assumptions.iter().map(placed).collect();
        (value["checked"], value["tree"]) = (json!(checked), json!(rows));
        terminal::print_json(&value)?;
    } else if report.faults.is_empty() {
        let sections = [
            report.for_people(),
            paragraph("Tree", rows.iter().flat_map(Row::lines)),
            paragraph("Checked", checked.iter().map(|check| format!("+ {check}"))),
            paragraph("Rests on a signature alone", grouped(&assumptions)),
            paragraph("Notes", report.notes.iter().cloned()),
        ];
        terminal::print(&sections.concat());
    } else {
        terminal::print(&report.for_people());
    }
    Ok(report.exit_code())
}

impl Inquiry<'_> {
    fn visit(&mut self, link: &Link, place: &str) {
        let (row, arguments, mut own) = (Row::of(link, place), self.arguments, Report::default());
        let by_verifier =
            |claim, checked_by| Assumption { claim, signer: row.verifier.to_string(), checked_by };
        let mut assumed = match &link.proven {
            Proven::Job(job) => {
                if place.is_empty() {
                    examine(arguments, (**job).clone(), &mut own);
                } else {
                    check_trust(arguments, row.verifier, job.receipt.issuer.key, &mut own);
                    run::examine(None, &job.receipt, &mut own);
                    check_chain(arguments, job, &mut own);
                    own.verified = Some((**job).clone());
                }
                let is_open = job.receipt.challengeable_until().is_some() && !own.on_chain;
                let unruled =
                    is_open.then(|| by_verifier("No ruling has overturned it since", Some("--rpc-url")));
                own.notes.extend(own.dispute.iter().flat_map(super::case::lines).take(1));
                own.assumptions().into_iter().chain(unruled).collect()
            }
            Proven::Ticket(verified) => {
                if place.is_empty() {
                    ticket::refuse_options_of_jobs(arguments, &mut own);
                }
                ticket::examine(arguments, verified, &mut own);
                let assumed = verified.findings(own.on_chain).1;
                assumed.into_iter().map(|(claim, checked_by)| by_verifier(claim, checked_by)).collect()
            }
            Proven::Verdict(verdict) => {
                check_trust(arguments, row.verifier, verdict.issuer.key, &mut own);
                vec![by_verifier(holdback_protocol::receipt::certificate::Certificate::ASSUMED, None)]
            }
        };
        if let Some(composed) = &link.composed {
            self.check_account(composed, row.chain_id, &mut own);
            let has_verdict = composed.parts.iter().any(|part| matches!(part.proven, Proven::Verdict(_)));
            let claims = [
                (true, "The work was made with its parts, and with no others"),
                (has_verdict, "The signed verdicts among its parts, which name no buyer, are its own"),
            ];
            let signer = composed.composer.provider.to_string();
            let held = claims.into_iter().filter(|(holds, _)| *holds);
            assumed.splice(
                ..0,
                held.map(|(_, claim)| Assumption { claim, signer: signer.clone(), checked_by: None }),
            );
        }
        self.rows.push(row);
        self.assumptions.extend(assumed.into_iter().map(|it| (place.to_owned(), it)));
        self.report.absorb(&if place.is_empty() { String::new() } else { format!("Part {place}: ") }, own);
        for (index, part) in link.composed.iter().flat_map(|it| &it.parts).enumerate() {
            self.visit(part, format!("{place}.{}", index + 1).trim_start_matches('.'));
        }
    }

    fn check_account(&self, composed: &Composed, chain_id: u64, report: &mut Report) {
        let (Signature::SmartAccount(bytes), account) = (&composed.signature, composed.composer.provider)
        else {
            return;
        };
        let ask = |url| {
            on_chain(url, async |chain| account_accepts(chain, account, composed.hash, bytes, None).await)
        };
        match self.arguments.rpc_url.as_ref().map(ask) {
            Some(Ok(true)) => {}
            Some(Ok(false)) => {
                let message = format!("The provider's smart account {account} did not sign for these parts");
                report.faults.push(Fault::new(FaultCode::Signature, message));
            }
            Some(Err(error)) => {
                report.cannot_check(terminal::causes(&error), "Check the URL, or try another endpoint")
            }
            None => report.cannot_check(
                format!(
                    "Only a chain can say whether the provider's smart account {account} signed for its parts"
                ),
                format!("Give --rpc-url for chain {chain_id}"),
            ),
        }
    }
}

impl Row {
    fn of(Link { proven, composed }: &Link, place: &str) -> Self {
        let (kind, price, provider, verifier) = match proven {
            Proven::Job(job) => {
                let (terms, accepted) = (&job.receipt.terms, job.receipt.acceptance.as_ref());
                ("job", Some(terms.price), accepted.map(|it| it.message.provider), terms.verifier)
            }
            Proven::Ticket(verified) => {
                let terms = &verified.receipt.ticket;
                ("ticket", Some(terms.price), Some(terms.provider), terms.verifier)
            }
            Proven::Verdict(verdict) => ("verdict", None, None, verdict.verifier),
        };
        Self {
            place: place.into(),
            kind,
            id: proven.id(),
            title: proven.title().into(),
            passed: proven.has_passed(),
            price: price.map(Amount::from_units),
            provider,
            verifier,
            chain_id: proven.deployment().chain_id,
            tier: Tier::of(proven.deployment()),
            root: composed.as_ref().map(|it| it.root),
        }
    }

    fn lines(&self) -> Vec<String> {
        let Self { place, kind, title, verifier, chain_id, .. } = self;
        let margin = "  ".repeat(place.split_terminator('.').count());
        let (place, word) = (name_of(place), if self.passed { "PASS" } else { "NO PASS" });
        let sale = self.price.zip(self.provider).map(|(price, provider)| {
            format!("{margin}    {price} to {provider}, on chain {chain_id}: {}", typed::tier(self.tier))
        });
        let head = format!("{margin}{place}  {kind} {}  {word}  {title}", short(self.id));
        [Some(head), sale, Some(format!("{margin}    verifier {verifier}"))].into_iter().flatten().collect()
    }
}

fn name_of(place: &str) -> &str {
    if place.is_empty() { "top" } else { place }
}

/// One line for each claim, with the places that it is made of.
fn grouped(assumptions: &[(String, Assumption)]) -> Vec<String> {
    let mut groups: Vec<(&Assumption, Vec<&str>)> = Vec::new();
    for (place, assumption) in assumptions {
        match groups.iter_mut().find(|(known, _)| *known == assumption) {
            Some((_, places)) => places.push(name_of(place)),
            None => groups.push((assumption, vec![name_of(place)])),
        }
    }
    let line = |(it, places): (&Assumption, Vec<&str>)| {
        format!("- {} (says {}, of {})", it.claim, it.signer, places.join(", "))
    };
    groups.into_iter().map(line).collect()
}
