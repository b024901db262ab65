//! What Holdback's parties agree on: tasks and terms, money, evidence, the verdict that follows from it, and
//! receipts. This crate does no I/O; time and randomness are arguments.

mod canonical;
pub mod digest;
pub mod document;
pub mod draw;
pub mod escrow;
pub mod evidence;
pub mod judging;
pub mod log;
pub mod money;
pub mod paths;
pub mod pricing;
pub mod receipt;
pub mod sealed;
pub mod spec;
pub mod task;
pub mod text;
pub mod ticket;
pub mod tier;
pub mod times;
pub mod trajectory;
pub mod verdict;
