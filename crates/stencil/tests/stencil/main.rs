//! What a schema keeps of a document.

mod generated;
mod keywords;
