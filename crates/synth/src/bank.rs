//! Recordings, decoded once, from which scenes draw their sounds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::inputs::Inputs;
use crate::mixer::centre;
use crate::scene::{Scenes, Source};
use crate::spool::{Spool, Stretch};
use crate::{Error, Mix, Progress, Random, backgrounds, events};

/// What is usable of one file.
pub(crate) struct Loaded {
    pub stretches: Vec<Stretch>,
    pub warnings: Vec<String>,
}

/// No list in it is empty.
pub(crate) struct Bank {
    spool: Spool,
    /// The recordings of each class.
    classes: Vec<(String, Vec<Vec<Stretch>>)>,
    backgrounds: Vec<Vec<Stretch>>,
    per_clip: RangeInclusive<u32>,
}

impl Bank {
    pub fn load(
        mut inputs: Inputs,
        settings: &Mix,
        scenes: &Scenes,
        spool: Spool,
        report: &(impl Fn(Progress) + Sync),
    ) -> Result<Self, Error> {
        // The inverted seed keeps these draws apart from the clips'.
        let random = &mut Random::seed_from_u64(!settings.seed);
        let count = settings.count as usize;
        // A few clips need not wait for a whole season of recordings.
        inputs.backgrounds.shuffle(random);
        inputs.backgrounds.truncate(count);
        report(Progress::Reading(
            inputs.events.len() + inputs.backgrounds.len(),
        ));

        let seeds: Vec<u64> = inputs.backgrounds.iter().map(|_| random.random()).collect();
        let load_background = |(path, seed)| {
            let (quota, random) = (
                count.div_ceil(inputs.backgrounds.len()),
                &mut Random::seed_from_u64(seed),
            );
            usable(path, report, |path| {
                backgrounds::load(path, scenes, quota, &spool, random)
            })
        };
        let load_event = |path: &Path| {
            usable(path, report, |path| {
                events::load(path, scenes, settings.trim, &spool)
            })
        };
        let (backgrounds, events): (Result<Vec<_>, _>, Result<Vec<_>, _>) = rayon::join(
            || {
                inputs
                    .backgrounds
                    .par_iter()
                    .map(|path| path.as_path())
                    .zip(seeds)
                    .map(load_background)
                    .collect()
            },
            || {
                inputs
                    .events
                    .par_iter()
                    .map(|(_, path)| load_event(path))
                    .collect()
            },
        );

        let backgrounds: Vec<_> = backgrounds?.into_iter().flatten().collect();
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        for ((class, _), sounds) in inputs.events.into_iter().zip(events?) {
            if let Some(sounds) = sounds {
                classes.entry(class).or_default().push(sounds);
            }
        }
        for (folder, is_empty) in [
            (&settings.events, classes.is_empty()),
            (&settings.backgrounds, backgrounds.is_empty()),
        ] {
            if is_empty {
                return Err(Error::unusable(folder, "found no usable recording"));
            }
        }
        Ok(Self {
            spool,
            classes: classes.into_iter().collect(),
            backgrounds,
            per_clip: settings.per_clip.clone(),
        })
    }

    /// Every recording has the same chance, however long it is.
    fn draw(
        &self,
        recordings: &[Vec<Stretch>],
        longest: usize,
        random: &mut Random,
    ) -> Result<Vec<f32>, Error> {
        let stretches = pick(recordings, random);
        Ok(self
            .spool
            .excerpt(*pick(stretches, random), longest, random)?)
    }
}

impl Source for Bank {
    fn background(&self, length: usize, random: &mut Random) -> Result<Vec<f32>, Error> {
        let mut samples = self.draw(&self.backgrounds, length, random)?;
        centre(&mut samples);
        if samples.len() < length {
            samples = backgrounds::looped(samples, length, random);
        }
        Ok(samples)
    }

    fn event_count(&self, random: &mut Random) -> usize {
        random.random_range(self.per_clip.clone()) as usize
    }

    fn event(&self, longest: usize, random: &mut Random) -> Result<(&str, Vec<f32>), Error> {
        let (class, recordings) = pick(&self.classes, random);
        Ok((class, self.draw(recordings, longest, random)?))
    }
}

fn pick<'a, T>(items: &'a [T], random: &mut Random) -> &'a T {
    &items[random.random_range(0..items.len())]
}

/// Loads a file, or reports why it is skipped. Only a failure of the spool ends the run.
fn usable(
    path: &Path,
    report: &impl Fn(Progress),
    load: impl FnOnce(&Path) -> Result<Loaded, Error>,
) -> Result<Option<Vec<Stretch>>, Error> {
    let loaded = load(path);
    report(Progress::Advanced);
    let error = match loaded {
        Ok(loaded) if loaded.stretches.is_empty() => Error::unusable(path, "it is silent"),
        Ok(loaded) => {
            for warning in loaded.warnings {
                report(Progress::Warning(format!("{}: {warning}", path.display())));
            }
            return Ok(Some(loaded.stretches));
        }
        Err(error @ Error::Audio(_)) => error,
        Err(error) => return Err(error),
    };
    report(Progress::Skipped(error));
    Ok(None)
}
