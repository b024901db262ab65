//! Dollars and truth values, as spreadsheets write them.

const DOLLARS_MAX: f64 = 1e12;
/// What a locale may put between thousands, beside a comma or a point.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub fn truth(cell: &str) -> Option<bool> {
    match cell.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "pass" | "passed" | "resolved" | "solved" | "wahr" | "vrai"
        | "verdadero" | "vero" | "waar" => Some(true),
        "false" | "f" | "no" | "n" | "fail" | "failed" | "unresolved" | "unsolved" | "falsch" | "faux"
        | "falso" | "onwaar" => Some(false),
        number => [(0.0, false), (1.0, true)]
            .into_iter()
            .find(|(value, _)| number.replace(',', ".").parse() == Ok(*value))
            .map(|it| it.1),
    }
}

/// The decimal mark that this cell must have, if only one reading gives a number or all readings agree.
pub fn telling_mark(cell: &str) -> Option<char> {
    match (dollars(cell, '.'), dollars(cell, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    }
}

pub fn dollars(cell: &str, mark: char) -> Option<f64> {
    let bare = cell.to_uppercase().replace("USD", "").replace("US$", "").replace('$', "");
    let bare = bare.trim().trim_start_matches('+');
    // Accounting formats show zero so.
    if bare == "-" && cell.contains('$') {
        return Some(0.0);
    }
    let (whole, fraction) =
        bare.split_once(mark).map_or((bare, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split(|c| SPACERS.contains(&c) || c == ',' || c == '.').collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|it| it.len() == 3);
    let plain = groups.concat() + &fraction.map(|fraction| format!(".{fraction}")).unwrap_or_default();
    let number = plain.parse().ok().filter(|number| (0.0..=DOLLARS_MAX).contains(number));
    number.filter(|_| groups.len() == 1 || is_grouped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_dollars_in_either_notation_and_nothing_else() {
        for (cell, value) in [
            ("$1,234.50", 1234.5),
            ("1.234,5 $", 1234.5),
            ("0,497", 0.497),
            ("1\u{202f}234,5", 1234.5),
            ("4.9E-05", 4.9e-5),
            (".5 USD", 0.5),
        ] {
            assert_eq!(dollars(cell, telling_mark(cell).unwrap()), Some(value), "{cell}");
        }
        assert_eq!(
            (telling_mark("1,234"), dollars("1,234", '.'), dollars("1,234", ',')),
            (None, Some(1234.0), Some(1.234))
        );
        for cell in ["", "-1.5", "(1.5)", "NaN", "inf", "1e99", "€2", "5%", "1.2.3", "1,2.3", "#N/A"] {
            assert_eq!([dollars(cell, '.'), dollars(cell, ',')], [None, None], "{cell}");
        }
    }
}
