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
    let (rows, delimiter) = rows(bytes)?;
    let mark = decimal_mark(&rows, delimiter)?;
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

/// With their delimiter.
fn rows(bytes: &[u8]) -> Result<(Vec<Row>, u8), Problem> {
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
        Some((records, width, places, delimiter))
    };
    let missing = || {
        let heads = DELIMITERS.into_iter().flat_map(|delimiter| records(delimiter).take(HEADER_ROWS_MAX));
        let lacking =
            heads.map(|head| Vec::from_iter(COLUMNS.into_iter().filter(|it| place(&head, it).is_none())));
        lacking.min_by_key(Vec::len).unwrap_or(COLUMNS.into()).join("`, `")
    };
    let (records, width, places, delimiter) =
        DELIMITERS.into_iter().find_map(with_header).ok_or_else(|| match bytes {
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, ..] => {
                Problem::of_file("it is a workbook", "Save the sheet as CSV")
            }
            _ => Problem::of_file(
                format!("no header names `{}` once", missing()),
                "Put agent, task, category, resolved and cost_usd in the first row, in any order",
            ),
        })?;
    let mut rows = Vec::new();
    for record in records {
        let row = Row {
            at: record.position().map_or(0, csv::Position::byte),
            cells: places.map(|place| cell(&record, place)),
        };
        let mut filled = (0..record.len()).map(|place| cell(&record, place)).filter(|cell| !cell.is_empty());
        let first = filled.next().unwrap_or_default().to_lowercase();
        let is_unplaced = row.cells[2].is_empty() && row.cells[..2].contains(&String::new());
        // pandas sums the names too, and puts the word in its index.
        let is_total = (first.contains("total") && is_unplaced) || (first == "total" && !places.contains(&0));
        let holds_rows = |cell: &[u8]| {
            let mut later = cell.split(|byte| b"\r\n".contains(byte)).skip(1);
            later.any(|line| is_outcome(&line.split(|byte| *byte == delimiter).collect(), places))
        };
        if record.iter().any(holds_rows) {
            let problem = "a double quote in this row is not closed, so it takes in later rows".into();
            return Err(Problem { at: Some(row.at), problem, hint: "Close it, or take it out" });
        }
        // A note has one cell. A row that was cut short after its first has no other either, and no outcome to lose.
        if filled.next().is_none() || is_total || self::places(&record).is_some() {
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
    Some((rows, delimiter))
        .filter(|(rows, _)| !rows.is_empty())
        .ok_or_else(|| Problem::of_file("it has no outcomes", "Add a row for each agent and task"))
}

fn is_outcome(record: &ByteRecord, [.., resolved, cost]: [usize; 5]) -> bool {
    truth(&cell(record, resolved)).is_some() && cell(record, cost).contains(|c: char| c.is_ascii_digit())
}

/// Where each of our columns is, if this is the header.
fn places(record: &ByteRecord) -> Option<[usize; 5]> {
    let places: Option<Vec<_>> = COLUMNS.into_iter().map(|column| place(record, column)).collect();
    places?.try_into().ok()
}

fn place(record: &ByteRecord, column: &str) -> Option<usize> {
    let letters = |name: &[u8]| {
        name.iter().filter(|c| c.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let wanted = letters(column.as_bytes());
    let mut found = record.iter().enumerate().filter(|(_, name)| letters(name) == wanted);
    found.next().filter(|_| found.next().is_none()).map(|(place, _)| place)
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

/// That of the first cost which shows it. If none does, a comma could be either. So could a point among semicolons,
/// which spreadsheets write where the comma marks decimals.
fn decimal_mark(rows: &[Row], delimiter: u8) -> Result<char, Problem> {
    if let Some(mark) = rows.iter().find_map(|row| telling_mark(&row.cells[4])) {
        return Ok(mark);
    }
    let marks = [(',', "comma"), ('.', "point")].into_iter().take(if delimiter == b';' { 2 } else { 1 });
    for (mark, name) in marks {
        if let Some(row) =
            rows.iter().find(|row| row.cells[4].contains(mark) && dollars(&row.cells[4], '.').is_some())
        {
            let problem = format!("whose {name} could mark decimals or thousands");
            return Err(row.refuse(4, &problem, "Write the costs with two or four decimals"));
        }
    }
    Ok('.')
}
