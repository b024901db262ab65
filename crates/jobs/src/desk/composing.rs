//! Keeps the receipts of the parts that work was made with. Nothing else on the node reads them.

use alloy::primitives::{Address, B256};
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::Refusal;
use holdback_protocol::receipt::composite::{Composer, Composition};

use super::Desk;
use crate::denial::{DenialKind, DeskError, Result, only};

/// Parts come before their work, which may never follow. So a provider gets this many beyond the attempts.
const SPARE_COMPOSITIONS: u16 = 3;

impl Desk {
    /// From whoever holds the job, or has submitted that work.
    pub async fn name_job_parts(&self, caller: Address, id: B256, body: Vec<u8>) -> Result<()> {
        let file = self.file_for(caller, id).await?;
        if !file.providers().contains(&caller) {
            return Err(only("its provider", "name a job's parts"));
        }
        let composition = check_parts(move || Composition::read(&body)).await?;
        let (standing, content) = (file.standing(), Some(B256::from(composition.submission.0)));
        let entry = file.entries.iter().rfind(|it| (it.provider, it.content) == (caller, content));
        let held = standing.acceptance().filter(|it| it.provider == caller && standing.is_undecided());
        let payee = held.map(|it| it.payee).or(entry.map(|it| it.payee));
        let payee =
            payee.ok_or_else(|| only("one who holds the job, or submitted that work,", "name its parts"))?;
        self.keep_composition(id, Composer { provider: caller, payee }, file.terms.attempts, composition)
            .await
    }

    /// Those of the work that was bought, for whoever may see that.
    pub async fn job_parts(&self, caller: Address, id: B256) -> Result<Option<Composition>> {
        let file = self.file_for(caller, id).await?;
        let shown = file.bought(&file.standing()).filter(|index| file.shows_work(*index, caller));
        match shown.and_then(|index| file.entries[index].submission(id)) {
            Some(work) => self.composition(id, work.provider, Digest(work.content.0)).await,
            None => Ok(None),
        }
    }

    pub(crate) async fn composition(
        &self,
        id: B256,
        provider: Address,
        work: Digest,
    ) -> Result<Option<Composition>> {
        self.recall(name(id, provider, work)).await
    }

    /// The first for a submission stays, so that every reader sees the same.
    pub(crate) async fn keep_composition(
        &self,
        id: B256,
        composer: Composer,
        attempts: u8,
        composition: Composition,
    ) -> Result<()> {
        if composition.job_id != id {
            return Err(invalid("They are signed for another job".into()));
        }
        let (provider, work) = (composer.provider, composition.submission);
        let (hash, bytes) =
            (composition.signing_hash(self.deployment()), composition.signature.bytes().clone());
        let signature = self.signed_by(provider, hash, bytes, "composition").await?;
        let composition = Composition { signature, ..composition };
        let composition =
            check_parts(move || composition.verify_parts(composer).map(|_| composition)).await?;
        self.take_place(id, provider, work, u16::from(attempts) + SPARE_COMPOSITIONS).await?;
        self.keep(name(id, provider, work), &composition).await?;
        if self.composition(id, provider, work).await?.is_some_and(|kept| kept.root == composition.root) {
            return Ok(());
        }
        let (detail, hint) =
            ("Other parts were named for this work, and they stay", "Name those again, or none");
        Err(DenialKind::Conflict.because("parts_differ", detail, hint))
    }

    /// A blob's first write stays, so a place is given once and needs no row.
    async fn take_place(&self, id: B256, provider: Address, work: Digest, places: u16) -> Result<()> {
        for place in 0..places {
            let name = format!("composition-place/{id}/{provider:x}/{place}");
            self.keep(name.clone(), &work).await?;
            if self.require::<Digest>(name).await? == work {
                return Ok(());
            }
        }
        let detail = format!("You have named parts for {places} submissions here, which is the most");
        Err(DenialKind::Conflict.because("too_many_parts", detail, "Submit the work without its parts"))
    }
}

fn name(id: B256, provider: Address, work: Digest) -> String {
    format!("composition/{id}/{provider:x}/{}", work.hex())
}

/// Hundreds of receipts take too long for a thread that serves requests.
pub(crate) async fn check_parts<T: Send + 'static>(
    check: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T> {
    let checked = tokio::task::spawn_blocking(check).await.map_err(std::io::Error::other)?;
    checked.map_err(|refusal| invalid(refusal.to_string()))
}

fn invalid(cause: String) -> DeskError {
    let hint = "Each part is the receipt of graded work that passed, and that you or your payee bought";
    DenialKind::Invalid.because("parts_invalid", format!("The parts are refused. {cause}"), hint)
}
