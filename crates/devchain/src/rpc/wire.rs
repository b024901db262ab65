//! JSON-RPC 2.0 requests and responses as bytes.

use alloy::rpc::json_rpc::ErrorPayload;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Answer;
use crate::budget::{Access, Budget};
use crate::error::Error;
use crate::ledger::Ledger;

const PUBLIC_BODY_BYTES_MAX: usize = 512 << 10;
const PUBLIC_BATCH_MAX: usize = 100;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Response<'a> {
    jsonrpc: &'static str,
    id: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorPayload>,
}

impl<'a> Response<'a> {
    fn new(id: Option<&'a RawValue>, answer: Answer) -> Self {
        let (result, error) = match answer {
            Ok(result) => (Some(result), None),
            Err(error) => (None, Some(error.into())),
        };
        Self { jsonrpc: "2.0", id, result, error }
    }
}

pub(crate) enum Body<'a> {
    Single(&'a RawValue),
    Batch(Vec<&'a RawValue>),
}

impl<'a> Body<'a> {
    pub fn parse(json: &'a [u8], access: Access) -> Result<Self, Error> {
        let public = access == Access::Public;
        if public && json.len() > PUBLIC_BODY_BYTES_MAX {
            return Err(Error::Limit(format!("a request has at most {PUBLIC_BODY_BYTES_MAX} bytes")));
        }
        let not_json = |error: serde_json::Error| Error::NotJson(error.to_string());
        if !json.trim_ascii_start().starts_with(b"[") {
            return serde_json::from_slice(json).map(Self::Single).map_err(not_json);
        }
        let requests: Vec<_> = serde_json::from_slice(json).map_err(not_json)?;
        match requests.len() {
            0 => Err(Error::NotARequest("the batch is empty")),
            count if public && count > PUBLIC_BATCH_MAX => {
                Err(Error::Limit(format!("a batch has at most {PUBLIC_BATCH_MAX} requests")))
            }
            _ => Ok(Self::Batch(requests)),
        }
    }

    pub fn answer(&self, ledger: &mut Ledger, access: Access) -> Vec<u8> {
        let mut budget = Budget::new(access);
        let mut respond = |request: &&'a RawValue| match serde_json::from_str::<Request>(request.get()) {
            Ok(Request { id, method, params }) if request.get().starts_with('{') => {
                Response::new(id, super::answer(ledger, &method, params, &mut budget))
            }
            _ => Response::new(None, Err(Error::NotARequest("it must be an object with a `method`"))),
        };
        match self {
            Self::Single(request) => encode(&respond(request)),
            Self::Batch(requests) => encode(&requests.iter().map(respond).collect::<Vec<_>>()),
        }
    }
}

/// The answer to a whole body that was not served.
pub(crate) fn refusal(error: Error) -> Vec<u8> {
    encode(&Response::new(None, Err(error)))
}

fn encode(response: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(response).expect("strings, numbers and JSON can be written as JSON")
}
