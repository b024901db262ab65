//! What the dashboard needs beyond the API: who is signed in, and what a command line has handed to the browser.

mod choices;
mod outlines;
mod sessions;

use alloy::primitives::Address;

use crate::desk::Desk;

impl Desk {
    /// Stands for whoever is not signed in. Nobody can name it in a job, since nobody else knows it.
    pub fn visitor(&self) -> Address {
        Address::from_word(self.parts.keys.secret("visitor").into())
    }
}
