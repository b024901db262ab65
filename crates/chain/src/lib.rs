//! Holdback's contracts, reached on any EVM chain.
