//! A wallet before a job's court: what `bond`, `challenge` and `hold` have in common.

use std::process::ExitCode;
use std::time::Duration;

use alloy::primitives::B256;
use holdback_client::{Client, Error};
use holdback_protocol::money::Amount;

use super::dispute::Dispute;
use super::find;
use crate::layout::row;
use crate::remote::evidence::{Evidence, Readers};
use crate::remote::ids::{Prefix, short};
use crate::remote::saved::SavedJob;
use crate::remote::{Access, Sending, Source, Way, if_found};
use crate::terminal::{self, hinted};
use crate::typed::utc;

const POLL: Duration = Duration::from_millis(100);

pub struct Hearing<'a> {
    access: &'a Access,
    pub way: Way,
    pub job: Dispute,
}

impl<'a> Hearing<'a> {
    pub async fn open(access: &'a Access, sending: &Sending, typed: &Prefix) -> anyhow::Result<Self> {
        let wallet = access.open_wallet()?;
        let (source, job) = if sending.direct.is_chosen() {
            let gas = sending.gas_wallet()?;
            let (id, chain) =
                sending.direct.connect_for(access, typed, Some(gas.as_ref().unwrap_or(&wallet))).await?;
            let job = Dispute::on_chain(&chain, id).await?;
            SavedJob::save_for(chain.deployed(), &job.terms, None)?;
            (Source::Chain(chain.into()), job)
        } else {
            let client = access.connect_as(wallet.clone()).await?;
            if let Some(id) = typed.whole()
                && if_found(client.job(id).await)?.is_none()
            {
                let hint = "Its terms are on the chain: give --rpc-url, and this works for any job";
                return Err(hinted("not_found", format!("This node shows you no job {}", short(id)), hint));
            }
            let job = find::job(&client, typed).await?.into();
            (Source::Node(client), job)
        };
        if !job.terms.is_disputable() {
            return Err(Error::NoArbiter.into());
        }
        Ok(Self { access, way: Way { source, wallet }, job })
    }

    /// The panel is saved, so that evidence can be sealed to it with neither node nor chain.
    pub async fn readers(&self) -> anyhow::Result<Readers> {
        let evidence = Evidence::of(self.job.id)?;
        if let Some(readers) = evidence.readers()? {
            return Ok(readers);
        }
        let verifier = self.way.source.client().map(|client| client.node().sealing_key);
        let readers = Readers { panel: self.way.source.panel(self.job.terms.arbiter).await?, verifier };
        evidence.keep_readers(&readers).map(|()| readers)
    }

    /// Says what is about to be paid, if the wallet has it.
    pub async fn announce(&self, bond: Amount) -> anyhow::Result<()> {
        let payer = self.way.wallet.address();
        let held = self.way.source.account(payer).await?.wallet;
        if held < bond {
            let problem = format!("The bond is {bond}, and {payer} holds {held}");
            return Err(hinted("insufficient_funds", problem, "Add money to the wallet, and run this again"));
        }
        terminal::progress(&format!("Paying a bond of {bond}"));
        Ok(())
    }

    /// Reads the job again once a motion has been mined. A node's view follows a moment later.
    pub async fn reread(&mut self, has_happened: impl Fn(&Dispute) -> bool) -> anyhow::Result<()> {
        self.job = match &self.way.source {
            Source::Chain(chain) => Dispute::on_chain(chain, self.job.id).await?,
            Source::Node(client) => {
                shown(client, self.job.id, |job| has_happened(&job.clone().into())).await?.into()
            }
        };
        Ok(())
    }

    pub fn report(&self) -> anyhow::Result<ExitCode> {
        let mut text = row("Job", self.job.id) + &row("State", self.job.state) + &self.job.rows();
        if let Some(case) = self.job.case.as_ref().filter(|case| case.is_open()) {
            text += &format!(
                "\nNext: holdback job disclose {}, before {}",
                short(self.job.id),
                utc(case.evidence_due)
            );
        }
        self.access.report(&self.job, &text)
    }
}

/// The job, once the node shows what it says that the chain has done.
pub async fn shown(
    client: &Client,
    id: B256,
    has_happened: impl Fn(&holdback_api::Job) -> bool,
) -> anyhow::Result<holdback_api::Job> {
    let look = async {
        loop {
            match client.job(id).await {
                Ok(job) if !has_happened(&job) => tokio::time::sleep(POLL).await,
                found => return found,
            }
        }
    };
    let Ok(job) = tokio::time::timeout(Duration::from_secs(60), look).await else {
        let hint = "Ask the chain with `holdback job show --rpc-url`, and send it there if it is missing";
        return Err(hinted(
            "node_untrusted",
            "The node says that it was sent, and the job does not show it",
            hint,
        ));
    };
    Ok(job?)
}
