//! What a stock x402 or MPP client can buy. These routes take no signature, and an id is a secret.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use holdback_api::{JobOrder, NewJobOrder, NewSale, OrderState, Problem, Sale, SaleState, Work};
use holdback_jobs::OrderDraft;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Routes;
use super::parameters::{Id, Wait};
use crate::gate::{Path, Query, json_of, receive};
use crate::problem::{Answer, Refusal};
use crate::till::{Till, from_base64};
use crate::{App, Shared};

pub(super) const BODY_BYTES_MAX: u64 = 32 << 20;

pub fn all() -> Routes {
    let routes =
        Routes::new().routes(routes!(buy_verdict)).routes(routes!(get_sale)).routes(routes!(order_job));
    routes.routes(routes!(get_order)).routes(routes!(get_ordered_work)).routes(routes!(get_ordered_receipt))
}

/// Buy one grading
///
/// Pay by x402 or MPP. The payment is used only if there is a verdict. The same payment and body are one sale.
#[utoipa::path(post, path = "/v1/verdicts", tag = "payments", request_body = NewSale, responses(
    (status = 200, description = "It is sold", body = Sale),
    (status = 202, description = "It is under way: read it at `Location`", body = Sale),
    (status = 402, description = "What to pay", body = Problem, content_type = "application/problem+json"),
))]
async fn buy_verdict(State(app): Shared, request: Request) -> Answer<Response> {
    let (till, charge) = (Till::new(&app, &request, "One signed verdict"), app.desk.verdict_charge());
    let sold = async {
        let (body, _room) = receive(&app, request, BODY_BYTES_MAX).await?;
        let Some(payment) = till.payment(charge)? else { return Ok(None) };
        let NewSale { package, patch, patch_base64, evaluate } = json_of(&body)?;
        let patch = match (patch, patch_base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(text)) => decoded("patch_base64", &text)?,
            _ => return Err(invalid("Give either `patch` or `patch_base64`".into())),
        };
        Ok(Some(app.desk.sell(payment, decoded("package", &package)?, patch, evaluate).await?))
    };
    let id = match sold.await {
        Ok(Some(id)) => id,
        Err(refusal) if !refusal.is_about_payment() => return Err(refusal),
        unpaid => return Ok(till.demand(charge, unpaid.err(), Value::Null)),
    };
    let sale = Wait::PAID.run(&app, |patience| app.desk.sale(id, patience)).await??;
    let refusal = |status, code| {
        let (detail, hint) = sale.problems.first().map(|it| (&*it.message, &*it.mend)).unwrap_or_default();
        Refusal::new(status, code, format!("The node keeps no money for this. {detail}"), hint)
    };
    Ok(match (sale.state, sale.transaction) {
        (SaleState::Undecided, _) => return Err(refusal(StatusCode::UNPROCESSABLE_ENTITY, "undecided")),
        (SaleState::Unpaid, _) => {
            till.demand(charge, Some(refusal(StatusCode::PAYMENT_REQUIRED, "payment_refused")), Value::Null)
        }
        (SaleState::Sold, Some(transaction)) => {
            till.acknowledge(Json(&sale).into_response(), sale.payer, transaction)
        }
        _ => under_way(format!("/v1/verdicts/{id}"), json!(sale)),
    })
}

/// Read a sale
#[utoipa::path(get, path = "/v1/verdicts/{id}", tag = "payments", params(Id, Wait),
    responses((status = 200, description = "With the verdict, once it is paid for", body = Sale))
)]
async fn get_sale(
    State(app): Shared,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Sale>> {
    Ok(Json(wait.run(&app, |patience| app.desk.sale(id, patience)).await??))
}

/// Order a job, and fund it
///
/// Pay by x402 or MPP, or send the token to the `order.deposit_address` of the 402. The same body is one job, and is
/// never paid for twice.
#[utoipa::path(post, path = "/v1/orders", tag = "payments", request_body = NewJobOrder, responses(
    (status = 200, description = "It is funded", body = JobOrder),
    (status = 202, description = "It is being funded: read it at `Location`", body = JobOrder),
    (status = 402, description = "What to pay, and the `order`", body = Problem, content_type = "application/problem+json"),
))]
async fn order_job(State(app): Shared, request: Request) -> Answer<Response> {
    let till = Till::new(&app, &request, "This job");
    let draft = read_order(&app, request).await?;
    let id = Wait::PAID.run(&app, |patience| app.desk.place_order(&draft, patience)).await??;
    let charge = app.desk.job_order(id, Default::default()).await?.charge();
    let paid = async {
        let Some(payment) = till.payment(charge)? else { return Ok(None) };
        Answer::Ok(app.desk.pay_order(id, payment).await?)
    };
    let (payer, why) = match paid.await {
        Ok(payer) => (payer, None),
        Err(refusal) if refusal.is_about_payment() => (None, Some(refusal)),
        Err(refusal) => return Err(refusal),
    };
    let order = Wait::PAID.run(&app, |patience| app.desk.job_order(id, patience)).await??;
    let funding = order.job.as_ref().and_then(|job| Some(job.steps.first()?.transaction));
    Ok(match (order.state, payer.zip(funding)) {
        (OrderState::Unpaid, _) => {
            let setback = order.job.as_ref().and_then(|job| job.refusal.as_ref()).map(|reason| {
                let detail = format!("The chain refused the funding: {reason}");
                Refusal::new(
                    StatusCode::PAYMENT_REQUIRED,
                    "payment_refused",
                    detail,
                    "Mend that, and pay again",
                )
            });
            till.demand(charge, why.or(setback), json!({"order": order}))
        }
        (OrderState::Funding, _) => under_way(format!("/v1/orders/{id}"), json!(order)),
        (OrderState::Funded, Some((payer, funding))) => {
            till.acknowledge(Json(order).into_response(), payer, funding)
        }
        (OrderState::Funded, None) => Json(order).into_response(),
        (OrderState::Expired, _) => {
            let detail = "This order's deadline passed before it was paid for";
            return Err(Refusal::new(
                StatusCode::CONFLICT,
                "order_expired",
                detail,
                "Order it again with another `secret`",
            ));
        }
    })
}

/// Read an order
///
/// This also funds the job with what lies at its deposit address, or sends that back to the buyer.
#[utoipa::path(get, path = "/v1/orders/{id}", tag = "payments", params(Id, Wait),
    responses((status = 200, description = "With its job", body = JobOrder))
)]
async fn get_order(
    State(app): Shared,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<JobOrder>> {
    Ok(Json(wait.run(&app, |patience| app.desk.job_order(id, patience)).await??))
}

/// Collect an order's work
#[utoipa::path(get, path = "/v1/orders/{id}/work", tag = "payments", params(Id),
    responses((status = 200, description = "Once it is paid for", body = Work))
)]
async fn get_ordered_work(State(app): Shared, Path(Id { id }): Path<Id>) -> Answer<Json<Work>> {
    let _turn = app.deliveries.acquire().await;
    Ok(Json(app.desk.ordered_work(id).await?))
}

/// Get an order's newest receipt
#[utoipa::path(get, path = "/v1/orders/{id}/receipt", tag = "payments", params(Id),
    responses((status = 200, description = "A DSSE envelope", body = Object))
)]
async fn get_ordered_receipt(State(app): Shared, Path(Id { id }): Path<Id>) -> Answer<Response> {
    Ok(([(header::CONTENT_TYPE, "application/json")], app.desk.ordered_receipt(id).await?).into_response())
}

/// The package leaves memory here, before the wait for its pinning.
async fn read_order(app: &App, request: Request) -> Answer<OrderDraft> {
    let (body, _room) = receive(app, request, BODY_BYTES_MAX).await?;
    let order: NewJobOrder = json_of(&body)?;
    let package = decoded("package", &order.package)?;
    Ok(app.desk.draft_order(order, &package).await?)
}

fn under_way(location: String, body: Value) -> Response {
    (StatusCode::ACCEPTED, [(header::LOCATION, location)], Json(body)).into_response()
}

fn decoded(field: &str, text: &str) -> Answer<Vec<u8>> {
    from_base64(text).ok_or_else(|| invalid(format!("`{field}` is not base64")))
}

fn invalid(detail: String) -> Refusal {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, "request_invalid", detail, "Mend it; nothing was charged")
}
