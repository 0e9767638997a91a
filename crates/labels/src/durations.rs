use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::text_cell;
use crate::error::Result;
use crate::sheet::{Column, FILENAME, Sheet};
use crate::table::Table;

const DURATION: Column = &["duration", "length"];

/// The length of each recording in seconds.
pub type Durations = Table<f64>;

impl Durations {
    /// Reads `filename duration`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let sheet = Sheet::open(path.as_ref())?;
        let (header, [filename, duration]) = sheet
            .columns([FILENAME, DURATION])?
            .ok_or_else(|| sheet.no_header("a header with the columns filename and duration"))?;
        let mut table = Self::new();
        sheet.for_each_row(&header, |row| {
            let (filename, known) = (row.name(filename, "file name")?, table.len());
            let seconds = row.seconds(duration, "duration")?;
            let earlier = std::mem::replace(table.entry_at(filename, Some(row.line)), seconds);
            if table.len() == known && earlier != seconds {
                return Err(row.error(format!("{filename} already has the duration {earlier}")));
            }
            Ok(())
        })?;
        Ok(table)
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "filename\tduration")?;
        for recording in self.recordings() {
            writeln!(
                out,
                "{}\t{:?}",
                text_cell(&recording.filename),
                recording.labels
            )?;
        }
        out.flush()
    }
}
