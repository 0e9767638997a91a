//! Running a detector over a batch.

use std::{
    collections::HashMap,
    path::Path,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use sedge_feature::{AudioError, AudioFile};
use sedge_labels::{ScoreWriter, clip_id};

use super::{
    Batch, Outputs, Progress, Settings, Totals,
    journal::{Entry, Manifest, Member, Origin},
    store::Store,
};
use crate::{Detector, Error};

impl Batch {
    /// Writes the tables in `out` and, if asked, `scores/`. What an earlier run finished there with
    /// the same model and settings is not read again.
    ///
    /// A recording that fails is left out, and the others go on; if all fail, no table is written.
    pub fn detect(
        &self,
        detector: &Detector,
        out: &Path,
        with_scores: bool,
        outputs: &Outputs,
        report: impl Fn(Progress) + Sync,
    ) -> Result<Totals, Error> {
        let settings = Settings::of(detector);
        outputs.thresholds.check(&settings.classes)?;
        let (files, members) = self.own_members();
        let store = Store::open(
            out,
            Manifest::new(settings, self.fingerprint(), self.shard, members),
        )?;
        let warn = |file: &AudioFile, entry: &Entry| {
            entry
                .warnings
                .iter()
                .for_each(|warning| report(Progress::Warning(&file.path, warning)));
        };
        let is_done = |&(file, member): &(&AudioFile, &Member)| {
            let holds = |entry: &Entry| {
                Origin::of(&file.path).is_ok_and(|origin| {
                    entry.answers_for(member, &origin, with_scores.then_some(out))
                })
            };
            store.inspect(&member.name, holds) == Some(true)
        };
        let (done, left): (Vec<_>, Vec<_>) =
            files.into_iter().zip(store.members()).partition(is_done);
        report(Progress::Started {
            recordings: store.members().len(),
            skipped: done.len(),
            replaces: store.is_outdated,
        });
        for (file, member) in done {
            store.inspect(&member.name, |entry| warn(file, entry));
        }

        let (taken, fatal) = (AtomicUsize::new(0), OnceLock::new());
        // With a parallel iterator, a thread that waits inside one file would start another, and
        // memory would have no bound.
        rayon::broadcast(|_| {
            while fatal.get().is_none()
                && let Some(&(file, member)) = left.get(taken.fetch_add(1, Ordering::Relaxed))
            {
                let result = match detect_one(detector, &store, file, member, with_scores) {
                    Ok(()) => {
                        store.inspect(&member.name, |entry| warn(file, entry));
                        report(Progress::Done);
                        Ok(())
                    }
                    Err(cause) if cause.spoils_only_one_recording() => {
                        report(Progress::Failed(&file.path, &cause));
                        store.forget(&member.name)
                    }
                    Err(cause) => Err(cause),
                };
                if let Err(cause) = result {
                    fatal.get_or_init(|| cause);
                }
            }
        });
        fatal
            .into_inner()
            .map_or_else(|| store.finish(outputs), Err)
    }

    /// This shard's recordings. Their own files are named after their clips, but `x.wav` and
    /// `x.flac` keep their extensions.
    fn own_members(&self) -> (Vec<&AudioFile>, Vec<Member>) {
        let mut uses = HashMap::new();
        for file in &self.files {
            *uses.entry(clip_id(&file.name)).or_insert(0) += 1;
        }
        let files = self.shard.places().map_while(|place| self.files.get(place));
        let members = files.map(|file| {
            let id = clip_id(&file.name);
            let stem = if uses[id] > 1 { &file.name } else { id };
            (
                file,
                Member {
                    name: file.name.clone(),
                    stem: stem.into(),
                },
            )
        });
        members.unzip()
    }
}

fn detect_one(
    detector: &Detector,
    store: &Store,
    file: &AudioFile,
    member: &Member,
    with_scores: bool,
) -> Result<(), Error> {
    // Taken first, so that a file that grows meanwhile is read again by the next run.
    let origin = Origin::of(&file.path).map_err(|cause| AudioError {
        path: Some(file.path.clone()),
        cause: cause.into(),
    })?;
    let classes = &detector.model().description.classes;
    let mut scores = None;
    if with_scores {
        scores = Some(ScoreWriter::new(store.draft_scores(member)?, classes)?);
    }
    let detection = detector.score_file(&file.path, |frame| match &mut scores {
        Some(writer) => Ok(writer.push(frame.onset, frame.offset, frame.scores)?),
        None => Ok(()),
    })?;
    let entry = Entry::new(member.clone(), origin, detection, classes, with_scores);
    store.record(entry, scores.map(ScoreWriter::into_inner))
}
