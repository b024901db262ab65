//! A buyer's command that waits for a provider to be picked in the dashboard. An account has one at a time.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use holdback_api::browser::{Choice, NewChoice, Pick};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::denial::{DenialKind, DeskError, Result};
use crate::desk::{Desk, Writing};
use crate::random_bytes;
use crate::stored::row;

const CHOICE: &str = "choice";
const CHOICE_SECONDS: u64 = 15 * 60;
/// When a buyer's command last asked for its pick.
const ASKED: &str = "choice_asked";
/// Longer than the longest wait, so a command that has not asked for this long is gone.
const ASKED_SECONDS: u64 = 40;

#[derive(Serialize, Deserialize)]
struct Asked {
    at: u64,
}

impl Desk {
    pub async fn offer_choice(&self, buyer: Address, new: NewChoice) -> Result<Choice> {
        self.search(new.search.clone()).await?;
        let choice = Choice { id: random_bytes().into(), expires: self.now() + CHOICE_SECONDS, pick: None };
        // A task's words are kept out of rows.
        self.keep_instead(blob(buyer), &(choice.id, new)).await?;
        while !self
            .store_choice(buyer, self.stored_choice(buyer).await?.map_or(0, |it| it.0), &choice)
            .await?
        {}
        self.note_asking(buyer).await?;
        Ok(choice)
    }

    /// Waits up to `patience` for the pick.
    pub async fn choice(&self, buyer: Address, id: B256, patience: Duration) -> Result<Choice> {
        let (mut changes, end) = (self.changes(), Instant::now() + patience);
        self.note_asking(buyer).await?;
        loop {
            let (_, choice) =
                self.stored_choice(buyer).await?.filter(|(_, it)| it.id == id).ok_or_else(gone)?;
            if choice.pick.is_some() || Instant::now() >= end {
                return Ok(choice);
            }
            self.wait_for(&mut changes, end, |changed| changed.subject == id).await;
        }
    }

    pub async fn open_choice(&self, buyer: Address) -> Result<Option<(B256, NewChoice)>> {
        let Some((_, choice)) = self.stored_choice(buyer).await?.filter(|(_, it)| self.is_open(it)) else {
            return Ok(None);
        };
        if !self.is_asking(buyer).await? {
            return Ok(None);
        }
        Ok(self.recall(blob(buyer)).await?.filter(|(id, _): &(B256, NewChoice)| *id == choice.id))
    }

    /// The first pick stays.
    pub async fn pick(&self, buyer: Address, id: B256, pick: Pick) -> Result<()> {
        loop {
            let (version, choice) =
                self.stored_choice(buyer).await?.filter(|(_, it)| it.id == id).ok_or_else(gone)?;
            if choice.pick == Some(pick) {
                return Ok(());
            } else if !self.is_open(&choice) || !self.is_asking(buyer).await? {
                return Err(gone());
            } else if self.store_choice(buyer, version, &Choice { pick: Some(pick), ..choice }).await? {
                return Ok(());
            }
        }
    }

    fn is_open(&self, choice: &Choice) -> bool {
        choice.pick.is_none() && self.now() <= choice.expires
    }

    async fn is_asking(&self, buyer: Address) -> Result<bool> {
        let asked: Option<(u64, Asked)> = self.document(ASKED, buyer).await?;
        Ok(asked.is_some_and(|(_, asked)| self.now() <= asked.at + ASKED_SECONDS))
    }

    /// It loses only to another request that notes the same.
    async fn note_asking(&self, buyer: Address) -> Result<()> {
        let before: Option<(u64, Asked)> = self.document(ASKED, buyer).await?;
        self.save("choice", row(ASKED, buyer, before.map_or(0, |it| it.0), &Asked { at: self.now() }))
            .await
            .map(drop)
    }

    async fn stored_choice(&self, buyer: Address) -> Result<Option<(u64, Choice)>> {
        self.document(CHOICE, buyer).await
    }

    async fn store_choice(&self, buyer: Address, version: u64, choice: &Choice) -> Result<bool> {
        let mut writing = Writing::default();
        writing.batch.put(row(CHOICE, buyer, version, choice));
        writing.touch(choice.id);
        self.commit("choice", writing).await
    }
}

fn blob(buyer: Address) -> String {
    format!("choices/{buyer:x}")
}

fn gone() -> DeskError {
    let detail = "This choice is made, has run out, or has given way to a newer one";
    DenialKind::Missing.because("not_found", detail, "Run `holdback hire --browser` again")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Fixture;

    #[tokio::test]
    async fn each_choice_of_a_buyer_takes_the_place_of_the_one_before() {
        let (fixture, buyer) = (Fixture::new().await, Address::repeat_byte(1));
        for title in ["first", "second"] {
            let new = NewChoice { title: title.into(), search: Default::default() };
            let offered = fixture.desk.offer_choice(buyer, new).await.unwrap();
            let (id, shown) = fixture.desk.open_choice(buyer).await.unwrap().expect(title);
            assert_eq!((id, shown.title.as_str()), (offered.id, title));
        }
    }
}
