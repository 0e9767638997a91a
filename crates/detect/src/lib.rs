//! From audio to frame scores to sound events, in memory that does not grow with the recording.

mod decode;
mod detector;
mod folder;
mod windows;

use std::{io, path::PathBuf};

pub use decode::{Decoder, Frame};
pub use detector::{Detection, Detector};
pub use folder::{Batch, Totals};

/// Why detection failed. The message names the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Audio(#[from] sedge_feature::AudioError),
    #[error(transparent)]
    Features(#[from] sedge_feature::ConfigError),
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("cannot create {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("{}: no audio files in it", .0.display())]
    NoAudio(PathBuf),
    #[error("one window of this model needs a larger buffer than the GPU has; use the CPU")]
    TooLarge,
    #[error("the network gave a score that is not a number")]
    NotANumber,
}
