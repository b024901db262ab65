//! What stands around every page, and the pages that say only why there is no other.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use holdback_api::{Node, Problem, Tier};
use maud::{DOCTYPE, Markup, html};

use crate::parts::{command, empty, prose, short, theirs};

const SECTIONS: [(&str, &str); 7] = [
    ("/", "Jobs"),
    ("/providers", "Providers"),
    ("/verify", "Verify"),
    ("/runs", "Runs"),
    ("/wallet", "Wallet"),
    ("/stake", "Stake"),
    ("/reviews", "Held work"),
];

pub struct Frame {
    pub node: Node,
    pub viewer: Option<Viewer>,
    /// With no final slash.
    pub explorer: Option<String>,
    pub path: String,
    /// What the listed providers on this page call themselves.
    pub names: BTreeMap<Address, String>,
}

#[derive(Clone, Copy)]
pub struct Viewer {
    pub account: Address,
    /// Shows that a form came from a page of this session.
    pub form_token: B256,
    pub is_reviewer: bool,
}

impl Frame {
    pub(crate) fn page(&self, title: &str, content: Markup) -> String {
        let section = SECTIONS.iter().rev().map(|it| it.0).find(|path| self.path.starts_with(path));
        let section = section.filter(|_| !self.path.starts_with("/sign-"));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · Holdback" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/style.css";
                    script src="/assets/live.js" defer {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.top {
                        a.brand href="/" { img src="/assets/icon.svg" alt="" width="24" height="24"; "Holdback" }
                        nav aria-label="Sections" {
                            @for (path, name) in SECTIONS {
                                a href=(path) aria-current=[(section == Some(path)).then_some("page")] { (name) }
                            }
                        }
                        (self.account())
                    }
                    main #main tabindex="-1" { (content) }
                    (self.footer())
                }
            }
        };
        page.into_string()
    }

    fn account(&self) -> Markup {
        html! {
            @if let Some(viewer) = self.viewer {
                form.account method="post" action="/sign-out" {
                    (self.token())
                    code title=(viewer.account) { (short(viewer.account)) }
                    button.quiet { "Sign out" }
                }
            } @else {
                a.account href="/sign-in" { "Sign in" }
            }
        }
    }

    fn footer(&self) -> Markup {
        let Node { version, deployment, verifier, embedded, tier, .. } = &self.node;
        html! {
            footer {
                @if *tier == Tier::Faucet { span.badge.wait { "Test money" } }
                span { @if *embedded { "Embedded chain" } @else { "Chain " (deployment.chain_id) } }
                span { "Verifier " (self.address(*verifier)) }
                span { "Escrow " (self.address(deployment.escrow)) }
                span { "Holdback " (version) }
                a href="/openapi.json" { "API" }
            }
        }
    }

    pub(crate) fn token(&self) -> Markup {
        html! { @if let Some(viewer) = self.viewer { input type="hidden" name="token" value=(viewer.form_token); } }
    }

    pub(crate) fn address(&self, address: Address) -> Markup {
        let name = html! { code title=(address) { (short(address)) } };
        html! {
            @if let Some(explorer) = &self.explorer { a href={ (explorer) "/address/" (address) } { (name) } } @else { (name) }
            @if self.viewer.is_some_and(|it| it.account == address) { " " span.you { "you" } }
        }
    }

    /// Anyone can take any name, so the address stays beside it.
    pub(crate) fn provider(&self, address: Address) -> Markup {
        let Some(name) = self.names.get(&address) else { return self.address(address) };
        html! { span.named { a href={ "/providers/" (address) } { (theirs(name)) } " " span.muted { (self.address(address)) } } }
    }

    pub(crate) fn transaction(&self, hash: B256) -> Markup {
        let base = self.explorer.as_ref().map_or("/transactions".into(), |explorer| format!("{explorer}/tx"));
        html! { a href={ (base) "/" (hash) } aria-label={ "Transaction " (short(hash)) } { code { (short(hash)) } } }
    }

    /// Near times are told from now, and all of them in full on hover.
    pub(crate) fn time(&self, seconds: u64) -> Markup {
        let (full, gap) = (holdback_protocol::times::utc(seconds), seconds.abs_diff(self.node.time));
        let span = match gap {
            0..60 => "under a minute".into(),
            60..5400 => format!("{} min", (gap + 30) / 60),
            5400..172_800 => format!("{} h", (gap + 1800) / 3600),
            _ => {
                return html! { span.time title=(full) { (full.get(..10).filter(|_| full.ends_with("UTC")).unwrap_or(&full)) } };
            }
        };
        html! {
            span.time title=(full) {
                @if seconds > self.node.time { "in " (span) } @else if gap < 60 { "just now" } @else { (span) " ago" }
            }
        }
    }
}

pub fn sign_in(frame: &Frame) -> String {
    let how = html! {
        p { "Your wallet stays on your machine. Run this there, and open the link that it prints:" }
        (command("holdback dashboard"))
        p.muted { "Add " code { "--node" } " with this site's address if it is not your usual node. The link also works on a phone." }
    };
    frame.page("Sign in", html! { h1 { "Sign in" } (empty("Private data shows only to its parties", how)) })
}

pub fn problem(frame: &Frame, problem: &Problem) -> String {
    let may_be_private = frame.viewer.is_none() && matches!(problem.status, 403 | 404);
    let advice = html! {
        p { (prose(&problem.hint)) }
        p { @if may_be_private { "If it is private, " a href="/sign-in" { "sign in" } ". " } a href="/" { "Back to the jobs" } }
    };
    frame.page(&problem.title, html! { h1 { (problem.title) } (empty(&problem.detail, advice)) })
}
