//! Ordering, answering and collecting tickets.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use holdback_api::Page;
use holdback_api::tickets::{
    Answers, NewTickets, Results, ResultsWanted, SharedResults, Ticket, Tickets, WORKS_BYTES_MAX,
};
use holdback_protocol::spec::Spec;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Binary, Id, Part, Wait, download};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query, collect, json_of, receive};
use crate::problem::Answer;

/// Room for a smart account's signature on each ticket.
const ORDER_BYTES_MAX: u64 = 1 << 20;
/// The work is in hex.
const ANSWERS_BYTES_MAX: u64 = 2 * WORKS_BYTES_MAX as u64 + ORDER_BYTES_MAX;

pub fn all() -> Routes {
    let routes = Routes::new().routes(routes!(order_tickets, list_tickets)).routes(routes!(answer_tickets));
    let routes =
        routes.routes(routes!(get_results)).routes(routes!(get_ticket_base)).routes(routes!(get_ticket_spec));
    routes.routes(routes!(get_ticket_receipt)).routes(routes!(list_shared_results))
}

/// Order tickets
#[utoipa::path(post, path = "/v1/tickets", tag = "tickets", request_body = NewTickets,
    responses((status = 200, description = "Their money is set aside, or was before", body = Tickets))
)]
async fn order_tickets(State(app): Shared, caller: Signer, request: Request) -> Answer<Json<Tickets>> {
    let order = json_of(&collect(request, ORDER_BYTES_MAX).await?)?;
    Ok(Json(Tickets { tickets: app.desk.order_tickets(caller.account, order).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// Only those that wait for the caller's work, oldest first. `wait` then waits for there to be one.
    #[param(nullable = false)]
    waiting: Option<bool>,
}

/// List tickets
#[utoipa::path(get, path = "/v1/tickets", tag = "tickets", params(Filter, Part, Wait),
    responses((status = 200, description = "The caller's own, newest first", body = Page<Ticket>))
)]
async fn list_tickets(
    State(app): Shared,
    caller: Signer,
    Query(Filter { waiting }): Query<Filter>,
    Query(part): Query<Part>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Page<Ticket>>> {
    let (paging, is_waiting) = (part.checked()?, waiting.unwrap_or_default());
    let list = |patience| {
        app.desk.tickets(
            caller.account,
            is_waiting,
            paging.clone(),
            if is_waiting { patience } else { Default::default() },
        )
    };
    Ok(Json(wait.run(&app, list).await??))
}

/// Submit work for tickets, or decline them
#[utoipa::path(post, path = "/v1/tickets/answers", tag = "tickets", request_body = Answers,
    responses((status = 200, description = "As they stand now", body = Tickets))
)]
async fn answer_tickets(State(app): Shared, caller: Signer, request: Request) -> Answer<Json<Tickets>> {
    let (body, _room) = receive(&app, request, ANSWERS_BYTES_MAX).await?;
    let Answers { answers } = json_of(&body)?;
    Ok(Json(Tickets { tickets: app.desk.answer_tickets(caller.account, answers).await? }))
}

/// Read tickets, with the work that was paid for
///
/// It changes nothing. `wait` waits for all of them to end.
#[utoipa::path(post, path = "/v1/tickets/results", tag = "tickets", params(Wait), request_body = ResultsWanted,
    responses((status = 200, description = "As the caller may see them", body = Results))
)]
async fn get_results(
    State(app): Shared,
    caller: Signer,
    Query(wait): Query<Wait>,
    Body(wanted): Body<ResultsWanted>,
) -> Answer<Json<Results>> {
    let results =
        wait.run(&app, |patience| app.desk.ticket_results(caller.account, &wanted, patience)).await??;
    Ok(Json(Results { results }))
}

/// Get a ticket's base
#[utoipa::path(get, path = "/v1/tickets/{id}/base", tag = "tickets", params(Id),
    responses((status = 200, description = "The package, as for a job", body = Binary, content_type = "application/octet-stream"))
)]
async fn get_ticket_base(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Answer<Response> {
    download(app.desk.ticket_base(caller.account, id).await?)
}

/// Read a ticket's spec
#[utoipa::path(get, path = "/v1/tickets/{id}/spec", tag = "tickets", params(Id),
    responses((status = 200, description = "The task with everything pinned", body = Object))
)]
async fn get_ticket_spec(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<Spec>> {
    Ok(Json(app.desk.ticket_spec(caller.account, id).await?))
}

/// Get a ticket's receipt
#[utoipa::path(get, path = "/v1/tickets/{id}/receipt", tag = "tickets", params(Id),
    responses((status = 200, description = "A file for `holdback verify`", body = Object))
)]
async fn get_ticket_receipt(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Response> {
    let receipt = app.desk.ticket_receipt(caller.account, id).await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], receipt).into_response())
}

/// List work that can be bought again for a task
#[utoipa::path(get, path = "/v1/tasks/{id}/shared", tag = "tickets", params(Id),
    responses((status = 200, description = "What has passed on the same base", body = SharedResults))
)]
async fn list_shared_results(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
) -> Answer<Json<SharedResults>> {
    Ok(Json(SharedResults { results: app.desk.shared_results(caller.account, id).await? }))
}
