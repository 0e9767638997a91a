//! Joining label tables to audio files.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use sedge_feature::{AudioFile, list_audio};
use sedge_labels::{Boundary, Decision, Event, Labels, Names, SoftLabel, Table, read_filenames};
use twox_hash::XxHash3_128;

use crate::{Error, Job, Progress, store::add_file, summary::some_of};

/// A recording, and what each table that lists it says.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub path: PathBuf,
    /// With soft labels and no strong ones, the events in which those exceed 0.5.
    pub events: Option<Vec<Event>>,
    pub soft: Option<Vec<SoftLabel>>,
    pub tags: Option<Vec<String>>,
    pub sequence: Option<Vec<Boundary>>,
    /// If it has `events`, the accepted ones are among those too.
    pub decisions: Vec<Decision>,
    pub is_held_out: bool,
    pub is_unlabelled: bool,
}

impl Source {
    pub fn classes(&self) -> BTreeSet<&String> {
        let decided = self.decisions.iter().map(|decision| &decision.event);
        let events = self
            .events
            .iter()
            .flatten()
            .chain(decided)
            .map(|event| &event.class);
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

    /// Whether it has labels for the whole recording, but no times.
    pub fn is_untimed(&self) -> bool {
        self.events.is_none() && (self.tags.is_some() || self.sequence.is_some())
    }

    pub fn is_only_reviewed(&self) -> bool {
        self.events.is_none() && !self.is_untimed() && !self.is_unlabelled
    }

    /// The events that are known to be there.
    pub fn known_events(&self) -> impl Iterator<Item = &Event> {
        let accepted = self
            .decisions
            .iter()
            .filter(|it| it.is_accepted && self.events.is_none());
        self.events
            .iter()
            .flatten()
            .chain(accepted.map(|it| &it.event))
    }

    /// Keeps the last decision on each event. Beside complete labels a rejection says nothing new,
    /// and an accepted event is one that they missed, unless it overlaps one of theirs.
    fn settle_decisions(&mut self) {
        let mut seen = HashSet::new();
        self.decisions.reverse();
        self.decisions.retain(|Decision { event, .. }| {
            seen.insert((
                event.onset.to_bits(),
                event.offset.to_bits(),
                event.class.clone(),
            ))
        });
        self.decisions.reverse();
        if let Some(events) = &mut self.events {
            let is_missed = |new: &&Event| {
                !events.iter().any(|it| {
                    it.class == new.class && it.onset < new.offset && new.onset < it.offset
                })
            };
            let accepted = self
                .decisions
                .iter()
                .filter(|it| it.is_accepted)
                .map(|it| &it.event);
            let missed: Vec<_> = accepted.filter(is_missed).cloned().collect();
            events.extend(missed);
        }
    }
}

/// The recordings to use, in the order of their files.
pub fn read(job: &Job, report: &dyn Fn(Progress)) -> Result<Vec<Source>, Error> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for folder in &job.audio {
        let listed = list_audio(folder)?.into_iter();
        files.extend(listed.filter(|file| seen.insert(identity(&file.path))));
    }
    let mut join = Join::new(&files, report);
    join.add_labels(job)?;
    if let Some(path) = &job.hold_out {
        let labelled = join.sources.len();
        join.add(path, &read_filenames(path)?, |source, ()| {
            std::mem::replace(&mut source.is_held_out, true)
        })?;
        if let count @ 1.. = join.sources.len() - labelled {
            return Err(Error::file(
                path,
                format!("{count} of its recordings are in no label table"),
            ));
        }
    }

    let mut sources: Vec<_> = join.sources.into_values().collect();
    sources.retain(|source| !source.is_only_reviewed() || !source.decisions.is_empty());
    sources.iter_mut().for_each(Source::settle_decisions);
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
    files.retain(|file| !used.contains(&identity(&file.path)));
    if !files.is_empty() {
        report(Progress::Warning(format!(
            "{} audio files are in no label table, and are not used: {}",
            files.len(),
            some_of(files.iter().map(|file| &file.name))
        )));
    }
    Ok(sources)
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

fn are_copies<'a>(paths: impl Iterator<Item = &'a Path>) -> bool {
    let mut hashes = paths.map(|path| {
        let mut hasher = XxHash3_128::new();
        add_file(&mut hasher, path)
            .ok()
            .map(|()| hasher.finish_128())
    });
    hashes
        .next()
        .flatten()
        .is_some_and(|first| hashes.all(|hash| hash == Some(first)))
}

struct Join<'a> {
    files: &'a [AudioFile],
    /// Below their audio folders.
    names: Names,
    paths: Names,
    sources: BTreeMap<usize, Source>,
    report: &'a dyn Fn(Progress),
}

impl<'a> Join<'a> {
    fn new(files: &'a [AudioFile], report: &'a dyn Fn(Progress)) -> Self {
        let paths = files
            .iter()
            .map(|file| std::path::absolute(&file.path).unwrap_or_default());
        Self {
            files,
            names: Names::new(files.iter().map(|file| &file.name)),
            paths: Names::new(paths.map(|path| path.to_string_lossy().into_owned())),
            sources: BTreeMap::new(),
            report,
        }
    }

    fn add_labels(&mut self, job: &Job) -> Result<(), Error> {
        let whole = [&job.strong, &job.weak, &job.sequential, &job.soft];
        let paths = whole.into_iter().flatten().chain(&job.reviewed);
        let (tables, notes) = Labels::read_all(paths, &job.label_options)?;
        notes
            .into_iter()
            .map(Progress::Warning)
            .for_each(self.report);
        let mut tables = tables.into_iter();
        let [strong, weak, sequential, soft] =
            whole.map(|path| path.as_ref().and_then(|path| Some((path, tables.next()?))));
        let mut reviewed: Vec<_> = job.reviewed.iter().zip(tables).collect();

        match strong {
            Some(decisions @ (_, Labels::Reviewed(_))) => reviewed.insert(0, decisions),
            Some((path, labels)) => {
                self.add(path, &labels.require_strong(path)?, |it, events| {
                    it.events.replace(events).is_some()
                })?
            }
            None => {}
        }
        if let Some((path, labels)) = weak {
            self.add(path, &labels.require_weak(path)?, |it, tags| {
                it.tags.replace(tags).is_some()
            })?;
        }
        if let Some((path, labels)) = sequential {
            self.add(path, &labels.require_sequential(path)?, |it, order| {
                it.sequence.replace(order).is_some()
            })?;
        }
        if let Some((path, labels)) = soft {
            let table = labels.require_soft(path)?;
            let hard = table.to_strong();
            let both = table.map(|it| (it.labels.clone(), hard.get(&it.filename).cloned()));
            self.add(path, &both, |it, (soft, hard)| {
                it.events = it.events.take().or(hard);
                it.soft.replace(soft).is_some()
            })?;
        }
        for (path, labels) in reviewed {
            self.add(path, &labels.require_reviewed(path)?, |it, decisions| {
                it.decisions.extend(decisions);
                false
            })?;
        }
        Ok(())
    }

    /// A name may start above the audio folder, or on another machine.
    fn candidates(&self, name: &str) -> Vec<usize> {
        let (by_path, by_name) = (self.paths.find(name), self.names.find(name));
        let mut found = if by_path.len() == 1 || by_name.is_empty() {
            by_path
        } else {
            by_name
        };
        // People copy the recordings that they label to a folder of their own.
        if found.len() > 1 && are_copies(found.iter().map(|&index| &*self.files[index].path)) {
            found.truncate(1);
        }
        found
    }

    /// `put` gives a source its labels, and tells whether it had such labels already.
    fn add<T: Clone>(
        &mut self,
        path: &Path,
        table: &Table<T>,
        put: impl Fn(&mut Source, T) -> bool,
    ) -> Result<(), Error> {
        let recordings = table.recordings();
        let candidates: Vec<_> = recordings
            .iter()
            .map(|it| self.candidates(&it.filename))
            .collect();
        let missing = recordings
            .iter()
            .zip(&candidates)
            .filter(|(_, found)| found.is_empty());
        let missing: Vec<_> = missing.map(|(recording, _)| &recording.filename).collect();
        for (recording, candidates) in recordings.iter().zip(&candidates) {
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
            let index = match candidates[..] {
                [index] => index,
                // A folder of tables may well hold those of other deployments too.
                [] if path.is_dir() && missing.len() < table.len() => continue,
                [] => {
                    let (missing, all) = (missing.len(), table.len());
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
            if put(source, recording.labels.clone()) {
                return Err(refuse(format!(
                    "{name:?} is a second name for {}",
                    source.path.display()
                )));
            }
        }
        if !missing.is_empty() {
            (self.report)(Progress::Warning(format!(
                "{}: {} recordings have labels but no audio, and are not used: {}",
                path.display(),
                missing.len(),
                some_of(missing)
            )));
        }
        Ok(())
    }
}
