//! The `holdback` command.

fn main() {}
