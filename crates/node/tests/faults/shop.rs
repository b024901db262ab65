//! Payments that name no terms: one debit buys one verdict or one job, and no other money stays behind.

use std::sync::atomic::Ordering::SeqCst;

use alloy::primitives::{Address, B256, Bytes, U256, keccak256};
use alloy::signers::SignerSync;
use alloy::signers::local::PrivateKeySigner;
use alloy::sol_types::SolValue;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use futures_util::future::join_all;
use holdback_api::{JobOrder, OrderState, x402};
use holdback_chain::{Call, deploy_test_account, payment, send};
use holdback_jobs::{random_bytes, system_time};
use holdback_protocol::escrow::{State, Transfer};
use holdback_protocol::money::Amount;
use holdback_protocol::receipt::certificate::Certificate;
use holdback_protocol::receipt::{self, Consent, FaultCode, Refusal, SigningKey};
use holdback_protocol::verdict::Decision;
use serde_json::{Value, json};

use crate::support::ground::PURSE;
use crate::support::proxy::{Fault, RECEIPT, SEND};
use crate::support::{FEE, PRICE, attempt, http, until};
use crate::world::World;

const VERDICTS: &str = "/v1/verdicts";
const ORDERS: &str = "/v1/orders";
const DEPOSIT: u128 = PRICE.units() + FEE;

struct Shop {
    world: World,
    key: PrivateKeySigner,
    http: reqwest::Client,
}

/// With whom it pays.
type Signed = (Transfer, Address);

impl Shop {
    async fn new(confirmations: u64) -> Self {
        let (world, key) = (World::new(confirmations).await, PrivateKeySigner::random());
        world.enrich(key.address()).await;
        Self { world, key, http: http() }
    }

    fn sign(&self, to: Address, value: u128) -> Signed {
        self.signed(to, Transfer { from: self.key.address(), value: Amount::from_units(value), ..fresh() })
    }

    fn signed(&self, to: Address, transfer: Transfer) -> Signed {
        let hash = self.world.deployed.deployment.transfer_hash(&transfer, to);
        (Transfer { signature: self.key.sign_hash_sync(&hash).unwrap().as_bytes().into(), ..transfer }, to)
    }

    fn fee(&self) -> Signed {
        self.sign(self.world.verifier.address(), FEE)
    }

    fn x402(&self, (transfer, to): &Signed) -> Value {
        x402::for_facilitator(&self.world.deployed.deployment, transfer, *to)["paymentPayload"].take()
    }

    fn request(&self, path: &str, body: &Value) -> reqwest::RequestBuilder {
        self.http.post(self.world.stage.url() + path).json(body)
    }

    async fn post(&self, path: &str, body: &Value, payment: &Signed) -> (u16, Value) {
        let header = BASE64_STANDARD.encode(self.x402(payment).to_string());
        answer(self.request(path, body).header("payment-signature", header)).await
    }

    async fn get(&self, path: &str) -> Value {
        answer(self.http.get(self.world.stage.url() + path)).await.1
    }

    async fn order(&self) -> (Value, JobOrder) {
        let (secret, package) = (B256::from(random_bytes()), BASE64_STANDARD.encode("a task"));
        let body = json!({"secret": secret, "package": package, "buyer": self.key.address(), "price": PRICE, "time": 3600});
        let (status, mut demand) = answer(self.request(ORDERS, &body)).await;
        assert_eq!(status, 402, "{demand}");
        (body, serde_json::from_value(demand["order"].take()).unwrap())
    }

    async fn send_past_the_node(&self, (transfer, to): &Signed) {
        send(&self.world.direct, &payment::message(self.world.token.address(), transfer, *to)).await.unwrap();
    }

    async fn debited(&self) -> u128 {
        PURSE - self.world.balance(self.key.address()).await
    }

    async fn has_paid(&self, amount: u128) {
        until(&format!("a debit of {amount}"), async || (self.debited().await == amount).then_some(())).await;
    }

    async fn is_grading(&self, count: usize) {
        until("a grading", async || (self.world.stage.grader.gradings.load(SeqCst) == count).then_some(()))
            .await;
    }
}

fn fresh() -> Transfer {
    Transfer {
        valid_before: U256::from(system_time() + 600),
        nonce: random_bytes().into(),
        ..Transfer::default()
    }
}

fn work(patch: &str) -> Value {
    json!({"package": BASE64_STANDARD.encode("a task"), "patch": patch})
}

async fn answer(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn one_payment_sent_five_times_at_once_buys_one_verdict_and_no_other() {
    let shop = Shop::new(1).await;
    let (payment, body) = (shop.fee(), work("fail"));
    let sales = join_all([(); 5].map(|()| shop.post(VERDICTS, &body, &payment))).await;
    assert!(sales.iter().all(|sale| sale.0 == 200 && *sale == sales[0]), "{sales:?}");
    assert_eq!(shop.post(VERDICTS, &work("pass"), &payment).await.0, 402);
    assert_eq!((shop.debited().await, shop.world.stage.grader.gradings.load(SeqCst)), (FEE, 1));

    let file = sales[0].1["signed_verdict"].as_str().unwrap();
    let (mut certificate, verdict) = Certificate::verify(file.as_bytes()).unwrap().unwrap();
    assert_eq!((verdict.verdict, certificate.verifier), (Decision::Fail, shop.world.verifier.address()));
    let own = holdback_jobs::Keys::new(shop.world.verifier.clone()).receipts(0);
    let fault = |certificate: &Certificate, key| match Certificate::verify(certificate.seal(key).as_bytes()) {
        Some(Err(Refusal::Failed(faults))) => faults[0].code,
        other => panic!("{other:?}"),
    };
    let strangers = SigningKey::from_bytes(&[7; 32]);
    assert_eq!(fault(&certificate, &strangers), FaultCode::Signature);
    certificate.conclusion.verdict = Decision::Pass;
    assert_eq!(fault(&certificate, &own), FaultCode::Verdict);
    certificate.spec.title = "Another".into();
    assert_eq!(fault(&certificate, &own), FaultCode::Binding);
}

#[tokio::test]
async fn a_payment_that_would_not_go_through_starts_no_grading() {
    let shop = Shop::new(1).await;
    let (node, good) = (shop.world.verifier.address(), shop.fee().0);
    let wrapped = |inner: &Bytes| -> Bytes {
        [
            (Address::repeat_byte(7), Bytes::from([1; 40]), inner.clone()).abi_encode_params(),
            [0x64, 0x92].repeat(16),
        ]
        .concat()
        .into()
    };
    let account = deploy_test_account(&shop.world.direct, shop.key.address()).await.unwrap();
    let by_account = shop.signed(node, Transfer { from: account, ..good.clone() }).0;
    let poor = (by_account.clone(), node);
    assert_eq!(shop.post(VERDICTS, &work("pass"), &poor).await.0, 402);
    shop.world.enrich(account).await;
    for (payment, words) in [
        (shop.sign(node, FEE - 1), "is due"),
        (shop.sign(node, FEE + 1), "is due"),
        (shop.sign(account, FEE), "not to"),
        (shop.signed(node, Transfer { valid_before: U256::from(system_time()), ..good.clone() }), "expired"),
        (shop.signed(node, Transfer { valid_after: U256::MAX, ..good.clone() }), "refuses"),
        ((Transfer { nonce: B256::ZERO, ..good.clone() }, node), "refuses"),
        ((Transfer { signature: wrapped(&good.signature), ..good.clone() }, node), "not deployed"),
        ((Transfer { signature: wrapped(&[2; 65].into()), ..by_account.clone() }, node), "refuses"),
    ] {
        let (status, problem) = shop.post(VERDICTS, &work("pass"), &payment).await;
        assert!(status == 402 && problem["detail"].as_str().unwrap().contains(words), "{words}: {problem}");
    }
    for (name, value) in
        [("x-payment", "%%"), ("payment-signature", "e30="), ("authorization", "Payment e30")]
    {
        assert_eq!(
            answer(shop.request(VERDICTS, &work("pass")).header(name, value)).await.1["code"],
            "payment_malformed"
        );
    }
    assert_eq!(shop.world.stage.grader.gradings.load(SeqCst), 0);
    let deployed = Transfer { signature: wrapped(&by_account.signature), ..by_account };
    assert_eq!(shop.post(VERDICTS, &work("pass"), &(deployed, node)).await.0, 200);
    assert_eq!((shop.world.balance(account).await, shop.debited().await), (PURSE - FEE, 0));
}

#[tokio::test]
async fn one_fee_in_a_wallet_stands_behind_one_waiting_verdict() {
    let shop = Shop::new(1).await;
    shop.send_past_the_node(&shop.sign(Address::repeat_byte(7), PURSE - FEE)).await;
    let (grader, body, first) = (&shop.world.stage.grader, work("pass"), shop.fee());
    grader.checks_wait.store(true, SeqCst);
    let second = async {
        shop.is_grading(1).await;
        let answer = shop.post(VERDICTS, &work("fail"), &shop.fee()).await;
        grader.checks_wait.store(false, SeqCst);
        answer
    };
    let (sold, (status, problem)) = tokio::join!(shop.post(VERDICTS, &body, &first), second);
    assert!(status == 402 && problem["detail"].as_str().unwrap().contains("must hold"), "{problem}");
    assert_eq!((sold.0, grader.gradings.load(SeqCst)), (200, 1));
}

#[tokio::test]
async fn an_mpp_credential_must_answer_a_live_challenge_of_this_node() {
    let shop = Shop::new(1).await;
    let demand = shop.request(VERDICTS, &json!({})).send().await.unwrap();
    let parameters =
        demand.headers()["www-authenticate"].to_str().unwrap().trim_start_matches("Payment ").split(", ");
    let challenge: Value = parameters
        .map(|it| it.split_once('=').unwrap())
        .map(|(name, value)| (name, value.trim_matches('"')))
        .collect();
    let packed = keccak256(["id", "realm"].map(|part| challenge[part].as_str().unwrap()).concat());
    let pay = async |challenge: &Value, nonce| {
        let (fee, node) = shop.fee();
        let signed = shop.x402(&shop.signed(node, Transfer { nonce, ..fee }))["payload"].take();
        let mut payload = signed["authorization"].clone();
        (payload["type"], payload["signature"]) = ("authorization".into(), signed["signature"].clone());
        let credential =
            BASE64_URL_SAFE_NO_PAD.encode(json!({"challenge": challenge, "payload": payload}).to_string());
        answer(shop.request(VERDICTS, &work("pass")).header("authorization", format!("Payment {credential}")))
            .await
            .1
    };
    let mut prolonged = challenge.clone();
    prolonged["expires"] = "2999-01-01T00:00:00Z".into();
    assert_eq!(pay(&prolonged, packed).await["code"], "challenge_invalid");
    assert_eq!(pay(&challenge, B256::ZERO).await["code"], "payment_refused");
    assert_eq!(pay(&challenge, packed).await["state"], "sold");
    shop.world.stage.frozen_at.store(system_time() + 7200, SeqCst);
    assert_eq!(pay(&challenge, packed).await["code"], "challenge_expired");
}

#[tokio::test]
async fn no_verdict_costs_nothing_and_no_payment_shows_nothing() {
    let shop = Shop::new(1).await;
    let (grader, payment, body) = (&shop.world.stage.grader, shop.fee(), work("pass"));
    grader.is_down.store(true, SeqCst);
    assert_eq!(
        (shop.post(VERDICTS, &body, &payment).await.1["code"].take(), shop.debited().await),
        (json!("undecided"), 0)
    );
    grader.is_down.store(false, SeqCst);

    // While its work is graded, the payer spends the nonce on itself, and then a stranger sends its next payment.
    let diverted = shop.signed(shop.key.address(), payment.0.clone());
    let overtaken = shop.fee();
    for (count, payment, meanwhile, status, debited) in
        [(1, &payment, &diverted, 402, 0), (2, &overtaken, &overtaken, 200, FEE)]
    {
        grader.checks_wait.store(true, SeqCst);
        let meddle = async {
            shop.is_grading(count).await;
            shop.send_past_the_node(meanwhile).await;
            grader.checks_wait.store(false, SeqCst);
        };
        let (sale, ()) = tokio::join!(shop.post(VERDICTS, &body, payment), meddle);
        assert_eq!(
            (sale.0, sale.1["signed_verdict"].is_string(), shop.debited().await),
            (status, status == 200, debited),
            "{sale:?}"
        );
    }
    let early = shop.fee();
    shop.send_past_the_node(&early).await;
    assert_eq!((shop.post(VERDICTS, &body, &early).await.0, shop.debited().await), (200, 2 * FEE));
}

#[tokio::test]
async fn a_sale_whose_receipt_is_withheld_keeps_its_hash_across_a_restart_and_is_sold_once_confirmed() {
    let mut shop = Shop::new(2).await;
    let (payment, body) = (shop.fee(), work("pass"));
    shop.world.proxy.always(RECEIPT, Fault::Withhold);
    tokio::select! {
        sale = shop.post(VERDICTS, &body, &payment) => panic!("{sale:?}"),
        () = shop.has_paid(FEE) => {}
    }
    shop.world.stage.restart();
    let (status, pending) = shop.post(VERDICTS, &body, &payment).await;
    assert!(status == 202 && pending["transaction"].is_string() && pending["outcome"].is_null(), "{pending}");
    shop.world.proxy.heal();
    let path = format!("{VERDICTS}/{}", pending["id"].as_str().unwrap());
    assert_eq!(shop.get(&path).await["state"], "charging");
    shop.world.mine(1);
    let sold = shop.get(&path).await;
    assert_eq!(
        (&sold["outcome"]["verdict"], &sold["transaction"], shop.debited().await),
        (&json!("pass"), &pending["transaction"], FEE)
    );
}

#[tokio::test]
async fn an_order_is_one_job_however_often_it_is_paid_for_and_its_receipt_says_who_paid() {
    let mut shop = Shop::new(1).await;
    let (body, order) = shop.order().await;
    shop.world.stage.restart();
    let payments = [(); 3].map(|()| shop.sign(order.deposit_address, DEPOSIT));
    let answers = join_all([0, 0, 0, 1, 2].map(|which| shop.post(ORDERS, &body, &payments[which]))).await;
    assert!(
        answers.iter().all(|(status, it)| *status == 200 && it["job"]["id"] == json!(order.job_id)),
        "{answers:?}"
    );
    assert_eq!((answer(shop.request(ORDERS, &body)).await.0, shop.debited().await), (200, DEPOSIT));

    // Those that the node did not need are sent by somebody else.
    for (transfer, to) in &payments {
        let _ = send(&shop.world.direct, &payment::message(shop.world.token.address(), transfer, *to)).await;
    }
    shop.has_paid(DEPOSIT).await;

    let (provider, path) = (&shop.world.provider, format!("{ORDERS}/{}", order.id));
    assert_eq!(shop.get(&format!("{path}/work")).await["code"], "wrong_state");
    attempt(
        provider,
        &provider.accept(&provider.job(order.job_id).await.unwrap(), None).await.unwrap(),
        "pass",
    )
    .await;
    assert_eq!(shop.get(&format!("{path}/work")).await["patch"], json!(Bytes::from("pass")));
    assert_eq!(shop.get(&format!("{ORDERS}/{}/work", order.job_id)).await["code"], "not_found");
    let mut receipt =
        receipt::verify(shop.get(&format!("{path}/receipt")).await.to_string().as_bytes()).unwrap().receipt;
    let Consent::Deposit { payment: Some(paid) } = &mut receipt.consent else {
        panic!("{:?}", receipt.consent)
    };
    assert_eq!(std::mem::replace(&mut paid.from, provider.address()), shop.key.address());
    let own = holdback_jobs::Keys::new(shop.world.verifier.clone()).receipts(0);
    assert!(
        receipt::verify(receipt::seal(receipt, &own).as_bytes())
            .unwrap_err()
            .to_string()
            .contains("deposit address")
    );
}

#[tokio::test]
async fn money_that_comes_by_another_way_funds_the_job_or_goes_back() {
    let shop = Shop::new(1).await;
    let funded = async |order: &JobOrder| {
        shop.world.provider.job(order.job_id).await.ok().filter(|job| job.state == State::Funded)
    };

    // In two parts, and too much. Nobody tells the node.
    let order = shop.order().await.1;
    for _ in 0..2 {
        shop.send_past_the_node(&shop.sign(order.deposit_address, DEPOSIT - 1)).await;
    }
    until("the funding", async || funded(&order).await).await;
    assert_eq!(shop.debited().await, DEPOSIT);

    // A stranger sends the payment to the token while the node's transaction is on its way.
    let (body, order) = shop.order().await;
    let (payment, sent) = (shop.sign(order.deposit_address, DEPOSIT), shop.world.proxy.calls(SEND).len());
    shop.world.proxy.always(SEND, Fault::Swallow);
    let meddle = async {
        until("the node's transaction", async || (shop.world.proxy.calls(SEND).len() > sent).then_some(()))
            .await;
        shop.send_past_the_node(&payment).await;
        shop.world.proxy.heal();
    };
    assert_eq!(tokio::join!(shop.post(ORDERS, &body, &payment), meddle).0.0, 200);

    // A stranger funds the job without the node, and names a payment that never was.
    let order = shop.order().await.1;
    shop.send_past_the_node(&shop.sign(order.deposit_address, DEPOSIT + 1)).await;
    let junk = Consent::Deposit { payment: Some(Transfer { from: shop.key.address(), ..fresh() }.into()) };
    let funding =
        Call::Fund { consent: junk, acceptance: None }.message(&shop.world.deployed.deployment, &order.terms);
    let _ = send(&shop.world.direct, &funding).await;
    let job = shop
        .world
        .provider
        .accept(&until("the posting", async || funded(&order).await).await, None)
        .await
        .unwrap();
    attempt(&shop.world.provider, &job, "pass").await;
    let receipt = shop.world.provider.receipt(job.id, None).await.unwrap().verified.receipt;
    assert_eq!((receipt.consent, shop.debited().await), (Consent::Deposit { payment: None }, 3 * DEPOSIT));

    // Too little waits for the deadline. The two jobs that nobody took are refunded later still.
    let (body, order) = shop.order().await;
    shop.send_past_the_node(&shop.sign(order.deposit_address, DEPOSIT - 1)).await;
    assert_eq!(shop.get(&format!("{ORDERS}/{}", order.id)).await["state"], json!(OrderState::Unpaid));
    shop.world.travel_to(order.terms.deadline + 1);
    shop.has_paid(3 * DEPOSIT).await;
    assert_eq!(answer(shop.request(ORDERS, &body)).await.1["code"], "order_expired");
}

#[tokio::test]
async fn a_funding_that_the_chain_undoes_is_made_again_with_the_same_payment() {
    let shop = Shop::new(1).await;
    let ((body, order), before) = (shop.order().await, shop.world.snapshot());
    assert_eq!(shop.post(ORDERS, &body, &shop.sign(order.deposit_address, DEPOSIT)).await.0, 200);
    shop.world.revert(before);
    shop.world.mine(5);
    shop.has_paid(DEPOSIT).await;
}
