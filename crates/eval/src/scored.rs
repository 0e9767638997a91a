use sedge_labels::{Event, FrameScores, ScoreSet, SoftTable, StrongTable};

use crate::corpus::{Compat, Corpus, Notes, Setup};
use crate::error::{Error, Result};
use crate::segments::Segments;

/// The most segments times classes, unless there are even more scores. It keeps a wrong duration
/// from taking all the memory.
const MAX_CELLS: usize = 50_000_000;

/// A system's frame scores, lined up with the reference.
///
/// Every recording and class of the reference must have scores. Metrics over all thresholds
/// merge the references of a class that overlap or touch.
pub struct Scored<'a> {
    pub(crate) corpus: Corpus,
    pub(crate) soft: Option<&'a SoftTable>,
    /// Each clip's length in seconds.
    pub(crate) durations: Vec<f64>,
    frames: Vec<&'a FrameScores>,
    /// Each class's place in the score files.
    columns: Vec<usize>,
}

impl<'a> Scored<'a> {
    pub fn new(reference: &StrongTable, scores: &'a ScoreSet, setup: &Setup) -> Result<Self> {
        Self::align(reference, None, &scores.classes, scores, setup)
    }

    /// Against soft labels. The metrics that need events take the values above 0.5.
    pub fn with_soft_reference(
        reference: &'a SoftTable,
        scores: &'a ScoreSet,
        setup: &Setup,
    ) -> Result<Self> {
        let classes = [reference.classes(), scores.classes.clone()].concat();
        Self::align(
            &reference.to_strong(),
            Some(reference),
            &classes,
            scores,
            setup,
        )
    }

    fn align(
        reference: &StrongTable,
        soft: Option<&'a SoftTable>,
        other_classes: &[String],
        scores: &'a ScoreSet,
        setup: &Setup,
    ) -> Result<Self> {
        let mut corpus = Corpus::new(reference, other_classes, setup);
        let mut frames = vec![None; corpus.clips.len()];
        for (clip, scores) in corpus.align(reference, &scores.recordings) {
            frames[clip] = Some(scores);
        }
        if let Some(clip) = frames.iter().position(Option::is_none) {
            let count = frames.iter().filter(|scores| scores.is_none()).count();
            return Err(Error::NoScores {
                count,
                first: corpus.clips[clip].name.clone(),
            });
        }
        let frames: Vec<_> = frames.into_iter().flatten().collect();
        corpus.check_durations()?;

        let column = |class: &String| scores.classes.iter().position(|name| name == class);
        let lacking: Vec<_> = corpus
            .classes
            .iter()
            .filter(|class| column(class).is_none())
            .cloned()
            .collect();
        if !lacking.is_empty() {
            return Err(Error::NoColumn(lacking));
        }
        let columns = corpus.classes.iter().filter_map(column).collect();

        let latest_time = |clip: usize| {
            let events = reference.recordings()[clip]
                .labels
                .iter()
                .map(|event| event.offset);
            let labels = soft
                .iter()
                .flat_map(|table| &table.recordings()[clip].labels);
            events
                .chain(labels.map(|label| label.offset))
                .fold(frames[clip].end(), f64::max)
        };
        let durations = corpus
            .clips
            .iter()
            .enumerate()
            .map(|(index, clip)| clip.duration.unwrap_or_else(|| latest_time(index)));
        Ok(Self {
            durations: durations.collect(),
            corpus,
            soft,
            frames,
            columns,
        })
    }

    pub fn notes(&self) -> &Notes {
        &self.corpus.notes
    }

    /// The scored classes, sorted.
    pub fn classes(&self) -> &[String] {
        &self.corpus.classes
    }

    /// The frame edges and a class's scores in a recording, by their places in the reference and
    /// in [`classes`](Self::classes).
    pub fn frames(&self, clip: usize, class: usize) -> (&'a [f64], &'a [f64]) {
        (
            self.edges(clip),
            self.frames[clip].class(self.columns[class]),
        )
    }

    /// The runs of frames whose score is above their class's threshold, as events. `thresholds`
    /// follows [`classes`](Self::classes).
    pub fn detections(&self, thresholds: &[f64]) -> StrongTable {
        let events_of = |clip: usize| {
            let mut events = Vec::new();
            for (class, (name, &threshold)) in self.classes().iter().zip(thresholds).enumerate() {
                let (edges, scores) = self.frames(clip, class);
                let mut start = 0;
                for run in scores.chunk_by(|&a, &b| (a > threshold) == (b > threshold)) {
                    if run[0] > threshold {
                        events.push(Event::new(edges[start], edges[start + run.len()], name));
                    }
                    start += run.len();
                }
            }
            events
        };
        self.corpus
            .clips
            .iter()
            .enumerate()
            .map(|(index, clip)| (&clip.name, events_of(index)))
            .collect()
    }

    pub(crate) fn edges(&self, clip: usize) -> &'a [f64] {
        self.frames[clip].edges()
    }

    pub(crate) fn segments(&self, length: f64) -> Result<Segments> {
        let grid = Segments::new(length, Compat::Off)?;
        let frames = self.frames.iter().map(|scores| scores.edges().len()).sum();
        let limit = (MAX_CELLS / self.classes().len().max(1)).max(frames) as f64;
        let segments: f64 = self
            .durations
            .iter()
            .map(|&duration| grid.count(duration) as f64)
            .sum();
        match self
            .durations
            .iter()
            .zip(&self.corpus.clips)
            .max_by(|a, b| a.0.total_cmp(b.0))
        {
            Some((&seconds, clip)) if segments > limit => Err(Error::TooManySegments {
                segments,
                limit,
                longest: clip.name.clone(),
                seconds,
            }),
            _ => Ok(grid),
        }
    }
}
