//! Checks every signature in what is said of one job, with no chain and no node.

use alloy_primitives::Address;
use holdback_api::{SignedRuling, Testimony};
use holdback_protocol::escrow::{Rating, Ruling};
use holdback_protocol::receipt::{self, Receipt, Signature};

#[derive(Clone, Debug, Default)]
pub struct Heard {
    pub receipts: Vec<Receipt>,
    pub ruling: Option<Ruling>,
    pub ratings: Vec<Rating>,
    /// Signatures of smart accounts, which only a chain can check. They are taken on the verifier's word.
    pub unchecked: usize,
}

/// The error says what does not hold. Whether the job's verifier deserves trust is for the caller to decide.
pub fn hear(testimony: &Testimony) -> Result<Heard, String> {
    if testimony.version != Testimony::VERSION {
        return Err(format!(
            "it has version {}, and this program reads version {}",
            testimony.version,
            Testimony::VERSION
        ));
    }
    let mut heard = Heard::default();
    for file in &testimony.receipts {
        let verified = receipt::verify(file.as_bytes()).map_err(|refusal| refusal.to_string())?;
        heard.unchecked += verified.account_signatures.len();
        heard.receipts.push(verified.receipt);
    }
    let Some(first) = heard.receipts.first() else { return Ok(heard) };
    let (job, deployment) = (first.job_id, &first.deployment);
    holds(heard.receipts.iter().all(|receipt| receipt.job_id == job), "its receipts are of several jobs")?;
    let mut is_by = |signer: Address, hash, signature: &Signature| match signature {
        Signature::SmartAccount(_) => {
            heard.unchecked += 1;
            true
        }
        _ => matches!(Signature::by(signer, hash, signature.bytes().clone()), Signature::Key(_)),
    };
    if let Some(SignedRuling { ruling, panel, signatures }) = &testimony.ruling {
        holds(
            panel.validate().is_ok() && panel.address() == first.terms.arbiter,
            "its panel is not the job's arbiter",
        )?;
        let (hash, seats) = (deployment.signing_hash(ruling), panel.members.iter().zip(signatures));
        let votes = seats.filter(|(member, signature)| {
            member.address != first.terms.verifier
                && signature.as_ref().is_some_and(|it| is_by(member.address, hash, it))
        });
        holds(
            ruling.jobId == job && votes.count() >= panel.threshold.into(),
            "its panel did not sign that ruling",
        )?;
        heard.ruling = Some(ruling.clone());
    }
    for signed in &testimony.ratings {
        let rating = &signed.message;
        let is_signed = is_by(rating.rater, deployment.signing_hash(rating), &signed.signature);
        holds(
            is_signed && may_rate(&heard.receipts, rating),
            "a rating in it is not one that a party signed",
        )?;
        heard.ratings.push(rating.clone());
    }
    Ok(heard)
}

/// Whether it is from 1 to 5, and between the job's buyer and one who held it.
pub fn may_rate(receipts: &[Receipt], rating: &Rating) -> bool {
    let is_between_its_parties = |receipt: &Receipt| {
        let buyer = receipt.consent.principal(&receipt.terms);
        let provider = receipt.acceptance.as_ref().map(|accepted| accepted.message.provider);
        let pairs = provider.into_iter().flat_map(|provider| [(buyer, provider), (provider, buyer)]);
        receipt.job_id == rating.jobId && pairs.into_iter().any(|pair| pair == (rating.rater, rating.subject))
    };
    (1..=5).contains(&rating.stars) && receipts.iter().any(is_between_its_parties)
}

fn holds(condition: bool, problem: &str) -> Result<(), String> {
    condition.then_some(()).ok_or_else(|| problem.into())
}
