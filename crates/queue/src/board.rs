//! A dispatcher's open orders and the workers that it hears, and its answer to each request.
//!
//! Time is counted in pulses that have come back through NATS. So while NATS is down, no worker falls silent.

use std::collections::HashMap;

use alloy::primitives::B256;
use alloy::signers::local::PrivateKeySigner;
use tokio::sync::oneshot;

use crate::parcel::{Contents, Parcel};
use crate::wire::{Ask, Grant, Life, Reply, Request};
use crate::{Handling, WorkerKey};

const SILENT_PULSES: u64 = 15;
/// A worker that has been started again need not be waited for so long.
const SILENT_PULSES_IF_REBORN: u64 = 3;
/// Long enough for a supervisor to start the only worker again.
const NOBODY_PULSES: u64 = 30;

pub(crate) enum End {
    Answered(WorkerKey, Contents),
    Died(WorkerKey),
    /// The worker lives, and has let go of it.
    Dropped(WorkerKey),
    Nobody,
}

pub(crate) struct Order {
    pub secret: [u8; 32],
    pub out: Parcel,
    pub contents: Contents,
    pub back: Parcel,
    pub handling: Handling,
    pub holder: Option<Holder>,
    pub end: oneshot::Sender<End>,
}

pub(crate) struct Holder {
    worker: Life,
    since: u64,
    heard: u64,
    grant: Grant,
}

#[derive(Default)]
pub(crate) struct Board {
    pub admitted: Vec<WorkerKey>,
    pub orders: HashMap<B256, Order>,
    /// Admitted workers, with the pulse at which each was last heard.
    heard: HashMap<(B256, [u8; 32]), u64>,
    pulse: u64,
}

impl Board {
    /// A key stands once for each process that uses it.
    pub fn present(&self) -> impl Iterator<Item = WorkerKey> {
        self.heard_within(SILENT_PULSES_IF_REBORN)
    }

    fn heard_within(&self, pulses: u64) -> impl Iterator<Item = WorkerKey> {
        let lately = self.heard.iter().filter(move |(_, heard)| self.pulse - **heard <= pulses);
        lately.map(|((_, key), _)| WorkerKey(*key)).filter(|key| self.admitted.contains(key))
    }

    /// Ends the orders whose workers have gone.
    pub fn pulse(&mut self) {
        self.pulse += 1;
        self.heard.retain(|_, heard| self.pulse - *heard <= NOBODY_PULSES);
        let ended: Vec<_> = self.orders.iter().filter_map(|(id, it)| Some((*id, self.end_of(it)?))).collect();
        ended.into_iter().for_each(|(id, end)| self.end(id, end));
    }

    fn end_of(&self, order: &Order) -> Option<End> {
        let Some(Holder { worker, since, heard, .. }) = &order.holder else {
            let is_awaited = self.heard_within(NOBODY_PULSES).any(|key| !order.handling.never.contains(&key));
            return (!is_awaited && self.pulse > NOBODY_PULSES).then_some(End::Nobody);
        };
        let silence = self.heard.get(&(worker.id, worker.key.0)).map_or(u64::MAX, |heard| self.pulse - heard);
        let is_reborn = || self.present().any(|key| key == worker.key);
        let hangs = order.handling.patience_seconds.is_some_and(|patience| self.pulse - since > patience);
        if !self.admitted.contains(&worker.key) || (hangs && self.present().any(|key| key != worker.key)) {
            Some(End::Dropped(worker.key))
        } else if silence > SILENT_PULSES || (silence > SILENT_PULSES_IF_REBORN && is_reborn()) {
            Some(End::Died(worker.key))
        } else {
            (self.pulse - heard > SILENT_PULSES + SILENT_PULSES_IF_REBORN).then_some(End::Dropped(worker.key))
        }
    }

    fn end(&mut self, id: B256, end: End) {
        if let Some(order) = self.orders.remove(&id) {
            let _ = order.end.send(end);
        }
    }

    /// The reply, and its payload.
    pub fn answer(
        &mut self,
        wallet: &PrivateKeySigner,
        request: Request,
        payload: &[u8],
    ) -> (Reply, Vec<u8>) {
        let Request { worker, order: id, ask } = request;
        if !self.admitted.contains(&worker.key) {
            return (Reply::NotAdmitted, Vec::new());
        }
        self.heard.insert((worker.id, worker.key.0), self.pulse);
        if let Ask::Take { .. } = ask {
            self.drop_other_order(worker, id);
        }
        let is_shunned =
            self.orders.get(&id).is_some_and(|order| !self.may_take(&order.handling, worker.key));
        let Some(order) = self.orders.get_mut(&id) else {
            return (if let Ask::Present = ask { Reply::Fine } else { Reply::Gone }, Vec::new());
        };
        if let (Ask::Take { sealing }, None) = (&ask, &order.holder) {
            if is_shunned {
                return (Reply::NotYou, Vec::new());
            }
            let grant = Grant::new(wallet, id, order.secret, order.contents.clone(), *sealing);
            order.holder = grant.map(|grant| Holder { worker, since: self.pulse, heard: self.pulse, grant });
        }
        let Some(holder) = order.holder.as_mut().filter(|holder| holder.worker == worker) else {
            return (Reply::Gone, Vec::new());
        };
        holder.heard = self.pulse;
        let (end, reply) = match ask {
            Ask::Take { .. } => return (Reply::Granted(holder.grant.clone()), Vec::new()),
            Ask::Present | Ask::StillWanted => return (Reply::Fine, Vec::new()),
            Ask::Fetch { offset } => match order.out.chunk(offset) {
                Ok(chunk) => return (Reply::Fine, chunk),
                Err(_) => (End::Dropped(worker.key), Reply::Gone),
            },
            Ask::Put { offset } if order.back.put(offset, payload).is_ok() => {
                return (Reply::Fine, Vec::new());
            }
            Ask::Put { .. } | Ask::GiveUp => (End::Dropped(worker.key), Reply::Gone),
            Ask::Done(contents) => (End::Answered(worker.key, contents), Reply::Fine),
        };
        self.end(id, end);
        (reply, Vec::new())
    }

    /// A worker has one order at a time, so one that asks for `wanted` has let go of any other.
    fn drop_other_order(&mut self, worker: Life, wanted: B256) {
        let is_held = |order: &Order| order.holder.as_ref().is_some_and(|holder| holder.worker == worker);
        let other =
            self.orders.iter().find(|(id, order)| **id != wanted && is_held(order)).map(|(id, _)| *id);
        if let Some(id) = other {
            self.end(id, End::Dropped(worker.key));
        }
    }

    fn may_take(&self, Handling { never, unless_alone, is_aside, .. }: &Handling, key: WorkerKey) -> bool {
        let mut fit: Vec<WorkerKey> = self.present().filter(|key| !never.contains(key)).collect();
        if fit.iter().any(|key| !unless_alone.contains(key)) {
            fit.retain(|key| !unless_alone.contains(key));
        }
        if *is_aside {
            // Every node hears the same workers, and so chooses the same half.
            fit.sort_by_key(|key| key.0);
            fit.truncate(fit.len().div_ceil(2));
        }
        fit.contains(&key)
    }
}

#[cfg(test)]
mod tests {
    use holdback_protocol::sealed::SealingSecret;

    use super::*;

    const ORDER: B256 = B256::repeat_byte(9);

    fn life(key: u8, id: u8) -> Life {
        Life { key: WorkerKey([key; 32]), id: B256::repeat_byte(id) }
    }

    fn board(handling: Handling) -> (Board, oneshot::Receiver<End>) {
        let ((end, ended), parcel) = (oneshot::channel(), Parcel::empty(&std::env::temp_dir()).unwrap());
        let (out, back, contents) = (parcel.clone(), parcel, Contents::default());
        let order = Order { secret: [0; 32], out, contents, back, handling, holder: None, end };
        let admitted = vec![life(1, 0).key, life(2, 0).key];
        (Board { admitted, orders: [(ORDER, order)].into(), ..Board::default() }, ended)
    }

    fn say(board: &mut Board, worker: Life, ask: Ask) -> Reply {
        let order = if let Ask::Present = ask { B256::ZERO } else { ORDER };
        board.answer(&PrivateKeySigner::random(), Request { worker, order, ask }, b"").0
    }

    fn take(board: &mut Board, worker: Life) -> Reply {
        say(board, worker, Ask::Take { sealing: SealingSecret::from_seed([1; 32]).public() })
    }

    #[test]
    fn an_order_has_one_holder_who_is_admitted_and_not_shunned() {
        let (mut board, mut ended) = board(Handling { never: vec![life(2, 2).key], ..Handling::default() });
        assert!(matches!(take(&mut board, life(3, 3)), Reply::NotAdmitted));
        assert!(matches!(take(&mut board, life(2, 2)), Reply::NotYou));
        for _ in 0..2 {
            assert!(matches!(take(&mut board, life(1, 1)), Reply::Granted(_)));
        }
        for other in [life(1, 5), life(2, 2), life(2, 1)] {
            assert!(matches!(say(&mut board, other, Ask::Done(Contents::default())), Reply::Gone));
        }
        assert!(ended.try_recv().is_err());
        say(&mut board, life(1, 1), Ask::Done(Contents::default()));
        assert!(matches!(ended.try_recv(), Ok(End::Answered(key, _)) if key == life(1, 1).key));
    }

    #[test]
    fn a_worker_that_died_on_an_order_gets_it_again_only_if_it_is_alone() {
        let (mut board, _ended) =
            board(Handling { unless_alone: vec![life(1, 1).key], ..Handling::default() });
        say(&mut board, life(2, 2), Ask::Present);
        assert!(matches!(take(&mut board, life(1, 1)), Reply::NotYou));
        (0..=SILENT_PULSES_IF_REBORN).for_each(|_| board.pulse());
        assert!(matches!(take(&mut board, life(1, 1)), Reply::Granted(_)));
    }

    #[test]
    fn only_a_worker_that_falls_silent_has_died() {
        let end_when_heard = |heard: Option<Life>| {
            let (mut board, mut ended) = board(Handling::default());
            take(&mut board, life(1, 1));
            (1..99).find_map(|pulses| {
                heard.map(|worker| say(&mut board, worker, Ask::Present));
                board.pulse();
                Some((matches!(ended.try_recv().ok()?, End::Died(_)), pulses))
            })
        };
        assert_eq!(end_when_heard(None), Some((true, 16)));
        assert_eq!(end_when_heard(Some(life(1, 7))), Some((true, 4)));
        assert_eq!(end_when_heard(Some(life(1, 1))), Some((false, 19)));
    }

    #[test]
    fn a_worker_that_gives_up_or_takes_another_order_has_dropped_its_own() {
        let another = Ask::Take { sealing: SealingSecret::from_seed([1; 32]).public() };
        for (order, ask) in [(ORDER, Ask::GiveUp), (B256::repeat_byte(8), another)] {
            let (mut board, mut ended) = board(Handling::default());
            take(&mut board, life(1, 1));
            board.answer(&PrivateKeySigner::random(), Request { worker: life(1, 1), order, ask }, b"");
            assert!(matches!(ended.try_recv(), Ok(End::Dropped(key)) if key == life(1, 1).key));
        }
    }

    #[test]
    fn half_of_the_workers_stay_free_of_what_is_aside() {
        let (mut board, _ended) = board(Handling { is_aside: true, ..Handling::default() });
        say(&mut board, life(1, 1), Ask::Present);
        assert!(matches!(take(&mut board, life(2, 2)), Reply::NotYou));
        assert!(matches!(take(&mut board, life(1, 1)), Reply::Granted(_)));
    }

    #[test]
    fn a_worker_that_hangs_loses_its_order_once_another_is_there() {
        let (mut board, mut ended) = board(Handling { patience_seconds: Some(5), ..Handling::default() });
        take(&mut board, life(1, 1));
        for _ in 0..20 {
            say(&mut board, life(1, 1), Ask::StillWanted);
            board.pulse();
        }
        assert!(ended.try_recv().is_err());
        say(&mut board, life(2, 2), Ask::Present);
        board.pulse();
        assert!(matches!(ended.try_recv(), Ok(End::Dropped(_))));
    }

    #[test]
    fn an_order_that_no_worker_may_take_ends() {
        let (mut board, mut ended) = board(Handling { never: vec![life(1, 1).key], ..Handling::default() });
        for _ in 0..=NOBODY_PULSES {
            assert!(ended.try_recv().is_err());
            say(&mut board, life(1, 1), Ask::Present);
            board.pulse();
        }
        assert!(matches!(ended.try_recv(), Ok(End::Nobody)));
    }
}
