//! A pool whose workers follow a script.

use std::collections::VecDeque;

use ed25519_dalek::SigningKey;
use holdback_protocol::verdict::ReasonCode;

use super::*;
use crate::examination::{Effort, Rehearsal, Replay, Trial};
use crate::examiner::Permissions;
use crate::testing::{Fixture, spec};

const PERMISSIONS: Permissions =
    Permissions { setup: false, image: false, test_seconds_max: 50, test_bytes_max: 0 };

#[derive(Clone, Copy)]
enum Act {
    Drops,
    Dies,
    Inspects,
    Replays { pass: bool },
}

struct Scripted {
    /// Which worker draws each order, and what it does.
    script: Mutex<VecDeque<(u8, Act)>>,
    handlings: Mutex<Vec<Handling>>,
}

impl Workers for Scripted {
    fn admit(&self, _: Vec<WorkerKey>) {}

    fn present(&self) -> Vec<WorkerKey> {
        [1, 2, 3].map(key).into()
    }

    fn order<'a>(&'a self, folder: &'a Path, handling: Handling) -> BoxFuture<'a, io::Result<Outcome>> {
        self.handlings.lock().unwrap().push(handling);
        let next = self.script.lock().unwrap().pop_front();
        Box::pin(async move {
            let (worker, answer) = match next {
                None => return Ok(Outcome::Nobody),
                Some((worker, Act::Drops)) => return Ok(Outcome::Dropped(key(worker))),
                Some((worker, Act::Dies)) => return Ok(Outcome::Died(key(worker))),
                Some((worker, Act::Inspects)) => (worker, Answer::Inspected(None)),
                Some((worker, Act::Replays { pass })) => (worker, Answer::Replayed(trial(pass))),
            };
            let signed = WorkersAnswer::signed(answer, &SigningKey::from_bytes(&[worker; 32]), Address::ZERO);
            fs::write(folder.join(ANSWER), stored::encode(&signed)).map(|()| Outcome::Answered(key(worker)))
        })
    }
}

fn key(worker: u8) -> WorkerKey {
    WorkerKey::of(&SigningKey::from_bytes(&[worker; 32]))
}

fn trial(passed: bool) -> Trial {
    let reason = if passed { ReasonCode::TestsPassed } else { ReasonCode::TestsFailed };
    let replay = Replay { passed, reason, message: String::new(), failures: Vec::new(), guards: Vec::new() };
    Trial { replays: vec![replay; 3], ..Trial::default() }
}

fn replay() -> Question {
    Question::Replay(Box::new(Rehearsal {
        spec: spec(),
        effort: Effort { permissions: PERMISSIONS, replays: 3, stops_at_agreement: true, sets_clock: false },
        expected: true,
        graded_between: (0, 0),
        runtime: None,
        shown: Vec::new(),
        is_vouched: true,
    }))
}

struct Asked {
    answer: Answer,
    handlings: Vec<Handling>,
    doubted: Vec<u8>,
}

/// Three workers are admitted, and no answer is drawn for a second grading.
async fn ask(question: Question, script: &[(u8, Act)]) -> Asked {
    let fixture = Fixture::new().await;
    let (parts, folder) = (fixture.desk.parts(), fixture.folder.path());
    for worker in 1..=3 {
        Roster::change(&parts.store, |roster| roster.admit(key(worker))).await.unwrap();
    }
    let pool = Pool {
        dispatcher: Scripted {
            script: Mutex::new(script.iter().copied().collect()),
            handlings: Mutex::default(),
        },
        local: Subprocess { cache: folder.into(), private: Vec::new() },
        store: parts.store.clone(),
        blobs: parts.blobs.clone(),
        verifier: Address::ZERO,
        regrade_rate: Chance::NEVER,
        state: PoolState::default(),
    };
    pool.follow_roster().await.unwrap();
    let answer = pool.ask(folder, question).await;
    let roster = Roster::read(&parts.store).await.unwrap();
    let doubted = (1..=3).filter(|worker| roster.doubts(key(*worker))).collect();
    Asked { answer, handlings: pool.dispatcher.handlings.into_inner().unwrap(), doubted }
}

#[tokio::test]
async fn a_replay_counts_once_another_worker_finds_the_same() {
    let [fails, passes] = [false, true].map(|pass| Act::Replays { pass });
    let agreed = ask(replay(), &[(1, fails), (2, fails)]).await;
    assert!(matches!(agreed.answer, Answer::Replayed(trial) if trial.refutes_claim()));
    assert_eq!((&agreed.handlings[1].never[..], agreed.doubted), (&[key(1)][..], Vec::new()));

    let outvoted = ask(replay(), &[(1, fails), (2, passes), (3, passes)]).await;
    assert!(matches!(outvoted.answer, Answer::Replayed(trial) if !trial.refutes_claim()));
    assert_eq!((&outvoted.handlings[2].never[..], outvoted.doubted), (&[key(1), key(2)][..], vec![1]));
}

#[tokio::test]
async fn a_replay_that_nobody_seconds_finds_nothing() {
    let [fails, passes] = [false, true].map(|pass| Act::Replays { pass });
    for (script, doubted) in [(&[(1, fails)][..], Vec::new()), (&[(1, fails), (2, passes)][..], vec![1, 2])] {
        let asked = ask(replay(), script).await;
        assert_eq!(
            (asked.answer.into_problem().message, asked.doubted),
            ("The node's graders gave no answer that it can use".to_owned(), doubted)
        );
    }
}

#[tokio::test]
async fn a_worker_that_drops_an_order_is_shunned_and_the_next_has_longer() {
    let asked =
        ask(Question::Inspect(PERMISSIONS), &[(1, Act::Drops), (2, Act::Drops), (3, Act::Inspects)]).await;
    assert!(matches!(asked.answer, Answer::Inspected(None)));
    let seen: Vec<_> = asked.handlings.into_iter().map(|it| (it.unless_alone, it.patience_seconds)).collect();
    assert_eq!(
        seen,
        [(Vec::new(), Some(1000)), (vec![key(1)], Some(2000)), (vec![key(1), key(2)], Some(4000))]
    );
}

#[tokio::test]
async fn only_the_deaths_of_several_workers_park_the_work() {
    for (script, code) in [
        ([1, 2].map(|worker| (worker, Act::Drops)).repeat(SENDINGS_MAX), "machine_failed"),
        (vec![(1, Act::Dies); DEATHS_MAX], "machine_failed"),
        ([1, 2].map(|worker| (worker, Act::Dies)).repeat(DEATHS_MAX / 2), KILLS_WORKERS),
    ] {
        assert_eq!(ask(Question::Inspect(PERMISSIONS), &script).await.answer.into_problem().code, code);
    }
}
