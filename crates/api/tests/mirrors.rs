//! `schema` describes other crates' types by hand. These tests fail when a description and its type drift apart.

use std::collections::{BTreeMap, BTreeSet};

use holdback_api::schema;
use holdback_chain as chain;
use holdback_protocol::{escrow, evidence, pricing, receipt, ticket, tier, verdict};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::PartialSchema;

/// Variants that the API never gives.
const UNUSED: [(&str, &str); 1] = [("Mode", "escrow")];

struct Mirror {
    schema: Value,
    /// Reads JSON as the real type, and writes it again.
    round_trip: fn(&Value) -> serde_json::Result<Value>,
}

type Mirrors = BTreeMap<&'static str, Mirror>;

fn round_trip<T: Serialize + DeserializeOwned>(json: &Value) -> serde_json::Result<Value> {
    serde_json::to_value(serde_json::from_str::<T>(&json.to_string())?)
}

fn mirrors() -> Mirrors {
    macro_rules! mirrors {
        ($($name:ident: $real:ty,)+) => {
            Mirrors::from([$((
                stringify!($name),
                Mirror { schema: json!(schema::$name::schema()), round_trip: round_trip::<$real> },
            )),+])
        };
    }
    mirrors! {
        Acceptance: escrow::Acceptance,
        Acknowledgement: escrow::Acknowledgement,
        Awards: escrow::Awards,
        ChannelTerms: ticket::Channel,
        Consent: receipt::Consent,
        Counts: verdict::Counts,
        Deployment: escrow::Deployment,
        Isolation: evidence::Isolation,
        Lock: chain::Lock,
        Member: escrow::Member,
        Mode: pricing::Mode,
        Motion: chain::Motion,
        NewErrand: chain::Errand,
        Panel: escrow::Panel,
        Party: escrow::Party,
        PaymentSource: ticket::Source,
        Payouts: escrow::Payouts,
        Pot: chain::Pot,
        Rating: escrow::Rating,
        Rules: chain::Rules,
        Signature: receipt::Signature,
        SignedAcceptance: receipt::Signed<escrow::Acceptance>,
        SignedAcknowledgement: receipt::Signed<escrow::Acknowledgement>,
        SignedBill: ticket::SignedBill,
        SignedRating: receipt::Signed<escrow::Rating>,
        SignedVoucher: ticket::SignedVoucher,
        Source: chain::Source,
        Stage: escrow::Stage,
        State: escrow::State,
        Subject: escrow::Subject,
        Tariff: pricing::Tariff,
        Terms: escrow::Terms,
        TicketPayment: ticket::Payment,
        TicketTerms: ticket::Ticket,
        Tier: tier::Tier,
        TopUp: ticket::TopUp,
        Transfer: escrow::Transfer,
    }
}

fn hex(bytes: usize) -> Value {
    format!("0x{}", "11".repeat(bytes)).into()
}

/// A value, or each one of a list.
fn each(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_else(|| vec![value.clone()])
}

/// Values that fit a schema. Between them they have every variant, and every field with and without a value.
fn samples(schema: &Value, mirrors: &Mirrors) -> Vec<Value> {
    if let Some(path) = schema["$ref"].as_str() {
        return match path.rsplit('/').next().unwrap() {
            "Address" => vec![hex(20)],
            "Hash" | "Key" => vec![hex(32)],
            // A lock's `job` has this length, and no other field has a fixed one.
            "Hex" => vec![hex(19)],
            "Quantity" => vec![hex(1)],
            "Amount" => vec![u128::MAX.to_string().into()],
            name => samples(&mirrors[name].schema, mirrors),
        };
    } else if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().flat_map(|choice| samples(choice, mirrors)).collect();
    } else if let Some(names) = schema["enum"].as_array() {
        return names.clone();
    }
    let of_type = |kind: Value| match kind.as_str().unwrap() {
        "null" => vec![Value::Null],
        "boolean" => vec![json!(true)],
        "integer" => vec![schema.get("maximum").cloned().unwrap_or(json!(1))],
        "string" => vec![json!("text")],
        // The one tuple, which is the `proposed` of `Rules`.
        "array" if schema["items"] == json!({}) => vec![json!([hex(20), 1])],
        "array" => vec![samples(&schema["items"], mirrors).into()],
        _ => objects(schema, mirrors),
    };
    each(&schema["type"]).into_iter().flat_map(of_type).collect()
}

/// One field is varied at a time.
fn objects(schema: &Value, mirrors: &Mirrors) -> Vec<Value> {
    let fields = schema["properties"].as_object().unwrap();
    let fields: Vec<_> = fields.iter().map(|(name, field)| (name, samples(field, mirrors))).collect();
    let usual: Value = fields.iter().map(|(name, values)| (name.as_str(), values[0].clone())).collect();
    let mut objects = Vec::new();
    for (name, values) in fields {
        for value in values {
            let mut object = usual.clone();
            object[name] = value;
            objects.push(object);
        }
    }
    objects
}

#[test]
fn whatever_fits_a_description_is_read_and_written_back_unchanged() {
    let mirrors = mirrors();
    for (name, mirror) in &mirrors {
        let samples = samples(&mirror.schema, &mirrors);
        assert!(!samples.is_empty(), "{name}");
        for sample in &samples {
            let written = (mirror.round_trip)(sample).map_err(|error| error.to_string());
            assert_eq!(written.as_ref(), Ok(sample), "{name}");
            for field in sample.as_object().into_iter().flat_map(|fields| fields.keys()) {
                let mut emptied = sample.clone();
                emptied[field] = Value::Null;
                let may_be_null = samples.iter().any(|other| other.get(field) == Some(&Value::Null));
                assert!(may_be_null || (mirror.round_trip)(&emptied).is_err(), "{name}.{field} can be null");
            }
        }
    }
}

#[test]
fn a_description_has_every_variant() {
    let mirrors = mirrors();
    for (name, mirror) in mirrors.iter().filter(|(_, mirror)| mirror.schema["type"] != "object") {
        let samples = samples(&mirror.schema, &mirrors);
        let variant = |sample: &Value| match sample.get("kind").unwrap_or(sample) {
            Value::Object(fields) => fields.keys().next().unwrap().clone(),
            name => name.as_str().unwrap().to_owned(),
        };
        let unused = UNUSED.iter().filter(|(of, _)| of == name).map(|(_, variant)| (*variant).to_owned());
        let described: BTreeSet<String> = samples.iter().map(variant).chain(unused).collect();

        // serde's refusal of an unknown variant lists the known ones, each in backticks.
        let unknown = if samples[0].get("kind").is_some() { json!({"kind": "?"}) } else { json!("?") };
        let refusal = (mirror.round_trip)(&unknown).unwrap_err().to_string();
        let real: BTreeSet<String> = refusal.split('`').skip(3).step_by(2).map(Into::into).collect();
        assert_eq!(described, real, "{name}: {refusal}");
    }
}

#[test]
fn every_description_is_tested() {
    let sources = [
        include_str!("../src/schema.rs"),
        include_str!("../src/schema/disputes.rs"),
        include_str!("../src/schema/tickets.rs"),
    ];
    let declared = sources.into_iter().flat_map(str::lines).filter_map(|line| {
        line.strip_prefix("pub struct ").or(line.strip_prefix("pub enum "))?.split(' ').next()
    });
    assert_eq!(declared.collect::<BTreeSet<_>>(), mirrors().into_keys().collect::<BTreeSet<_>>());
}
