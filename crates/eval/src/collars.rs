use std::ops::Range;

use crate::corpus::Compat;
use crate::error::{Error, Result, require_amount};
use crate::overlap::{Span, microseconds};

/// Bounds the memory that matching one recording's events takes.
const MAX_PAIRS: usize = 50_000_000;

/// How near a detection's ends must be to a reference's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Collars {
    /// Seconds between the onsets, or `None` to ignore them.
    pub onset: Option<f64>,
    /// Seconds between the offsets, or `None` to ignore them.
    pub offset: Option<f64>,
    /// The offset collar widens to this share of the reference's length.
    pub offset_share: f64,
}

/// DCASE Task 4's collars: 0.2 s and 20%.
impl Default for Collars {
    fn default() -> Self {
        Self {
            onset: Some(0.2),
            offset: Some(0.2),
            offset_share: 0.2,
        }
    }
}

impl Collars {
    pub(crate) fn check(&self) -> Result<()> {
        self.onset.or(self.offset).ok_or(Error::NoCollar)?;
        require_amount("onset collar", self.onset.unwrap_or(0.0))?;
        require_amount("offset collar", self.offset.unwrap_or(0.0))?;
        require_amount("offset share", self.offset_share)
    }

    fn offset_collar(&self, reference: Span) -> Option<f64> {
        self.offset
            .map(|collar| collar.max(self.offset_share * reference.length()))
    }

    fn fit(&self, reference: Span, detection: Span, compat: Compat) -> bool {
        let within = |distance: f64, collar: Option<f64>| {
            collar.is_none_or(|collar| match compat {
                Compat::Off => microseconds(distance.abs() - collar) <= 0.0,
                Compat::SedEval => distance.abs() <= collar,
            })
        };
        within(reference.onset - detection.onset, self.onset)
            && within(
                reference.offset - detection.offset,
                self.offset_collar(reference),
            )
    }

    /// For each reference, the detections that fit it, in their given order.
    pub(crate) fn candidates(
        &self,
        references: &[Span],
        detections: &[Span],
        compat: Compat,
        filename: &str,
    ) -> Result<Vec<Vec<u32>>> {
        let key = |span: Span| {
            if self.onset.is_some() {
                span.onset
            } else {
                span.offset
            }
        };
        let mut sorted: Vec<(f64, u32)> =
            detections.iter().map(|&span| key(span)).zip(0..).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        let nearby = |reference: Span| -> Range<usize> {
            let reach = self.onset.or(self.offset_collar(reference)).unwrap_or(0.0) + 2e-6;
            sorted.partition_point(|other| other.0 < key(reference) - reach)
                ..sorted.partition_point(|other| other.0 <= key(reference) + reach)
        };
        let pairs = references
            .iter()
            .map(|&reference| nearby(reference).len())
            .sum();
        if pairs > MAX_PAIRS {
            return Err(Error::TooManyPairs {
                filename: filename.into(),
                pairs,
                limit: MAX_PAIRS,
            });
        }
        let fitting = |&reference: &Span| {
            let nearby = sorted[nearby(reference)].iter().map(|&(_, index)| index);
            let mut fitting: Vec<_> = nearby
                .filter(|&it| self.fit(reference, detections[it as usize], compat))
                .collect();
            fitting.sort_unstable();
            fitting
        };
        Ok(references.iter().map(fitting).collect())
    }
}
