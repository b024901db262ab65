//! Fetches rounds from drand's HTTP API. No server is believed: a round counts only under the pinned key.

use std::time::Duration;

use futures_util::future::select_ok;
use holdback_api::{BeaconInfo, BeaconRound};
use holdback_protocol::draw::{Beacon, Round};
use url::Url;

use crate::causes;
use crate::policy::BEACON_SECONDS_MAX;

const QUICKNET: &str = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971";
const ANSWER_WAIT_MAX: Duration = Duration::from_secs(5);
const ANSWER_BYTES_MAX: usize = 4 << 10;

#[derive(Clone, Debug)]
pub struct Drand {
    pub(crate) beacon: Beacon,
    /// What `/public/{round}` follows.
    bases: Vec<String>,
    http: reqwest::Client,
}

impl Drand {
    /// `info` names another chain than quicknet. A URL with no path is also tried with the chain's hash as its path.
    pub fn new(urls: &[Url], info: Option<&BeaconInfo>) -> Result<Self, String> {
        let (beacon, chain) = match info {
            None => (Beacon::QUICKNET, QUICKNET),
            Some(info) => {
                let problem =
                    "the chain is not of the scheme bls-unchained-g1-rfc9380, with a key of 96 bytes";
                (info.beacon().ok_or(problem)?, info.hash.as_str())
            }
        };
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none()
        };
        if urls.is_empty() || !urls.iter().all(is_plain) {
            return Err("a beacon needs an HTTP or HTTPS URL with no query".into());
        } else if beacon.period > BEACON_SECONDS_MAX {
            return Err(format!("the chain's rounds are more than {BEACON_SECONDS_MAX} s apart"));
        }
        let bases = urls.iter().flat_map(|url| {
            let base = url.as_str().trim_end_matches('/').to_owned();
            (url.path() == "/").then(|| format!("{base}/{chain}")).into_iter().chain([base])
        });
        let http =
            reqwest::Client::builder().timeout(ANSWER_WAIT_MAX).redirect(reqwest::redirect::Policy::none());
        // Plain HTTP needs no root certificates, which a small machine may not even have.
        let http = if urls.iter().all(|url| url.scheme() == "http") { http.tls_certs_only([]) } else { http };
        Ok(Self { beacon, bases: bases.collect(), http: http.build().map_err(|error| causes(&error))? })
    }

    /// From whichever server has it first. The error is the last one's.
    pub(crate) async fn round(&self, number: u64) -> Result<Round, String> {
        let asked = self.bases.iter().map(|base| Box::pin(self.ask(base, number)));
        select_ok(asked).await.map(|(round, _)| round)
    }

    async fn ask(&self, base: &str, number: u64) -> Result<Round, String> {
        let failed = |error: reqwest::Error| causes(&error);
        let sent = self.http.get(format!("{base}/public/{number}")).send().await;
        let (mut answer, mut body) = (sent.and_then(|it| it.error_for_status()).map_err(failed)?, Vec::new());
        while let Some(chunk) = answer.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > ANSWER_BYTES_MAX {
                return Err("its answer is too long for a round".into());
            }
        }
        let round = serde_json::from_slice::<BeaconRound>(&body).ok().and_then(|round| round.read());
        round
            .filter(|round| round.number == number && self.beacon.signed(round))
            .ok_or_else(|| "its answer is not that round under the chain's key".into())
    }
}
