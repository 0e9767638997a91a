use super::Events;
use crate::collars::Collars;
use crate::corpus::{Clip, Compat};
use crate::error::Result;
use crate::figures::Counts;
use crate::interval::UnitSink;
use crate::matching::Matching;
use crate::overlap::{Criteria, Span, Tracks, coverage, covers};
use crate::segments::Segments;

const HITS: usize = 0;
const DETECTED: usize = 1;
const EXPECTED: usize = 2;

/// The counts of one segment or file: three for each class, and then the substitutions.
pub(super) struct Tally(Vec<f64>);

impl Tally {
    pub fn width(classes: usize) -> usize {
        3 * classes + 1
    }

    pub fn new(classes: usize) -> Self {
        Self(vec![0.0; Self::width(classes)])
    }

    pub fn sums(&self) -> &[f64] {
        &self.0
    }

    pub fn read(sums: &[f64]) -> (impl Iterator<Item = Counts> + Clone, f64) {
        let (classes, substitutions) = sums.as_chunks::<3>();
        let counts = |it: &[f64; 3]| Counts {
            hits: it[HITS],
            detected: it[DETECTED],
            expected: it[EXPECTED],
        };
        (classes.iter().map(counts), substitutions[0])
    }

    fn count(&mut self, class: usize, kind: usize) -> &mut f64 {
        &mut self.0[3 * class + kind]
    }

    fn substitutions(&mut self) -> &mut f64 {
        self.0
            .last_mut()
            .expect("a tally ends with its substitutions")
    }

    /// With each class marked as detected, expected, both or neither, fills in the rest.
    fn settle_marks(&mut self) {
        for class in self.0.as_chunks_mut::<3>().0 {
            class[HITS] = class[DETECTED] * class[EXPECTED];
        }
        let all = Counts::total(Self::read(&self.0).0);
        *self.substitutions() = all.detected.min(all.expected) - all.hits;
    }
}

pub(super) fn events(
    clip: &Clip,
    detections: &Events,
    collars: &Collars,
    compat: Compat,
    tally: &mut Tally,
) -> Result<()> {
    let spans = |events: &Events| -> Vec<Span> { events.iter().map(|&(_, span)| span).collect() };
    let timely =
        collars.candidates(&spans(&clip.events), &spans(detections), compat, &clip.name)?;
    let of_same_class = |(timely, &(class, _)): (&Vec<u32>, &(usize, Span))| {
        timely
            .iter()
            .copied()
            .filter(|&detection| detections[detection as usize].0 == class)
            .collect()
    };
    let matching = Matching::of_all(
        timely.iter().zip(&clip.events).map(of_same_class).collect(),
        detections.len(),
    );

    let mut is_used: Vec<_> = (0..detections.len())
        .map(|it| matching.has_detection(it))
        .collect();
    for (reference, &(class, _)) in clip.events.iter().enumerate() {
        *tally.count(class, EXPECTED) += 1.0;
        if matching.has_reference(reference) {
            *tally.count(class, HITS) += 1.0;
        } else if let Some(&stand_in) = timely[reference].iter().find(|&&it| !is_used[it as usize])
        {
            is_used[stand_in as usize] = true;
            *tally.substitutions() += 1.0;
        }
    }
    detections
        .iter()
        .for_each(|&(class, _)| *tally.count(class, DETECTED) += 1.0);
    Ok(())
}

/// Walks from boundary to boundary, so the work does not depend on how many segments lie between.
pub(super) fn segments(
    references: &Events,
    detections: &Events,
    segments: Segments,
    duration: Option<f64>,
    mut tally: Tally,
    sink: UnitSink,
) {
    let mut boundaries = Vec::with_capacity(2 * (references.len() + detections.len()));
    for (events, kind) in [(references, EXPECTED), (detections, DETECTED)] {
        for &(class, span) in events {
            let active = segments.of(span);
            boundaries.extend([
                (active.start, class, kind, 1),
                (active.end, class, kind, -1),
            ]);
        }
    }
    boundaries.sort_unstable_by_key(|&(segment, ..)| segment);
    let last_boundary = boundaries.last().map_or(0, |&(segment, ..)| segment);
    let end = duration.map_or(last_boundary, |duration| segments.count(duration));

    let mut open_events = vec![0i64; tally.0.len()];
    let mut done = 0;
    let mut advance = |tally: &mut Tally, segment: u64| {
        if segment > done {
            tally.settle_marks();
            sink(tally.sums(), (segment - done) as f64);
            done = segment;
        }
    };
    for (segment, class, kind, step) in boundaries {
        advance(&mut tally, segment.min(end));
        let open = &mut open_events[3 * class + kind];
        *open += step;
        *tally.count(class, kind) = f64::from(*open > 0);
    }
    advance(&mut tally, end);
}

pub(super) fn intersections(
    references: &Tracks,
    detections: &Events,
    criteria: &Criteria,
    tally: &mut Tally,
) {
    for (class, track) in references.iter() {
        *tally.count(class, EXPECTED) = track.len() as f64;
    }
    for (class, detected) in Tracks::merge(detections).iter() {
        let expected = references.of(class);
        let is_relevant = |&span: &Span| covers(coverage(expected, span), criteria.dtc, span);
        let relevant: Vec<_> = detected.iter().copied().filter(is_relevant).collect();
        let hits = expected
            .iter()
            .filter(|&&span| covers(coverage(&relevant, span), criteria.gtc, span))
            .count();
        *tally.count(class, HITS) = hits as f64;
        *tally.count(class, DETECTED) = (hits + detected.len() - relevant.len()) as f64;
    }
}

pub(super) fn tags(references: &Events, detections: &Events, tally: &mut Tally) {
    for (events, kind) in [(references, EXPECTED), (detections, DETECTED)] {
        events
            .iter()
            .for_each(|&(class, _)| *tally.count(class, kind) = 1.0);
    }
    tally.settle_marks();
}
