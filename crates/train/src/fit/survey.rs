//! What the audio and the labels are like.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use sedge_feature::{
    AudioReader, Channel, Compression, FeatureConfig, FrontEnd, MelScale, Padding, Summary, Window,
};
use sedge_labels::{FrameGrid, Rounding};

use crate::{
    Error,
    sources::Source,
    summary::{event_lengths, quantile, sorted},
};

/// Recordings to look at, of all and of each class.
const SAMPLED: usize = 64;
const SAMPLED_PER_CLASS: usize = 8;
/// A recording is read this far, and counts as endless if it goes on.
const LONG_RECORDING_SAMPLES: u64 = 1 << 22;
/// One event among many, or a class with only a few, should not set the resolution for all.
const LEAST_EVENTS_OF_A_TYPICAL_CLASS: usize = 3;
const BANDS: usize = 256;
/// A band counts if a class raises it by this much, and by this share of what it adds anywhere.
const LEAST_CONTRAST_DECIBELS: f64 = 1.0;
const LEAST_CONTRAST_SHARE: f64 = 0.3;

/// The frequencies of the events, in Hz, and how they are known.
pub enum Band {
    Boxed([f64; 2]),
    Heard([f64; 2]),
    Unknown,
}

pub struct Survey {
    /// The median recording's.
    pub sample_rate: u32,
    pub band: Band,
    /// The class with the lowest median length, and that length. All lengths are in seconds.
    pub briefest: Option<(String, f64)>,
    /// The highest of the classes' ninth deciles.
    pub long_event: f64,
    /// Whether every class has events with times.
    pub is_all_timed: bool,
    pub longest_clip: f64,
    /// Of the recordings whose labels have no times.
    pub longest_untimed: f64,
}

impl Survey {
    pub fn take(sources: &[Source], channel: Channel) -> Result<Self, Error> {
        let (untimed, timed): (Vec<_>, Vec<_>) = sources
            .iter()
            .filter(|it| !it.is_unlabelled)
            .partition(|it| it.is_untimed());
        let measure = |sources: &[&Source]| -> Result<Vec<Summary>, Error> {
            spread(sources, SAMPLED)
                .into_par_iter()
                .map(|source| skim(source, channel))
                .collect()
        };
        let (timed_audio, untimed_audio) = (measure(&timed)?, measure(&untimed)?);
        let rates = sorted(
            timed_audio
                .iter()
                .chain(&untimed_audio)
                .map(|audio| audio.sample_rate.into()),
        );
        let sample_rate = quantile(&rates, 0.5).ok_or_else(Error::no_class)? as u32;
        let seconds = |audio: &Summary| {
            if audio.samples < LONG_RECORDING_SAMPLES {
                audio.seconds()
            } else {
                f64::INFINITY
            }
        };
        let longest = |audio: &[Summary]| audio.iter().map(seconds).fold(0.0, f64::max);

        let classes: BTreeSet<_> = sources.iter().flat_map(Source::classes).collect();
        let mut lengths: Vec<_> = classes
            .iter()
            .map(|&class| (class, event_lengths(class, sources)))
            .collect();
        lengths
            .iter_mut()
            .for_each(|(_, lengths)| lengths.retain(|&length| length > 0.0));
        let most = lengths
            .iter()
            .map(|(_, lengths)| lengths.len())
            .max()
            .unwrap_or(0);
        lengths.retain(|(_, lengths)| lengths.len() >= LEAST_EVENTS_OF_A_TYPICAL_CLASS.min(most));
        let medians = lengths
            .iter()
            .filter_map(|(class, lengths)| Some(((*class).clone(), quantile(lengths, 0.5)?)));
        let briefest = medians.min_by(|a, b| a.1.total_cmp(&b.1));

        // A class without times could lie at any frequency.
        let is_all_timed = is_all_timed(sources);
        let band = match (&briefest, boxed_band(sources, sample_rate)) {
            _ if !is_all_timed => Band::Unknown,
            (_, Some(band)) => Band::Boxed(band),
            (Some((_, length)), None) => {
                heard_band(&timed, &classes, sample_rate, *length, channel)?
                    .map_or(Band::Unknown, Band::Heard)
            }
            (None, None) => Band::Unknown,
        };
        Ok(Self {
            sample_rate,
            band,
            is_all_timed,
            long_event: lengths
                .iter()
                .filter_map(|(_, lengths)| quantile(lengths, 0.9))
                .fold(0.0, f64::max),
            briefest,
            longest_clip: longest(&timed_audio).max(longest(&untimed_audio)),
            longest_untimed: longest(&untimed_audio),
        })
    }
}

/// Whether every class has events with times.
pub fn is_all_timed(sources: &[Source]) -> bool {
    let timed: BTreeSet<_> = sources
        .iter()
        .flat_map(Source::known_events)
        .map(|it| &it.class)
        .collect();
    sources
        .iter()
        .flat_map(Source::classes)
        .all(|class| timed.contains(class))
}

/// Up to `count` items, evenly apart.
fn spread<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    items
        .iter()
        .copied()
        .step_by(items.len().div_ceil(count).max(1))
        .collect()
}

fn skim(source: &Source, channel: Channel) -> Result<Summary, Error> {
    let (mut reader, mut samples) = (
        AudioReader::open_channel(&source.path, channel)?,
        Vec::new(),
    );
    while reader.summary().samples < LONG_RECORDING_SAMPLES && reader.read(&mut samples)? {
        samples.clear();
    }
    Ok(reader.summary().clone())
}

/// What nearly all selections of each class lie within, if every class has bounds that say something.
fn boxed_band(sources: &[Source], sample_rate: u32) -> Option<[f64; 2]> {
    let mut classes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for event in sources.iter().flat_map(Source::known_events) {
        // A selection made in Raven's waveform view spans all frequencies.
        let says_something =
            |&[low, high]: &[f64; 2]| high > low && high - low < 0.49 * f64::from(sample_rate);
        classes
            .entry(&event.class)
            .or_default()
            .extend(event.band.filter(says_something));
    }
    let bounds = classes.values().map(|bands| {
        let edge =
            |side: usize, share| quantile(&sorted(bands.iter().map(|band| band[side])), share);
        Some([edge(0, 0.02)?, edge(1, 0.98)?])
    });
    union(bounds)
}

/// `None` if any part is.
fn union(bands: impl Iterator<Item = Option<[f64; 2]>>) -> Option<[f64; 2]> {
    let bands: Vec<_> = bands.collect::<Option<_>>()?;
    bands
        .into_iter()
        .reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])])
}

/// The frequencies at which each class is louder than its recordings are between events.
fn heard_band(
    timed: &[&Source],
    classes: &BTreeSet<&String>,
    sample_rate: u32,
    event_seconds: f64,
    channel: Channel,
) -> Result<Option<[f64; 2]>, Error> {
    let fft_size = ((event_seconds * f64::from(sample_rate) / 2.0) as usize)
        .clamp(256, 16_384)
        .next_power_of_two();
    let config = FeatureConfig {
        sample_rate,
        fft_size,
        hop: fft_size,
        window: Window::Hann,
        padding: Padding::Zeros,
        bands: BANDS,
        min_frequency: 0.0,
        max_frequency: f64::from(sample_rate) / 2.0,
        mel_scale: MelScale::Htk,
        normalise_area: false,
        compression: Compression::Decibels {
            background: None,
            min_magnitude: 1e-6,
            max_magnitude: None,
            range: None,
        },
    };
    let front_end = FrontEnd::new(&config).map_err(|cause| Error::Job(cause.to_string()))?;
    let mut chosen = BTreeSet::new();
    for &class in classes {
        let holders = (0..timed.len())
            .filter(|&index| timed[index].known_events().any(|it| it.class == *class));
        chosen.extend(spread(&holders.collect::<Vec<_>>(), SAMPLED_PER_CLASS));
    }
    let measured = chosen
        .into_par_iter()
        .map(|index| contrasts(timed[index], &front_end, channel));
    let mut sums: BTreeMap<_, Mean> = BTreeMap::new();
    for (class, contrast) in measured
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .flatten()
    {
        sums.entry(class).or_default().add(contrast);
    }
    let edges = config.band_edges();
    Ok(union(classes.iter().map(|class| {
        let contrast: Vec<_> = sums.get(class)?.get().collect();
        let least = LEAST_CONTRAST_DECIBELS
            .max(LEAST_CONTRAST_SHARE * contrast.iter().copied().fold(0.0, f64::max));
        let stands_out = |contrast: &f64| *contrast >= least;
        Some([
            edges[contrast.iter().position(stands_out)?],
            edges[contrast.iter().rposition(stands_out)? + 2],
        ])
    })))
}

/// For each class of a recording, the decibels by which it raises each band.
fn contrasts<'a>(
    source: &'a Source,
    front_end: &FrontEnd,
    channel: Channel,
) -> Result<Vec<(&'a String, Vec<f64>)>, Error> {
    let config = front_end.config();
    let grid = FrameGrid {
        samples_per_frame: config.hop,
        sample_rate: config.sample_rate,
    };
    // A frame is centred on its edge of the grid.
    let centres = |onset, offset| {
        grid.frame(onset, Rounding::Nearest)..=grid.frame(offset, Rounding::Nearest)
    };
    let mut waiting: Vec<_> = source
        .known_events()
        .map(|it| (centres(it.onset, it.offset), &it.class))
        .collect();
    waiting.sort_by_key(|(frames, _)| std::cmp::Reverse(*frames.start()));

    let mut stream = front_end.stream(AudioReader::open_channel(&source.path, channel)?);
    let (mut tile, mut sounding, mut position) = (Vec::new(), Vec::new(), 0);
    let (mut quiet, mut classes) = (Mean::default(), BTreeMap::<_, Mean>::new());
    while stream.read(&mut tile)? {
        front_end.compress(&mut tile);
        for frame in tile.chunks_exact(BANDS) {
            sounding.extend(std::iter::from_fn(|| {
                waiting.pop_if(|(frames, _)| *frames.start() <= position)
            }));
            sounding.retain(|(frames, _)| frames.contains(&position));
            let levels = || frame.iter().copied().map(f64::from);
            sounding
                .iter()
                .for_each(|&(_, class)| classes.entry(class).or_default().add(levels()));
            if sounding.is_empty() {
                quiet.add(levels());
            }
            position += 1;
        }
        tile.clear();
    }
    let contrast = |(class, mean): (_, Mean)| {
        (
            class,
            mean.get()
                .zip(quiet.get())
                .map(|(own, rest)| own - rest)
                .collect(),
        )
    };
    Ok(classes
        .into_iter()
        .filter(|_| quiet.count > 0)
        .map(contrast)
        .collect())
}

/// The mean of some spectra.
#[derive(Default)]
struct Mean {
    sums: Vec<f64>,
    count: usize,
}

impl Mean {
    fn add(&mut self, spectrum: impl IntoIterator<Item = f64>) {
        self.sums.resize(BANDS, 0.0);
        self.sums
            .iter_mut()
            .zip(spectrum)
            .for_each(|(sum, value)| *sum += value);
        self.count += 1;
    }

    fn get(&self) -> impl Iterator<Item = f64> {
        self.sums.iter().map(|sum| sum / self.count as f64)
    }
}
