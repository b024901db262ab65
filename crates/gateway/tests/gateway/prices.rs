//! The built-in table, and users' files.

use holdback_gateway::price_table;
use holdback_protocol::trajectory::Usage;

use crate::run::usd;

const FILE: &str = r#"ether = "$2,500.50"

[models."my-model.1"]
input = 0.1
output = "$1.10"

[models.gpt-5]
input = 999_999_999.000001
output = 0
long_context = { above = 1_000, input = 2, output = 3, cached_input = 0.07 }
"#;

#[test]
fn no_listed_model_is_free_or_dearer_than_an_unknown_one() {
    let table = price_table(None).unwrap();
    for (name, rates) in &table.models {
        for tokens in [1000, 900_000] {
            let none = Usage::default();
            for usage in
                [Usage { input: tokens, ..none }, Usage { cache_write_long: tokens, output: tokens, ..none }]
            {
                assert!(
                    usd("0") < rates.cost(&usage) && rates.cost(&usage) <= table.unknown.cost(&usage),
                    "{name}"
                );
            }
        }
    }
    assert_eq!(
        table.models["gemini-2.5-pro"].cost(&Usage { input: 1_000_000, ..Usage::default() }),
        usd("2.5")
    );
}

#[test]
fn a_file_is_read_exactly_however_it_is_saved() {
    let table = price_table(Some(FILE.as_bytes())).unwrap();
    let mine = &table.models["my-model.1"];
    let rates =
        [mine.input, mine.cached_input, mine.cache_write, mine.cache_write_long, mine.output, mine.reasoning];
    assert_eq!(rates, ["0.1", "0.1", "0.125", "0.2", "1.1", "1.1"].map(usd));
    assert_eq!((table.ether, table.models["gpt-5"].input), (usd("2500.5"), usd("999999999.000001")));
    assert_eq!(table.models["gpt-5"].long_context.as_ref().unwrap().rates.cached_input, usd("0.07"));
    assert_eq!(table.models["gpt-5-pro"].output, usd("120"));

    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    for bytes in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes()] {
        assert_eq!(price_table(Some(&bytes)).unwrap(), table);
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_its_fix() {
    for (file, problem, hint) in [
        ("[models.a]\ninput = 1", "`output` is missing", "Add it"),
        ("[models.a]\ninput = 1\nouptut = 2", "Line 3 of the price file: the key `ouptut`", "`output`"),
        ("[models.gpt-4.1]\ninput = 1\noutput = 2", "the key `1`", "Quote a name"),
        ("[gpt-5]\ninput = 1\noutput = 2", "the key `gpt-5`", "[models."),
        ("[models.a]\ninput = -1\noutput = 2", "`-1` is not a price", "a million tokens"),
        ("[models.a]\ninput = 1.25e-6\noutput = 2", "`1.25e-6` is not a price", "a million tokens"),
        ("[models.a]\ninput = \"1,250\"\noutput = nan", "`1,250` is not a price", "with a point"),
        ("version = 2", "version is not known", "version 1"),
        ("\n[models", "Line 2 of the price file: it is not TOML", "[models."),
    ] {
        let found = price_table(Some(file.as_bytes())).unwrap_err();
        assert!(found.problem.contains(problem) && found.hint.contains(hint), "{found:?}");
    }
}
