use std::collections::BTreeMap;

use sedge_labels::{Event, SoftTable, StrongTable};
use serde::Serialize;

/// A longer recording shows the highest score of each group of frames.
const MAX_FRAMES: usize = 2000;
/// The scores of further recordings are left out, so that a browser opens the page quickly.
const MAX_BYTES: usize = 24_000_000;
/// One letter per frame stands for a score from 0 to 1.
const LEVELS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz+-";

/// A class's number, an onset and an offset.
type Bar = (usize, f32, f32);

/// The reference and each system's output over time, for every recording.
#[derive(Debug, Serialize)]
pub struct Timeline {
    classes: Vec<String>,
    systems: Vec<String>,
    levels: String,
    files: Vec<File>,
    #[serde(skip)]
    bytes_per_system: usize,
}

#[derive(Debug, Serialize)]
struct File {
    name: String,
    reference: Vec<Bar>,
    soft: Vec<(Bar, f32)>,
    outputs: Vec<Output>,
}

#[derive(Debug, Default, Serialize)]
struct Output {
    detections: Vec<Bar>,
    edges: Vec<f32>,
    /// By class. One whose scores all round to 0 is absent.
    scores: BTreeMap<usize, String>,
    scores_left_out: bool,
}

impl Timeline {
    /// Shows the sorted `classes`, and has room for the scores of this many `systems`. `soft` holds
    /// the values from which the reference was made, if it was.
    pub fn new(
        reference: &StrongTable,
        soft: Option<&SoftTable>,
        classes: &[String],
        systems: usize,
    ) -> Self {
        let file = |name: &String, events: &[Event]| {
            let labels = soft.and_then(|table| table.get(name)).into_iter().flatten();
            let soft = labels.filter_map(|it| {
                Some((
                    bar(classes, &it.class, it.onset, it.offset)?,
                    it.value as f32,
                ))
            });
            File {
                name: name.clone(),
                reference: bars(classes, events),
                soft: soft.collect(),
                outputs: Vec::new(),
            }
        };
        Self {
            classes: classes.to_vec(),
            systems: Vec::new(),
            levels: LEVELS.iter().copied().map(char::from).collect(),
            files: reference
                .recordings()
                .iter()
                .map(|it| file(&it.filename, &it.labels))
                .collect(),
            bytes_per_system: MAX_BYTES / systems.max(1),
        }
    }

    /// Adds a system. `frames` gives the frame edges and scores of a recording and a class, by
    /// their places in the reference and the classes, if the system has scores.
    pub fn add<'a>(
        &mut self,
        name: &str,
        detections: &StrongTable,
        frames: impl Fn(usize, usize) -> Option<(&'a [f64], &'a [f64])>,
    ) {
        self.systems.push(name.into());
        let mut bytes = 0;
        for (clip, file) in self.files.iter_mut().enumerate() {
            let detections = detections
                .get(&file.name)
                .map_or(Vec::new(), |events| bars(&self.classes, events));
            let mut output = Output {
                detections,
                scores_left_out: bytes > self.bytes_per_system,
                ..Output::default()
            };
            if !output.scores_left_out {
                for class in 0..self.classes.len() {
                    if let Some((edges, scores)) = frames(clip, class) {
                        output.add_scores(class, edges, scores);
                    }
                }
            }
            bytes +=
                7 * output.edges.len() + output.scores.values().map(String::len).sum::<usize>();
            file.outputs.push(output);
        }
    }
}

impl Output {
    fn add_scores(&mut self, class: usize, edges: &[f64], scores: &[f64]) {
        let group = scores.len().div_ceil(MAX_FRAMES).max(1);
        if self.edges.is_empty() {
            let onsets = edges[..scores.len()].iter().step_by(group);
            self.edges = onsets
                .chain(edges.last())
                .map(|&edge| milliseconds(edge))
                .collect();
        }
        let letter = |frames: &[f64]| {
            let highest = frames.iter().copied().fold(0.0, f64::max).min(1.0);
            char::from(LEVELS[(highest * (LEVELS.len() - 1) as f64).round() as usize])
        };
        let letters: String = scores.chunks(group).map(letter).collect();
        if letters.bytes().any(|letter| letter != LEVELS[0]) {
            self.scores.insert(class, letters);
        }
    }
}

fn bars(classes: &[String], events: &[Event]) -> Vec<Bar> {
    events
        .iter()
        .filter_map(|event| bar(classes, &event.class, event.onset, event.offset))
        .collect()
}

fn bar(classes: &[String], class: &String, onset: f64, offset: f64) -> Option<Bar> {
    Some((
        classes.binary_search(class).ok()?,
        milliseconds(onset),
        milliseconds(offset),
    ))
}

fn milliseconds(seconds: f64) -> f32 {
    ((seconds * 1e3).round() / 1e3) as f32
}
