//! What a folder holds of one part: its table, joined to its audio.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use sedge_feature::{AudioFile, list_audio};
use sedge_labels::{Labels, SoftTable, StrongTable, Table, WeakTable, clip_id, read_filenames};

use crate::error::{Error, Result};
use crate::{Fold, Kind, Part};

/// A recording's name without folders or extension. Tables, folds and files are joined by it.
pub(crate) fn stem(name: &str) -> &str {
    clip_id(name.rsplit(['/', '\\']).next().unwrap_or(name))
}

pub(crate) struct Contents {
    pub labels: Option<Labels>,
    /// The part's recordings in the order of its table, each with its file if that is there.
    pub recordings: Vec<(String, Option<AudioFile>)>,
}

impl Part {
    pub(crate) fn audio_files(&self, folder: &Path) -> Result<Vec<AudioFile>> {
        let audio = folder.join(&self.audio);
        Ok(if audio.is_dir() {
            list_audio(&audio)?
        } else {
            Vec::new()
        })
    }

    pub(crate) fn contents(&self, folder: &Path, files: &[AudioFile]) -> Result<Contents> {
        let mut by_stem = HashMap::new();
        for file in files {
            if let Some(twin) = by_stem.insert(stem(&file.name), file) {
                return Err(Error::file(
                    &file.path,
                    format!("{} has the same name", twin.path.display()),
                ));
            }
        }
        let (names, labels) = match (self.table.as_ref().map(|it| folder.join(it)), self.kind) {
            (None, _) => (files.iter().map(|file| file.name.clone()).collect(), None),
            (Some(path), Kind::Unlabelled) => (names_in(&read_filenames(path)?), None),
            (Some(path), Kind::Strong) => named(StrongTable::read(path)?, Labels::Strong),
            (Some(path), Kind::Weak) => named(WeakTable::read(path)?, Labels::Weak),
            (Some(path), Kind::Soft) => named(SoftTable::read(path)?, Labels::Soft),
        };
        let with_file = |name: String| {
            let file = by_stem.get(stem(&name)).copied().cloned();
            (name, file)
        };
        Ok(Contents {
            labels,
            recordings: names.into_iter().map(with_file).collect(),
        })
    }
}

impl Fold {
    /// The stems of the test recordings.
    pub(crate) fn tested(&self, folder: &Path) -> Result<HashSet<String>> {
        let mut names = self.test.clone();
        for table in &self.test_tables {
            names.extend(names_in(&StrongTable::read(folder.join(table))?));
        }
        Ok(names.iter().map(|name| stem(name).to_owned()).collect())
    }
}

fn names_in<T>(table: &Table<T>) -> Vec<String> {
    table
        .recordings()
        .iter()
        .map(|it| it.filename.clone())
        .collect()
}

fn named<T>(table: Table<T>, labels: fn(Table<T>) -> Labels) -> (Vec<String>, Option<Labels>) {
    (names_in(&table), Some(labels(table)))
}
