//! An offline page on which to hear, accept and reject detections.
//!
//! [`Review::write`] makes `index.html`, which lists every event, and `clips/`, from which the page
//! loads the sound and the spectrogram of an event when it is shown.

mod clip;
mod excerpts;
mod folder;
mod page;
mod picture;
mod sample;
mod sound;

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sedge_feature::{AudioError, AudioReader, Channel, ConfigError, StartTime};
use sedge_labels::Event;

use crate::clip::Cutter;
use crate::folder::{Folder, Pack, Packer};

/// A recording and what was detected in it.
#[derive(Debug, Clone)]
pub struct Recording {
    /// Its name in tables.
    pub name: String,
    pub path: PathBuf,
    pub seconds: f64,
    pub start: Option<StartTime>,
    pub events: Vec<Event>,
}

/// The detections to review.
#[derive(Debug, Clone)]
pub struct Review {
    pub title: String,
    /// The classes offered for relabelling, besides those of the events.
    pub classes: Vec<String>,
    /// The frequencies to show and to make audible, in Hz.
    pub band: [f64; 2],
    pub channel: Channel,
    /// The most events of one class that get a clip.
    pub limit: usize,
    pub recordings: Vec<Recording>,
}

/// After `Started`, each recording that has to be read gives one `Done` or one `Failed`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    Started {
        recordings: usize,
    },
    Done,
    /// The message names the file.
    Failed(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    pub page: PathBuf,
    pub events: usize,
    /// Events that have a clip.
    pub shown: usize,
    /// Recordings that could not be read as far as their last event.
    pub failed: usize,
}

/// Why there is no page. The message is complete.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Write(#[from] io::Error),
    #[error("cannot use {}: {cause}", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("{} is not a review page, so it is left alone; choose another folder", .0.display())]
    Occupied(PathBuf),
    #[error("{name}: an event cannot last from {onset} s to {offset} s")]
    Times {
        name: String,
        onset: f64,
        offset: f64,
    },
}

/// Why the clips of one recording stop short.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Audio(#[from] AudioError),
    #[error("{}: it ends at {seconds:.3} s, before the event at {onset:.3} s", path.display())]
    Short {
        path: PathBuf,
        seconds: f64,
        onset: f64,
    },
    #[error(transparent)]
    Spectrogram(#[from] ConfigError),

    /// Unlike the others, this one would befall every recording.
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// What became of a recording's chosen events.
#[derive(Default)]
struct Outcome {
    packs: Vec<Pack>,
    failure: Option<String>,
}

impl Review {
    /// Writes the page and its clips in `folder`, in place of earlier ones.
    ///
    /// A recording that fails is named on the page, and the others go on. `report` is called from
    /// any thread.
    pub fn write(
        &self,
        folder: &Path,
        report: &(dyn Fn(Progress) + Sync),
    ) -> Result<Written, Error> {
        self.check_times()?;
        let folder = Folder::open(folder, &page::TEMPLATE.opening())?;
        let chosen = sample::choose(&self.recordings, self.limit);
        report(Progress::Started {
            recordings: chosen.iter().filter(|events| !events.is_empty()).count(),
        });
        let outcomes: Vec<_> = (self.recordings.par_iter().zip(&chosen))
            .with_max_len(1)
            .map(|(recording, chosen)| self.write_clips(recording, chosen, &folder, report))
            .collect::<io::Result<_>>()?;

        let page = folder.page();
        page::write(&page, self, &folder.project, &outcomes)?;
        folder.remove_clips_except(outcomes.iter().flat_map(|it| &it.packs).map(|it| &*it.file))?;
        let packs = outcomes.iter().flat_map(|it| &it.packs);
        Ok(Written {
            page,
            events: self.recordings.iter().map(|it| it.events.len()).sum(),
            shown: packs.map(|pack| pack.events.len()).sum(),
            failed: outcomes.iter().filter(|it| it.failure.is_some()).count(),
        })
    }

    fn check_times(&self) -> Result<(), Error> {
        for Recording { name, events, .. } in &self.recordings {
            for &Event { onset, offset, .. } in events {
                if !(0.0 <= onset && onset <= offset && offset.is_finite()) {
                    let name = name.clone();
                    return Err(Error::Times {
                        name,
                        onset,
                        offset,
                    });
                }
            }
        }
        Ok(())
    }

    fn write_clips(
        &self,
        recording: &Recording,
        chosen: &[usize],
        folder: &Folder,
        report: &(dyn Fn(Progress) + Sync),
    ) -> io::Result<Outcome> {
        if chosen.is_empty() {
            return Ok(Outcome::default());
        }
        let mut packer = Packer::new(folder);
        let mut cut_all = || {
            let reader = AudioReader::open_channel(&recording.path, self.channel)?;
            let mut cutter = Cutter::new(reader, &recording.path, self.band);
            for &index in chosen {
                packer.push(index, &cutter.cut(&recording.events[index])?)?;
            }
            Ok(())
        };
        let failure = match cut_all() {
            Ok(()) => None,
            Err(Failure::Write(error)) => return Err(error),
            Err(failure) => Some(failure.to_string()),
        };
        let packs = packer.finish()?;
        report(failure.clone().map_or(Progress::Done, Progress::Failed));
        Ok(Outcome { packs, failure })
    }
}
