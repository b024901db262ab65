//! Makes every call to a model, and screens results.
//!
//! A [`Bench`] takes judged work through the [`screen`] and, if that flags it, before a [`Model`]. [`calibration`]
//! measures both on work with planted [`defects`]. [`advice`] uses the same models, and no verdict depends on it.

pub mod advice;
mod bench;
pub mod calibration;
pub mod defects;
mod model;
mod models;
mod opinion;
pub mod screen;

pub use bench::{Bench, Found};
pub use model::Model;
pub use models::{Models, ModelsError, Role};
pub use opinion::Seat;
