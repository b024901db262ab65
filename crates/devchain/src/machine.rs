//! The EVM that runs transactions and calls.

use alloy::consensus::{Header, Transaction, TxEnvelope, Typed2718, transaction::Recovered};
use alloy::primitives::{Bytes, TxKind, U256};
use alloy::rpc::types::TransactionRequest;
use revm::context::result::{EVMError, ExecutionResult, ResultAndState};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::WrapDatabaseRef;
use revm::primitives::hardfork::SpecId;
use revm::{Context, ExecuteEvm, MainBuilder, MainContext};

use crate::CHAIN_ID;
use crate::budget::Budget;
use crate::error::Error;
use crate::state::State;

/// The fork that anvil 1.7 runs by default, so that both chains charge the same gas.
const HARDFORK: SpecId = SpecId::OSAKA;

/// The gas that a call with value hands to its receiver, and that a write to storage must find left.
const STIPEND_GAS: u64 = 2_300;

/// The EVM in one block, over a state that it does not change.
pub(crate) struct Machine<'a> {
    pub state: &'a State,
    pub block: Header,
}

impl Machine<'_> {
    /// Runs a signed transaction. A revert is a result, and costs gas.
    pub(crate) fn execute(&self, signed: &Recovered<TxEnvelope>) -> Result<ResultAndState, Error> {
        let mut transaction = TxEnv {
            tx_type: signed.ty(),
            caller: signed.signer(),
            gas_limit: signed.gas_limit(),
            gas_price: signed.max_fee_per_gas(),
            gas_priority_fee: signed.max_priority_fee_per_gas(),
            kind: signed.kind(),
            value: signed.value(),
            data: signed.input().clone(),
            nonce: signed.nonce(),
            chain_id: signed.chain_id(),
            access_list: signed.access_list().cloned().unwrap_or_default(),
            ..TxEnv::default()
        };
        transaction.set_signed_authorization(signed.authorization_list().unwrap_or_default().to_vec());
        self.run(rules(), transaction)
    }

    /// What `request` would return.
    pub(crate) fn call(&self, request: &TransactionRequest, budget: &mut Budget) -> Result<Bytes, Error> {
        let result = self.simulate(request, budget.gas_ceiling(request.gas), budget)?;
        Ok(result.into_output().unwrap_or_default())
    }

    /// A gas limit with which `request` succeeds, at most about an eighth above the least.
    ///
    /// It needs more than it uses, because of refunds and the 1/64 that each call holds back. The first
    /// guess allows for both, so that most estimates take two runs.
    pub(crate) fn estimate_gas(
        &self,
        request: &TransactionRequest,
        budget: &mut Budget,
    ) -> Result<u64, Error> {
        let mut enough = budget.gas_ceiling(request.gas);
        let result = self.simulate(request, enough, budget)?;
        let mut too_little = result.gas().total_gas_spent().max(result.tx_gas_used());
        let runs_no_code =
            request.to.and_then(TxKind::into_to).is_some_and(|to| self.state.code(to).is_empty());
        let mut attempt = if runs_no_code { too_little } else { too_little + too_little / 16 + STIPEND_GAS };
        while attempt < enough {
            match self.simulate(request, attempt, budget) {
                Ok(_) => enough = attempt,
                Err(error @ Error::Limit(_)) => return Err(error),
                Err(_) => too_little = attempt,
            }
            if enough <= too_little + too_little / 8 + STIPEND_GAS {
                break;
            }
            attempt = too_little.midpoint(enough).min(too_little + too_little / 2);
        }
        Ok(enough)
    }

    fn simulate(
        &self,
        request: &TransactionRequest,
        gas_limit: u64,
        budget: &mut Budget,
    ) -> Result<ExecutionResult, Error> {
        budget.check_gas()?;
        let mut rules = rules();
        rules.disable_nonce_check = true;
        rules.disable_base_fee = true;
        rules.disable_eip3607 = true;
        let caller = request.from.unwrap_or_default();
        let mut transaction = TxEnv {
            tx_type: request.preferred_type().into(),
            caller,
            gas_limit,
            gas_price: 0,
            kind: request.to.unwrap_or(TxKind::Create),
            value: request.value.unwrap_or_default(),
            data: request.input.input().cloned().unwrap_or_default(),
            nonce: self.state.nonce(caller),
            chain_id: Some(CHAIN_ID),
            access_list: request.access_list.clone().unwrap_or_default(),
            ..TxEnv::default()
        };
        transaction.set_signed_authorization(request.authorization_list.clone().unwrap_or_default());
        let result = self.run(rules, transaction)?.result;
        budget.spend_gas(result.gas().total_gas_spent());
        match result {
            ExecutionResult::Revert { output, .. } => Err(Error::Reverted(output)),
            ExecutionResult::Halt { reason, .. } => Err(Error::Halted(format!("{reason:?}"))),
            success => Ok(success),
        }
    }

    fn run(&self, rules: CfgEnv, transaction: TxEnv) -> Result<ResultAndState, Error> {
        let block = &self.block;
        let block = BlockEnv {
            number: U256::from(block.number),
            timestamp: U256::from(block.timestamp),
            gas_limit: block.gas_limit,
            basefee: block.base_fee_per_gas.unwrap_or_default(),
            prevrandao: Some(block.mix_hash),
            ..BlockEnv::default()
        };
        let context = Context::mainnet().with_db(WrapDatabaseRef(self.state));
        let mut evm = context.with_cfg(rules).with_block(block).build_mainnet();
        evm.transact(transaction).map_err(|error| match error {
            EVMError::Transaction(invalid) => invalid.into(),
            other => Error::Halted(other.to_string()),
        })
    }
}

fn rules() -> CfgEnv {
    CfgEnv::new_with_spec(HARDFORK).with_chain_id(CHAIN_ID)
}
