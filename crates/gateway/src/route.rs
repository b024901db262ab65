//! Decides where a request may go.

use hyper::header::{HeaderName, HeaderValue};
use hyper::{Method, StatusCode};
use url::{Position, Url};

use crate::access::is_http;
use crate::address::{Pattern, Place};
use crate::hosts::HostCredential;
use crate::outbound::Outbound;
use crate::refusal::{Refusal, Shape, quoted};
use crate::secrets::{self, Secrets};
use crate::target::{Target, Tunnel, is_own, not_a_host};
use crate::vendor::Vendor;
use crate::{Config, Problem, model};

pub(crate) const RPC_PATH: &str = "/rpc";

pub(crate) struct Routes {
    models: [Option<Destination>; 3],
    pub rpc: Option<Destination>,
    pub hosts: Vec<Pattern>,
    pub credentials: Vec<HostCredential>,
    pub to_upstreams: Outbound,
    pub to_hosts: Outbound,
}

/// An upstream that has been checked.
pub(crate) struct Destination {
    pub url: Url,
    pub place: Place,
    pub key: Option<(HeaderName, HeaderValue)>,
    pub secrets: Secrets,
}

pub(crate) enum Route {
    /// The path is what follows the API's base URL.
    Model {
        vendor: Vendor,
        path: String,
    },
    Rpc,
    Host {
        place: Place,
        url: Url,
    },
}

impl Route {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Model { vendor, .. } => Shape::Model(*vendor),
            Self::Rpc => Shape::Rpc,
            Self::Host { .. } => Shape::Text,
        }
    }
}

impl Destination {
    fn new(config: &Config, url: &Url, vendor: Option<Vendor>, key: Option<&str>) -> Result<Self, Problem> {
        let name = vendor.map_or("RPC", Vendor::name);
        let place = Place::of(url).filter(|_| is_http(url)).ok_or_else(|| {
            Problem::new(format!("The {name} URL is not an HTTP URL"), "Begin it with https:// or http://")
        })?;
        if place.is_plainly_private() && !config.reach.private_upstreams {
            let problem = format!("The {name} URL leads to {place}, which is a private address");
            return Err(Problem::new(problem, "Give a URL that is reached over the internet"));
        }
        let secrets =
            Secrets::of(secrets::in_url(url, vendor.is_none()).into_iter().chain(key.map(Into::into)));
        let key = vendor.zip(key).map(|(vendor, key)| vendor.key_header(key)).transpose()?;
        Ok(Self { url: url.clone(), place, key, secrets })
    }

    pub fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    fn is_at(&self, place: &Place) -> bool {
        self.place.host == place.host && self.place.shares_port_with(place)
    }
}

impl Routes {
    pub fn new(config: &Config, roots_pem: Option<&str>) -> Result<Self, Problem> {
        let Config { access, reach, .. } = config;
        let [openai, anthropic, gemini] = Vendor::ALL.map(|vendor| {
            let upstream = access.upstream(vendor);
            upstream.map(|it| Destination::new(config, &it.url, Some(vendor), it.key.as_deref())).transpose()
        });
        Ok(Self {
            models: [openai?, anthropic?, gemini?],
            rpc: access.rpc_url.as_ref().map(|url| Destination::new(config, url, None, None)).transpose()?,
            hosts: config.hosts.iter().map(|host| Pattern::parse(host)).collect::<Result<_, _>>()?,
            credentials: access.credentials.iter().map(HostCredential::new).collect::<Result<_, _>>()?,
            to_upstreams: Outbound::new(reach.private_upstreams, roots_pem)?,
            to_hosts: Outbound::new(reach.private_hosts, roots_pem)?,
        })
    }

    pub fn model(&self, vendor: Vendor) -> Option<&Destination> {
        self.models[vendor as usize].as_ref()
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Destination> {
        self.models.iter().flatten().chain(&self.rpc)
    }

    pub fn secrets(&self) -> Secrets {
        let of_hosts = self.credentials.iter().map(|credential| &credential.secrets);
        Secrets::together(self.upstreams().map(|upstream| &upstream.secrets).chain(of_hosts))
    }

    /// May a tunnel be opened? Each request inside it is routed by itself.
    pub fn tunnel(&self, authority: &str, own_port: u16) -> Result<Place, Refusal> {
        let place = Place::parse("https", authority).ok_or_else(|| not_a_host(authority))?;
        let is_served = is_own(&place, own_port)
            || official(&place).is_some()
            || self.upstreams().any(|upstream| upstream.is_at(&place));
        if is_served { Ok(place) } else { self.allow(&place).map(|()| place) }
    }

    pub fn find(&self, method: &Method, target: &Target) -> Result<Route, Refusal> {
        let path = target.path.as_str();
        let to_model = |vendor: Vendor, path: &str| Route::Model {
            vendor,
            path: under(path, vendor.base_path()).unwrap_or(path).to_owned(),
        };
        let Some(Tunnel { scheme, place }) = &target.beyond else {
            let model = Vendor::ALL.into_iter().find_map(|it| Some(to_model(it, under(path, it.prefix())?)));
            return model.or((path.trim_end_matches('/') == RPC_PATH).then_some(Route::Rpc)).ok_or_else(|| {
                let why = "Nothing is served here. The paths begin with /openai/v1, /anthropic, /gemini and /rpc";
                Refusal::new(StatusCode::NOT_FOUND, "no_route", why)
            });
        };
        // Whether or not it is allowed, an upstream's host is reached only through the meter.
        let metered = Vendor::ALL.into_iter().find_map(|vendor| {
            let upstream = self.model(vendor).filter(|upstream| upstream.is_at(place))?;
            let path =
                under(path, upstream.base_path()).filter(|path| model::serves(vendor, method, path))?;
            Some(Route::Model { vendor, path: path.to_owned() })
        });
        let vendor_there =
            || Vendor::ALL.into_iter().find(|it| self.model(*it).is_some_and(|it| it.is_at(place)));
        if let Some(route) = metered {
            Ok(route)
        } else if self.rpc.as_ref().is_some_and(|rpc| rpc.is_at(place)) {
            Ok(Route::Rpc)
        } else if let Some(vendor) = vendor_there().or_else(|| official(place)) {
            Ok(to_model(vendor, path))
        } else {
            self.allow(place)?;
            let mut url = Url::parse(&format!("{scheme}://{}:{}{path}", place.host, place.port))
                .map_err(|error| Refusal::malformed(format!("The URL cannot be read: {error}")))?;
            url.set_query(Some(target.query.as_str()).filter(|query| !query.is_empty()));
            Ok(Route::Host { place: place.clone(), url })
        }
    }

    fn allow(&self, place: &Place) -> Result<(), Refusal> {
        let why = || format!("{} is not among the hosts that this run may reach", quoted(&place.to_string()));
        let is_allowed = self.hosts.iter().any(|host| host.allows(place));
        is_allowed.then_some(()).ok_or_else(|| Refusal::forbidden("host_not_allowed", why()))
    }
}

/// The URL without its user, its query, and whatever secret they hold.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

fn under<'a>(path: &'a str, base: &str) -> Option<&'a str> {
    path.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Regional hosts, such as `eu.api.openai.com`, count too.
fn official(place: &Place) -> Option<Vendor> {
    let is_its = |region: &str| region.is_empty() || region.ends_with('.');
    Vendor::ALL.into_iter().find(|vendor| place.host.strip_suffix(vendor.host()).is_some_and(is_its))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Access, Reach, price_table};

    #[test]
    fn an_official_host_leads_to_the_meter_even_if_it_is_allowed() {
        let hosts = ["*.openai.com", "api.anthropic.com", "*.googleapis.com"].map(String::from).into();
        let (access, prices) = (Access::default(), price_table(None).unwrap());
        let config = Config { access, prices, budget: None, hosts, reach: Reach::default() };
        let routes = Routes::new(&config, None).unwrap();
        for (authority, path, expected) in [
            ("api.openai.com:443", "/v1/responses", Some((Vendor::Openai, "/responses"))),
            ("EU.api.openai.com.:443", "/v1/files", Some((Vendor::Openai, "/files"))),
            ("api.anthropic.com:80", "/v1/messages", Some((Vendor::Anthropic, "/v1/messages"))),
            ("generativelanguage.googleapis.com:443", "/v1/models", Some((Vendor::Gemini, "/v1/models"))),
            ("xapi.openai.com:443", "/v1/responses", None),
        ] {
            let beyond = Some(Tunnel { scheme: "https", place: routes.tunnel(authority, 1).unwrap() });
            let route = routes
                .find(&Method::POST, &Target { beyond, path: path.into(), query: String::new() })
                .unwrap();
            let found =
                if let Route::Model { vendor, path } = &route { Some((*vendor, &path[..])) } else { None };
            assert_eq!(found, expected, "{authority}");
        }
    }
}
