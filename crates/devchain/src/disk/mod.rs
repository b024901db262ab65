//! A chain's files: the journal, which is the chain, and a checkpoint, which only makes opening it quick.

pub(crate) mod checkpoint;
mod frame;
mod journal;

pub(crate) use journal::Journal;
