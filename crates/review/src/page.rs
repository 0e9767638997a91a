//! The page, with the data that `assets/events.js` unpacks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use sedge_feature::StartTime;
use sedge_labels::{AUDIO_EXTENSIONS, AtomicFile, Event};
use sedge_report::Template;
use serde::Serialize;

use crate::folder::Pack;
use crate::{Outcome, Review};

pub(crate) const TEMPLATE: Template = Template {
    name: "sedge review",
    style: include_str!("../assets/review.css"),
    scripts: &[
        include_str!("../assets/events.js"),
        include_str!("../assets/decisions.js"),
        include_str!("../assets/table.js"),
        include_str!("../assets/filters.js"),
        include_str!("../assets/list.js"),
        include_str!("../assets/clips.js"),
        include_str!("../assets/viewer.js"),
        include_str!("../assets/relabel.js"),
        include_str!("../assets/activity.js"),
        include_str!("../assets/precision.js"),
        include_str!("../assets/controls.js"),
        include_str!("../assets/page.js"),
    ],
    loads_clips: true,
};

#[derive(Serialize)]
struct Data<'a> {
    title: &'a str,
    project: &'a str,
    limit: usize,
    classes: BTreeSet<&'a str>,
    audio_extensions: &'a [&'a str],
    recordings: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    seconds: f64,
    start: Option<&'a StartTime>,
    /// Onset, offset, class number and confidence.
    events: Vec<(f64, f64, usize, Option<f64>)>,
    packs: &'a [Pack],
    failure: Option<&'a str>,
}

pub(crate) fn write(
    path: &Path,
    review: &Review,
    project: &str,
    outcomes: &[Outcome],
) -> io::Result<()> {
    let events = review.recordings.iter().flat_map(|it| &it.events);
    let names = events.map(|event| &event.class).chain(&review.classes);
    let classes: BTreeSet<_> = names.map(String::as_str).collect();
    let numbers: BTreeMap<_, _> = classes.iter().copied().zip(0..).collect();
    let round = |value: f64| (value * 1e6).round() / 1e6;
    let row = |event: &Event| {
        let (class, confidence) = (numbers[&*event.class], event.confidence.map(round));
        (round(event.onset), round(event.offset), class, confidence)
    };
    let entries = review.recordings.iter().zip(outcomes);
    let entries = entries.map(|(recording, outcome)| Entry {
        name: &recording.name,
        seconds: recording.seconds,
        start: recording.start.as_ref(),
        events: recording.events.iter().map(row).collect(),
        packs: &outcome.packs,
        failure: outcome.failure.as_deref(),
    });
    let data = Data {
        title: &review.title,
        project,
        limit: review.limit,
        classes,
        audio_extensions: AUDIO_EXTENSIONS,
        recordings: entries.collect(),
    };
    AtomicFile::write_with(path, |file| TEMPLATE.write(&data, file))
}
