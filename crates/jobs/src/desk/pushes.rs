//! Lets a push to a git branch submit work, under a mandate that the provider signed before.

use alloy::primitives::{Address, B256};
use aws_lc_rs::hmac;
use holdback_api::{LinkRequest, Submitted};
use holdback_protocol::escrow::{Mandate, State};
use holdback_protocol::receipt::Signature;
use serde::Deserialize;

use super::Desk;
use super::claims::require_run;
use super::submitting::open_for_work;
use crate::clock::system_time;
use crate::denial::{DenialKind, DeskError, Result, wrong_state};
use crate::file::{Ended, Entry, JobFile, Link, Origin, Push};

const BRANCH_CHARACTERS_MAX: usize = 250;

/// What became of a webhook's delivery.
pub enum Pushed {
    Submitted(Box<Submitted>),
    /// Why it is none of this job's business.
    Ignored(&'static str),
}

/// The part of GitHub's push payload that matters here. The repository is the link's, whatever the payload says.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    #[serde(rename = "ref")]
    reference: String,
    before: String,
    after: String,
    deleted: bool,
    repository: Repository,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Repository {
    /// A number in a push, and text in other events.
    pushed_at: serde_json::Value,
}

impl Desk {
    /// Returns the webhook's secret. A new link takes the place of the old one.
    pub async fn link(&self, caller: Address, id: B256, request: LinkRequest) -> Result<String> {
        let file = self.file_for(caller, id).await?;
        let LinkRequest { repository, branch, signature } = request;
        let url = self.parts.policy.outbound.admit(&repository)?;
        let is_word = |text: &str| !text.is_empty() && !text.contains(|c: char| c.is_control() || c == ' ');
        if url.fragment().or(url.query()).is_some()
            || !is_word(&repository)
            || !is_word(&branch)
            || branch.chars().count() > BRANCH_CHARACTERS_MAX
            || branch.starts_with("refs/heads/")
        {
            let detail = "The URL has a space, query or fragment, or the branch's name is malformed";
            return Err(DenialKind::Invalid.because(
                "link_invalid",
                detail,
                "Give the clone URL and a name like `main`",
            ));
        }
        let Entry { provider, payee, round, .. } =
            open_for_work(&file, &file.standing(), caller, Origin::Signed(Signature::Sent), self.now())?;
        require_run(&file, None)?;
        let mut link = Link { provider, round, repository, branch, mandate: Signature::Sent };
        let mandate = Mandate { jobId: id, provider, payee, round, source: link.source() };
        link.mandate =
            self.signed_by(caller, self.deployment().signing_hash(&mandate), signature, "mandate").await?;
        self.parts.policy.outbound.resolve(url.host_str().unwrap_or_default(), 0).await?;
        let set = |file: &mut JobFile| {
            if file.standing().round != round {
                return Err(wrong_state(State::Accepted, "it was reopened meanwhile"));
            }
            file.link = Some(link.clone());
            Ok(())
        };
        self.change("link", file, set).await?;
        Ok(self.push_secret(id, &link))
    }

    /// Refuses a delivery for a job with no link before it takes up the disk.
    pub async fn expects_pushes(&self, id: B256) -> Result<()> {
        self.file(id).await?.and_then(|file| file.link).map(drop).ok_or_else(unsigned)
    }

    /// Takes a delivery of GitHub's webhook. `signature` is its `X-Hub-Signature-256`.
    pub async fn push(&self, id: B256, signature: &str, body: &[u8]) -> Result<Pushed> {
        let now = self.now();
        let tag = signature
            .strip_prefix("sha256=")
            .and_then(|tag| alloy::hex::decode(tag).ok())
            .unwrap_or_default();
        let is_signed = |link: &Link| {
            let key = hmac::Key::new(hmac::HMAC_SHA256, self.push_secret(id, link).as_bytes());
            hmac::verify(&key, body, &tag).is_ok()
        };
        let linked = self.file(id).await?.and_then(|file| Some((file.link.clone().filter(is_signed)?, file)));
        let (link, file) = linked.ok_or_else(unsigned)?;

        let payload = read_payload(body)?;
        if payload.reference.strip_prefix("refs/heads/") != Some(&link.branch) || payload.after.is_empty() {
            return Ok(Pushed::Ignored("it is no push to the linked branch"));
        } else if payload.deleted || payload.after.bytes().all(|c| c == b'0') {
            return Ok(Pushed::Ignored("it deletes the branch"));
        } else if !is_commit(&payload.after) {
            return Err(DenialKind::Invalid.because(
                "push_invalid",
                "`after` is no commit id",
                "Send GitHub's payload",
            ));
        }
        let pushed_at = payload.repository.pushed_at.as_u64().unwrap_or(0);
        let before = Some(payload.before).filter(|before| is_commit(before)).unwrap_or_default();
        let push = Push { link, commit: payload.after, pushed_at, before };
        let (file, index) = self.change("push", file, |file| take_push(file, &push, now)).await?;
        Ok(match index {
            Some(index) => Pushed::Submitted(Box::new(file.submitted(index, &file.standing()))),
            None => Pushed::Ignored("a newer push has arrived already"),
        })
    }

    fn push_secret(&self, id: B256, link: &Link) -> String {
        let purpose = format!("push/{id}/{}/{}/{}", link.provider, link.round, link.source());
        alloy::hex::encode(self.parts.keys.secret(&purpose))
    }
}

fn unsigned() -> DeskError {
    let detail = "No job here has a link whose secret signed this delivery";
    let hint = "Check the webhook's URL and secret against what `holdback job link` printed";
    DenialKind::Forbidden.because("signature_invalid", detail, hint)
}

fn is_commit(id: &str) -> bool {
    [40, 64].contains(&id.len()) && id.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
}

/// Times are whole seconds. Within one, a push that starts where the other ends is the later.
fn is_older(push: &Push, newest: &Push) -> bool {
    let leads_to_it = push.commit == newest.before && push.before != newest.commit;
    push.pushed_at < newest.pushed_at || (push.pushed_at == newest.pushed_at && leads_to_it)
}

/// GitHub sends JSON, or by default a form whose `payload` is that JSON.
fn read_payload(body: &[u8]) -> Result<Payload> {
    let form = body.starts_with(b"payload=").then(|| url::form_urlencoded::parse(body).next()).flatten();
    serde_json::from_slice(form.as_ref().map_or(body, |(_, json)| json.as_bytes())).map_err(|error| {
        DenialKind::Invalid.because(
            "push_invalid",
            format!("The payload cannot be read: {error}"),
            "Send GitHub's",
        )
    })
}

/// Returns the index of the push's entry, or nothing for one that is out of date.
fn take_push(file: &mut JobFile, push: &Push, now: u64) -> Result<Option<usize>> {
    let standing = file.standing();
    // Sent again, in either encoding, a push stays what it was, unless its commit could not be fetched.
    let is_repeat = |entry: &Entry| entry.push() == Some(push) && entry.ended != Some(Ended::Dropped);
    let newest = file.entries.iter().filter_map(Entry::push).rfind(|known| known.link == push.link);
    if let Some(index) = file.entries.iter().position(is_repeat) {
        return Ok(Some(index));
    } else if newest.is_some_and(|newest| is_older(push, newest)) {
        return Ok(None);
    } else if push.link.round != standing.round {
        return Err(wrong_state(standing.state, "it was reopened after this link was made"));
    }
    let mut entry = open_for_work(file, &standing, push.link.provider, Origin::Pushed(push.clone()), now)?;
    entry.retry_at = system_time();
    for older in file.entries.iter_mut().filter(|older| older.is_live(&standing)) {
        if older.push().is_some() && older.verdict.is_none() {
            older.ended = Some(Ended::Superseded);
        } else if older.attempt < file.terms.attempts {
            // An acknowledged submission keeps its attempt, so this one queues behind it.
            entry.attempt = entry.attempt.max(older.attempt + 1);
        } else {
            return Err(wrong_state(standing.state, "its last attempt is being decided"));
        }
    }
    file.entries.push(entry);
    Ok(Some(file.entries.len() - 1))
}
