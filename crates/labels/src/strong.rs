use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::durations::Durations;
use crate::error::Result;
use crate::event::Event;
use crate::event_writer::EventWriter;
use crate::labels::Labels;
use crate::options::ReadOptions;
use crate::sequential::{SequentialTable, sequence_of};
use crate::table::Table;
use crate::weak::{WeakTable, tags_of};

/// Events with their times: references, or a system's detections.
pub type StrongTable = Table<Vec<Event>>;

impl StrongTable {
    /// Reads `filename onset offset event_label [confidence]`, a Raven table, Audacity labels,
    /// another list without a header, or a folder of these.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (labels, notes) = Labels::read_with(&path, options)?;
        Ok((labels.require_strong(path.as_ref())?, notes))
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
        let mut writer = EventWriter::start(BufWriter::new(out), with_confidence, &[])?;
        for recording in self.recordings() {
            writer.push(&recording.filename, &recording.labels, |_| Vec::new())?;
        }
        writer.into_inner().flush()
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
