//! What all commands share: the config file, completions, progress and colour.

mod completing;
mod configuring;
mod showing;
