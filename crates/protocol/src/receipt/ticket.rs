//! The receipt of a ticket that was paid for, or failed.

use alloy_primitives::{Address, B256, Bytes};
use serde::{Deserialize, Serialize};

use super::standalone::{Check, Standalone, endorsement, require_all};
use super::{FaultCode, Issuer, IssuerKey, Refusal, Role, SigningKey, envelope, is_by_key};
use crate::digest::Digest;
use crate::escrow::{Deployment, Terms};
use crate::evidence::Evidence;
use crate::spec::Spec;
use crate::ticket::{Channel, Counter, Payment, SignedBill, Source, Ticket};
use crate::verdict::{Decision, Verdict, decide};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TicketReceipt {
    pub issuer: Issuer,
    pub deployment: Deployment,
    pub contract: Address,
    pub ticket: Ticket,
    pub payment: Payment,
    pub spec: Spec,
    pub content: Digest,
    pub maker: Maker,
    pub passed: bool,
    /// None for ungraded work, and for a fail whose details its reader may not see.
    pub evidence: Option<Evidence>,
    pub clearing: Clearing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Maker {
    /// The provider's signature on the submission.
    Provider(Bytes),
    /// The job that the work was first done for, and whether a ruling has since taken its price back.
    Origin { terms: Box<Terms>, overturned: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Clearing {
    Batch {
        transaction: B256,
    },
    /// The first bill that had the ticket in it.
    Channel {
        terms: Box<Channel>,
        bill: SignedBill,
    },
}

/// A receipt that holds no contradiction.
#[derive(Clone, Debug)]
pub struct VerifiedTicket {
    pub id: B256,
    pub receipt: TicketReceipt,
    /// Derived from the evidence, if there is any.
    pub verdict: Option<Verdict>,
    /// No key made these, so only a chain can say whether a smart account did.
    pub unchecked: Vec<Claimed>,
}

#[derive(Clone, Debug)]
pub struct Claimed {
    pub role: Role,
    pub account: Address,
    pub hash: B256,
    pub signature: Bytes,
}

impl TicketReceipt {
    /// It signs whatever it is given; only [`Self::verify`] judges.
    pub fn seal(&self, key: &SigningKey) -> String {
        envelope::seal(&self.payload(), key)
    }

    /// None if the file is no intact envelope around a ticket's receipt.
    pub fn verify(file: &[u8]) -> Option<Result<VerifiedTicket, Refusal>> {
        Some(Self::open(file)?.and_then(|(read, signer)| read.audited(signer)))
    }

    fn audited(self, signer: IssuerKey) -> Result<VerifiedTicket, Refusal> {
        let (ticket, counter) = (&self.ticket, Counter::new(&self.deployment, self.contract));
        let (id, verdict) = (counter.hash(ticket), self.evidence.as_ref().map(|it| decide(&self.spec, it)));
        let Payment { source, signer: payer, signature } = self.payment.clone();
        let hash = counter.payment_hash(id, ticket, source);
        let mut unchecked = vec![Claimed { role: Role::Buyer, account: payer, hash, signature }];
        let is_made = match &self.maker {
            Maker::Provider(signature) => {
                let hash = counter.hash(&ticket.submission(id, self.content.0.into()));
                unchecked.push(Claimed {
                    role: Role::Provider,
                    account: ticket.provider,
                    hash,
                    signature: signature.clone(),
                });
                ticket.origin.is_zero()
            }
            Maker::Origin { terms, .. } => self.deployment.job_id(terms) == ticket.origin && !ticket.trusted,
        };
        unchecked.retain(|it| !is_by_key(it.account, it.hash, &it.signature));
        let is_of_this = |it: &Evidence| (it.spec, it.submission) == (self.spec.digest(), self.content);
        let decision = if self.passed { Decision::Pass } else { Decision::Fail };
        let follows = verdict.as_ref().map_or(self.passed == ticket.trusted, |it| it.verdict == decision);
        let is_overturned = matches!(self.maker, Maker::Origin { overturned: true, .. });
        require_all([
            endorsement(&self.issuer, signer, &self.deployment, ticket.verifier),
            (self.spec.digest().0 == ticket.work, FaultCode::Binding, "The task is not the ticket's"),
            (is_made, FaultCode::Binding, "The work's origin is not the ticket's"),
            (self.evidence.iter().all(is_of_this), FaultCode::Binding, "The evidence is of other work"),
            (follows, FaultCode::Verdict, "The evidence gives another verdict"),
            self.cleared(&counter),
            (
                !is_overturned,
                FaultCode::Overturned,
                "A ruling has overturned the job that this work came from",
            ),
        ])?;
        Ok(VerifiedTicket { id, verdict, unchecked, receipt: self })
    }

    fn cleared(&self, counter: &Counter<'_>) -> Check {
        let (ticket, Payment { source, signer, .. }) = (&self.ticket, &self.payment);
        let holds = match (&self.clearing, source) {
            (Clearing::Batch { .. }, Source::Prepaid) => ticket.channel.is_zero(),
            (Clearing::Batch { .. }, Source::Wallet) => ticket.channel.is_zero() && *signer == ticket.buyer,
            (Clearing::Channel { terms, bill }, Source::Channel) => {
                counter.hash(&**terms) == ticket.channel
                    && (terms.buyer, terms.signer) == (ticket.buyer, *signer)
                    && (terms.provider, terms.verifier) == (ticket.provider, ticket.verifier)
                    && bill.fees.units() >= ticket.fee
                    && (!self.passed || bill.earned.units() >= ticket.price)
                    && counter.honours(terms, bill)
            }
            _ => false,
        };
        (holds, FaultCode::Settlement, "The payment is not one that could pay for this ticket")
    }
}

impl Standalone for TicketReceipt {
    const KIND: &str = "ticket";
    const VERSION: u32 = 1;

    fn spec(&self) -> &Spec {
        &self.spec
    }

    fn subjects(&self) -> [Digest; 2] {
        [Digest(self.ticket.work.0), self.content]
    }
}

impl VerifiedTicket {
    /// What was checked, and what was assumed, with the option that would check it.
    pub fn findings(
        &self,
        is_confirmed: bool,
    ) -> (Vec<&'static str>, Vec<(&'static str, Option<&'static str>)>) {
        let (receipt, has_evidence) = (&self.receipt, self.verdict.is_some());
        let (is_billed, is_shared) = (
            matches!(receipt.clearing, Clearing::Channel { .. }),
            matches!(receipt.maker, Maker::Origin { .. }),
        );
        let checked = [
            (true, "The envelope is intact, and the verifier endorsed its key"),
            (
                self.unchecked.is_empty() || is_confirmed,
                "The ticket's payment was signed for it, as was any submission",
            ),
            (has_evidence, "The verdict follows from the evidence"),
            (is_billed, "The channel's bill and voucher cover it"),
            (is_confirmed, "The chain holds our contract, and has not overturned any origin"),
            (is_confirmed && !is_billed, "The chain has made this payment"),
            (
                is_confirmed && is_billed,
                "The channel has paid the bill, or is open and holds the money for it",
            ),
        ];
        let assumed = [
            (has_evidence, "The evidence is what grading the submission gives", None),
            (!has_evidence && !receipt.passed, "The work failed", None),
            (
                is_shared,
                "The work is that of the origin, and its royalty went to who was paid for that",
                None,
            ),
            (is_shared && !is_confirmed, "The origin has not been overturned", Some("--rpc-url")),
            (!is_billed && !is_confirmed, "Its batch was mined", Some("--rpc-url")),
            (
                is_billed && !is_confirmed,
                "The channel holds the money, or has paid the bill",
                Some("--rpc-url"),
            ),
        ];
        (
            checked.into_iter().filter_map(|(holds, text)| holds.then_some(text)).collect(),
            assumed.into_iter().filter_map(|(holds, text, by)| holds.then_some((text, by))).collect(),
        )
    }
}
