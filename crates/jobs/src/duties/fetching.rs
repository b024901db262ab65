//! Fetches a pushed commit, and makes a submission of it.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::grading::Delay;
use crate::denial::DeskError;
use crate::desk::Desk;
use crate::examiner::{Answer, Question, files};
use crate::file::{Entry, JobFile, Push};

impl Desk {
    /// `folder` holds the task's package.
    pub(super) async fn fetch(
        &self,
        file: &JobFile,
        entry: &mut Entry,
        push: Push,
        folder: &Path,
    ) -> Result<(), Delay> {
        let (panel, outbound) = (self.panel_keys(&file.terms).await?, self.parts.policy.outbound);
        let unfetched = |error: DeskError| Delay::Unfetched(error.to_string());
        let url = outbound.admit(&push.link.repository).map_err(unfetched)?;
        let (host, port) =
            (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        let addresses = outbound.resolve(host, port).await.map_err(unfetched)?;
        let address = addresses[entry.tries as usize % addresses.len()];
        let question = Question::Fetch { url: url.into(), commit: push.commit, address };
        // A question unpacks the task, so each needs a folder of its own.
        let own = TempDir::new_in(&self.parts.scratch)?;
        fs::hard_link(folder.join(files::PACKAGE), own.path().join(files::PACKAGE))?;
        let work = match self.parts.examiner.ask(own.path(), question).await {
            Answer::Written => fs::read(own.path().join(files::WORK))?,
            other => return Err(Delay::Unfetched(other.into_problem().message)),
        };
        let sealed = self.seal_for_provider(file.id, entry, &work, &panel).await?;
        sealed.map_err(|error| Delay::Unfetched(error.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use alloy::primitives::{Address, B256, Bytes};
    use alloy::sol_types::SolValue;
    use holdback_protocol::escrow::{Acceptance, Member, Panel, Terms};
    use holdback_protocol::money::Amount;
    use holdback_protocol::receipt::{Consent, Inclusion, Signature, Signed};
    use holdback_protocol::sealed::SealingKey;

    use super::*;
    use crate::file::{Holder, Link, Origin, Standing};
    use crate::testing::{Fixture, WORK};

    #[tokio::test]
    async fn a_push_is_taken_though_a_member_of_the_panel_has_a_bad_key() {
        let Fixture { desk, chain, folder } = Fixture::new().await;
        let member = Member { address: Address::repeat_byte(0xa), sealing_key: SealingKey([0; 32]) };
        assert!(!member.sealing_key.is_usable());
        let panel =
            Panel { members: vec![member], threshold: 1, ruling_time: 3600, bond_min: Amount::from_units(1) };
        let registered = (vec![member.address], vec![B256::ZERO], 1_u16, 3600_u32, 1_u128);
        chain.push_success(&Bytes::from(registered.abi_encode()));

        let (id, provider) = (B256::ZERO, Address::repeat_byte(0xc));
        let terms = Terms { arbiter: panel.address(), ..Terms::default() };
        let file = JobFile::new(id, terms, Consent::Payment(Signature::Sent), None);
        let message = Acceptance { jobId: id, provider, payee: provider, round: 0, expiry: 0 };
        let acceptance = Some(Signed { message, signature: Signature::Sent });
        let holder =
            Holder { provider, acceptance, included: Inclusion { transaction: id, block: 1, time: 1 } };
        let (repository, branch) = ("http://127.0.0.1/work.git".into(), "main".into());
        let link = Link { provider, round: 0, repository, branch, mandate: Signature::Sent };
        let push = Push { link, commit: "c".repeat(40), pushed_at: 0, before: String::new() };
        let standing = Standing { holder: Some(holder), ..file.standing() };
        let mut entry = Entry::new(&standing, 1, Origin::Pushed(push.clone()), 1).unwrap();

        fs::write(folder.path().join(files::PACKAGE), "").unwrap();
        assert!(desk.fetch(&file, &mut entry, push, folder.path()).await.is_ok());
        assert_eq!(desk.open_entry(id, &entry).await.unwrap().1, WORK);
    }
}
