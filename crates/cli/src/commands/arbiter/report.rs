//! Findings and rulings, for people. Much of the text is strangers'.

use std::path::Path;

use holdback_jobs::examination::{BodyState, Conclusion, Findings, Proposal, Record, Word};
use holdback_protocol::escrow::{Party, Subject};
use holdback_protocol::money::Amount;

use super::folder::Report;
use crate::layout::row;
use crate::remote::ids::short;
use crate::terminal::quoted;
use crate::typed::utc;

const STATEMENT_LINES_SHOWN: usize = 12;

pub fn ruling(Proposal { pays, fault }: Proposal) -> String {
    let price = if pays { "the provider has the price" } else { "the buyer gets the price back" };
    match fault {
        Party::Nobody => format!("{price}, and nobody is at fault"),
        Party::Buyer => format!("{price}, and the buyer loses its bond"),
        party => format!("{price}, and the {party} is slashed"),
    }
}

/// The options of `rule` that say this.
pub fn options(Proposal { pays, fault }: Proposal) -> String {
    format!("{} --fault {fault}", if pays { "--pay" } else { "--refund" })
}

pub fn examination(record: &Record, report: &Report, folder: &Path, files: &[&str]) -> String {
    let (id, price) = (short(record.job_id()), Amount::from_units(record.terms.price));
    let mut text = row("Job", format!("{id}, for {price}"));
    if let Some(case) = record.case {
        text += &row(
            "Case",
            match case.subject {
                Subject::Hold => format!("a hold by its provider, {}", case.challenger),
                verdict => format!("its {verdict} is challenged by {}", case.challenger),
            },
        );
        text += &row("Evidence by", utc(record.evidence_due().unwrap_or_default()));
        text += &row("Ruling by", utc(case.until));
    }
    text += &findings(&report.findings);
    text += &(row("Folder", folder.display()) + &row("", files.join(", ")) + "\n");
    text + &match &report.conclusion {
        Conclusion::Proposed { ruling: proposed, why } => {
            let rows = row("Proposed", ruling(*proposed)) + &row("Why", why);
            format!("{rows}\nSign it with `holdback arbiter rule {id}`")
        }
        Conclusion::Person { why, .. } if report.findings.trouble.is_some() => format!(
            "No ruling is proposed.\n{}\nSee `holdback doctor`, and the options for replays in --help. Or rule without a replay",
            row("Why", why)
        ),
        Conclusion::Person { leaning, why } => {
            let leaning =
                leaning.map(|leaning| row("Leaning", format!("{} ({})", ruling(leaning), options(leaning))));
            format!(
                "A person must decide.\n{}{}\nRead the folder, then run `holdback arbiter rule {id} --pay|--refund --fault PARTY`",
                row("Why", why),
                leaning.unwrap_or_default(),
            )
        }
        Conclusion::Wait { why } => {
            format!(
                "No ruling is proposed yet.\n{}\nExamine it again once more has come, or the evidence is due",
                row("Why", why)
            )
        }
    }
}

pub fn findings(findings: &Findings) -> String {
    let (trial, mut text) = (&findings.trial, String::new());
    text.extend(findings.missing.iter().map(|part| row("Missing", part)));
    text.extend(findings.set_aside.iter().map(|flaw| row("Set aside", flaw)));
    text.extend(findings.contradiction.iter().map(|contradiction| row("Evidence", contradiction)));
    text.extend(findings.word.iter().map(|word| claim(word, findings.subject)));
    for alike in trial.replays.chunk_by(|one, other| one.message == other.message) {
        let verdict = if alike[0].passed { "pass" } else { "fail" };
        text += &row("Replays", format!("{} x {verdict}: {}", alike.len(), alike[0].message));
        text.extend(alike[0].guards.iter().map(|finding| row("", format!("The work {}", finding.detail))));
    }
    if let Some(passes) = trial.passes_with_more_time {
        text += &row(
            "",
            if passes { "With more time than the terms give, it passes" } else { "More time does not help" },
        );
    }
    if !trial.replays.is_empty() {
        text += &row("Clock", if trial.has_recorded_clock { "that of the grading" } else { "today's" });
        text += &row(
            "Reference",
            match trial.reference_passes {
                Some(true) => "the buyer's own solution passes",
                Some(false) => "the buyer's own solution fails",
                None => "none was run",
            },
        );
    }
    text.extend(trial.doubts.iter().map(|doubt| row("Doubt", doubt)));
    for statement in &findings.statements {
        text += &row("Statement", format!("in {}", statement.dossier));
        text += &quoted(statement.text.lines().take(STATEMENT_LINES_SHOWN), "             | ");
    }
    text
}

fn claim(word: &Word, subject: Subject) -> String {
    let taken = match (word.is_audited, subject) {
        (true, _) => "which the verifier audited",
        (false, Subject::Hold) => {
            "which the verifier committed to; its work is judged, whatever the hold names"
        }
        (false, _) => "which was paid with no audit",
    };
    let body = word.body.map(|body| match body {
        BodyState::Sound => {
            "every step is under the signed root; `holdback trajectory show` reads the folder"
        }
        BodyState::Withheld => "nobody has produced its body with a key",
        BodyState::Unusable => "no body that came opens as the signed steps",
    });
    let mut text = row("Claim", format!("the provider signed a pass, {taken}"));
    text.extend(word.contradiction.iter().map(|lie| row("", lie)));
    text.extend(body.map(|body| row("Trajectory", body)));
    text
}
