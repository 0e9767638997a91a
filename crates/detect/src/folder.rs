//! Detection in many recordings, into a folder of tables.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use sedge_feature::{AudioFile, list_audio};
use sedge_labels::{AtomicFile, Durations, ScoreWriter, StrongTable, clip_id};

use crate::{Detection, Detector, Error};

/// Recordings under names that tell them apart.
pub struct Batch {
    files: Vec<AudioFile>,
}

/// What a batch came to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub recordings: usize,
    pub failed: usize,
    pub seconds: f64,
    pub events: usize,
}

impl Batch {
    /// Lists files, and the audio in folders. Each is named relative to its input. If two would
    /// share a name, all are named relative to the folder that holds every input.
    pub fn list(inputs: &[PathBuf]) -> Result<Self, Error> {
        let mut files = Vec::new();
        let mut seen = HashSet::new();
        for input in inputs {
            let listed = list_audio(input)?;
            if listed.is_empty() {
                return Err(Error::NoAudio(input.clone()));
            }
            let root = input.canonicalize()?;
            let located = listed.into_iter().map(|file| {
                let below = file.path.strip_prefix(input).unwrap_or(&file.path);
                (root.iter().chain(below).collect::<PathBuf>(), file)
            });
            files.extend(located.filter(|(location, _)| seen.insert(location.clone())));
        }
        let names: HashSet<_> = files.iter().map(|(_, file)| &file.name).collect();
        if names.len() < files.len() {
            let shared = |folder: &&Path| {
                files
                    .iter()
                    .all(|(location, _)| location.starts_with(folder))
            };
            let depth = files[0]
                .0
                .ancestors()
                .find(shared)
                .map_or(0, |folder| folder.iter().count());
            for (location, file) in &mut files {
                let parts = location
                    .iter()
                    .skip(depth)
                    .map(|part| part.to_string_lossy());
                // Only inputs on several Windows drives leave a root among the parts.
                let parts = parts
                    .map(|part| part.replace(['\\', ':', '?'], ""))
                    .filter(|part| !part.is_empty());
                file.name = parts.collect::<Vec<_>>().join("/");
            }
        }
        Ok(Self {
            files: files.into_iter().map(|(_, file)| file).collect(),
        })
    }

    pub fn files(&self) -> &[AudioFile] {
        &self.files
    }

    /// Writes `events.tsv`, `durations.tsv` and, if asked, `scores/` in `out`.
    ///
    /// A recording that fails is left out, and the others go on; if all fail, no table is
    /// written. `on_done` hears of each, from any thread.
    pub fn detect(
        &self,
        detector: &Detector,
        out: &Path,
        with_scores: bool,
        on_done: impl Fn(&AudioFile, Result<&Detection, &Error>) + Sync,
    ) -> Result<Totals, Error> {
        create_folder(out)?;
        let score_paths = with_scores.then(|| self.score_paths(&out.join("scores")));
        let detections: Vec<_> = self.files.iter().map(|_| OnceLock::new()).collect();
        let taken = AtomicUsize::new(0);
        // With a parallel iterator, a thread that waits inside one file would start another, and
        // memory would have no bound.
        rayon::broadcast(|_| {
            loop {
                let index = taken.fetch_add(1, Ordering::Relaxed);
                let Some(file) = self.files.get(index) else {
                    break;
                };
                let result = match &score_paths {
                    Some(paths) => write_scores(detector, file, &paths[index]),
                    None => detector.detect_file(&file.path),
                };
                on_done(file, result.as_ref());
                if let Ok(detection) = result {
                    detections[index].get_or_init(|| detection);
                }
            }
        });

        let (mut events, mut durations, mut totals) =
            (StrongTable::new(), Durations::new(), Totals::default());
        for (file, detection) in self.files.iter().zip(detections) {
            let Some(detection) = detection.into_inner() else {
                totals.failed += 1;
                continue;
            };
            totals.recordings += 1;
            totals.seconds += detection.audio.seconds();
            totals.events += detection.events.len();
            durations.insert(&file.name, detection.audio.seconds());
            events.insert(&file.name, detection.events);
        }
        if totals.recordings > 0 {
            AtomicFile::write_with(out.join("durations.tsv"), |file| durations.write(file))?;
            AtomicFile::write_with(out.join("events.tsv"), |file| events.write_detections(file))?;
        }
        Ok(totals)
    }

    /// A score file is named after its clip, but `x.wav` and `x.flac` keep their extensions.
    fn score_paths(&self, folder: &Path) -> Vec<PathBuf> {
        let mut uses = HashMap::new();
        for file in &self.files {
            *uses.entry(clip_id(&file.name)).or_insert(0) += 1;
        }
        let path = |file: &AudioFile| {
            let id = clip_id(&file.name);
            folder.join(format!(
                "{}.tsv",
                if uses[id] > 1 { &file.name } else { id }
            ))
        };
        self.files.iter().map(path).collect()
    }
}

fn create_folder(path: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(path).map_err(|cause| Error::Folder {
        path: path.into(),
        cause,
    })
}

fn write_scores(detector: &Detector, file: &AudioFile, path: &Path) -> Result<Detection, Error> {
    path.parent().map(create_folder).transpose()?;
    let mut writer = ScoreWriter::new(
        AtomicFile::create(path)?,
        &detector.model().description.classes,
    )?;
    let detection = detector.score_file(&file.path, |frame| {
        Ok(writer.push(frame.onset, frame.offset, frame.scores)?)
    })?;
    writer.into_inner().commit()?;
    Ok(detection)
}
