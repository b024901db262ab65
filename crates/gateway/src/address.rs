//! Hosts and ports, the patterns that allow them, and which addresses are public.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use holdback_protocol::text::printable;
use holdback_protocol::trajectory::host_named;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::Problem;

const WEB_PORTS: [u16; 2] = [80, 443];

/// A host and port, in the one spelling that is both checked and used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub host: String,
    pub port: u16,
}

impl Place {
    pub fn of(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_end_matches('.').to_owned();
        Some(Self { host, port: url.port_or_known_default()? })
    }

    pub fn parse(scheme: &str, authority: &str) -> Option<Self> {
        let is_bare = !authority.contains(['@', '/', '\\', '?', '#']);
        Self::of(&Url::parse(&format!("{scheme}://{authority}")).ok().filter(|_| is_bare)?)
    }

    pub fn literal(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok()
    }

    /// Is it known to be private with no look-up?
    pub fn is_plainly_private(&self) -> bool {
        self.literal().map_or(self.host == "localhost", |address| !is_public(address))
    }

    /// Ports 80 and 443 of a host lead to one service.
    pub fn shares_port_with(&self, other: &Self) -> bool {
        self.port == other.port || (WEB_PORTS.contains(&self.port) && WEB_PORTS.contains(&other.port))
    }

    /// Every loopback address counts as one, since a server may listen on them all.
    pub async fn addresses(&self) -> Vec<IpAddr> {
        let found = tokio::net::lookup_host((self.host.trim_matches(['[', ']']), self.port)).await;
        let addresses = found.into_iter().flatten().map(|found| found.ip().to_canonical());
        addresses
            .map(|it| if it.is_loopback() || it.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { it })
            .collect()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if WEB_PORTS.contains(&self.port) {
            formatter.write_str(&self.host)
        } else {
            write!(formatter, "{}:{}", self.host, self.port)
        }
    }
}

pub(crate) struct Pattern {
    pub name: String,
    port: Option<u16>,
}

impl Pattern {
    pub fn parse(typed: &str) -> Result<Self, Problem> {
        let host = host_named(typed)
            .map_err(|hint| Problem::new(format!("`{}` is not a host", printable(typed)), hint))?;
        let (name, port) = host.split_once(':').unwrap_or((&host, ""));
        Ok(Self { name: name.to_owned(), port: port.parse().ok() })
    }

    pub fn allows(&self, place: &Place) -> bool {
        let is_under = |ending: &str| place.literal().is_none() && place.host.ends_with(ending);
        self.port.map_or(WEB_PORTS.contains(&place.port), |port| port == place.port)
            && self.name.strip_prefix('*').map_or(self.name == place.host, is_under)
    }
}

/// After IANA's registries of special-purpose addresses.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0 | 2, _]
                | [198, 18 | 19, ..]
                | [198, 51, 100, _]
                | [203, 0, 113, _]
                // Azure's host agent.
                | [168, 63, 129, 16]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 leads to the IPv4 address at its end.
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
            [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] => false,
            [first, ..] => (0x2000..0x3fff).contains(&first),
        },
    }
}

/// Gives a client public addresses only, so that no second look-up can lead elsewhere.
pub(crate) struct PublicOnly;

#[derive(Debug)]
pub(crate) struct NotPublic;

impl fmt::Display for NotPublic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("its address is private")
    }
}

impl std::error::Error for NotPublic {}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<SocketAddr> = found.filter(|found| is_public(found.ip())).collect();
            if public.is_empty() { Err(NotPublic.into()) } else { Ok(Box::new(public.into_iter()) as Addrs) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_public_addresses_from_the_rest() {
        let private = "0.0.0.0 10.1.2.3 127.9.9.9 100.64.0.1 169.254.1.1 172.31.0.1 192.168.0.1 255.255.255.255 \
                       :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 ff02::1";
        let public = "11.0.0.1 100.128.0.1 172.32.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn patterns_allow_whole_labels_and_named_ports() {
        for (pattern, authority, expected) in [
            ("a.test", "A.test.:443", true),
            ("a.test", "a.test:8443", false),
            ("a.test", "ba.test", false),
            ("a.test:8443", "a.test", false),
            ("*.a.test", "x.y.a.test", true),
            ("*.a.test", "a.test", false),
            ("*.a.test", "xa.test", false),
            ("*.0.1", "127.0.0.1", false),
            ("127.0.0.1", "0x7f.1", true),
        ] {
            let place = Place::parse("http", authority).unwrap();
            assert_eq!(Pattern::parse(pattern).unwrap().allows(&place), expected, "{pattern} {authority}");
        }
        assert_eq!(Place::parse("http", "a.test@b.test"), None);
    }
}
