//! Metrics of hard decisions. Each is a way of counting hits, detections and references.

mod confusion;
mod counting;

use sedge_labels::StrongTable;

pub use confusion::Confusion;
use counting::Tally;

use crate::collars::Collars;
use crate::corpus::{Clip, Compat, Corpus, Notes, Setup};
use crate::error::Result;
use crate::figures::{Counts, Row, Summary};
use crate::interval::{Additive, UnitSink};
use crate::overlap::{Criteria, Span};
use crate::segments::Segments;

type Events = [(usize, Span)];

/// A system's detected events, lined up with the reference.
///
/// The reference decides which recordings are scored. One that the detections do not name has no
/// detections.
pub struct Decisions {
    corpus: Corpus,
    detections: Vec<Vec<(usize, Span)>>,
}

impl Decisions {
    pub fn new(reference: &StrongTable, detections: &StrongTable, setup: &Setup) -> Self {
        let mut corpus = Corpus::new(reference, &detections.classes(), setup);
        let mut numbered = vec![Vec::new(); corpus.clips.len()];
        for (clip, events) in corpus.align(reference, detections) {
            numbered[clip].extend(corpus.numbered(events));
        }
        Self {
            corpus,
            detections: numbered,
        }
    }

    pub fn notes(&self) -> &Notes {
        &self.corpus.notes
    }

    /// The scored classes, sorted.
    pub fn classes(&self) -> &[String] {
        &self.corpus.classes
    }

    /// Event-based figures: a hit is a pair in a largest one-to-one matching within the collars.
    pub fn event(&self, collars: &Collars) -> Result<Summary> {
        collars.check()?;
        let compat = self.corpus.compat;
        let convention = if compat == Compat::SedEval {
            Convention::SedEvalEvents
        } else {
            Convention::Own
        };
        self.score(convention, |clip, detections, mut tally, sink| {
            counting::events(clip, detections, collars, compat, &mut tally)?;
            sink(tally.sums(), 1.0);
            Ok(())
        })
    }

    /// Segment-based figures: a class is active in each segment of `length` seconds that one of
    /// its events touches.
    pub fn segment(&self, length: f64) -> Result<Summary> {
        let segments = Segments::new(length, self.corpus.compat)?;
        let is_sed_eval = self.corpus.compat == Compat::SedEval;
        if !is_sed_eval {
            self.corpus.check_durations()?;
        }
        let convention = if is_sed_eval {
            Convention::SedEvalSegments
        } else {
            Convention::Own
        };
        self.score(convention, |clip, detections, tally, sink| {
            // DCASE's baselines give sed_eval no file lengths.
            let duration = clip.duration.filter(|_| !is_sed_eval);
            counting::segments(&clip.events, detections, segments, duration, tally, sink);
            Ok(())
        })
    }

    /// Intersection-based figures: hits and false alarms are judged by overlap.
    pub fn intersection(&self, criteria: &Criteria) -> Result<Summary> {
        criteria.check()?;
        self.score(Convention::Own, |clip, detections, mut tally, sink| {
            counting::intersections(&clip.tracks, detections, criteria, &mut tally);
            sink(tally.sums(), 1.0);
            Ok(())
        })
    }

    /// Clip tagging figures: a class is active in a recording that has one of its events.
    pub fn tagging(&self) -> Result<Summary> {
        self.score(Convention::Own, |clip, detections, mut tally, sink| {
            counting::tags(&clip.events, detections, &mut tally);
            sink(tally.sums(), 1.0);
            Ok(())
        })
    }

    fn score(
        &self,
        convention: Convention,
        count: impl Fn(&Clip, &Events, Tally, UnitSink) -> Result<()>,
    ) -> Result<Summary> {
        let metric = Metric {
            decisions: self,
            convention,
            count,
        };
        let flat = metric.estimate(self.corpus.clips.len(), self.corpus.interval)?;
        Ok(Summary::from_flat(&self.corpus.classes, &flat, true))
    }
}

/// What becomes of a ratio with nothing to divide by.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    Own,
    /// With `empty_system_output_handling="zero_score"`, which only its event metrics have.
    SedEvalEvents,
    SedEvalSegments,
}

impl Convention {
    fn row(self, counts: Counts, errors: f64) -> Row {
        if self == Self::Own {
            return counts.row(errors);
        }
        let is_zero_score = self == Self::SedEvalEvents && counts.detected == 0.0;
        let precision = if is_zero_score {
            0.0
        } else {
            counts.hits / counts.detected
        };
        let recall = counts.hits / counts.expected;
        let f = if precision.is_nan() || recall.is_nan() {
            f64::NAN
        } else {
            counts.f()
        };
        [
            f,
            precision,
            recall,
            errors / (counts.expected + f64::EPSILON),
        ]
    }
}

struct Metric<'a, F> {
    decisions: &'a Decisions,
    convention: Convention,
    count: F,
}

impl<F: Fn(&Clip, &Events, Tally, UnitSink) -> Result<()>> Additive for Metric<'_, F> {
    fn width(&self) -> usize {
        Tally::width(self.decisions.corpus.classes.len())
    }

    fn visit(&self, clip: usize, sink: UnitSink) -> Result<()> {
        let Decisions { corpus, detections } = self.decisions;
        (self.count)(
            &corpus.clips[clip],
            &detections[clip],
            Tally::new(corpus.classes.len()),
            sink,
        )
    }

    fn figures(&self, sums: &[f64]) -> Vec<f64> {
        let (classes, substitutions) = Tally::read(sums);
        let all = Counts::total(classes.clone());
        let rows: Vec<_> = classes
            .map(|class| self.convention.row(class, class.errors()))
            .collect();
        // A substitution is one error, though it is a miss for one class and a false alarm for another.
        Summary::flat(
            self.convention.row(all, all.errors() - substitutions),
            &rows,
        )
    }
}
