//! Reads a table of outcomes, as a program or a spreadsheet saved it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};
use holdback_protocol::text::to_utf8_bytes;
use holdback_trust::routing::backtest::{Task, Try};

use super::numbers::{dollars, telling_mark, truth};
use crate::terminal::hinted;
use crate::written;

const MEBIBYTES_MAX: u64 = 128;
const COLUMNS: [&str; 5] = ["agent", "task", "category", "resolved", "cost_usd"];
const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles and notes may stand above the header.
const HEADER_ROWS_MAX: usize = 50;
const AGENTS_MAX: usize = 1000;
const CATEGORIES_MAX: usize = 1000;
const QUOTED_CHARACTERS_MAX: usize = 60;

/// In the order of their names, so that the rows' order decides nothing.
pub struct Outcomes {
    pub agents: Vec<String>,
    pub tasks: Vec<Task>,
}

struct Problem {
    /// The offset at which the reader began its row.
    at: Option<u64>,
    problem: String,
    hint: &'static str,
}

struct Row {
    at: u64,
    cells: [String; 5],
}

impl Problem {
    /// The reader's own count of lines misses empty ones, and those that end in a bare carriage return.
    fn in_file(self, file: &Path, bytes: &[u8]) -> anyhow::Error {
        let line = |at: u64| {
            let start = (at as usize..bytes.len()).find(|at| !b"\r\n".contains(&bytes[*at])).unwrap_or(0);
            let ends = bytes[..=start]
                .windows(2)
                .filter(|pair| matches!(pair, [b'\n', _]) || (pair[0] == b'\r' && pair[1] != b'\n'));
            format!(":{}", 1 + ends.count())
        };
        let line = self.at.map(line).unwrap_or_default();
        hinted("outcomes_invalid", format!("{}{line}: {}", file.display(), self.problem), self.hint)
    }

    fn of_file(problem: impl Into<String>, hint: &'static str) -> Self {
        Self { at: None, problem: problem.into(), hint }
    }
}

impl Row {
    fn refuse(&self, column: usize, problem: &str, hint: &'static str) -> Problem {
        let cell: String = self.cells[column].chars().take(QUOTED_CHARACTERS_MAX).collect();
        Problem { at: Some(self.at), problem: format!("`{}` is `{cell}`, {problem}", COLUMNS[column]), hint }
    }
}

pub fn read(file: &Path) -> anyhow::Result<Outcomes> {
    let bytes = written::bytes(file, MEBIBYTES_MAX)?;
    let bytes = to_utf8_bytes(&bytes);
    parse(&bytes).map_err(|problem| problem.in_file(file, &bytes))
}

fn parse(bytes: &[u8]) -> Result<Outcomes, Problem> {
    let rows = rows(bytes)?;
    let mark = decimal_mark(&rows)?;
    let distinct = |column: usize| rows.iter().map(|row| &row.cells[column]).collect::<BTreeSet<_>>();
    let agents: Vec<String> = distinct(0).into_iter().cloned().collect();
    if agents.len() > AGENTS_MAX || distinct(2).len() > CATEGORIES_MAX {
        let problem = format!("it has over {AGENTS_MAX} agents or {CATEGORIES_MAX} categories");
        return Err(Problem::of_file(problem, "Check that each column is under its own heading"));
    }
    let mut tasks = BTreeMap::<(&str, &str), BTreeMap<usize, Try>>::new();
    for row in &rows {
        let [agent, task, category, resolved, cost] = &row.cells;
        let is_sorted_out = !category.is_empty() || rows[0].cells[2].is_empty();
        if let Some(column) =
            [!agent.is_empty(), !task.is_empty(), is_sorted_out].iter().position(|is_given| !is_given)
        {
            return Err(row.refuse(column, "so the row cannot be placed", "Fill it in, or delete the row"));
        }
        let passed = truth(resolved)
            .ok_or_else(|| row.refuse(3, "which is neither true nor false", "Write 1 or 0"))?;
        let cost_usd = dollars(cost, mark).ok_or_else(|| {
            row.refuse(
                4,
                "which is no amount of dollars as the other rows write them",
                "Give a number from 0 up, or delete the row",
            )
        })?;
        let agent = agents.partition_point(|name| name < agent);
        if tasks.entry((category, task)).or_default().insert(agent, Try { agent, passed, cost_usd }).is_some()
        {
            return Err(row.refuse(
                1,
                "which an earlier row has for the same agent",
                "Keep one row, or give each run a task of its own",
            ));
        }
    }
    let task = |((category, _), tries): ((&str, _), BTreeMap<_, _>)| Task {
        category: category.into(),
        tries: tries.into_values().collect(),
    };
    Ok(Outcomes { tasks: tasks.into_iter().map(task).collect(), agents })
}

fn rows(bytes: &[u8]) -> Result<Vec<Row>, Problem> {
    let records = |delimiter| {
        let reader =
            ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(bytes);
        // With no header and rows of any length, reading from memory cannot fail.
        reader.into_byte_records().flatten()
    };
    let with_header = |delimiter| {
        let mut records = records(delimiter);
        let (width, places) = records
            .by_ref()
            .take(HEADER_ROWS_MAX)
            .find_map(|record| Some((record.len(), places(&record)?)))?;
        Some((records, width, places))
    };
    let (records, width, places) =
        DELIMITERS.into_iter().find_map(with_header).ok_or_else(|| match bytes {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, ..] => {
                Problem::of_file("it is a workbook", "Save the sheet as CSV")
            }
            _ => Problem::of_file(
                format!("no row names each of the columns {} once", COLUMNS.join(", ")),
                "Put them in the first row, in any order",
            ),
        })?;
    let mut rows = Vec::new();
    for record in records {
        let row = Row {
            at: record.position().map_or(0, csv::Position::byte),
            cells: places.map(|place| cell(&record, place)),
        };
        let mut filled = (0..record.len()).map(|place| cell(&record, place)).filter(|cell| !cell.is_empty());
        let is_total = filled.next().is_some_and(|first| first.to_lowercase().contains("total"))
            && row.cells[2].is_empty();
        // A note has one cell. A row that was cut short after its first has no other either, and no outcome to lose.
        if filled.next().is_none()
            || (is_total && row.cells[..2].contains(&String::new()))
            || self::places(&record).is_some()
        {
            continue;
        } else if (width..record.len()).any(|place| !cell(&record, place).is_empty()) {
            let problem = "this row has more cells than the header".into();
            return Err(Problem {
                at: Some(row.at),
                problem,
                hint: "Put a value that holds the delimiter in double quotes",
            });
        }
        rows.push(row);
    }
    Some(rows)
        .filter(|rows| !rows.is_empty())
        .ok_or_else(|| Problem::of_file("it has no outcomes", "Add a row for each agent and task"))
}

/// Where each of our columns is, if this is the header.
fn places(record: &ByteRecord) -> Option<[usize; 5]> {
    let letters = |name: &[u8]| {
        name.iter().filter(|c| c.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let mut places = [0; 5];
    for (place, column) in places.iter_mut().zip(COLUMNS) {
        let wanted = letters(column.as_bytes());
        let mut found = record.iter().enumerate().filter(|(_, name)| letters(name) == wanted);
        *place = found.next().filter(|_| found.next().is_none())?.0;
    }
    Some(places)
}

/// Names only need telling apart, so text that is not UTF-8 is read as Latin-1.
fn cell(record: &ByteRecord, place: usize) -> String {
    let bytes = record.get(place).unwrap_or_default();
    let text =
        String::from_utf8(bytes.into()).unwrap_or_else(|_| bytes.iter().copied().map(char::from).collect());
    // After a space, the reader takes quotes for text.
    let text = text.trim().trim_start_matches('\u{feff}');
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).trim().into()
}

/// That of the first cost which shows it. If none does, a point is one, and a comma could be either.
fn decimal_mark(rows: &[Row]) -> Result<char, Problem> {
    let told = rows.iter().find_map(|row| telling_mark(&row.cells[4]));
    match rows
        .iter()
        .find(|row| told.is_none() && row.cells[4].contains(',') && dollars(&row.cells[4], '.').is_some())
    {
        Some(row) => Err(row.refuse(
            4,
            "whose comma could mark decimals or thousands",
            "Write the costs with a decimal point",
        )),
        None => Ok(told.unwrap_or('.')),
    }
}
