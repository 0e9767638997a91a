//! Training of sound event detectors on strong, weak, sequential and soft labels, and on
//! unlabelled audio.
//!
//! [`train`] runs a [`Job`] into a run folder. [`Learner`] is the single step within it.

mod adam;
mod augment;
mod balance;
mod base;
mod cutter;
mod data;
mod example;
mod feed;
mod fit;
mod guess;
mod learner;
mod objective;
mod run_folder;
mod sampler;
mod schedule;
mod sources;
mod store;
mod summary;
mod teacher;
mod tuning;
mod validation;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use example::Example;
use feed::Batch;
pub use feed::Feed;
pub use learner::Learner;
pub use objective::{Kind, Term};

pub use run_folder::saved_recipe;
pub use schedule::{Outcome, train};
use sedge_feature::Channel;
use sedge_labels::ReadOptions;
use sedge_recipes::Recipe;
pub use store::Features;
pub use summary::{ClassSummary, DataSummary};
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
    pub soft: Option<PathBuf>,
    /// Tables of review decisions. Where two decide on the same event, the later one counts.
    pub reviewed: Vec<PathBuf>,
    pub label_options: ReadOptions,
    pub channel: Channel,
    /// A model to start from. Its features and network take the place of the recipe's.
    pub from: Option<PathBuf>,
    /// Folders whose recordings that no table names go to a mean teacher.
    pub unlabelled: Vec<PathBuf>,
    /// A table of the recordings to validate on, in place of a random share.
    pub hold_out: Option<PathBuf>,
    /// The length of the whole schedule, in place of the recipe's.
    pub steps: Option<usize>,
    pub seed: u64,
    /// Whether to continue the run in `out`, if there is one.
    pub resume: bool,
    pub out: PathBuf,
    /// A folder that keeps the features, for data beyond memory and for later runs.
    pub cache: Option<PathBuf>,
}

impl Job {
    /// A job with no labels yet, the recipe's schedule, and the seed 0.
    pub fn new(recipe: Recipe, audio: Vec<PathBuf>, out: PathBuf) -> Self {
        Self {
            recipe,
            audio,
            strong: None,
            weak: None,
            sequential: None,
            soft: None,
            reviewed: Vec::new(),
            label_options: ReadOptions::default(),
            channel: Channel::Mean,
            from: None,
            unlabelled: Vec::new(),
            hold_out: None,
            steps: None,
            seed: 0,
            resume: false,
            out,
            cache: None,
        }
    }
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
    /// Settings that were chosen to suit the data, and why.
    Chose(String),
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
    fn no_class() -> Self {
        Self::Job("the label tables name no class".into())
    }

    fn file(path: &Path, cause: impl ToString) -> Self {
        Self::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}
