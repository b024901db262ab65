//! An EVM chain inside the process, reached as a real one is.
