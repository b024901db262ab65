//! Which of the URLs that strangers give a node it may connect to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::denial::{DenialKind, Result};

const URL_BYTES_MAX: usize = 2000;
const ANSWER_WAIT_MAX: Duration = Duration::from_secs(10);
const LOOKUP_WAIT_MAX: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outbound {
    Closed,
    /// HTTPS, to addresses on the public internet.
    Public,
    /// Also plain HTTP, and private addresses.
    Anywhere,
}

/// Checks a name's addresses when they are used, since they may have changed since its URL was admitted.
impl Resolve for Outbound {
    fn resolve(&self, name: Name) -> Resolving {
        let outbound = *self;
        Box::pin(async move {
            Ok(Box::new(Outbound::resolve(outbound, name.as_str(), 0).await?.into_iter()) as Addrs)
        })
    }
}

impl Outbound {
    /// For URLs that were admitted. It follows no redirect, and uses no proxy.
    pub fn client(self) -> reqwest::Result<reqwest::Client> {
        let builder = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        builder.dns_resolver(std::sync::Arc::new(self)).timeout(ANSWER_WAIT_MAX).build()
    }

    /// Reads a URL, and refuses it if that is possible without a lookup.
    pub fn admit(self, text: &str) -> Result<Url> {
        if self == Self::Closed {
            let hint = "Its operator can allow that with `holdback serve --allow-urls`";
            return Err(DenialKind::Forbidden.because(
                "urls_off",
                "This node connects to no URL for others",
                hint,
            ));
        }
        let invalid = |problem: &str| {
            let hint = "Give a URL such as https://example.com/path, with no password in it";
            DenialKind::Invalid.because("url_invalid", format!("The URL {problem}"), hint)
        };
        if text.len() > URL_BYTES_MAX {
            return Err(invalid(&format!("is longer than {URL_BYTES_MAX} bytes")));
        }
        let url = Url::parse(text).map_err(|error| invalid(&format!("cannot be read: {error}")))?;
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into())?,
            Some(Host::Ipv6(address)) => self.check(address.into())?,
            Some(Host::Domain(_)) => {}
            None => return Err(invalid("has no host")),
        }
        if url.scheme() != "https" && !(url.scheme() == "http" && self == Self::Anywhere) {
            return Err(invalid("is not HTTPS"));
        } else if url.password().is_some() || !url.username().is_empty() {
            return Err(invalid("holds a user name or password"));
        }
        Ok(url)
    }

    /// The addresses of a host, if all are allowed. Connect to these: a second lookup may give others.
    pub async fn resolve(self, host: &str, port: u16) -> Result<Vec<SocketAddr>> {
        let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), port));
        let found = tokio::time::timeout(LOOKUP_WAIT_MAX, lookup).await.ok().and_then(|found| found.ok());
        let addresses: Vec<SocketAddr> = found.into_iter().flatten().collect();
        if addresses.is_empty() {
            return Err(DenialKind::Invalid.because(
                "url_invalid",
                format!("{host} has no address"),
                "Check the URL",
            ));
        }
        addresses.iter().try_for_each(|address| self.check(address.ip()))?;
        Ok(addresses)
    }

    fn check(self, address: IpAddr) -> Result<()> {
        if self == Self::Anywhere || (self == Self::Public && is_public(address)) {
            return Ok(());
        }
        let hint = "Give a public one. The node's operator can allow others with --allow-private-addresses";
        Err(DenialKind::Forbidden.because("private_address", "The URL leads to a private address", hint))
    }
}

/// By IANA's registries of special-purpose addresses. The standard library's test is not stable yet.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18..=19, ..]
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

/// Global unicast, less the ranges that tunnel to IPv4 or are for examples.
fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    // These only parse. Nothing connects.
    #[test]
    fn no_spelling_of_a_private_address_is_admitted() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 \
                     198.18.0.1 224.0.0.1 255.255.255.255 [::1] [::] [::ffff:10.0.0.1] [::10.0.0.1] [fd00::1] \
                     [fe80::1] [64:ff9b::a00:1] [2002:a00:1::] [2001::1] ①②⑦.0.0.1";
        for host in hosts.split_whitespace() {
            let url = format!("https://{host}/hook");
            assert!(Outbound::Public.admit(&url).unwrap_err().to_string().contains("private"), "{host}");
            assert!(Outbound::Anywhere.admit(&url).is_ok(), "{host}");
        }
    }

    #[test]
    fn only_https_without_credentials_is_admitted_and_nothing_when_closed() {
        for url in ["https://example.com/a", "https://100.128.0.1", "https://[2600::1]:8443"] {
            assert!(Outbound::Public.admit(url).is_ok() && Outbound::Closed.admit(url).is_err(), "{url}");
        }
        for url in
            ["http://example.com", "file:///etc/hosts", "ssh://example.com", "https://a:b@example.com", ""]
        {
            assert!(Outbound::Public.admit(url).is_err(), "{url}");
        }
    }

    #[tokio::test]
    async fn a_name_is_judged_by_its_addresses() {
        assert!(
            Outbound::Public.resolve("localhost", 443).await.unwrap_err().to_string().contains("private")
        );
        assert!(Outbound::Anywhere.resolve("localhost", 443).await.unwrap()[0].ip().is_loopback());
    }
}
