//! Saying what was not scored as given.

use sedge_eval::Notes;

use super::metrics::Outcomes;
use super::options::Options;
use crate::cli::console::note;

const MOST_NAMED: usize = 20;

/// Warnings, which go to standard error once each and are kept for the report.
#[derive(Default)]
pub struct Warnings(Vec<String>);

impl Warnings {
    pub fn say(&mut self, warning: String) {
        if !self.0.contains(&warning) {
            note(format_args!("warning: {warning}"));
            self.0.push(warning);
        }
    }

    pub fn into_notes(self) -> impl Iterator<Item = String> {
        self.0
            .into_iter()
            .map(|warning| format!("Warning: {warning}"))
    }

    /// Says `what` is the matter with these names, if there are any.
    pub fn name(&mut self, what: &str, names: &[String]) {
        let shown = names[..names.len().min(MOST_NAMED)].join(", ");
        match names.len() {
            0 => {}
            1..=MOST_NAMED => self.say(format!("{what}: {shown}")),
            count => self.say(format!("{what}: {shown} and {} more", count - MOST_NAMED)),
        }
    }

    pub fn about(&mut self, system: &str, notes: &Notes, outcomes: &Outcomes, options: &Options) {
        self.name(
            &format!("recordings of {system} that the reference lacks are not scored"),
            &notes.unknown_files,
        );
        self.name(
            "most means leave out the classes that have no reference event",
            &notes.classes_without_references,
        );
        let metrics = outcomes.by_metric.iter().map(|&(metric, _)| metric);
        let merging: Vec<_> = metrics
            .filter(|it| it.merges_references(options))
            .map(|it| it.name())
            .collect();
        for (count, what) in [
            (
                notes.merged_references,
                "merged into another of their class that they overlap or touch",
            ),
            (notes.instant_references, "left out for having no length"),
        ] {
            if count > 0 && !merging.is_empty() {
                self.say(format!(
                    "references {what}, for {}: {count}",
                    merging.join(", ")
                ));
            }
        }
    }

    pub fn about_scores(
        &mut self,
        system: &str,
        notes: &Notes,
        outcomes: &Outcomes,
        options: &Options,
    ) {
        self.about(system, notes, outcomes, options);
        if outcomes.clamped > 0 {
            self.say(format!(
                "scores of {system} clamped to the range from 0 to 1 for the soft metrics: {}",
                outcomes.clamped
            ));
        }
    }
}
