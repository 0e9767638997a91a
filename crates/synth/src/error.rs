//! Why a set could not be made, or a recording not used.

use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use sedge_feature::AudioError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{what} is {value}, but must be from {} to {}", limits.start(), limits.end())]
    Limit {
        what: &'static str,
        value: f64,
        limits: RangeInclusive<f64>,
    },
    #[error("{}: it holds an earlier set", .0.display())]
    EarlierSet(PathBuf),
    #[error("{}: {cause}", path.display())]
    Unusable { path: PathBuf, cause: String },
    #[error(transparent)]
    Audio(#[from] AudioError),
    /// The message names the file.
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl Error {
    pub(crate) fn unusable(path: &Path, cause: impl ToString) -> Self {
        Self::Unusable {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

pub(crate) fn check(
    what: &'static str,
    value: impl Into<f64>,
    limits: RangeInclusive<f64>,
) -> Result<(), Error> {
    let value = value.into();
    if limits.contains(&value) {
        return Ok(());
    }
    Err(Error::Limit {
        what,
        value,
        limits,
    })
}
