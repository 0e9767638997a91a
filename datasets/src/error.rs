use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::BUILT_IN;

pub type Result<T> = std::result::Result<T, Error>;

/// Why a data set could not be used. The message is complete: it names the place and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is no file and no known data set; those are {known}", known = BUILT_IN.map(|it| it.0).join(", "))]
    Unknown(String),
    #[error("cannot download {url}: {cause}")]
    Download { url: String, cause: String },
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error(transparent)]
    Labels(#[from] sedge_labels::Error),
    #[error(transparent)]
    Audio(#[from] sedge_feature::AudioError),
    /// From [`sedge_labels::AtomicFile`], which names the file.
    #[error(transparent)]
    Write(std::io::Error),
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

/// Names the file that an operation failed on.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> At<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}
