//! A dishonest verifier, played with the node's own key: it signs what it likes, and serves dossiers to match.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use alloy::primitives::B256;
use alloy::sol_types::SolStruct;
use holdback_api::Claim;
use holdback_chain::{Call, Escrow};
use holdback_client::{Chain, Client, Signer, Wallet};
use holdback_jobs::dossier::{Claimed, Dossier};
use holdback_protocol::digest::Digest;
use holdback_protocol::draw::{LOT_VERSION, LocalBeacon, Lot};
use holdback_protocol::escrow::{Commitment, Verdict};
use holdback_protocol::evidence::{Ending, Evidence, Outcome, Recorded, Vouched};
use holdback_protocol::receipt::{Inclusion, Signature, Signed};
use holdback_protocol::sealed::SealingSecret;
use tokio::runtime::Runtime;

use super::Court;
use super::forger::{Forgery, Story};
use crate::support::{eventually, wait_until};

pub struct Liar<'a> {
    court: &'a Court,
    pub runtime: Runtime,
    /// The node as the liar shows it.
    pub url: String,
}

impl<'a> Liar<'a> {
    pub fn new(court: &'a Court) -> Self {
        court.world.join_with_gas("liar");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (node, folder) = (court.world.node_url.replace("http://", ""), court.world.stage.path("forged"));
        std::fs::create_dir(&folder).unwrap();
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let (node, folder) = (node.clone(), folder.clone());
                std::thread::spawn(move || answer(caller, &node, &folder));
            }
        });
        Self { court, runtime: Runtime::new().unwrap(), url }
    }

    fn wallet(&self, user: &str) -> Wallet {
        Wallet::open(self.court.world.stage.path(&format!("homes/{user}/wallets/{user}.json")), "").unwrap()
    }

    /// Moves the chain's clock on, and waits until the node has noticed.
    pub fn pass_time(&self, seconds: u64) {
        let nodes_time = || self.runtime.block_on(self.client("liar")).node().time;
        let before = nodes_time();
        self.court.world.pass_time(seconds);
        wait_until(|| nodes_time() >= before + seconds / 2);
    }

    /// The dossier of a job that really passed, from which evidence can be copied.
    pub fn model(&self, id: &str) -> Dossier {
        let (stage, file) = (&self.court.world.stage, self.court.world.stage.path("model"));
        self.runtime.block_on(async {
            let buyer = self.client("buyer").await;
            buyer.dossier(id.parse().unwrap(), true, &file).await.unwrap();
        });
        Dossier::read(&file, None, &stage.path("")).unwrap()
    }

    /// Settles a verdict on `patch` that no grading gave, with evidence that says `shown`.
    pub fn settle(&self, id: &str, model: &Dossier, patch: &str, passed: bool, shown: bool) {
        let work = self.court.world.stage.read(patch).into_bytes();
        let mut evidence = Evidence { submission: Digest::of(&work), ..model.evidence.clone().unwrap() };
        if !shown {
            (evidence.runs[0].tests[0].outcome, evidence.runs[0].ending) =
                (Outcome::Failed, Ending::Exited(1));
        }
        self.settle_on(
            id.parse().unwrap(),
            Dossier { work: Some(work), evidence: Some(evidence), ..model.clone() },
            passed,
        );
    }

    /// Has the provider vouch for `script`, and commits that to a draw.
    pub fn commit(&self, id: &str, script: &str, story: Story, rate_per_million: u32) -> Committed {
        self.runtime.block_on(async {
            let (id, provider) = (id.parse().unwrap(), self.client("provider").await);
            let (job, forged) = (
                provider.job(id).await.unwrap(),
                Forgery::new(self.court, &provider, id, script, story).await,
            );
            let (_, claim) = provider.seal_attested(&job, &forged.work, &forged.attested()).await.unwrap();
            let (summary, beacon) = (forged.extract.seal.summary.binding(), beacon().beacon());
            let lot = Lot { version: LOT_VERSION, summary, rate_per_million, beacon, delay_seconds: 0 };
            let commitment = Commitment { jobId: id, round: 0, attempt: 1, lot: lot.digest().0.into() };
            let signature = self.as_verifier(&commitment).await;
            let call = Call::Commit(Signed { message: commitment, signature });
            let (chain, deployment) = (self.chain(&provider).await, provider.deployment().clone());
            let escrow = Escrow::connect(chain.provider(), deployment.escrow).await.unwrap();
            let mined = escrow.relay(&job.terms, &call).await.unwrap();
            let committed =
                Inclusion { transaction: mined.tx_hash, block: mined.block_number, time: mined.block_time };

            let package = self.court.world.stage.path("base");
            provider.base(id, &package).await.unwrap();
            let Claim { evidence, extract, keys, signature, .. } = claim;
            let vouched = Vouched {
                signature: Signature::Key(signature.clone()),
                lot,
                committed: Some(committed),
                round: self::beacon().round(lot.round(committed.time), u64::MAX),
                audited: false,
            };
            let dossier = Dossier {
                spec: Some(provider.spec(id).await.unwrap()),
                package: Some(package),
                work: Some(forged.work),
                claim: Some(Claimed { evidence, extract, keys, signature, lot: Some(lot) }),
                trajectory: Some(forged.body),
                ..Dossier::new(deployment, job.terms)
            };
            Committed { dossier, vouched }
        })
    }

    /// Pays a committed claim with no audit, whatever its round draws.
    pub fn believe(&self, committed: Committed, change: impl FnOnce(&mut Vouched)) -> Dossier {
        let Committed { dossier, mut vouched } = committed;
        change(&mut vouched);
        let Claimed { evidence, extract, .. } = dossier.claim.clone().unwrap();
        let trajectory = Some(Recorded { extract, vouched: Some(vouched) }.into());
        self.settle_on(
            dossier.job_id(),
            Dossier { evidence: Some(Evidence { trajectory, ..evidence }), ..dossier },
            true,
        )
    }

    /// Settles a verdict on the dossier's work and evidence, and publishes the dossier with that.
    fn settle_on(&self, id: B256, dossier: Dossier, passed: bool) -> Dossier {
        let dossier = self.runtime.block_on(async {
            let provider = self.client("provider").await;
            let (chain, job) = (self.chain(&provider).await, provider.job(id).await.unwrap());
            let sealed = provider.seal(&job, dossier.work.as_ref().unwrap()).await.unwrap();
            let message = Verdict {
                jobId: id,
                provider: provider.address(),
                round: 0,
                attempt: 1,
                passed,
                submission: sealed.submission.message.content,
                submittedAt: chain.now().await.unwrap(),
                evidence: dossier.evidence.as_ref().unwrap().digest().0.into(),
                wrappedKey: Default::default(),
            };
            let signature = self.as_verifier(&message).await;
            let escrow = Escrow::connect(chain.provider(), provider.deployment().escrow).await.unwrap();
            escrow.settle(&job.terms, &message, signature.bytes()).await.unwrap();
            Dossier {
                terms: job.terms,
                submission: Some(sealed.submission),
                acknowledgement: None,
                verdict: Some(Signed { message, signature }),
                envelope: Some(sealed.envelope.to_bytes()),
                delivery_key: Some(SealingSecret::from_seed(self.wallet("buyer").delivery_seed(id)).public()),
                ..dossier
            }
        });
        self.publish(&dossier);
        eventually(|| {
            self.court.world.ok("buyer", &format!("job show {id}"))["challengeable_until"].as_u64()
        });
        dossier
    }

    /// Serves it as the job's dossier, to watchers and to the panel.
    pub fn publish(&self, dossier: &Dossier) {
        let panel =
            self.runtime.block_on(async { self.client("provider").await.panel(dossier.terms.arbiter).await });
        let keys: Vec<_> = panel.unwrap().members.iter().map(|member| member.sealing_key).collect();
        let file = |open| self.court.world.stage.path(&format!("forged/{}-{open}", dossier.job_id()));
        dossier.write(&file(true), None).unwrap();
        dossier.write(&file(false), Some(&keys)).unwrap();
    }

    pub async fn client(&self, user: &str) -> Client {
        Client::connect(&self.court.world.node_url, self.wallet(user)).await.unwrap()
    }

    async fn chain(&self, client: &Client) -> Chain {
        let (url, gas) = (self.court.world.rpc_url.parse().unwrap(), Some(self.wallet("liar").signer()));
        Chain::connect(&url, &client.node().deployed(), gas).await.unwrap()
    }

    async fn as_verifier(&self, message: &(impl SolStruct + Sync)) -> Signature {
        self.client("operator").await.sign(message).await.unwrap()
    }
}

/// A claim whose lot is on the chain, and the draw that spares it if its rate does.
pub struct Committed {
    pub dossier: Dossier,
    vouched: Vouched,
}

fn beacon() -> LocalBeacon {
    LocalBeacon::from_seed([5; 32])
}

/// Serves a forged dossier if there is one, and passes any other request on to the node.
fn answer(mut caller: TcpStream, node: &str, folder: &Path) -> io::Result<()> {
    let (mut request, mut first_line) = (BufReader::new(caller.try_clone()?), String::new());
    request.read_line(&mut first_line)?;
    let job = first_line.split(' ').nth(1).and_then(|target| target.strip_prefix("/v1/jobs/"));
    let forged = job.and_then(|job| job.split_once("/dossier?open="));
    if let Some(dossier) =
        forged.and_then(|(id, open)| std::fs::read(folder.join(format!("{id}-{open}"))).ok())
    {
        request.lines().map_while(Result::ok).find(String::is_empty);
        write!(caller, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", dossier.len())?;
        return caller.write_all(&dossier);
    }
    let mut upstream = TcpStream::connect(node)?;
    write!(upstream, "{first_line}connection: close\r\n")?;
    let mut answered = upstream.try_clone()?;
    std::thread::spawn(move || io::copy(&mut request, &mut upstream));
    io::copy(&mut answered, &mut caller).map(drop)
}
