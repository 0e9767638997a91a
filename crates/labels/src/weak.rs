use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::{split_list, write_list_row};
use crate::error::Result;
use crate::labels::Labels;
use crate::sheet::{Column, FILENAME, OFFSET, ONSET, Sheet};
use crate::table::Table;
use crate::timed::CLASS;

pub(crate) const TAGS: Column = &["eventlabels", "labels", "tags", "classes"];

/// The classes that each recording holds, sorted by name.
pub type WeakTable = Table<Vec<String>>;

impl WeakTable {
    /// Reads `filename event_labels`, or takes the classes from any other kind of label table.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Labels::read(path).map(Labels::into_weak)
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "filename\tevent_labels")?;
        for recording in self.recordings() {
            write_list_row(&mut out, &recording.filename, recording.labels.iter())?;
        }
        out.flush()
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> Vec<String> {
        self.sorted_names(|class| class)
    }
}

pub(crate) fn tags_of(classes: impl Iterator<Item = String>) -> Vec<String> {
    classes.collect::<BTreeSet<_>>().into_iter().collect()
}

pub(crate) fn read(sheet: &Sheet) -> Result<Option<WeakTable>> {
    for column in [TAGS, CLASS] {
        let Some((header, [filename, tags])) = sheet.columns([FILENAME, column])? else {
            continue;
        };
        if header.find(ONSET).or(header.find(OFFSET)).is_some() {
            // A strong table in which the other time has an unknown name.
            break;
        }
        let mut table = WeakTable::new();
        sheet.for_each_row(&header, |row| {
            let classes = table.entry_at(row.name(filename, "file name")?, Some(row.line));
            classes.extend(split_list(row.text(tags)?));
            Ok(())
        })?;
        return Ok(Some(
            table.map(|recording| tags_of(recording.labels.iter().cloned())),
        ));
    }
    Ok(None)
}
