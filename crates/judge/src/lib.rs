//! Makes every call to a model, and screens results.
