//! Keeps a node's rows and blobs.
