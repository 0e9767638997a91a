//! Reads the inputs of one evaluation, so that they agree on the names of classes and recordings.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use sedge_labels::{Durations, Labels, ReadOptions, ScoreSet, Table, read_pairs};

use super::reference::Labelled;
use super::warnings::Warnings;

pub struct Reader {
    options: ReadOptions,
    original_classes: BTreeSet<String>,
    notes: Vec<String>,
}

impl Reader {
    pub fn new(options: ReadOptions) -> Self {
        Self {
            options,
            original_classes: BTreeSet::new(),
            notes: Vec::new(),
        }
    }

    pub fn reference(&mut self, path: &Path) -> Result<Labelled> {
        let reference = self.labels(
            path,
            "as a reference they would make every detection that nobody reviewed a false one",
        )?;
        ensure!(
            !reference.events.is_empty(),
            "{} lists no recordings",
            path.display()
        );
        Ok(reference)
    }

    pub fn events(&mut self, path: &Path, reference: &Labelled) -> Result<Labelled> {
        let mut detected = self.labels(
            path,
            "sedge convert --to strong takes out the accepted events",
        )?;
        detected.events = join(detected.events, path, reference)?;
        Ok(detected)
    }

    /// The reference and the events of sed_eval's pair list.
    pub fn pairs(&mut self, path: &Path) -> Result<[Labelled; 2]> {
        let tables: [_; 2] = read_pairs(path)?.into();
        Ok(tables.map(|table| self.relabel(Labels::Strong(table))))
    }

    pub fn scores(&mut self, folder: &Path, reference: &Labelled) -> Result<ScoreSet> {
        let mut scores = ScoreSet::read(folder)?;
        self.original_classes.extend(scores.classes.iter().cloned());
        scores.relabel(&self.options);
        ensure!(
            !scores.classes.is_empty(),
            "--ignore leaves no class in {}",
            folder.display()
        );
        scores.recordings = join(scores.recordings, folder, reference)?;
        Ok(scores)
    }

    pub fn durations(
        &self,
        path: Option<&Path>,
        reference: &Labelled,
    ) -> Result<Option<Durations>> {
        path.map(|path| join(Durations::read(path)?, path, reference))
            .transpose()
    }

    /// Passes on the notes, and names the options that applied to none of the inputs.
    pub fn finish(self, warnings: &mut Warnings) {
        let unused = self.options.unused(&Vec::from_iter(self.original_classes));
        for note in self.notes.into_iter().chain(unused) {
            warnings.say(note);
        }
    }

    fn labels(&mut self, path: &Path, about_decisions: &str) -> Result<Labelled> {
        let (labels, notes) = Labels::read_original(path, &self.options)?;
        if let Labels::Reviewed(_) = labels {
            bail!(
                "{} holds review decisions, which are no complete labelling; {about_decisions}",
                path.display()
            );
        }
        self.notes.extend(notes);
        Ok(self.relabel(labels))
    }

    fn relabel(&mut self, mut labels: Labels) -> Labelled {
        if self.options.changes_classes() {
            self.original_classes.extend(labels.classes());
            self.notes.extend(labels.relabel(&self.options, &[]));
        }
        labels.into()
    }
}

fn join<T: Default>(table: Table<T>, path: &Path, reference: &Labelled) -> Result<Table<T>> {
    table
        .named_as(&reference.events)
        .with_context(|| format!("cannot join {} to the reference", path.display()))
}
