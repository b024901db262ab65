//! Links that sign a browser in once, and the sessions that they begin. Only their hashes are stored.

use alloy::primitives::{Address, B256, keccak256};
use holdback_api::browser::SignIn;
use serde::{Deserialize, Serialize};

use crate::denial::Result;
use crate::desk::{Desk, Writing};
use crate::stored::row;
use crate::{random_bytes, system_time};

const LINK: &str = "sign-in";
const SESSION: &str = "session";
const LINK_SECONDS: u64 = 600;
const SESSION_SECONDS: u64 = 12 * 3600;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Pass {
    account: Address,
    /// By the system's clock. Zero once it is used or ended.
    expires: u64,
}

impl Desk {
    pub async fn sign_in_link(&self, account: Address) -> Result<SignIn> {
        let (mut writing, expires) = (Writing::default(), system_time() + LINK_SECONDS);
        let link = issue(&mut writing, LINK, Pass { account, expires });
        self.commit("sign-in", writing).await.map(|_| SignIn { link, expires })
    }

    /// Returns the session's secret, unless the link is unknown, used or too old.
    pub async fn begin_session(&self, link: B256) -> Result<Option<B256>> {
        let mut writing = Writing::default();
        let Some(account) = self.use_up(&mut writing, LINK, link).await? else { return Ok(None) };
        let secret = issue(&mut writing, SESSION, Pass { account, expires: system_time() + SESSION_SECONDS });
        Ok(self.commit("sign-in", writing).await?.then_some(secret))
    }

    pub async fn session(&self, secret: B256) -> Result<Option<Address>> {
        Ok(self.pass(SESSION, secret).await?.map(|(_, pass)| pass.account))
    }

    pub async fn end_session(&self, secret: B256) -> Result<()> {
        let mut writing = Writing::default();
        self.use_up(&mut writing, SESSION, secret).await?;
        self.commit("sign-out", writing).await.map(drop)
    }

    async fn pass(&self, kind: &str, secret: B256) -> Result<Option<(u64, Pass)>> {
        Ok(self
            .document::<Pass>(kind, keccak256(secret))
            .await?
            .filter(|(_, it)| system_time() <= it.expires))
    }

    async fn use_up(
        &self,
        writing: &mut Writing,
        kind: &'static str,
        secret: B256,
    ) -> Result<Option<Address>> {
        let Some((version, pass)) = self.pass(kind, secret).await? else { return Ok(None) };
        writing.batch.put(row(kind, keccak256(secret), version, &Pass { expires: 0, ..pass }));
        Ok(Some(pass.account))
    }
}

fn issue(writing: &mut Writing, kind: &'static str, pass: Pass) -> B256 {
    let secret = B256::from(random_bytes());
    writing.batch.put(row(kind, keccak256(secret), 0, &pass));
    secret
}
