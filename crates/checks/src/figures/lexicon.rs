//! The words for numbers.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::ONE;
use crate::is_among;

/// Each line has a number, its cardinals, and after `|` its ordinals and what else may stand for it.
const NUMBERS: &str = "\
0 zero null zéro cero | 零 〇
1 one eins ein eine einen einem einer eines un une uno una | first erst premier première primero primer primera single once einmal 一 january jan januar jänner janvier enero gennaio janeiro januari
2 two zwei zwo deux dos | second zweit deuxième seconde segundo segunda both beide beiden beides ambos ambas pair couple paar twice double doubled doppelt verdoppelt doble 二 两 ii february feb februar février febrero febbraio fevereiro februari
3 three drei trois tres | third dritt troisième tercero tercer tercera thrice triple tripled verdreifacht trio 三 iii march mar märz mars marzo março maart
4 four vier quatre cuatro | fourth viert quatrième cuarto cuarta quadruple 四 iv april apr avril abril aprile
5 five fünf cinq cinco | fifth fünft cinquième quinto quinta 五 may mai mayo maggio maio mei
6 six sechs seis | sixth sechst sixième sexto sexta 六 vi june jun juni juin junio giugno junho
7 seven sieben sept siete | seventh siebt septième séptimo séptima 七 vii july jul juli juillet julio luglio julho
8 eight acht huit ocho | eighth huitième huitaine octavo octava 八 viii august aug août agosto augustus
9 nine neun neuf nueve | ninth neunt neuvième noveno novena 九 ix september sep sept septembre septiembre settembre setembro
10 ten zehn dix diez | tenth dixième décimo décima tens dizaine dizaines decena decenas 十 october oct oktober okt octobre octubre ottobre outubro
11 eleven elf onze once | eleventh onzième undécimo xi november nov novembre noviembre novembro
12 twelve zwölf douze doce | twelfth douzième duodécimo xii december dec dezember dez décembre diciembre dicembre dezembro
13 thirteen dreizehn treize trece | thirteenth treizième xiii
14 fourteen vierzehn quatorze catorce | fourteenth quatorzième xiv fortnight
15 fifteen fünfzehn quinze quince | fifteenth quinzième xv viertelstunde quinzaine quincena
16 sixteen sechzehn seize dieciséis dieciseis | sixteenth seizième xvi
17 seventeen siebzehn diecisiete | seventeenth xvii
18 eighteen achtzehn dieciocho | eighteenth xviii
19 nineteen neunzehn diecinueve | nineteenth xix
20 twenty zwanzig vingt vingts veinte | twentieth twenties vingtième vingtaine veintena vigésimo xx
21 veintiuno veintiún veintiuna | xxi
22 veintidós veintidos
23 veintitrés veintitres
24 veinticuatro
25 veinticinco
26 veintiséis veintiseis
27 veintisiete
28 veintiocho
29 veintinueve
30 thirty dreißig dreissig trente treinta | thirtieth thirties trentième trentaine treintena trigésimo
40 forty vierzig quarante cuarenta | fortieth forties quarantième quarantaine
50 fifty fünfzig cinquante cincuenta | fiftieth fifties cinquantième cinquantaine
60 sixty sechzig soixante sesenta | sixtieth sixties soixantième soixantaine
70 seventy siebzig septante setenta | seventieth seventies
80 eighty achtzig huitante ochenta | eightieth eighties
90 ninety neunzig nonante noventa | ninetieth nineties
100 cien ciento | hundredth hundreds centième centaine centaines centenar centenares cientos centésimo 百
200 doscientos doscientas
300 trescientos trescientas
400 cuatrocientos cuatrocientas
500 quinientos quinientas
600 seiscientos seiscientas
700 setecientos setecientas
800 ochocientos ochocientas
900 novecientos novecientas
1000 | thousandth thousands millième millier milliers millar millares";

const SCALES: [(i128, &str); 10] = [
    (12, "dozen dutzend douzaine douzaines docena docenas"),
    (100, "hundred hundert cent cents"),
    (1_000, "thousand tausend tsd mille mil mila duizend тыс тысяч тысячи 千 천 ألف"),
    (10_000, "万 萬 만"),
    (100_000, "lakh lakhs लाख"),
    (
        1_000_000,
        "million millions millionen mio mill mn mln millón millon millones milione milioni milhão milhões miljoen млн миллион миллиона миллионов مليون",
    ),
    (10_000_000, "crore crores करोड़"),
    (100_000_000, "億 亿 억"),
    (
        1_000_000_000,
        "bn milliarde milliarden mrd mia milliard milliards md mds mld millardo millardos miliardo miliardi miljard bilhão bilhões млрд миллиарда миллиардов مليار",
    ),
    (1_000_000_000_000, "trillion trillions tn billionen bio billón billones 兆"),
];

const FRACTIONS: [(i128, &str); 5] = [
    (2, "half halb halbe halben halbes halber hälfte demi demie moitié medio media mitad"),
    (3, "third thirds drittel tiers tercio tercios"),
    (4, "quarter quarters viertel quart quarts cuarto cuartos"),
    (5, "fifth fifths fünftel cinquièmes quintos"),
    (10, "tenth tenths zehntel dixièmes décimos"),
];

/// Cardinals that are everyday words too, in their own language or another.
pub const HOMONYMS: &str = "once elf sept neuf seize dos tres acht quince null vingts ciento";
pub const CURRENCIES: &str =
    "$ € £ ¥ ₹ usd eur gbp chf jpy cny inr rs cad aud us dollar dollars dólares euro euros";
pub const HALVES: &str = "and_a_half et_demi et_demie y_medio y_media ½";
pub const HEDGES: &str = "about around roughly approximately approx nearly almost some over under than ~ ≈ etwa rund ca circa \
    ungefähr fast knapp über gut environ presque près quelque casi unos unas aproximadamente alrededor cerca";

#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    Cardinal(i128),
    /// An ordinal, a month or the like. It can end a number, as in `twenty-first`.
    Related(i128),
    Scale(i128),
    /// One over this.
    Fraction(i128),
}

static WORDS: LazyLock<HashMap<&str, Word>> = LazyLock::new(|| {
    let mut words = HashMap::new();
    for (denominator, names) in FRACTIONS {
        words.extend(names.split(' ').map(|name| (name, Word::Fraction(denominator))));
    }
    for line in NUMBERS.lines() {
        let (cardinals, related) = line.split_once(" | ").unwrap_or((line, ""));
        let mut cardinals = cardinals.split(' ');
        let number =
            cardinals.next().and_then(|it| it.parse().ok()).expect("each line starts with its number");
        for name in related.split_whitespace().filter(|name| *name != "sept" && *name != "once") {
            words.insert(name, Word::Related(number));
        }
        words.extend(cardinals.map(|name| (name, Word::Cardinal(number))));
    }
    for (scale, names) in SCALES {
        words.extend(names.split(' ').map(|name| (name, Word::Scale(scale))));
    }
    words
});

pub fn word(text: &str) -> Option<Word> {
    WORDS.get(text).copied()
}

/// The amount of a word like `third`.
pub fn fraction(text: &str) -> Option<i128> {
    FRACTIONS.iter().find(|(_, names)| is_among(text, names)).map(|(denominator, _)| ONE / denominator)
}

/// What else a word means that has another number in [`word`], or none.
pub fn other_amounts(text: &str) -> &'static [i128] {
    match text {
        "once" => &[ONE],
        "sept" => &[9 * ONE],
        "½" => &[ONE / 2],
        "¼" => &[ONE / 4],
        "¾" | "dreiviertel" => &[ONE * 3 / 4],
        "viertelmillion" => &[250_000 * ONE],
        "dreiviertelmillion" => &[750_000 * ONE],
        "⅓" => &[ONE / 3],
        "⅔" => &[ONE * 2 / 3],
        "²" | "₂" => &[2 * ONE],
        "³" | "₃" => &[3 * ONE],
        _ => &[],
    }
}

/// What `billion` may mean in `text`: in German and French it is a thousand times the English one.
pub fn billions(text: &str) -> &'static [i128] {
    let (mut english, mut other) = (0, 0);
    for word in text.split_whitespace().take(2_000) {
        english += usize::from(is_among(word, "the The of and is was to with has"));
        other += usize::from(is_among(
            word,
            "der die das Der Die Das und ist von eine hat le la les Le La est et un",
        ));
    }
    match (english > 2 * other, other > 2 * english) {
        (true, _) => &[1_000_000_000],
        (_, true) => &[1_000_000_000_000],
        _ => &[1_000_000_000, 1_000_000_000_000],
    }
}

/// The number that a German compound starts with, and the rest of the word.
pub fn german(text: &str) -> Option<(i128, &str)> {
    const STARTS: [&str; 13] = [
        "ein", "zw", "drei", "vier", "fünf", "sech", "sieb", "acht", "neun", "zehn", "elf", "hundert",
        "tausend",
    ];
    let is_german = |part: &str| STARTS.iter().any(|start| part.starts_with(start));
    if text.len() > 100 || !is_german(text) {
        return None;
    }
    let (mut thousands, mut group, mut rest) = (0, 0, text);
    loop {
        let next = if rest.len() < text.len() { rest.strip_prefix("und").unwrap_or(rest) } else { rest };
        let part = (3..=next.len().min(11)).rev().find_map(|length| {
            match (next.get(..length)?, word(next.get(..length)?)?) {
                // The end of `vierten` is no English ten.
                (part, _) if !is_german(part) => None,
                ("eine" | "einen" | "einem" | "einer" | "eines", _) => None,
                ("hundert" | "tausend", known) | (_, known @ Word::Cardinal(_)) => Some((known, length)),
                _ => None,
            }
        });
        match part {
            _ if rest.starts_with("einhalb") => break,
            Some((Word::Cardinal(number), _)) => group += number,
            Some((Word::Scale(100), _)) if group < 100 => group = group.max(1) * 100,
            Some((Word::Scale(1_000), _)) if thousands == 0 => (thousands, group) = (group.max(1) * 1_000, 0),
            _ => break,
        }
        rest = &next[part.map_or(0, |it| it.1)..];
    }
    (rest.len() < text.len()).then_some((thousands + group, rest))
}
