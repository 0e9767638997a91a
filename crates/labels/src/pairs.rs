use std::path::Path;

use crate::error::{Error, Result};
use crate::event::Event;
use crate::notes::Notes;
use crate::sheet::{DELIMITERS, Sheet};
use crate::strong::StrongTable;
use crate::timed::{Layout, NO_TIMES, Naming};

/// Reads sed_eval's pair list into references and detections.
///
/// Each row names one recording's reference file and its estimate file, relative to the list. The
/// recording takes the name of its reference file.
pub fn read_pairs(path: impl AsRef<Path>) -> Result<(StrongTable, StrongTable)> {
    let sheet = Sheet::open(path.as_ref())?;
    let folder = sheet.path.parent().unwrap_or(&sheet.path);
    for delimiter in DELIMITERS {
        if sheet
            .rows(delimiter)
            .next()?
            .is_none_or(|row| row.width() != 2)
        {
            continue;
        }
        let (mut reference, mut detections) = (StrongTable::new(), StrongTable::new());
        let mut rows = sheet.rows(delimiter);
        while let Some(row) = rows.next()? {
            let name = row.name(0, "reference file")?;
            if reference.get(name).is_some() {
                return Err(row.error(format!("{name} is listed twice")));
            }
            *reference.entry_at(name, Some(row.line)) = events_in(&folder.join(name))?;
            detections.insert(
                name,
                events_in(&folder.join(row.name(1, "estimate file")?))?,
            );
        }
        return Ok((reference, detections));
    }
    Err(sheet.no_header("rows of a reference file and an estimate file"))
}

fn events_in(path: &Path) -> Result<Vec<Event>> {
    let sheet = Sheet::open(path)?;
    let mut table = StrongTable::new();
    if !sheet.is_blank() {
        let notes = &mut Notes::default();
        let layout =
            Layout::of_any(&sheet, None, notes)?.ok_or_else(|| sheet.no_header(NO_TIMES))?;
        layout.read_events(&mut table, &sheet, &Naming::alone(""), notes)?;
    }
    match table.recordings() {
        [] => Ok(Vec::new()),
        [only] => Ok(only.labels.clone()),
        _ => Err(Error::file(
            path,
            "a file in a pair list must describe one recording, not several",
        )),
    }
}
