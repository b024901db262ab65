//! Serves jobs over HTTP.
