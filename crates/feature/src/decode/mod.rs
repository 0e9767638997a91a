//! Recordings as streams of mono samples.

mod mp3;
mod packets;
mod wav;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use crate::{AudioError, Cause, SAMPLE_RATES};

/// Samples in one read, where the format leaves the choice.
const BLOCK: usize = 8192;
/// Far above any scaling of real audio, and low enough that a spectrum's squares stay finite.
const MAX_SAMPLE: f32 = 1e12;

/// What has been read of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Samples per channel, at the recording's own rate.
    pub samples: u64,
    pub sample_rate: u32,
    /// What was wrong with the file and how it was salvaged. They do not name the file.
    pub warnings: Vec<String>,
}

impl Summary {
    pub fn seconds(&self) -> f64 {
        self.samples as f64 / f64::from(self.sample_rate)
    }
}

trait Source: Send {
    fn sample_rate(&self) -> u32;

    /// Appends a bounded number of mono samples, or returns `false` at the end.
    fn read(&mut self, samples: &mut Vec<f32>, warnings: &mut Vec<String>) -> Result<bool, Cause>;
}

struct Memory<'a> {
    blocks: std::slice::Chunks<'a, f32>,
    sample_rate: u32,
}

impl Source for Memory<'_> {
    fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    fn read(&mut self, samples: &mut Vec<f32>, _: &mut Vec<String>) -> Result<bool, Cause> {
        Ok(self
            .blocks
            .next()
            .map(|block| samples.extend_from_slice(block))
            .is_some())
    }
}

/// A recording's samples at its own rate, as the mean of its channels.
pub struct AudioReader<'a> {
    source: Box<dyn Source + 'a>,
    path: Option<PathBuf>,
    summary: Summary,
    ended: bool,
}

impl<'a> AudioReader<'a> {
    /// Opens a file. Its content decides the format, and its extension does not.
    pub fn open(path: &Path) -> Result<Self, AudioError> {
        let mut warnings = Vec::new();
        let source =
            open_source(path, &mut warnings).map_err(|cause| AudioError::new(Some(path), cause))?;
        Self::new(source, Some(path), warnings)
    }

    /// Reads mono samples that are already in memory.
    pub fn from_samples(samples: &'a [f32], sample_rate: u32) -> Result<Self, AudioError> {
        Self::new(
            Box::new(Memory {
                blocks: samples.chunks(BLOCK),
                sample_rate,
            }),
            None,
            Vec::new(),
        )
    }

    fn new(
        source: Box<dyn Source + 'a>,
        path: Option<&Path>,
        warnings: Vec<String>,
    ) -> Result<Self, AudioError> {
        let sample_rate = source.sample_rate();
        if !SAMPLE_RATES.contains(&sample_rate) {
            return Err(AudioError::new(path, Cause::SampleRate(sample_rate)));
        }
        let summary = Summary {
            samples: 0,
            sample_rate,
            warnings,
        };
        Ok(Self {
            source,
            path: path.map(Path::to_owned),
            summary,
            ended: false,
        })
    }

    /// Appends the next few thousand samples. At the end it appends none and returns `false`.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<bool, AudioError> {
        self.read_checked(samples)
            .map_err(|cause| AudioError::new(self.path.as_deref(), cause))
    }

    /// Complete once [`read`](Self::read) has returned `false`.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    fn read_checked(&mut self, samples: &mut Vec<f32>) -> Result<bool, Cause> {
        let start = samples.len();
        self.ended = self.ended || !self.source.read(samples, &mut self.summary.warnings)?;
        let new = &samples[start..];
        let is_good = |sample: &f32| sample.abs() <= MAX_SAMPLE;
        // A fold has no early exit, so it is vectorised.
        if !new.iter().fold(true, |all, sample| all & is_good(sample)) {
            let good = new.iter().take_while(|sample| is_good(sample)).count();
            self.summary.samples += good as u64;
            return Err(Cause::BadSample {
                seconds: self.summary.seconds(),
                value: new[good],
            });
        }
        self.summary.samples += new.len() as u64;
        if self.ended && self.summary.samples == 0 {
            return Err(Cause::NoSamples);
        }
        Ok(!self.ended)
    }
}

fn open_source(path: &Path, warnings: &mut Vec<String>) -> Result<Box<dyn Source>, Cause> {
    let mut file = File::open(path)?;
    let mut magic = Vec::new();
    file.by_ref().take(12).read_to_end(&mut magic)?;
    file.rewind()?;
    let length = file.metadata()?.len();
    match *magic {
        [] => Err(Cause::EmptyFile),
        [b'R', b'I', b'F', b'F', ..]
        | [b'R', b'F', b'6', b'4', ..]
        | [b'B', b'W', b'6', b'4', ..] => wav::open(file, length, warnings),
        // With the power to seek, symphonia refuses an AIFF file that is cut short.
        [b'F', b'O', b'R', b'M', a, b, c, d, ..]
            if u64::from(u32::from_be_bytes([a, b, c, d])) + 8 <= length =>
        {
            packets::open(Box::new(file), None, warnings)
        }
        [b'O', b'g', b'g', b'S', ..] => packets::open(Box::new(file), None, warnings),
        // It would also cut an MP3 file off at a length guessed from the first frames.
        _ => packets::open(packets::forward_only(file), Some(path), warnings),
    }
}
