//! Stored blocks in the shapes that JSON-RPC gives them.

use alloy::consensus::transaction::Recovered;
use alloy::consensus::{Receipt, ReceiptEnvelope, ReceiptWithBloom, Sealed, Transaction as _, TxEnvelope};
use alloy::eips::Decodable2718;
use alloy::rpc::types::{self, BlockTransactions, Log, Transaction, TransactionReceipt};

use crate::entry::Block;
use crate::pool::Signed;

pub(crate) fn waiting(signed: &Signed) -> Transaction {
    Transaction {
        inner: signed.clone(),
        block_hash: None,
        block_number: None,
        block_timestamp: None,
        transaction_index: None,
        effective_gas_price: None,
    }
}

impl Block {
    pub fn into_rpc(self, full: bool) -> types::Block {
        let transactions = if full {
            BlockTransactions::Full(self.rpc_transaction().into_iter().collect())
        } else {
            BlockTransactions::Hashes(self.transaction.iter().map(|executed| executed.hash).collect())
        };
        types::Block::new(
            types::Header::from_sealed(Sealed::new_unchecked(self.header, self.hash)),
            transactions,
        )
    }

    pub fn rpc_transaction(&self) -> Option<Transaction> {
        let signed = self.signed()?;
        Some(Transaction {
            block_hash: Some(self.hash),
            block_number: Some(self.header.number),
            block_timestamp: Some(self.header.timestamp),
            transaction_index: Some(0),
            effective_gas_price: Some(signed.effective_gas_price(self.header.base_fee_per_gas)),
            inner: signed,
        })
    }

    pub fn rpc_receipt(&self) -> Option<TransactionReceipt> {
        let (executed, signed) = (self.transaction.as_ref()?, self.signed()?);
        let (gas_used, logs_bloom) = (self.header.gas_used, self.header.logs_bloom);
        let logs = self.rpc_logs().collect();
        let receipt = Receipt { status: executed.succeeded.into(), cumulative_gas_used: gas_used, logs };
        Some(TransactionReceipt {
            inner: ReceiptEnvelope::from_typed(signed.tx_type(), ReceiptWithBloom { receipt, logs_bloom }),
            transaction_hash: executed.hash,
            transaction_index: Some(0),
            block_hash: Some(self.hash),
            block_number: Some(self.header.number),
            gas_used,
            effective_gas_price: signed.effective_gas_price(self.header.base_fee_per_gas),
            blob_gas_used: None,
            blob_gas_price: None,
            from: executed.sender,
            to: signed.to(),
            contract_address: signed.is_create().then(|| executed.sender.create(signed.nonce())),
        })
    }

    pub fn rpc_logs(&self) -> impl Iterator<Item = Log> {
        self.transaction.iter().flat_map(move |executed| {
            executed.logs.iter().zip(0..).map(move |(log, index)| Log {
                inner: log.clone(),
                block_hash: Some(self.hash),
                block_number: Some(self.header.number),
                block_timestamp: Some(self.header.timestamp),
                transaction_hash: Some(executed.hash),
                transaction_index: Some(0),
                log_index: Some(index),
                removed: false,
            })
        })
    }

    fn signed(&self) -> Option<Signed> {
        let executed = self.transaction.as_ref()?;
        Some(Recovered::new_unchecked(TxEnvelope::decode_2718_exact(&executed.raw).ok()?, executed.sender))
    }
}
