use std::collections::{HashMap, HashSet};

use crate::clip::clip_id;
use crate::error::AmbiguousName;
use crate::names::Names;

/// One recording of a [`Table`].
#[derive(Debug, Clone)]
pub struct Recording<T> {
    pub filename: String,
    /// The line that first names the recording, if it was read from one.
    pub line: Option<u64>,
    pub labels: T,
}

/// Recordings and their labels, in the order of first mention.
#[derive(Debug, Clone)]
pub struct Table<T> {
    recordings: Vec<Recording<T>>,
    by_filename: HashMap<String, usize>,
    /// `None` where several recordings share the id.
    by_clip_id: HashMap<String, Option<usize>>,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Self {
            recordings: Vec::new(),
            by_filename: HashMap::new(),
            by_clip_id: HashMap::new(),
        }
    }

    pub fn recordings(&self) -> &[Recording<T>] {
        &self.recordings
    }

    pub fn len(&self) -> usize {
        self.recordings.len()
    }

    pub fn is_empty(&self) -> bool {
        self.recordings.is_empty()
    }

    /// Where the recording of this name is, or else the only one with its [`clip_id`].
    pub fn position(&self, filename: &str) -> Option<usize> {
        let exact = self.by_filename.get(filename).copied();
        exact.or_else(|| *self.by_clip_id.get(clip_id(filename))?)
    }

    /// The labels of the recording that [`position`](Self::position) finds.
    pub fn get(&self, filename: &str) -> Option<&T> {
        self.position(filename)
            .map(|index| &self.recordings[index].labels)
    }

    /// The labels of a recording, which is added with none if it is new.
    pub fn entry(&mut self, filename: &str) -> &mut T
    where
        T: Default,
    {
        self.entry_at(filename, None)
    }

    /// Adds a recording, or replaces its labels.
    pub fn insert(&mut self, filename: &str, labels: T)
    where
        T: Default,
    {
        *self.entry(filename) = labels;
    }

    pub(crate) fn entry_at(&mut self, filename: &str, line: Option<u64>) -> &mut T
    where
        T: Default,
    {
        let index = self.by_filename.get(filename).copied().unwrap_or_else(|| {
            let index = self.recordings.len();
            self.by_filename.insert(filename.into(), index);
            self.by_clip_id
                .entry(clip_id(filename).into())
                .and_modify(|shared| *shared = None)
                .or_insert(Some(index));
            self.recordings.push(Recording {
                filename: filename.into(),
                line,
                labels: T::default(),
            });
            index
        });
        &mut self.recordings[index].labels
    }

    pub(crate) fn labels_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.recordings.iter_mut().map(|it| &mut it.labels)
    }

    /// Gives the recordings the names that they have in `other`, where [`Names`] finds them there.
    ///
    /// Each of a pair must be the other's best candidate. The rest keep their names.
    pub fn named_as<U>(self, other: &Table<U>) -> Result<Self, AmbiguousName>
    where
        T: Default,
    {
        // Most tables need no new name, and indexing every path would take longer than scoring them.
        if self
            .recordings
            .iter()
            .all(|it| other.by_filename.contains_key(&it.filename))
        {
            return Ok(self);
        }
        let (own_names, other_names) = (self.names(), other.names());
        let mut new_names = vec![None; self.len()];
        for (place, Recording { filename, .. }) in other.recordings.iter().enumerate() {
            let index = match *own_names.candidates(filename) {
                [] => continue,
                [index] => index,
                [first, second, ..] => return Err(self.ambiguous(filename, [first, second])),
            };
            let own_name = &self.recordings[index].filename;
            match *other_names.candidates(own_name) {
                [best] if best == place => new_names[index] = Some(filename),
                [first, second, ..] => return Err(other.ambiguous(own_name, [first, second])),
                _ => {}
            }
        }
        let mut table = Self::new();
        for (recording, name) in self.recordings.into_iter().zip(new_names) {
            *table.entry_at(name.unwrap_or(&recording.filename), recording.line) = recording.labels;
        }
        Ok(table)
    }

    fn names(&self) -> Names {
        Names::new(self.recordings.iter().map(|it| &it.filename))
    }

    fn ambiguous(&self, name: &str, candidates: [usize; 2]) -> AmbiguousName {
        AmbiguousName {
            name: name.into(),
            candidates: candidates.map(|index| self.recordings[index].filename.clone()),
        }
    }

    /// The same recordings with other labels.
    pub fn map<U>(&self, mut labels: impl FnMut(&Recording<T>) -> U) -> Table<U> {
        let relabel = |recording: &Recording<T>| Recording {
            filename: recording.filename.clone(),
            line: recording.line,
            labels: labels(recording),
        };
        Table {
            recordings: self.recordings.iter().map(relabel).collect(),
            by_filename: self.by_filename.clone(),
            by_clip_id: self.by_clip_id.clone(),
        }
    }
}

impl<L> Table<Vec<L>> {
    pub(crate) fn sorted_names(&self, name: impl Fn(&L) -> &String) -> Vec<String> {
        let labels = self
            .recordings
            .iter()
            .flat_map(|recording| &recording.labels);
        // Collecting into an ordered set would first sort every label.
        let distinct: HashSet<_> = labels.map(name).collect();
        let mut names: Vec<_> = distinct.into_iter().cloned().collect();
        names.sort();
        names
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Tables are equal when their names and labels are, whatever lines those stood on.
impl<T: PartialEq> PartialEq for Table<T> {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&Recording<T>, &Recording<T>)| {
            a.filename == b.filename && a.labels == b.labels
        };
        self.len() == other.len() && self.recordings.iter().zip(&other.recordings).all(same)
    }
}

impl<S: AsRef<str>, T: Default> FromIterator<(S, T)> for Table<T> {
    fn from_iter<I: IntoIterator<Item = (S, T)>>(recordings: I) -> Self {
        let mut table = Self::new();
        for (filename, labels) in recordings {
            table.insert(filename.as_ref(), labels);
        }
        table
    }
}
