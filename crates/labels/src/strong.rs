use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::cell::text_cell;
use crate::durations::Durations;
use crate::error::Result;
use crate::event::Event;
use crate::labels::Labels;
use crate::sequential::{SequentialTable, sequence_of};
use crate::table::Table;
use crate::weak::{WeakTable, tags_of};

/// Events with their times: references, or a system's detections.
pub type StrongTable = Table<Vec<Event>>;

impl StrongTable {
    /// Reads `filename onset offset event_label [confidence]`, a list without a header, or a folder
    /// of either.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        match Labels::read(&path)? {
            Labels::Strong(table) => Ok(table),
            other => Err(other.not_the_kind(path.as_ref(), "strong")),
        }
    }

    /// Writes the table, with a `confidence` column if any event has one.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut events = self
            .recordings()
            .iter()
            .flat_map(|recording| &recording.labels);
        self.write_columns(out, events.any(|event| event.confidence.is_some()))
    }

    /// Writes the table with a `confidence` column, even if it has no events.
    pub fn write_detections(&self, out: impl Write) -> io::Result<()> {
        self.write_columns(out, true)
    }

    fn write_columns(&self, out: impl Write, with_confidence: bool) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let (last_column, last_tab) = if with_confidence {
            ("\tconfidence", "\t")
        } else {
            ("", "")
        };
        writeln!(out, "filename\tonset\toffset\tevent_label{last_column}")?;
        for recording in self.recordings() {
            let filename = text_cell(&recording.filename);
            if recording.labels.is_empty() {
                writeln!(out, "{filename}\t\t\t{last_tab}")?;
            }
            for Event {
                onset,
                offset,
                class,
                confidence,
            } in &recording.labels
            {
                write!(
                    out,
                    "{filename}\t{onset:?}\t{offset:?}\t{}{last_tab}",
                    text_cell(class)
                )?;
                match confidence {
                    // A network's score has no more digits than this.
                    Some(confidence) => writeln!(out, "{:?}", *confidence as f32)?,
                    None => writeln!(out)?,
                }
            }
        }
        out.flush()
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> Vec<String> {
        self.sorted_names(|event| &event.class)
    }

    pub fn to_weak(&self) -> WeakTable {
        self.map(|recording| tags_of(recording.labels.iter().map(|event| event.class.clone())))
    }

    /// Each recording's [`sequence_of`] its events, cut to its duration where that is known.
    pub fn to_sequential(&self, durations: Option<&Durations>) -> SequentialTable {
        self.map(|recording| {
            let duration = durations.and_then(|durations| durations.get(&recording.filename));
            sequence_of(&recording.labels, duration.copied())
        })
    }
}
