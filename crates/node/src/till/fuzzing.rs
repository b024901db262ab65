//! A till without a node, for fuzz/.

use axum::extract::Request;
use axum::response::Response;
use holdback_api::Charge;
use holdback_jobs::Payment;
use holdback_protocol::escrow::Deployment;
use serde_json::Value;

use super::{Seller, Till};

pub struct Stall {
    pub deployment: Deployment,
    pub challenge_key: [u8; 32],
    pub now: u64,
}

impl Stall {
    /// The request's payment, or the answer that asks for one.
    pub fn take(&self, request: &Request, charge: Charge) -> Result<Payment, Box<Response>> {
        let till = Till::of(self, true, request, "A verdict");
        match till.payment(charge) {
            Ok(Some(payment)) => Ok(payment),
            unpaid => Err(till.demand(charge, unpaid.err(), Value::Null).into()),
        }
    }
}

impl Seller for Stall {
    fn deployment(&self) -> &Deployment {
        &self.deployment
    }

    fn challenge_key(&self) -> [u8; 32] {
        self.challenge_key
    }

    fn now(&self) -> u64 {
        self.now
    }
}
