use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::{split_list, write_list_row};
use crate::error::{self, UnknownClass, class_index};
use crate::event::{Event, merge_events};
use crate::label_column::wanted_or;
use crate::labels::Labels;
use crate::notes::Notes;
use crate::options::ReadOptions;
use crate::sheet::{Column, FILENAME, Sheet};
use crate::table::Table;
use crate::weak::{WeakTable, tags_of};

const SEQUENCE: Column = &["eventsequence", "sequence"];

/// Which end of an event. At one instant, offsets come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    Offset,
    Onset,
}

impl Edge {
    /// The token of this edge of a class: 2c + 1 for an onset and 2c + 2 for an offset, which
    /// leaves 0 for the blank.
    pub fn token(self, class: usize) -> u32 {
        2 * class as u32 + if self == Self::Onset { 1 } else { 2 }
    }
}

/// The start or end of an event, without its time.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    pub edge: Edge,
    pub class: String,
}

impl fmt::Display for Boundary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let edge = if self.edge == Edge::Onset {
            "onset"
        } else {
            "offset"
        };
        write!(out, "{edge}:{}", self.class)
    }
}

/// The boundaries of each recording's events, in order.
pub type SequentialTable = Table<Vec<Boundary>>;

impl SequentialTable {
    /// Reads `filename event_sequence`, or derives the sequences from a strong table.
    pub fn read(path: impl AsRef<Path>) -> error::Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(
        path: impl AsRef<Path>,
        options: &ReadOptions,
    ) -> error::Result<(Self, Vec<String>)> {
        let (labels, notes) = Labels::read_with(&path, options)?;
        Ok((labels.require_sequential(path.as_ref())?, notes))
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "filename\tevent_sequence")?;
        for recording in self.recordings() {
            write_list_row(
                &mut out,
                &recording.filename,
                recording.labels.iter().map(Boundary::to_string),
            )?;
        }
        out.flush()
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> Vec<String> {
        self.sorted_names(|boundary| &boundary.class)
    }

    pub fn to_weak(&self) -> WeakTable {
        self.map(|recording| {
            tags_of(
                recording
                    .labels
                    .iter()
                    .map(|boundary| boundary.class.clone()),
            )
        })
    }
}

/// The boundaries of `events` in order of time; at one time offsets first, then by class name.
///
/// Events are cut to `duration`, those left with no length go, and those of a class that overlap
/// or touch become one.
pub fn sequence_of(events: &[Event], duration: Option<f64>) -> Vec<Boundary> {
    let end = duration.unwrap_or(f64::INFINITY);
    let cut = events
        .iter()
        .map(|event| Event::new(event.onset, event.offset.min(end), &event.class));
    let mut timed = Vec::new();
    for event in merge_events(cut.filter(|event| event.onset < event.offset).collect()) {
        timed.push((
            event.onset,
            Boundary {
                edge: Edge::Onset,
                class: event.class.clone(),
            },
        ));
        timed.push((
            event.offset,
            Boundary {
                edge: Edge::Offset,
                class: event.class,
            },
        ));
    }
    timed.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| a.1.cmp(&b.1)));
    timed.into_iter().map(|(_, boundary)| boundary).collect()
}

/// The [token](Edge::token) of each boundary, with classes numbered by their place in `classes`.
pub fn tokens_of(sequence: &[Boundary], classes: &[String]) -> Result<Vec<u32>, UnknownClass> {
    sequence
        .iter()
        .map(|boundary| Ok(boundary.edge.token(class_index(classes, &boundary.class)?)))
        .collect()
}

pub(crate) fn read(
    sheet: &Sheet,
    label_column: Option<&str>,
    notes: &mut Notes,
) -> error::Result<Option<SequentialTable>> {
    let Some((header, [filename, sequence])) = sheet.columns([FILENAME, SEQUENCE])? else {
        return Ok(None);
    };
    let sequence =
        wanted_or(Some(sequence), label_column, (sheet, &header), notes).unwrap_or(sequence);
    let mut table = SequentialTable::new();
    sheet.for_each_row(&header, |row| {
        let (filename, known) = (row.name(filename, "file name")?, table.len());
        *table.entry_at(filename, Some(row.line)) =
            parse(row.text(sequence)?).map_err(|cause| row.error(cause))?;
        if table.len() == known {
            return Err(row.error(format!("{filename} already has a sequence")));
        }
        Ok(())
    })?;
    Ok(Some(table))
}

fn parse(cell: &str) -> Result<Vec<Boundary>, String> {
    let mut sequence = Vec::new();
    let mut sounding = BTreeSet::new();
    for item in split_list(cell) {
        let (edge, class) = item.split_once(':').unwrap_or_default();
        let class = class.trim().to_owned();
        let edge = match &*edge.trim().to_lowercase() {
            "onset" if !class.is_empty() => Edge::Onset,
            "offset" if !class.is_empty() => Edge::Offset,
            _ => return Err(format!("{item:?} is neither onset:CLASS nor offset:CLASS")),
        };
        match (edge, sounding.remove(&class)) {
            (Edge::Onset, false) => _ = sounding.insert(class.clone()),
            (Edge::Offset, true) => {}
            (Edge::Onset, true) => {
                return Err(format!(
                    "{class:?} starts again before it ends; write overlapping events of a class as one"
                ));
            }
            (Edge::Offset, false) => return Err(format!("{class:?} ends before it starts")),
        }
        sequence.push(Boundary { edge, class });
    }
    match sounding.first() {
        Some(class) => Err(format!(
            "{class:?} never ends; give it an offset, even at the end of the recording"
        )),
        None => Ok(sequence),
    }
}
