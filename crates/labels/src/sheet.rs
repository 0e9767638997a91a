//! The one reader under every table: text, delimiter, header, rows and numbers.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};

use csv::StringRecord;

use crate::cell::unguard;
use crate::clip::has_audio_extension;
use crate::error::{Error, Result};
use crate::text::read_text;

/// The names of a column, as [`plain_name`] spells them. The first is the standard one.
pub(crate) type Column = &'static [&'static str];

pub(crate) const FILENAME: Column = &[
    "filename",
    "file",
    "audiofilename",
    "audiofile",
    "filepath",
    "path",
    "recording",
    "clip",
];
pub(crate) const ONSET: Column = &["onset", "eventonset", "start", "starttime", "onsettime"];
pub(crate) const OFFSET: Column = &["offset", "eventoffset", "end", "endtime", "offsettime"];

pub(crate) const DELIMITERS: [u8; 3] = *b"\t;,";
/// Longer than any recording, and less than a Unix time stamp.
const MAX_SECONDS: f64 = 1e9;
/// The longest path that systems allow.
const MAX_NAME_BYTES: usize = 4096;
/// How many rows of title and notes may stand above a header.
const PREAMBLE_ROWS: usize = 20;

/// The text of a table file.
pub(crate) struct Sheet {
    pub path: PathBuf,
    text: String,
    names_audio_files: OnceCell<bool>,
}

/// A header row, or the stand-in for one in a list without any.
pub(crate) struct Header {
    pub delimiter: u8,
    /// The rows start after this line.
    pub line: u64,
    pub names: Vec<String>,
}

impl Header {
    pub fn find(&self, column: Column) -> Option<usize> {
        column
            .iter()
            .find_map(|wanted| self.names.iter().position(|it| plain_name(it) == *wanted))
    }

    /// The column that a user means by `name`.
    pub fn find_named(&self, name: &str) -> Option<usize> {
        let exact = self.names.iter().position(|it| it == name);
        exact.or_else(|| {
            self.names
                .iter()
                .position(|it| plain_name(it) == plain_name(name))
        })
    }
}

/// A column's name without case, separators or a unit of seconds: `Onset (s)` is `onset`.
pub(crate) fn plain_name(name: &str) -> String {
    let name = name.to_lowercase();
    let name = ["(s)", "[s]", "(sec)", "(seconds)"]
        .iter()
        .fold(&*name, |it, unit| it.trim_end_matches(unit));
    name.chars()
        .filter(|letter| letter.is_alphanumeric())
        .collect()
}

impl Sheet {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            text: read_text(path)?,
            names_audio_files: OnceCell::new(),
        })
    }

    fn names_audio_files(&self) -> bool {
        let mut words = self.text.split(['\t', ';', ',', ' ', '"', '\r', '\n']);
        *self
            .names_audio_files
            .get_or_init(|| words.any(has_audio_extension))
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// The first row near the top that has all these columns, under any delimiter, and their places.
    pub fn columns<const N: usize>(
        &self,
        required: [Column; N],
    ) -> Result<Option<(Header, [usize; N])>> {
        Ok(self
            .columns_and_rows(required)?
            .map(|(header, places, _)| (header, places)))
    }

    /// Also gives the rows that follow. Starting a reader again costs as much as reading a clip's scores.
    pub fn columns_and_rows<const N: usize>(
        &self,
        required: [Column; N],
    ) -> Result<Option<(Header, [usize; N], Rows<'_>)>> {
        for delimiter in DELIMITERS {
            let mut rows = self.rows(delimiter);
            for _ in 0..=PREAMBLE_ROWS {
                let Some(row) = rows.next()? else { break };
                let names = (0..row.width())
                    .map(|index| row.cell(index).to_owned())
                    .collect();
                let header = Header {
                    delimiter,
                    line: row.line,
                    names,
                };
                let found: Vec<_> = required
                    .iter()
                    .map_while(|column| header.find(column))
                    .collect();
                if let Ok(places) = <[usize; N]>::try_from(found) {
                    self.refuse_twins(&header, &places)?;
                    return Ok(Some((header, places, rows)));
                }
            }
        }
        Ok(None)
    }

    pub fn refuse_twins(&self, header: &Header, places: &[usize]) -> Result<()> {
        for &index in places {
            let name = &header.names[index];
            if header.names[index + 1..]
                .iter()
                .any(|other| other.eq_ignore_ascii_case(name))
            {
                return Err(Error::line(
                    &self.path,
                    header.line,
                    format!("two columns are named {name:?}"),
                ));
            }
        }
        Ok(())
    }

    /// The error for a sheet that lacks the `expected` header.
    pub fn no_header(&self, expected: &str) -> Error {
        match self
            .text
            .lines()
            .zip(1..)
            .find(|(text, _)| !text.trim().is_empty())
        {
            None => Error::file(
                &self.path,
                format!("the file is empty; expected {expected}"),
            ),
            Some((text, line)) => {
                let found: String = text.replace('\t', " ").chars().take(100).collect();
                Error::line(
                    &self.path,
                    line,
                    format!("expected {expected}, found {found:?}"),
                )
            }
        }
    }

    pub fn rows(&self, delimiter: u8) -> Rows<'_> {
        let reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(self.text.as_bytes());
        let row = Row {
            sheet: self,
            line: 0,
            cells: StringRecord::new(),
            decimal_mark: Cell::new(None),
        };
        Rows { reader, row }
    }

    /// Visits the rows under `header`.
    pub fn for_each_row(
        &self,
        header: &Header,
        visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        self.rows(header.delimiter).visit_under(header, visit)
    }
}

/// The rows of a sheet, without empty ones and comments.
pub(crate) struct Rows<'a> {
    reader: csv::Reader<&'a [u8]>,
    row: Row<'a>,
}

impl<'a> Rows<'a> {
    /// Visits the rows under `header`, which may be shorter than it, but not longer.
    pub fn visit_under(
        &mut self,
        header: &Header,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let width = header.names.len();
        while let Some(row) = self.next()? {
            // Tables that were joined end to end repeat their header.
            let is_header = header
                .names
                .iter()
                .enumerate()
                .all(|(index, name)| row.cell(index) == name);
            if row.line <= header.line || is_header {
                continue;
            }
            if row.width() > width {
                return Err(row.error(format!(
                    "the row has {} cells, but the table has {width} columns",
                    row.width()
                )));
            }
            row.check_lone_cell()?;
            visit(row)?;
        }
        Ok(())
    }

    pub fn next(&mut self) -> Result<Option<&Row<'a>>> {
        let row = &mut self.row;
        loop {
            // The reader stands before any line ends that it has yet to skip.
            let position = self.reader.position();
            let ahead = row.sheet.text.as_bytes()[position.byte() as usize..].iter();
            let skipped = ahead
                .take_while(|byte| b"\r\n".contains(byte))
                .filter(|byte| **byte == b'\n');
            row.line = (position.line() + skipped.count() as u64).max(row.line + 1);
            if !self
                .reader
                .read_record(&mut row.cells)
                .map_err(|error| row.error(error.to_string()))?
            {
                return Ok(None);
            }
            let is_comment = || row.cell(0).starts_with("# ") && !has_audio_extension(row.cell(0));
            if row.width() > 0 && !is_comment() {
                return Ok(Some(&self.row));
            }
        }
    }
}

pub(crate) struct Row<'a> {
    sheet: &'a Sheet,
    pub line: u64,
    cells: StringRecord,
    /// The mark that earlier rows used. Where both occur, one of them groups thousands.
    decimal_mark: Cell<Option<char>>,
}

impl Row<'_> {
    /// The number of cells up to the last that holds something.
    pub fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&index| !self.cell(index).is_empty())
            .map_or(0, |last| last + 1)
    }

    /// The cell's text, or nothing beyond the end of the row.
    pub fn cell(&self, index: usize) -> &str {
        unguard(self.cells.get(index).unwrap_or_default().trim())
    }

    /// A cell that holds names. An unclosed quote would swallow the rows below into it.
    pub fn text(&self, index: usize) -> Result<&str> {
        let text = self.cell(index);
        if text.contains(['\n', '\r']) {
            return Err(self.error("a name runs over several lines; is a closing quote missing?"));
        }
        Ok(text)
    }

    /// A cell that must hold a name.
    pub fn name(&self, index: usize, what: &str) -> Result<&str> {
        match self.text(index)? {
            "" => Err(self.error(format!("the {what} is missing"))),
            name if name.len() > MAX_NAME_BYTES => Err(self.error(format!(
                "the {what} is past the limit of {MAX_NAME_BYTES} bytes"
            ))),
            name => Ok(name),
        }
    }

    /// Refuses a note, or a row with other separators, that would pass for a recording with no events.
    fn check_lone_cell(&self) -> Result<()> {
        let text = self.cell(0);
        if self.cells.len() == 1 && !has_audio_extension(text) && self.sheet.names_audio_files() {
            let advice = "separate cells as in the other rows, or start a note with \"# \"";
            return Err(self.error(format!("{text:?} is not the name of a recording; {advice}")));
        }
        Ok(())
    }

    pub fn is_number(&self, index: usize) -> bool {
        self.cell(index).replace(',', ".").parse::<f64>().is_ok()
    }

    /// A number, which may be infinite but not NaN.
    #[inline]
    pub fn number(&self, index: usize, what: &str) -> Result<f64> {
        if self.decimal_mark.get() == Some('.')
            && let Some(Ok(number)) = self.cells.get(index).map(str::parse::<f64>)
            && !number.is_nan()
        {
            return Ok(number);
        }
        self.number_in_any_spelling(index, what)
    }

    #[cold]
    fn number_in_any_spelling(&self, index: usize, what: &str) -> Result<f64> {
        let text = self.name(index, what)?;
        let number = text
            .replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|number| !number.is_nan());
        let number =
            number.ok_or_else(|| self.error(format!("the {what} {text:?} is not a number")))?;
        if let Some(mark) = text.chars().find(|letter| ".,".contains(*letter))
            && self
                .decimal_mark
                .replace(Some(mark))
                .is_some_and(|earlier| earlier != mark)
        {
            let advice = "use one decimal mark throughout, and no thousands separator";
            return Err(self.error(format!(
                "the {what} {text:?} has another decimal mark than earlier numbers; {advice}"
            )));
        }
        Ok(number)
    }

    /// A finite number that is not negative.
    pub fn amount(&self, index: usize, what: &str) -> Result<f64> {
        match self.number(index, what)? {
            number if number < 0.0 => Err(self.error(format!("the {what} {number} is negative"))),
            number if number.is_infinite() => Err(self.error(format!("the {what} is infinite"))),
            number => Ok(number.abs()),
        }
    }

    /// A time or duration in seconds.
    pub fn seconds(&self, index: usize, what: &str) -> Result<f64> {
        match self.amount(index, what)? {
            time if time > MAX_SECONDS => Err(self.error(format!(
                "the {what} {time:e} is past the limit of {MAX_SECONDS:e} seconds"
            ))),
            time => Ok(time),
        }
    }

    /// A low and a high frequency. Audacity writes -1 for one that is not set.
    pub fn band(&self, low: usize, high: usize) -> Result<Option<[f64; 2]>> {
        if [low, high]
            .iter()
            .any(|&it| ["", "NA"].contains(&self.cell(it)))
        {
            return Ok(None);
        }
        let low = self.number(low, "low frequency")?.max(0.0);
        let high = self.number(high, "high frequency")?;
        Ok((low <= high && high.is_finite()).then_some([low, high]))
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::line(&self.sheet.path, self.line, cause)
    }
}
