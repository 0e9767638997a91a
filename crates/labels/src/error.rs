use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

/// Why a table could not be read. The message is complete: it names the file and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    /// The file or folder as a whole is not what was asked for.
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("{}, line {line}: {cause}", path.display())]
    Line {
        path: PathBuf,
        line: u64,
        cause: String,
    },
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Into<String>) -> Self {
        Self::File {
            path: path.into(),
            cause: cause.into(),
        }
    }

    pub(crate) fn line(path: &Path, line: u64, cause: impl Into<String>) -> Self {
        Self::Line {
            path: path.into(),
            line,
            cause: cause.into(),
        }
    }
}

/// A recording's name fits several recordings of another table, among them these two.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name:?} could be {:?} or {:?}; name it with its folder and extension", candidates[0], candidates[1])]
pub struct AmbiguousName {
    pub name: String,
    pub candidates: [String; 2],
}

/// A label names a class that the class list lacks.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown class {0:?}")]
pub struct UnknownClass(pub String);

pub(crate) fn class_index(
    classes: &[String],
    name: &str,
) -> std::result::Result<usize, UnknownClass> {
    classes
        .iter()
        .position(|class| class == name)
        .ok_or_else(|| UnknownClass(name.into()))
}
