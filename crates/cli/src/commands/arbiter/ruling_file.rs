//! The file that goes from member to member until enough have signed its ruling.

use std::collections::BTreeMap;
use std::path::Path;

use alloy::primitives::{Address, B256};
use holdback_chain::Motion;
use holdback_client::{Error, Signer, Wallet};
use holdback_jobs::examination::{Findings, Proposal};
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{Deployment, Panel, Party, Ruling, Terms};
use holdback_protocol::receipt::Signature;
use holdback_protocol::text::to_utf8_bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::terminal::hinted;
use crate::written;

const VERSION: u32 = 1;
const FILE_BYTES_MAX: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RulingFile {
    version: u32,
    pub ruling: Ruling,
    /// Its digest is the ruling's `findings`.
    pub opinion: Opinion,
    pub signatures: BTreeMap<Address, Signature>,
}

/// Why the first member ruled so.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Opinion {
    pub reason: String,
    pub findings: Option<Findings>,
    /// So that the digest on the chain gives no guess away.
    pub salt: B256,
}

impl RulingFile {
    pub fn new(
        job: B256,
        Proposal { pays, fault }: Proposal,
        opinion: Opinion,
        wrapped_key: Vec<u8>,
    ) -> Self {
        let findings = Digest::of_json(&opinion).0.into();
        let ruling =
            Ruling { jobId: job, pays, fault: fault.code(), findings, wrappedKey: wrapped_key.into() };
        Self { version: VERSION, ruling, opinion, signatures: BTreeMap::new() }
    }

    /// Another member's file, if it is about this job and is as its signers saw it.
    pub fn read(file: &Path, deployment: &Deployment, job: B256, panel: &Panel) -> anyhow::Result<Self> {
        let hint = "Get the file again from the member who signed last, or start another with --file";
        let read: Self = read_versioned(file, "ruling_invalid", hint)?;
        let hash = deployment.signing_hash(&read.ruling);
        let is_false = |(member, signature): &(&Address, &Signature)| {
            panel.seat_of(**member).is_none()
                || signature.bytes().is_empty()
                || Signature::by(**member, hash, signature.bytes().clone()) != **signature
        };
        let flaw = if read.ruling.jobId != job {
            format!("it is about another job, {}", read.ruling.jobId)
        } else if Digest::of_json(&read.opinion).0 != read.ruling.findings {
            "its opinion is not the one that the ruling commits to".into()
        } else if let Some((signer, _)) = read.signatures.iter().find(is_false) {
            format!("{signer} is no member, or did not sign this ruling")
        } else {
            return Ok(read);
        };
        Err(hinted("ruling_invalid", format!("Could not use {}: {flaw}", file.display()), hint))
    }

    /// Anyone can put bytes under a member's name, and they pass for a smart account's. So only the very signature that
    /// this wallet makes shows that it has signed.
    pub async fn is_signed_by(&self, wallet: &Wallet, deployment: &Deployment) -> anyhow::Result<bool> {
        let Some(listed) = self.signatures.get(&wallet.address()) else { return Ok(false) };
        Ok(*listed == self.signature_of(wallet, deployment).await?)
    }

    pub async fn sign(&mut self, wallet: &Wallet, deployment: &Deployment) -> anyhow::Result<()> {
        let signature = self.signature_of(wallet, deployment).await?;
        self.signatures.insert(wallet.address(), signature);
        Ok(())
    }

    async fn signature_of(&self, wallet: &Wallet, deployment: &Deployment) -> Result<Signature, Error> {
        let hash = deployment.signing_hash(&self.ruling);
        Ok(Signature::by(wallet.address(), hash, wallet.sign(hash).await.map_err(Error::Signer)?))
    }

    pub fn says(&self) -> Proposal {
        Proposal { pays: self.ruling.pays, fault: self.ruling.party().unwrap_or(Party::Nobody) }
    }

    /// The signatures that count. The verifier's never does.
    pub fn signers(&self, terms: &Terms) -> Vec<Address> {
        self.signatures.keys().copied().filter(|signer| *signer != terms.verifier).collect()
    }

    pub fn motion(&self, panel: &Panel) -> Motion {
        let of = |member| self.signatures.get(member).map(|signature| signature.bytes().clone());
        let Proposal { pays, fault } = self.says();
        Motion::Rule {
            pays,
            fault,
            findings: self.ruling.findings,
            wrapped_key: self.ruling.wrappedKey.clone(),
            signatures: panel.members.iter().map(|member| of(&member.address).unwrap_or_default()).collect(),
        }
    }
}

/// Reads JSON that came from another member. Mail and editors may have changed its encoding.
pub fn read_versioned<T: DeserializeOwned>(file: &Path, code: &'static str, hint: &str) -> anyhow::Result<T> {
    let unusable = |cause: &dyn std::fmt::Display| {
        hinted(code, format!("Could not use {}: {cause}", file.display()), hint)
    };
    let bytes = written::start_of(file, FILE_BYTES_MAX + 1).map_err(|error| unusable(&error))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(unusable(&format_args!("it is larger than {} MiB", FILE_BYTES_MAX >> 20)));
    }
    let value: serde_json::Value =
        serde_json::from_slice(&to_utf8_bytes(&bytes)).map_err(|error| unusable(&error))?;
    if value["version"] != VERSION {
        return Err(unusable(&format_args!("its version is not {VERSION}")));
    }
    serde_json::from_value(value).map_err(|error| unusable(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn bytes_that_another_put_under_a_members_name_are_not_its_signature() {
        let deployment = Deployment {
            chain_id: 1,
            escrow: Address::ZERO,
            token: Address::ZERO,
            token_name: String::new(),
            token_version: String::new(),
            treasury: Address::ZERO,
            judges: Address::ZERO,
            reserve: Address::ZERO,
        };
        for wallet in [Wallet::random(), Wallet::random().acting_for(Address::repeat_byte(1))] {
            let opinion = Opinion { reason: String::new(), findings: None, salt: B256::ZERO };
            let proposal = Proposal { pays: false, fault: Party::Provider };
            let mut file = RulingFile::new(B256::ZERO, proposal, opinion, Vec::new());
            file.signatures.insert(wallet.address(), Signature::SmartAccount(vec![7; 65].into()));
            assert!(!file.is_signed_by(&wallet, &deployment).await.unwrap());
            file.sign(&wallet, &deployment).await.unwrap();
            assert!(file.is_signed_by(&wallet, &deployment).await.unwrap());
        }
    }
}
