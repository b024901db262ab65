//! `one` and `other` stand for two processes on one database.

use std::collections::BTreeMap;

use holdback_store::{Batch, Error, Reply, Row, Stage, States, Store};

fn put(kind: &'static str, id: &str, version: u64, body: &str) -> Row {
    Row { kind, id: id.into(), version, body: body.into(), ..Row::default() }
}

async fn commit(store: &Store, fill: impl FnOnce(&mut Batch)) -> Result<(), Error> {
    let mut batch = Batch::default();
    fill(&mut batch);
    store.commit("test", batch).await
}

pub async fn a_stale_write_stores_nothing_of_its_batch(one: &Store, other: &Store) {
    let text = "'); DROP TABLE records; -- é";
    commit(one, |batch| batch.put(put("stale", "a", 0, text))).await.unwrap();
    for version in [0, 2] {
        let stale = commit(other, |batch| {
            batch.enqueue("stale".into(), "message".into());
            batch.put(put("stale", "a", version, "second"));
        });
        assert!(matches!(stale.await, Err(Error::Conflict)));
    }
    assert_eq!(other.record("stale", "a").await.unwrap().unwrap().body, text);
    assert_eq!(one.queued("stale").await.unwrap(), None);
}

pub async fn racing_writers_lose_no_update_and_no_event(one: &Store, other: &Store) {
    commit(one, |batch| batch.put(put("race", "n", 0, "0"))).await.unwrap();
    let add_twenty = |store: Store| async move {
        let mut added = 0;
        while added < 20 {
            let record = store.record("race", "n").await.unwrap().unwrap();
            let next = (record.body.parse::<u32>().unwrap() + 1).to_string();
            let written = commit(&store, |batch| {
                batch.put(put("race", "n", record.version, &next));
                batch.announce(
                    vec!["ann".into(), "ann".into(), "bo".into()],
                    next.clone(),
                    "added".into(),
                    5,
                );
            });
            match written.await {
                Ok(()) => added += 1,
                Err(error) => assert!(matches!(error, Error::Conflict), "{error}"),
            }
        }
    };
    for writer in [one, other, one, other].map(|store| tokio::spawn(add_twenty(store.clone()))) {
        writer.await.unwrap();
    }
    let events = other.events("ann", None, 0, 1000).await.unwrap();
    let subjects: Vec<u32> = events.iter().map(|event| event.subject.parse().unwrap()).collect();
    assert_eq!(subjects, (1..=80).collect::<Vec<_>>());
    assert_eq!(one.events("bo", None, events[77].sequence, 1).await.unwrap(), events[78..79]);
    assert_eq!(one.events("bo", Some("7"), 0, 10).await.unwrap(), events[6..7]);
    assert_eq!(one.events("stranger", Some("7"), 0, 10).await.unwrap(), []);
}

pub async fn a_shelf_pages_without_gaps(store: &Store) {
    let filled = commit(store, |batch| {
        for number in 0..7 {
            let (id, state) = (number.to_string(), ["even", "odd"][number % 2].to_owned());
            batch.tally("book", None, state.clone());
            batch.put(Row { state, block: number as u64, ..put("book", &id, 0, &id) });
            batch.shelve("books".into(), format!("place-{id}"), "book", id);
        }
        batch.unshelve("books".into(), "4".into());
        batch.shelve("books".into(), "place-9".into(), "book", "0".into());
    });
    filled.await.unwrap();
    let bodies = async |state, before| {
        let page = store.shelf("books", state, before, 3).await.unwrap();
        page.into_iter().map(|(_, body)| body).collect::<String>()
    };
    assert_eq!(bodies(None, None).await, "653");
    assert_eq!(bodies(None, Some("place-3")).await, "210");
    assert_eq!(bodies(Some("even"), Some("place-6")).await, "20");
    assert_eq!(store.resting_above("book", 5).await.unwrap(), ["6"]);
    let counts = async || store.count_by_state("book").await.unwrap().into_iter().collect::<BTreeMap<_, _>>();
    assert_eq!(counts().await, [("even".into(), 4), ("odd".into(), 3)].into());

    // A state that many are in is looked for in another way.
    commit(store, |batch| (0..3000).for_each(|_| batch.tally("book", Some("odd".into()), "even".into())))
        .await
        .unwrap();
    assert_eq!((counts().await["even"], bodies(Some("even"), Some("place-6")).await), (3004, "20".into()));
    store.recount("book").await.unwrap();
    assert_eq!(counts().await, [("even".into(), 4), ("odd".into(), 3)].into());
    assert_eq!(bodies(None, Some("\0")).await, "");
}

/// By way of a SQLite file, as a backup goes.
pub async fn a_copy_has_every_row(store: &Store, copy: Store) {
    let folder = tempfile::tempdir().unwrap();
    let between = Store::sqlite(&folder.path().join("between")).await.unwrap();
    commit(store, |batch| (0..250).for_each(|it| batch.put(put("many", &format!("{it:03}"), 0, "7"))))
        .await
        .unwrap();
    assert_eq!(store.copy_into(&between).await.unwrap(), between.copy_into(&copy).await.unwrap());
    assert!(matches!(between.copy_into(&copy).await, Err(Error::NotEmpty)));
    for either in [store, &copy] {
        commit(either, |batch| batch.announce(vec!["copied".into()], "x".into(), "y".into(), 1))
            .await
            .unwrap();
    }
    let seen = async |store: &Store| {
        let (many, books) =
            (store.records_after("many", "010", 999).await, store.shelf("books", Some("odd"), None, 9).await);
        let (events, outbox) =
            (store.events("copied", None, 0, 9).await, store.outbox(Stage::Waiting, 9).await);
        (
            many.unwrap(),
            books.unwrap(),
            events.unwrap(),
            outbox.unwrap(),
            store.record("stale", "a").await.unwrap(),
        )
    };
    assert_eq!((seen(&copy).await.0.len(), seen(&copy).await), (239, seen(store).await));
}

pub async fn slow_work_has_one_holder(one: &Store, other: &Store) {
    let row = Row { work_at: Some(10), due_at: Some(50), ..put("work", "w", 0, "") };
    commit(one, |batch| batch.put(row)).await.unwrap();
    assert_eq!(one.backlog("work").await.unwrap(), 1);
    assert_eq!(one.claim("work", States::Only("other"), "one", 10, 20).await.unwrap(), None);
    assert_eq!(one.claim("work", States::Any, "one", 9, 20).await.unwrap(), None);
    let (first, second) = tokio::join!(
        one.claim("work", States::Any, "one", 10, 20),
        other.claim("work", States::Any, "other", 10, 20)
    );
    assert_eq!([first.unwrap(), second.unwrap()].into_iter().flatten().count(), 1);
    assert_eq!(one.claim("work", States::Any, "third", 20, 30).await.unwrap().as_deref(), Some("w"));
    assert!(!one.hold("work", "w", "one", 40).await.unwrap());
    one.release_all("third").await.unwrap();
    assert_eq!(other.claim("work", States::Any, "other", 21, 30).await.unwrap().as_deref(), Some("w"));

    assert!(one.due("work", 49, 10).await.unwrap().is_empty());
    commit(one, |batch| batch.wake("work", "w".into())).await.unwrap();
    assert_eq!(one.due("work", 0, 10).await.unwrap(), ["w"]);
}

pub async fn a_long_lane_does_not_hold_up_the_others(store: &Store) {
    let filled = commit(store, |batch| {
        for (time, id) in (1..).zip(["a1", "a2", "a3", "b1", "b2", "c1"]) {
            batch.put(Row { work_at: Some(time), lane: id[..1].into(), ..put("lanes", id, 0, "") });
        }
    });
    filled.await.unwrap();
    let mut order = Vec::new();
    while let Some(id) = store.claim("lanes", States::AllBut("other"), "one", 10, 20).await.unwrap() {
        order.push(id);
    }
    assert_eq!(order, ["c1", "b1", "a1", "b2", "a2", "a3"]);
}

pub async fn a_lost_lease_fences_its_old_holder(one: &Store, other: &Store) {
    assert!(one.lease("chain", "one", 0, 10).await.unwrap());
    assert!(!other.lease("chain", "other", 9, 20).await.unwrap());
    assert!(one.lease("chain", "one", 9, 15).await.unwrap());
    commit(one, |batch| batch.require_lease("chain", "one")).await.unwrap();
    assert!(other.lease("chain", "other", 15, 30).await.unwrap());
    assert!(matches!(commit(one, |batch| batch.require_lease("chain", "one")).await, Err(Error::LeaseLost)));
}

pub async fn a_message_is_queued_once(store: &Store) {
    for (id, message) in [("z", "first"), ("a", "second"), ("z", "again")] {
        commit(store, |batch| batch.enqueue(id.into(), message.into())).await.unwrap();
    }
    let waiting = store.outbox(Stage::Waiting, usize::MAX).await.unwrap();
    assert_eq!(waiting.iter().map(|queued| &queued.message).collect::<Vec<_>>(), ["first", "second"]);
    commit(store, |batch| batch.advance("z".into(), Stage::Finished, "mined".into())).await.unwrap();
    assert_eq!(store.queued("z").await.unwrap().unwrap().progress, "mined");
    store.prune(u64::MAX).await.unwrap();
    assert_eq!(store.outbox_length(Stage::Finished).await.unwrap(), 0);
    assert_eq!(store.outbox_length(Stage::Waiting).await.unwrap(), 1);
}

pub async fn nonces_and_replies_last_until_they_expire(one: &Store, other: &Store) {
    assert!(one.spend_nonce("n", 100).await.unwrap());
    assert_eq!(one.reserve_reply("k", "a", 100).await.unwrap(), Reply { request: "a".into(), answer: None });
    one.keep_reply("k", 202, "first").await.unwrap();
    other.keep_reply("k", 200, "second").await.unwrap();
    one.prune(100).await.unwrap();
    assert!(!other.spend_nonce("n", 100).await.unwrap());
    let kept = Reply { request: "a".into(), answer: Some((202, "first".into())) };
    assert_eq!(other.reserve_reply("k", "b", 100).await.unwrap(), kept);
    one.prune(101).await.unwrap();
    assert!(other.spend_nonce("n", 200).await.unwrap());
    assert_eq!(other.reserve_reply("k", "b", 200).await.unwrap().request, "b");
}

pub async fn a_webhook_is_behind_until_it_has_every_new_event(store: &Store) {
    for id in ["h", "h", "one too many"] {
        store.add_webhook(id, "ann", "https://example.test", 1).await.unwrap();
    }
    assert_eq!(store.webhooks("ann").await.unwrap().len(), 1);
    assert_eq!(store.webhooks_behind(0, 10).await.unwrap(), []);
    commit(store, |batch| batch.announce(vec!["ann".into()], "s".into(), "new".into(), 1)).await.unwrap();
    let mut webhook = store.webhooks_behind(0, 10).await.unwrap().remove(0);
    store.update_webhook(&webhook, 5).await.unwrap();
    assert_eq!(store.webhooks_behind(4, 10).await.unwrap(), []);
    webhook.delivered += 1;
    store.update_webhook(&webhook, 0).await.unwrap();
    assert_eq!(store.webhooks_behind(9, 10).await.unwrap(), []);
    assert!(!store.remove_webhook("h", "bo").await.unwrap());
    assert!(store.remove_webhook("h", "ann").await.unwrap());
}

pub async fn a_feed_holds_each_record_once_as_it_is_now(one: &Store, other: &Store) {
    for (kind, id, version, body) in
        [("fed", "a", 0, "old"), ("fed", "b", 0, "b"), ("also", "a", 0, "a"), ("fed", "a", 1, "new")]
    {
        let write = |batch: &mut Batch| {
            batch.put(put(kind, id, version, body));
            batch.feed("feed", kind, id.into());
        };
        commit(one, write).await.unwrap();
    }
    let all = other.feed("feed", 0, 10).await.unwrap();
    assert_eq!(all.iter().map(|fed| &*fed.body).collect::<Vec<_>>(), ["b", "a", "new"]);
    assert_eq!(other.feed("feed", all[0].sequence, 1).await.unwrap(), all[1..2]);
}
