//! What an operator does to a store from outside, while its nodes run or not.

mod books;
mod generations;
mod parked;
mod roster;

use holdback_store::{Batch, Error, Store};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use books::Books;
pub use generations::rotate_keys;
pub use parked::{parked_jobs, retry_parked};
pub use roster::{Admitted, Roster};

use crate::denial::Result;
use crate::stored::{self, NODE, row};

/// A record of which there is one, with its version.
async fn read<T: DeserializeOwned + Default>(store: &Store, name: &str) -> Result<(u64, T)> {
    let record = store.record(NODE, name).await?;
    record.map_or(Ok((0, T::default())), |record| Ok((record.version, stored::decode(record.body)?)))
}

/// If another writer got there first, `edit` runs again.
async fn change<T: Serialize + DeserializeOwned + Default, R>(
    store: &Store,
    name: &str,
    edit: impl Fn(&mut T) -> R,
) -> Result<R> {
    loop {
        let ((version, mut document), mut batch) = (read(store, name).await?, Batch::default());
        let result = edit(&mut document);
        batch.put(row(NODE, name, version, &document));
        match store.commit(name, batch).await {
            Err(Error::Conflict) => {}
            stored => return Ok(stored.map(|()| result)?),
        }
    }
}
