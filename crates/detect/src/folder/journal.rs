//! What a detection folder remembers, in its hidden `.progress`: a manifest of the latest run, and
//! a journal with a line for each finished recording. The tables are made from these.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use sedge_feature::{Channel, StartTime};
use sedge_labels::{AtomicFile, Event};
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::{Detection, Detector, Error, Thresholds};

pub const PROGRESS_FOLDER: &str = ".progress";
const FORMAT_VERSION: u32 = 1;

/// All that decides the results for a recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Of sedge.
    pub version: String,
    /// The model's fingerprint.
    pub model: String,
    pub channel: Channel,
    pub classes: Vec<String>,
    /// The frequencies that the model hears, in Hz.
    pub band: [f64; 2],
}

impl Settings {
    pub(super) fn of(detector: &Detector) -> Self {
        let model = detector.model();
        let features = &model.description.features;
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            model: model.fingerprint(),
            channel: detector.channel,
            classes: model.description.classes.clone(),
            band: [features.min_frequency, features.max_frequency],
        }
    }
}

/// A recording's name, and the name of its own files, which has no audio extension unless that
/// tells it from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub stem: String,
}

impl Member {
    pub fn score_file(&self, folder: &Path) -> PathBuf {
        folder.join("scores").join(format!("{}.tsv", self.stem))
    }

    /// Whether its files stay within the folder, even if the manifest came from elsewhere.
    pub fn stays_inside(&self) -> bool {
        super::stays_inside(&self.stem)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format_version: u32,
    pub settings: Settings,
    /// The fingerprint of the names of all shards' recordings.
    pub batch: String,
    pub shard: Shard,
    pub members: Vec<Member>,
    pub is_finished: bool,
}

impl Manifest {
    pub fn new(settings: Settings, batch: String, shard: Shard, members: Vec<Member>) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            settings,
            batch,
            shard,
            members,
            is_finished: false,
        }
    }

    pub fn path(folder: &Path) -> PathBuf {
        folder.join(PROGRESS_FOLDER).join("manifest.json")
    }

    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = Self::path(folder);
        let Some(manifest) = read_json::<Self>(&path)? else {
            return Ok(None);
        };
        if manifest.format_version > FORMAT_VERSION {
            return Err(Error::folder(folder, "a newer sedge wrote it"));
        }
        if !manifest.members.iter().all(Member::stays_inside) {
            return Err(Error::folder(&path, "it names a file outside its folder"));
        }
        Ok(Some(manifest))
    }

    pub fn write(&self, folder: &Path) -> io::Result<()> {
        write_json(&Self::path(folder), self)
    }
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    match fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
            Error::folder(
                path,
                format!("damaged ({cause}); delete its folder to start afresh"),
            )
        }),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::folder(path, cause)),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    AtomicFile::write_with(path, |file| Ok(serde_json::to_writer(file, value)?))
}

/// Tells a file from another of its name, and from itself before a change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub path: String,
    bytes: u64,
    /// Nanoseconds since 1970.
    modified: u64,
}

impl Origin {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        let modified = metadata
            .modified()?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Ok(Self {
            path: path.canonicalize()?.to_string_lossy().into_owned(),
            bytes: metadata.len(),
            modified: modified.as_nanos() as u64,
        })
    }
}

/// Onset, offset, the class's place among the model's, and confidence.
type Span = (f64, f64, usize, f64);

/// One line of the journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub member: Member,
    pub origin: Origin,
    pub seconds: f64,
    pub sample_rate: u32,
    pub start: Option<StartTime>,
    pub warnings: Vec<String>,
    pub has_scores: bool,
    events: Vec<Span>,
    candidates: Vec<Span>,
}

impl Entry {
    pub fn new(
        member: Member,
        origin: Origin,
        detection: Detection,
        classes: &[String],
        has_scores: bool,
    ) -> Self {
        let span = |event: &Event| {
            let class = classes.iter().position(|class| *class == event.class)?;
            Some((event.onset, event.offset, class, event.confidence?))
        };
        Self {
            member,
            origin,
            seconds: detection.audio.seconds(),
            sample_rate: detection.audio.sample_rate,
            start: detection.audio.start,
            warnings: detection.audio.warnings,
            has_scores,
            events: detection.events.iter().filter_map(span).collect(),
            candidates: detection.candidates.iter().filter_map(span).collect(),
        }
    }

    /// Whether it is the result for a recording as that is now. `scores` is a folder that must hold its
    /// scores too.
    pub fn answers_for(&self, member: &Member, origin: &Origin, scores: Option<&Path>) -> bool {
        (&self.member, &self.origin) == (member, origin)
            && scores.is_none_or(|folder| self.has_scores && member.score_file(folder).is_file())
    }

    pub fn events(&self, classes: &[String], thresholds: &Thresholds) -> Vec<Event> {
        let event = |&(onset, offset, class, confidence): &Span| {
            Some(Event {
                confidence: Some(confidence),
                ..Event::new(onset, offset, classes.get(class)?)
            })
        };
        thresholds.select(
            self.events.iter().filter_map(event),
            self.candidates.iter().filter_map(event),
        )
    }
}

/// A line of the journal: a result, or the name of a recording whose earlier result no longer holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<E> {
    Done(E),
    Void(String),
}

pub fn journal_path(folder: &Path) -> PathBuf {
    folder.join(PROGRESS_FOLDER).join("journal.jsonl")
}

/// The latest result for each name. A line that a kill or a full disk cut short is skipped.
pub fn read_journal(file: &File) -> io::Result<HashMap<String, Entry>> {
    let mut entries = HashMap::new();
    for line in BufReader::new(file).split(b'\n') {
        match serde_json::from_slice::<Line<Entry>>(&line?) {
            Ok(Line::Done(entry)) if entry.member.stays_inside() => {
                entries.insert(entry.member.name.clone(), entry);
            }
            Ok(Line::Void(name)) => drop(entries.remove(&name)),
            _ => {}
        }
    }
    Ok(entries)
}
