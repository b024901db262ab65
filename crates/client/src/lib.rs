//! The Rust SDK for a Holdback node.
