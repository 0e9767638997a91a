//! From audio to frame scores to sound events, in memory that does not grow with the recording.

mod decode;
mod detector;
mod folder;
mod live;
mod thresholds;
mod windows;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use decode::{Decoder, Filter, Found, Frame, LOWEST_THRESHOLD};
pub use detector::{Detection, Detector};
pub use folder::{
    Batch, EVENTS_FILE, EventLine, Finished, Format, Outputs, Progress, Recording, Settings, Shard,
    Totals, merge,
};
pub use live::Listener;
pub use thresholds::Thresholds;

/// Why detection failed. The message names the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] sedge_feature::AudioError),
    #[error(transparent)]
    Features(#[from] sedge_feature::ConfigError),
    #[error(transparent)]
    Model(#[from] sedge_model::FileError),
    #[error(transparent)]
    Write(#[from] io::Error),
    /// A detection folder, or a file in it, cannot be used.
    #[error("{}: {cause}", path.display())]
    Folder { path: PathBuf, cause: String },
    /// What was asked for does not fit the model or the results.
    #[error("{0}")]
    Setting(String),
    #[error("{}: no audio files in it", .0.display())]
    NoAudio(PathBuf),
    #[error("one window of this model needs a larger buffer than the GPU has; use the CPU")]
    TooLarge,
    #[error("the network gave a score that is not a number")]
    NotANumber,
}

impl Error {
    fn folder(path: &Path, cause: impl ToString) -> Self {
        Self::Folder {
            path: path.into(),
            cause: cause.to_string(),
        }
    }

    /// A full disk, for one, would fail all the recordings that follow too.
    fn spoils_only_one_recording(&self) -> bool {
        match self {
            Self::Write(cause) => cause.kind() == io::ErrorKind::InvalidFilename,
            other => matches!(other, Self::Audio(_) | Self::NotANumber),
        }
    }
}
