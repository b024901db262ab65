//! Bonds, challenges and holds through a node, and the evidence that goes with a case.

use std::path::Path;

use alloy::primitives::{Address, B256, Bytes};
use futures_util::TryStreamExt;
use holdback_api::{Disclosure, Errand};
use holdback_chain::Motion;
use holdback_protocol::escrow::{Deployment, Panel, Terms};
use holdback_protocol::money::Amount;
use holdback_protocol::sealed::Envelope;
use holdback_protocol::spec::Spec;

use crate::error::trust;
use crate::funds::VALID_SECONDS;
use crate::request::Request;
use crate::{Client, Error, Signer};

/// A motion that its signer pays for.
#[derive(Clone, Copy)]
pub(crate) enum Plea {
    Bond(Amount),
    Challenge { grounds: B256 },
    Hold { round: u32, content: B256 },
}

impl Plea {
    /// Good for an hour from the Unix time `now`.
    pub async fn signed(
        self,
        payer: &dyn Signer,
        deployment: &Deployment,
        terms: &Terms,
        panel: &Panel,
        now: u64,
    ) -> Result<Motion, Error> {
        let (from, expiry, signature) = (payer.address(), now.saturating_add(VALID_SECONDS), Bytes::new());
        let motion = match self {
            Self::Bond(amount) => Motion::Bond { from, amount, expiry, signature },
            Self::Challenge { grounds } => Motion::Challenge { challenger: from, grounds, expiry, signature },
            Self::Hold { round, content } => Motion::Hold { round, submission: content, expiry, signature },
        };
        Ok(match motion.signing_hash(deployment, terms, from, panel.bond_for(terms)) {
            Some(hash) => motion.signed(payer.signature(hash).await?),
            None => motion,
        })
    }
}

impl Client {
    /// The panel behind an arbiter's address. It hashes to that address.
    pub async fn panel(&self, arbiter: Address) -> Result<Panel, Error> {
        let panel: Panel = self.call(Request::get(format!("/v1/arbiters/{arbiter}"))).await?;
        trust(panel.address() == arbiter, "the panel does not hash to the arbiter's address").map(|()| panel)
    }

    /// The terms' panel, if they name one. It is an error if that could not fairly judge the job.
    pub async fn panel_of(&self, terms: &Terms) -> Result<Option<Panel>, Error> {
        if !terms.is_disputable() {
            return Ok(None);
        }
        let panel = self.panel_in_court(terms).await?;
        let flaw = if panel.seat_of(terms.verifier).is_some() {
            "the job's verifier sits on it"
        } else if panel.members.iter().any(|member| !member.sealing_key.is_usable()) {
            "nothing can be sealed to one of its members"
        } else {
            return Ok(Some(panel));
        };
        Err(Error::UnfitArbiter { arbiter: terms.arbiter, flaw })
    }

    /// Bonds are paid to the terms' court, so it must be the deployment's.
    async fn panel_in_court(&self, terms: &Terms) -> Result<Panel, Error> {
        if !terms.is_disputable() {
            return Err(Error::NoArbiter);
        }
        trust(terms.disputes == self.node().court, "the job names another court than the deployment's")?;
        self.panel(terms.arbiter).await
    }

    /// Has the node send a motion, and waits for the chain. The node's view of the job follows a moment later.
    pub async fn motion(&self, job_id: B256, motion: &Motion) -> Result<Errand, Error> {
        self.finish(self.call(Request::json(format!("/v1/jobs/{job_id}/motions"), motion)).await?).await
    }

    /// As the buyer: vouches for the tests. The bond comes back unless a ruling finds the buyer at fault.
    pub async fn bond(&self, terms: &Terms, amount: Amount) -> Result<Errand, Error> {
        self.plead(terms, Plea::Bond(amount)).await
    }

    /// As anyone: disputes the deciding verdict, for the panel's bond. `grounds` is a digest of why, or zero.
    pub async fn challenge(&self, terms: &Terms, grounds: B256) -> Result<Errand, Error> {
        self.plead(terms, Plea::Challenge { grounds }).await
    }

    /// As the provider: takes the work whose SHA-256 is `content` to the arbiter, for the panel's bond.
    pub async fn hold(&self, terms: &Terms, round: u32, content: B256) -> Result<Errand, Error> {
        self.plead(terms, Plea::Hold { round, content }).await
    }

    async fn plead(&self, terms: &Terms, plea: Plea) -> Result<Errand, Error> {
        let panel = self.panel_in_court(terms).await?;
        let motion = plea.signed(&*self.signer, self.deployment(), terms, &panel, self.now()).await?;
        self.motion(self.deployment().job_id(terms), &motion).await
    }

    /// As the provider or a member: gives the node held work, which the buyer gets if a ruling pays for it.
    pub async fn hand_over(&self, job_id: B256, envelope: &Envelope) -> Result<(), Error> {
        let request = Request::octets(format!("/v1/jobs/{job_id}/held-work"), envelope.to_bytes());
        self.send(request.put()).await
    }

    /// The spec whose digest is the `work` of the job's terms.
    pub async fn spec(&self, job_id: B256) -> Result<Spec, Error> {
        let work = self.job(job_id).await?.terms.work;
        let spec: Spec = self.call(Request::get(format!("/v1/jobs/{job_id}/spec"))).await?;
        trust(spec.digest().0 == work, "the spec is not that of the job's terms").map(|()| spec)
    }

    /// Streams the verifier's dossier into `file`: sealed to the panel, or `open` for whoever may see all of it.
    pub async fn dossier(&self, job_id: B256, open: bool, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{job_id}/dossier?open={open}"), file).await
    }

    /// As a party or the challenger: leaves a sealed dossier for the panel.
    pub async fn disclose(&self, job_id: B256, file: &Path) -> Result<Disclosure, Error> {
        self.call(Request::file(format!("/v1/jobs/{job_id}/disclosure"), file).await?.put()).await
    }

    /// As a member: what parties have left, newest first. The node could leave any out.
    pub async fn disclosures(&self, job_id: B256) -> Result<Vec<Disclosure>, Error> {
        self.paged(format!("/v1/jobs/{job_id}/disclosures")).try_collect().await
    }

    /// As a member: streams one of the [`Client::disclosures`] into `file`.
    pub async fn disclosure(&self, job_id: B256, number: u32, file: &Path) -> Result<(), Error> {
        self.download(format!("/v1/jobs/{job_id}/disclosures/{number}"), file).await
    }
}
