//! Money that belongs to no job: balances, caps, gasless transfers and the faucet.

use alloy::primitives::Address;
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use holdback_api::{Account, Allowance, Errand, schema};
use holdback_chain::{allowance, balances};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Id, Wait};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Peer, Query};
use crate::problem::Answer;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(get_account)).routes(routes!(get_allowance));
    routes.routes(routes!(run_errand)).routes(routes!(get_errand)).routes(routes!(faucet))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Holder {
    #[param(value_type = schema::Address)]
    address: Address,
}

/// Read an account's balances
#[utoipa::path(get, path = "/v1/accounts/{address}", tag = "accounts", params(Holder),
    responses((status = 200, description = "As the chain has them", body = Account))
)]
async fn get_account(State(app): Shared, Path(Holder { address }): Path<Holder>) -> Answer<Json<Account>> {
    Ok(Json(Account::new(
        address,
        balances(&app.desk.parts().chain, &app.desk.parts().deployed, address).await?,
    )))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct Grant {
    /// The owner.
    #[param(value_type = schema::Address)]
    address: Address,
    #[param(value_type = schema::Address)]
    delegate: Address,
}

/// Read a delegate's caps
#[utoipa::path(get, path = "/v1/accounts/{address}/delegates/{delegate}", tag = "accounts", params(Grant),
    responses((status = 200, description = "Zero for a key that was never granted any", body = Allowance))
)]
async fn get_allowance(State(app): Shared, Path(grant): Path<Grant>) -> Answer<Json<Allowance>> {
    app.desk.require_companions()?;
    let caps =
        allowance(&app.desk.parts().chain, app.desk.deployment(), grant.address, grant.delegate).await?;
    Ok(Json(caps.into()))
}

/// Move money without gas
#[utoipa::path(post, path = "/v1/errands", tag = "accounts", request_body = schema::NewErrand,
    responses((status = 202, description = "It is being sent", body = Errand))
)]
async fn run_errand(
    State(app): Shared,
    caller: Signer,
    Body(errand): Body<holdback_chain::Errand>,
) -> Answer<(StatusCode, Json<Errand>)> {
    Ok((StatusCode::ACCEPTED, Json(app.desk.run_errand(caller.account, caller.request, &errand).await?)))
}

/// Read an errand
///
/// It is kept for a week.
#[utoipa::path(get, path = "/v1/errands/{id}", tag = "accounts", params(Id, Wait),
    responses((status = 200, description = "The errand", body = Errand))
)]
async fn get_errand(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Errand>> {
    Ok(Json(wait.run(&app, |patience| app.desk.errand(caller.account, id, patience)).await??))
}

/// Get test money
///
/// Only in the faucet tier, within the limits in `/v1/node`. On the embedded chain it gives gas too.
#[utoipa::path(post, path = "/v1/faucet", tag = "accounts",
    responses((status = 202, description = "It is being sent", body = Errand))
)]
async fn faucet(
    State(app): Shared,
    caller: Signer,
    Extension(Peer(address)): Extension<Peer>,
) -> Answer<(StatusCode, Json<Errand>)> {
    let errand = app.desk.faucet(caller.account, caller.request, address).await?;
    if let Some(chain) = &app.embedded {
        chain.fund_gas(caller.account);
    }
    Ok((StatusCode::ACCEPTED, Json(errand)))
}
