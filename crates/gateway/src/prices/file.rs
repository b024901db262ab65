//! Reads a price file. Numbers are taken from its text, so none passes through a float.

use std::collections::BTreeMap;

use holdback_protocol::money::Amount;
use holdback_protocol::text::{self, printable};
use holdback_protocol::trajectory::{LongContext, ModelLimits, PRICES_VERSION, PriceTable, Rates, Usd};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Problem;
use crate::refusal::quoted;

const FILE_BYTES_MAX: usize = 1 << 20;
const TOP_KEYS: [&str; 4] = ["version", "ether", "unknown", "models"];
const RATE_KEYS: [&str; 6] =
    ["input", "cached_input", "cache_write", "cache_write_long", "output", "reasoning"];
const EXAMPLE: &str =
    "Give each model a table such as [models.\"my-model\"], with input = 1.25 and output = 10";

type Item<'a> = Spanned<DeValue<'a>>;

pub(super) fn lay_over(table: &mut PriceTable, bytes: &[u8]) -> Result<(), Problem> {
    if bytes.len() > FILE_BYTES_MAX {
        return Err(Problem::new("The price file is larger than 1 MiB", "List only the models that you use"));
    }
    let text = text::decode_lines(bytes).map_err(|line| {
        Problem::new(format!("Line {line} of the price file is not UTF-8"), "Save it as UTF-8")
    })?;
    if text.trim().is_empty() {
        return Err(Problem::new("The price file is empty", EXAMPLE));
    }
    let file = File { text: &text, also_in_a_model: &["long_context"] };
    file.lay_over(table, &file.parse()?)
}

/// It alone gives each model's `limits` too.
pub(super) fn built_in(text: &str) -> Result<PriceTable, Problem> {
    let file = File { text, also_in_a_model: &["long_context", "limits"] };
    let top = file.parse()?;
    let unknown = file.rates(file.required(&top, "unknown")?, &[])?;
    let mut table = PriceTable {
        version: PRICES_VERSION,
        models: BTreeMap::new(),
        unknown,
        ether: Usd::ZERO,
        limits: BTreeMap::new(),
    };
    file.lay_over(&mut table, &top)?;
    for (name, model) in file.table(file.required(&top, "models")?)? {
        if let Some([context, output]) =
            file.required(model, "limits")?.get_ref().as_array().map(|it| &it[..])
        {
            let (context, output) = (file.count(context)?.into(), file.count(output)?.into());
            table.limits.insert(name.get_ref().to_string(), ModelLimits { context, output });
        }
    }
    Ok(table)
}

struct File<'a> {
    text: &'a str,
    also_in_a_model: &'a [&'a str],
}

impl<'a> File<'a> {
    fn parse(&self) -> Result<Item<'a>, Problem> {
        let top = DeTable::parse(self.text).map_err(|error| {
            let problem = format!("it is not TOML: {}", printable(error.message()));
            self.problem(error.span().unwrap_or_default().start, &problem, EXAMPLE)
        })?;
        Ok(Spanned::new(top.span(), DeValue::Table(top.into_inner())))
    }

    fn lay_over(&self, table: &mut PriceTable, top: &Item<'a>) -> Result<(), Problem> {
        for (key, item) in self.with_keys(top, &TOP_KEYS)? {
            match key.get_ref().as_ref() {
                "version" if self.count(item)? != PRICES_VERSION => {
                    let hint = format!("This Holdback reads version {PRICES_VERSION}");
                    return Err(self.problem(item.span().start, "its version is not known", &hint));
                }
                "ether" => table.ether = self.dollars(item)?,
                "unknown" => table.unknown = self.rates(item, &["long_context"])?,
                "models" => {
                    for (name, model) in self.table(item)? {
                        let rates = self.rates(model, self.also_in_a_model)?;
                        table.models.insert(name.get_ref().trim().to_owned(), rates);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A rate that is left out is never below what the providers charge in proportion to the two that are given.
    fn rates(&self, item: &Item<'a>, more_keys: &[&str]) -> Result<Rates, Problem> {
        let entries = self.with_keys(item, &[&RATE_KEYS, more_keys].concat())?;
        let (input, output) = (self.required(item, "input")?, self.required(item, "output")?);
        let (input, output) = (self.dollars(input)?, self.dollars(output)?);
        let rate = |key: &str, otherwise| entries.get(key).map_or(Ok(otherwise), |it| self.dollars(it));
        let long_context = entries.get("long_context").map(|long| {
            let (rates, above) = (self.rates(long, &["above"])?, self.count(self.required(long, "above")?)?);
            Ok(Box::new(LongContext { above, rates }))
        });
        Ok(Rates {
            input,
            cached_input: rate("cached_input", input)?,
            cache_write: rate("cache_write", input.times_rounded_up(5, 4))?,
            cache_write_long: rate("cache_write_long", input.times_rounded_up(2, 1))?,
            output,
            reasoning: rate("reasoning", output)?,
            long_context: long_context.transpose()?,
        })
    }

    fn table<'t>(&self, item: &'t Item<'a>) -> Result<&'t DeTable<'a>, Problem> {
        item.get_ref().as_table().ok_or_else(|| self.problem(item.span().start, "a table is needed", EXAMPLE))
    }

    fn with_keys<'t>(&self, item: &'t Item<'a>, known: &[&str]) -> Result<&'t DeTable<'a>, Problem> {
        let table = self.table(item)?;
        let Some((key, value)) = table.iter().find(|(key, _)| !known.contains(&key.get_ref().as_ref()))
        else {
            return Ok(table);
        };
        let hint = match text::nearest(key.get_ref(), known.iter().copied()) {
            Some(near) => format!("Did you mean `{near}`?"),
            None if value.get_ref().is_table() && known == TOP_KEYS => EXAMPLE.into(),
            None if value.get_ref().is_table() => {
                "Quote a name that has a point, as in [models.\"gpt-4.1\"]".into()
            }
            None => format!("The keys here are {}", known.join(", ")),
        };
        Err(self.problem(key.span().start, &format!("the key {} is not known", quoted(key.get_ref())), &hint))
    }

    fn required<'t>(&self, item: &'t Item<'a>, key: &str) -> Result<&'t Item<'a>, Problem> {
        let missing =
            || self.problem(item.span().start, &format!("`{key}` is missing"), "Add it to that table");
        self.table(item)?.get(key).ok_or_else(missing)
    }

    /// A string's contents, or any other value as it is written.
    fn typed(&self, item: &Item<'a>) -> String {
        let written =
            || self.text.get(item.span()).unwrap_or_default().trim_start_matches('+').replace('_', "");
        item.get_ref().as_str().map_or_else(written, str::to_owned)
    }

    fn dollars(&self, item: &Item<'a>) -> Result<Usd, Problem> {
        let typed = self.typed(item);
        Amount::parse(&typed).map(Usd::from).map_err(|_| {
            let hint =
                "Write dollars with a point and up to 6 decimals, as in 1.25. Rates are for a million tokens";
            self.problem(item.span().start, &format!("{} is not a price", quoted(&typed)), hint)
        })
    }

    fn count(&self, item: &Item<'a>) -> Result<u32, Problem> {
        let typed = self.typed(item);
        typed.trim().parse().map_err(|_| {
            self.problem(
                item.span().start,
                &format!("{} is not a whole number", quoted(&typed)),
                "Write only digits",
            )
        })
    }

    fn problem(&self, at: usize, problem: &str, hint: &str) -> Problem {
        let line = text::line_at(self.text, at);
        Problem::new(format!("Line {line} of the price file: {problem}"), hint)
    }
}
