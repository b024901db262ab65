//! What each kind of machine says of itself. One type serves as the finding and as the entry that allows it.

use alloy_primitives::hex;
use dcap_qvl::TcbStatus;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Register<const BYTES: usize>(pub [u8; BYTES]);

impl<const BYTES: usize> Serialize for Register<BYTES> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(self.0))
    }
}

impl<'de, const BYTES: usize> Deserialize<'de> for Register<BYTES> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let digits = text.trim().trim_start_matches("sha256:");
        let wrong = |_| D::Error::custom(format!("this value must be {} hex digits", 2 * BYTES));
        hex::decode_to_array(digits).map(Self).map_err(wrong)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tpm {
    /// The SHA-256 of the key's public area: its name in the TPM, less the algorithm in front.
    pub key: Register<32>,
    /// The SHA-256 of the boot registers.
    pub boot: Register<32>,
    pub runtime: Register<32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tdx {
    pub mrtd: Register<48>,
    pub rtmr0: Register<48>,
    pub rtmr1: Register<48>,
    pub rtmr2: Register<48>,
    pub rtmr3: Register<48>,
    /// Other than `UpToDate`, which needs no leave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tcb_status: Vec<TcbStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SevSnp {
    pub measurement: Register<48>,
    #[serde(default)]
    pub vmpl: u32,
    /// AMD publishes no status, so the list must say which versions are recent enough.
    pub tcb: Tcb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tcb {
    pub bootloader: u8,
    pub tee: u8,
    pub snp: u8,
    pub microcode: u8,
    /// Chips before Turin have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fmc: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nitro {
    pub pcr0: Register<48>,
    pub pcr1: Register<48>,
    pub pcr2: Register<48>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub(crate) enum Measurement {
    Tpm(Tpm),
    Tdx(Tdx),
    SevSnp(SevSnp),
    Nitro(Nitro),
}

impl Measurement {
    /// The keys of this entry that `found` does not meet. None if they are of different levels.
    pub fn unmet_by(&self, found: &Self) -> Option<Vec<&'static str>> {
        let tests: &[(&str, bool)] = match (self, found) {
            (Self::Tpm(listed), Self::Tpm(found)) => &[
                ("key", found.key == listed.key),
                ("boot", found.boot == listed.boot),
                ("runtime", found.runtime == listed.runtime),
            ],
            (Self::Tdx(listed), Self::Tdx(found)) => &[
                ("mrtd", found.mrtd == listed.mrtd),
                ("rtmr0", found.rtmr0 == listed.rtmr0),
                ("rtmr1", found.rtmr1 == listed.rtmr1),
                ("rtmr2", found.rtmr2 == listed.rtmr2),
                ("rtmr3", found.rtmr3 == listed.rtmr3),
                ("tcb_status", found.tcb_status.iter().all(|status| listed.tcb_status.contains(status))),
            ],
            (Self::SevSnp(listed), Self::SevSnp(found)) => &[
                ("measurement", found.measurement == listed.measurement),
                ("vmpl", found.vmpl == listed.vmpl),
                ("tcb.bootloader", found.tcb.bootloader >= listed.tcb.bootloader),
                ("tcb.tee", found.tcb.tee >= listed.tcb.tee),
                ("tcb.snp", found.tcb.snp >= listed.tcb.snp),
                ("tcb.microcode", found.tcb.microcode >= listed.tcb.microcode),
                ("tcb.fmc", found.tcb.fmc >= listed.tcb.fmc),
            ],
            (Self::Nitro(listed), Self::Nitro(found)) => &[
                ("pcr0", found.pcr0 == listed.pcr0),
                ("pcr1", found.pcr1 == listed.pcr1),
                ("pcr2", found.pcr2 == listed.pcr2),
            ],
            _ => return None,
        };
        Some(tests.iter().filter(|(_, is_met)| !is_met).map(|(key, _)| *key).collect())
    }

    /// The `key = value` pairs of its entry in a list.
    pub fn pairs(&self) -> Vec<String> {
        let table = toml::Table::try_from(self).expect("every measurement is a table of plain values");
        table.iter().map(|(key, value)| format!("{key} = {value}")).collect()
    }
}
