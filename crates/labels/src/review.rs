use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::error::Result;
use crate::event::Event;
use crate::event_writer::EventWriter;
use crate::labels::Labels;
use crate::options::ReadOptions;
use crate::sheet::{Column, Row};
use crate::strong::StrongTable;
use crate::table::Table;

pub(crate) const DECISION: Column = &["decision"];

/// Says that a class is present, or absent, in a span, and nothing about other times or classes.
#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub event: Event,
    pub is_accepted: bool,
}

impl Decision {
    pub(crate) fn read(row: &Row, column: usize, event: Event) -> Result<Self> {
        let text = row.name(column, "decision")?;
        let is_accepted = text.eq_ignore_ascii_case("accepted");
        if !is_accepted && !text.eq_ignore_ascii_case("rejected") {
            return Err(row.error(format!(
                "the decision {text:?} is neither \"accepted\" nor \"rejected\""
            )));
        }
        Ok(Self { event, is_accepted })
    }
}

/// The decisions of a review of detections.
pub type ReviewTable = Table<Vec<Decision>>;

impl ReviewTable {
    /// Reads `filename onset offset event_label decision`, or a folder of such tables.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (labels, notes) = Labels::read_with(&path, options)?;
        Ok((labels.require_reviewed(path.as_ref())?, notes))
    }

    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut writer = EventWriter::start(BufWriter::new(out), false, DECISION)?;
        for recording in self.recordings() {
            let rows = recording.labels.iter().map(|it| {
                let word = if it.is_accepted {
                    "accepted"
                } else {
                    "rejected"
                };
                (&it.event, vec![word.into()])
            });
            writer.push_rows(&recording.filename, rows)?;
        }
        writer.into_inner().flush()
    }

    /// The names of the classes, accepted or rejected, sorted.
    pub fn classes(&self) -> Vec<String> {
        self.sorted_names(|decision| &decision.event.class)
    }

    /// The accepted events, and the recordings that have any. They are no complete labelling.
    pub fn accepted(&self) -> StrongTable {
        let recordings = self.recordings().iter().filter_map(|recording| {
            let accepted = recording.labels.iter().filter(|it| it.is_accepted);
            let events: Vec<_> = accepted.map(|it| it.event.clone()).collect();
            (!events.is_empty()).then_some((&recording.filename, events))
        });
        recordings.collect()
    }
}
