use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::{split_list, write_list_row};
use crate::error::Result;
use crate::label_column::{CLASS, wanted_or};
use crate::labels::Labels;
use crate::notes::Notes;
use crate::options::ReadOptions;
use crate::raven::BEGIN;
use crate::review::DECISION;
use crate::sheet::{Column, FILENAME, OFFSET, ONSET, Sheet};
use crate::table::Table;

pub(crate) const TAGS: Column = &["eventlabels", "labels", "tags", "classes"];

/// The classes that each recording holds, sorted by name.
pub type WeakTable = Table<Vec<String>>;

impl WeakTable {
    /// Reads `filename event_labels`, or takes the classes from any other complete labels.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (labels, notes) = Labels::read_with(&path, options)?;
        Ok((labels.require_weak(path.as_ref())?, notes))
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

pub(crate) fn read(
    sheet: &Sheet,
    label_column: Option<&str>,
    notes: &mut Notes,
) -> Result<Option<WeakTable>> {
    let found = match sheet.columns([FILENAME, TAGS])? {
        None => sheet.columns([FILENAME, CLASS])?,
        found => found,
    };
    let (header, filename, usual) = match found {
        Some((header, [filename, tags])) => (header, filename, Some(tags)),
        None => match sheet.columns([FILENAME])? {
            Some((header, [filename])) => (header, filename, None),
            None => return Ok(None),
        },
    };
    // A table with times, of which some have unknown names.
    if [ONSET, OFFSET, BEGIN, DECISION]
        .iter()
        .any(|column| header.find(column).is_some())
    {
        return Ok(None);
    }
    let Some(tags) = wanted_or(usual, label_column, (sheet, &header), notes) else {
        return Ok(None);
    };
    let mut table = WeakTable::new();
    sheet.for_each_row(&header, |row| {
        let classes = table.entry_at(row.name(filename, "file name")?, Some(row.line));
        classes.extend(split_list(row.text(tags)?));
        Ok(())
    })?;
    Ok(Some(table.map(|recording| {
        tags_of(recording.labels.iter().cloned())
    })))
}
