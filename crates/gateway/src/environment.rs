//! The variables that point stock programs at the gateway.

use std::collections::BTreeMap;
use std::path::Path;

use crate::route::{RPC_PATH, Routes};
use crate::vendor::Vendor;

const DUMMY_KEY: &str = "sk-holdback-gateway-adds-the-real-key";

const CA_VARIABLES: [&str; 10] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "npm_config_cafile",
];

pub(crate) fn variables(routes: &Routes, port: u16, ca_file: &Path) -> BTreeMap<String, String> {
    let own = format!("http://127.0.0.1:{port}");
    let mut variables = BTreeMap::new();
    let mut set = |names: &[&str], value: &str| {
        variables.extend(names.iter().map(|name| ((*name).to_owned(), value.to_owned())));
    };
    for vendor in Vendor::ALL {
        let base = format!("{own}{}{}", vendor.prefix(), vendor.base_path());
        set(vendor.url_variables(), &base);
        // Agents choose their provider by the key that is set.
        let key: &[&str] = match vendor {
            _ if routes.model(vendor).is_none() => &[],
            Vendor::Gemini => vendor.key_variables(),
            _ => &vendor.key_variables()[..1],
        };
        set(key, DUMMY_KEY);
    }
    // litellm adds no version to this one.
    set(&["GEMINI_API_BASE"], &format!("{own}{}/v1beta", Vendor::Gemini.prefix()));
    // It would fetch its price list at every start.
    set(&["LITELLM_LOCAL_MODEL_COST_MAP"], "True");
    if routes.rpc.is_some() {
        set(&["ETH_RPC_URL", "WEB3_PROVIDER_URI"], &format!("{own}{RPC_PATH}"));
    }
    set(&["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"], &own);
    set(&["NODE_USE_ENV_PROXY"], "1");
    // The agent's own servers are on its loopback, unless the name is an allowed host.
    let is_own = |name: &&str| !routes.hosts.iter().any(|host| host.name == *name);
    let direct: Vec<_> = ["localhost", "127.0.0.1", "::1"].into_iter().filter(is_own).collect();
    set(&["NO_PROXY", "no_proxy"], &direct.join(","));
    set(&CA_VARIABLES, &ca_file.to_string_lossy());
    variables
}
