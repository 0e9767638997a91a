//! The one sweep over all thresholds.
//!
//! As a class's threshold falls, its counts change only at the values of its scores. A way of
//! [`Counting`] lists those changes for each recording; sorted by score and summed, they are the
//! exact curve. Classes are swept one at a time, so memory does not grow with their number.

mod areas;
mod best_f;
mod changes;
mod psds;
mod runs;

use rayon::prelude::*;

use changes::{Change, Counter};
pub use psds::{Psds, PsdsSettings, Staircase};

use crate::collars::Collars;
use crate::error::Result;
use crate::figures::{Counts, Figure};
use crate::interval::Spread;
use crate::overlap::Criteria;
use crate::scored::Scored;

/// What makes a hit and a false alarm at a threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Counting {
    /// Segments of this many seconds, each with the highest score of its frames.
    Segments(f64),
    Events(Collars),
    Intersections(Criteria),
}

impl Default for Counting {
    fn default() -> Self {
        Self::Segments(1.0)
    }
}

/// A class's counts when the frames that score at least `score` are detected.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OperatingPoint {
    pub score: f64,
    pub hits: f64,
    pub false_alarms: f64,
    pub references: f64,
}

impl OperatingPoint {
    /// 1 where nothing is detected.
    pub fn precision(&self) -> f64 {
        let detected = self.hits + self.false_alarms;
        if detected > 0.0 {
            self.hits / detected
        } else {
            1.0
        }
    }

    /// NaN for a class with no references.
    pub fn recall(&self) -> f64 {
        self.hits / self.references
    }

    fn counts(&self) -> Counts {
        Counts {
            hits: self.hits,
            detected: self.hits + self.false_alarms,
            expected: self.references,
        }
    }
}

/// One class's changes, from the highest score down.
struct Sweep {
    changes: Vec<Change>,
    /// How many references each clip has.
    references: Vec<u32>,
}

impl Sweep {
    /// The curve when each clip counts `weights[clip]` times, starting where nothing is detected.
    /// With each point comes the sum of its cross-triggers, each worth `cross_weights[class]`.
    fn points_with_cross_triggers(
        &self,
        weights: &[u16],
        cross_weights: &[f64],
    ) -> impl Iterator<Item = (OperatingPoint, f64)> {
        let references = self
            .references
            .iter()
            .zip(weights)
            .map(|(&count, &weight)| f64::from(count) * f64::from(weight))
            .sum();
        let start = (
            OperatingPoint {
                score: f64::INFINITY,
                hits: 0.0,
                false_alarms: 0.0,
                references,
            },
            0.0,
        );
        let levels = self.changes.chunk_by(|a, b| a.score == b.score);
        std::iter::once(start).chain(levels.scan(start, |(point, cross_triggers), level| {
            point.score = level[0].score;
            for change in level {
                let step = f64::from(change.step) * f64::from(weights[change.clip as usize]);
                match change.counter {
                    Counter::HITS => point.hits += step,
                    Counter::FALSE_ALARMS => point.false_alarms += step,
                    counter => *cross_triggers += step * cross_weights[counter.crossed_class()],
                }
            }
            Some((*point, *cross_triggers))
        }))
    }

    fn points(&self, weights: &[u16]) -> impl Iterator<Item = OperatingPoint> {
        self.points_with_cross_triggers(weights, &[])
            .map(|(point, _)| point)
    }
}

impl Scored<'_> {
    /// A class's counts at every threshold where they may change, from the highest down. The
    /// class is given by its place in [`classes`](Self::classes).
    pub fn curve(&self, class: usize, counting: &Counting) -> Result<Vec<OperatingPoint>> {
        Ok(self
            .sweep(class, counting)?
            .points(&self.even_weights())
            .collect())
    }

    fn even_weights(&self) -> Vec<u16> {
        vec![1; self.durations.len()]
    }

    /// The weights of the clips: even ones first, then those of each replicate.
    fn weightings(&self) -> Result<Vec<Vec<u16>>> {
        let mut weightings = vec![self.even_weights()];
        if let Some(interval) = self.corpus.interval {
            weightings.extend(interval.weightings(self.durations.len())?);
        }
        Ok(weightings)
    }

    fn for_each_class<T: Send>(
        &self,
        job: impl Fn(usize) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        (0..self.classes().len()).into_par_iter().map(job).collect()
    }

    /// Joins the classes' results into figures with intervals. Each class has several results:
    /// that on all the data, then one for each replicate.
    fn estimate<T>(&self, classes: &[Vec<T>], figures: impl Fn(&[&T]) -> Vec<f64>) -> Vec<Figure> {
        let version = |index: usize| {
            figures(
                &classes
                    .iter()
                    .map(|class| &class[index])
                    .collect::<Vec<_>>(),
            )
        };
        let mut spread = Spread::around(version(0), self.corpus.interval);
        for replicate in 1..classes.first().map_or(0, Vec::len) {
            spread.add(&version(replicate), 1.0);
        }
        spread.finish()
    }
}
