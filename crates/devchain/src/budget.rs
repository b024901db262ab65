//! How much work one request or batch may cause.

use revm::primitives::eip7825::TX_GAS_LIMIT_CAP;

use crate::error::Error;

const PUBLIC_CALL_GAS_MAX: u64 = 12_000_000;
pub(crate) const PUBLIC_GAS_MAX: u64 = 30_000_000;
const PUBLIC_BYTES_MAX: u64 = 32 << 20;

/// Who is asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A stranger: no `anvil_*` or `evm_*` method, and bounded work.
    Public,
    /// The chain's owner.
    Full,
}

pub(crate) struct Budget {
    pub access: Access,
    gas_left: u64,
    bytes_left: u64,
}

impl Budget {
    pub fn new(access: Access) -> Self {
        match access {
            Access::Public => Self { access, gas_left: PUBLIC_GAS_MAX, bytes_left: PUBLIC_BYTES_MAX },
            Access::Full => Self { access, gas_left: u64::MAX, bytes_left: u64::MAX },
        }
    }

    /// The gas limit for a call that asks for `wanted`.
    pub fn gas_ceiling(&self, wanted: Option<u64>) -> u64 {
        let most = if self.access == Access::Public { PUBLIC_CALL_GAS_MAX } else { TX_GAS_LIMIT_CAP };
        wanted.unwrap_or(most).min(most)
    }

    pub fn check_gas(&self) -> Result<(), Error> {
        if self.gas_left == 0 {
            return Err(Error::Limit(format!(
                "one request may use {PUBLIC_GAS_MAX} gas; send fewer calls at once"
            )));
        }
        Ok(())
    }

    pub fn spend_gas(&mut self, gas: u64) {
        self.gas_left = self.gas_left.saturating_sub(gas);
    }

    /// Counts what is read from the journal and what is answered.
    pub fn spend_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.bytes_left = self.bytes_left.saturating_sub(bytes as u64);
        if self.bytes_left == 0 {
            let megabytes = PUBLIC_BYTES_MAX >> 20;
            return Err(Error::Limit(format!(
                "one request may read {megabytes} MiB; ask for fewer blocks at once"
            )));
        }
        Ok(())
    }
}
