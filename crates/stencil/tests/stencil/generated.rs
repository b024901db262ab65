//! Documents, their schemas and what must be left of them are drawn together, so no second stripper is needed.

use holdback_stencil::strip;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Map, Value, json};

const SCALARS: [&str; 16] = [
    "null",
    "true",
    "-0",
    "1.50",
    "1e400",
    "1E-2",
    "0.1000000000000000055511",
    "18446744073709551617",
    r#""""#,
    r#""a  b""#,
    r#""\u00e9\/é""#,
    r#""\ud83d\ude00😀""#,
    r#""\ud800""#,
    r#""\\""#,
    r#""\"}],: {""#,
    r#""\r\n""#,
];
/// Each name, and how the document spells it.
const NAMES: [(&str, &str); 10] = [
    ("logs", "logs"),
    ("meta", r"m\u0065ta"),
    ("history", "history"),
    ("traceback", "traceback"),
    ("", ""),
    ("$ref", "$ref"),
    ("properties", "properties"),
    ("a/b", r"a\/b"),
    ("é", "é"),
    ("\"", r#"\""#),
];

struct Case {
    /// With random whitespace.
    input: String,
    schema: Value,
    kept: String,
    removed: usize,
}

struct Generator {
    random: ChaCha8Rng,
    definitions: Map<String, Value>,
}

impl Generator {
    fn below(&mut self, end: usize) -> usize {
        self.random.next_u32() as usize % end
    }

    fn space(&mut self) -> &'static str {
        ["", "", " ", "\r\n\t"][self.below(4)]
    }

    /// With `is_whole`, nothing in it is removed, and its schema says nothing of what it holds.
    fn case(&mut self, depth: usize, is_whole: bool) -> Case {
        let is_whole = is_whole || self.below(8) == 0;
        let mut case = match self.below(4) {
            kind @ 1.. if depth > 0 => self.container(kind > 1, depth, is_whole),
            _ => {
                let scalar = SCALARS[self.below(SCALARS.len())];
                Case { input: scalar.into(), schema: json!({}), kept: scalar.into(), removed: 0 }
            }
        };
        let schema = if is_whole { json!(true) } else { case.schema };
        case.schema = match self.below(6) {
            0 => json!({"anyOf": [schema, {"type": "null"}]}),
            1 => json!({"allOf": [{"description": "more"}, schema]}),
            2 => {
                let name = self.definitions.len();
                self.definitions.insert(format!("d/{name}"), schema);
                json!({"$ref": format!("#/$defs/d~1{name}")})
            }
            _ => schema,
        };
        case.input = [self.space(), &case.input, self.space()].concat();
        case
    }

    fn container(&mut self, is_object: bool, depth: usize, is_whole: bool) -> Case {
        let (mut given, mut kept, mut removed, mut items) = (Vec::new(), Vec::new(), 0, Vec::new());
        let mut halves = [(); 2].map(|()| json!({"properties": {"never given": {}}}));
        let first = self.below(NAMES.len());
        for place in 0..self.below(6) {
            let (name, spelt) = NAMES[(first + 3 * place) % NAMES.len()];
            let key = if is_object { format!("\"{spelt}\":") } else { String::new() };
            let inner = self.case(depth - 1, is_whole);
            given.push([self.space(), &key, &inner.input].concat());
            if is_object && !is_whole && self.below(3) == 0 {
                removed += 1;
                continue;
            }
            kept.push(key + &inner.kept);
            removed += inner.removed;
            items.push(inner.schema.clone());
            halves[self.below(2)]["properties"][name] = inner.schema;
        }
        let schema = match (is_object, self.below(4)) {
            (false, _) => json!({"prefixItems": items}),
            (_, 0) => json!({"if": halves[0], "then": halves[1]}),
            (_, way) => json!({(["allOf", "anyOf", "oneOf"][way - 1]): halves}),
        };
        let (open, close) = if is_object { ("{", "}") } else { ("[", "]") };
        let input = [open, &given.join(","), self.space(), close].concat();
        Case { input, schema, kept: [open, &kept.join(","), close].concat(), removed }
    }
}

#[test]
fn declared_values_never_change_and_undeclared_ones_never_stay() {
    let mut removed = 0;
    for seed in 0..2000 {
        let mut generator = Generator { random: ChaCha8Rng::seed_from_u64(seed), definitions: Map::new() };
        let case = generator.case(4, false);
        let schema = json!({"allOf": [case.schema], "$defs": generator.definitions}).to_string();
        let stripped = strip(&schema, &case.input).unwrap();
        assert_eq!((&stripped.text, stripped.removed), (&case.kept, case.removed), "seed {seed}: {schema}");
        assert_eq!(strip(&schema, &stripped.text).unwrap().text, stripped.text, "seed {seed}");
        removed += case.removed;
    }
    assert!(removed > 1000, "{removed}");
}
