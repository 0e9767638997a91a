//! A reference or a system's events, whichever kind of labels they hold.

use std::path::Path;

use anyhow::{Context, Result};
use sedge_eval::{Scored, Setup};
use sedge_labels::{Event, Labels, ScoreSet, SoftTable, StrongTable};

use super::metrics::{Metric, explain};
use crate::cli::console::usage;

/// Labels of any kind, as events.
pub struct Labelled {
    /// Without times, each class of a recording is one event, which only tagging may look at.
    pub events: StrongTable,
    pub soft: Option<SoftTable>,
    pub has_times: bool,
}

impl From<Labels> for Labelled {
    fn from(labels: Labels) -> Self {
        match labels {
            Labels::Strong(events) => Self {
                events,
                soft: None,
                has_times: true,
            },
            Labels::Soft(soft) => Self {
                events: soft.to_strong(),
                soft: Some(soft),
                has_times: true,
            },
            timeless => {
                let tags = timeless.into_weak();
                let events = tags.map(|it| {
                    it.labels
                        .iter()
                        .map(|class| Event::new(0.0, 1.0, class))
                        .collect()
                });
                Self {
                    events,
                    soft: None,
                    has_times: false,
                }
            }
        }
    }
}

impl Labelled {
    pub fn classes(&self) -> Vec<String> {
        self.soft
            .as_ref()
            .map_or_else(|| self.events.classes(), SoftTable::classes)
    }

    /// A line for the top of a report.
    pub fn describe(&self, path: &Path) -> String {
        format!(
            "Reference: {} (recordings: {}, classes: {})",
            path.display(),
            self.events.len(),
            self.classes().len()
        )
    }

    /// Refuses the metrics that need times if these labels have none.
    pub fn check_fits(&self, metrics: &[Metric], path: &Path) -> Result<()> {
        match metrics
            .iter()
            .find(|&&metric| metric != Metric::Tagging && !self.has_times)
        {
            Some(metric) => Err(usage(format!(
                "{} needs onsets and offsets, and {} has none",
                metric.name(),
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Lines a system's scores up with this reference.
    pub fn score<'a>(
        &'a self,
        scores: &'a ScoreSet,
        setup: &Setup,
        folder: &Path,
    ) -> Result<Scored<'a>> {
        let scored = match &self.soft {
            Some(soft) => Scored::with_soft_reference(soft, scores, setup),
            None => Scored::new(&self.events, scores, setup),
        };
        scored
            .map_err(explain)
            .with_context(|| format!("cannot score {}", folder.display()))
    }
}
