//! Cutting time into segments of equal length.

use std::ops::Range;

use crate::corpus::Compat;
use crate::error::{Result, require};
use crate::overlap::{Span, microseconds};

/// How the values within a segment become one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pooling {
    /// Weighted by overlap.
    #[default]
    Mean,
    Max,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Segments {
    length: f64,
    compat: Compat,
}

impl Segments {
    pub fn new(length: f64, compat: Compat) -> Result<Self> {
        require(
            (1e-3..=1e9).contains(&length),
            "segment length",
            "from 0.001 to 1e9 seconds",
            length,
        )?;
        Ok(Self { length, compat })
    }

    /// A time in segments. One that is an edge to the microsecond lands exactly on it.
    fn position(self, seconds: f64) -> f64 {
        let position = seconds / self.length;
        let nearest = position.round();
        let is_edge =
            self.compat == Compat::Off && microseconds(seconds - nearest * self.length) == 0.0;
        if is_edge { nearest } else { position }
    }

    /// How many segments cover a duration.
    pub fn count(self, duration: f64) -> u64 {
        self.position(duration).ceil() as u64
    }

    /// The segments that a span touches.
    pub fn of(self, span: Span) -> Range<u64> {
        self.position(span.onset).floor() as u64..self.count(span.offset)
    }

    /// The edges of the segments that cover a duration.
    pub fn edges(self, duration: f64) -> Vec<f64> {
        (0..=self.count(duration))
            .map(|index| index as f64 * self.length)
            .collect()
    }
}

/// Resamples a step function, which has `values` between `edges`, to the cells between `cells`.
/// A cell that it does not reach gets 0, and half a microsecond of overlap is none.
pub(crate) fn pool(edges: &[f64], values: &[f64], cells: &[f64], pooling: Pooling) -> Vec<f64> {
    const TOLERANCE: f64 = 0.5e-6;
    let mut first = 0;
    let pool_cell = |cell: &[f64]| {
        while first < values.len() && edges[first + 1] <= cell[0] + TOLERANCE {
            first += 1;
        }
        let count = edges[first..values.len()]
            .iter()
            .take_while(|&&onset| onset < cell[1] - TOLERANCE)
            .count();
        match (&values[first..first + count], pooling) {
            ([], _) => 0.0,
            ([only], _) => *only,
            (inside, Pooling::Max) => inside.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            (inside, Pooling::Mean) => {
                let (mut sum, mut seconds) = (0.0, 0.0);
                for (value, step) in inside.iter().zip(edges[first..].windows(2)) {
                    let overlap = step[1].min(cell[1]) - step[0].max(cell[0]);
                    sum += overlap * value;
                    seconds += overlap;
                }
                sum / seconds
            }
        }
    };
    cells.windows(2).map(pool_cell).collect()
}
