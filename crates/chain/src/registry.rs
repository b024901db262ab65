//! ERC-8004's registries: the canonical ones where a chain has them, and ours elsewhere. No settlement calls them.

use alloy::primitives::{Address, B256, U256, address};
use alloy::providers::Provider;
use alloy::sol_types::SolConstructor;
use serde::{Deserialize, Serialize};

use crate::bindings::{identity, reputation, validation};
use crate::send::{self, Contract, unless_refused};
use crate::{Error, Message};

/// What both feedback and a validation say of a pass. A fail is 0.
const PASS: u8 = 100;
/// The standard's name for a value in percent whose mean is a rate of success.
const FEEDBACK_TAG: &str = "successRate";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registries {
    pub identity: Address,
    pub reputation: Address,
    pub validation: Option<Address>,
}

/// What is said of one job, with the file that explains it.
#[derive(Clone, Debug)]
pub struct Opinion {
    pub passed: bool,
    pub category: String,
    pub uri: String,
    /// The Keccak-256 of that file.
    pub hash: B256,
}

impl Opinion {
    pub fn value_of(passed: bool) -> u8 {
        if passed { PASS } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validation {
    pub validator: Address,
    pub agent: U256,
    /// None until the validator has answered with a file.
    pub response: Option<u8>,
}

impl Registries {
    /// Those of the standard's authors, as far as this chain has code at their addresses.
    pub async fn canonical(provider: &impl Provider, chain_id: u64) -> Result<Option<Self>, Error> {
        let [identity, reputation, validation] = match chain_id {
            8453 => [
                address!("0x8004A169FB4a3325136EB29fA0ceB6D2e539a432"),
                address!("0x8004BAa17C55a88189AE136b182e5fdA19dE9b63"),
                address!("0x8004Cc8439f36fd5F9F049D9fF86523Df6dAAB58"),
            ],
            84532 => [
                address!("0x8004A818BFB912233c491871b3d84c89A494BD9e"),
                address!("0x8004B663056A597Dffe9eCcC1965A193B7388713"),
                address!("0x8004Cb1BF31DAf7788923b405b754f57acEB4272"),
            ],
            _ => return Ok(None),
        };
        let serves = async |address| {
            let contract = Contract { address, expected: "an ERC-8004 registry" };
            let named = unless_refused(contract.read(provider, reputation::getIdentityRegistryCall).await)?;
            Ok::<_, Error>(named == Some(identity))
        };
        let validation = serves(validation).await?.then_some(validation);
        Ok(serves(reputation).await?.then_some(Self { identity, reputation, validation }))
    }

    /// Ours, in three transactions.
    pub async fn deploy(provider: &impl Provider) -> Result<Self, Error> {
        let (identity, _) = send::deploy(provider, identity::BYTECODE.to_vec()).await?;
        let argument = reputation::constructorCall { agents: identity }.abi_encode();
        let (reputation, _) = send::deploy(provider, [&reputation::BYTECODE[..], &argument].concat()).await?;
        let (validation, _) = send::deploy(provider, [&validation::BYTECODE[..], &argument].concat()).await?;
        Ok(Self { identity, reputation, validation: Some(validation) })
    }

    /// How registration and feedback files name the identity registry.
    pub fn name(&self, chain_id: u64) -> String {
        format!("eip155:{chain_id}:{}", self.identity)
    }

    /// The agent's owner and its wallet, or nobody if there is no such agent.
    pub async fn holders(&self, provider: &impl Provider, agent: u64) -> Result<Vec<Address>, Error> {
        let (agents, id) = (self.agents(), U256::from(agent));
        let owner = unless_refused(agents.read(provider, identity::ownerOfCall { tokenId: id }).await)?;
        let wallet =
            unless_refused(agents.read(provider, identity::getAgentWalletCall { agentId: id }).await)?;
        Ok([owner, wallet].into_iter().flatten().filter(|holder| !holder.is_zero()).collect())
    }

    /// Makes an agent that the provider's wallet owns, and returns its id.
    pub async fn register(&self, provider: &impl Provider) -> Result<u64, Error> {
        let receipt = self.agents().send(provider, identity::register_0Call).await?;
        let id =
            receipt.decoded_log::<identity::Registered>().and_then(|event| event.agentId.try_into().ok());
        id.ok_or_else(|| self.agents().is_wrong())
    }

    pub async fn describe(&self, provider: &impl Provider, agent: u64, uri: String) -> Result<(), Error> {
        let call = identity::setAgentURICall { agentId: U256::from(agent), newURI: uri };
        self.agents().send(provider, call).await.map(drop)
    }

    pub fn feedback(&self, agent: u64, Opinion { passed, category, uri, hash }: Opinion) -> Message {
        let call = reputation::giveFeedbackCall {
            agentId: U256::from(agent),
            value: Opinion::value_of(passed).into(),
            valueDecimals: 0,
            tag1: FEEDBACK_TAG.into(),
            tag2: category,
            endpoint: String::new(),
            feedbackURI: uri,
            feedbackHash: hash,
        };
        Message::new(self.reputation, call)
    }

    fn agents(&self) -> Contract {
        Contract { address: self.identity, expected: "an ERC-8004 identity registry" }
    }
}

impl Validation {
    pub async fn read(
        provider: &impl Provider,
        registry: Address,
        request: B256,
    ) -> Result<Option<Self>, Error> {
        let call = validation::getValidationStatusCall { requestHash: request };
        let status = unless_refused(Self::contract(registry).read(provider, call).await)?;
        Ok(status.map(|status| Self {
            validator: status.validatorAddress,
            agent: status.agentId,
            response: (!status.responseHash.is_zero()).then_some(status.response),
        }))
    }

    /// The provider's wallet must control the agent.
    pub async fn request(
        provider: &impl Provider,
        registry: Address,
        (validator, agent): (Address, u64),
        (uri, hash): (String, B256),
    ) -> Result<(), Error> {
        let call = validation::validationRequestCall {
            validatorAddress: validator,
            agentId: U256::from(agent),
            requestURI: uri,
            requestHash: hash,
        };
        Self::contract(registry).send(provider, call).await.map(drop)
    }

    pub fn response(
        registry: Address,
        request: B256,
        Opinion { passed, category, uri, hash }: Opinion,
    ) -> Message {
        let call = validation::validationResponseCall {
            requestHash: request,
            response: Opinion::value_of(passed),
            responseURI: uri,
            responseHash: hash,
            tag: category,
        };
        Message::new(registry, call)
    }

    fn contract(address: Address) -> Contract {
        Contract { address, expected: "an ERC-8004 validation registry" }
    }
}
