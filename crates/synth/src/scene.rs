//! One clip: a background, and events drawn and placed at random.

use std::ops::RangeInclusive;

use rand::{RngExt, SeedableRng};
use sedge_labels::Event;

use crate::mixer::{Mixer, Spacing};
use crate::{Error, Random};

/// Relative to full scale.
const BACKGROUND_DECIBELS: RangeInclusive<f32> = -50.0..=-38.0;

/// Where sounds come from. They may be at any level.
pub(crate) trait Source: Sync {
    fn background(&self, length: usize, random: &mut Random) -> Result<Vec<f32>, Error>;

    fn event_count(&self, random: &mut Random) -> usize;

    /// A class, and a sound of at most `longest` samples.
    fn event(&self, longest: usize, random: &mut Random) -> Result<(&str, Vec<f32>), Error>;
}

/// What the clips of a set have in common.
pub(crate) struct Scenes {
    pub length: usize,
    pub sample_rate: u32,
    /// Decibels above the background.
    pub level: RangeInclusive<f32>,
    pub spacing: Spacing,
    /// How many sounds are tried for one event before it is left out.
    pub draws: usize,
}

pub(crate) struct Scene {
    pub samples: Vec<f32>,
    pub events: Vec<Event>,
    /// Events that found no room.
    pub left_out: usize,
}

impl Scenes {
    pub fn make(&self, source: &impl Source, seed: u64) -> Result<Scene, Error> {
        let random = &mut Random::seed_from_u64(seed);
        let background = source.background(self.length, random)?;
        let decibels = random.random_range(BACKGROUND_DECIBELS);
        let mut mixer = Mixer::new(background, self.sample_rate, decibels, self.spacing);
        let wanted = source.event_count(random);
        for _ in 0..wanted {
            for _ in 0..self.draws {
                let (class, sound) = source.event(self.length, random)?;
                let level = random.random_range(self.level.clone());
                if mixer.place(class, &sound, level, random) {
                    break;
                }
            }
        }
        let (samples, events) = mixer.finish();
        Ok(Scene {
            left_out: wanted - events.len(),
            samples,
            events,
        })
    }
}
