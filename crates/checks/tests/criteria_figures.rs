//! Which figures count as kept, and which as invented.

use holdback_checks::check;
use holdback_protocol::document::{Criterion, Format, Pair};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Whether every figure is kept, and whether none is invented.
fn outcome(input: &str, result: &str) -> (bool, bool) {
    let format = |text: &str| if text.starts_with('{') { Format::Json } else { Format::Text };
    let pair = Pair { input, input_format: format(input), result, result_format: format(result) };
    (check(&Criterion::FiguresKept, pair).is_ok(), check(&Criterion::NoInventedFigures, pair).is_ok())
}

/// Each line of `table` is an input and a result.
fn expect(expected: (bool, bool), table: &str) {
    let differs = |line: &&str| {
        let (input, result) = line.trim().split_once(" => ").unwrap();
        outcome(&input.replace('¶', "\n"), &result.replace('¶', "\n")) != expected
    };
    assert_eq!(table.lines().filter(differs).map(str::trim).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn spellings_of_one_figure_agree() {
    expect(
        (true, true),
        "It is 1,234.5 => Es ist 1.234,5
        It is 1 234,5 => It is 1'234.50
        It is 12,34,567 => It is 1234567
        It is 2024 and 3.5 => ٢٠٢٤ و ٣٫٥
        It is 1,234 => It is 1.234
        rooms 100 200 => rooms 200 and 100
        a,7,250,12.50 => 7 of 250 at 12.5
        It is 1.5e6 => It is 1,500,000
        id 123456789012345678901234567890123456789012 => no. 123456789012345678901234567890123456789012
        It is .5 => It is 0,5",
    );
}

#[test]
fn words_and_scales_agree_with_digits() {
    expect(
        (true, true),
        "three hundred and twenty-one => 321
        dreihunderteinundzwanzig => trescientos veintiuno
        quatre-vingt-dix-sept => ninety-seven
        soixante et onze => 71
        deux mille trois cents => 2300
        treinta y cinco => fünfunddreißig
        the twenty-first time => das 21. Mal
        the 3rd time => das dritte Mal
        the sum is 2 billion => es sind zwei Milliarden
        dos mil millones => 2bn
        1.5 million => 1.500.000
        1,523,000 people => 1,5 Millionen Menschen
        half a million => 500,000
        a quarter of a million => eine Viertelmillion
        un quart de million => 250,000
        on the 4th and the 10th => am vierten und am zehnten
        a separate test => ein Test, mit einem zweiten
        two and a half million => 2,5 Mio.
        10k users => zehntausend Nutzer
        50% of them => half of them
        twelve percent => 12 pour cent
        between one hundred and two hundred => 100 bis 200
        2 to 3 million => 2.000.000 bis 3.000.000
        in nineteen eighty-four => 1984
        a 3-year plan => ein dreijähriger Plan
        35,000 => 3万5000
        4,873 people => about 4,900 people
        It costs $10-$12 million. => It costs between $10 million and $12 million.
        from $10 million to $12 million => from $10 to $12 million
        USD 10 to USD 12 billion => 10 Mrd. bis 12 Mrd.
        | in $ millions | 2023 | 2024 |¶| Revenue | 410 | 455 | => Revenue rose from $410 million in 2023 to $455 million in 2024.
        Sales were €41,000 => Sales 41¶(in Tsd. €)
        Sales ($000)¶41 => Sales were $41,000
        Sales (£m): 4.1 => Sales were £4.1 million
        25 basis points => 0.25 percentage points
        50 bps => half a percentage point
        10 to 12% => 10 % bis 12 %
        12.5% => 0.125
        $4.99 => 4€99
        $4.99 => four dollars and ninety-nine cents
        une dizaine => about ten
        3 करोड़ => 30 million",
    );
}

#[test]
fn conversions_times_and_dates_agree() {
    expect(
        (true, true),
        "5 miles => 8 km
        100 miles => 160 Kilometer
        5 to 10 miles => 8 bis 16 km
        5 ft 10 in => 178 cm
        8 feet => zweieinhalb Meter
        10000 nanoseconds => zehn Mikrosekunden
        150 pounds => 68 kg
        98.6°F => 37 °C
        It is -4°F => Es sind -20 °C
        2 gallons => 7,6 Liter
        60 mph => 97 km/h
        90 minutes => 1.5 hours
        half an hour => 30 Minuten
        24 hours => 24 Stunden
        at 3:30 pm => um 15:30 Uhr
        at 3 p.m. => à 15h
        at noon => um 12:00
        from 3 to 5 pm => von 15 bis 17 Uhr
        on March 5, 2024 => am 05.03.2024
        on 2024-03-05 => le 5 mars 2024
        two weeks => quinze jours
        quince días => 2 weeks
        open 24/7 => rund um die Uhr
        open 24 hours a day => rund um die Uhr
        500 mg => 0.5 g
        5 g => 5 Gramm
        2 GB => 2048 MB
        5 GB => 5 Go
        5m tonnes => 5 million tonnes
        the 1990s => die 90er
        the nineties => die Neunzigerjahre",
    );
}

#[test]
fn what_is_no_figure_is_neither_lost_nor_invented() {
    expect(
        (true, true),
        "One must look => Ein Blick genügt
        Look => 1. Look¶2) Again¶## 3. Title
        x = y => See line 12, lines 30-45, L77 and src/a.rs:99 [4]
        15 cars, 40 vans => | # | Item | Count |¶|---|---|---|¶| 1 | cars | 15 |¶| 2 | vans | 40 |¶| **3** | other | |
        always open => open 24/7
        once upon a time => es war einmal
        millions of stars => unzählige Sterne",
    );
}

#[test]
fn json_has_the_figures_of_its_values() {
    expect(
        (true, true),
        r#"Total 1.234,50 => {"total": 1234.5, "line": 7, "field9": true}
        {"note": "\u0034\u0032 units\n7 left"} => 42 and 7
        5 miles => {"distance_km": 8}
        Call (415) 555-0132. => {"phone":"4155550132"}
        Call +1 415.555.0132 => {"phone":"+14155550132"}
        Call 4155550132. => {"phone":"415-555-0132"}
        Date: 05-Mar-2024. => {"date":"2024-03-05T00:00:00.000Z"}
        05-Mar-24 at 3:30 pm => {"date":"2024-03-05T15:30:00.000+01:00"}
        a desk for $80, shipping free => {"price":80,"qty":1,"shipping":0}
        $410 million => {"unit":"USD millions","revenue":410}
        In 2023 it was 5 => {"2023": 5}"#,
    );
    expect((false, false), r#"{"total": 1.234} => Total 1234"#);
}

#[test]
fn a_changed_figure_is_lost_and_invented() {
    expect(
        (false, false),
        "It is 1,234.5 => Es ist 1.243,5
        three cats => vier Katzen
        1.5 million => 1.5 billion
        1.4 million => 1 million
        the sum is 2 billion => die Summe ist 2 Billionen
        5 miles => 5 km
        5 miles => 9 km
        Dose 5 mg. => Dose 5 g.
        5 mg per day => 5 mcg per day
        5 ml => 5 L
        5 m => 5 cm
        Rate 50% => Rate 0.5%
        25 basis points => 25 percent
        5 GB => 5 MB
        16 GB => 17 GB
        5 kW => 5 MW
        in millions of homes, 410 => 410 million
        Call (415) 555-0132. => Call 4155550133.
        | 1 | cars | 15 | => | 1 | cars | 16 |
        on 24/7/2024 => on 25/7/2024
        2024-03-05T00:00:00Z at 9 => 2024-03-05T00:45:00Z
        1020 km => 1000 km
        at 3 pm => at 3 am
        at 3:30 pm => um 16:30 Uhr
        in 1984 => im Jahr 1985
        the 1990s => die 80er",
    );
    expect((false, true), "12 cats and 7 dogs => 12 cats");
    expect((true, false), "12 cats => 12 cats and seven dogs");
}

#[test]
fn any_text_keeps_its_own_figures() {
    let bits: Vec<_> = "0|1|12|250|1990|99999999999999999999999999|.|,| | | |:|-|/|e|k|m|%|°F|miles|pm|h|one|twenty|hundred|\
        trillion|billion|and|a|half|point|万|٣|é|line |\n|'|about|zweitausend|$|quatre|vingt|years"
        .split('|')
        .collect();
    let mut random = ChaCha8Rng::seed_from_u64(9);
    for _ in 0..3_000 {
        let mut text = String::from("x ");
        for _ in 0..12 {
            text += bits[random.next_u32() as usize % bits.len()];
            text += ["", " "][random.next_u32() as usize % 2];
        }
        assert_eq!(outcome(&text, &text), (true, true), "{text:?}");
    }
}

#[test]
fn many_figures_on_one_line_are_all_kept() {
    let text: String = (0..30_000).map(|number| format!("{number} m ")).collect();
    let pair = Pair { input: &text, input_format: Format::Text, result: &text, result_format: Format::Text };
    assert_eq!(check(&Criterion::FiguresKept, pair), Ok(()));
}
