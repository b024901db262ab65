//! A dishonest verifier, played with the node's own key: it signs what it likes, and serves dossiers to match.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;

use alloy::primitives::B256;
use holdback_chain::Escrow;
use holdback_client::{Chain, Client, Signer, Wallet};
use holdback_jobs::dossier::Dossier;
use holdback_protocol::digest::Digest;
use holdback_protocol::escrow::Verdict;
use holdback_protocol::evidence::{Ending, Evidence, Outcome};
use holdback_protocol::receipt::Signed;
use holdback_protocol::sealed::SealingSecret;
use tokio::runtime::Runtime;

use super::Court;
use crate::world::eventually;

pub struct Liar<'a> {
    court: &'a Court,
    runtime: Runtime,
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
        let connect = || Client::connect(&self.court.world.node_url, self.wallet("liar"));
        let nodes_time = || self.runtime.block_on(connect()).unwrap().node().time;
        let before = nodes_time();
        self.court.world.pass_time(seconds);
        eventually(|| (nodes_time() >= before + seconds / 2).then_some(()));
    }

    /// The dossier of a job that really passed, from which evidence can be copied.
    pub fn model(&self, id: &str) -> Dossier {
        let (stage, file) = (&self.court.world.stage, self.court.world.stage.path("model"));
        self.runtime.block_on(async {
            let buyer = Client::connect(&self.court.world.node_url, self.wallet("buyer")).await.unwrap();
            buyer.dossier(id.parse().unwrap(), true, &file).await.unwrap();
        });
        Dossier::read(&file, None, &stage.path("")).unwrap()
    }

    /// Settles a verdict on `patch` that no grading gave, with evidence that says `shown`.
    pub fn settle(&self, id: &str, model: &Dossier, patch: &str, passed: bool, shown: bool) {
        let (world, id) = (&self.court.world, id.parse::<B256>().unwrap());
        let work = world.stage.read(patch).into_bytes();
        let mut evidence = Evidence { submission: Digest::of(&work), ..model.evidence.clone().unwrap() };
        if !shown {
            (evidence.runs[0].tests[0].outcome, evidence.runs[0].ending) =
                (Outcome::Failed, Ending::Exited(1));
        }
        self.runtime.block_on(async {
            let provider = Client::connect(&world.node_url, self.wallet("provider")).await.unwrap();
            let (deployed, gas) = (provider.node().deployed(), Some(self.wallet("liar").signer()));
            let chain = Chain::connect(&world.rpc_url.parse().unwrap(), &deployed, gas).await.unwrap();
            let job = provider.job(id).await.unwrap();
            let sealed = provider.seal(&job, &work).await.unwrap();
            let message = Verdict {
                jobId: id,
                provider: provider.address(),
                round: 0,
                attempt: 1,
                passed,
                submission: sealed.submission.message.content,
                submittedAt: chain.now().await.unwrap(),
                evidence: evidence.digest().0.into(),
                wrappedKey: Default::default(),
            };
            let signature = provider.with_signer(self.wallet("operator")).sign(&message).await.unwrap();
            let escrow = Escrow::connect(chain.provider(), deployed.deployment.escrow).await.unwrap();
            escrow.settle(&job.terms, &message, signature.bytes()).await.unwrap();

            let dossier = Dossier {
                terms: job.terms.clone(),
                work: Some(work),
                submission: Some(sealed.submission),
                acknowledgement: None,
                verdict: Some(Signed { message, signature }),
                evidence: Some(evidence),
                envelope: Some(sealed.envelope.to_bytes()),
                delivery_key: Some(SealingSecret::from_seed(self.wallet("buyer").delivery_seed(id)).public()),
                ..model.clone()
            };
            let panel = provider.panel(job.terms.arbiter).await.unwrap();
            let keys: Vec<_> = panel.members.iter().map(|member| member.sealing_key).collect();
            dossier.write(&world.stage.path(&format!("forged/{id}-true")), None).unwrap();
            dossier.write(&world.stage.path(&format!("forged/{id}-false")), Some(&keys)).unwrap();
        });
        eventually(|| world.ok("buyer", &format!("job show {id}"))["challengeable_until"].as_u64());
    }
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
