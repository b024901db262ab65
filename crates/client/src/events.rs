//! The caller's events: as a stream that outlives lost connections, or posted to a webhook.

use alloy::primitives::B256;
use futures_util::Stream;
use holdback_api::{Event, NewWebhook, Webhook};
use reqwest::Method;

use crate::http::{self, Answer, Setback};
use crate::request::{Patience, Request};
use crate::{Client, Error};

const EVENT_BYTES_MAX: usize = 1 << 20;

/// Which events to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventFilter {
    /// The id of the last event that was seen. None starts at the first.
    pub after: Option<u64>,
    /// Only those of this job or tender.
    pub subject: Option<B256>,
    /// Wait for more instead of ending.
    pub follow: bool,
}

/// Gives each event once and in order, and connects again when it must.
pub struct Events {
    client: Client,
    filter: EventFilter,
    answer: Option<Answer>,
    decoder: Decoder,
    patience: Patience,
}

impl Client {
    /// It connects at the first [`Events::next`].
    pub fn events(&self, filter: EventFilter) -> Events {
        let patience = Patience::new(self.patience);
        Events { client: self.clone(), filter, answer: None, decoder: Decoder::default(), patience }
    }

    /// Has this account's events posted to `url` from now on.
    pub async fn post_webhook(&self, url: &str) -> Result<Webhook, Error> {
        self.call(Request::json("/v1/webhooks", &NewWebhook { url: url.into() })).await
    }

    /// This account's, with their secrets.
    pub fn webhooks(&self) -> impl Stream<Item = Result<Webhook, Error>> + Send {
        self.paged("/v1/webhooks".into())
    }

    /// Stops the deliveries to one of this account's webhooks.
    pub async fn delete_webhook(&self, id: B256) -> Result<(), Error> {
        self.send(Request::new(Method::DELETE, format!("/v1/webhooks/{id}"))).await
    }
}

impl Events {
    /// None at the end, which never comes while following. No event is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Event>, Error> {
        loop {
            while let Some(data) = self.decoder.next() {
                let event: Event = serde_json::from_slice(&data)
                    .map_err(|error| Error::Untrusted(format!("an event is malformed: {error}")))?;
                if Some(event.id) > self.filter.after {
                    self.filter.after = Some(event.id);
                    return Ok(Some(event));
                }
            }
            match self.read().await {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(setback) => {
                    (self.answer, self.decoder) = (None, Decoder::default());
                    self.patience.bear(setback).await?;
                }
            }
        }
    }

    /// Connects, or takes in more bytes. False at the end.
    async fn read(&mut self) -> Result<bool, Setback> {
        let EventFilter { after, subject, follow } = self.filter;
        let Some(answer) = &mut self.answer else {
            let after = after.map(|id| format!("&after={id}")).unwrap_or_default();
            let subject = subject.map(|id| format!("&subject={id}")).unwrap_or_default();
            let request = Request::get(format!("/v1/events?follow={follow}{after}{subject}"));
            self.answer = Some(self.client.try_once(&request).await?);
            return Ok(true);
        };
        match answer.chunk().await? {
            Some(chunk) => {
                self.patience = Patience::new(self.client.patience);
                self.decoder.push(&chunk).map(|()| true).map_err(Setback::from)
            }
            None if follow => {
                Err(Error::Unreachable { url: self.client.url().into(), cause: "its events ended".into() }
                    .into())
            }
            None => Ok(false),
        }
    }
}

/// Takes the data out of server-sent events. Their ids and names repeat what the data holds.
#[derive(Default)]
struct Decoder {
    unread: std::collections::VecDeque<u8>,
    data: Vec<u8>,
}

impl Decoder {
    fn push(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.unread.len() + self.data.len() > EVENT_BYTES_MAX {
            return Err(http::too_long(EVENT_BYTES_MAX as u64));
        }
        self.unread.extend(bytes);
        Ok(())
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(data) = line.strip_prefix(b"data:") {
                self.data.extend(data);
            } else if matches!(&line[..], b"\n" | b"\r\n") && !self.data.is_empty() {
                return Some(std::mem::take(&mut self.data));
            }
        }
        None
    }
}
