//! Runs one command sealed, and reports the limits that held.
