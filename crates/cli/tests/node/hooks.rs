//! Webhooks, and links to a branch.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;

use crate::support::eventually;
use crate::world::{World, text};

#[test]
fn a_webhook_is_called_and_removed_and_only_the_holder_links_a_branch() {
    let mut world = World::embedded();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/hook", listener.local_addr().unwrap());
    world.join_with_money("buyer");
    world.join("provider");
    world.refused("buyer", &format!("webhook add {url}"), "--allow-urls");
    world.start_node("--allow-urls --allow-private-addresses");

    let added = world.ok("buyer", &format!("webhook add {url}"));
    assert_eq!(world.ok("buyer", "webhook list")["webhooks"][0]["secret"], text(&added["secret"]));
    let id = world.post("buyer", "--open");
    let (connection, _) = eventually(|| listener.accept().ok());
    assert_eq!(BufReader::new(connection).lines().next().unwrap().unwrap(), "POST /hook HTTP/1.1");
    let remove = format!("webhook remove {}", &text(&added["id"])[..8]);
    world.refused("provider", &remove, "not_found");
    world.ok("buyer", &remove);
    assert_eq!(world.run("buyer", "webhook list").stdout, "No webhooks\n");

    let link = format!("job link {id} {url}.git --branch fix");
    world.refused("provider", &link, "accepted first");
    world.ok("provider", &format!("job accept {id}"));
    world.refused("buyer", &link, "only the provider");
    assert_eq!(world.ok("provider", &link)["url"], format!("{}/v1/jobs/{id}/pushes", world.node_url));
}
