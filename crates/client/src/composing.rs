//! Subcontracting: sending the receipts of a submission's parts, and getting them with the work.

use alloy::primitives::B256;
use holdback_api::Parts;
use holdback_protocol::digest::Digest;
use holdback_protocol::receipt::RECEIPT_BYTES_MAX;
use holdback_protocol::receipt::composite::{self, Composition, Link};

use crate::request::Request;
use crate::{Client, Error};

/// A job or a ticket, by its id.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Commission {
    Job(B256),
    Ticket(B256),
}

impl Commission {
    fn id(self) -> B256 {
        let (Self::Job(id) | Self::Ticket(id)) = self;
        id
    }

    fn route(self) -> String {
        match self {
            Self::Job(id) => format!("/v1/jobs/{id}/parts"),
            Self::Ticket(id) => format!("/v1/tickets/{id}/parts"),
        }
    }
}

impl Client {
    /// As its provider: signs that `work` was made with `parts`, which are files for `holdback verify`. Call it before
    /// submitting, since a buyer may collect at once. The first parts that are named for some work stay.
    pub async fn name_parts(&self, of: Commission, work: &[u8], parts: &[Vec<u8>]) -> Result<(), Error> {
        let mut composition = Composition::new(of.id(), Digest::of(work), parts).map_err(Error::Parts)?;
        composition.signature = self.sign_hash(composition.signing_hash(self.deployment())).await?;
        self.send(Request::json(of.route(), &composition).put()).await
    }

    /// The composite of `receipt`: the file for `holdback verify`, and its tree. None until the work is paid for, and
    /// if its provider named no parts.
    pub async fn composite(&self, of: Commission, receipt: &[u8]) -> Result<Option<(Vec<u8>, Link)>, Error> {
        let answer = self.fetch(Request::get(of.route()), RECEIPT_BYTES_MAX).await?;
        let untrusted =
            |why: &dyn std::fmt::Display| Error::Untrusted(format!("the parts do not verify: {why}"));
        let Parts { composition } = serde_json::from_slice(&answer).map_err(|error| untrusted(&error))?;
        let Some(composition) = composition else { return Ok(None) };
        let file = composition.joined_to(receipt).map_err(|refusal| untrusted(&refusal))?;
        let tree =
            composite::verify(&file).ok_or_else(|| untrusted(&"they are too large, or nested too deep"))?;
        Ok(Some((file, tree.map_err(|refusal| untrusted(&refusal))?)))
    }
}
