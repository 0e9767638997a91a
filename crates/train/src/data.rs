//! The training data in memory: each recording's features, cut into clips, with their targets.

use std::{
    collections::BTreeSet,
    hash::Hasher,
    sync::atomic::{AtomicBool, Ordering},
};

use rayon::prelude::*;
use sedge_feature::{Channel, FrontEnd};
use sedge_model::Standardiser;
use sedge_recipes::Recipe;
use twox_hash::XxHash3_64;

use crate::{
    ClassSummary, DataSummary, Error, Example, Job, Progress, balance,
    cutter::{Cutter, Recording},
    objective::is_feasible,
    sampler::{self, Purpose},
    sources::Source,
    store::Store,
    summary::some_of,
};

pub struct Data {
    pub front_end: FrontEnd,
    pub classes: Vec<String>,
    pub training: Vec<Example>,
    pub validation: Vec<Example>,
    /// Tells one data set from another, wherever it is stored.
    pub fingerprint: u64,
    pub summary: DataSummary,
}

impl Data {
    /// `base_classes` are those of the model that the run starts from.
    pub fn load(
        job: &Job,
        sources: &[Source],
        base_classes: Vec<&String>,
        store: &Store,
        stop: &AtomicBool,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        let labelled: BTreeSet<_> = sources.iter().flat_map(Source::classes).collect();
        if labelled.is_empty() {
            return Err(Error::no_class());
        }
        let classes: BTreeSet<_> = labelled.iter().copied().chain(base_classes).collect();
        let classes: Vec<_> = classes.into_iter().cloned().collect();
        let unlabelled_classes: Vec<_> = (0..classes.len())
            .filter(|&it| !labelled.contains(&classes[it]))
            .collect();
        warn_of_missing_labels(
            sources,
            unlabelled_classes.iter().map(|&it| &classes[it]),
            report,
        );
        let front_end =
            FrontEnd::new(&job.recipe.features).map_err(|cause| Error::Job(cause.to_string()))?;
        let cutter = Cutter {
            recipe: &job.recipe,
            classes: &classes,
            unlabelled_classes: &unlabelled_classes,
        };
        report(Progress::Reading {
            recordings: sources.len(),
        });
        let read = |source| {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::InterruptedEarly);
            }
            let excerpts = cutter.excerpts(source);
            let (mel, audio) =
                store.features(&front_end, &source.path, job.channel, excerpts.as_deref())?;
            let seconds = audio.seconds;
            let late = source
                .known_events()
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
            let recording = Recording {
                source,
                mel,
                seconds,
            };
            Ok((cutter.cut(&recording)?, recording))
        };
        let (clips, recordings): (Vec<_>, Vec<_>) =
            sources.par_iter().map(read).collect::<Result<_, _>>()?;

        let held_out = match job.hold_out {
            Some(_) => sources.iter().map(|source| source.is_held_out).collect(),
            None => {
                let training = &job.recipe.training;
                sampler::hold_out(
                    sources,
                    training.validation_share,
                    training.tune_decoding,
                    job.seed,
                )
            }
        };
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        let (mut long, mut empty) = (Vec::new(), Vec::new());
        for ((mut clips, recording), held_out) in clips.into_iter().zip(&recordings).zip(held_out) {
            clips.retain(|example| example.stream().is_some());
            if !held_out && balance::is_balanced(&cutter, recording) {
                long.push(recording);
                let places = (training.len()..).zip(&clips);
                empty.extend(
                    places
                        .filter(|(_, clip)| clip.events.as_ref().is_some_and(Vec::is_empty))
                        .map(|(place, _)| place),
                );
            }
            if held_out {
                &mut validation
            } else {
                &mut training
            }
            .extend(clips);
        }
        if training.iter().all(|example| example.is_unlabelled) {
            return Err(Error::Job(
                "no labelled clip is left to train on: all are held out, or the recipe gives their labels a weight of 0".into(),
            ));
        }
        let fingerprint = fingerprint(&classes, job.channel, &training, &validation);
        balance::draw_rare_classes(
            &cutter,
            &long,
            &mut training,
            &mut Purpose::Windows.generator(job.seed),
        );
        balance::set_background_apart(&mut training, &empty);
        let summary = DataSummary {
            classes: classes
                .par_iter()
                .map(|class| ClassSummary::of(class, sources))
                .collect(),
            recordings: sources.len(),
            seconds: recordings.iter().map(|recording| recording.seconds).sum(),
            training_clips: training.len(),
            unlabelled_clips: training
                .iter()
                .filter(|example| example.is_unlabelled)
                .count(),
            validation_clips: validation.len(),
        };
        let data = Self {
            front_end,
            classes,
            training,
            validation,
            fingerprint,
            summary,
        };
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
        let brief =
            events.filter(|event| grid.span(event.onset, event.offset, rounding).is_empty());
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

fn warn_of_missing_labels<'a>(
    sources: &[Source],
    unlabelled_classes: impl ExactSizeIterator<Item = &'a String>,
    report: &dyn Fn(Progress),
) {
    if unlabelled_classes.len() > 0 {
        report(Progress::Warning(format!(
            "no table names {}; the model keeps these classes, but may get worse at them without their labels",
            some_of(unlabelled_classes)
        )));
    }
    if sources
        .iter()
        .all(|source| source.is_unlabelled || source.is_only_reviewed())
    {
        report(Progress::Warning(
            "review decisions alone do not show what plain background is; add the labels that the reviewed model learnt from".into(),
        ));
    }
}

/// It leaves the features out, whose last bits vary with the CPU.
fn fingerprint(
    classes: &[String],
    channel: Channel,
    training: &[Example],
    validation: &[Example],
) -> u64 {
    let mut hasher = XxHash3_64::new();
    hasher.write(classes.join("\n").as_bytes());
    if let Channel::Only(number) = channel {
        hasher.write(&number.get().to_le_bytes());
    }
    hasher.write(&(validation.len() as u64).to_le_bytes());
    for example in training.iter().chain(validation) {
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
