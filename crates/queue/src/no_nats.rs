//! Takes the queue's place in a build without `nats`. No link can be made, and so nothing that needs one.

use std::convert::Infallible;
use std::io;
use std::path::{Path, PathBuf};

use alloy::primitives::Address;
use alloy::signers::local::PrivateKeySigner;
use ed25519_dalek::SigningKey;

use crate::{Handling, LinkError, Outcome, WorkerKey};

type Names = &'static [&'static str];

#[derive(Clone)]
pub struct Link(Infallible);

pub struct Dispatcher(Infallible);

pub struct Worker(Infallible);

impl Link {
    pub async fn connect(_: &str, _: Address) -> Result<Self, LinkError> {
        Err(LinkError::of("this Holdback was built without NATS; install it with `--features nats`"))
    }

    pub fn verifier(&self) -> Address {
        match self.0 {}
    }
}

impl Dispatcher {
    pub async fn open(link: Link, _: PrivateKeySigner) -> Result<Self, LinkError> {
        Ok(Self(link.0))
    }

    pub fn admit(&self, _: Vec<WorkerKey>) {
        match self.0 {}
    }

    pub fn present(&self) -> Vec<WorkerKey> {
        match self.0 {}
    }

    pub fn is_connected(&self) -> bool {
        match self.0 {}
    }

    pub async fn serve(&self) -> Result<(), LinkError> {
        match self.0 {}
    }

    pub async fn send(&self, _: &Path, _: Names, _: Names, _: Handling) -> io::Result<Outcome> {
        match self.0 {}
    }
}

impl Worker {
    pub fn new(link: Link, _: SigningKey, _: PathBuf, _: Names, _: Names) -> Self {
        Self(link.0)
    }

    pub async fn serve(&self, _: impl AsyncFn(&Path) -> io::Result<()>, _: impl Future<Output = ()>) {
        match self.0 {}
    }
}
