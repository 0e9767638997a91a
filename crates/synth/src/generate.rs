//! Sets of synthesised clips, which need no recordings.

use std::ops::RangeInclusive;
use std::path::Path;

use rand::RngExt;
use sedge_labels::StrongTable;

use crate::error::{Error, check};
use crate::mixer::Spacing;
use crate::scene::{Scenes, Source};
use crate::sounds::{self, CLASSES};
use crate::{Random, set};

const MAX_EVENTS: usize = 4;
const EVENT_SECONDS: RangeInclusive<f64> = 0.4..=2.0;
/// Closer events of one class would be joined by a detector's median filter.
const GAP_SECONDS: f64 = 0.6;

/// The size and seed of a generated set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Clips, from 1 to 1,000,000.
    pub count: u32,
    /// The length of a clip, from 2 to 600.
    pub seconds: f64,
    /// From 8,000 to 192,000 Hz.
    pub sample_rate: u32,
    /// Part of every clip's name, so that sets with different seeds can be used together.
    pub seed: u64,
}

/// Writes `audio/*.wav`, `strong.tsv` and `durations.tsv` in `folder`, and returns the labels.
///
/// Each clip holds up to four events over noise. The classes are `bell`, `chirps`, `hiss`, `hum`
/// and `whistle`. The same settings give the same files, and the tables are written last.
pub fn generate(folder: &Path, settings: &Settings) -> Result<StrongTable, Error> {
    let &Settings {
        count,
        seconds,
        sample_rate,
        seed,
    } = settings;
    set::check_count(count)?;
    check(
        "the clip length in seconds",
        seconds,
        *EVENT_SECONDS.end()..=600.0,
    )?;
    check("the sample rate", sample_rate, 8e3..=192e3)?;
    let scenes = Scenes {
        length: (seconds * f64::from(sample_rate)).round() as usize,
        sample_rate,
        level: 6.0..=20.0,
        spacing: Spacing {
            gap: GAP_SECONDS,
            overlap: None,
        },
        draws: 1,
    };
    let source = Synthesiser {
        sample_rate: sample_rate.into(),
    };
    Ok(set::write(folder, count, seed, &scenes, &source, || ())?.0)
}

struct Synthesiser {
    sample_rate: f64,
}

impl Source for Synthesiser {
    fn background(&self, length: usize, random: &mut Random) -> Result<Vec<f32>, Error> {
        Ok(sounds::background(length, self.sample_rate, random))
    }

    fn event_count(&self, random: &mut Random) -> usize {
        // The larger of two draws makes empty clips rare.
        random
            .random_range(0..=MAX_EVENTS)
            .max(random.random_range(0..=MAX_EVENTS))
    }

    fn event(&self, _: usize, random: &mut Random) -> Result<(&str, Vec<f32>), Error> {
        let (class, make) = CLASSES[random.random_range(0..CLASSES.len())];
        let length = (random.random_range(EVENT_SECONDS) * self.sample_rate).ceil() as usize;
        Ok((class, make(length, self.sample_rate, random)))
    }
}
