//! The training data in memory: each recording's features, cut into clips, with their targets.

use std::{
    collections::BTreeSet,
    hash::Hasher,
    sync::atomic::{AtomicBool, Ordering},
};

use rayon::prelude::*;
use sedge_feature::FrontEnd;
use sedge_labels::Rounding;
use sedge_model::Standardiser;
use sedge_recipes::Recipe;
use twox_hash::XxHash3_64;

use crate::{
    Error, Example, Job, Progress,
    example::Cutter,
    objective::is_feasible,
    sampler,
    sources::{self, Source},
    store::Store,
};

/// What a run trains on.
#[derive(Clone, Debug)]
pub struct DataSummary {
    pub classes: Vec<String>,
    pub training_clips: usize,
    /// Of the training clips.
    pub unlabelled_clips: usize,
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
        let classes: Vec<_> = classes.into_iter().collect();
        let front_end =
            FrontEnd::new(&job.recipe.features).map_err(|cause| Error::Job(cause.to_string()))?;
        let cutter = Cutter {
            recipe: &job.recipe,
            classes: &classes,
        };
        report(Progress::Reading {
            recordings: sources.len(),
        });
        let read = |source: &Source| {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::InterruptedEarly);
            }
            let (mel, audio) = store.features(&front_end, &source.path)?;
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
                report(Progress::Warning(format!(
                    "{}: {warning}",
                    source.path.display()
                )));
            }
            report(Progress::Read);
            cutter.cut(source, &mel, seconds)
        };
        let recordings: Vec<_> = sources.par_iter().map(read).collect::<Result<_, _>>()?;

        let held_out = match job.hold_out {
            Some(_) => sources
                .iter()
                .map(|source| source.held_out.is_some())
                .collect(),
            None => sampler::hold_out(&sources, job.recipe.training.validation_share, job.seed),
        };
        let mut data = Self {
            front_end,
            classes,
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
        if data.training.iter().all(|example| example.is_unlabelled) {
            return Err(Error::Job(
                "no labelled clip is left to train on: all are held out, or the recipe gives their labels a weight of 0".into(),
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

        let sequences = self.examples().filter_map(Example::sequence);
        if let count @ 1.. = sequences
            .filter(|sequence| !is_feasible(sequence, recipe))
            .count()
        {
            report(Progress::Warning(format!(
                "{count} sequences have more boundaries than their clips have room for, and are not used; for CTL, raise loss.concurrency"
            )));
        }
    }

    pub fn summary(&self) -> DataSummary {
        DataSummary {
            classes: self.classes.clone(),
            training_clips: self.training.len(),
            unlabelled_clips: self
                .training
                .iter()
                .filter(|example| example.is_unlabelled)
                .count(),
            validation_clips: self.validation.len(),
            seconds: self.examples().map(|example| example.seconds).sum(),
        }
    }

    /// Tells one data set from another, wherever it is stored. It leaves the features out, whose
    /// last bits vary with the CPU.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = XxHash3_64::new();
        hasher.write(self.classes.join("\n").as_bytes());
        hasher.write(&(self.validation.len() as u64).to_le_bytes());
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
            let mut features = example.features.linear()?;
            self.front_end.compress(&mut features);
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
