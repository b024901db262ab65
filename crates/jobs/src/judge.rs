//! The one way by which a model's word reaches a job: as signed findings, from whatever the node wires in here.

use futures_util::future::BoxFuture;
use holdback_grader::Texts;
use holdback_protocol::digest::Digest;
use holdback_protocol::document::DocumentTerms;
use holdback_protocol::judging::Judgement;

pub struct Brief {
    pub spec: Digest,
    pub submission: Digest,
    /// They have a `judge`.
    pub terms: DocumentTerms,
    pub texts: Texts,
}

pub trait Judge: std::fmt::Debug + Send + Sync {
    /// An error is this machine's fault, and leaves the work undecided.
    fn judge(&self, brief: Brief) -> BoxFuture<'_, Result<Judgement, String>>;

    /// Whether it can find work invalid, and not only flag it.
    fn decides(&self) -> bool;
}
