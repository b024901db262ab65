//! Asks for a payment in x402 and MPP at once, reads one in either, and acknowledges it in the same.

#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod mpp;
mod x402;

use alloy::primitives::{Address, B256, Bytes};
use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use holdback_api::Charge;
use holdback_api::x402::Authorization;
use holdback_jobs::Payment;
use holdback_protocol::escrow::Deployment;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::App;
use crate::gate::forwarded;
use crate::problem::{Answer, Refusal};

const HOST_BYTES_MAX: usize = 260;

/// All that a till asks of its node.
trait Seller: Sync {
    fn deployment(&self) -> &Deployment;
    fn challenge_key(&self) -> [u8; 32];
    /// By the chain's clock.
    fn now(&self) -> u64;
}

impl Seller for App {
    fn deployment(&self) -> &Deployment {
        self.desk.deployment()
    }

    fn challenge_key(&self) -> [u8; 32] {
        self.desk.parts().keys.secret("challenges")
    }

    fn now(&self) -> u64 {
        self.desk.parts().clock.now()
    }
}

/// One request's dealings with money.
pub struct Till<'a> {
    seller: &'a dyn Seller,
    headers: HeaderMap,
    host: String,
    url: String,
    description: &'static str,
}

#[derive(Clone, Copy)]
enum Protocol {
    X402(x402::Version),
    Mpp,
}

impl<'a> Till<'a> {
    pub fn new(app: &'a App, request: &Request, description: &'static str) -> Self {
        Self::of(app, app.limits.rates.behind_proxy, request, description)
    }

    fn of(seller: &'a dyn Seller, behind_proxy: bool, request: &Request, description: &'static str) -> Self {
        let host = request.headers().get("host").and_then(|value| value.to_str().ok());
        // It is quoted in a header.
        let is_plain = |host: &&str| {
            (1..=HOST_BYTES_MAX).contains(&host.len())
                && host.bytes().all(|c| c.is_ascii_alphanumeric() || b".-_:[]".contains(&c))
        };
        let host = host.filter(is_plain).unwrap_or("holdback").to_owned();
        let is_secure = behind_proxy && forwarded(request.headers(), "x-forwarded-proto") == Some("https");
        let url = format!("http{}://{host}{}", if is_secure { "s" } else { "" }, request.uri().path());
        Self { seller, headers: request.headers().clone(), host, url, description }
    }

    /// None if the request brings none. That it is for enough, and signed, is the desk's to say.
    pub fn payment(&self, charge: Charge) -> Answer<Option<Payment>> {
        let read = |(protocol, header)| match protocol {
            Protocol::X402(version) => self.read_x402(version, header, charge),
            Protocol::Mpp => self.read_mpp(header, charge),
        };
        self.offered().map(read).transpose()
    }

    /// A 402 that each kind of client can answer. `more` goes into its body.
    pub fn demand(&self, charge: Charge, why: Option<Refusal>, more: Value) -> Response {
        let why = why.unwrap_or_else(|| {
            let (detail, hint) =
                (format!("{} costs {}", self.description, charge.amount), "Pay by x402 or MPP");
            Refusal::new(StatusCode::PAYMENT_REQUIRED, "payment_required", detail, hint)
        });
        let mut problem = why.problem();
        problem.kind = mpp::problem_type(&problem.code);
        let has_x402 = self.deployment().takes_authorizations();
        let parts = [json!(problem), json!(has_x402.then(|| self.x402_body(charge, &problem.detail))), more];
        let body: serde_json::Map<_, _> = parts
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let headers = [
            ("payment-required", self.x402_challenge(charge, &problem.detail)),
            ("www-authenticate", self.mpp_challenge(charge)),
            ("content-type", "application/problem+json".into()),
        ];
        with_headers(
            (StatusCode::PAYMENT_REQUIRED, Json(body)).into_response(),
            headers.into_iter().skip(usize::from(!has_x402)),
        )
    }

    /// Says that `transaction` holds the payment, if the request brought one.
    pub fn acknowledge(&self, response: Response, payer: Address, transaction: B256) -> Response {
        let header = self.offered().map(|(protocol, _)| match protocol {
            Protocol::X402(version) => self.x402_receipt(version, payer, transaction),
            Protocol::Mpp => self.mpp_receipt(transaction),
        });
        with_headers(response, header)
    }

    fn offered(&self) -> Option<(Protocol, &str)> {
        let text = |name: &str| self.headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let x402 =
            x402::Version::ALL.into_iter().find_map(|it| Some((Protocol::X402(it), text(it.header())?)));
        x402.filter(|_| self.deployment().takes_authorizations()).or_else(|| {
            let (scheme, credential) = text("authorization")?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("payment").then_some((Protocol::Mpp, credential))
        })
    }

    fn deployment(&self) -> &Deployment {
        self.seller.deployment()
    }
}

fn authorized(fields: Authorization, signature: Bytes, charge: Charge) -> Answer<Payment> {
    if fields.to != charge.to {
        return Err(refused(
            "payment_refused",
            format!("The payment is to {}, not to {}", fields.to, charge.to),
        ));
    }
    Ok(Payment::Authorization(fields.signed(signature)))
}

fn with_headers(
    mut response: Response,
    headers: impl IntoIterator<Item = (&'static str, String)>,
) -> Response {
    for (name, value) in headers {
        if let Ok(value) = HeaderValue::try_from(value) {
            response.headers_mut().insert(HeaderName::from_static(name), value);
        }
    }
    response
}

/// Either alphabet, padded or not, and broken into lines or not.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = |c: u8| match c {
        b'-' => b'+',
        b'_' => b'/',
        c => c,
    };
    let digits = text.trim_end().trim_end_matches('=').bytes().filter(|c| !c.is_ascii_whitespace());
    BASE64_STANDARD_NO_PAD.decode(digits.map(standard).collect::<Vec<u8>>()).ok()
}

fn unpack<T: DeserializeOwned>(header: &str) -> Answer<T> {
    let json = from_base64(header)
        .ok_or_else(|| refused("payment_malformed", "The payment is not base64".into()))?;
    serde_json::from_slice(&json)
        .map_err(|error| refused("payment_malformed", format!("The payment cannot be read: {error}")))
}

fn refused(code: &'static str, detail: String) -> Refusal {
    Refusal::new(StatusCode::PAYMENT_REQUIRED, code, detail, "Sign the payment that this answer asks for")
}
