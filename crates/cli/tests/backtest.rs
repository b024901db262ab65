//! `holdback backtest`, on tables as programs and spreadsheets save them.

mod support;

use serde_json::{Value, json};
use support::Stage;

/// `thrifty` solves half for $0.125 each, and `café, "dear"` all for $2.50.
fn table() -> String {
    let rows =
        |task| format!("thrifty,t{task},web,{},0.125\n\"café, \"\"dear\"\"\",t{task},web,1,2.5\n", task % 2);
    "agent,task,category,resolved,cost_usd\n".to_owned() + &(0..200).map(rows).collect::<String>()
}

/// The result and the plot, or the error.
fn backtest(table: impl AsRef<[u8]>) -> Result<(Value, String), String> {
    let stage = Stage::empty();
    stage.write("t.csv", table);
    let done = stage.run("backtest t.csv --seeds 3 --json");
    match done.code {
        Some(0) => Ok((done.json(), stage.read("backtest.svg"))),
        code => Err(format!("{code:?} {}", done.stderr)),
    }
}

#[test]
fn each_policy_is_scored_and_drawn() {
    let (result, plot) = backtest(table()).unwrap();
    let of =
        |name: &str| result["policies"].as_array().unwrap().iter().find(|it| it["policy"] == name).unwrap();
    let hindsight = of("hindsight");
    assert_eq!(
        (&hindsight["solved"], &hindsight["cost_usd"], &hindsight["agents"]),
        (&json!(100.0), &json!(25.0), &json!({"thrifty": 1.0}))
    );
    assert_eq!(
        (&result["solved"], &result["cost_usd"]),
        (&of("default")["solved"], &of("default")["cost_usd"])
    );
    let ratio = |name| of(name)["solved_per_dollar"].as_f64().unwrap();
    assert!(ratio("default") > 3.0 && ratio("default") < 4.0 && ratio("quality-alone") < 0.5, "{result:#}");
    assert!(
        plot.matches("<polyline").count() == 6 && plot.contains("hindsight: 4.00") && !plot.contains("NaN")
    );
    let (free, plot) = backtest("agent,task,category,resolved,cost_usd\na,t,,0,0").unwrap();
    assert!(free["policies"][0]["solved_per_dollar"].is_null() && !plot.contains("NaN"));
}

#[test]
fn a_spreadsheets_ways_change_no_figure() {
    let (plain, expected) = (table(), backtest(table()).unwrap());
    let german = plain
        .replace(',', ";")
        .replace("é;", "é,")
        .replace('.', ",")
        .replace(";1;", ";WAHR;")
        .replace(";0;", ";FALSCH;");
    let (header, rows) = plain.split_once('\n').unwrap();
    let reversed: String = rows.lines().rev().map(|row| format!("note,{row},\r")).collect();
    let variants = [
        format!(
            "\u{feff}sep=;\r\nOutcomes, March;;;;\r\n;;;;\r\n{}Total;;;300;525\r\n",
            german.replace('\n', "\r\n")
        )
        .into_bytes(),
        format!("\u{feff}{}", plain.replace(',', "\t").replace("é\t", "é,"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        plain.replace("2.5", "$2.50 ").replace("0.125", "1.25E-01").chars().map(|c| c as u8).collect(),
        format!(",{},\r{reversed}", header.to_uppercase().replace("COST_USD", " Cost (USD) ")).into_bytes(),
    ];
    for (number, variant) in variants.iter().enumerate() {
        assert!(
            backtest(variant).as_ref() == Ok(&expected),
            "{number}: {:?}",
            backtest(variant).map(|it| it.0)
        );
    }
}

#[test]
fn what_is_doubtful_is_refused_with_its_line() {
    for (rows, words) in [
        ("a,t,c,1,\"1,234\"", "t.csv:2: `cost_usd` is `1,234`, whose comma"),
        ("a,t,c,1,0.5\na,u,c,1,\"0,5\"", "t.csv:3: `cost_usd`"),
        ("a,t,c,1,0,5", "t.csv:2: this row has more cells"),
        ("a,t,c,1,", "t.csv:2: `cost_usd`"),
        ("a,t,c,1,-1", "t.csv:2: `cost_usd`"),
        ("a,t,c,maybe,1", "t.csv:2: `resolved`"),
        ("a,t,c,1,1\n,u,c,1,1", "t.csv:3: `agent`"),
        ("a,t,c,1,1\n\na,t,c,0,1", "t.csv:4: `task`"),
        ("", "no outcomes"),
    ] {
        let error = backtest(format!("agent,task,category,resolved,cost_usd\n{rows}")).unwrap_err();
        assert!(error.starts_with("Some(2)") && error.contains(words) && error.contains("hint: "), "{error}");
    }
    for (table, words) in [
        ("agent,task,resolved\na,t,1", "names `category`, `cost_usd` once"),
        (
            "agent;task;category;resolved;cost_usd\na;t;c;1;1.200\na;u;c;1;950",
            ":2: `cost_usd` is `1.200`, whose point",
        ),
        ("agent,task,category,resolved,cost_usd,note\na,t,c,1,1,\"odd\nb,t,c,1,1,\n", ":2: a double quote"),
    ] {
        assert!(backtest(table).unwrap_err().contains(words), "{table}");
    }
    let summed = ",agent,task,category,resolved,cost_usd\n0,a,1,x,1,0.5\n1,b,1,x,0,0.5\nTotal,ab,2,xx,1,1.0";
    assert_eq!(backtest(summed).unwrap().0["agents"], 2);
    assert!(backtest(b"PK\x03\x04").unwrap_err().contains("workbook"));
}
