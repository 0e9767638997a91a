//! Finding what is missing from a copy of a data set, or broken in it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use sedge_feature::{AudioError, AudioReader};
use sedge_labels::{Labels, has_audio_extension};
use serde::Serialize;

use crate::contents::{Contents, stem};
use crate::error::Result;
use crate::{Dataset, Part};

/// The state of one part.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Report {
    /// The recordings that decode to their end, and their length.
    pub readable: usize,
    pub seconds: f64,
    pub missing: Vec<PathBuf>,
    /// Everything else that is wrong, each with its file and cause.
    pub faults: Vec<String>,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.missing.is_empty() && self.faults.is_empty()
    }
}

impl Dataset {
    /// Reads a part's tables and decodes its recordings. `on_file` hears of each, from any thread.
    pub fn check(&self, part: &Part, folder: &Path, on_file: impl Fn() + Sync) -> Report {
        let mut report = Report::default();
        if let Err(error) = self.fill(&mut report, part, folder, on_file) {
            report.faults.push(error.to_string());
        }
        report
    }

    fn fill(
        &self,
        report: &mut Report,
        part: &Part,
        folder: &Path,
        on_file: impl Fn() + Sync,
    ) -> Result<()> {
        let (audio, files) = (folder.join(&part.audio), part.audio_files(folder)?);
        if files.is_empty() {
            report.faults.push(format!(
                "{}: none of the {} recordings is here",
                audio.display(),
                part.recordings
            ));
        }
        let decoded = files
            .par_iter()
            .map(|file| seconds_in(&file.path))
            .inspect(|_| on_file());
        for result in decoded.collect::<Vec<_>>() {
            match result {
                Ok(seconds) => {
                    report.readable += 1;
                    report.seconds += seconds;
                }
                Err(fault) => report.faults.push(fault),
            }
        }

        let Contents { labels, recordings } = part.contents(folder, &files)?;
        let table = folder.join(part.table.as_ref().unwrap_or(&part.audio));
        let table = table.display();
        if !files.is_empty() {
            let absent = recordings.iter().filter(|(_, file)| file.is_none());
            report.missing = absent
                .map(|(name, _)| expected_path(&audio, name))
                .collect();
        }
        let listed: HashSet<_> = recordings.iter().map(|(name, _)| stem(name)).collect();
        if listed.len() != part.recordings && (part.table.is_some() || !files.is_empty()) {
            let (listed, published) = (listed.len(), part.recordings);
            report.faults.push(format!(
                "{table}: it has {listed} recordings, but {published} were published"
            ));
        }
        for file in files
            .iter()
            .filter(|file| !listed.contains(stem(&file.name)))
        {
            report.faults.push(format!(
                "{}: it has no entry in {table}",
                file.path.display()
            ));
        }
        for class in classes_in(labels)
            .iter()
            .filter(|it| !self.classes.contains(it))
        {
            report.faults.push(format!(
                "{table}: {class:?} is not a class of this data set"
            ));
        }
        let unreadable = part
            .folds
            .iter()
            .filter_map(|fold| fold.tested(folder).err());
        report
            .faults
            .extend(unreadable.map(|error| error.to_string()));
        Ok(())
    }
}

/// A list of one recording's events gives its name without an extension.
fn expected_path(audio: &Path, name: &str) -> PathBuf {
    let path = audio.join(name);
    if has_audio_extension(name) {
        path
    } else {
        path.with_added_extension("wav")
    }
}

fn classes_in(labels: Option<Labels>) -> Vec<String> {
    match labels {
        Some(Labels::Soft(table)) => table.classes(),
        Some(labels) => labels.into_weak().classes(),
        None => Vec::new(),
    }
}

/// A recording that needs salvaging is not the published one, so a warning is a fault here.
fn seconds_in(path: &Path) -> std::result::Result<f64, String> {
    let decode = || {
        let (mut reader, mut samples) = (AudioReader::open(path)?, Vec::new());
        while reader.read(&mut samples)? {
            samples.clear();
        }
        Ok(reader.summary().clone())
    };
    let summary = decode().map_err(|error: AudioError| error.to_string())?;
    match summary.warnings.first() {
        Some(warning) => Err(format!("{}: {warning}", path.display())),
        None => Ok(summary.seconds()),
    }
}
