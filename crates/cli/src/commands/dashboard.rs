//! `holdback dashboard`: signs a browser in to the node's pages.

use std::io::IsTerminal;
use std::process::{Command, ExitCode, Stdio};

use serde_json::json;

use crate::remote::Access;

/// Sign in to the node's dashboard
///
/// It prints a link that works once, in ten minutes, in any browser. That browser then sees what this wallet may for
/// twelve hours. It gets no key. All that it can do with your money is to pick for a waiting `hire --browser`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdback dashboard")]
pub struct Arguments {
    #[command(flatten)]
    access: Access,
}

pub fn run(Arguments { access }: &Arguments) -> anyhow::Result<ExitCode> {
    access.run(async { show(access, &access.connect().await?.sign_in("/").await?) })
}

pub fn show(access: &Access, url: &str) -> anyhow::Result<ExitCode> {
    if !access.json {
        open(url);
    }
    access
        .report(&json!({ "url": url }), &format!("Open this link. It works once, and signs you in:\n  {url}"))
}

/// Only for a person at a desktop. A browser in the terminal would use the link up.
pub fn open(url: &str) {
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some());
    if has_desktop && std::io::stdout().is_terminal() {
        let _ = Command::new("xdg-open")
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
}
