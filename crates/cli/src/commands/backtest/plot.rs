//! Draws each policy's tasks solved against its dollars spent, as SVG. Only our own text goes into it.

use super::{Score, figure};

const LEFT: f64 = 70.0;
const RIGHT: f64 = 620.0;
const TOP: f64 = 70.0;
const BOTTOM: f64 = 450.0;
/// Okabe and Ito's, which most colour-blind readers can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#cc79a7", "#000"];

pub fn draw(scores: &[Score]) -> String {
    let [dollars, solved] = [|it: &Score| it.cost_usd, |it: &Score| it.solved]
        .map(|end| ticks(scores.iter().map(end).fold(0.0, f64::max)));
    let x = |value: f64| LEFT + (RIGHT - LEFT) * value / dollars[dollars.len() - 1];
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / solved[solved.len() - 1];
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 510" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="20" y="30" font-size="18" font-weight="bold">Tasks solved for the dollars spent</text>
<text x="20" y="50" fill="#555">Each line runs through all tasks, from a cold start. Steeper is better.</text>
<text x="{}" y="495" text-anchor="middle">Dollars spent</text>
<text transform="translate(20 {}) rotate(-90)" text-anchor="middle">Tasks solved</text>
<text x="650" y="{TOP}" fill="#555">Solved per dollar</text>
"##,
        (LEFT + RIGHT) / 2.0,
        (TOP + BOTTOM) / 2.0
    );
    for tick in &dollars {
        let (at, label) = (x(*tick), label(*tick));
        svg += &format!(
            "<path d=\"M{at:.1} {TOP}V{BOTTOM}\" stroke=\"#e5e5e5\"/><text x=\"{at:.1}\" y=\"470\" text-anchor=\"middle\">{label}</text>\n"
        );
    }
    for tick in &solved {
        let (at, label) = (y(*tick), label(*tick));
        svg += &format!(
            "<path d=\"M{LEFT} {at:.1}H{RIGHT}\" stroke=\"#e5e5e5\"/><text x=\"62\" y=\"{at:.1}\" dy=\"4\" text-anchor=\"end\">{label}</text>\n"
        );
    }
    for (place, (score, colour)) in scores.iter().zip(COLOURS).enumerate().rev() {
        let points: String = score
            .curve
            .iter()
            .map(|(spent, solved)| format!(" {:.1},{:.1}", x(*spent), y(*solved)))
            .collect();
        let style = match place {
            0 => r#"stroke-width="3.5""#,
            5 => r#"stroke-width="1.5" stroke-dasharray="5 4""#,
            _ => r#"stroke-width="1.8""#,
        };
        let (row, ratio) =
            (TOP + 24.0 * (place + 1) as f64, score.solved_per_dollar.map_or("-".into(), figure));
        svg += &format!(
            "<g stroke=\"{colour}\" {style} fill=\"none\"><polyline points=\"{LEFT},{BOTTOM}{points}\"/><path d=\"M650 {row}h28\"/></g>\
             <circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"4\" fill=\"{colour}\"/><text x=\"686\" y=\"{row}\" dy=\"4\">{}: {ratio}</text>\n",
            x(score.cost_usd),
            y(score.solved),
            score.policy
        );
    }
    svg + "</svg>\n"
}

/// Round values from zero to just above `most`.
fn ticks(most: f64) -> Vec<f64> {
    let most = if most > 1e-12 { most } else { 1.0 };
    let unit = 10_f64.powf((most / 8.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|times| times * unit)
        .into_iter()
        .find(|step| most / step <= 8.0)
        .unwrap_or(10.0 * unit);
    (0..=(most / step).ceil() as u32).map(|count| f64::from(count) * step).collect()
}

fn label(tick: f64) -> String {
    let text = figure(tick);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}
