//! Choosing events by their confidence, after detection.

use std::collections::HashMap;

use sedge_labels::Event;

use crate::{Error, LOWEST_THRESHOLD, decode::in_order_of_onset};

/// The least confidence of an event, where it is not the model's own. An event keeps its extent
/// whatever the threshold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thresholds {
    pub all: Option<f64>,
    /// These override `all`.
    pub by_class: HashMap<String, f64>,
}

impl Thresholds {
    /// Refuses a class that is not among `classes`, and a threshold under which no candidates are kept.
    pub fn check(&self, classes: &[String]) -> Result<(), Error> {
        let mut given = self.all.iter().chain(self.by_class.values());
        if let Some(value) = given.find(|value| !(LOWEST_THRESHOLD..=1.0).contains(value)) {
            return Err(Error::Setting(format!(
                "the threshold {value} is not from {LOWEST_THRESHOLD} to 1"
            )));
        }
        match self.by_class.keys().find(|class| !classes.contains(class)) {
            Some(class) => Err(Error::Setting(format!(
                "the model has no class {class:?}; its classes are {}",
                classes.join(", ")
            ))),
            None => Ok(()),
        }
    }

    /// Those of a detection's events and candidates that pass, in order of onset.
    pub fn select(
        &self,
        events: impl IntoIterator<Item = Event>,
        candidates: impl IntoIterator<Item = Event>,
    ) -> Vec<Event> {
        let passes = |event: &Event| {
            let least = self.by_class.get(&event.class).copied().or(self.all)?;
            Some(event.confidence? >= least)
        };
        let events = events
            .into_iter()
            .filter(|event| passes(event).unwrap_or(true));
        let candidates = candidates
            .into_iter()
            .filter(|event| passes(event).unwrap_or(false));
        let mut selected: Vec<_> = events.chain(candidates).collect();
        selected.sort_by(in_order_of_onset);
        selected
    }
}
