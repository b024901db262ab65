//! `ListTasks`: a signer's own jobs, and for anyone else the open and the public ones.

use std::cmp::Reverse;

use alloy::primitives::B256;
use holdback_api::JobView;
use holdback_jobs::Paging;
use serde::Deserialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::rpc::{Kind, Outcome};
use super::status::TaskState;
use super::task::{Reader, Task};

/// A2A wants a total, and an order by last change. The store has neither, so only the newest jobs are searched.
const SEARCHED_MAX: u32 = 500;
const PAGE_DEFAULT: usize = 50;
const PAGE_MAX: usize = 100;
/// Each task's work has to be opened.
const PAGE_WITH_ARTIFACTS_MAX: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listing {
    context_id: String,
    status: TaskState,
    page_size: Option<usize>,
    page_token: String,
    status_timestamp_after: Option<String>,
    include_artifacts: bool,
}

pub async fn list(reader: &Reader, listing: Listing) -> Outcome<Value> {
    let size = listing.page_size.unwrap_or(PAGE_DEFAULT);
    if !(1..=PAGE_MAX).contains(&size) {
        return Err(Kind::InvalidParams.because(format!("`pageSize` is from 1 to {PAGE_MAX}"), "Mend it"));
    }
    let size = if listing.include_artifacts { size.min(PAGE_WITH_ARTIFACTS_MAX) } else { size };
    let since = listing.status_timestamp_after.as_deref().map(seconds_of).transpose()?.unwrap_or(0);
    let after = Some(&*listing.page_token).filter(|token| !token.is_empty()).map(place_in).transpose()?;

    let views: &[JobView] =
        if reader.is_signed { &[JobView::Mine] } else { &[JobView::Open, JobView::Public] };
    let mut tasks = Vec::new();
    for view in views {
        let paging = Paging { after: None, limit: SEARCHED_MAX };
        let page = reader.app.desk.jobs(reader.account, *view, None, paging).await?;
        tasks.extend(page.items.into_iter().map(|job| reader.task_of(job)));
    }
    tasks.retain(|task| {
        [TaskState::Unspecified, task.status.state].contains(&listing.status)
            && (listing.context_id.is_empty() || listing.context_id.parse() == Ok(task.job_id))
            && place_of(task).0 >= since
    });
    tasks.sort_by_key(|task| Reverse(place_of(task)));
    tasks.dedup_by_key(|task| task.id);
    let total = tasks.len();
    tasks.retain(|task| after.is_none_or(|after| place_of(task) < after));
    let next = tasks.get(size).map(|_| place_of(&tasks[size - 1])).map(|(time, id)| format!("{time}-{id}"));

    let mut shown = Vec::new();
    for task in tasks.iter().take(size) {
        shown.push(if listing.include_artifacts { task.whole(reader).await? } else { task.brief(reader) });
    }
    Ok(
        json!({ "tasks": shown, "nextPageToken": next.unwrap_or_default(), "pageSize": size, "totalSize": total }),
    )
}

fn place_of(task: &Task) -> (u64, B256) {
    (task.time().unwrap_or(0), task.id)
}

fn place_in(token: &str) -> Outcome<(u64, B256)> {
    let place = token.split_once('-').and_then(|(time, id)| Some((time.parse().ok()?, id.parse().ok()?)));
    place.ok_or_else(|| {
        Kind::InvalidParams.because("`pageToken` is wrong", "Give the `nextPageToken` of a page")
    })
}

fn seconds_of(time: &str) -> Outcome<u64> {
    let since = OffsetDateTime::parse(time, &Rfc3339).ok();
    let wrong =
        || Kind::InvalidParams.because("`statusTimestampAfter` is wrong", "Write it as 2027-01-31T14:00:00Z");
    since.map(|since| u64::try_from(since.unix_timestamp()).unwrap_or(0)).ok_or_else(wrong)
}
