//! Keeps the outlines of runs that an account wants to look at. The node cannot open a trajectory itself.

use alloy::primitives::{Address, B256};
use holdback_api::browser::{KeptOutline, OUTLINE_STEPS_MAX, Outline};
use holdback_protocol::digest::Digest;

use crate::denial::{DenialKind, Result, missing};
use crate::desk::Desk;
use crate::stored::{self, row};

const OUTLINES: &str = "outlines";
const KEPT_MAX: usize = 20;
const TITLE_CHARACTERS_MAX: usize = 200;

impl Desk {
    /// The same one again is kept once. The oldest gives way.
    pub async fn keep_outline(&self, account: Address, outline: Outline) -> Result<KeptOutline> {
        if outline.steps.len() > OUTLINE_STEPS_MAX || outline.title.chars().count() > TITLE_CHARACTERS_MAX {
            let detail = format!(
                "An outline has at most {OUTLINE_STEPS_MAX} steps, and a title of {TITLE_CHARACTERS_MAX} characters"
            );
            return Err(DenialKind::Invalid.because("too_large", detail, "Send only the dearest steps"));
        }
        let id = Digest::of(stored::encode(&outline).as_bytes()).0.into();
        let kept = KeptOutline {
            id,
            title: outline.title.clone(),
            job: outline.job,
            usd: outline.usd,
            time: self.now(),
        };
        self.keep(blob(account, id), &outline).await?;
        loop {
            let (version, mut all): (_, Vec<KeptOutline>) =
                self.document(OUTLINES, account).await?.unwrap_or_default();
            all.retain(|other| other.id != id);
            all.insert(0, kept.clone());
            let dropped = all.split_off(all.len().min(KEPT_MAX));
            if self.save("outline", row(OUTLINES, account, version, &all)).await? {
                for old in dropped {
                    self.parts.blobs.remove(blob(account, old.id)).await?;
                }
                return Ok(kept);
            }
        }
    }

    /// Newest first.
    pub async fn outlines(&self, account: Address) -> Result<Vec<KeptOutline>> {
        Ok(self.document(OUTLINES, account).await?.map(|(_, all)| all).unwrap_or_default())
    }

    pub async fn outline(&self, account: Address, id: B256) -> Result<Outline> {
        self.recall(blob(account, id)).await?.ok_or_else(|| missing("run", id))
    }
}

fn blob(account: Address, id: B256) -> String {
    format!("outlines/{account:x}-{id:x}")
}
