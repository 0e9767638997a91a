//! Why a recording could not be read.

use std::io;
use std::path::{Path, PathBuf};

use crate::{MAX_CHANNELS, SAMPLE_RATES};

/// A recording or folder that could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.as_deref().unwrap_or(Path::new("audio in memory")).display())]
pub struct AudioError {
    /// `None` for samples in memory, and `-` for a pipe.
    pub path: Option<PathBuf>,
    pub cause: Cause,
}

impl AudioError {
    pub(crate) fn new(path: Option<&Path>, cause: impl Into<Cause>) -> Self {
        Self {
            path: path.map(Path::to_owned),
            cause: cause.into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    EmptyFile,
    #[error("the file ends inside its header")]
    CutHeader,
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    #[error(
        "unsupported format or codec; sedge reads WAV, AIFF, FLAC, Ogg Vorbis, MP3, ALAC and \
         mono or stereo AAC-LC, so convert it first, as with `ffmpeg -i FILE NEW.flac`"
    )]
    Unsupported,
    #[error(
        "the M4A file has no whole index, so it was cut short or never closed; copy it again, or \
         rebuild the index with a repair tool such as untrunc"
    )]
    NoIndex,
    #[error("the file is past a limit: {0}")]
    Limit(&'static str),
    #[error("the stream is not uncompressed WAV; convert it, or state its encoding if it is raw")]
    UnsupportedPipe,
    #[error("there are {0} channels, but there must be from 1 to {MAX_CHANNELS}")]
    Channels(usize),
    #[error("there is no channel {wanted}: the recording has only {channels}")]
    MissingChannel { wanted: usize, channels: usize },
    #[error("there are no audio samples")]
    NoSamples,
    #[error(
        "the sample rate is {0} Hz, but must be from {min} to {max}",
        min = SAMPLE_RATES.start(),
        max = SAMPLE_RATES.end()
    )]
    SampleRate(u32),
    #[error("every sample is not finite or far too large")]
    NoFiniteSamples,
}

/// A text that is no [`Channel`](crate::Channel), [`Encoding`](crate::Encoding) or
/// [`StartTime`](crate::StartTime).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct ParseError {
    text: String,
    expected: &'static str,
}

impl ParseError {
    pub(crate) fn new(text: &str, expected: &'static str) -> Self {
        Self {
            text: text.into(),
            expected,
        }
    }
}
