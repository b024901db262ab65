//! Addresses, amounts and times, as people type and read them.

use std::time::Duration;

use alloy::primitives::Address;
use alloy::transports::http::reqwest::Url;
use holdback_client::Wallet;
use holdback_protocol::money::Amount;
pub use holdback_protocol::times::{span, utc};
use holdback_trust::Chance;
use serde::de::DeserializeOwned;

use crate::options::WalletOptions;

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// An address, or the name of one of the user's wallets.
pub fn address(typed: &str) -> Result<Address, String> {
    let digits = typed.trim().trim_start_matches("0x").trim_start_matches("0X");
    let Ok(address) = digits.parse::<Address>() else {
        let path = WalletOptions { wallet: typed.into(), password_file: None }.path().ok();
        let stated = path.and_then(|path| Wallet::stated_address(path).ok().flatten());
        return stated.ok_or("an address is 0x and 40 hex digits, or the name of one of your wallets".into());
    };
    let has_checksum = digits != digits.to_lowercase() && digits != digits.to_uppercase();
    if has_checksum && address.to_checksum(None)[2..] != *digits {
        Err("its checksum is wrong; copy the address again".into())
    } else if address.is_zero() {
        Err("nobody holds the zero address".into())
    } else {
        Ok(address)
    }
}

/// Zero for `none`.
pub fn address_or_none(typed: &str) -> Result<Address, String> {
    if typed.eq_ignore_ascii_case("none") { Ok(Address::ZERO) } else { address(typed) }
}

pub fn amount(typed: &str) -> Result<Amount, String> {
    Amount::parse(typed).map_err(|error| format!("{}. {}", error.problem, error.hint))
}

pub fn positive_amount(typed: &str) -> Result<Amount, String> {
    Some(amount(typed)?).filter(|amount| *amount != Amount::ZERO).ok_or("it must be more than zero".into())
}

pub fn seconds(typed: &str) -> Result<u32, &'static str> {
    let duration = holdback_protocol::times::duration(typed);
    let duration = duration.filter(|duration| (Duration::from_secs(1)..=YEAR).contains(duration));
    let duration = duration.ok_or("give from a second to a year, with its unit: 90s, 30m, 24h or 7d")?;
    Ok(duration.as_secs_f64().ceil() as u32)
}

pub fn chance(typed: &str) -> Result<Chance, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let value = typed
        .trim()
        .strip_suffix('%')
        .map_or_else(|| number(typed), |percent| Some(number(percent)? / 100.0));
    value
        .and_then(Chance::new)
        .ok_or("write a number from 0 to 1, such as 0.95, or a percentage, such as 95%")
}

/// A variant by the name that JSON gives it, in any case.
pub fn named<T: DeserializeOwned>(typed: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(typed.trim().to_lowercase().into())
}

pub fn http_url(typed: &str) -> Result<Url, &'static str> {
    let url = Url::parse(typed).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("give a URL that starts with http:// or https://")
}

pub fn tier(tier: holdback_api::Tier) -> &'static str {
    match tier {
        holdback_api::Tier::Faucet => "faucet: test money, which is worth nothing and earns no trust",
        holdback_api::Tier::Money => "money",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_counts_in_days_and_can_be_typed_back() {
        for (count, text) in [(59, "59s"), (86_400, "1d"), (93_600, "1d 2h"), (90 * 86_400, "90d")] {
            assert_eq!((span(count), seconds(text)), (text.into(), Ok(count)));
        }
    }
}
