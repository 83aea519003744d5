//! One of rocprofv3's CSV files, as it was written or as a spreadsheet saved it again.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use csv::{ByteRecord, ErrorKind, Reader, ReaderBuilder};
use rtl_store::text_from_bytes;

use crate::import::input::{self, Progress};
use crate::import::numbers;

/// The most that one row may take. A quote that is never closed would make a row of the whole file.
const MAX_ROW_BYTES: usize = 16 << 20;
/// Each file has one of these columns, which marks its header.
const HEADER_MARKS: [&str; 3] = ["start_timestamp", "agent_type", "totaldurationns"];
/// From here on a number has more than the 15 digits that a spreadsheet keeps.
const SIXTEEN_DIGITS: i64 = 1_000_000_000_000_000;
const ROUNDED: &str = "a spreadsheet has rounded it; use the file as rocprofv3 wrote it";

/// The line that holds the header, if `start` is the beginning of such a file. A title may precede it.
pub fn header_line(start: &str) -> Option<&str> {
    start.split(['\n', '\r']).find(|line| {
        HEADER_MARKS.iter().any(|mark| line.to_ascii_lowercase().replace(' ', "_").contains(mark))
    })
}

pub struct Sheet<'p> {
    reader: Reader<Limited<'p>>,
    /// The names of the columns.
    header: Vec<String>,
    row: ByteRecord,
    pub is_cut_off: bool,
    /// The times that have 16 digits or more, and how many of those end in 0.
    long_times: (u64, u64),
}

/// A column's place, if the file has it.
#[derive(Clone, Copy)]
pub struct Column(Option<usize>);

impl<'p> Sheet<'p> {
    /// `start` is the beginning of the file.
    pub fn open(path: &Path, start: &str, progress: Progress<'p>) -> Result<Self> {
        let line = header_line(start).context("it has no header such as rocprofv3 writes")?;
        let delimiter = b",;\t|".iter().max_by_key(|&&it| line.bytes().filter(|&byte| byte == it).count());
        let input = Limited { input: Box::new(input::text(path, progress)?), left: MAX_ROW_BYTES };
        let reader = ReaderBuilder::new()
            .delimiter(*delimiter.unwrap_or(&b','))
            .has_headers(false)
            .flexible(true)
            .from_reader(input);
        let mut sheet = Self {
            reader,
            header: Vec::new(),
            row: ByteRecord::new(),
            is_cut_off: false,
            long_times: (0, 0),
        };
        while sheet.header.is_empty() && sheet.read_row()? {
            let names: Vec<_> = sheet.row.iter().map(|name| plain(name).replace(' ', "_")).collect();
            if names.iter().any(|name| HEADER_MARKS.contains(&&*name.to_ascii_lowercase())) {
                sheet.header = names;
            }
        }
        while sheet.header.pop_if(|name| name.is_empty()).is_some() {}
        Ok(sheet)
    }

    /// The first of these columns that the file has.
    pub fn column(&self, names: &[&str]) -> Column {
        Column(names.iter().find_map(|name| self.header.iter().position(|it| it.eq_ignore_ascii_case(name))))
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(&[name]).0.is_some()
    }

    pub fn required(&self, name: &str) -> Result<Column> {
        Some(self.column(&[name]))
            .filter(|column| column.0.is_some())
            .with_context(|| format!("it has no column {name}"))
    }

    /// Goes to the next row that holds data. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read_row()? {
            let is_header = |row: &ByteRecord| {
                row.iter().zip(&self.header).all(|(it, name)| plain(it).eq_ignore_ascii_case(name))
            };
            if self.row.iter().all(|field| field.trim_ascii().is_empty())
                || is_header(&self.row)
                || self.is_total()
            {
                continue;
            }
            let (line, found, wanted) = (self.line(), self.row.len(), self.header.len());
            if found == wanted
                || found > wanted && self.row.iter().skip(wanted).all(|it| it.trim_ascii().is_empty())
            {
                return Ok(true);
            }
            if found > wanted || self.read_row()? {
                bail!("line {line} has {found} fields, and the header has {wanted}");
            }
            self.is_cut_off = true;
        }
        Ok(false)
    }

    /// A row of sums that somebody added.
    fn is_total(&self) -> bool {
        let label =
            self.row.iter().map(<[u8]>::trim_ascii).find(|field| !field.is_empty()).unwrap_or_default();
        ["total", "totals", "sum", "grand total"]
            .iter()
            .any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
            && self.row.iter().take(self.header.len()).any(|field| field.trim_ascii().is_empty())
    }

    fn read_row(&mut self) -> Result<bool> {
        self.reader.get_mut().left = MAX_ROW_BYTES;
        match self.reader.read_byte_record(&mut self.row) {
            Err(error) if matches!(error.kind(), ErrorKind::Io(error) if input::is_cut_off(error)) => {
                self.is_cut_off = true;
                Ok(false)
            }
            outcome => outcome.with_context(|| format!("line {}", self.line())),
        }
    }

    fn line(&self) -> u64 {
        self.row.position().map_or(0, |position| position.line())
    }

    fn field(&self, column: Column) -> &[u8] {
        column.0.and_then(|at| self.row.get(at)).unwrap_or_default()
    }

    /// Without the apostrophe that our export puts before what a spreadsheet would run.
    pub fn text(&self, column: Column) -> Cow<'_, str> {
        let is_formula = |it: &&[u8]| {
            matches!(it, [b'\t' | b'\r', ..])
                || matches!(it.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..])
        };
        let field = self.field(column);
        text_from_bytes(field.strip_prefix(b"'").filter(is_formula).unwrap_or(field))
    }

    /// None if the field is empty. A word before the number, as in `Agent 1`, is passed over.
    pub fn number(&self, column: Column) -> Result<Option<i64>> {
        let text = plain(self.field(column));
        let digits =
            ["Agent", "GPU", "CPU"].iter().find_map(|word| text.strip_prefix(word)).unwrap_or(&text).trim();
        if digits.is_empty() {
            return Ok(None);
        }
        numbers::integer(digits)
            .or_else(|| formatted(digits))
            .or_else(|| scientific(digits))
            .map(Some)
            .with_context(|| {
                let is_rounded =
                    digits.replace(',', ".").parse::<f64>().is_ok() && digits.contains(['e', 'E']);
                let problem = if is_rounded { ROUNDED } else { "it must be a whole number" };
                format!(
                    "line {}: {} is `{text}`: {problem}",
                    self.line(),
                    column.0.map_or("", |at| &self.header[at])
                )
            })
    }

    pub fn small(&self, column: Column) -> Result<Option<u32>> {
        Ok(self.number(column)?.and_then(|number| number.try_into().ok()))
    }

    /// The start and the end. An empty field gives 0.
    pub fn times(&mut self, [start, end]: [Column; 2]) -> Result<[i64; 2]> {
        let times = [self.number(start)?.unwrap_or(0), self.number(end)?.unwrap_or(0)];
        for time in times.into_iter().filter(|&time| time >= SIXTEEN_DIGITS) {
            self.long_times = (self.long_times.0 + 1, self.long_times.1 + u64::from(time % 10 == 0));
        }
        Ok(times)
    }

    /// Whether the times look as if they had been cut to a spreadsheet's 15 digits.
    pub fn has_rounded_times(&self) -> bool {
        self.long_times.0 >= 16 && self.long_times.0 == self.long_times.1
    }
}

fn plain(field: &[u8]) -> Cow<'_, str> {
    match text_from_bytes(field) {
        Cow::Borrowed(text) => text.trim().trim_matches(['"', '\'']).into(),
        owned => owned,
    }
}

/// A whole number as a spreadsheet shows it: `1,234,567`, `1 234` or `1234.00`.
fn formatted(text: &str) -> Option<i64> {
    let mut groups: Vec<_> = text.split([',', '.', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    groups.pop_if(|decimals| matches!(*decimals, "0" | "00"));
    let (first, rest) = groups.split_first()?;
    let is_grouped = rest.is_empty() || first.len() <= 3 && rest.iter().all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| is_grouped)
}

/// A number such as `1.234E+3`, if none of its digits is lost.
fn scientific(text: &str) -> Option<i64> {
    let (digits, exponent) = text.split_once(['e', 'E'])?;
    let (_, decimals) = digits.split_once(['.', ',']).unwrap_or_default();
    let is_whole = decimals.len() >= exponent.parse().ok()?;
    numbers::scaled(&text.replace(',', "."), 0).filter(|_| is_whole)
}

struct Limited<'p> {
    input: Box<dyn Read + 'p>,
    left: usize,
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        let too_long =
            || io::Error::other(format!("a row is longer than the limit, {} MiB", MAX_ROW_BYTES >> 20));
        self.left = self.left.checked_sub(count).ok_or_else(too_long)?;
        Ok(count)
    }
}
