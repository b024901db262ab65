//! Allowed hosts, reached with curl.

use std::process::Command;
use std::sync::Arc;

use holdback_gateway::{Config, Credential, Gateway, Reach};
use holdback_protocol::trajectory::{Deed, Part};
use serde_json::json;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::run::*;
use crate::server::{Reply, Seen, Server};

/// Gives what curl prints, with the status after it. The proxy and its authority come from the gateway's variables.
async fn curl(run: &Run, arguments: &[&str]) -> String {
    let ca_file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&ca_file, run.gateway.ca_pem()).unwrap();
    let mut curl = Command::new("curl");
    curl.env_clear()
        .envs(run.gateway.env(run.port, ca_file.path()))
        .env("PATH", std::env::var_os("PATH").unwrap());
    curl.args(["-q", "--silent", "--max-time", "60", "--write-out", " %{http_code}"]).args(arguments);
    String::from_utf8_lossy(
        &tokio::task::spawn_blocking(move || curl.output()).await.unwrap().unwrap().stdout,
    )
    .into()
}

fn echo(seen: &Seen) -> Reply {
    let token = seen.headers.get("authorization").cloned().unwrap_or_default();
    Reply::whole(
        201,
        format!("{} {} {} {token}", seen.method, seen.path, String::from_utf8_lossy(&seen.body)),
    )
}

/// With its certificate.
fn tls_server() -> (Server, String) {
    let made = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()]).unwrap();
    let config = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let config = Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key).unwrap());
    let wrap = move |stream| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
    (Server::behind(wrap, echo), made.cert.pem())
}

fn allowing(hosts: &[&str], upstream: &Server) -> Config {
    let mut config =
        Config { hosts: hosts.iter().map(|host| (*host).to_owned()).collect(), ..config(upstream) };
    let credential = Credential {
        host: hosts[0].into(),
        header: "Authorization".into(),
        value: "Bearer token-0123456789".into(),
    };
    config.access.credentials.push(credential);
    config
}

#[tokio::test]
async fn a_call_over_tls_gets_its_credential_outside_and_is_recorded() {
    let (upstream, (host, root)) = (Server::start(hello), tls_server());
    let (named, numbered) = (format!("localhost:{}", host.address.port()), host.address.to_string());
    let run = Run::trusting(allowing(&[&named, &numbered], &upstream), Some(&root));
    let url = format!("https://{named}/orders?a=1");
    let printed =
        curl(&run, &["-d", "tea", "-H", "Authorization: own", "-H", "X-HTTP-Method-Override: GET", &url])
            .await;
    let answer = "POST /orders?a=1 tea Bearer ****************";
    assert_eq!(printed, format!("{answer} 201"));
    assert_eq!(host.seen()[0].headers["authorization"], "Bearer token-0123456789");
    assert!(!host.seen()[0].headers.contains_key("x-http-method-override"));
    let deed = Deed::Call { method: "POST".into(), host: named, status: 201, complete: true };
    let parts = [(Part::Url, url.into()), (Part::Request, "tea".into()), (Part::Response, answer.into())];
    assert_eq!(run.steps(), [(deed, parts.into())]);

    assert_eq!(curl(&run, &[&format!("https://{numbered}/")]).await, "GET /   201");
}

#[tokio::test]
async fn a_host_whose_certificate_is_not_trusted_gets_nothing() {
    let (upstream, (host, _), (_, other_root)) = (Server::start(hello), tls_server(), tls_server());
    let address = host.address.to_string();
    let run = Run::trusting(allowing(&[&address], &upstream), Some(&other_root));
    assert!(curl(&run, &[&format!("https://{address}/")]).await.ends_with(" 502"));
    assert_eq!((host.seen().len(), run.refusals()), (0, vec!["unreachable".into()]));
}

#[tokio::test]
async fn plain_http_passes_and_a_long_reply_is_recorded_in_part() {
    let upstream = Server::start(hello);
    let host = Server::start(|seen| match seen.path.as_str() {
        "/long" => Reply::pieces("text/plain", vec![vec![b'a'; 1 << 16]; 17]),
        "/moved" => Reply::whole(302, "").with("location", "/there"),
        _ => echo(seen),
    });
    let mut config = allowing(&[&host.address.to_string()], &upstream);
    config.access.credentials.clear();
    let run = Run::start(config);
    assert_eq!(curl(&run, &["--location", &format!("{}/moved", host.url())]).await, "GET /there   201");
    assert_eq!(curl(&run, &["--proxytunnel", &host.url()]).await, "GET /   201");
    assert_eq!(curl(&run, &[&format!("{}/long", host.url())]).await.len(), (17 << 16) + 4);
    let steps = run.steps();
    assert!(matches!(steps[0].0, Deed::Call { status: 302, complete: true, .. }));
    assert!(matches!(steps[3].0, Deed::Call { status: 200, complete: false, .. }));
    assert_eq!(steps[3].1[&Part::Response].len(), 1 << 20);

    // With its loopback allowed, an agent sends even its model calls to the proxy.
    let own = format!("http://127.0.0.1:{}{CHAT}", run.port);
    assert!(curl(&run, &["-d", &chat(json!({})).to_string(), &own]).await.ends_with(" 200"));
}

#[tokio::test]
async fn only_the_allowed_host_is_reached_and_under_its_own_name() {
    let (upstream, host, other) = (Server::start(hello), Server::start(echo), Server::start(echo));
    let run = Run::start(allowing(&[&host.address.to_string()], &upstream));
    let secure = format!("https://{}/", host.address);
    let redirected = format!("--connect-to=localhost:443:{}", host.address);
    let redirected: Vec<_> = redirected.split('=').chain(["--noproxy", "", "https://localhost/"]).collect();
    for (arguments, code) in [
        (&[&*other.url()][..], "host_not_allowed"),
        (&[&format!("https://{}/", other.address)], "host_not_allowed"),
        (&["-H", "Host: localhost", &secure], "host_mismatch"),
        (&["-H", "Host: localhost", &host.url()], "host_mismatch"),
        (&redirected, "host_mismatch"),
        (&["-X", "TRACE", &secure], "method"),
        (&["-H", "Upgrade: websocket", &secure], "websocket"),
    ] {
        let before = run.refusals().len();
        curl(&run, arguments).await;
        assert_eq!(run.refusals()[before..], [code], "{arguments:?}");
    }
    assert_eq!((host.connections(), other.connections()), (0, 0));
}

#[tokio::test]
async fn an_allowed_host_is_no_unmetered_way_to_an_upstream() {
    let upstream = Server::start(hello);
    let (address, alias) = (upstream.address.to_string(), format!("localhost:{}", upstream.address.port()));
    let run = Run::start(allowing(&[&address, &alias], &upstream));
    let request = chat(json!({"max_tokens": 9})).to_string();
    for (url, status) in [
        (format!("https://{address}/v1/chat/completions"), " 200"),
        (format!("http://{address}/v1/messages"), " 200"),
        (format!("http://{address}/v1/files"), " 403"),
        (format!("http://{address}/api/generate"), " 403"),
        (format!("http://{alias}/v1/chat/completions"), " 403"),
    ] {
        assert!(curl(&run, &["-d", &request, &url]).await.ends_with(status), "{url}");
    }
    assert_eq!((run.bills().len(), upstream.seen().len()), (2, 2));
}

#[tokio::test]
async fn private_addresses_are_reached_only_if_the_run_says_so() {
    let (upstream, host) = (Server::start(hello), Server::start(echo));
    let hosts = [host.address.to_string(), format!("localhost:{}", host.address.port())];
    let reach = Reach { private_hosts: false, private_upstreams: true };
    let run = Run::start(Config { reach, ..allowing(&[&hosts[0], &hosts[1]], &upstream) });
    for host in hosts {
        assert!(curl(&run, &[&format!("http://{host}/")]).await.ends_with(" 403"));
    }
    assert_eq!((run.refusals(), host.connections()), (vec!["private_address".to_owned(); 2], 0));

    let refused = Gateway::new(Config { reach: Reach::default(), ..config(&upstream) }, run.recorder.clone());
    assert!(refused.err().unwrap().problem.ends_with("which is a private address"));
}
