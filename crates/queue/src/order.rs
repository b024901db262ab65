//! Who may have an order, and how it can end.

use crate::WorkerKey;

/// Who may have an order, and for how long.
#[derive(Clone, Debug, Default)]
pub struct Handling {
    pub never: Vec<WorkerKey>,
    pub unless_alone: Vec<WorkerKey>,
    /// Only half of the workers take such orders, so that the others stay free for the rest.
    pub is_aside: bool,
    /// A worker that has had it for longer loses it, if another is there.
    pub patience_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Its files are in the folder.
    Answered(WorkerKey),
    /// It fell silent while it had the order, though NATS worked.
    Died(WorkerKey),
    /// It stopped, hung, was dismissed, or sent what does not unpack.
    Dropped(WorkerKey),
    /// No worker that may take it has been heard for half a minute.
    Nobody,
}
