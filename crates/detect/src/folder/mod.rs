//! Detection in many recordings, into a folder of tables.

mod batch;
mod exports;
mod journal;
mod merge;
mod run;
mod store;
mod tables;

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

pub use batch::{Batch, Shard};
pub use journal::Settings;
pub use merge::{Finished, Recording, merge};
pub use tables::{EVENTS_FILE, EventLine, Format};

use crate::{Error, Thresholds};

/// What a run writes beside `events.tsv` and `durations.tsv`, and which events.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    pub formats: Vec<Format>,
    pub thresholds: Thresholds,
}

/// What a run tells its observer, from any thread.
#[derive(Debug)]
pub enum Progress<'a> {
    Started {
        recordings: usize,
        /// How many of them an earlier run finished.
        skipped: usize,
        /// Whether the folder holds results of another model or other settings.
        replaces: bool,
    },
    /// What had to be salvaged in a recording, now or in the earlier run.
    Warning(&'a Path, &'a str),
    Done,
    Failed(&'a Path, &'a Error),
}

/// What a batch came to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Totals {
    pub recordings: usize,
    pub failed: usize,
    pub seconds: f64,
    pub events: usize,
    /// Files that hold someone's changes, and so were neither replaced nor removed.
    pub kept: Vec<PathBuf>,
}

fn create_folder(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path).map_err(|cause| Error::folder(path, cause))
}

fn remove_file(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::folder(path, cause)),
        _ => Ok(()),
    }
}

fn stays_inside(relative: &str) -> bool {
    Path::new(relative)
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
}
