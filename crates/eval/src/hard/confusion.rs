use std::collections::BTreeMap;

use super::Decisions;
use crate::overlap::{Span, Tracks, coverage};

/// How often one class was detected where another sounded, by their places in
/// [`Decisions::classes`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Confusion {
    /// `None` for detections that overlap no reference.
    pub reference: Option<usize>,
    /// `None` for references that no detection of their class overlaps.
    pub detected: Option<usize>,
    pub count: usize,
}

impl Decisions {
    /// Counts each detection under its own class if it overlaps a reference of it, or else under
    /// the class that covers most of it. Events of a class that touch count as one.
    pub fn confusions(&self) -> Vec<Confusion> {
        let mut counts = BTreeMap::new();
        for (clip, detections) in self.corpus.clips.iter().zip(&self.detections) {
            let detections = Tracks::merge(detections);
            for (class, track) in detections.iter() {
                for &span in track {
                    *counts
                        .entry((what_sounds(&clip.tracks, class, span), Some(class)))
                        .or_default() += 1;
                }
            }
            for (class, track) in clip.tracks.iter() {
                for _ in track
                    .iter()
                    .filter(|&&span| coverage(detections.of(class), span) == 0.0)
                {
                    *counts.entry((Some(class), None)).or_default() += 1;
                }
            }
        }
        let confusion = |((reference, detected), count)| Confusion {
            reference,
            detected,
            count,
        };
        counts.into_iter().map(confusion).collect()
    }
}

fn what_sounds(references: &Tracks, detected: usize, span: Span) -> Option<usize> {
    if coverage(references.of(detected), span) > 0.0 {
        return Some(detected);
    }
    let covered = references
        .iter()
        .map(|(class, track)| (class, coverage(track, span)));
    covered
        .filter(|&(_, seconds)| seconds > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(class, _)| class)
}
