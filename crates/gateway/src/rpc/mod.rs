//! The JSON-RPC route: reads pass, and transactions are charged their gas.

mod gas;
mod node;

use bytes::Bytes;
use hyper::{Method, StatusCode};
use serde_json::Value;
use serde_json::value::RawValue;

use self::gas::Transaction;
pub(crate) use self::gas::metered_again;
pub(crate) use self::node::Sent;
use self::node::{Node, json_headers};
use crate::answer::whole;
use crate::gateway::Call;
use crate::json;
use crate::limits::{BATCH_MAX, REPLY_BYTES_MAX};
use crate::outbound::{Failure, broken, keep};
use crate::refusal::{Refusal, quoted};

const SEND: &str = "eth_sendRawTransaction";
/// Besides these, every `eth_get` method is a read.
const READS: &str = "eth_blobBaseFee eth_blockNumber eth_call eth_chainId eth_createAccessList eth_estimateGas \
    eth_feeHistory eth_gasPrice eth_maxPriorityFeePerGas eth_newBlockFilter eth_newFilter \
    eth_newPendingTransactionFilter eth_protocolVersion eth_simulateV1 eth_syncing eth_uninstallFilter net_listening \
    net_version web3_clientVersion web3_sha3 debug_traceCall debug_traceTransaction trace_call trace_transaction";

struct Request {
    id: Value,
    kind: Result<Kind, Refusal>,
}

enum Kind {
    Read,
    Send(Transaction),
}

fn kind(request: &Value) -> Result<Kind, Refusal> {
    let [method, params] =
        ["method", "params"].map(|it| json::field(request, &[it]).map_err(Refusal::misspelled));
    let (method, params) = (method?.as_str(), params?);
    match method.ok_or_else(|| Refusal::malformed("The request names no method"))? {
        SEND => Transaction::of(params).map(Kind::Send),
        read if read.starts_with("eth_get") || READS.split(' ').any(|it| it == read) => Ok(Kind::Read),
        other => {
            let why = format!("{} is not passed on. Reads are, and so is {SEND}", quoted(other));
            Err(Refusal::forbidden("rpc_method", why))
        }
    }
}

pub(crate) async fn serve(call: &mut Call) -> Result<(), Refusal> {
    let (shared, body) = (call.shared.clone(), call.body.clone());
    let node = Node::of(&shared)?;
    if call.method != Method::POST {
        return Err(Refusal::malformed("JSON-RPC is sent with POST"));
    }
    let (is_batch, requests) = read(&body)?;
    if requests.iter().all(|request| matches!(request.kind, Ok(Kind::Read))) {
        let (status, response) = match node.pass(call, body).await {
            Ok(passed) => passed,
            Err(Failure::Unsent(refusal)) => return Err(refusal),
            Err(Failure::Broken(it)) => (it.status, it.rpc_error(&requests[0].id).to_string().into()),
        };
        call.answer.give_parts(status, json_headers(), whole(response));
        return Ok(());
    }

    // Each goes by itself and in order, so that each has its own step and its own room in the budget.
    let texts: Vec<&RawValue> = if is_batch {
        serde_json::from_slice(&body)
    } else {
        serde_json::from_slice(&body).map(|one| vec![one])
    }
    .map_err(Refusal::unreadable)?;
    let mut answers = shared.memory.hold(REPLY_BYTES_MAX);
    let (opening, closing) = if is_batch { ("[", "]") } else { ("", "") };
    for (at, (request, text)) in requests.into_iter().zip(texts).enumerate() {
        let answer = answer_one(call, &node, request, body.slice_ref(text.get().as_bytes())).await;
        keep(&mut answers, if at == 0 { opening } else { "," }.as_bytes())?;
        keep(&mut answers, &answer)?;
    }
    keep(&mut answers, closing.as_bytes())?;
    call.answer.give_parts(StatusCode::OK, json_headers(), whole(answers.into_bytes()));
    Ok(())
}

/// Gives whether the body is a batch, and its requests.
fn read(body: &[u8]) -> Result<(bool, Vec<Request>), Refusal> {
    let value = json::strict(body).map_err(Refusal::unreadable)?;
    if !(1..=BATCH_MAX).contains(&json::items(&value).len()) {
        return Err(Refusal::malformed(format!("A batch holds from 1 to {BATCH_MAX} requests")));
    }
    let request = |request: &Value| {
        let id = Some(&request["id"]).filter(|it| it.is_number() || it.is_string());
        Request { id: id.cloned().unwrap_or_default(), kind: kind(request) }
    };
    Ok((value.is_array(), json::items(&value).iter().map(request).collect()))
}

async fn answer_one(call: &mut Call, node: &Node<'_>, Request { id, kind }: Request, text: Bytes) -> Bytes {
    let kind = call.shared.budget.halt().map_or(kind, |halt| Err(halt.into()));
    let passed = match kind {
        Ok(Kind::Read) => node.pass(call, text).await,
        Ok(Kind::Send(transaction)) => node.send(call, text, transaction).await,
        Err(refusal) => Err(Failure::Unsent(refusal)),
    };
    let refusal = match passed {
        Ok((_, answer)) if serde_json::from_slice::<&RawValue>(&answer).is_ok() => return answer,
        Ok((status, _)) => broken(status.to_string()),
        Err(Failure::Broken(refusal)) => refusal,
        Err(Failure::Unsent(refusal)) => {
            call.shared.record_refusal(&node.shown(), &refusal);
            refusal
        }
    };
    refusal.rpc_error(&id).to_string().into()
}
