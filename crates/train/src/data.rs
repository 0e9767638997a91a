//! The training data in memory: each recording's features, cut into clips, with their targets.

use std::{
    collections::BTreeSet,
    hash::Hasher,
    sync::atomic::{AtomicBool, Ordering},
};

use rayon::prelude::*;
use sedge_feature::FrontEnd;
use sedge_labels::{Event, FrameMatrix, Rounding, tokens_of};
use sedge_model::Standardiser;
use sedge_recipes::{Derived, Recipe};
use twox_hash::XxHash3_64;

use crate::{
    Error, Features, Job, Progress, sampler,
    sources::{self, Source},
    store::Store,
};

/// A clip with no times in its labels cannot be cut, and one long clip lengthens its whole batch.
const MOST_WINDOWS_UNCUT: usize = 12;

const KNOWN_CLASS: &str = "the classes come from these labels";

/// One clip and its targets. It lacks those that its labels do not give or the recipe leaves out.
#[derive(Clone, Debug, Default)]
pub struct Example {
    pub features: Features,
    /// The output frames that the audio reaches into.
    pub frames: usize,
    pub seconds: f64,
    /// Timed from the start of the clip.
    pub events: Option<Vec<Event>>,
    /// `[frames, classes]`
    pub activity: Option<Vec<f32>>,
    /// 1 or 0 for each class.
    pub tags: Option<Vec<f32>>,
    pub tokens: Option<Vec<u32>>,
}

/// What a run trains on.
#[derive(Clone, Debug)]
pub struct DataSummary {
    pub classes: Vec<String>,
    pub training_clips: usize,
    pub validation_clips: usize,
    pub seconds: f64,
}

pub struct Data {
    pub front_end: FrontEnd,
    pub classes: Vec<String>,
    pub training: Vec<Example>,
    pub validation: Vec<Example>,
}

impl Data {
    pub fn load(
        job: &Job,
        store: &Store,
        stop: &AtomicBool,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        let (sources, unlabelled) = sources::read(job)?;
        if unlabelled > 0 {
            report(Progress::Warning(format!(
                "{unlabelled} audio files are in no label table, and are not used"
            )));
        }
        let classes: BTreeSet<_> = sources.iter().flat_map(Source::classes).cloned().collect();
        if classes.is_empty() {
            return Err(Error::Job("the label tables name no class".into()));
        }
        let reader = Reader {
            recipe: &job.recipe,
            store,
            front_end: FrontEnd::new(&job.recipe.features)
                .map_err(|cause| Error::Job(cause.to_string()))?,
            classes: classes.into_iter().collect(),
            report,
        };
        report(Progress::Reading {
            recordings: sources.len(),
        });
        let read = |source| {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::InterruptedEarly);
            }
            let examples = reader.read(source);
            report(Progress::Read);
            examples
        };
        let recordings: Vec<_> = sources.par_iter().map(read).collect::<Result<_, _>>()?;

        let held_out = sampler::hold_out(&sources, job.recipe.training.validation_share, job.seed);
        let mut data = Self {
            front_end: reader.front_end,
            classes: reader.classes,
            training: Vec::new(),
            validation: Vec::new(),
        };
        for (examples, held_out) in recordings.into_iter().zip(held_out) {
            let part = if held_out {
                &mut data.validation
            } else {
                &mut data.training
            };
            part.extend(
                examples
                    .into_iter()
                    .filter(|example| example.stream().is_some()),
            );
        }
        if data.training.is_empty() {
            return Err(Error::Job(
                "the recipe gives each kind of label in these tables a weight of 0".into(),
            ));
        }
        data.warn_of_unusable_labels(&job.recipe, report);
        Ok(data)
    }

    fn examples(&self) -> impl Iterator<Item = &Example> {
        self.training.iter().chain(&self.validation)
    }

    fn warn_of_unusable_labels(&self, recipe: &Recipe, report: &dyn Fn(Progress)) {
        let grid = recipe.network.output_grid(&recipe.features);
        let rounding = recipe.loss.offset_rounding.into();
        let events = self
            .examples()
            .flat_map(|example| example.events.iter().flatten());
        let brief = events.filter(|event| {
            grid.frame(event.onset, Rounding::Floor) >= grid.frame(event.offset, rounding)
        });
        if let count @ 1.. = brief.count() {
            let frame = grid.seconds(1) * 1e3;
            report(Progress::Warning(format!(
                "{count} events are too short to mark an output frame of {frame:.0} ms; loss.offset_rounding=ceil would keep them"
            )));
        }
        let concurrency = recipe.loss.concurrency;
        let sequences = self.examples().filter_map(Example::sequence);
        if let count @ 1.. = sequences
            .filter(|sequence| !sequence.is_feasible(concurrency))
            .count()
        {
            report(Progress::Warning(format!(
                "{count} sequences have more boundaries than their clips have room for, and are left out of CTL; raise loss.concurrency"
            )));
        }
    }

    pub fn summary(&self) -> DataSummary {
        DataSummary {
            classes: self.classes.clone(),
            training_clips: self.training.len(),
            validation_clips: self.validation.len(),
            seconds: self.examples().map(|example| example.seconds).sum(),
        }
    }

    /// Tells one data set from another, wherever it is stored. It leaves the features out, whose
    /// last bits vary with the CPU.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = XxHash3_64::new();
        hasher.write(self.classes.join("\n").as_bytes());
        for example in self.examples() {
            hasher.write(&example.seconds.to_le_bytes());
            let targets = example
                .activity
                .iter()
                .chain(&example.tags)
                .flatten()
                .map(|value| value.to_bits());
            for word in targets.chain(example.tokens.iter().flatten().copied()) {
                hasher.write(&word.to_le_bytes());
            }
        }
        hasher.finish()
    }

    /// The statistics of the training clips, each padded to at least `window_frames`.
    pub fn standardiser(
        &self,
        bands: usize,
        window_frames: usize,
        padding: f64,
    ) -> Result<Standardiser, Error> {
        let (mut count, mut sums, mut squares) = (0.0, vec![0.0; bands], vec![0.0; bands]);
        let padding = vec![padding as f32; bands];
        for example in &self.training {
            let missing = window_frames.saturating_sub(example.features.len() / bands);
            let features = example.features.compressed(&self.front_end)?;
            for frame in features
                .chunks_exact(bands)
                .chain(std::iter::repeat_n(&padding[..], missing))
            {
                count += 1.0;
                for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(frame) {
                    *sum += f64::from(value);
                    *square += f64::from(value).powi(2);
                }
            }
        }
        let deviation = |(sum, square): (&f64, f64)| {
            let variance = square / count - (sum / count).powi(2);
            // A constant band has only rounding noise, which must not be magnified.
            if variance > 1e-9 * square / count {
                variance.sqrt() as f32
            } else {
                1.0
            }
        };
        Ok(Standardiser {
            mean: sums.iter().map(|sum| (sum / count) as f32).collect(),
            deviation: sums.iter().zip(squares).map(deviation).collect(),
        })
    }
}

struct Reader<'a> {
    recipe: &'a Recipe,
    store: &'a Store,
    front_end: FrontEnd,
    classes: Vec<String>,
    report: &'a (dyn Fn(Progress) + Sync),
}

impl Reader<'_> {
    fn read(&self, source: &Source) -> Result<Vec<Example>, Error> {
        let (mel, audio) = self.store.features(&self.front_end, &source.path)?;
        let seconds = audio.seconds;
        let late = source
            .events
            .iter()
            .flatten()
            .filter(|event| event.onset >= seconds)
            .count();
        let late = (late > 0).then(|| {
            format!("{late} events start after its end at {seconds:.3} s, and are not used")
        });
        for warning in audio.warnings.iter().chain(&late) {
            (self.report)(Progress::Warning(format!(
                "{}: {warning}",
                source.path.display()
            )));
        }

        let Recipe {
            network, features, ..
        } = self.recipe;
        let grid = network.output_grid(features);
        let frame_len = network.time_pool() * features.bands;
        let frames = grid
            .frame(seconds, Rounding::Ceil)
            .clamp(1, mel.len().div_ceil(frame_len));
        let window = network.window_frames / network.time_pool();
        let longest_uncut = MOST_WINDOWS_UNCUT * window;
        let len = if source.events.is_some() {
            frames.min(window)
        } else {
            frames
        };
        if len > longest_uncut {
            let most = grid.seconds(longest_uncut);
            let cause = format!(
                "it lasts {seconds:.0} s, but a clip without strong labels can last {most:.0} s at most; cut it up"
            );
            return Err(Error::file(&source.path, cause));
        }

        // The last clip of a long recording overlaps the one before it, and so needs no padding.
        let starts = (0..frames)
            .step_by(len)
            .map(|start| start.min(frames - len));
        let clip = |start: usize| {
            let features = mel.part(start * frame_len, len * frame_len);
            let (onset, offset) = (grid.seconds(start), grid.seconds(start + len).min(seconds));
            let mut example = Example {
                features,
                frames: len,
                seconds: offset - onset,
                ..Example::default()
            };
            example.events = source
                .events
                .as_deref()
                .map(|events| events_between(events, onset, offset));
            self.add_targets(&mut example, source, len == frames);
            example
        };
        Ok(starts.map(clip).collect())
    }

    /// A table's tags and sequence hold only for a whole recording. A part gets its own from its
    /// events.
    fn add_targets(&self, example: &mut Example, source: &Source, is_whole: bool) {
        let Recipe {
            network,
            features,
            loss,
            ..
        } = self.recipe;
        let matrix = example.events.as_ref().map(|events| {
            let (grid, rounding) = (network.output_grid(features), loss.offset_rounding.into());
            FrameMatrix::from_events(events, &self.classes, example.frames, grid, rounding)
                .expect(KNOWN_CLASS)
        });
        let derived = |kind: Derived, given: bool| {
            matrix
                .as_ref()
                .filter(|_| given || loss.derive.contains(&kind))
        };
        if loss.weak > 0.0 {
            example.tags = match &source.tags {
                Some(tags) if is_whole => Some(
                    self.classes
                        .iter()
                        .map(|class| f32::from(tags.contains(class)))
                        .collect(),
                ),
                given => derived(Derived::Weak, given.is_some()).map(FrameMatrix::tags),
            };
        }
        if loss.sequential > 0.0 {
            example.tokens = match &source.sequence {
                Some(sequence) if is_whole => {
                    Some(tokens_of(sequence, &self.classes).expect(KNOWN_CLASS))
                }
                given => derived(Derived::Sequential, given.is_some()).map(FrameMatrix::tokens),
            };
        }
        if loss.strong > 0.0 {
            example.activity = matrix.map(|matrix| matrix.values);
        } else {
            example.events = None;
        }
    }
}

/// The parts of `events` between two times, timed from the first.
fn events_between(events: &[Event], start: f64, end: f64) -> Vec<Event> {
    let inside = events
        .iter()
        .filter(|event| event.onset < end && (event.offset > start || event.onset == start));
    inside
        .map(|event| {
            Event::new(
                event.onset.max(start) - start,
                event.offset.min(end) - start,
                &event.class,
            )
        })
        .collect()
}

impl Example {
    /// The share of a batch that this clip competes for, by its most informative target.
    pub(crate) fn stream(&self) -> Option<usize> {
        [
            self.activity.is_some(),
            self.tokens.is_some(),
            self.tags.is_some(),
        ]
        .iter()
        .position(|&has| has)
    }

    pub(crate) fn sequence(&self) -> Option<sedge_loss::Sequence<'_>> {
        self.tokens.as_deref().map(|tokens| sedge_loss::Sequence {
            frames: self.frames,
            tokens,
        })
    }
}
