//! An AWS Nitro Enclaves document, under AWS's root.

use nitro_attest::{AttestationDoc, UnparsedAttestationDoc};
use time::OffsetDateTime;

use super::{Doubt, Finding, require};
use crate::measurement::{Measurement, Nitro, Register};

/// A COSE_Sign1 whose only header says ES384. Other headers can nest without end, and so overflow the parser's stack.
const OPENING: &[u8] = &[0x84, 0x44, 0xa1, 0x01, 0x38, 0x22, 0xa0];

pub(super) fn find(document: &[u8], now: u64) -> Result<Finding, Doubt> {
    require(document.starts_with(OPENING), "the document is not a COSE_Sign1 as Nitro makes them")?;
    let now = now.try_into().ok().and_then(|now| OffsetDateTime::from_unix_timestamp(now).ok());
    let verified = UnparsedAttestationDoc::from(document)
        .parse_and_verify(now.ok_or("it has expired")?)
        .map_err(|error| error.to_string())?;
    read(verified)
}

fn read(document: AttestationDoc) -> Result<Finding, Doubt> {
    let register = |index: u16| -> Result<_, Doubt> {
        // The library leaves out a register that is all zeros.
        let found = document
            .pcrs
            .get(&index)
            .ok_or(format!("PCR{index} is zero, so the enclave is in debug mode"))?;
        found.value[..].try_into().map(Register).map_err(|_| format!("PCR{index} is not a SHA-384"))
    };
    let measurement =
        Measurement::Nitro(Nitro { pcr0: register(0)?, pcr1: register(1)?, pcr2: register(2)? });
    Ok(Finding { carried: document.user_data.unwrap_or_default().into_vec(), measurement })
}

/// AWS has signed no sample with user data or in debug mode, so these start behind the signature.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::samples::{NITRO_TIME, nitro_document};

    fn verified() -> AttestationDoc {
        let now = OffsetDateTime::from_unix_timestamp(NITRO_TIME as i64).unwrap();
        UnparsedAttestationDoc::from(&nitro_document()[..]).parse_and_verify(now).unwrap()
    }

    #[test]
    fn user_data_is_what_a_document_carries() {
        let document = AttestationDoc { user_data: Some(vec![7; 32].into()), ..verified() };
        assert_eq!(read(document).unwrap().carried, [7; 32]);
    }

    #[test]
    fn a_register_of_zeros_is_refused() {
        for index in 0..3 {
            let mut document = verified();
            assert!(!document.pcrs.contains_key(&5), "the sample's PCR5 is zero, and should be left out");
            document.pcrs.remove(&index);
            assert!(read(document).unwrap_err().contains("debug mode"));
        }
    }
}
