//! What `holdback verify` found, for people and for programs.

use std::process::ExitCode;

use alloy::primitives::Address;
use holdback_jobs::Dispute;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::evidence::{Isolation, Run};
use holdback_protocol::receipt::{
    Assumption, Cause, Conclusion, Consent, Fault, FaultCode, Receipt, Verified,
};
use holdback_protocol::text::printable;
use holdback_protocol::tier::Tier;
use serde::Serialize;
use serde_json::{Value, json};

use super::{case, run};
use crate::commands::deploy::networks::Network;
use crate::commands::{REFUSED, UNUSABLE};
use crate::layout::{headline, words};

const BASE_USDC: (u64, Address) = (Network::Base.chain_id(), Network::Base.usdc());
const LINE_CHARACTERS_MAX: usize = 600;

#[derive(Default)]
pub struct Report {
    /// The receipt, if it holds no contradiction in itself.
    pub verified: Option<Verified>,
    pub faults: Vec<Fault>,
    unchecked: Vec<Unchecked>,
    pub notes: Vec<String>,
    pub signer_is_trusted: bool,
    pub on_chain: bool,
    pub replayed: bool,
    pub dispute: Option<Dispute>,
    pub machine: Option<run::Machine>,
    pub logged: Option<super::logged::Logged>,
}

#[derive(Serialize)]
struct Unchecked {
    message: String,
    hint: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Verified,
    Failed,
    Unchecked,
}

impl Report {
    pub fn cannot_check(&mut self, message: String, hint: impl Into<String>) {
        self.unchecked.push(Unchecked { message, hint: hint.into() });
    }

    /// Adds the findings on one receipt of a tree, each after `prefix`.
    pub fn absorb(&mut self, prefix: &str, part: Self) {
        let placed = |message: String| format!("{prefix}{message}");
        self.faults.extend(part.faults.into_iter().map(|it| Fault::new(it.code, placed(it.message))));
        part.unchecked.into_iter().for_each(|it| self.cannot_check(placed(it.message), it.hint));
        self.notes.extend(part.notes.into_iter().map(placed));
        self.signer_is_trusted &= part.signer_is_trusted;
        self.replayed |= part.replayed;
        self.logged = self.logged.take().or(part.logged);
    }

    fn status(&self) -> Status {
        match (self.faults.is_empty(), self.unchecked.is_empty()) {
            (false, _) => Status::Failed,
            (true, false) => Status::Unchecked,
            (true, true) => Status::Verified,
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self.status() {
            Status::Verified => 0,
            Status::Failed => REFUSED,
            Status::Unchecked => UNUSABLE,
        })
    }

    fn checked(&self) -> Vec<String> {
        let more = [
            (
                self.on_chain,
                "The chain holds our escrow, this job's transactions and any smart account that signed",
            ),
            (self.replayed, "Grading the submission again gave the same result"),
            (self.signer_is_trusted, "The receipt names a verifier that you trust"),
        ];
        let more = more.into_iter().filter(|(done, _)| *done).map(|(_, check)| check.to_owned());
        let more = more.chain(self.machine.iter().filter_map(run::Machine::checked));
        let more = more.chain(self.logged.iter().flat_map(|logged| logged.checked()));
        self.verified.iter().flat_map(Verified::checked).chain(more).collect()
    }

    pub fn assumptions(&self) -> Vec<Assumption> {
        let is_open = |assumption: &Assumption| match assumption.checked_by {
            Some("--rpc-url") => !self.on_chain,
            Some("--replay") => !self.replayed,
            _ => true,
        };
        self.verified.iter().flat_map(Verified::assumptions).filter(is_open).collect()
    }

    pub fn for_programs(&self) -> Value {
        let job = self.verified.as_ref().map(|Verified { receipt, verdict, .. }| {
            json!({
                "id": receipt.job_id,
                "title": receipt.spec.title,
                "deployment": receipt.deployment,
                "tier": Tier::of(&receipt.deployment),
                "result": verdict,
                "withheld": withheld(receipt),
                "run": run::for_programs(receipt, self.machine.as_ref()),
                "settlement": receipt.settlement,
                "challengeable_until": receipt.challengeable_until(),
                "signers": {
                    "buyer": receipt.terms.buyer,
                    "owner": prepaid_by(receipt).map(|(owner, _)| owner),
                    "delegate": prepaid_by(receipt).map(|(_, delegate)| delegate),
                    "provider": provider(receipt),
                    "verifier": receipt.terms.verifier,
                    "receipt_key": receipt.issuer.key,
                },
                "payee": receipt.payee(),
            })
        });
        json!({
            "status": self.status(),
            "trusted": self.signer_is_trusted && self.status() == Status::Verified,
            "faults": self.faults,
            "unchecked": self.unchecked,
            "checked": self.checked(),
            "assumptions": self.assumptions(),
            "notes": self.notes,
            "job": job,
            "case": self.dispute,
            "log": self.logged,
        })
    }

    pub fn for_people(&self) -> String {
        let mut text = String::from(match self.status() {
            Status::Verified if self.signer_is_trusted => {
                "VERIFIED  and signed by a verifier that you trust\n"
            }
            Status::Verified => "VERIFIED  as consistent, but its signers are unknown\n",
            Status::Failed if self.faults.iter().all(|fault| fault.code == FaultCode::Overturned) => {
                "OVERTURNED  by an arbiter, after this receipt was issued\n"
            }
            Status::Failed => "FAILED  Do not rely on this receipt\n",
            Status::Unchecked => "COULD NOT CHECK\n",
        });
        text += &paragraph("", self.faults.iter().map(|fault| format!("x {}", fault.message)));
        let unchecked = self.unchecked.iter();
        text += &paragraph(
            "",
            unchecked.flat_map(|it| [format!("? {}", it.message), format!("  hint: {}", it.hint)]),
        );
        text += &paragraph("Case", self.dispute.iter().flat_map(case::lines));
        let Some(verified) = &self.verified else { return text };

        // Nothing of a failed receipt is laid out as fact, only who stands behind it.
        if self.status() != Status::Failed {
            text += &paragraph(
                "",
                job_lines(verified, case::rows(&verified.receipt, self.dispute.as_ref(), self.on_chain)),
            );
            let rows = run::rows(&verified.receipt, self.machine.as_ref());
            text += &paragraph("Run", rows.into_iter().map(|(label, text)| row(label, text)));
        }
        text += &paragraph("Signers", signer_lines(&verified.receipt));
        if self.status() != Status::Failed {
            text += &paragraph("Checked", self.checked().into_iter().map(|check| format!("+ {check}")));
            let assumptions =
                self.assumptions().into_iter().map(|it| assumption_line(&it, &verified.receipt));
            text += &paragraph("Rests on a signature alone", assumptions);
            text += &paragraph("Notes", self.notes.iter().cloned());
        }
        if self.status() == Status::Verified && !self.signer_is_trusted {
            text += "\nAnyone can make fresh keys and sign a consistent receipt. Learn the verifier's address\n\
                     from somewhere else, and give it with --trust.\n";
        }
        text
    }
}

/// Every line is cut and escaped here, since most hold text from the receipt.
pub fn paragraph(heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let shown = |line: String| {
        let short: String = line.chars().take(LINE_CHARACTERS_MAX).collect();
        format!("  {}{}\n", printable(&short), if short.len() < line.len() { "..." } else { "" })
    };
    match lines.into_iter().map(shown).collect::<String>() {
        body if body.is_empty() => body,
        body if heading.is_empty() => format!("\n{body}"),
        body => format!("\n{heading}\n{body}"),
    }
}

pub fn row(label: &str, value: impl std::fmt::Display) -> String {
    format!("{label:<12} {value}")
}

fn provider(receipt: &Receipt) -> Option<Address> {
    receipt.acceptance.as_ref().map(|accepted| accepted.message.provider)
}

/// The owner of the prepaid balance that paid, and the key that spent it.
fn prepaid_by(receipt: &Receipt) -> Option<(Address, Address)> {
    match receipt.consent {
        Consent::Payment(_) | Consent::Deposit { .. } => None,
        Consent::Delegate { owner, delegate, .. } => Some((owner, delegate)),
    }
}

/// What the receipt states in place of evidence that it withholds.
fn withheld(receipt: &Receipt) -> Option<Conclusion> {
    receipt.attempt.as_ref().filter(|attempt| attempt.evidence.is_none()).map(|attempt| attempt.conclusion)
}

fn job_lines(verified: &Verified, disputes: Vec<(&str, String)>) -> Vec<String> {
    let Receipt { spec, terms, deployment, settlement, attempt, job_id, .. } = &verified.receipt;
    let mut lines = vec![row("task", &spec.title), row("job", job_id)];
    if let Some(attempt) = attempt {
        let Conclusion { verdict, reason, tests, .. } = attempt.conclusion;
        let why =
            verified.verdict.as_ref().map(|derived| derived.reason.message.clone()).unwrap_or_else(|| {
                let code = words(reason);
                format!("{code}; {} of {} pinned tests passed", tests.passed, spec.pins.required.len())
            });
        let (word, number) = (headline(verdict), attempt.verdict.message.attempt);
        lines.push(row("verdict", format!("{word} on attempt {number} of {}: {why}", terms.attempts)));
        match &attempt.evidence {
            Some(evidence) => lines.extend(evidence.runs.iter().map(|run| row("isolation", isolation(run)))),
            None => lines
                .push(row("evidence", "withheld, so the verdict rests on the verifier's signature alone")),
        }
    }
    let cause = match settlement.cause {
        Cause::Verdict => "on the verdict",
        Cause::WindowEnded => "when the window ended",
        Cause::Expiry => "when its time ran out",
        Cause::Lapse => "when the provider's time ran out",
        Cause::Approval(_) => "on the buyer's approval",
        Cause::Abandonment(_) => "when the provider gave up",
        Cause::Cancellation { .. } => "when the buyer cancelled",
        Cause::Ruling { .. } => "on the arbiter's ruling",
        Cause::CaseExpired { .. } => "when the arbiter's time ran out",
    };
    lines.push(row(
        "settlement",
        format!("{} {cause}, in block {}", settlement.state, settlement.included.block),
    ));
    lines.extend(
        verified.payments().into_iter().map(|(party, amount)| row("", format!("{party:<9}{amount:>16}"))),
    );
    lines.extend(disputes.into_iter().map(|(label, text)| row(label, text)));
    lines.push(row("token", token(deployment)));
    lines.push(row("tier", crate::typed::tier(Tier::of(deployment))));
    lines
}

pub fn isolation(run: &Run) -> String {
    let level = match run.isolation {
        Isolation::Shared => "shared: the submitted code ran beside its tests",
        Isolation::Split => "split: the submitted code never held its tests",
    };
    format!("{level}, sealed by {}", run.confinement.runtime)
}

/// Any token may call itself USDC, so only its address counts.
fn token(deployment: &Deployment) -> String {
    let Deployment { token, chain_id, .. } = *deployment;
    let kind = if (chain_id, token) == BASE_USDC { "USDC on Base" } else { "not USDC on Base" };
    format!("{token} on chain {chain_id} ({kind})")
}

fn signer_lines(receipt: &Receipt) -> Vec<String> {
    let (owner, delegate) = prepaid_by(receipt).unzip();
    let rows = [
        Some(row("buyer", receipt.terms.buyer)),
        owner.map(|owner| row("  owner", owner)),
        delegate.filter(|delegate| Some(*delegate) != owner).map(|delegate| row("  delegate", delegate)),
        provider(receipt).map(|provider| row("provider", provider)),
        receipt
            .payee()
            .filter(|payee| Some(*payee) != provider(receipt))
            .map(|payee| row("  paid at", payee)),
        Some(row("verifier", receipt.terms.verifier)),
        Some(row("receipt key", receipt.issuer.key)),
    ];
    rows.into_iter().flatten().collect()
}

fn assumption_line(assumption: &Assumption, receipt: &Receipt) -> String {
    let whose = match &assumption.signer {
        signer if *signer == receipt.issuer.key.to_string() => "receipt key",
        signer if *signer == receipt.terms.verifier.to_string() => "verifier",
        _ => "provider",
    };
    let remedy = assumption.checked_by.map(|option| format!("; {option} checks it")).unwrap_or_default();
    format!("- {} (says the {whose}{remedy})", assumption.claim)
}
