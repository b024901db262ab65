//! An outbox in memory whose writes can fail, and which holds the relayer to the rules of a real one.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use holdback_chain::Message;
use holdback_chain::relay::{Flight, Outbox, Outgoing, Progress};

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Lost,
    StoredButFailed,
}

#[derive(Debug)]
pub struct Failed;

pub struct Row {
    message: Message,
    pub flight: Option<Flight>,
    pub end: Option<Progress>,
    pub displacements: u32,
}

#[derive(Default)]
pub struct MemoryOutbox {
    rows: Mutex<Vec<Row>>,
    faults: Mutex<VecDeque<Write>>,
}

impl MemoryOutbox {
    /// Returns the message's row.
    pub fn push(&self, message: Message) -> usize {
        let mut rows = self.rows();
        rows.push(Row { message, flight: None, end: None, displacements: 0 });
        rows.len() - 1
    }

    pub fn rows(&self) -> MutexGuard<'_, Vec<Row>> {
        self.rows.lock().unwrap()
    }

    pub fn fail_next_write(&self, fault: Write) {
        self.faults.lock().unwrap().push_back(fault);
    }

    pub fn is_done(&self) -> bool {
        self.rows().iter().all(|row| row.end.is_some())
    }

    pub fn is_mined(&self, row: usize) -> bool {
        matches!(self.rows()[row].end, Some(Progress::Mined { .. }))
    }
}

impl Outbox for MemoryOutbox {
    type Error = Failed;

    async fn unfinished(&self, limit: usize) -> Result<Vec<Outgoing>, Failed> {
        let rows = self.rows();
        let unfinished = rows.iter().enumerate().filter(|(_, row)| row.end.is_none()).map(|(index, row)| {
            Outgoing { id: index.to_string(), message: row.message.clone(), flight: row.flight.clone() }
        });
        let (flying, waiting): (Vec<_>, Vec<_>) = unfinished.partition(|outgoing| outgoing.flight.is_some());
        Ok(flying.into_iter().chain(waiting.into_iter().take(limit)).collect())
    }

    async fn record(&self, changes: Vec<(String, Progress)>) -> Result<(), Failed> {
        let fault = self.faults.lock().unwrap().pop_front();
        if let Some(Write::Lost) = fault {
            return Err(Failed);
        }
        let mut rows = self.rows();
        for (id, progress) in changes {
            let row = &mut rows[id.parse::<usize>().unwrap()];
            assert!(row.end.is_none(), "message {id} ended twice");
            match progress {
                Progress::Signed(flight) => {
                    row.flight =
                        Some(serde_json::from_str(&serde_json::to_string(&flight).unwrap()).unwrap());
                }
                Progress::Displaced => (row.flight, row.displacements) = (None, row.displacements + 1),
                end => {
                    assert_eq!(
                        matches!(end, Progress::Refused(_)),
                        row.flight.is_none(),
                        "message {id}: {end:?}"
                    );
                    row.end = Some(end);
                }
            }
        }
        fault.map_or(Ok(()), |_| Err(Failed))
    }
}
