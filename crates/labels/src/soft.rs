use std::path::Path;

use crate::error::Result;
use crate::event::{Event, merge_events};
use crate::labels::Labels;
use crate::options::ReadOptions;
use crate::sheet::Row;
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

impl SoftLabel {
    pub(crate) fn read(row: &Row, column: usize, event: Event) -> Result<Self> {
        let value = row.amount(column, "value")?;
        // MAESTRO's values exceed 1 by a little here and there. Percentages do by a lot.
        if value > 2.0 {
            return Err(row.error(format!("the value {value} is not between 0 and 1")));
        }
        Ok(Self {
            onset: event.onset,
            offset: event.offset,
            class: event.class,
            value: value.min(1.0),
        })
    }
}

/// Soft labels. Where a class has no row, its value is 0.
pub type SoftTable = Table<Vec<SoftLabel>>;

impl SoftTable {
    /// Reads `filename onset offset event_label value`, or one of MAESTRO's files or folders.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::read_with(path, &ReadOptions::default())?.0)
    }

    /// The same with options. It also gives notes for the user.
    pub fn read_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Vec<String>)> {
        let (labels, notes) = Labels::read_with(&path, options)?;
        Ok((labels.require_soft(path.as_ref())?, notes))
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
