//! Which generation of its keys a node uses. The store says so, and a blob remembers it for a store that is lost.

use holdback_store::Store;

use crate::Desk;
use crate::denial::{DenialKind, Result};
use crate::stored::blob;

const GENERATION: &str = "keys";
/// Every generation signs each checkpoint, and a signed note holds at most 100 signatures.
const GENERATION_MAX: u32 = 63;

/// Returns the new generation. Running nodes take it up within seconds.
pub async fn rotate_keys(store: &Store) -> Result<u32> {
    let advance = |generation: &mut u32| {
        (*generation < GENERATION_MAX).then(|| {
            *generation += 1;
            *generation
        })
    };
    super::change(store, GENERATION, advance).await?.ok_or_else(|| {
        let detail =
            format!("This wallet's keys have been rotated {GENERATION_MAX} times, which is the most");
        DenialKind::Conflict.because("rotated_out", detail, "Start a node with a new wallet")
    })
}

impl Desk {
    pub(crate) async fn follow_keys(&self) -> Result<()> {
        let (keys, wanted) = (&self.parts.keys, super::read::<u32>(&self.parts.store, GENERATION).await?.1);
        for next in keys.generation() + 1..=wanted {
            self.keep(blob::generation(next), &true).await?;
            keys.advance_to(next);
        }
        Ok(())
    }

    /// At the start. An old backup must not bring retired keys back into use.
    pub(crate) async fn recover_keys(&self) -> Result<()> {
        let (keys, store) = (&self.parts.keys, &self.parts.store);
        while self.recall::<bool>(blob::generation(keys.generation() + 1)).await?.is_some() {
            keys.advance_to(keys.generation() + 1);
        }
        if super::read::<u32>(store, GENERATION).await?.1 < keys.generation() {
            super::change(store, GENERATION, |stored: &mut u32| *stored = keys.generation().max(*stored))
                .await?;
        }
        self.follow_keys().await
    }
}
