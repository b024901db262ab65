//! What `holdback verify` says about a recorded run: how it is attested, what it cost, and who checked its result.

use std::path::Path;

use holdback_attest::{Allowed, Attested};
use holdback_protocol::draw::{Beacon, MILLION};
use holdback_protocol::evidence::{Recorded, Vouched};
use holdback_protocol::receipt::{Fault, FaultCode, Receipt};
use holdback_protocol::text::counted;
use holdback_protocol::trajectory::{Assurance, Level, Totals};
use serde_json::{Value, json};

use super::report::Report;

/// An attestation that held when the work was submitted.
pub struct Machine {
    attested: Attested,
    /// It is on the reader's list.
    is_listed: bool,
}

pub fn examine(measurements: Option<&Path>, receipt: &Receipt, report: &mut Report) {
    let (Some(recorded), Some(attempt)) = (receipt.recorded(), &receipt.attempt) else {
        if measurements.is_some() {
            report.cannot_check("This receipt shows no recorded run".into(), "Leave out --measurements");
        }
        return;
    };
    let allowed = measurements.map(read_list).transpose().unwrap_or_else(|(problem, hint)| {
        report.cannot_check(problem, hint);
        None
    });
    let (seal, submitted) = (&recorded.extract.seal, attempt.verdict.message.submittedAt);
    let attested = match &allowed {
        Some(allowed) => holdback_attest::verify(seal, allowed, submitted),
        None => holdback_attest::examine(seal, submitted),
    };
    match attested {
        Ok(Attested { level: Level::Software, .. }) if allowed.is_some() => {
            let message =
                "No machine attests the run, so none is on your list: there is only the recorder's key";
            report.faults.push(Fault::new(FaultCode::Attestation, message));
        }
        Ok(attested) => report.machine = Some(Machine { attested, is_listed: allowed.is_some() }),
        Err(problem) => {
            let message = format!("The run's attestation is refused: {problem}");
            report.faults.push(Fault::new(FaultCode::Attestation, message));
        }
    }
}

fn read_list(file: &Path) -> Result<Allowed, (String, String)> {
    let unusable = |why: String, hint| (format!("Could not use {}: {why}", file.display()), hint);
    let bytes = super::read(file).map_err(|error| {
        unusable(error.to_string(), "Give the file that a node takes as --measurements".into())
    })?;
    Allowed::parse(&bytes).map_err(|it| unusable(it.problem, it.hint))
}

impl Machine {
    pub fn checked(&self) -> Option<String> {
        let listed = if self.is_listed { ", and its measurement is on your list" } else { "" };
        let level = self.attested.level;
        (level != Level::Software)
            .then(|| format!("The `{level}` evidence is signed and is for this run{listed}"))
    }

    fn rows(&self) -> Vec<(&'static str, String)> {
        let Attested { level, measurement } = &self.attested;
        let worth = match (level.assurance(), self.is_listed) {
            (Assurance::Software, _) => "a key, and no more",
            (_, true) => "a machine that is on your list",
            (Assurance::Tpm, false) => "a quote by a key that may be anyone's; --measurements says whose",
            (Assurance::Hardware, false) => {
                "a genuine chip, which may have run anything; --measurements says what"
            }
        };
        let measurement = measurement.iter().map(|measurement| ("", measurement.clone()));
        [("attestation", format!("{level}: {worth}"))].into_iter().chain(measurement).collect()
    }
}

pub fn rows(receipt: &Receipt, machine: Option<&Machine>) -> Vec<(&'static str, String)> {
    let Some(Recorded { extract, vouched }) = receipt.recorded() else { return Vec::new() };
    let summary = &extract.seal.summary;
    let Totals { usd, model_calls, estimated, .. } = summary.totals;
    let (calls, steps) =
        (counted(model_calls as usize, "model call"), counted(summary.steps as usize, "step"));
    let bounded =
        if estimated > 0 { format!(", of which {estimated} could only be bounded") } else { String::new() };
    let whose = if vouched.is_some() {
        "the provider, who vouches for it"
    } else {
        "the verifier, who ran the agent against upstreams that the provider named"
    };
    let mut rows = machine.map(Machine::rows).unwrap_or_default();
    rows.push(("cost", format!("{usd} in {steps} with {calls}{bounded}")));
    rows.push(("", format!("as metered by {whose}")));
    let Some(vouched @ Vouched { lot, audited, .. }) = vouched else { return rows };
    rows.push((
        "audit",
        match audited {
            true => "audited: the verifier graded the work itself".into(),
            false => "not audited: the result rests on the provider's word and stake".into(),
        },
    ));
    let rate = f64::from(lot.rate_per_million) * 100.0 / f64::from(MILLION);
    let Some((round, ticket)) = vouched.round.zip(vouched.ticket()) else {
        rows.push(("draw", format!("none was awaited, at a rate of {rate}%")));
        return rows;
    };
    let (outcome, side) =
        if ticket < lot.rate_per_million { ("drawn", "below") } else { ("not drawn", "not below") };
    let (number, bound) = (round.number, lot.rate_per_million);
    rows.push((
        "draw",
        format!("{outcome} at a rate of {rate}%: round {number} gives {ticket}, which is {side} {bound}"),
    ));
    rows.push((
        "beacon",
        match lot.beacon == Beacon::QUICKNET {
            true => "drand's quicknet".into(),
            false => "not quicknet, so take it that its operator knew the rounds in advance".into(),
        },
    ));
    rows
}

pub fn for_programs(receipt: &Receipt, machine: Option<&Machine>) -> Option<Value> {
    let Recorded { extract, vouched } = receipt.recorded()?;
    let summary = &extract.seal.summary;
    let draw = |vouched: &Vouched| {
        json!({
            "rate_per_million": vouched.lot.rate_per_million,
            "beacon": if vouched.lot.beacon == Beacon::QUICKNET { "quicknet" } else { "other" },
            "lot": vouched.lot.digest(),
            "committed": vouched.committed,
            "round": vouched.round.map(|round| round.number),
            "ticket": vouched.ticket(),
            "drawn": vouched.ticket().map(|ticket| ticket < vouched.lot.rate_per_million),
        })
    };
    Some(json!({
        "level": extract.seal.attestation.level(),
        "measurement": machine.and_then(|machine| machine.attested.measurement.as_ref()),
        "listed": machine.is_some_and(|machine| machine.is_listed),
        "steps": summary.steps,
        "root": summary.root,
        "totals": summary.totals,
        "prices": summary.prices,
        "metered_by": if vouched.is_some() { "provider" } else { "verifier" },
        "audited": vouched.as_ref().is_none_or(|vouched| vouched.audited),
        "draw": vouched.as_ref().map(draw),
    }))
}
