//! What a run understood of its data.

use crate::sources::Source;

const MOST_NAMES_SHOWN: usize = 5;

/// What a run trains on.
#[derive(Clone, Debug)]
pub struct DataSummary {
    pub classes: Vec<ClassSummary>,
    pub recordings: usize,
    /// Of those recordings, whole.
    pub seconds: f64,
    pub training_clips: usize,
    /// Of the training clips.
    pub unlabelled_clips: usize,
    pub validation_clips: usize,
}

/// The labels of one class.
#[derive(Clone, Debug)]
pub struct ClassSummary {
    pub name: String,
    /// With times, the accepted ones among them.
    pub events: usize,
    pub median_seconds: Option<f64>,
    pub rejected: usize,
    /// With any label of this class.
    pub recordings: usize,
}

impl ClassSummary {
    pub(crate) fn of(name: &String, sources: &[Source]) -> Self {
        let lengths = event_lengths(name, sources);
        let decisions = sources.iter().flat_map(|source| &source.decisions);
        Self {
            name: name.clone(),
            events: lengths.len(),
            median_seconds: quantile(&lengths, 0.5),
            rejected: decisions
                .filter(|it| !it.is_accepted && it.event.class == *name)
                .count(),
            recordings: sources
                .iter()
                .filter(|source| source.classes().contains(name))
                .count(),
        }
    }
}

/// In seconds, sorted.
pub fn event_lengths(class: &str, sources: &[Source]) -> Vec<f64> {
    let events = sources
        .iter()
        .flat_map(Source::known_events)
        .filter(|event| event.class == class);
    sorted(events.map(|event| event.offset - event.onset))
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}

pub fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    sorted
        .get((share * sorted.len() as f64) as usize)
        .or(sorted.last())
        .copied()
}

/// The first few names, for a message.
pub fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names
        .by_ref()
        .take(MOST_NAMES_SHOWN)
        .map(|name| name.as_ref().to_owned())
        .collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
