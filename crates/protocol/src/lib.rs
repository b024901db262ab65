//! Holdback's terms, evidence, verdicts and receipts, with no I/O.
