//! What a node takes as an attested job and as a claim, and who may read a run.

use holdback_api::Posting;
use holdback_client::Offer;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::{State, Terms};
use holdback_protocol::evidence::Outcome;
use holdback_protocol::trajectory::{Assurance, Attestation, Condition, RunTerms};

use crate::support::{self, attempt};
use crate::vouching::{Story, Vouching, run, software};

pub const URL: &str = "https://example.test/done";

pub fn calling(terms: RunTerms) -> RunTerms {
    let call = Condition {
        method: "GET".into(),
        url: URL.into(),
        request_contains: Vec::new(),
        request_json: [].into(),
        status: None,
        response_contains: Vec::new(),
        response_json: [].into(),
    };
    RunTerms { calls: vec![call], ..terms }
}

#[tokio::test]
async fn terms_under_which_no_claim_could_count_are_refused() {
    let world = Vouching::new().await;
    let offer = Offer { provider: Some(world.provider.address()), ..world.offer() };
    let refusal = async |run: RunTerms, edit: fn(Terms) -> Terms| {
        let task = support::pin_run(&world.buyer, &run).await;
        let terms = world.buyer.terms(&task, &offer).unwrap();
        let posting = world.buyer.posting(task.id, terms.clone()).await.unwrap();
        world.buyer.post(&Posting { terms: edit(terms), ..posting }).await.unwrap_err().to_string()
    };
    let hardware = RunTerms { attested: Some(Assurance::Hardware), ..software() };
    let plain_time = |terms: Terms| Terms { gradingTime: 3720, ..terms };
    let no_arbiter = |terms: Terms| Terms {
        stake: 0,
        window: 0,
        arbiter: Default::default(),
        disputes: Default::default(),
        ..terms
    };
    for (refusal, words) in [
        (refusal(software(), |terms| Terms { stake: 0, ..terms }).await, "needs an arbiter and stake"),
        (refusal(software(), no_arbiter).await, "needs an arbiter and stake"),
        (refusal(software(), |terms| Terms { attempts: 2, ..terms }).await, "has one attempt"),
        (refusal(software(), plain_time).await, "needs a grading time of 5520 s"),
        (refusal(hardware, |terms| terms).await, "which this node cannot check"),
        (refusal(calling(RunTerms::default()), |terms| terms).await, "Only a recorded run"),
    ] {
        assert!(refusal.contains(words), "{refusal}");
    }
    assert_eq!(world.debited().await, 0);
}

#[tokio::test]
async fn a_bad_claim_is_refused_in_words_and_spends_nothing() {
    let world = Vouching::new().await;
    let job = world.job().await;
    let good = world.tell(&job, "pass", |_| ()).await;
    assert_eq!(world.provider.put_claim(job.id, &good.claim).await.unwrap_err().code(), "trajectory_missing");
    let junk = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(
        world.provider.put_trajectory(job.id, junk.path()).await.unwrap_err().code(),
        "trajectory_invalid"
    );
    for (caller, code) in [(&world.buyer, "wrong_party"), (&world.stranger, "not_found")] {
        assert_eq!(caller.put_trajectory(job.id, good.body.path()).await.unwrap_err().code(), code);
        assert_eq!(caller.put_claim(job.id, &good.claim).await.unwrap_err().code(), code);
    }

    type Edit<T> = fn(&mut T);
    let stories: [(Edit<Story>, &str); 8] = [
        (|story| story.job.job_id.0[0] ^= 1, "another job"),
        (|story| story.job.provider.0[0] ^= 1, "another provider"),
        (|story| story.job.round = 1, "another round or attempt"),
        (|story| story.job.attempt = 2, "another round or attempt"),
        (|story| story.evidence.spec = Digest::of(b"easier"), "another task"),
        (|story| story.evidence.runs[0].tests[0].outcome = Outcome::Failed, "not of a pass"),
        (|story| story.evidence.changes[0].path = "test.py".into(), "not of a pass"),
        (|story| story.attestation = Attestation::Nitro { document: [1].into() }, "attestation is refused"),
    ];
    for (edit, words) in stories {
        let refusal = world.send(&world.tell(&job, "pass", edit).await).await.unwrap_err();
        assert!(refusal.code() == "claim_invalid" && refusal.to_string().contains(words), "{refusal}");
    }
    world.provider.put_trajectory(job.id, good.body.path()).await.unwrap();
    let changes: [(Edit<holdback_api::Claim>, &str); 6] = [
        (|claim| claim.extract.seal.summary.totals.commands = 9, "claim_invalid"),
        (|claim| claim.evidence.runs[0].confinement.seccomp = true, "claim_invalid"),
        (|claim| claim.evidence.submission = Digest::of(b"other work"), "claim_invalid"),
        (|claim| claim.keys.panel.clear(), "claim_invalid"),
        (|claim| claim.signature = [1; 65].into(), "signature_invalid"),
        (|claim| claim.attempt = 2, "wrong_attempt"),
    ];
    for (edit, code) in changes {
        let mut claim = good.claim.clone();
        edit(&mut claim);
        assert_eq!(world.provider.put_claim(job.id, &claim).await.unwrap_err().code(), code);
    }
    assert!(world.provider.job(job.id).await.unwrap().submissions.is_empty());

    world.send(&good).await.unwrap();
    let other = world.tell(&job, "pass again", |_| ()).await;
    assert!(matches!(world.send(&other).await.unwrap_err().code(), "grading" | "wrong_state"));
    assert_eq!(run(&world.verdict(job.id).await).audited, Some(false));
    world.send(&good).await.unwrap();
}

#[tokio::test]
async fn a_replaced_upload_leaves_the_disk_and_a_claim_covers_only_its_own_work() {
    let mut world = Vouching::new().await;
    let job = world.job().await;
    let blobs = || {
        let shards = std::fs::read_dir(world.stage.data.path().join("blobs")).unwrap();
        shards.map(|shard| std::fs::read_dir(shard.unwrap().path()).unwrap().count()).sum::<usize>()
    };
    let mut counts = Vec::new();
    for _ in 0..3 {
        let told = world.tell(&job, "pass", |_| ()).await;
        world.provider.put_trajectory(job.id, told.body.path()).await.unwrap();
        world.provider.put_claim(job.id, &told.claim).await.unwrap();
        counts.push(blobs());
    }
    assert_eq!(counts, [counts[0]; 3]);
    let plain = attempt(&world.provider, &job, "fail").await.0;
    assert_eq!((plain.state, plain.run, world.gradings()), (State::Failed, None, 1));

    world.task = support::pin(&world.buyer).await;
    let job = world.job().await;
    assert_eq!(world.send(&world.tell(&job, "pass", |_| ()).await).await.unwrap_err().code(), "not_attested");
}

#[tokio::test]
async fn a_task_with_calls_takes_only_a_run_that_shows_them() {
    let mut world = Vouching::new().await;
    world.draw_every_claim();
    world.task = support::pin_run(&world.buyer, &calling(software())).await;
    let job = world.job().await;
    assert_eq!(world.provider.submit(&job, b"pass").await.unwrap_err().code(), "run_required");
    let elsewhere = world.tell(&job, "pass", |story| story.calls.push("https://example.test/other")).await;
    assert!(world.send(&elsewhere).await.unwrap_err().to_string().contains("No recorded run shows"));

    world.send(&world.tell(&job, "pass", |story| story.calls.push(URL)).await).await.unwrap();
    assert_eq!(run(&world.verdict(job.id).await).audited, Some(true));
    world.audit(job.id, State::Paid).await;
}
