//! Posting, finding and moving jobs.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use holdback_api::{Authority, Job, JobView, Page, Posting, schema};
use holdback_jobs::{Decision, DeskError};
use holdback_protocol::escrow::{self, Acceptance};
use holdback_protocol::receipt::Signed;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::parameters::{Id, Part, Wait};
use super::{Routes, Signer};
use crate::Shared;
use crate::gate::{Body, Path, Query};
use crate::problem::Answer;

type Taken = Answer<(StatusCode, Json<Job>)>;

pub fn all() -> Routes {
    let routes =
        Routes::new().routes(routes!(post_job, list_jobs)).routes(routes!(get_job)).routes(routes!(accept));
    routes.routes(routes!(cancel)).routes(routes!(abandon)).routes(routes!(approve)).routes(routes!(refund))
}

fn taken(job: Result<Job, DeskError>) -> Taken {
    Ok((StatusCode::ACCEPTED, Json(job?)))
}

/// Post a job
///
/// The node sends the funding and pays its gas. The same terms are the same job, however often they are posted.
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", request_body = Posting,
    responses((status = 202, description = "It is being funded, or was before", body = Job))
)]
async fn post_job(State(app): Shared, caller: Signer, Body(posting): Body<Posting>) -> Taken {
    taken(app.desk.post(caller.account, posting).await)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// By default the caller's own. `open` gives funded jobs that anyone may take, `public` those that anyone may
    /// read, and `arbiter` the cases of panels that the caller sits on.
    #[param(inline, nullable = false)]
    view: Option<JobView>,
    #[param(value_type = Option<schema::State>, nullable = false)]
    state: Option<escrow::State>,
}

/// List jobs
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", params(Filter, Part),
    responses((status = 200, description = "Newest first", body = Page<Job>))
)]
async fn list_jobs(
    State(app): Shared,
    caller: Signer,
    Query(filter): Query<Filter>,
    Query(part): Query<Part>,
) -> Answer<Json<Page<Job>>> {
    let view = filter.view.unwrap_or_default();
    Ok(Json(app.desk.jobs(caller.account, view, filter.state, part.checked()?).await?))
}

/// Read a job
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", params(Id, Wait),
    responses((status = 200, description = "As the caller may see it", body = Job))
)]
async fn get_job(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Query(wait): Query<Wait>,
) -> Answer<Json<Job>> {
    Ok(Json(wait.run(&app, |patience| app.desk.job(caller.account, id, patience)).await??))
}

/// Take a job
#[utoipa::path(post, path = "/v1/jobs/{id}/acceptance", tag = "jobs", params(Id), request_body = schema::SignedAcceptance,
    responses((status = 202, description = "It is being sent, or was before", body = Job))
)]
async fn accept(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(acceptance): Body<Signed<Acceptance>>,
) -> Taken {
    taken(app.desk.accept(caller.account, id, acceptance).await)
}

/// Cancel a job that nobody holds
///
/// The buyer signs `Cancellation(bytes32 jobId,uint32 round)`.
#[utoipa::path(post, path = "/v1/jobs/{id}/cancellation", tag = "jobs", params(Id), request_body = Authority,
    responses((status = 202, description = "It is being sent, or was before", body = Job))
)]
async fn cancel(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(by): Body<Authority>,
) -> Taken {
    taken(app.desk.decide(caller.account, id, Decision::Cancel, by.signature).await)
}

/// Give a job up
///
/// The provider signs `Abandonment(bytes32 jobId,uint32 round)`. An open job reopens, and any other is refunded.
#[utoipa::path(post, path = "/v1/jobs/{id}/abandonment", tag = "jobs", params(Id), request_body = Authority,
    responses((status = 202, description = "It is being sent, or was before", body = Job))
)]
async fn abandon(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(by): Body<Authority>,
) -> Taken {
    taken(app.desk.decide(caller.account, id, Decision::Abandon, by.signature).await)
}

/// Pay without a verdict
///
/// The buyer signs `Approval(bytes32 jobId,address provider,uint32 round)`, and gets the newest submission.
#[utoipa::path(post, path = "/v1/jobs/{id}/approval", tag = "jobs", params(Id), request_body = Authority,
    responses((status = 202, description = "It is being sent, or was before", body = Job))
)]
async fn approve(
    State(app): Shared,
    caller: Signer,
    Path(Id { id }): Path<Id>,
    Body(by): Body<Authority>,
) -> Taken {
    taken(app.desk.decide(caller.account, id, Decision::Approve, by.signature).await)
}

/// Close a job whose time is over
///
/// The node does this by itself too.
#[utoipa::path(post, path = "/v1/jobs/{id}/refund", tag = "jobs", params(Id),
    responses((status = 202, description = "It is being closed, or has ended", body = Job))
)]
async fn refund(State(app): Shared, caller: Signer, Path(Id { id }): Path<Id>) -> Taken {
    taken(app.desk.close(caller.account, id).await)
}
