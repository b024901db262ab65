//! x402's and MPP's headers. An input is a header's value, and the JSON inside one.

use alloy_primitives::{Address, B256, keccak256};
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use holdback_api::Charge;
use holdback_api::x402::for_facilitator;
use holdback_jobs::Payment;
use holdback_node::fuzzing::Stall;
use holdback_protocol::escrow::{Deployment, Transfer};
use holdback_protocol::money::Amount;
use serde_json::{Value, json};

use crate::{Target, parties};

pub const TARGET: Target = Target {
    name: "payment",
    run,
    seeds,
    words: "exact|eip155:1|authorization|transaction|tempo|evm|9999-01-01T00:00:00Z|0x|0|-1|1e3|==|\
        340282366920938463463374607431768211456|0x0000000000000000000000000000000000000000",
};

const CHARGE: Charge = Charge { to: Address::repeat_byte(0x5e), amount: Amount::from_units(50_000) };
/// Each header that can hold a payment, and what comes before that.
const HEADERS: [(&str, &str); 3] =
    [("payment-signature", ""), ("x-payment", ""), ("authorization", "Payment ")];

/// With EIP-3009 and without.
fn stalls() -> [Stall; 2] {
    let tempo = Deployment { token_version: String::new(), ..parties::deployment() };
    [parties::deployment(), tempo].map(|deployment| Stall {
        deployment,
        challenge_key: [1; 32],
        now: 1_800_000_000,
    })
}

/// None if HTTP cannot carry the value.
fn request(header: &str, value: &[u8]) -> Option<Request> {
    Request::builder().header(header, value).body(Body::empty()).ok()
}

/// The fields of MPP's challenge.
fn challenge(answer: &Response) -> Value {
    let fields = answer.headers()["www-authenticate"].to_str().unwrap().strip_prefix("Payment ").unwrap();
    let fields = fields.split(", ").map(|field| field.split_once('=').unwrap());
    let challenge: Value = fields.map(|(name, value)| (name, value.trim_matches('"'))).collect();
    assert_eq!(challenge.as_object().unwrap().len(), 6);
    challenge
}

fn x402(stall: &Stall, transfer: &Transfer) -> Value {
    for_facilitator(&stall.deployment, transfer, CHARGE.to)["paymentPayload"].take()
}

fn seeds() -> Vec<Vec<u8>> {
    let [evm, tempo] = stalls();
    let asked = |stall: &Stall| challenge(&stall.take(&Request::default(), CHARGE).unwrap_err());
    let transfer = Transfer { value: CHARGE.amount, nonce: B256::repeat_byte(1), ..Transfer::default() };
    let (second, challenge) = (x402(&evm, &transfer), asked(&evm));
    let first =
        json!({"scheme": "exact", "network": second["accepted"]["network"], "payload": second["payload"]});
    let mut payload = second["payload"]["authorization"].clone();
    payload["nonce"] = json!(keccak256(json!([challenge["id"], challenge["realm"]]).to_string()));
    (payload["type"], payload["signature"]) = (json!("authorization"), json!("0x01"));
    let charge = json!({"challenge": challenge, "payload": payload});
    let sent = json!({"challenge": asked(&tempo), "payload": {"type": "transaction", "signature": "0x76"}});
    let mut seeds = Vec::new();
    for (stall, (header, start), json) in [
        (&evm, HEADERS[0], second),
        (&evm, HEADERS[1], first),
        (&evm, HEADERS[2], charge),
        (&tempo, HEADERS[2], sent),
    ] {
        let value = format!("{start}{}", BASE64_STANDARD.encode(json.to_string()));
        assert!(stall.take(&request(header, value.as_bytes()).unwrap(), CHARGE).is_ok(), "{json}");
        seeds.extend([json.to_string().into_bytes(), value.into_bytes()]);
    }
    seeds
}

fn run(input: &[u8]) {
    let [evm, tempo] = stalls();
    for header in ["host", HEADERS[input.len() % 3].0] {
        request(header, input).into_iter().for_each(|request| drop(take(&evm, &request)));
    }
    for (stall, (header, start)) in HEADERS.map(|it| (&evm, it)).into_iter().chain([(&tempo, HEADERS[2])]) {
        let [standard, url_safe] = [BASE64_STANDARD.encode(input), BASE64_URL_SAFE_NO_PAD.encode(input)]
            .map(|text| request(header, format!("{start}{text}").as_bytes()).unwrap());
        let Some(payment) = take(stall, &standard) else { continue };
        assert_eq!(format!("{:?}", take(stall, &url_safe)), format!("{:?}", Some(payment)));
        if header == "authorization" {
            let deployment = || stall.deployment.clone();
            let later = Stall { deployment: deployment(), now: stall.now + Charge::SECONDS + 1, ..*stall };
            let stranger = Stall { deployment: deployment(), challenge_key: [2; 32], ..*stall };
            assert!(take(&later, &standard).is_none(), "an expired challenge was taken");
            assert!(take(&stranger, &standard).is_none(), "another node's challenge was taken");
        }
    }
}

fn take(stall: &Stall, request: &Request) -> Option<Payment> {
    let payment = stall.take(request, CHARGE).inspect_err(|answer| {
        assert_eq!(answer.status().as_u16(), 402);
        assert_eq!(
            answer.headers().contains_key("payment-required"),
            stall.deployment.takes_authorizations()
        );
        assert_eq!(challenge(answer)["intent"], "charge");
    });
    if let Ok(Payment::Authorization(transfer)) = &payment {
        assert!(stall.take(request, Charge { to: Address::ZERO, ..CHARGE }).is_err(), "it pays two");
        let passed_on = BASE64_STANDARD.encode(x402(stall, transfer).to_string());
        let again = stall.take(&self::request(HEADERS[0].0, passed_on.as_bytes()).unwrap(), CHARGE);
        assert!(
            matches!(again, Ok(Payment::Authorization(it)) if it == *transfer),
            "a facilitator gets another"
        );
    }
    payment.ok()
}
