//! Recordings as streams of mono samples.

mod channel;
mod mp4;
mod packets;
mod pcm;
mod screen;
mod tracker;
mod wav;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

use symphonia::core::io::MediaSource;

pub use channel::Channel;
pub use pcm::{Encoding, RawPcm};

use crate::start::Stamps;
use crate::{AudioError, Cause, SAMPLE_RATES, StartTime};

/// Samples in one read, where the format leaves the choice.
const BLOCK: usize = 8192;
/// How Wave64, big-endian WAV, CAF, WavPack, AMR, WebM and WMA files start. The search for MP3 and
/// AAC frames could find false ones in them.
const UNREAD_FORMATS: &[&[u8]] = &[
    b"riff",
    b"RIFX",
    b"caff",
    b"wvpk",
    b"#!AMR",
    b"\x1a\x45\xdf\xa3",
    b"\x30\x26\xb2\x75",
];

/// What has been read of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Samples per channel, at the recording's own rate.
    pub samples: u64,
    pub sample_rate: u32,
    /// The clock time of the first sample, if the header or the file's name gives one. It is known
    /// as soon as the recording is open.
    pub start: Option<StartTime>,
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

/// A recording's samples, and what its header says about its start.
type Opened<'a> = (Box<dyn Source + 'a>, Stamps);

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

/// A recording's samples at its own rate, as the mean of its channels or as one of them.
pub struct AudioReader<'a> {
    source: Box<dyn Source + 'a>,
    path: Option<PathBuf>,
    summary: Summary,
    screen: screen::Screen,
    is_pipe: bool,
    ended: bool,
}

impl<'a> AudioReader<'a> {
    /// Opens a file. Its content decides the format, and its extension does not.
    pub fn open(path: &Path) -> Result<Self, AudioError> {
        Self::open_channel(path, Channel::Mean)
    }

    /// Opens a file, to read one channel or their mean.
    pub fn open_channel(path: &Path, channel: Channel) -> Result<Self, AudioError> {
        let mut warnings = Vec::new();
        let opened = open_source(path, channel, &mut warnings);
        Self::new(opened, Some(path), warnings)
    }

    /// Reads raw samples, or without `raw` a WAV stream of any length, and passes them on as they
    /// arrive. It waits here for the WAV header. Errors name the file `-`.
    pub fn from_pipe(
        pipe: impl Read + Send + 'a,
        raw: Option<RawPcm>,
        channel: Channel,
    ) -> Result<Self, AudioError> {
        let opened = match raw {
            Some(layout) => pcm::Pcm::new(pipe, layout, channel)
                .map(|pcm| (Box::new(pcm) as _, Stamps::default())),
            None => wav::pipe::open(pipe, channel),
        };
        Ok(Self {
            is_pipe: true,
            ..Self::new(opened, Some(Path::new("-")), Vec::new())?
        })
    }

    /// Reads mono samples that are already in memory.
    pub fn from_samples(samples: &'a [f32], sample_rate: u32) -> Result<Self, AudioError> {
        let source = Box::new(Memory {
            blocks: samples.chunks(BLOCK),
            sample_rate,
        });
        Self::new(Ok((source, Stamps::default())), None, Vec::new())
    }

    fn new(
        opened: Result<Opened<'a>, Cause>,
        path: Option<&Path>,
        warnings: Vec<String>,
    ) -> Result<Self, AudioError> {
        let (source, stamps) = opened.map_err(|cause| AudioError::new(path, cause))?;
        let sample_rate = source.sample_rate();
        if !SAMPLE_RATES.contains(&sample_rate) {
            return Err(AudioError::new(path, Cause::SampleRate(sample_rate)));
        }
        let summary = Summary {
            samples: 0,
            sample_rate,
            start: StartTime::find(&stamps, path, sample_rate),
            warnings,
        };
        Ok(Self {
            source,
            path: path.map(Path::to_owned),
            summary,
            screen: screen::Screen::default(),
            is_pipe: false,
            ended: false,
        })
    }

    /// Appends the next few thousand samples, or those that a pipe holds. At the end it appends
    /// none and returns `false`.
    pub fn read(&mut self, samples: &mut Vec<f32>) -> Result<bool, AudioError> {
        self.read_checked(samples)
            .map_err(|cause| AudioError::new(self.path.as_deref(), cause))
    }

    /// Complete once [`read`](Self::read) has returned `false`.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.is_pipe
    }

    fn read_checked(&mut self, samples: &mut Vec<f32>) -> Result<bool, Cause> {
        let (start, summary) = (samples.len(), &mut self.summary);
        if self.ended {
            return Ok(false);
        }
        self.ended = !self.source.read(samples, &mut summary.warnings)?;
        self.screen.apply(&mut samples[start..], summary.samples);
        summary.samples += (samples.len() - start) as u64;
        if self.ended {
            let warning = self.screen.finish(summary.samples, summary.sample_rate)?;
            summary.warnings.extend(warning);
        }
        Ok(!self.ended)
    }
}

fn open_source(
    path: &Path,
    channel: Channel,
    warnings: &mut Vec<String>,
) -> Result<Opened<'static>, Cause> {
    let mut file = File::open(path)?;
    let mut magic = Vec::new();
    file.by_ref().take(12).read_to_end(&mut magic)?;
    file.rewind()?;
    let length = file.metadata()?.len();
    let bytes: Box<dyn MediaSource> = match *magic {
        [] => return Err(Cause::EmptyFile),
        _ if wav::is_wav(&magic) => return wav::file::open(file, length, channel, warnings),
        _ if UNREAD_FORMATS.iter().any(|start| magic.starts_with(start)) => {
            return Err(Cause::Unsupported);
        }
        [b'O', b'g', b'g', b'S', ..] => Box::new(file),
        // With the power to seek, symphonia refuses an M4A or AIFF file that is cut short.
        [_, _, _, _, b'f', b't', b'y', b'p', ..] if !mp4::is_cut(&mut file, length)? => {
            Box::new(file)
        }
        [b'F', b'O', b'R', b'M', a, b, c, d, ..]
            if u64::from(u32::from_be_bytes([a, b, c, d])) + 8 <= length =>
        {
            Box::new(file)
        }
        // It would also cut an MP3 file off at a length guessed from the first frames.
        _ => packets::forward_only(file),
    };
    let source = packets::open(bytes, Some(path), channel, warnings)?;
    Ok((source, Stamps::default()))
}
