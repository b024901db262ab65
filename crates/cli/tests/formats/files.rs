//! Files that the binary opens only on its way to a grading, a model or a real chain, read here by the same functions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use alloy::primitives::{Bytes, keccak256};
use holdback_api::tickets::NewTicket;
use holdback_api::{Posting, Route};
use holdback_attest::Allowed;
use holdback_chain::Deployed;
use holdback_chain::relay::Flight;
use holdback_client::Signer;
use holdback_discovery::{Embedder, Embedding};
use holdback_grader::package;
use holdback_jobs::dossier::Dossier;
use holdback_judge::Models;
use holdback_protocol::receipt;
use holdback_protocol::sealed::{Envelope, SealingSecret};
use holdback_protocol::trajectory::{Attestation, Seal};
use holdback_protocol::verdict::Decision;
use serde_json::{Value, from_value, json};

use crate::VERSIONS;
use crate::sample::Sample;

#[test]
fn a_package_holds_the_task_that_was_paid_for_and_a_sealed_dossier_opens_for_a_member() {
    for sample in VERSIONS.map(Sample::unpack) {
        let spec_of = |file| receipt::verify(&sample.bytes(file)).unwrap().receipt.spec;
        for (name, receipt) in [("hidden", "receipts/paid.json"), ("answer", "receipts/ordered.json")] {
            let project = package::unpack(&sample.path(&format!("{name}.package")), &sample.path(name));
            assert_eq!(project.unwrap().differs_from(&spec_of(receipt)), None);
        }

        let (id, label) = (sample.about.challenged, keccak256("holdback v1 arbiter's sealing key"));
        let secret = SealingSecret::from_seed(sample.wallet("ben").delivery_seed(label));
        let dossier = Dossier::read(&sample.path("challenged.dossier"), Some(&secret), &sample.path(""));
        let (dossier, work) = (dossier.unwrap(), sample.bytes("task/42.patch"));
        assert_eq!((dossier.job_id(), &*dossier.statement), (id, "That was the task"));
        assert_eq!(
            (dossier.spec, dossier.work.as_ref()),
            (Some(spec_of("receipts/challenged.json")), Some(&work))
        );
        assert_eq!(
            dossier.verdict.unwrap().message.submission,
            dossier.acknowledgement.unwrap().message.content
        );
        let envelope = Envelope::from_bytes(&dossier.envelope.unwrap()).unwrap();
        assert_eq!(envelope.open(id, &envelope.key_for(id, &secret).unwrap()).unwrap(), work);
    }
}

/// The contents of the saved files in a folder.
fn saved_in(folder: &Path) -> Vec<Value> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|file| file.extension() == Some("json".as_ref()));
    files
        .map(|file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap()["content"].take())
        .collect()
}

/// Their names hash a package, whose bytes depend on the machine's git, so no command is sure to find them.
#[test]
fn saved_postings_and_hires_name_what_was_bought() {
    for sample in VERSIONS.map(Sample::unpack) {
        let deployment = Deployed::parse(&sample.bytes("data/deployment.json")).unwrap().deployment;
        let home = sample.path("homes/buyer");
        let is_saved =
            |posting: &Posting| home.join(format!("jobs/{:x}", deployment.job_id(&posting.terms))).exists();
        let mut hire = saved_in(&home.join("hires")).into_iter().find(Value::is_array).unwrap()[0].take();
        let (route, posting): (Route, Posting) =
            (from_value(hire["route"].take()).unwrap(), from_value(hire["posting"].take()).unwrap());
        assert!(route.id == posting.terms.salt && is_saved(&posting));

        let (tickets, jobs): (Vec<_>, Vec<_>) =
            saved_in(&home.join("postings")).into_iter().partition(|it| it["payment"].is_object());
        assert!(!jobs.is_empty() && jobs.into_iter().all(|it| is_saved(&from_value(it).unwrap())));
        let buyer_of = |ticket| from_value::<NewTicket>(ticket).unwrap().terms.buyer;
        assert_eq!(tickets.into_iter().map(buyer_of).collect::<BTreeSet<_>>(), [posting.terms.buyer].into());
    }
}

#[test]
fn the_receipts_of_local_runs_keep_their_signatures() {
    for sample in VERSIONS.map(Sample::unpack) {
        let agents = fs::read_dir(sample.path("homes/rival/receipts")).unwrap();
        let verdict_of = |mut receipt: Value| {
            let seal: Seal = from_value(receipt["seal"].take()).unwrap();
            seal.check().unwrap();
            (receipt["agent"].as_str().unwrap().to_owned(), seal.summary.verdict.unwrap().0)
        };
        let verdicts: BTreeMap<_, _> =
            agents.flat_map(|agent| saved_in(&agent.unwrap().path())).map(verdict_of).collect();
        assert_eq!(verdicts, [("right".into(), Decision::Pass), ("wrong".into(), Decision::Fail)].into());
    }
}

#[test]
fn a_transaction_that_was_under_way_is_still_known() {
    for sample in VERSIONS.map(Sample::unpack) {
        let stored =
            &serde_json::from_slice::<Value>(&sample.bytes("flight.json")).unwrap()["data"]["flying"];
        assert_eq!(from_value::<Flight>(stored.clone()).unwrap().hash().to_string(), stored["newest"]);
    }
}

#[test]
fn an_operators_files_are_read() {
    for sample in VERSIONS.map(Sample::unpack) {
        let deployed = Deployed::parse(&sample.bytes("deployment.json")).unwrap();
        let receipt = receipt::verify(&sample.bytes("receipts/unaudited.json")).unwrap().receipt;
        assert!(deployed.tribunal.is_some() && deployed.deployment == receipt.deployment);

        let agents = holdback_harness::read_agents(&sample.path("settings/agents.toml")).unwrap();
        assert_eq!((agents.len(), agents["wrong"].timeout_seconds), (2, 1200));
        let prices = holdback_gateway::price_table(Some(&sample.bytes("settings/prices.toml"))).unwrap();
        assert_eq!(serde_json::to_value(prices).unwrap()["models"]["stand-in"]["output"], "75");
        let models = Models::parse(&sample.bytes("settings/models.toml"), |_| None).unwrap();
        assert!(models.named("local").is_some());
        let levels = Allowed::parse(&sample.bytes("settings/measurements.toml")).unwrap().levels();
        assert_eq!(levels.iter().map(ToString::to_string).collect::<Vec<_>>(), ["software", "tpm"]);
    }
}

#[test]
fn a_stored_embedding_is_still_near_its_text() {
    let model = Embedder::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/model")).unwrap();
    for sample in VERSIONS.map(Sample::unpack) {
        let stored: Bytes = serde_json::from_slice(&sample.bytes("embedding.json")).unwrap();
        let cosine_to = |text| Embedding::from_bytes(&stored).cosine(&model.embed(text).unwrap());
        assert!(cosine_to("Says the answer") > cosine_to("The ferry line opened in 2019") + 0.3);
    }
}

/// No enclave made a sample. What is inside these fields is in its maker's format, which `holdback-attest` tests.
#[test]
fn an_enclaves_evidence_keeps_its_fields() {
    for evidence in [
        json!({"tdx": {"quote": "0x01", "collateral": "{}"}}),
        json!({"sev_snp": {"report": "0x01", "certificate": "0x02"}}),
        json!({"nitro": {"document": "0x01"}}),
    ] {
        assert_eq!(json!(from_value::<Attestation>(evidence.clone()).unwrap()), evidence);
    }
}
