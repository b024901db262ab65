//! The connection to NATS, and the stream and subjects of one verifier there.

use std::time::Duration;

use alloy::primitives::{Address, B256};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use async_nats::jetstream::{self, Context};
use async_nats::{Client, ConnectErrorKind as Kind, ConnectOptions, HeaderMap, ServerAddr};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::wire::Ticket;
use crate::{LinkError, PULSE};

const CONSUMER: &str = "graders";
const TICKETS_MAX: i64 = 10_000;
/// A ticket that nobody has taken by then is put on the queue again.
pub(crate) const TICKET_LIFE: Duration = Duration::from_secs(30);
pub(crate) const ANSWER_WAIT_MAX: Duration = Duration::from_secs(4);

/// Once it is made, it connects again by itself.
#[derive(Clone)]
pub struct Link {
    pub(crate) client: Client,
    pub(crate) verifier: Address,
    jetstream: Context,
}

impl Link {
    /// `urls` are those of one cluster's servers, between commas. The first may hold a user and password, or a token.
    ///
    /// A server that refuses us is an error. One that is down is waited for in the background.
    pub async fn connect(urls: &str, verifier: Address) -> Result<Self, LinkError> {
        let malformed =
            || LinkError::of("the queue's URL is written nats://USER:PASSWORD@HOST:4222, or with tls://");
        let parsed = |text: &str| {
            Url::parse(text.trim())
                .ok()
                .filter(|url| ["nats", "tls"].contains(&url.scheme()) && url.has_host())
        };
        let urls: Vec<Url> = urls.split(',').map(parsed).collect::<Option<_>>().ok_or_else(malformed)?;
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let options = || {
            let options = match (decoded(urls[0].username()), urls[0].password()) {
                (user, Some(password)) => ConnectOptions::with_user_and_password(user, decoded(password)),
                (token, None) if !token.is_empty() => ConnectOptions::with_token(token),
                _ => ConnectOptions::new(),
            };
            // A worker that is slow to come back after an outage would be taken for dead.
            let options = options.reconnect_delay_callback(|tries| PULSE / 10 * tries.min(10) as u32);
            options.ping_interval(2 * PULSE).request_timeout(Some(ANSWER_WAIT_MAX))
        };
        let servers: Result<Vec<ServerAddr>, _> = urls.iter().cloned().map(ServerAddr::from_url).collect();
        let servers = servers.map_err(|_| malformed())?;
        let client = match options().connect(&servers).await {
            Err(error) if matches!(error.kind(), Kind::Io | Kind::TimedOut | Kind::Dns) => {
                tracing::warn!(%error, "NATS cannot be reached, so nothing is graded until it can; check the queue's URL");
                options().retry_on_initial_connect().connect(&servers).await
            }
            other => other,
        };
        let client =
            client.map_err(|error| LinkError(format!("NATS refuses us ({error}); check the queue's URL")))?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client, verifier })
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.client.connection_state() == async_nats::connection::State::Connected
    }

    pub fn verifier(&self) -> Address {
        self.verifier
    }

    fn stream(&self) -> String {
        format!("holdback-{:x}", self.verifier)
    }

    fn subject(&self, name: &str) -> String {
        format!("holdback.{:x}.{name}", self.verifier)
    }

    /// Every node hears it.
    pub(crate) fn all_nodes(&self) -> String {
        self.subject("nodes")
    }

    pub(crate) fn node(&self, life: B256) -> String {
        self.subject(&format!("node.{life:x}"))
    }

    /// Leaves a stream that is there as it is, so an operator may give it replicas.
    pub(crate) async fn make_queue(&self) -> Result<(), LinkError> {
        let failed = |error: &dyn std::fmt::Display| {
            LinkError(format!(
                "NATS gives no JetStream stream ({error}); start it with --jetstream, and give a user who may make one"
            ))
        };
        let stream = stream::Config {
            name: self.stream(),
            subjects: vec![self.subject("tickets")],
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::New,
            max_messages: TICKETS_MAX,
            max_age: 2 * TICKET_LIFE,
            duplicate_window: TICKET_LIFE,
            ..Default::default()
        };
        let consumer = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_wait: ANSWER_WAIT_MAX + PULSE,
            max_waiting: TICKETS_MAX,
            ..Default::default()
        };
        let stream = self.jetstream.get_or_create_stream(stream).await.map_err(|error| failed(&error))?;
        stream.get_or_create_consumer(CONSUMER, consumer).await.map(drop).map_err(|error| failed(&error))
    }

    /// The stream drops a ticket that it has had within [`TICKET_LIFE`].
    pub(crate) async fn post(&self, ticket: &Ticket) -> Result<(), LinkError> {
        let (mut headers, body) = (HeaderMap::new(), serde_json::to_vec(ticket).map_err(LinkError::of)?);
        headers.insert(async_nats::header::NATS_MESSAGE_ID, ticket.order.to_string());
        let sent = self.jetstream.publish_with_headers(self.subject("tickets"), headers, body.into());
        sent.await.map_err(LinkError::of)?.await.map(drop).map_err(LinkError::of)
    }

    pub(crate) async fn tickets(&self) -> Result<PullConsumer, LinkError> {
        self.jetstream.get_consumer_from_stream(CONSUMER, self.stream()).await.map_err(LinkError::of)
    }
}
