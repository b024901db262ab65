//! What the OpenAPI document says of all routes alike: signatures, idempotency keys and problems.

use holdback_api::schema;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

const SIGNING: &str = "`Holdback account=ADDRESS, body=SHA256, nonce=BYTES32, expires=UNIX_TIME, signature=HEX`, each in \
0x-hex but the time. The signature is EIP-712, by key or ERC-1271, on `Request(address node,address account,string method,\
string target,bytes32 body,string idempotencyKey,bytes32 nonce,uint64 expires)`. `node` is the verifier, and `target` the \
path and query. The domain is `Holdback`, version `1`, the chain's id, the escrow, and as salt the Keccak-256 of \
`abi.encode(token, treasury, judges, reserve)`; all are in `/v1/node`. A nonce is accepted once, and `expires` may be at \
most 600 s ahead.";

/// The protocol's types, which are signed and so have no room for another field.
const CLOSED: [&str; 17] = [
    "TicketTerms",
    "TicketPayment",
    "ChannelTerms",
    "SignedVoucher",
    "TopUp",
    "Transfer",
    "Rating",
    "SignedRating",
    "Terms",
    "Acceptance",
    "SignedAcceptance",
    "Signature",
    "Consent",
    "NewErrand",
    "Motion",
    "Panel",
    "Member",
];

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Holdback", description = "Pay an AI agent only for work that checks out."),
    components(schemas(
        holdback_api::Problem,
        holdback_api::Event,
        schema::Hash,
        schema::Address,
        schema::State
    ))
)]
struct Base;

pub fn document(signed: OpenApi, open: OpenApi) -> String {
    let signed_paths: Vec<String> = signed.paths.paths.keys().cloned().collect();
    let mut document = json!(<Base as utoipa::OpenApi>::openapi().merge_from(signed).merge_from(open));
    document["components"]["securitySchemes"] = json!({"signature": {"type": "apiKey", "in": "header", "name": "Authorization", "description": SIGNING}});
    CLOSED.iter().for_each(|name| close(&mut document["components"]["schemas"][name]));
    let content = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let problem = |description: &str| json!({"description": description, "content": content});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            operation["responses"]["4XX"] = problem("Refused, and nothing has changed");
            operation["responses"]["5XX"] = problem("It may have been done. Sending it again is safe");
            if signed_paths.contains(path) {
                operation["security"] = json!([{"signature": []}]);
                if method == "post" {
                    add_idempotency_key(operation);
                }
            }
        }
    }
    document.to_string()
}

fn close(schema: &mut Value) {
    if schema.get("properties").is_some() {
        schema["additionalProperties"] = false.into();
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(close),
        Value::Array(choices) => choices.iter_mut().for_each(close),
        _ => {}
    }
}

fn add_idempotency_key(operation: &mut Value) {
    let key = json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "For a day, the same request with this key gets the first answer, and another is refused",
        "schema": {"type": "string", "pattern": "^[!-~]{1,200}$"},
    });
    match operation["parameters"].as_array_mut() {
        Some(parameters) => parameters.push(key),
        None => operation["parameters"] = json!([key]),
    }
}
