//! The reference with its classes numbered, and how a system's output lines up with it.

use std::collections::{BTreeSet, HashMap};

use sedge_labels::{Durations, Event, StrongTable, Table};

use crate::error::{Error, Result};
use crate::interval::Interval;
use crate::overlap::{Span, Tracks};

/// Whose conventions the hard metrics follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Compat {
    /// Times are compared to the microsecond, and macro means are over the classes that have
    /// references.
    #[default]
    Off,
    /// The event-based and segment-based figures of sed_eval, as DCASE's baselines call it.
    SedEval,
}

/// What every metric of one evaluation shares.
#[derive(Debug, Clone, Copy, Default)]
pub struct Setup<'a> {
    pub compat: Compat,
    /// The classes to score. Without it, all that the reference or the system names.
    pub classes: Option<&'a [String]>,
    /// Without it, a recording ends with its last frame or event.
    pub durations: Option<&'a Durations>,
    pub interval: Option<Interval>,
}

/// What did not line up between a system and the reference, or was changed to be scored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// The system's recordings that the reference lacks. They are not scored.
    pub unknown_files: Vec<String>,
    /// Scored classes that have no reference event.
    pub classes_without_references: Vec<String>,
    /// References that curve and intersection metrics join to one of their class that they
    /// overlap or touch.
    pub merged_references: usize,
    /// References of no length, which curve and intersection metrics leave out.
    pub instant_references: usize,
}

pub(crate) struct Clip {
    pub name: String,
    /// As given, with class numbers.
    pub events: Vec<(usize, Span)>,
    pub tracks: Tracks,
    pub duration: Option<f64>,
}

pub(crate) struct Corpus {
    pub classes: Vec<String>,
    pub clips: Vec<Clip>,
    pub compat: Compat,
    pub interval: Option<Interval>,
    pub notes: Notes,
    has_durations: bool,
    class_numbers: HashMap<String, usize>,
}

impl Corpus {
    pub fn new(reference: &StrongTable, other_classes: &[String], setup: &Setup) -> Self {
        let classes: BTreeSet<String> = match setup.classes {
            Some(picked) => picked.iter().cloned().collect(),
            None => reference
                .classes()
                .into_iter()
                .chain(other_classes.iter().cloned())
                .collect(),
        };
        let mut corpus = Self {
            class_numbers: classes.iter().cloned().zip(0..).collect(),
            classes: classes.into_iter().collect(),
            clips: Vec::with_capacity(reference.len()),
            compat: setup.compat,
            interval: setup.interval,
            notes: Notes::default(),
            has_durations: setup.durations.is_some(),
        };
        let mut is_referenced = vec![false; corpus.classes.len()];
        for recording in reference.recordings() {
            let events = corpus.numbered(&recording.labels);
            events
                .iter()
                .for_each(|&(class, _)| is_referenced[class] = true);
            let tracks = Tracks::merge(&events);
            let instants = events
                .iter()
                .filter(|(_, span)| span.length() <= 0.0)
                .count();
            corpus.notes.instant_references += instants;
            corpus.notes.merged_references += events.len() - instants - tracks.span_count();
            let duration = setup
                .durations
                .and_then(|it| it.get(&recording.filename))
                .copied();
            corpus.clips.push(Clip {
                name: recording.filename.clone(),
                events,
                tracks,
                duration,
            });
        }
        let unreferenced = corpus
            .classes
            .iter()
            .zip(is_referenced)
            .filter(|(_, seen)| !seen);
        corpus.notes.classes_without_references =
            unreferenced.map(|(name, _)| name.clone()).collect();
        corpus
    }

    pub fn class_number(&self, name: &str) -> Option<usize> {
        self.class_numbers.get(name).copied()
    }

    /// The events of the scored classes.
    pub fn numbered(&self, events: &[Event]) -> Vec<(usize, Span)> {
        let number = |event: &Event| {
            Some((
                self.class_number(&event.class)?,
                Span {
                    onset: event.onset,
                    offset: event.offset,
                },
            ))
        };
        events.iter().filter_map(number).collect()
    }

    /// Each of a system's recordings with its place in the reference. Others go into the notes.
    pub fn align<'t, T>(
        &mut self,
        reference: &StrongTable,
        system: &'t Table<T>,
    ) -> Vec<(usize, &'t T)> {
        let mut known = Vec::new();
        for (index, recording) in system.recordings().iter().enumerate() {
            // Of `a.wav` and `a.flac`, only one is the reference's `a.wav`.
            let is_mutual = |&clip: &usize| {
                system
                    .position(&self.clips[clip].name)
                    .is_none_or(|it| it == index)
            };
            match reference.position(&recording.filename).filter(is_mutual) {
                Some(clip) => known.push((clip, &recording.labels)),
                None => self.notes.unknown_files.push(recording.filename.clone()),
            }
        }
        known
    }

    /// Refuses durations that cover only some of the recordings.
    pub fn check_durations(&self) -> Result<()> {
        let mut lacking = self
            .clips
            .iter()
            .filter(|clip| self.has_durations && clip.duration.is_none());
        match lacking.next() {
            Some(clip) => Err(Error::NoDuration {
                count: 1 + lacking.count(),
                first: clip.name.clone(),
            }),
            None => Ok(()),
        }
    }
}
