use std::path::Path;

use crate::error::Result;
use crate::event::{Event, merge_events};
use crate::labels::Labels;
use crate::strong::StrongTable;
use crate::table::Table;

/// How surely a class sounds from `onset` to `offset`, between 0 and 1.
#[derive(Debug, Clone, PartialEq)]
pub struct SoftLabel {
    pub onset: f64,
    pub offset: f64,
    pub class: String,
    pub value: f64,
}

/// Soft labels. Where a class has no row, its value is 0.
pub type SoftTable = Table<Vec<SoftLabel>>;

impl SoftTable {
    /// Reads `filename onset offset event_label value`, or one of MAESTRO's files or folders.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        match Labels::read(&path)? {
            Labels::Soft(table) => Ok(table),
            other => Err(other.not_the_kind(path.as_ref(), "soft")),
        }
    }

    /// The names of the classes, sorted.
    pub fn classes(&self) -> Vec<String> {
        self.sorted_names(|label| &label.class)
    }

    /// The events in which the value stays above 0.5, as in MAESTRO's hard labels.
    pub fn to_strong(&self) -> StrongTable {
        self.map(|recording| {
            let active = recording.labels.iter().filter(|label| label.value > 0.5);
            let mut events = merge_events(
                active
                    .map(|it| Event::new(it.onset, it.offset, &it.class))
                    .collect(),
            );
            events.sort_by(|a, b| a.onset.total_cmp(&b.onset));
            events
        })
    }
}
