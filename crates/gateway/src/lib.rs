//! A sealed agent's only way out: it holds the keys, meters what is spent, and records every call.
