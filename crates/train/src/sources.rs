//! Joining label tables to audio files.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use sedge_feature::{AudioFile, list_audio};
use sedge_labels::{Boundary, Event, SequentialTable, StrongTable, Table, WeakTable, clip_id};

use crate::{Error, Job};

/// A recording, and what each table that lists it says.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub path: PathBuf,
    pub events: Option<Vec<Event>>,
    pub tags: Option<Vec<String>>,
    pub sequence: Option<Vec<Boundary>>,
}

impl Source {
    pub fn classes(&self) -> BTreeSet<&String> {
        let events = self.events.iter().flatten().map(|event| &event.class);
        let boundaries = self
            .sequence
            .iter()
            .flatten()
            .map(|boundary| &boundary.class);
        events
            .chain(self.tags.iter().flatten())
            .chain(boundaries)
            .collect()
    }
}

/// The labelled recordings in the order of their files, and the number of files with no labels.
pub fn read(job: &Job) -> Result<(Vec<Source>, usize), Error> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    for folder in &job.audio {
        let listed = list_audio(folder)?.into_iter();
        files.extend(listed.filter(|file| seen.insert(std::path::absolute(&file.path).ok())));
    }
    let mut join = Join::new(&files);
    if let Some(path) = &job.strong {
        join.add(path, &StrongTable::read(path)?, |source| &mut source.events)?;
    }
    if let Some(path) = &job.weak {
        join.add(path, &WeakTable::read(path)?, |source| &mut source.tags)?;
    }
    if let Some(path) = &job.sequential {
        join.add(path, &SequentialTable::read(path)?, |source| {
            &mut source.sequence
        })?;
    }
    let unlabelled = files.len() - join.sources.len();
    Ok((join.sources.into_values().collect(), unlabelled))
}

struct Join<'a> {
    files: &'a [AudioFile],
    by_name: HashMap<&'a str, Vec<usize>>,
    by_stem: HashMap<&'a str, Vec<usize>>,
    sources: BTreeMap<usize, Source>,
}

fn stem(name: &str) -> &str {
    clip_id(name.rsplit('/').next().unwrap_or(name))
}

impl<'a> Join<'a> {
    fn new(files: &'a [AudioFile]) -> Self {
        let mut join = Self {
            files,
            by_name: HashMap::new(),
            by_stem: HashMap::new(),
            sources: BTreeMap::new(),
        };
        for (index, file) in files.iter().enumerate() {
            join.by_name.entry(&file.name).or_default().push(index);
            join.by_stem
                .entry(stem(&file.name))
                .or_default()
                .push(index);
        }
        join
    }

    /// The files with this name below an audio folder or, failing that, those whose path ends in
    /// it whatever the audio extension.
    fn candidates(&self, name: &str) -> Vec<usize> {
        let name = name.replace('\\', "/");
        let name = name.trim_start_matches("./");
        if let Some(exact) = self.by_name.get(name) {
            return exact.clone();
        }
        let folders = Path::new(name).parent().unwrap_or(Path::new(""));
        let in_those_folders = |index: &usize| {
            let path = std::path::absolute(&self.files[*index].path).unwrap_or_default();
            path.parent()
                .is_some_and(|parent| parent.ends_with(folders))
        };
        self.by_stem
            .get(stem(name))
            .into_iter()
            .flatten()
            .copied()
            .filter(in_those_folders)
            .collect()
    }

    fn add<T: Clone>(
        &mut self,
        path: &Path,
        table: &Table<T>,
        field: fn(&mut Source) -> &mut Option<T>,
    ) -> Result<(), Error> {
        for recording in table.recordings() {
            let name = &recording.filename;
            let refuse = |cause: String| {
                Error::Labels(match recording.line {
                    Some(line) => sedge_labels::Error::Line {
                        path: path.into(),
                        line,
                        cause,
                    },
                    None => sedge_labels::Error::File {
                        path: path.into(),
                        cause,
                    },
                })
            };
            let index = match self.candidates(name)[..] {
                [index] => index,
                [] => {
                    let missing = table
                        .recordings()
                        .iter()
                        .filter(|it| self.candidates(&it.filename).is_empty());
                    let (missing, all) = (missing.count(), table.len());
                    return Err(refuse(format!(
                        "{name:?} is in none of the audio folders ({missing} of the table's {all} recordings are missing)"
                    )));
                }
                [first, second, ..] => {
                    let [first, second] =
                        [first, second].map(|index| self.files[index].path.display());
                    return Err(refuse(format!(
                        "{name:?} could be {first} or {second}; put its folder in the table"
                    )));
                }
            };
            let source = self.sources.entry(index).or_default();
            source.path.clone_from(&self.files[index].path);
            if field(source).replace(recording.labels.clone()).is_some() {
                return Err(refuse(format!(
                    "{name:?} is a second name for {}",
                    source.path.display()
                )));
            }
        }
        Ok(())
    }
}
