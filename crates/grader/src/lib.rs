//! Turns a task and a patch into evidence.
