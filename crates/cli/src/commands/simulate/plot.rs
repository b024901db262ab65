//! Draws each cell's gain with its interval, as SVG. Only our own text goes into it.

use holdback_trust::simulation::{Cell, Strategy};

use super::{UNITS_PER_USDC, describe};

const WIDTH: f64 = 900.0;
const TOP: f64 = 70.0;
const BAND: f64 = 80.0;
/// Where a gain of zero is, and how far the largest tick lies from it.
const ZERO: f64 = 560.0;
const REACH: f64 = 300.0;
const TICKS: [f64; 5] = [1.0, 3.0, 10.0, 30.0, 300.0];

/// Linear near zero, where the question is decided, and logarithmic beyond.
fn x(usdc: f64) -> f64 {
    (ZERO + REACH * usdc.asinh() / TICKS[4].asinh()).clamp(ZERO - REACH - 30.0, WIDTH - 5.0)
}

pub fn draw(title: &str, cells: &[Cell]) -> String {
    let bottom = TOP + BAND * Strategy::ALL.len() as f64;
    let gaining = super::gaining(cells, None);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="20" y="30" font-size="18" font-weight="bold">{title}: cheating gains significantly in {gaining} of {} cells</text>
<text x="20" y="52" fill="#555">One mark for each cell, with its interval. Squares gain. In each band the stake rises from top to bottom.</text>
<text x="{ZERO}" y="{}" text-anchor="middle">USDC gained over honest work, in a career of up to 100 jobs</text>
"##,
        bottom + 60.0,
        cells.len(),
        bottom + 44.0
    );
    for (index, strategy) in Strategy::ALL.into_iter().enumerate() {
        let (top, shade) = (TOP + BAND * index as f64, ["#f4f5f7", "#fff"][index % 2]);
        svg += &format!(r#"<rect y="{top}" width="100%" height="{BAND}" fill="{shade}"/>"#);
        svg += &format!("<text x=\"20\" y=\"{}\">{}</text>\n", top + BAND / 2.0 + 4.0, strategy.name());
    }
    for tick in TICKS.into_iter().flat_map(|tick| [tick, -tick]).chain([0.0]) {
        let (at, colour) = (x(tick), if tick == 0.0 { "#222" } else { "#ddd" });
        svg += &format!(r#"<path d="M{at:.1} {TOP}V{bottom}" stroke="{colour}"/>"#);
        svg += &format!("<text x=\"{at:.1}\" y=\"{}\" text-anchor=\"middle\">{tick}</text>\n", bottom + 20.0);
    }
    for (index, strategy) in Strategy::ALL.into_iter().enumerate() {
        let own: Vec<&Cell> = cells.iter().filter(|cell| cell.setting.strategy == strategy).collect();
        for (rank, cell) in own.iter().enumerate() {
            svg += &mark(cell, TOP + BAND * (index as f64 + (rank as f64 + 1.0) / (own.len() as f64 + 1.0)));
        }
    }
    svg + "</svg>\n"
}

fn mark(cell: &Cell, y: f64) -> String {
    let [low, middle, high] =
        [-cell.margin, 0.0, cell.margin].map(|offset| x((cell.gain + offset) / UNITS_PER_USDC));
    let (colour, corner) = if cell.gains_significantly() { ("#c2410c", 0) } else { ("#1d4ed8", 3) };
    format!(
        "<g><title>{}</title><path d=\"M{low:.1} {y:.1}H{high:.1}\" stroke=\"{colour}\"/>\
         <rect x=\"{:.1}\" y=\"{:.1}\" width=\"5\" height=\"5\" rx=\"{corner}\" fill=\"{colour}\"/></g>\n",
        describe(cell),
        middle - 2.5,
        y - 2.5
    )
}
