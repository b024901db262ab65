//! A TPM 2.0 quote. It shows which key signed, and not that the key is in a TPM.

use alloy_primitives::B256;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, RsaPublicKeyComponents, UnparsedPublicKey,
};
use holdback_protocol::digest::Digest;
use tpm2_protocol::TpmUnmarshal;
use tpm2_protocol::data::{
    TpmAlgId, TpmEccCurve, TpmaObject, TpmsAttest, TpmtPublic, TpmtSignature, TpmuAttest, TpmuPublicId,
    TpmuPublicParms, TpmuSignature,
};

use super::{Doubt, Finding, require};
use crate::measurement::{Measurement, Register, Tpm};

/// Firmware, option ROMs, boot loader, Secure Boot's policy, and kernel, initrd and command line as GRUB or
/// systemd-stub measure them. Only a reboot resets these.
pub(crate) const BOOT_REGISTERS: [usize; 8] = [0, 2, 4, 7, 8, 9, 11, 12];
/// What an exponent of zero stands for.
const USUAL_EXPONENT: u32 = 65537;

pub(super) fn find(
    quote: &[u8],
    signature: &[u8],
    key: &[u8],
    registers: &[B256],
    runtime: Digest,
) -> Result<Finding, Doubt> {
    let area = match key.split_first_chunk() {
        Some((size, area)) if usize::from(u16::from_be_bytes(*size)) == area.len() => area,
        _ => return Err("the key is malformed".into()),
    };
    let public: TpmtPublic = whole(area, "key")?;
    // A key that is not restricted signs anything, a made-up quote too.
    let needed = [
        TpmaObject::RESTRICTED,
        TpmaObject::SIGN_ENCRYPT,
        TpmaObject::FIXED_TPM,
        TpmaObject::FIXED_PARENT,
        TpmaObject::SENSITIVE_DATA_ORIGIN,
    ];
    let has = |attribute| public.object_attributes.contains(attribute);
    require(
        needed.into_iter().all(has) && !has(TpmaObject::DECRYPT),
        "the key is not a restricted signing key that was made in its TPM and cannot leave it",
    )?;
    check_signature(&public, &whole(signature, "signature")?, quote)?;

    // Reading it checks the magic number, which a restricted key signs only in what the TPM itself wrote.
    let attest: TpmsAttest = whole(quote, "quote")?;
    let TpmuAttest::Quote(info) = &attest.attested else { return Err("what was signed is no quote".into()) };
    let is_boot = |bits: &[u8]| {
        (0..bits.len() * 8).filter(|index| (bits[index / 8] >> (index % 8)) & 1 == 1).eq(BOOT_REGISTERS)
    };
    require(
        matches!(&info.pcr_select[..], [bank] if bank.hash == TpmAlgId::Sha256 && is_boot(&bank.pcr_select)),
        &format!("the quote is not of the SHA-256 registers {BOOT_REGISTERS:?}"),
    )?;
    require(registers.len() == BOOT_REGISTERS.len(), "it does not give each register once")?;
    let boot = Digest::of(&registers.iter().flat_map(|register| register.0).collect::<Vec<_>>());
    require(info.pcr_digest[..] == boot.0, "the registers are not those that were quoted")?;

    let [key, boot, runtime] = [Digest::of(area), boot, runtime].map(|digest| Register(digest.0));
    Ok(Finding {
        carried: attest.extra_data.to_vec(),
        measurement: Measurement::Tpm(Tpm { key, boot, runtime }),
    })
}

fn whole<T: TpmUnmarshal>(bytes: &[u8], name: &str) -> Result<T, Doubt> {
    match T::unmarshal(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(format!("the {name} is malformed")),
    }
}

fn check_signature(public: &TpmtPublic, signature: &TpmtSignature, quote: &[u8]) -> Result<(), Doubt> {
    let outcome = match (&public.parameters, &public.unique, &signature.signature) {
        (TpmuPublicParms::Ecc(kind), TpmuPublicId::Ecc(point), TpmuSignature::Ecdsa(signed))
            if kind.curve_id == TpmEccCurve::NistP256 && signed.hash == TpmAlgId::Sha256 =>
        {
            let key = [vec![4], widened(&point.x)?, widened(&point.y)?].concat();
            let signature = [widened(&signed.signature_r)?, widened(&signed.signature_s)?].concat();
            UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key).verify(quote, &signature)
        }
        (TpmuPublicParms::Rsa(kind), TpmuPublicId::Rsa(modulus), TpmuSignature::Rsassa(signed))
            if signed.hash == TpmAlgId::Sha256 =>
        {
            let exponent = Some(kind.exponent.value()).filter(|given| *given != 0).unwrap_or(USUAL_EXPONENT);
            let bytes = exponent.to_be_bytes();
            let key = RsaPublicKeyComponents {
                n: &modulus[..],
                e: &bytes[exponent.leading_zeros() as usize / 8..],
            };
            key.verify(&RSA_PKCS1_2048_8192_SHA256, quote, &signed.sig)
        }
        _ => return Err("it is signed with neither ECDSA on P-256 nor RSASSA, over SHA-256".into()),
    };
    outcome.map_err(|_| "the key did not sign the quote".into())
}

/// A TPM may leave out a number's leading zeros.
fn widened(number: &[u8]) -> Result<Vec<u8>, Doubt> {
    let zeros = 32_usize.checked_sub(number.len()).ok_or("a number is too long for P-256")?;
    Ok([&vec![0; zeros], number].concat())
}
