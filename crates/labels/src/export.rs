//! Writes a whole table of events for Raven or Audacity.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::atomic::{AtomicFile, naming};
use crate::audacity_writer::AudacityWriter;
use crate::clip::{clip_id, has_audio_extension};
use crate::durations::Durations;
use crate::event::Event;
use crate::file_names::{audacity_file_name, raven_file_name};
use crate::names::path_parts;
use crate::raven_writer::{RavenRecording, RavenWriter};
use crate::table::Recording;

/// Labels do not give a sample rate, so this is all that audio at 48 kHz holds.
const FULL_BAND: [f64; 2] = [0.0, 24_000.0];

/// A program in which people look at labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Editor {
    Raven,
    Audacity,
}

impl Editor {
    /// Writes one file, in which each recording starts after the `durations` of those before it.
    pub fn write(
        self,
        out: impl Write,
        recordings: &[Recording<Vec<Event>>],
        durations: &Durations,
    ) -> io::Result<()> {
        let earlier = &recordings[..recordings.len().saturating_sub(1)];
        if let Some(lacking) = earlier
            .iter()
            .find(|it| durations.get(&it.filename).is_none())
        {
            return Err(io::Error::other(format!(
                "one file lays the recordings end to end, and the duration of {} is not known; \
                give --durations, or --out FOLDER/ for one file per recording",
                lacking.filename
            )));
        }
        let mut out = BufWriter::new(out);
        let timed = recordings
            .iter()
            .map(|it| (it, durations.get(&it.filename).copied()));
        match self {
            Self::Raven => {
                let mut writer = match recordings {
                    [only] if !has_audio_extension(&only.filename) => {
                        RavenWriter::without_files(&mut out)?
                    }
                    _ => RavenWriter::new(&mut out)?,
                };
                for (it, seconds) in timed {
                    let recording = RavenRecording {
                        name: &it.filename,
                        path: None,
                        seconds,
                        channel: 1,
                        band: FULL_BAND,
                    };
                    writer.push(&recording, &it.labels)?;
                }
            }
            Self::Audacity => {
                let mut writer = AudacityWriter::new(&mut out);
                for (it, seconds) in timed {
                    writer.push(seconds.unwrap_or(0.0), &it.labels)?;
                }
            }
        }
        out.flush()
    }

    /// Writes one file per recording, in the recordings' own folders below `folder`.
    pub fn write_each(self, folder: &Path, recordings: &[Recording<Vec<Event>>]) -> io::Result<()> {
        for (name, recording) in distinct_names(recordings)?.iter().zip(recordings.chunks(1)) {
            let path = folder.join(match self {
                Self::Raven => raven_file_name(name),
                Self::Audacity => audacity_file_name(name),
            });
            let parent = path.parent().unwrap_or(folder);
            std::fs::create_dir_all(parent).map_err(|error| naming(parent, error))?;
            AtomicFile::write_with(path, |file| self.write(file, recording, &Durations::new()))?;
        }
        Ok(())
    }
}

/// A relative name for each recording, with its audio extension only where it needs that.
fn distinct_names(recordings: &[Recording<Vec<Event>>]) -> io::Result<Vec<String>> {
    let paths = relative_paths(recordings);
    let mut uses = HashMap::<_, usize>::new();
    for path in &paths {
        *uses.entry(clip_id(path)).or_default() += 1;
    }
    let mut taken = HashSet::new();
    let names = paths.iter().zip(recordings).map(|(path, recording)| {
        let name = if uses[clip_id(path)] == 1 {
            clip_id(path)
        } else {
            path
        };
        if name.is_empty() || !taken.insert(name) {
            let cause = format!("{:?} gives no file name of its own", recording.filename);
            return Err(io::Error::other(cause));
        }
        Ok(name.into())
    });
    names.collect()
}

/// Paths that cannot lead out of a folder. Absolute ones lose the folders that they all share.
fn relative_paths(recordings: &[Recording<Vec<Event>>]) -> Vec<String> {
    let split = |name: &str| {
        let is_drive = |part: &str| part.ends_with(':');
        let parts: Vec<_> = path_parts(name)
            .filter(|it| *it != "..")
            .map(|it| it.trim_end_matches(':').to_owned())
            .collect();
        let is_absolute =
            name.starts_with(['/', '\\']) || path_parts(name).next().is_some_and(is_drive);
        (parts, is_absolute)
    };
    let paths: Vec<_> = recordings.iter().map(|it| split(&it.filename)).collect();
    let absolute = paths.iter().filter(|(_, is_absolute)| *is_absolute);
    let shared = absolute
        .map(|(parts, _)| &parts[..parts.len().saturating_sub(1)])
        .reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()])
        .map_or(0, <[_]>::len);
    let relative = |(parts, is_absolute): &(Vec<String>, bool)| {
        parts[if *is_absolute { shared } else { 0 }..].join("/")
    };
    paths.iter().map(relative).collect()
}
