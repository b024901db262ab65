//! Who is looking, what they typed, and how a page or its refusal goes back to them.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use alloy::primitives::{Address, B256, keccak256};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use holdback_api::Job;
use holdback_jobs::{Desk, DeskError};
use holdback_pages::{Frame, Viewer};

use crate::App;
use crate::gate::{collect, forwarded};
use crate::problem::{Answer, Refusal};

const FORM_BYTES_MAX: u64 = 4096;

pub struct Visit {
    pub app: Arc<App>,
    pub frame: Frame,
    /// Of the path, the query and any form.
    fields: BTreeMap<String, String>,
    session: Option<B256>,
    is_https: bool,
}

impl FromRequestParts<Arc<App>> for Visit {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let name = cookie_name(&app.desk);
        let cookies = parts
            .headers
            .get_all(header::COOKIE)
            .into_iter()
            .flat_map(|it| it.to_str().unwrap_or_default().split(';'));
        let session =
            cookies.filter_map(|it| it.trim().strip_prefix(&name)?.strip_prefix('=')?.parse().ok()).next();
        let account = match session {
            Some(secret) => app.desk.session(secret).await?,
            None => None,
        };
        let viewer = account.zip(session).map(|(account, secret): (Address, B256)| Viewer {
            account,
            form_token: keccak256([&secret[..], b"form"].concat()),
            is_reviewer: app.desk.parts().policy.reviewers.contains(&account),
        });
        let mut fields = read_fields(parts.uri.query().unwrap_or_default().as_bytes());
        let of_path = RawPathParams::from_request_parts(parts, app).await;
        fields.extend(of_path.iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())));
        let node = app.desk.describe(app.embedded.is_some());
        let frame = Frame {
            node,
            viewer,
            explorer: app.explorer.clone(),
            path: parts.uri.path().into(),
            names: BTreeMap::new(),
        };
        let is_https = forwarded(&parts.headers, "x-forwarded-proto") == Some("https");
        Ok(Self { app: app.clone(), frame, fields, session, is_https })
    }
}

impl Visit {
    pub fn desk(&self) -> &Desk {
        &self.app.desk
    }

    pub fn account(&self) -> Option<Address> {
        self.frame.viewer.map(|viewer| viewer.account)
    }

    pub fn caller(&self) -> Address {
        self.account().unwrap_or(self.desk().visitor())
    }

    pub fn text(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", |text| text.trim())
    }

    pub fn optional<T>(&self, name: &str, read: impl Fn(&str) -> Option<T>) -> Answer<Option<T>> {
        let typed = Some(self.text(name)).filter(|text| !text.is_empty());
        typed.map(|text| read(text).ok_or_else(|| unreadable(name))).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Answer<T> {
        self.text(name).parse().map_err(|_| unreadable(name))
    }

    /// Adds a form's fields, if a page of this very session sent it.
    pub async fn take_form(&mut self, request: Request) -> Answer<Address> {
        let form = read_fields(&collect(request, FORM_BYTES_MAX).await?);
        let token = form.get("token").and_then(|it| it.parse::<B256>().ok());
        // Hashed, so that the time of the comparison tells nothing.
        let viewer = self.frame.viewer.filter(|it| token.map(keccak256) == Some(keccak256(it.form_token)));
        self.fields.extend(form);
        viewer.map(|it| it.account).ok_or_else(|| {
            let detail = "You are signed out, or this form is not from this dashboard";
            Refusal::new(
                StatusCode::FORBIDDEN,
                "signed_out",
                detail,
                "Sign in with `holdback dashboard`, and try again",
            )
        })
    }

    pub async fn name_providers(&mut self, jobs: &[Job]) -> Answer<()> {
        for address in
            jobs.iter().map(|job| job.provider.unwrap_or(job.terms.provider)).collect::<BTreeSet<_>>()
        {
            let listed = if_allowed(self.desk().provider(self.caller(), address).await)?;
            self.frame.names.extend(listed.map(|it| (address, it.listing.manifest.name)));
        }
        Ok(())
    }

    pub fn show(&self, page: Answer<String>) -> Response {
        self.answer(page.map(Html))
    }

    pub fn answer(&self, answer: Answer<impl IntoResponse>) -> Response {
        answer.map(IntoResponse::into_response).unwrap_or_else(|refusal| {
            let problem = refusal.problem();
            let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::BAD_REQUEST);
            (status, Html(holdback_pages::problem(&self.frame, &problem))).into_response()
        })
    }

    fn cookie(&self, value: &str, rest: &str) -> [(header::HeaderName, String); 1] {
        let (name, secure) = (cookie_name(self.desk()), if self.is_https { "; Secure" } else { "" });
        [(header::SET_COOKIE, format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{rest}"))]
    }
}

/// None where the caller may not see it.
pub fn if_allowed<T>(read: Result<T, DeskError>) -> Answer<Option<T>> {
    match read {
        Err(DeskError::Denied(_)) => Ok(None),
        read => Ok(Some(read?)),
    }
}

pub async fn sign_in(visit: Visit) -> Response {
    if visit.text("link").is_empty() {
        return visit.show(Ok(holdback_pages::sign_in(&visit.frame)));
    }
    let is_own = |page: &&str| {
        page.starts_with('/')
            && !page.starts_with("//")
            && page.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'/')
    };
    let next = Redirect::to(Some(visit.text("next")).filter(is_own).unwrap_or("/"));
    let begin = async {
        let (detail, hint) =
            ("This link has been used, or is over ten minutes old", "Get another with `holdback dashboard`");
        let secret = visit.desk().begin_session(visit.required("link")?).await?;
        let secret = secret.ok_or_else(|| Refusal::new(StatusCode::FORBIDDEN, "link_used", detail, hint))?;
        Ok((visit.cookie(&secret.to_string(), ""), next))
    };
    visit.answer(begin.await)
}

pub async fn sign_out(mut visit: Visit, request: Request) -> Response {
    let end = async {
        visit.take_form(request).await?;
        visit.desk().end_session(visit.session.unwrap_or_default()).await?;
        Ok((visit.cookie("", "; Max-Age=0"), Redirect::to("/")))
    };
    let ended = end.await;
    visit.answer(ended)
}

/// Cookies ignore ports, so two nodes on one host need two names.
fn cookie_name(desk: &Desk) -> String {
    format!("holdback-{}", hex::encode(&desk.verifier()[..4]))
}

fn read_fields(encoded: &[u8]) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

fn unreadable(name: &str) -> Refusal {
    Refusal::new(
        StatusCode::BAD_REQUEST,
        "malformed",
        format!("The `{name}` cannot be read"),
        "Go back, and check what you typed",
    )
}
