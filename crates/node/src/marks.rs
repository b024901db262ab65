//! Two empty blobs, by which a node sees that its database and its blobs belong together.

use std::io;

use alloy::primitives::Address;
use holdback_store::{Blobs, Container, Error};

use crate::StartError;

pub struct Marks {
    blobs: Blobs,
    container: Container,
    /// Written before the database is first used.
    claimed: String,
    /// Written once it has been.
    started: String,
}

impl Marks {
    pub fn new(blobs: Blobs, container: Container, verifier: Address) -> Self {
        Self { blobs, container, claimed: format!("node/{verifier}"), started: format!("started/{verifier}") }
    }

    /// For a node whose database is empty.
    pub async fn require_never_started(&self) -> Result<(), StartError> {
        if self.blobs.get(self.started.clone()).await?.is_none() {
            return Ok(());
        }
        let problem = format!(
            "{} is in use with another database, and two would both send transactions",
            self.container
        );
        let hint = "Give that --database. If it is lost for good, start once with --reconcile";
        Err(StartError::refused("other_database", problem, hint))
    }

    pub async fn claim(&self) -> Result<(), Error> {
        self.blobs.put(self.claimed.clone(), io::empty()).await.map(drop)
    }

    pub async fn is_claimed(&self) -> Result<bool, Error> {
        Ok(self.blobs.get(self.claimed.clone()).await?.is_some())
    }

    /// Refuses blobs that were never claimed: nodes with one database and blobs of their own would each lose half of
    /// the work.
    pub async fn start(&self) -> Result<(), StartError> {
        if !self.is_claimed().await? {
            let problem = format!("{} does not hold this database's blobs", self.container);
            let hint = "Give the --blobs that it was used with. If they are lost for good, start once with --reconcile";
            return Err(StartError::refused("other_blobs", problem, hint));
        }
        self.blobs.put(self.started.clone(), io::empty()).await?;
        Ok(())
    }
}
