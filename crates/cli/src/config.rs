//! Settings that people would otherwise retype. A flag beats a variable, and a variable beats the config file.
//!
//! The file only fills in variables that are not set, so a setting counts exactly where its variable does.

mod file;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use self::file::Entry;
use crate::options;
use crate::terminal::hinted;

pub const NODE_USUAL: &str = "http://127.0.0.1:8402";
pub const WALLET_USUAL: &str = "default";
pub const RPC_URL: &str = "HOLDBACK_RPC_URL";
const FILE_VARIABLE: &str = "HOLDBACK_CONFIG";
const PASSWORD_VARIABLE: &str = "HOLDBACK_PASSWORD";

pub struct Setting {
    pub key: &'static str,
    variable: &'static str,
    pub kind: Kind,
    default: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Node,
    Wallet,
    PasswordFile,
    Address,
    Endpoint,
    Models,
}

static SETTINGS: [Setting; 7] = [
    Setting { key: "node", variable: "HOLDBACK_NODE", kind: Kind::Node, default: Some(NODE_USUAL) },
    Setting { key: "wallet", variable: "HOLDBACK_WALLET", kind: Kind::Wallet, default: Some(WALLET_USUAL) },
    Setting {
        key: "password_file",
        variable: "HOLDBACK_PASSWORD_FILE",
        kind: Kind::PasswordFile,
        default: None,
    },
    Setting { key: "account", variable: "HOLDBACK_ACCOUNT", kind: Kind::Address, default: None },
    Setting { key: "for", variable: "HOLDBACK_FOR", kind: Kind::Address, default: None },
    Setting { key: "rpc_url", variable: RPC_URL, kind: Kind::Endpoint, default: None },
    Setting { key: "models", variable: "HOLDBACK_MODELS", kind: Kind::Models, default: None },
];

pub struct Config {
    /// Where the file is looked for. None for a user with no home folder.
    pub file: Option<PathBuf>,
    pub has_file: bool,
    pub choices: Vec<Choice>,
}

pub struct Choice {
    pub setting: &'static Setting,
    pub value: Option<OsString>,
    pub source: Source,
    /// Whether its variable is empty in order to set the file's value aside.
    is_switched_off: bool,
}

#[derive(Clone, Copy)]
pub enum Source {
    Variable(&'static str),
    Line(usize),
    Default,
}

/// As it was before [`Config::export`] changed any variable.
pub fn get() -> anyhow::Result<&'static Config> {
    static CONFIG: OnceLock<Config> = OnceLock::new();
    match CONFIG.get() {
        Some(config) => Ok(config),
        None => Config::load().map(|config| CONFIG.get_or_init(|| config)),
    }
}

impl Config {
    fn load() -> anyhow::Result<Self> {
        let named = env::var_os(FILE_VARIABLE).filter(|name| !name.is_empty());
        let named = named.map(|name| file::with_home(name.as_ref()));
        let path = named.clone().or_else(|| Some(options::home().ok()?.join("config.toml")));
        let present = path.as_ref().filter(|path| named.is_some() || path.symlink_metadata().is_ok());
        let entries = match present {
            None => Vec::new(),
            // It would be another file in each folder, a stranger's checkout among them.
            Some(path) if path.is_relative() => {
                let variable = if named.is_some() { FILE_VARIABLE } else { "HOLDBACK_HOME" };
                let problem = format!("The config file {} depends on the current folder", path.display());
                return Err(hinted(file::INVALID, problem, format!("Give {variable} as an absolute path")));
            }
            Some(path) if !path.is_file() && path.as_os_str() != "/dev/null" => {
                let problem = format!("There is no config file at {}", path.display());
                let hint = format!("Make it, or name another in {FILE_VARIABLE}. /dev/null stands for none");
                return Err(hinted(file::INVALID, problem, hint));
            }
            Some(path) => file::read(path)?,
        };
        let choose =
            |setting: &'static Setting| setting.choose(entries.iter().find(|it| it.key == setting.key));
        Ok(Self { has_file: present.is_some(), choices: SETTINGS.iter().map(choose).collect(), file: path })
    }

    /// # Safety
    ///
    /// No other thread may be running.
    pub unsafe fn export(&self) {
        for Choice { setting, value, source, is_switched_off } in &self.choices {
            match (source, value) {
                // SAFETY: nothing else reads the environment now.
                (Source::Line(_), Some(value)) => unsafe { env::set_var(setting.variable, value) },
                // SAFETY: as above.
                _ if *is_switched_off => unsafe { env::remove_var(setting.variable) },
                _ => {}
            }
        }
    }
}

impl Setting {
    fn choose(&'static self, entry: Option<&Entry>) -> Choice {
        let variable = env::var_os(self.variable);
        let is_empty = variable.as_ref().is_some_and(|value| value.is_empty());
        // Not for node or wallet: a script's unset variable must not spend from the default ones.
        let is_switched_off = is_empty && entry.is_some() && self.default.is_none();
        let has_password = self.kind == Kind::PasswordFile && env::var_os(PASSWORD_VARIABLE).is_some();
        let (value, source) = match (variable, entry) {
            (Some(value), _) => (Some(value).filter(|_| !is_empty), Source::Variable(self.variable)),
            _ if has_password => (None, Source::Variable(PASSWORD_VARIABLE)),
            (None, Some(entry)) => (Some(entry.value.clone()), Source::Line(entry.line)),
            (None, None) => (self.default.map(Into::into), Source::Default),
        };
        Choice { setting: self, value, source, is_switched_off }
    }
}
