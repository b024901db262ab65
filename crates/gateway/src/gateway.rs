//! The gateway of one run, and what its calls share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use holdback_protocol::trajectory::{Deed, Part, Parts, PriceTable, Usd};
use hyper::{HeaderMap, Method, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::address::Place;
use crate::answer::Answer;
use crate::authority::Authority;
use crate::budget::{Budget, Reservation};
use crate::limits::{CALLS_MAX, HELD_BYTES_MAX, Memory, SETTLE_WAIT_MAX};
use crate::refusal::Refusal;
use crate::route::Routes;
use crate::secrets::Secrets;
use crate::{Config, Halt, Problem, Recorder, environment, listener, rpc};

/// One serves a whole run, over all its tries. Clones share it.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

pub(crate) struct Shared {
    pub routes: Routes,
    pub prices: PriceTable,
    pub budget: Arc<Budget>,
    pub authority: Authority,
    pub memory: Memory,
    pub sent: rpc::Sent,
    pub calls: TaskTracker,
    pub slots: Arc<Semaphore>,
    cut: Mutex<CancellationToken>,
    secrets: Secrets,
    recorder: Arc<dyn Recorder>,
}

/// A request that has been read whole.
pub(crate) struct Call {
    pub shared: Arc<Shared>,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub answer: Answer,
    /// Says that the call must end now, and be charged its bound.
    pub cut: CancellationToken,
    /// One of [`CALLS_MAX`].
    pub slot: Arc<OwnedSemaphorePermit>,
}

impl Gateway {
    pub fn new(config: Config, recorder: Arc<dyn Recorder>) -> Result<Self, Problem> {
        Self::trusting(config, recorder, None)
    }

    /// As [`Self::new`]. With `roots_pem`, those authorities vouch for upstreams and hosts in place of the system's.
    pub fn trusting(
        config: Config,
        recorder: Arc<dyn Recorder>,
        roots_pem: Option<&str>,
    ) -> Result<Self, Problem> {
        let routes = Routes::new(&config, roots_pem)?;
        let authority = Authority::new().map_err(|error| {
            Problem::new(format!("The run's certificate cannot be made: {error}"), "Try again")
        })?;
        Ok(Self(Arc::new(Shared {
            secrets: routes.secrets(),
            routes,
            prices: config.prices,
            budget: Arc::new(Budget::new(config.budget)),
            authority,
            memory: Memory::new(HELD_BYTES_MAX),
            sent: rpc::Sent::default(),
            calls: TaskTracker::new(),
            slots: Arc::new(Semaphore::new(CALLS_MAX)),
            cut: Mutex::default(),
            recorder,
        })))
    }

    /// For an agent that finds the listener at `127.0.0.1:port`, and [`Self::ca_pem`] in `ca_file`. It holds no secret.
    pub fn env(&self, port: u16, ca_file: &Path) -> BTreeMap<String, String> {
        environment::variables(&self.0.routes, port, ca_file)
    }

    pub fn ca_pem(&self) -> &str {
        &self.0.authority.pem
    }

    /// Serves until it is dropped, which closes the agent's connections. Calls that went out carry on.
    pub async fn serve(&self, listener: std::net::TcpListener) {
        let Err(error) = listener::serve(&self.0, listener).await;
        self.0.budget.stop(Halt::Failed(format!("the gateway cannot listen: {error}")));
        std::future::pending().await
    }

    pub async fn halted(&self) -> Halt {
        self.0.budget.halted().await
    }

    pub fn halt(&self) -> Option<Halt> {
        self.0.budget.halt()
    }

    /// For when the agent has gone and [`Self::serve`] is dropped. Calls in flight get a few seconds to end, and are
    /// then charged their bound. All are recorded when it returns, and the gateway can serve again.
    pub async fn settle(&self) {
        let calls = &self.0.calls;
        calls.close();
        if tokio::time::timeout(SETTLE_WAIT_MAX, calls.wait()).await.is_err() {
            self.0.cut().cancel();
            calls.wait().await;
            *self.0.cut() = CancellationToken::new();
        }
        calls.reopen();
    }
}

impl Shared {
    pub fn cut(&self) -> MutexGuard<'_, CancellationToken> {
        self.cut.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, deed: Deed, mut parts: Parts) {
        parts.values_mut().for_each(|part| self.secrets.mask(part));
        if let Err(halt) = self.recorder.record(deed, parts) {
            self.budget.stop(halt);
        }
    }

    /// Records a step that costs money, and then frees its room in the budget.
    pub fn charge(&self, reservation: Reservation, deed: Deed, parts: Parts) {
        let cost = deed.cost(&self.prices).unwrap_or(Usd::from_picos(u128::MAX));
        self.record(deed, parts);
        reservation.settle(cost);
    }

    pub fn record_refusal(&self, url: &str, refusal: &Refusal) {
        // An agent that keeps trying adds nothing to a run that has halted.
        if self.budget.halt().is_none() {
            let parts = [(Part::Url, url.into()), (Part::Note, refusal.why.clone().into())];
            self.record(Deed::Refused { code: refusal.code.into() }, parts.into());
        }
    }

    /// Halts the run for a call that cannot be made to fit.
    pub fn over_budget(&self, url: &str, least: Usd, left: Usd) -> Refusal {
        let why = format!("The call needs {least}, and {left} of the budget is left, so the run has halted");
        let refusal = Refusal { why, ..Halt::OverBudget.into() };
        self.record_refusal(url, &refusal);
        self.budget.stop(Halt::OverBudget);
        refusal
    }
}

/// What went out and what came back.
pub(crate) fn exchange(url: &str, request: &[u8], response: &[u8]) -> Parts {
    [(Part::Url, url.into()), (Part::Request, request.into()), (Part::Response, response.into())].into()
}

impl Call {
    /// A call that is still waiting when the agent hangs up is never sent.
    pub async fn reserve(&mut self, worst: Usd) -> Result<Reservation, Refusal> {
        let gone =
            || Refusal::new(StatusCode::REQUEST_TIMEOUT, "abandoned", "The agent left while the call waited");
        tokio::select! {
            biased;
            () = self.cut.cancelled() => Err(gone()),
            () = self.answer.abandoned() => Err(gone()),
            reserved = self.shared.budget.reserve(worst) => Ok(reserved?),
        }
    }

    /// Records a request that went out and cost nothing.
    pub fn record(&self, to: &Place, status: Option<StatusCode>, complete: bool, parts: Parts) {
        let status = status.map_or(0, |status| status.as_u16());
        let deed = Deed::Call { method: self.method.to_string(), host: to.to_string(), status, complete };
        self.shared.record(deed, parts);
    }
}
