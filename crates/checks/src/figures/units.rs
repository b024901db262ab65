//! Units, and their exact sizes.

use std::collections::HashMap;
use std::sync::LazyLock;

use self::Quantity::{
    Area, Data, Energy, Frequency, Length, Mass, Memory, Power, Share, Speed, Temperature, Time, Volume,
    Warming,
};
use super::ONE;
use super::tokens::Line;
use crate::is_among;

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Length,
    Area,
    Mass,
    Volume,
    Speed,
    Time,
    Temperature,
    /// A difference of temperatures.
    Warming,
    Share,
    Data,
    /// Data again, with a kilobyte of 1,024 bytes. Kept apart, or 16 GB would be 17 GB.
    Memory,
    Power,
    Energy,
    Frequency,
}

pub struct Unit {
    pub quantity: Quantity,
    /// In base units, as a fraction.
    size: (i128, i128),
    /// Its zero, in hundredths of itself above absolute zero.
    zero: i128,
    names: &'static str,
}

/// These may be something else than a unit.
const DOUBTFUL: &str = "in f c k st pound pounds pfund livre livres libra libras second seconds seconde \
    segundo stone ° grad degree degrees degré degrés grado grados ' ′ \" ″ an ans nm";
/// These are units only in lower case, and as words of their own.
const SYMBOLS: &str = "m s h t g l d min mi ms ha";
const CELSIUS: &str = "°_c ℃ c celsius centigrade ° grad degree degrees degré degrés grado grados °_celsius grad_celsius \
    degree_celsius degrees_celsius degrees_c degrés_celsius grados_celsius grados_centígrados º_c";
const FAHRENHEIT: &str = "°_f ℉ f fahrenheit ° grad degree degrees degré degrés grado grados °_fahrenheit grad_fahrenheit \
    degree_fahrenheit degrees_fahrenheit degrees_f degrés_fahrenheit grados_fahrenheit º_f";
const TONS: &str = "t ton tons tonne tonnes tonnen tonelada toneladas";
const GALLONS: &str = "gal gallon gallons gallone gallonen galón galones";
const PINTS: &str = "pint pints pinte pintes pinta pintas";

const fn unit(quantity: Quantity, numerator: i128, denominator: i128, names: &'static str) -> Unit {
    Unit { quantity, size: (numerator, denominator), zero: 0, names }
}

pub static UNITS: &[Unit] = &[
    unit(Length, 1, 1_000_000, "nm nanometer nanometers nanometre nanometres nanometern"),
    unit(Length, 1, 1_000, "µm μm micron microns micrometer micrometers micrometres mikrometer"),
    unit(
        Length,
        1,
        1,
        "mm millimeter millimeters millimetre millimetres millimetern millimètre millimètres milímetro milímetros",
    ),
    unit(
        Length,
        10,
        1,
        "cm centimeter centimeters centimetre centimetres zentimeter zentimetern centimètre centimètres centímetro centímetros",
    ),
    unit(Length, 1_000, 1, "m meter meters metre metres metern mètre mètres metro metros"),
    unit(
        Length,
        1_000_000,
        1,
        "km kilometer kilometers kilometre kilometres kilometern kilomètre kilomètres kilómetro kilómetros",
    ),
    unit(Length, 254, 10, "in inch inches zoll pouce pouces pulgada pulgadas \" ″"),
    unit(Length, 3_048, 10, "ft foot feet fuß fuss pied pieds pie pies ' ′"),
    unit(Length, 9_144, 10, "yd yard yards yarda yardas"),
    unit(Length, 1_609_344, 1, "mi mile miles meile meilen milla millas"),
    unit(
        Length,
        1_852_000,
        1,
        "nmi nautical_mile nautical_miles seemeile seemeilen milles_marins millas_náuticas",
    ),
    unit(
        Area,
        1,
        1,
        "m_² sqm square_meter square_meters square_metre square_metres quadratmeter quadratmetern mètres_carrés metros_cuadrados",
    ),
    unit(
        Area,
        1_000_000,
        1,
        "km_² square_kilometers square_kilometres quadratkilometer quadratkilometern kilomètres_carrés kilómetros_cuadrados",
    ),
    unit(Area, 10_000, 1, "ha hectare hectares hektar hectárea hectáreas"),
    unit(
        Area,
        9_290_304,
        100_000_000,
        "ft_² sqft sq_ft square_foot square_feet quadratfuß pieds_carrés pies_cuadrados",
    ),
    unit(Area, 40_468_564_224, 10_000_000, "acre acres"),
    unit(
        Area,
        2_589_988_110_336,
        1_000_000,
        "sq_mi square_mile square_miles quadratmeilen miles_carrés millas_cuadradas",
    ),
    unit(Mass, 1, 1_000_000, "µg μg mcg microgram micrograms mikrogramm microgrammes microgramos"),
    unit(Mass, 1, 1_000, "mg milligram milligrams milligramm milligrammes miligramos"),
    unit(Mass, 1, 1, "g gram grams gramm gramme grammes gramo gramos"),
    unit(
        Mass,
        1_000,
        1,
        "kg kilo kilos kilogram kilograms kilogramm kilogramme kilogrammes kilogramo kilogramos",
    ),
    unit(Mass, 1_000_000, 1, TONS),
    unit(Mass, 90_718_474, 100, "ton tons"),
    unit(Mass, 45_359_237, 100_000, "lb lbs pound pounds pfund livre livres libra libras"),
    unit(Mass, 500, 1, "pfund"),
    unit(Mass, 45_359_237, 1_600_000, "oz ounce ounces unze unzen onces onza onzas"),
    unit(Mass, 635_029_318, 100_000, "stone"),
    unit(Volume, 1, 1, "ml milliliter milliliters millilitre millilitres mililitros"),
    unit(Volume, 10, 1, "cl centilitres zentiliter"),
    unit(Volume, 1_000, 1, "l liter liters litre litres litern litro litros"),
    unit(Volume, 1_000_000, 1, "m_³ cubic_meters cubic_metres kubikmeter mètres_cubes metros_cúbicos"),
    unit(Volume, 3_785_411_784, 1_000_000, GALLONS),
    unit(Volume, 454_609, 100, GALLONS),
    unit(Volume, 3_785_411_784, 4_000_000, "quart quarts"),
    unit(Volume, 3_785_411_784, 8_000_000, PINTS),
    unit(Volume, 454_609, 800, PINTS),
    unit(Volume, 3_785_411_784, 16_000_000, "cup cups tasse tassen tasses taza tazas"),
    unit(Volume, 3_785_411_784, 128_000_000, "oz ounce ounces fl_oz fl_._oz fluid_ounce fluid_ounces"),
    unit(
        Speed,
        1_000,
        1,
        "km_/_h kmh kph stundenkilometer stundenkilometern kilometers_per_hour kilometres_per_hour \
        kilometers_an_hour kilometres_an_hour km_per_hour km_pro_stunde kilometer_pro_stunde kilometern_pro_stunde \
        kilomètres_par_heure kilomètres_à_l_'_heure kilómetros_por_hora",
    ),
    unit(
        Speed,
        1_609_344,
        1_000,
        "mph miles_per_hour miles_an_hour meilen_pro_stunde miles_par_heure millas_por_hora",
    ),
    unit(
        Speed,
        3_600,
        1,
        "m_/_s meters_per_second metres_per_second meter_pro_sekunde metern_pro_sekunde mètres_par_seconde metros_por_segundo",
    ),
    unit(Speed, 1_852, 1, "kn knot knots knoten nœuds noeuds nudos"),
    unit(
        Time,
        1,
        1_000_000_000,
        "ns nanosecond nanoseconds nanosekunde nanosekunden nanosecondes nanosegundos",
    ),
    unit(
        Time,
        1,
        1_000_000,
        "µs μs microsecond microseconds mikrosekunde mikrosekunden microsecondes microsegundos",
    ),
    unit(Time, 1, 1_000, "ms millisecond milliseconds millisekunde millisekunden millisecondes milisegundos"),
    unit(Time, 1, 1, "s sec secs second seconds sek sekunde sekunden seconde secondes segundo segundos"),
    unit(Time, 60, 1, "m min mins minute minutes minuten minuto minutos"),
    unit(Time, 3_600, 1, "h hr hrs hour hours std stunde stunden heure heures hora horas"),
    unit(Time, 86_400, 1, "d day days tag tage tagen tages jour jours día días"),
    unit(Time, 604_800, 1, "week weeks woche wochen semaine semaines semana semanas"),
    unit(Time, 2_629_800, 1, "month months monat monate monaten monats mois mes meses"),
    unit(Time, 31_557_600, 1, "yr yrs year years jahr jahre jahren jahres an ans année années año años"),
    unit(
        Time,
        315_576_000,
        1,
        "decade decades jahrzehnt jahrzehnte jahrzehnten décennie décennies década décadas",
    ),
    unit(
        Time,
        3_155_760_000,
        1,
        "century centuries jahrhundert jahrhunderte jahrhunderten jahrhunderts siècle siècles siglo siglos",
    ),
    unit(
        Time,
        31_557_600_000,
        1,
        "millennium millennia jahrtausend jahrtausende jahrtausenden millénaire millénaires milenio milenios",
    ),
    Unit { zero: 27_315, ..unit(Temperature, 9, 1, CELSIUS) },
    Unit { zero: 45_967, ..unit(Temperature, 5, 1, FAHRENHEIT) },
    unit(Temperature, 9, 1, "k kelvin kelvins"),
    unit(Warming, 9, 1, CELSIUS),
    unit(Warming, 5, 1, FAHRENHEIT),
    unit(
        Share,
        100,
        1,
        "% ％ ٪ percent per_cent pct prozent pour_cent pourcent por_ciento percentage_point percentage_points \
        prozentpunkt prozentpunkte prozentpunkten point_de_pourcentage points_de_pourcentage punto_porcentual \
        puntos_porcentuales",
    ),
    unit(
        Share,
        1,
        1,
        "bp bps basis_point basis_points basispunkt basispunkte basispunkten point_de_base points_de_base puntos_básicos",
    ),
    unit(Data, 1, 1_000_000, "byte bytes"),
    unit(Data, 1, 1_000, "kb kilobyte kilobytes"),
    unit(Data, 1, 1, "mb megabyte megabytes"),
    unit(Data, 1_000, 1, "gb gigabyte gigabytes"),
    unit(Data, 1_000_000, 1, "tb terabyte terabytes"),
    unit(Memory, 1, 1 << 10, "byte bytes"),
    unit(Memory, 1, 1, "kib kb kilobyte kilobytes"),
    unit(Memory, 1 << 10, 1, "mib mb megabyte megabytes"),
    unit(Memory, 1 << 20, 1, "gib gb gigabyte gigabytes"),
    unit(Memory, 1 << 30, 1, "tib tb terabyte terabytes"),
    // Symbols only, since `kilowatt` may go on with `hours`.
    unit(Power, 1, 1, "kw"),
    unit(Power, 1_000, 1, "mw"),
    unit(Power, 1_000_000, 1, "gw"),
    unit(Energy, 1, 1, "wh"),
    unit(Energy, 1_000, 1, "kwh"),
    unit(Energy, 1_000_000, 1, "mwh"),
    unit(Energy, 1_000_000_000, 1, "gwh"),
    unit(Frequency, 1, 1, "hz"),
    unit(Frequency, 1_000, 1, "khz"),
    unit(Frequency, 1_000_000, 1, "mhz"),
    unit(Frequency, 1_000_000_000, 1, "ghz"),
];

/// The units whose name may start with a token.
static BY_FIRST_TOKEN: LazyLock<HashMap<&str, Vec<usize>>> = LazyLock::new(|| {
    let mut units = HashMap::<_, Vec<_>>::new();
    for (index, unit) in UNITS.iter().enumerate() {
        for first in unit.names.split(' ').filter_map(|name| name.split('_').next()) {
            units.entry(first).or_default().push(index);
        }
    }
    units.values_mut().for_each(Vec::dedup);
    units
});

/// The units that some tokens may name.
#[derive(Clone, Default)]
pub struct Named {
    pub units: Vec<usize>,
    pub is_doubtful: bool,
    pub end: usize,
}

pub fn named(line: &Line<'_>, at: usize) -> Option<Named> {
    // `un quart de million`
    if line.phrase(at, "quart_de quarts_de").is_some() {
        return None;
    }
    let candidates = BY_FIRST_TOKEN.get(line.word(at))?.iter();
    let ends: Vec<_> =
        candidates.filter_map(|unit| Some((*unit, line.phrase(at, UNITS[*unit].names)?))).collect();
    let end = ends.iter().map(|it| it.1).max()?;
    let units: Vec<_> = ends.iter().filter(|it| it.1 == end).map(|it| it.0).collect();
    // A speed has more spellings than are listed.
    let is_speed = is_among(line.word(end), "/ per pro par por an a à")
        && units.iter().any(|it| UNITS[*it].quantity == Length);
    let word = if end == at + 1 { line.word(at) } else { "" };
    // `l'eau`, `t-shirts`, `the 1990s`
    let is_part = line.is_attached(end)
        && (is_among(line.word(end), "' ’ -") || line.word(end) == "." && line.is_attached(end + 1))
        || word == "s" && line.is_attached(at);
    let is_other = is_among(word, SYMBOLS) && (is_part || word != "l" && line.written(at..end) != word);
    Some(Named { units, is_doubtful: is_speed || is_other || is_among(word, DOUBTFUL), end })
}

/// The units that one of our own words names.
pub fn called(name: &str) -> Vec<usize> {
    named(&Line::of(name), 0).map(|it| it.units).unwrap_or_default()
}

impl Unit {
    pub fn in_base(&self, amount: i128) -> Option<i128> {
        Some(amount.checked_add(self.zero * (ONE / 100))?.checked_mul(self.size.0)? / self.size.1)
    }

    /// How many of `smaller` make one of these, if that is a whole number above one.
    pub fn count_of(&self, smaller: &Self) -> Option<i128> {
        let (above, below) = (self.size.0 * smaller.size.1, self.size.1 * smaller.size.0);
        (self.quantity == smaller.quantity && above > below && above % below == 0).then(|| above / below)
    }
}
