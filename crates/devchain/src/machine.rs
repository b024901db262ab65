//! Accounts and their code, and the EVM that runs transactions over them.

use alloy::consensus::{Header, Transaction, TxEnvelope, Typed2718, transaction::Recovered};
use alloy::primitives::{Address, B256, Bytes, TxKind, U256};
use alloy::rpc::types::TransactionRequest;
use revm::context::result::{EVMError, ExecutionResult, ResultAndState};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::{InMemoryDB, WrapDatabaseRef};
use revm::primitives::{eip7825::TX_GAS_LIMIT_CAP, hardfork::SpecId};
use revm::state::{AccountInfo, Bytecode};
use revm::{Context, DatabaseCommit, DatabaseRef, ExecuteEvm, MainBuilder, MainContext};

use crate::CHAIN_ID;
use crate::error::Error;

/// The fork that anvil 1.7 runs by default, so that both chains charge the same gas.
const HARDFORK: SpecId = SpecId::OSAKA;

#[derive(Default)]
pub(crate) struct Machine {
    state: InMemoryDB,
}

impl Machine {
    pub(crate) fn account(&self, address: Address) -> AccountInfo {
        let Ok(account) = self.state.basic_ref(address);
        account.unwrap_or_default()
    }

    pub(crate) fn code(&self, address: Address) -> Bytes {
        let Ok(code) = self.state.code_by_hash_ref(self.account(address).code_hash);
        code.original_bytes()
    }

    pub(crate) fn storage(&self, address: Address, slot: U256) -> B256 {
        let Ok(value) = self.state.storage_ref(address, slot);
        value.into()
    }

    pub(crate) fn set_balance(&mut self, address: Address, balance: U256) {
        let account = self.account(address).with_balance(balance);
        self.state.insert_account_info(address, account);
    }

    pub(crate) fn set_code(&mut self, address: Address, code: Bytes) -> Result<(), Error> {
        let code = Bytecode::new_raw_checked(code).map_err(|error| Error::Params(error.to_string()))?;
        let account = self.account(address).with_code(code);
        self.state.insert_account_info(address, account);
        Ok(())
    }

    pub(crate) fn remember_block(&mut self, number: u64, hash: B256) {
        self.state.cache.block_hashes.insert(U256::from(number), hash);
    }

    /// Runs a signed transaction and keeps its effects. A revert is a result, and costs gas.
    pub(crate) fn apply(
        &mut self,
        block: &Header,
        signed: &Recovered<TxEnvelope>,
    ) -> Result<ExecutionResult, Error> {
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
        let outcome = self.run(rules(), block, transaction)?;
        self.state.commit(outcome.state);
        Ok(outcome.result)
    }

    /// What `request` would return, changing nothing.
    pub(crate) fn call(&self, block: &Header, request: &TransactionRequest) -> Result<Bytes, Error> {
        let result = self.simulate(block, request, gas_ceiling(request))?;
        Ok(result.into_output().unwrap_or_default())
    }

    /// The least gas limit with which `request` succeeds. That can be well above the gas it uses,
    /// because of refunds and the 1/64 that every call holds back.
    pub(crate) fn estimate_gas(&self, block: &Header, request: &TransactionRequest) -> Result<u64, Error> {
        let mut enough = gas_ceiling(request);
        let used = self.simulate(block, request, enough)?.tx_gas_used();
        let mut too_little = used.saturating_sub(1);
        let mut attempt = used;
        while too_little + 1 < enough {
            match self.simulate(block, request, attempt) {
                Ok(_) => enough = attempt,
                Err(_) => too_little = attempt,
            }
            attempt = too_little.midpoint(enough).min(too_little + too_little / 8);
        }
        Ok(enough)
    }

    fn simulate(
        &self,
        block: &Header,
        request: &TransactionRequest,
        gas_limit: u64,
    ) -> Result<ExecutionResult, Error> {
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
            nonce: self.account(caller).nonce,
            chain_id: Some(CHAIN_ID),
            access_list: request.access_list.clone().unwrap_or_default(),
            ..TxEnv::default()
        };
        transaction.set_signed_authorization(request.authorization_list.clone().unwrap_or_default());
        match self.run(rules, block, transaction)?.result {
            ExecutionResult::Revert { output, .. } => Err(Error::Reverted(output)),
            ExecutionResult::Halt { reason, .. } => Err(Error::Halted(format!("{reason:?}"))),
            success => Ok(success),
        }
    }

    fn run(&self, rules: CfgEnv, block: &Header, transaction: TxEnv) -> Result<ResultAndState, Error> {
        let block = BlockEnv {
            number: U256::from(block.number),
            timestamp: U256::from(block.timestamp),
            gas_limit: block.gas_limit,
            basefee: block.base_fee_per_gas.unwrap_or_default(),
            prevrandao: Some(block.mix_hash),
            ..BlockEnv::default()
        };
        let context = Context::mainnet().with_db(WrapDatabaseRef(&self.state));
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

fn gas_ceiling(request: &TransactionRequest) -> u64 {
    request.gas.unwrap_or(TX_GAS_LIMIT_CAP).min(TX_GAS_LIMIT_CAP)
}
