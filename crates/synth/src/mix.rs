//! Sets mixed from recordings.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use sedge_feature::SAMPLE_RATES;
use sedge_labels::StrongTable;

use crate::bank::Bank;
use crate::error::{Error, check};
use crate::inputs::Inputs;
use crate::mixer::Spacing;
use crate::scene::Scenes;
use crate::set;
use crate::spool::Spool;

const MAX_EVENTS: f64 = 200.0;
const MAX_CLIP_SAMPLES: f64 = 30e6;

/// What [`mix`] makes, and from what.
#[derive(Clone, Debug, PartialEq)]
pub struct Mix {
    /// A folder with one subfolder of recordings per class.
    pub events: PathBuf,
    /// A folder of recordings without those classes, or one such file.
    pub backgrounds: PathBuf,
    /// Clips, from 1 to 1,000,000.
    pub count: u32,
    /// The length of a clip, from 0.1 to 3,600, and at most 30 million samples.
    pub seconds: f64,
    /// From 1,000 to 1,000,000 Hz. `None` takes the median rate of the event recordings.
    pub sample_rate: Option<u32>,
    /// An event's decibels above the background, from -40 to 60.
    pub level: RangeInclusive<f32>,
    /// Events in a clip, up to 200.
    pub per_clip: RangeInclusive<u32>,
    /// The most events at once.
    pub overlap: Option<u32>,
    /// The seconds of pause that part two events of a class, in the recordings and in the clips.
    /// `None` takes 3% of the clip, and at most 0.3 s.
    pub gap: Option<f64>,
    /// What is this many decibels below the loudest part of an event recording is silence.
    pub trim: f32,
    /// Part of every clip's name, so that sets with different seeds can be used together.
    pub seed: u64,
    /// Whether an earlier set in the folder is removed, or is an error.
    pub replace: bool,
}

/// What [`mix`] has written.
#[derive(Debug)]
pub struct Mixed {
    pub labels: StrongTable,
    pub sample_rate: u32,
    /// Events that found no room in their clips.
    pub left_out: usize,
}

/// What [`mix`] reports as it works, from any thread.
#[derive(Debug)]
pub enum Progress {
    /// It starts to read this many recordings.
    Reading(usize),
    /// It starts to mix this many clips.
    Mixing(usize),
    /// One more recording or clip is done.
    Advanced,
    Warning(String),
    /// A recording cannot be used. The set is made from the others.
    Skipped(Error),
}

impl Mix {
    pub const SECONDS: f64 = 10.0;
    pub const LEVEL: RangeInclusive<f32> = 6.0..=24.0;
    pub const PER_CLIP: RangeInclusive<u32> = 1..=4;
    pub const TRIM: f32 = 30.0;

    pub fn new(events: impl Into<PathBuf>, backgrounds: impl Into<PathBuf>, count: u32) -> Self {
        Self {
            events: events.into(),
            backgrounds: backgrounds.into(),
            count,
            seconds: Self::SECONDS,
            sample_rate: None,
            level: Self::LEVEL,
            per_clip: Self::PER_CLIP,
            overlap: None,
            gap: None,
            trim: Self::TRIM,
            seed: 0,
            replace: false,
        }
    }

    fn check_limits(&self) -> Result<(), Error> {
        let (lowest, highest) = self.level.clone().into_inner();
        let (fewest, most) = self.per_clip.clone().into_inner();
        set::check_count(self.count)?;
        check("the clip length in seconds", self.seconds, 0.1..=3600.0)?;
        check("the lowest level", lowest, -40.0..=60.0)?;
        check("the highest level", highest, lowest.into()..=60.0)?;
        check("the least number of events", fewest, 0.0..=MAX_EVENTS)?;
        check(
            "the greatest number of events",
            most,
            fewest.into()..=MAX_EVENTS,
        )?;
        check("the overlap", self.overlap.unwrap_or(1), 1.0..=MAX_EVENTS)?;
        check(
            "the gap in seconds",
            self.gap.unwrap_or(0.0),
            0.0..=self.seconds,
        )?;
        check("the trim in decibels", self.trim, 1.0..=200.0)?;
        self.sample_rate
            .map_or(Ok(()), |rate| self.scenes(rate).map(drop))
    }

    fn scenes(&self, sample_rate: u32) -> Result<Scenes, Error> {
        let (lowest, highest) = SAMPLE_RATES.into_inner();
        check(
            "the sample rate",
            sample_rate,
            lowest.into()..=highest.into(),
        )?;
        let length = (self.seconds * f64::from(sample_rate)).round();
        check("the clip length in samples", length, 1.0..=MAX_CLIP_SAMPLES)?;
        Ok(Scenes {
            length: length as usize,
            sample_rate,
            level: self.level.clone(),
            spacing: Spacing {
                gap: self.gap.unwrap_or((0.03 * self.seconds).min(0.3)),
                overlap: self.overlap,
            },
            draws: 8,
        })
    }

    /// A folder inside an input would be read as part of that input.
    fn check_apart(&self, out: &Path) -> Result<(), Error> {
        let (events, backgrounds) = (self.events.as_path(), self.backgrounds.as_path());
        for (inner, outer) in [
            (out, events),
            (out, backgrounds),
            (backgrounds, events),
            (events, backgrounds),
        ] {
            let real_outer = outer
                .canonicalize()
                .map_err(|error| Error::unusable(outer, error))?;
            if resolved(inner).is_some_and(|inner| inner.starts_with(real_outer)) {
                return Err(Error::unusable(
                    inner,
                    format!("it must be outside {}", outer.display()),
                ));
            }
        }
        Ok(())
    }
}

/// The nearest part of `path` that exists, without links.
fn resolved(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    path.ancestors().find_map(|part| part.canonicalize().ok())
}

/// Writes `audio/*.wav`, `strong.tsv` and `durations.tsv` in `folder`, which holds no other files.
///
/// The same recordings and settings give the same files on any number of threads. The tables are
/// written last.
pub fn mix(
    folder: &Path,
    settings: &Mix,
    report: impl Fn(Progress) + Sync,
) -> Result<Mixed, Error> {
    settings.check_limits()?;
    settings.check_apart(folder)?;
    let earlier = set::earlier_files(folder)?;
    if !earlier.is_empty() && !settings.replace {
        return Err(Error::EarlierSet(folder.into()));
    }
    let inputs = Inputs::list(settings, &report)?;
    let scenes = settings.scenes(inputs.sample_rate)?;
    set::create_folder(folder)?;
    // The system's temporary folder may itself be in memory.
    let bank = Bank::load(inputs, settings, &scenes, Spool::new(folder)?, &report)?;

    // Only now, so that bad inputs do not cost the earlier set.
    for file in earlier {
        fs::remove_file(&file).map_err(|error| Error::unusable(&file, error))?;
    }
    report(Progress::Mixing(settings.count as usize));
    let on_clip = || report(Progress::Advanced);
    let (labels, left_out) = set::write(
        folder,
        settings.count,
        settings.seed,
        &scenes,
        &bank,
        on_clip,
    )?;
    Ok(Mixed {
        labels,
        sample_rate: scenes.sample_rate,
        left_out,
    })
}
