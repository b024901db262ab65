//! A connection to one node, for one account.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use alloy::primitives::{Address, B256};
use alloy::sol_types::SolStruct;
use holdback_api::Node;
use holdback_protocol::escrow::Deployment;
use holdback_protocol::receipt::Signature;

use crate::{Error, Signer, http};

const PATIENCE: Duration = Duration::from_secs(60);

/// One account's connection to one node. Clones share their connections.
///
/// Steps such as [`post`](Self::post) and [`accept`](Self::accept) sign, check the answer and wait for the chain. While
/// the node keeps answering, such a wait has no end of its own: put `tokio::time::timeout` around it. Every job that
/// comes back has terms that hash to its id.
#[derive(Clone)]
pub struct Client {
    pub(crate) connection: Arc<Connection>,
    pub(crate) signer: Arc<dyn Signer>,
    pub(crate) owner: Option<Address>,
    pub(crate) patience: Duration,
}

pub(crate) struct Connection {
    pub http: reqwest::Client,
    url: String,
    is_loopback: bool,
    node: Node,
    /// Our own clock when the node told its time.
    told_at: u64,
}

impl Client {
    /// Asks the node who it is, once. All later signatures are for that deployment and verifier, so hold
    /// [`Client::node`] against what you expect before you sign for money.
    pub async fn connect(url: &str, signer: impl Signer) -> Result<Self, Error> {
        let parsed = http::base_url(url)?;
        let url = Self::normal_url(url)?;
        let http = http::builder(&parsed).build().map_err(|error| http::unreachable(&url, &error))?;
        let mut patience = crate::request::Patience::new(PATIENCE);
        let node = loop {
            match http::send(http.get(format!("{url}/v1/node")), &url, 0).await {
                Ok(answer) => break answer.json().await?,
                // Where no node has ever answered, silence is most likely a wrong URL.
                Err(setback) if setback.error.kind().is_none() => return Err(setback.error),
                Err(setback) => patience.bear(setback).await?,
            }
        };
        let connection =
            Connection { http, url, is_loopback: http::is_loopback(&parsed), node, told_at: unix_seconds() };
        Ok(Self {
            connection: Arc::new(connection),
            signer: Arc::new(signer),
            owner: None,
            patience: PATIENCE,
        })
    }

    /// One spelling for each node's URL, with no slash at its end.
    pub fn normal_url(typed: &str) -> Result<String, Error> {
        Ok(http::base_url(typed)?.as_str().trim_end_matches('/').to_owned())
    }

    /// The same node, for another account.
    pub fn with_signer(&self, signer: impl Signer) -> Self {
        Self { signer: Arc::new(signer), owner: None, ..self.clone() }
    }

    /// Pays for jobs from `owner`'s prepaid balance, as its delegate or as that owner.
    pub fn spending_for(&self, owner: Address) -> Self {
        Self { owner: Some(owner), ..self.clone() }
    }

    /// How long one request is tried again while the node is busy or gone. The default is a minute.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// The node's, as [`Client::normal_url`] spells it.
    pub fn url(&self) -> &str {
        &self.connection.url
    }

    /// Whether the node is on this machine.
    pub fn is_local(&self) -> bool {
        self.connection.is_loopback
    }

    /// What the node said of itself when the client connected.
    pub fn node(&self) -> &Node {
        &self.connection.node
    }

    /// The node's deployment, as `holdback deploy` writes it.
    pub fn deployed(&self) -> holdback_chain::Deployed {
        self.connection.node.deployed()
    }

    /// What fixes the domain of every signature.
    pub fn deployment(&self) -> &Deployment {
        &self.connection.node.deployment
    }

    /// The account that this client signs for.
    pub fn address(&self) -> Address {
        self.signer.address()
    }

    /// The clock that the node holds deadlines against, in Unix seconds.
    pub fn now(&self) -> u64 {
        unix_seconds().saturating_add(self.connection.node.time).saturating_sub(self.connection.told_at)
    }

    /// Signs any EIP-712 message in the escrow's domain.
    pub async fn sign(&self, message: &(impl SolStruct + Sync)) -> Result<Signature, Error> {
        self.sign_hash(self.deployment().signing_hash(message)).await
    }

    pub(crate) async fn sign_hash(&self, hash: B256) -> Result<Signature, Error> {
        Ok(Signature::by(self.address(), hash, self.signer.signature(hash).await?))
    }
}

pub(crate) fn since_epoch() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn unix_seconds() -> u64 {
    since_epoch().as_secs()
}
