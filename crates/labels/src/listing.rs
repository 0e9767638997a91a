use std::path::Path;

use crate::error::Result;
use crate::sheet::{FILENAME, Sheet};
use crate::table::Table;

/// Reads the recordings in a table's `filename` column, such as DESED's list of unlabelled clips.
pub fn read_filenames(path: impl AsRef<Path>) -> Result<Table<()>> {
    let sheet = Sheet::open(path.as_ref())?;
    let (header, [filename]) = sheet
        .columns([FILENAME])?
        .ok_or_else(|| sheet.no_header("a header with the column filename"))?;
    let mut table = Table::new();
    sheet.for_each_row(&header, |row| {
        table.entry_at(row.name(filename, "file name")?, Some(row.line));
        Ok(())
    })?;
    Ok(table)
}
