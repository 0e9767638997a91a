//! Public sound event data sets: their layouts, folds and downloads.
//!
//! ```no_run
//! let dataset = sedge_datasets::Dataset::load("tut2016")?;
//! let folder = "data/tut2016".as_ref();
//! for archive in &dataset.archives {
//!     archive.fetch(folder, |_progress| {})?;
//! }
//! for split in dataset.prepare(folder)? {
//!     println!("{}: {:?} with {:?}", split.name, split.audio, split.strong);
//! }
//! # Ok::<(), sedge_datasets::Error>(())
//! ```

mod check;
mod contents;
mod description;
mod download;
mod error;
mod fetch;
mod splits;
mod unpack;

pub use check::Report;
pub use description::{Archive, BUILT_IN, Dataset, Fold, Kind, Move, Part};
pub use error::{Error, Result};
pub use fetch::Progress;
pub use splits::Split;
