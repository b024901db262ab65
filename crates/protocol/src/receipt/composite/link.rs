//! A verified tree, and what its three kinds of receipt have in common.

use alloy_primitives::{Address, B256};

use super::Composer;
use crate::digest::Digest;
use crate::escrow::{Deployment, State};
use crate::receipt::certificate::Certificate;
use crate::receipt::ticket::{Maker, TicketReceipt, VerifiedTicket};
use crate::receipt::{self, Refusal, Role, Signature, Verified};
use crate::verdict::Decision;

/// One receipt of a tree that holds no contradiction. That says nothing of whether its signers deserve trust.
#[derive(Clone, Debug)]
pub struct Link {
    pub proven: Proven,
    /// None if it names no parts.
    pub composed: Option<Composed>,
}

#[derive(Clone, Debug)]
pub struct Composed {
    pub composer: Composer,
    pub root: B256,
    /// What the composer signed.
    pub hash: B256,
    /// A smart account's stands only once a chain has said so.
    pub signature: Signature,
    pub parts: Vec<Link>,
}

#[derive(Clone, Debug)]
pub enum Proven {
    Job(Box<Verified>),
    Ticket(Box<VerifiedTicket>),
    Verdict(Box<Certificate>),
}

/// The work that a receipt's provider signed for.
pub(super) struct Made {
    pub composer: Composer,
    pub submission: Digest,
    pub is_signed_by_key: bool,
}

impl Proven {
    /// A receipt of any kind, with no parts.
    pub fn verify(file: &[u8]) -> Result<Self, Refusal> {
        if let Some(certified) = Certificate::verify(file) {
            Ok(Self::Verdict(certified?.0.into()))
        } else if let Some(ticket) = TicketReceipt::verify(file) {
            Ok(Self::Ticket(ticket?.into()))
        } else {
            Ok(Self::Job(receipt::verify(file)?.into()))
        }
    }

    /// A verdict has no id, so it goes by its task and its work: to grade those again makes no second part.
    pub fn id(&self) -> B256 {
        match self {
            Self::Job(job) => job.receipt.job_id,
            Self::Ticket(ticket) => ticket.id,
            Self::Verdict(it) => Digest::of_json(&[it.evidence.spec, it.evidence.submission]).0.into(),
        }
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Job(job) => &job.receipt.spec.title,
            Self::Ticket(ticket) => &ticket.receipt.spec.title,
            Self::Verdict(certificate) => &certificate.spec.title,
        }
    }

    pub fn deployment(&self) -> &Deployment {
        match self {
            Self::Job(job) => &job.receipt.deployment,
            Self::Ticket(ticket) => &ticket.receipt.deployment,
            Self::Verdict(certificate) => &certificate.deployment,
        }
    }

    /// Its evidence gives a pass, and the price has not gone back. Work that was paid for ungraded has not passed.
    pub fn has_passed(&self) -> bool {
        match self {
            Self::Job(job) => {
                job.verdict.as_ref().is_some_and(|it| it.verdict == Decision::Pass)
                    && matches!(job.receipt.settlement.state, State::Passed | State::Paid)
            }
            Self::Ticket(ticket) => ticket.verdict.as_ref().is_some_and(|it| it.verdict == Decision::Pass),
            Self::Verdict(certificate) => certificate.conclusion.verdict == Decision::Pass,
        }
    }

    /// Whose money it was, and who spent it. None for a verdict, which names no buyer.
    pub(super) fn buyers(&self) -> Option<Vec<Address>> {
        match self {
            Self::Job(job) => Some([vec![job.receipt.terms.buyer], job.receipt.consent.agents()].concat()),
            Self::Ticket(it) => Some(vec![it.receipt.ticket.buyer, it.receipt.payment.signer]),
            Self::Verdict(_) => None,
        }
    }

    pub(super) fn made(&self) -> Option<Made> {
        match self {
            Self::Job(job) => job.receipt.attempt.as_ref().map(|attempt| {
                let (message, signature) = (&attempt.submission.message, &attempt.submission.signature);
                Made {
                    composer: Composer { provider: message.provider, payee: message.payee },
                    submission: Digest(message.content.0),
                    is_signed_by_key: matches!(signature, Signature::Key(_)),
                }
            }),
            Self::Ticket(it) => matches!(it.receipt.maker, Maker::Provider(_)).then(|| Made {
                composer: Composer {
                    provider: it.receipt.ticket.provider,
                    payee: it.receipt.ticket.provider,
                },
                submission: it.receipt.content,
                is_signed_by_key: it.unchecked.iter().all(|claimed| claimed.role != Role::Provider),
            }),
            Self::Verdict(_) => None,
        }
    }
}
