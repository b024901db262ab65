//! Who may read a job's evidence, and who may not.

use std::fs;

use alloy::primitives::B256;
use futures_util::TryStreamExt;
use holdback_api::{Job, Posting, Role};
use holdback_client::{Client, JobView, Wallet};
use holdback_jobs::dossier::Dossier;
use holdback_protocol::escrow::{Party, Stage};
use holdback_protocol::sealed::{Envelope, SealingSecret};
use tempfile::TempDir;

use crate::court::{Court, RULING_TIME, secret_of};
use crate::support::{self, attempt};

/// The dossier and its package, or the code of the refusal.
async fn fetch(caller: &Client, id: B256, key: Option<&SealingSecret>) -> Result<(Dossier, String), String> {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("dossier");
    caller.dossier(id, key.is_none(), &file).await.map_err(|error| error.code().to_owned())?;
    assert_eq!(Dossier::read(&file, None, folder.path()).is_ok(), key.is_none());
    let dossier = Dossier::read(&file, key, folder.path()).unwrap();
    let package = fs::read_to_string(dossier.package.as_ref().unwrap()).unwrap();
    Ok((dossier, package))
}

async fn listed(caller: &Client, view: JobView) -> Vec<B256> {
    caller.jobs(view, None).map_ok(|job: Job| job.id).try_collect().await.unwrap()
}

#[tokio::test]
async fn a_private_job_opens_to_the_panel_with_its_case_and_to_nobody_else() {
    let mut court = Court::new().await;
    let (key, outsider) = (secret_of(court.arbiter.address()), court.buyer.with_signer(Wallet::random()));
    let job = court.hire(court.offer()).await;
    assert_eq!(fetch(&court.provider, job.id, None).await.unwrap_err(), "wrong_state");
    let job = attempt(&court.provider, &job, "secret work").await.0;
    assert_eq!(fetch(&court.arbiter, job.id, Some(&key)).await.unwrap_err(), "not_found");
    assert_eq!(court.stranger.job(job.id).await.unwrap_err().code(), "not_found");
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(court.provider.disclose(job.id, file.path()).await.unwrap_err().code(), "wrong_state");

    court.stranger.challenge(&job.terms, B256::ZERO).await.unwrap();
    let case = court.case_is(job.id, Stage::Open).await.case.unwrap();
    assert_eq!(case.until - case.evidence_due, u64::from(RULING_TIME / 2));
    let (dossier, package) = fetch(&court.arbiter, job.id, Some(&key)).await.unwrap();
    assert_eq!((package.as_str(), dossier.work.as_deref()), ("a task", Some(&b"secret work"[..])));
    assert_eq!(dossier.verdict.unwrap().message.evidence, dossier.evidence.unwrap().digest().0);
    assert!(
        dossier.delivery_key.is_some() && dossier.acknowledgement.is_some() && dossier.submission.is_some()
    );
    assert!(Envelope::from_bytes(&dossier.envelope.unwrap()).unwrap().key_for(job.id, &key).is_ok());
    assert_eq!(listed(&court.arbiter, JobView::Arbiter).await, [job.id]);

    let seen = court.stranger.job(job.id).await.unwrap();
    assert_eq!((seen.roles, seen.submissions.len()), (vec![Role::Challenger], 0));
    for caller in [&court.buyer, &court.provider, &court.stranger] {
        assert_eq!(fetch(caller, job.id, Some(&key)).await.unwrap_err(), "wrong_party");
        assert_eq!(caller.disclosures(job.id).await.unwrap_err().code(), "wrong_party");
    }
    for caller in [&court.buyer, &court.arbiter, &court.stranger] {
        assert_eq!(fetch(caller, job.id, None).await.unwrap_err(), "wrong_party");
    }
    assert_eq!(fetch(&court.provider, job.id, None).await.unwrap().1, "the base");
    assert_eq!(court.stranger.spec(job.id).await.unwrap_err().code(), "wrong_party");
    assert_eq!(court.stranger.receipt(job.id, None).await.unwrap_err().code(), "wrong_party");
    assert_eq!(outsider.disclose(job.id, file.path()).await.unwrap_err().code(), "not_found");

    for (caller, bytes, result) in [
        (&court.provider, "a", Ok(1)),
        (&court.stranger, "b", Ok(2)),
        (&court.provider, "c", Ok(3)),
        (&court.provider, "d", Ok(4)),
        (&court.provider, "a", Ok(1)),
        (&court.provider, "e", Err("too_many".to_owned())),
        (&court.arbiter, "f", Err("wrong_party".to_owned())),
    ] {
        fs::write(file.path(), bytes).unwrap();
        let disclosed = caller.disclose(job.id, file.path()).await;
        assert_eq!(disclosed.map(|it| it.number).map_err(|error| error.code().to_owned()), result);
    }
    let left = court.arbiter.disclosures(job.id).await.unwrap();
    assert_eq!((left.len(), left[2].by), (4, court.stranger.address()));
    court.lose_the_database();
    court.case_is(job.id, Stage::Open).await;
    assert_eq!(court.arbiter.disclosures(job.id).await.unwrap(), left);
    court.arbiter.disclosure(job.id, 2, file.path()).await.unwrap();
    assert_eq!(fs::read(file.path()).unwrap(), b"b");

    court.rule(&job, false, Party::Nobody).await;
    assert_eq!(court.buyer.disclose(job.id, file.path()).await.unwrap_err().code(), "wrong_state");
    assert_eq!(fetch(&court.buyer, job.id, None).await.unwrap_err(), "wrong_party");
}

#[tokio::test]
async fn anyone_can_replay_a_decided_public_job_and_only_its_buyer_sees_the_whole_task() {
    let court = Court::new().await;
    let offer = holdback_client::Offer { attempts: 2, ..court.offer() };
    let posting = support::hiring(&court.buyer, &court.provider, &court.task, offer).await;
    let job = court.buyer.post(&Posting { public: true, ..posting }).await.unwrap();
    court.hire(court.offer()).await;
    assert_eq!(listed(&court.stranger, JobView::Public).await, [job.id]);
    let job = attempt(&court.provider, &job, "not yet").await.0;
    assert_eq!(fetch(&court.stranger, job.id, None).await.unwrap_err(), "wrong_party");

    attempt(&court.provider, &job, "pass").await;
    let (dossier, package) = fetch(&court.stranger, job.id, None).await.unwrap();
    assert_eq!(
        (package.as_str(), dossier.work.unwrap(), dossier.delivery_key),
        ("the base", b"pass".to_vec(), None)
    );
    assert_eq!(dossier.spec, Some(court.stranger.spec(job.id).await.unwrap()));
    assert_eq!(fetch(&court.buyer, job.id, None).await.unwrap().1, "a task");
}
