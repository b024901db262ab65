//! An agent that the node runs for a provider.

use serde_json::json;

use super::{CALL_USD, Market, ask, assert_has};
use crate::mini::KEY;
use crate::support::eventually;
use crate::support::server::{Reply, Server};
use crate::world::{PAYOUT, PURSE, finish, text};

const SERVING: &str = "--agents agents.toml --allow-urls --allow-private-addresses";

#[test]
fn the_nodes_run_meets_a_call_and_one_that_is_lost_spends_no_attempt() {
    let (mut market, registry) =
        (Market::embedded(), Server::start(|_| Reply::json(json!({"state": "live"}))));
    let url = format!("{}/releases", registry.url());
    let task = format!(
        "title = 'Release it'\nsource = {{ repo = 'repo', base = 'base' }}\n\
         [[run.calls]]\nmethod = 'post'\nurl = '{url}'\nresponse_json = {{ state = 'live' }}\n"
    );
    market.world.stage.write("job.toml", &task);
    market.world.refused("buyer", "job post job.toml --price 2 --open", "runs no agent");
    let agent = |name: &str, script: String| {
        format!("[agents.{name}]\ncommand = {}\n", json!(["bash", "-c", script]))
    };
    let agents = [
        agent("slow", format!("{}; sleep 170", ask())),
        agent("idle", "echo nothing to do".into()),
        agent("releaser", format!("{} && curl -fsS -d v1 {url}", ask())),
    ];
    market.world.stage.write("agents.toml", agents.concat());
    market.world.start_node(SERVING);
    let id = market.named(&task, "");
    assert!(text(&market.work("", "true")["jobs"][0]["why"]).contains("--allow-host"));
    market.world.ok("provider", &format!("job accept {id}"));
    let run = |market: &Market, options: &str| {
        finish(&mut market.command(&format!("job run {id} --json {options}")))
    };

    assert_eq!(run(&market, "--agent other").json()["error"]["hint"], "The node has idle, releaser, slow");
    assert_eq!(run(&market, "--agent idle").json()["error"]["code"], "run_failed");
    assert_eq!(run(&market, "--agent slow --no-wait").json()["run"]["state"], "running");
    eventually(|| market.model.requests().pop());
    assert_eq!(market.world.files_holding(KEY), [""; 0]);
    market.world.start_node(SERVING);
    assert_eq!(run(&market, "").json()["error"]["code"], "run_lost");
    assert_has(&market.job(&id), json!({"state": "accepted", "attempts_used": 0, "submissions": []}));

    let done = run(&market, "--agent releaser --budget 0.5");
    assert_eq!((done.code, &done.json()["run"]["totals"]["usd"]), (Some(0), &json!(CALL_USD)), "{done:?}");
    assert!(std::path::Path::new(&text(&done.json()["trajectory"])).join("key").exists());
    assert_eq!((registry.seen().len(), market.model.requests().len()), (1, 2));
    assert_eq!(market.model.requests()[1].headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(market.world.units_of(&market.provider), PURSE + PAYOUT);
    assert!(market.world.ok("buyer", &format!("job collect {id} --out bought"))["trajectory"].is_string());
    assert_eq!(market.world.run("buyer", "verify bought/receipt.json").code, Some(0));
}
