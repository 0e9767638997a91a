//! Stretches of time and how much they overlap.

use std::ops::Range;

use crate::error::{Result, require_share};

/// Seconds as a whole number of microseconds, so that 0.9 - 0.7 equals 0.2.
pub(crate) fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round_ties_even()
}

/// Whether `covered` seconds are at least `share` of a span.
pub(crate) fn covers(covered: f64, share: f64, span: Span) -> bool {
    covered > 0.0 && microseconds(covered) >= microseconds(share * span.length())
}

/// The shares of overlap that intersection-based counting asks for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Criteria {
    /// A detection is false unless references of its class cover this share of it.
    pub dtc: f64,
    /// A reference is found if detections that are not false cover this share of it.
    pub gtc: f64,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { dtc: 0.5, gtc: 0.5 }
    }
}

impl Criteria {
    pub(crate) fn check(&self) -> Result<()> {
        require_share("detection tolerance criterion", self.dtc)?;
        require_share("ground truth criterion", self.gtc)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Span {
    pub onset: f64,
    pub offset: f64,
}

impl Span {
    pub fn length(self) -> f64 {
        self.offset - self.onset
    }

    pub fn overlap(self, other: Self) -> f64 {
        (self.offset.min(other.offset) - self.onset.max(other.onset)).max(0.0)
    }
}

/// Which of some sorted, disjoint spans overlap `span`.
pub(crate) fn overlapping(track: &[Span], span: Span) -> Range<usize> {
    let start = track.partition_point(|other| other.offset <= span.onset);
    start..start + track[start..].partition_point(|other| other.onset < span.offset)
}

/// The seconds of `span` that some sorted, disjoint spans cover.
pub(crate) fn coverage(track: &[Span], span: Span) -> f64 {
    track[overlapping(track, span)]
        .iter()
        .map(|other| other.overlap(span))
        .sum()
}

/// When each class of a recording sounds, as sorted spans that neither touch nor are empty.
pub(crate) struct Tracks(Vec<(usize, Vec<Span>)>);

impl Tracks {
    pub fn merge(events: &[(usize, Span)]) -> Self {
        let mut events: Vec<_> = events
            .iter()
            .filter(|(_, span)| span.length() > 0.0)
            .collect();
        events.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.onset.total_cmp(&b.1.onset)));
        let merged = events.chunk_by(|a, b| a.0 == b.0).map(|of_class| {
            let mut track: Vec<Span> = Vec::new();
            for (_, span) in of_class {
                match track.last_mut() {
                    Some(last) if span.onset <= last.offset => {
                        last.offset = last.offset.max(span.offset)
                    }
                    _ => track.push(*span),
                }
            }
            (of_class[0].0, track)
        });
        Self(merged.collect())
    }

    pub fn of(&self, class: usize) -> &[Span] {
        self.0
            .binary_search_by_key(&class, |(class, _)| *class)
            .map_or(&[], |index| &self.0[index].1)
    }

    /// The classes that sound at all, each with its spans.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[Span])> {
        self.0
            .iter()
            .map(|(class, track)| (*class, track.as_slice()))
    }

    pub fn span_count(&self) -> usize {
        self.iter().map(|(_, track)| track.len()).sum()
    }
}
