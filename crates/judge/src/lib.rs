//! Makes every call to a model, and screens results.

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
