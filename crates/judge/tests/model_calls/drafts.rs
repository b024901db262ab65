//! The price that a draft takes from a buyer's words.

use holdback_judge::advice::{Wish, draft};
use serde_json::json;

use crate::model_in;
use crate::scripted::{Reply, ScriptedJudge};

#[tokio::test]
async fn a_price_is_written_only_if_it_is_clear_and_is_always_noted() {
    let unclear = "one plain price";
    for (words, offered, price, note) in [
        ("Lose no cent. 5 USDC, within two days", Some(5), Some("5.00 USDC"), "is 5.00 USDC"),
        ("Lose no cent, for $5.", Some(500), Some("5.00 USDC"), "500.00 USDC"),
        ("A $100 bill splits wrongly. I pay 2.50 USDC.", Some(900), Some("2.50 USDC"), "is 2.50 USDC"),
        ("USDC 7, for 800 lines", Some(900), Some("7.00 USDC"), "is 7.00 USDC"),
        ("For 50 cents", Some(900), Some("0.50 USDC"), "is 0.50 USDC"),
        ("Fix issue 700 within 48 hours", Some(900), None, "No price was found"),
        ("Fix it for $5", None, None, "name 5.00 USDC"),
        ("Fix it for $5", Some(3), None, "name 5.00 USDC"),
        ("Fix the $100 rounding bug, I pay five dollars", Some(100), None, unclear),
        ("Fix the $100 rounding bug, I pay 5 euros", Some(100), None, unclear),
        ("The $100 bill. 5 USDC", Some(100), None, unclear),
        ("for 1 500 USDC", Some(1500), None, unclear),
        ("for $1 500", Some(1500), None, unclear),
        ("for 1,500 USDC", Some(1500), None, unclear),
        ("for $2k", Some(2000), None, unclear),
        ("for 3-8 dollars", Some(8), None, unclear),
        ("for 3 to 8 dollars", Some(8), None, unclear),
    ] {
        let said = json!({ "title": "Fix", "price": offered }).to_string();
        let judge = ScriptedJudge::start(move |_| Reply::Text(said.clone()));
        let wish = Wish { words, price: None, start: &toml::Table::new(), files: &[] };
        let drafted = draft(&model_in(&judge.entry("it", "openai", "10s")), wish, |_| Ok(())).await.unwrap();
        let task: toml::Table = drafted.text.parse().unwrap();
        assert_eq!(task.get("pay").and_then(|pay| pay["price"].as_str()), price, "{words}");
        assert!(drafted.notes.concat().contains(note), "{words}: {:?}", drafted.notes);
    }
}
