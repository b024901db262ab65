//! The options for attested jobs: which machines are believed, how often claims are audited, and who draws them.

use std::path::{Path, PathBuf};

use alloy::transports::http::reqwest::Url;
use holdback_api::BeaconInfo;
use holdback_attest::Allowed;
use holdback_jobs::{Auditing, BEACON_SECONDS_MAX, Drand};
use holdback_node::Chain;
use holdback_trust::Chance;

use crate::terminal::hinted;
use crate::{typed, written};

const FILE_MEBIBYTES_MAX: u64 = 16;

#[derive(clap::Args)]
pub struct AuditOptions {
    /// The measurements that a claim's attestation may have [default: none, so the level `software` alone]
    #[arg(long, value_name = "FILE")]
    measurements: Option<PathBuf>,
    /// Audit at least this share of claims, such as 0.1 or 10%
    #[arg(long, default_value = "0", value_parser = typed::chance, value_name = "SHARE")]
    audit_rate_min: Chance,
    /// Draw audits from this drand server, in place of the node's own beacon. May be repeated
    #[arg(long, value_parser = typed::http_url, value_name = "URL")]
    beacon: Vec<Url>,
    /// What that server answers at /info, for another chain than quicknet
    #[arg(long, requires = "beacon", value_name = "FILE")]
    beacon_info: Option<PathBuf>,
    /// How long after a lot's block its round comes [default: 30s, or none on the embedded chain]
    #[arg(long, value_parser = delay, value_name = "DURATION")]
    beacon_delay: Option<u32>,
}

fn delay(text: &str) -> Result<u32, String> {
    let seconds = if matches!(text.trim(), "0" | "0s") { 0 } else { typed::seconds(text)? };
    Some(seconds).filter(|it| *it <= BEACON_SECONDS_MAX).ok_or(format!("it is at most {BEACON_SECONDS_MAX}s"))
}

impl AuditOptions {
    pub fn chosen(&self, chain: &Chain) -> anyhow::Result<Auditing> {
        let allowed = self.measurements.as_deref().map(measurements).transpose()?.unwrap_or_default();
        // The embedded chain's blocks carry this machine's time.
        let usual = if matches!(chain, Chain::Embedded) { 0 } else { Auditing::default().delay_seconds };
        let (rate_min, delay_seconds) = (self.audit_rate_min, self.beacon_delay.unwrap_or(usual));
        Ok(Auditing { allowed, rate_min, drand: self.drand()?, delay_seconds })
    }

    fn drand(&self) -> anyhow::Result<Option<Drand>> {
        let unusable = |problem: String| {
            let hint = "Give a drand server's URL, and for another chain than quicknet the file of its /info";
            hinted("beacon_invalid", format!("The beacon cannot be used: {problem}"), hint)
        };
        let info = |file: &Path| -> anyhow::Result<BeaconInfo> {
            serde_json::from_slice(&written::bytes(file, FILE_MEBIBYTES_MAX)?)
                .map_err(|error| unusable(format!("{}: {error}", file.display())))
        };
        let info = self.beacon_info.as_deref().map(info).transpose()?;
        (!self.beacon.is_empty())
            .then(|| Drand::new(&self.beacon, info.as_ref()).map_err(unusable))
            .transpose()
    }
}

fn measurements(file: &Path) -> anyhow::Result<Allowed> {
    Allowed::parse(&written::bytes(file, FILE_MEBIBYTES_MAX)?)
        .map_err(|it| hinted("measurements_invalid", format!("{}: {}", file.display(), it.problem), it.hint))
}
