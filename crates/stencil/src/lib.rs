//! Strips a JSON document to what a schema declares.
