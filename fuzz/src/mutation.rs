//! Changes to whole lines and to values in lines of JSON. libFuzzer's changes to bytes seldom leave JSON readable.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

const NUMBERS: [u64; 9] = [0, 1, 2, 101, 255, 3600, (1 << 32) - 1, (1 << 53) - 1, u64::MAX];

struct Dice(ChaCha8Rng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().max(1)))
    }
}

/// None leaves the turn to libFuzzer.
pub fn mutate(input: &[u8], words: &str, seed: u32) -> Option<Vec<u8>> {
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed.into()));
    let mut lines: Vec<&[u8]> = input.split(|byte| *byte == b'\n').collect();
    let at = dice.below(lines.len());
    let changed;
    match dice.below(8) {
        0 | 1 => return None,
        2 if lines.len() > 1 => drop(lines.remove(at)),
        3 if lines.len() > 1 => lines.insert(dice.below(lines.len() + 1), lines[at]),
        turn => {
            let mut value: Value = serde_json::from_slice(lines[at]).ok()?;
            let donor = serde_json::from_slice(dice.pick(&lines)?).unwrap_or_default();
            change(&mut value, &donor, words, &mut dice)?;
            changed = value.to_string();
            if turn == 4 && lines.len() > 1 {
                lines.push(changed.as_bytes());
            } else {
                lines[at] = changed.as_bytes();
            }
        }
    }
    Some(lines.join(&b'\n'))
}

fn change(whole: &mut Value, donor: &Value, words: &str, dice: &mut Dice) -> Option<()> {
    let place = dice.pick(&pointers(whole))?.clone();
    let value = whole.pointer_mut(&place)?;
    let is_alike = |other: &&Value| std::mem::discriminant(*other) == std::mem::discriminant(&*value);
    let others: Vec<&Value> = pointers(donor).iter().filter_map(|it| donor.pointer(it)).collect();
    let alike: Vec<&Value> = others.iter().copied().filter(is_alike).collect();
    let word = *dice.pick(&words.split('|').collect::<Vec<_>>())?;
    *value = match (dice.below(8), value.take()) {
        (0, _) => Value::Null,
        (1, _) => Value::clone(dice.pick(&others)?),
        (2 | 3, _) => Value::clone(dice.pick(&alike)?),
        (_, Value::Bool(truth)) => json!(!truth),
        (4 | 5, Value::Number(_)) => json!(dice.pick(&NUMBERS)?),
        (_, Value::Number(number)) => {
            json!(number.as_i64()?.checked_add(*dice.pick(&[-3600, -1, 1, 3600])?)?)
        }
        (4, Value::String(text)) => json!(text + word),
        (turn, Value::Array(mut items)) if !items.is_empty() => {
            let at = dice.below(items.len());
            if turn == 4 {
                drop(items.remove(at))
            } else {
                items.push(items[at].clone())
            }
            items.into()
        }
        (_, Value::Array(_)) => json!([word]),
        _ => json!(word),
    };
    Some(())
}

fn pointers(value: &Value) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), value)]);
    while let Some((at, value)) = pending.pop() {
        let fields = value.as_object().into_iter().flatten();
        pending.extend(fields.map(|(name, inner)| (format!("{at}/{name}"), inner)));
        let items = value.as_array().into_iter().flatten().enumerate();
        pending.extend(items.map(|(index, inner)| (format!("{at}/{index}"), inner)));
        found.push(at);
    }
    found
}
