//! Finds texts by their words and by their meaning, and says how each was found.
//!
//! BM25 and sentence embeddings each rank the texts, and the two rankings are fused by reciprocal rank. Without
//! embeddings, the words alone decide.

#[cfg(feature = "embeddings")]
mod bert;
#[cfg_attr(not(feature = "embeddings"), path = "no_embedder.rs")]
mod embedder;
mod embedding;
mod hub;
mod index;
mod lexical;
mod model;

pub use embedder::Embedder;
pub use embedding::Embedding;
pub use hub::{HUB, download};
pub use index::{Hit, Index, Placed};
pub use model::ModelError;
pub use tantivy::TantivyError as IndexError;
