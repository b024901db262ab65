//! A job's file: what its parties signed and what the chain confirmed. All else about the job is derived from it,
//! with no I/O.

mod docket;
mod entry;
mod news;
mod outcomes;
mod plan;
mod runs;
mod standing;
mod traced;
mod view;

use alloy::primitives::{Address, B256};
use holdback_api::Summary;
use holdback_chain::{Call, Message, Motion};
use holdback_protocol::escrow::{Deployment, Panel, Terms};
use holdback_protocol::receipt::{Consent, Signature};
use holdback_protocol::sealed::SealingKey;
use serde::{Deserialize, Serialize};

pub(crate) use docket::Filing;
pub(crate) use entry::{Ended, Entry, Grading, Held, Origin, Push};
pub(crate) use news::shelf;
pub(crate) use outcomes::Validated;
pub(crate) use plan::Setback;
pub(crate) use runs::{Commission, HostedRun, RunEnd, Runner};
pub(crate) use standing::{Cause, Holder, Move, Standing};
pub(crate) use traced::{Cast, Draw, Found, Lodged, RunBlob, Traced, Upload};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct JobFile {
    /// The store's version of the record, or 0 before it is first written.
    #[serde(skip)]
    pub revision: u64,
    pub id: B256,
    pub place: String,
    pub terms: Terms,
    pub consent: Consent,
    /// None for a job that was funded on the chain and never posted here.
    pub posted: Option<Posted>,
    /// In the chain's order.
    pub moves: Vec<Move>,
    /// The court's events, in the chain's order.
    pub docket: Vec<Filing>,
    /// Read when a case is opened.
    pub panel: Option<Panel>,
    /// Motions that the chain confirmed and then undid, oldest first.
    pub undone: Vec<Motion>,
    /// What parties asked for and the chain has not yet confirmed, oldest first.
    pub requests: Vec<Request>,
    pub entries: Vec<Entry>,
    pub link: Option<Link>,
    #[serde(default)]
    pub runs: Vec<HostedRun>,
    pub upload: Option<Upload>,
    /// The open claims of the owner that its ruling slashed have been marked.
    #[serde(default)]
    pub is_swept: bool,
    pub sending: Option<Sending>,
    pub refusal: Option<Refusal>,
    /// Sends that came to nothing since the job last moved, and when to try again.
    pub setbacks: u32,
    pub retry_at: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Posted {
    /// The buyer, or its delegate.
    pub author: Address,
    pub task: B256,
    pub summary: Summary,
    pub delivery_key: SealingKey,
    pub public: bool,
    pub shareable: bool,
    /// The generation of the node's keys that signs its receipts.
    pub keys: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    pub call: Call,
    pub by: Address,
    pub round: u32,
    pub at: u64,
}

/// The call that was last put in the outbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sending {
    pub id: String,
    pub deed: Deed,
}

/// A call to the escrow or to the court.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Deed {
    Call(Box<Call>),
    Motion(Motion),
}

impl From<Call> for Deed {
    fn from(call: Call) -> Self {
        Self::Call(call.into())
    }
}

impl Deed {
    pub fn message(&self, deployment: &Deployment, terms: &Terms) -> Message {
        match self {
            Self::Call(call) => call.message(deployment, terms),
            Self::Motion(motion) => motion.message(terms),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub of: Address,
    pub reason: String,
}

/// The branch that a provider's work is taken from, and its mandate for that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Link {
    pub provider: Address,
    pub round: u32,
    pub repository: String,
    pub branch: String,
    pub mandate: Signature,
}

impl Link {
    pub fn source(&self) -> String {
        format!("{}#{}", self.repository, self.branch)
    }
}

impl JobFile {
    pub fn new(id: B256, terms: Terms, consent: Consent, posted: Option<Posted>) -> Self {
        Self {
            revision: 0,
            id,
            place: crate::stored::place(id),
            terms,
            consent,
            posted,
            moves: Vec::new(),
            docket: Vec::new(),
            panel: None,
            undone: Vec::new(),
            requests: Vec::new(),
            entries: Vec::new(),
            link: None,
            runs: Vec::new(),
            upload: None,
            is_swept: false,
            sending: None,
            refusal: None,
            setbacks: 0,
            retry_at: 0,
        }
    }

    pub fn standing(&self) -> Standing {
        Standing::after(&self.terms, &self.moves)
    }

    /// That of its newest event.
    pub fn block(&self) -> u64 {
        let newest = [self.moves.last().map(|it| it.included), self.docket.last().map(|it| it.included)];
        let commitments = self.entries.iter().map(|entry| entry.draw()?.committed);
        newest.into_iter().chain(commitments).flatten().map(|included| included.block).max().unwrap_or(0)
    }

    /// The chain would not fund it, and nobody has asked again.
    pub fn was_refused(&self) -> bool {
        self.moves.is_empty() && self.requests.is_empty()
    }

    pub fn payer(&self) -> Address {
        self.consent.principal(&self.terms)
    }

    /// Everyone who acts as the buyer.
    pub fn buyers(&self) -> Vec<Address> {
        let mut buyers = vec![self.terms.buyer];
        buyers.extend(self.posted.as_ref().map(|posted| posted.author));
        if let Consent::Delegate { owner, .. } = self.consent {
            buyers.push(owner);
        }
        buyers.dedup();
        buyers
    }

    /// The named provider, and everyone who has held the job.
    pub fn providers(&self) -> Vec<Address> {
        let holders = self.moves.iter().filter_map(|step| match step.cause {
            Cause::Acceptance { provider, .. } => Some(provider),
            _ => None,
        });
        let mut providers: Vec<Address> = holders.chain([self.terms.provider]).collect();
        providers.retain(|provider| !provider.is_zero());
        providers.dedup();
        providers
    }

    pub fn is_public(&self) -> bool {
        self.posted.as_ref().is_some_and(|posted| posted.public)
    }

    pub fn is_shareable(&self) -> bool {
        self.posted.as_ref().is_some_and(|posted| posted.shareable)
    }

    pub fn has_hidden_tests(&self) -> bool {
        self.posted.as_ref().is_none_or(|posted| posted.summary.hidden)
    }
}
