//! Training of sound event detectors on strong, weak and sequential labels.
//!
//! [`train`] runs a [`Job`] into a run folder. [`Learner`] is the single step within it.

mod adam;
mod data;
mod feed;
mod learner;
mod objective;
mod run_folder;
mod sampler;
mod schedule;
mod sources;
mod store;
mod validation;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use data::{DataSummary, Example};
pub use feed::{Batch, Feed};
pub use learner::Learner;
pub use run_folder::MODEL_FILE;
pub use schedule::{Outcome, train};
use sedge_recipes::Recipe;
pub use store::Features;
pub use validation::Validation;

/// What to train, on what, and where to put it.
#[derive(Clone, Debug)]
pub struct Job {
    pub recipe: Recipe,
    /// Folders that hold the recordings, at any depth.
    pub audio: Vec<PathBuf>,
    pub strong: Option<PathBuf>,
    pub weak: Option<PathBuf>,
    pub sequential: Option<PathBuf>,
    /// The length of the whole schedule, in place of the recipe's.
    pub steps: Option<usize>,
    pub seed: u64,
    /// Whether to continue the run in `out`, if there is one.
    pub resume: bool,
    pub out: PathBuf,
    /// A folder that keeps the features, for data beyond memory and for later runs.
    pub cache: Option<PathBuf>,
}

/// What a run tells its observer.
#[derive(Clone, Debug)]
pub enum Progress {
    /// The features of so many recordings are about to be computed.
    Reading {
        recordings: usize,
    },
    /// One more recording has its features.
    Read,
    Warning(String),
    /// Training starts, after `step` of its `steps` if it resumes.
    Started {
        data: DataSummary,
        step: usize,
        steps: usize,
    },
    Stepped {
        step: usize,
        loss: f32,
    },
    Validated {
        step: usize,
        validation: Validation,
        is_best: bool,
    },
}

/// Why a run failed. What it had saved until then is intact.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Labels(#[from] sedge_labels::Error),
    #[error(transparent)]
    Audio(#[from] sedge_feature::AudioError),
    #[error(transparent)]
    Checkpoint(#[from] sedge_model::FileError),
    #[error(transparent)]
    Scoring(#[from] sedge_eval::Error),
    #[error(transparent)]
    Write(#[from] io::Error),
    /// The job cannot be trained as it stands.
    #[error("{0}")]
    Job(String),
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error(
        "the loss or the weights became NaN or infinite at step {0}; \
         try a lower training.learning_rate, or set training.max_gradient_norm"
    )]
    Diverged(usize),
    #[error("interrupted after step {0}; add --resume to the same command to go on")]
    Interrupted(usize),
    #[error("interrupted before training began")]
    InterruptedEarly,
}

impl Error {
    fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}
