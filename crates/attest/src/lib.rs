//! Binds a run to the machine that made it, and checks such evidence.
