//! Joining label tables to audio files.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use sedge_feature::{AudioFile, list_audio};
use sedge_labels::{
    Boundary, Event, SequentialTable, SoftLabel, SoftTable, StrongTable, Table, WeakTable, clip_id,
    read_filenames,
};

use crate::{Error, Job};

/// A recording, and what each table that lists it says.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub path: PathBuf,
    /// With soft labels and no strong ones, the events in which those exceed 0.5.
    pub events: Option<Vec<Event>>,
    pub soft: Option<Vec<SoftLabel>>,
    pub tags: Option<Vec<String>>,
    pub sequence: Option<Vec<Boundary>>,
    /// Set if the table of recordings to validate on lists it.
    pub held_out: Option<()>,
    pub is_unlabelled: bool,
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
            .chain(self.soft.iter().flatten().map(|label| &label.class))
            .collect()
    }
}

/// The recordings to use, in the order of their files, and the number of other files.
pub fn read(job: &Job) -> Result<(Vec<Source>, usize), Error> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    for folder in &job.audio {
        let listed = list_audio(folder)?.into_iter();
        files.extend(listed.filter(|file| seen.insert(identity(&file.path))));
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
    if let Some(path) = &job.soft {
        let table = SoftTable::read(path)?;
        join.add(path, &table, |source| &mut source.soft)?;
        let mut hard = Join::new(&files);
        hard.add(path, &table.to_strong(), |source| &mut source.events)?;
        for (index, source) in &mut join.sources {
            source.events = source
                .events
                .take()
                .or_else(|| hard.sources.remove(index)?.events);
        }
    }
    if let Some(path) = &job.hold_out {
        let labelled = join.sources.len();
        join.add(path, &read_filenames(path)?, |source| &mut source.held_out)?;
        if let count @ 1.. = join.sources.len() - labelled {
            return Err(Error::file(
                path,
                format!("{count} of its recordings are in no label table"),
            ));
        }
    }

    let mut sources: Vec<_> = join.sources.into_values().collect();
    let mut used: HashSet<_> = sources
        .iter()
        .map(|source| identity(&source.path))
        .collect();
    for folder in &job.unlabelled {
        let before = sources.len();
        let new = list_audio(folder)?
            .into_iter()
            .filter(|file| used.insert(identity(&file.path)));
        sources.extend(new.map(|file| Source {
            path: file.path,
            is_unlabelled: true,
            ..Source::default()
        }));
        if sources.len() == before {
            return Err(Error::file(folder, "it holds no unlabelled audio"));
        }
    }
    Ok((sources, seen.difference(&used).count()))
}

/// The same for each spelling of a file's folder. Links to one file stay apart, as their labels do.
fn identity(path: &Path) -> PathBuf {
    let folder = std::path::absolute(path)
        .ok()
        .and_then(|path| path.parent()?.canonicalize().ok());
    folder
        .zip(path.file_name())
        .map_or_else(|| path.into(), |(folder, name)| folder.join(name))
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
