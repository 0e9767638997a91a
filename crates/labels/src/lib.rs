//! Sound event labels and the tables that hold them.
//!
//! A [`Table`] lists recordings, each with its labels: events with times ([`StrongTable`]), class
//! names ([`WeakTable`]), boundaries in order ([`SequentialTable`]), or values between 0 and 1 over
//! time ([`SoftTable`]). A [`ReviewTable`] accepts or rejects single events. Times are seconds.
//! [`FrameMatrix`] puts events on a network's frames.
//!
//! ```
//! use sedge_labels::{Event, StrongTable};
//!
//! let mut strong = StrongTable::new();
//! strong.entry("yard.wav").push(Event::new(0.5, 2.0, "Dog"));
//! strong.entry("yard.wav").push(Event::new(1.0, 3.0, "Cat"));
//!
//! let mut text = Vec::new();
//! strong.to_sequential(None).write(&mut text)?;
//! assert!(text.ends_with(b"yard.wav\tonset:Dog,onset:Cat,offset:Dog,offset:Cat\n"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod atomic;
mod audacity_writer;
mod cell;
mod clip;
mod durations;
mod error;
mod event;
mod event_writer;
mod export;
mod file_names;
mod folder;
mod frames;
mod label_column;
mod label_folder;
mod labels;
mod listing;
mod names;
mod notes;
mod options;
mod pairs;
mod raven;
mod raven_writer;
mod relabel;
mod review;
mod scores;
mod sequential;
mod sheet;
mod soft;
mod soft_writer;
mod strong;
mod table;
mod text;
mod timed;
mod votes;
mod weak;

pub use atomic::AtomicFile;
pub use audacity_writer::AudacityWriter;
pub use cell::text_cell;
pub use clip::{AUDIO_EXTENSIONS, clip_id, has_audio_extension};
pub use durations::Durations;
pub use error::{AmbiguousName, Error, Result, UnknownClass};
pub use event::{Event, merge_events};
pub use event_writer::EventWriter;
pub use export::Editor;
pub use file_names::{audacity_file_name, raven_file_name};
pub use frames::{FrameGrid, FrameMatrix, Rounding};
pub use labels::Labels;
pub use listing::read_filenames;
pub use names::{Names, path_parts};
pub use options::ReadOptions;
pub use pairs::read_pairs;
pub use raven_writer::{RavenRecording, RavenWriter};
pub use review::{Decision, ReviewTable};
pub use scores::{FrameScores, ScoreSet, ScoreWriter};
pub use sequential::{Boundary, Edge, SequentialTable, sequence_of, tokens_of};
pub use soft::{SoftLabel, SoftTable};
pub use strong::StrongTable;
pub use table::{Recording, Table};
pub use votes::{Vote, VoteTable};
pub use weak::WeakTable;
