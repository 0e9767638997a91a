//! Generated soundscapes with known sound events.
//!
//! [`generate`] writes a labelled set of synthesised clips. [`Mixer`] places any sounds, made or
//! recorded, over a background.

mod mixer;
mod sounds;

use std::io::{self, Cursor, Write};
use std::ops::RangeInclusive;
use std::path::Path;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use sedge_labels::{AtomicFile, Event, StrongTable};

pub use mixer::Mixer;
use sounds::CLASSES;

const MAX_EVENTS: usize = 4;
const EVENT_SECONDS: RangeInclusive<f64> = 0.4..=2.0;
/// Relative to full scale.
const BACKGROUND_DECIBELS: RangeInclusive<f32> = -50.0..=-38.0;
/// Relative to the background.
const EVENT_DECIBELS: RangeInclusive<f32> = 6.0..=20.0;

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

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{what} is {value}, but must be from {} to {}", limits.start(), limits.end())]
    Limit {
        what: &'static str,
        value: f64,
        limits: RangeInclusive<f64>,
    },
    /// The message names the file.
    #[error(transparent)]
    Write(#[from] io::Error),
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
    for (what, value, limits) in [
        ("the number of clips", f64::from(count), 1.0..=1e6),
        (
            "the clip length in seconds",
            seconds,
            *EVENT_SECONDS.end()..=600.0,
        ),
        ("the sample rate", f64::from(sample_rate), 8e3..=192e3),
    ] {
        if !limits.contains(&value) {
            return Err(Error::Limit {
                what,
                value,
                limits,
            });
        }
    }
    let audio = folder.join("audio");
    std::fs::create_dir_all(&audio).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot create {}: {error}", audio.display()),
        )
    })?;

    let length = (seconds * f64::from(sample_rate)).round() as usize;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let clip_seeds: Vec<u64> = (0..count).map(|_| random.random()).collect();
    let write_clip = |(index, clip_seed)| {
        let name = format!("scene_{seed}_{index:04}.wav");
        let (samples, events) = scene(length, sample_rate, clip_seed);
        write_wav(&audio.join(&name), &samples, sample_rate).map(|()| (name, events))
    };
    let clips: Vec<_> = clip_seeds
        .into_par_iter()
        .enumerate()
        .map(write_clip)
        .collect::<io::Result<_>>()?;

    let mut strong = StrongTable::new();
    for (name, events) in clips {
        strong.insert(&name, events);
    }
    let durations = strong.map(|_| length as f64 / f64::from(sample_rate));
    AtomicFile::write_with(folder.join("durations.tsv"), |file| durations.write(file))?;
    AtomicFile::write_with(folder.join("strong.tsv"), |file| strong.write(file))?;
    Ok(strong)
}

fn scene(length: usize, sample_rate: u32, seed: u64) -> (Vec<f32>, Vec<Event>) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
    let background = sounds::background(length, sample_rate.into(), random);
    let mut mixer = Mixer::new(
        background,
        sample_rate,
        random.random_range(BACKGROUND_DECIBELS),
    );
    // The larger of two draws makes empty clips rare.
    let events = random
        .random_range(0..=MAX_EVENTS)
        .max(random.random_range(0..=MAX_EVENTS));
    for _ in 0..events {
        let (class, make) = CLASSES[random.random_range(0..CLASSES.len())];
        let length = (random.random_range(EVENT_SECONDS) * f64::from(sample_rate)).ceil() as usize;
        let sound = make(length, sample_rate.into(), random);
        mixer.place(class, &sound, random.random_range(EVENT_DECIBELS), random);
    }
    mixer.finish()
}

/// Writes mono samples as a 16-bit WAV file, atomically.
pub fn write_wav(path: &Path, samples: &[f32], sample_rate: u32) -> io::Result<()> {
    let sample_format = hound::SampleFormat::Int;
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 16,
        sample_format,
    };
    let mut bytes = Cursor::new(Vec::new());
    let encode = |mut wav: hound::WavWriter<_>| {
        let mut writer = wav.get_i16_writer(samples.len() as u32);
        for sample in samples {
            writer.write_sample((sample * f32::from(i16::MAX)).round() as i16);
        }
        writer.flush()?;
        wav.finalize()
    };
    hound::WavWriter::new(&mut bytes, spec)
        .and_then(encode)
        .map_err(io::Error::other)?;
    AtomicFile::write_with(path, |file| file.write_all(bytes.get_ref()))
}
