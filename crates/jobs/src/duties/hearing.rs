//! Enters the court's events in a job's file, whoever sent the transaction.

use alloy::primitives::B256;
use alloy::providers::DynProvider;
use holdback_chain::index::Indexer;
use holdback_chain::{CourtEvent, Motion};
use holdback_protocol::escrow::Subject;
use holdback_protocol::receipt::Inclusion;

use crate::denial::{DeskError, Result};
use crate::desk::Desk;
use crate::file::{Entry, Filing, JobFile};
use crate::stored::blob;

impl Desk {
    pub(super) async fn hear(
        &self,
        indexer: &Indexer<DynProvider>,
        file: &mut JobFile,
        mut filing: Filing,
    ) -> Result<()> {
        let Filing { included, log_index, .. } = filing;
        if file.docket.iter().any(|known| (known.included, known.log_index) == (included, log_index)) {
            return Ok(());
        }
        if !matches!(filing.event, CourtEvent::Unbonded | CourtEvent::Expired) {
            let input = indexer.input(included.transaction).await?;
            filing.motion =
                Motion::find(&file.terms, &input).into_iter().find(|it| caused(it, &filing.event));
        }
        let mut held = None;
        if let CourtEvent::Opened { subject, grounds, .. } = filing.event {
            // The court has just read it, so only an endpoint that lags can lack it.
            let lagging = || DeskError::Chain(holdback_chain::Error::Nonsense("a case has no panel".into()));
            file.panel = Some(self.find_panel(file.terms.arbiter).await?.ok_or_else(lagging)?);
            held = (subject == Subject::Hold).then_some(grounds);
        }
        file.record_filing(filing);
        match held {
            Some(content) => self.recover_held(file, content, included).await,
            None => Ok(()),
        }
    }

    /// The store may have lost the submission that a hold names, while the blobs still have its work.
    async fn recover_held(&self, file: &mut JobFile, content: B256, included: Inclusion) -> Result<()> {
        let standing = file.standing();
        if file.at_issue(&standing).is_none()
            && let Some(entry) = Entry::held(&standing, content, included.time)
            && let Some(submission) = entry.submission(file.id)
        {
            let envelope = self.parts.blobs.get(blob::envelope(&submission)).await.map_err(DeskError::from);
            file.entries.extend(self.unless_damaged(file.id, envelope)?.flatten().map(|_| entry));
        }
        Ok(())
    }
}

/// A transaction's input may hold decoys. One that gets past this can only fail to be sent again.
fn caused(motion: &Motion, event: &CourtEvent) -> bool {
    match (motion, event) {
        (Motion::Bond { from, amount, .. }, CourtEvent::Bonded { from: payer, amount: paid }) => {
            (from, amount) == (payer, paid)
        }
        (
            Motion::Challenge { challenger: by, grounds: given, .. },
            CourtEvent::Opened { challenger, grounds, .. },
        ) => (by, given) == (challenger, grounds),
        (Motion::Hold { submission, .. }, CourtEvent::Opened { grounds, .. }) => submission == grounds,
        (Motion::Rule { signatures: given, .. }, CourtEvent::Ruled { signatures, .. }) => given == signatures,
        _ => false,
    }
}
