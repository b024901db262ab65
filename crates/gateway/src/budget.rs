//! Lets calls out while they fit the budget, and holds the run's halt.

use std::sync::Arc;

use holdback_protocol::trajectory::Usd;
use tokio::sync::{Mutex, watch};

use crate::Halt;

pub(crate) struct Budget {
    most: Option<Usd>,
    books: watch::Sender<Books>,
    /// Calls are let out in the order they came, so that small ones cannot keep a large one waiting for ever.
    turn: Mutex<()>,
}

#[derive(Default)]
struct Books {
    spent: Usd,
    reserved: Usd,
    in_flight: usize,
    one_is_alone: bool,
    halt: Option<Halt>,
}

/// Room for one call. Dropped without [`Self::settle`], it costs nothing.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    reserved: Usd,
    cost: Usd,
    /// What is left of the budget, if the worst case does not fit in it. No other call is then in flight.
    pub alone_with: Option<Usd>,
}

impl Budget {
    pub fn new(most: Option<Usd>) -> Self {
        Self { most, books: watch::Sender::default(), turn: Mutex::default() }
    }

    /// Waits until `worst` fits beside the calls in flight, or there are none.
    pub async fn reserve(self: &Arc<Self>, worst: Usd) -> Result<Reservation, Halt> {
        let _turn = self.turn.lock().await;
        let fits = |books: &Books| self.most.is_none_or(|most| books.spent + books.reserved + worst <= most);
        let may_go = |books: &Books| books.in_flight == 0 || (!books.one_is_alone && fits(books));
        self.wait_for(|books| books.halt.is_some() || may_go(books)).await;
        let (mut halt, mut alone_with, mut reserved) = (None, None, Usd::ZERO);
        // Since the wait, calls can only have ended: others start in their own turn.
        self.books.send_modify(|books| {
            halt.clone_from(&books.halt);
            if books.in_flight == 0 && !fits(books) {
                alone_with = self.most.map(|most| most.saturating_sub(books.spent));
            } else if self.most.is_some() {
                reserved = worst;
            }
            books.one_is_alone |= alone_with.is_some();
            books.reserved = books.reserved + reserved;
            books.in_flight += 1;
        });
        let reservation = Reservation { budget: self.clone(), reserved, cost: Usd::ZERO, alone_with };
        halt.map_or(Ok(reservation), Err)
    }

    /// The first reason stands, unless the trajectory fails later: that must not be missed.
    pub fn stop(&self, halt: Halt) {
        self.books.send_modify(|books| {
            if books.halt.is_none() || matches!(halt, Halt::Failed(_)) {
                books.halt = Some(halt);
            }
        });
    }

    pub fn halt(&self) -> Option<Halt> {
        self.books.borrow().halt.clone()
    }

    pub async fn halted(&self) -> Halt {
        loop {
            match self.halt() {
                Some(halt) => return halt,
                None => self.wait_for(|books| books.halt.is_some()).await,
            }
        }
    }

    async fn wait_for(&self, condition: impl FnMut(&Books) -> bool) {
        // It fails only when the sender is gone, which is in `self`.
        let _ = self.books.subscribe().wait_for(condition).await;
    }
}

impl Reservation {
    pub fn settle(mut self, cost: Usd) {
        self.cost = cost;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.books.send_modify(|books| {
            books.spent = books.spent + self.cost;
            books.reserved = books.reserved.saturating_sub(self.reserved);
            books.in_flight -= 1;
            books.one_is_alone &= self.alone_with.is_none();
            if self.budget.most.is_some_and(|most| books.spent > most) {
                books.halt.get_or_insert(Halt::OverBudget);
            }
        });
    }
}
