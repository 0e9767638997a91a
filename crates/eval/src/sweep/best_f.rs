//! F at each class's best threshold, and its jackknife.

use super::changes::{Change, Counter};
use super::{Counting, OperatingPoint, Sweep};
use crate::error::Result;
use crate::figures::{Counts, Summary};
use crate::interval::{Interval, Unit};
use crate::scored::Scored;

impl Scored<'_> {
    /// The figures at each class's threshold of highest F, the highest such threshold if several
    /// tie. It is tuned on the scored data, so it is an upper bound. Every replicate of an interval
    /// picks its own thresholds.
    pub fn best_f(&self, counting: &Counting) -> Result<Summary> {
        let left_out = match (counting, self.corpus.interval) {
            (Counting::Segments(_), Some(Interval::Jackknife { unit, .. })) => Some(unit),
            _ => None,
        };
        let weightings = if left_out.is_some() {
            vec![self.even_weights()]
        } else {
            self.weightings()?
        };
        let results = self.for_each_class(|class| {
            let sweep = self.sweep(class, counting)?;
            let mut versions: Vec<_> = weightings
                .iter()
                .map(|weights| best_point(&sweep, weights).counts())
                .collect();
            if let Some(unit) = left_out {
                versions.extend(leave_each_out(&sweep, &weightings[0], unit));
            }
            Ok((versions, threshold(&sweep, &weightings[0])))
        })?;
        let (classes, thresholds): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let flat = self.estimate(&classes, |classes| {
            let rows: Vec<_> = classes.iter().map(|class| class.row(f64::NAN)).collect();
            Summary::flat(
                Counts::total(classes.iter().map(|&&class| class)).row(f64::NAN),
                &rows,
            )
        });
        let mut summary = Summary::from_flat(self.classes(), &flat, false);
        summary
            .classes
            .iter_mut()
            .zip(thresholds)
            .for_each(|(class, threshold)| class.threshold = Some(threshold));
        Ok(summary)
    }
}

/// Segments that score minus infinity are on the curve, but no threshold detects them.
fn reachable(sweep: &Sweep, weights: &[u16]) -> impl Iterator<Item = OperatingPoint> {
    sweep
        .points(weights)
        .filter(|point| point.score > f64::NEG_INFINITY)
}

fn best_point(sweep: &Sweep, weights: &[u16]) -> OperatingPoint {
    let better = |best: OperatingPoint, point: OperatingPoint| {
        if point.counts().f() > best.counts().f() {
            point
        } else {
            best
        }
    };
    reachable(sweep, weights)
        .reduce(better)
        .expect("a curve starts where nothing is detected")
}

/// Halfway between the best point's score and the next lower one.
fn threshold(sweep: &Sweep, weights: &[u16]) -> f64 {
    let best = best_point(sweep, weights);
    match reachable(sweep, weights).find(|point| point.score < best.score) {
        _ if best.references == 0.0 => f64::NAN,
        _ if best.score == f64::INFINITY => best.score,
        // The middle of two neighbouring floats may round up to the higher.
        Some(next) => best.score.midpoint(next.score).min(best.score.next_down()),
        None => f64::NEG_INFINITY,
    }
}

/// The counts at the best threshold without each segment or file in turn.
///
/// Leaving out a unit can raise F only so far. So the thresholds are tried in the order of their F
/// on all the data, until none that is left can win, which is seldom after more than a few.
fn leave_each_out(sweep: &Sweep, even_weights: &[u16], unit: Unit) -> Vec<Counts> {
    let mut contenders: Vec<_> = reachable(sweep, even_weights).collect();
    let start = contenders[0];
    // A threshold that adds only false alarms never beats the one before it.
    contenders.dedup_by_key(|point| point.hits);
    contenders.sort_by(|a, b| b.counts().f().total_cmp(&a.counts().f()));

    let (units, unit_of): (usize, fn(&Change) -> u32) = match unit {
        Unit::Segment => (sweep.changes.len(), |change| change.segment),
        Unit::File => (sweep.references.len(), |change| change.clip),
    };
    let mut by_unit = sweep.changes.clone();
    by_unit.sort_by_key(unit_of);
    let mut replicates = vec![best_point(sweep, even_weights).counts(); units];
    for segments in by_unit.chunk_by(|a, b| unit_of(a) == unit_of(b)) {
        replicates[unit_of(&segments[0]) as usize] =
            best_without(segments, start, &contenders).counts();
    }
    replicates
}

/// `segments` come from the highest score down, and `contenders` from the highest F down.
fn best_without(
    segments: &[Change],
    start: OperatingPoint,
    contenders: &[OperatingPoint],
) -> OperatingPoint {
    let mut positives_above = vec![0.0];
    for segment in segments {
        positives_above.push(
            positives_above[positives_above.len() - 1]
                + f64::from(segment.counter == Counter::HITS),
        );
    }
    let positives = positives_above[segments.len()];
    let references = start.references - positives;
    // F's denominator is at least the references, and loses at most this much.
    let shrinkage = segments.len() as f64 + positives;
    let most_gain = start.references / (start.references - shrinkage).max(0.0) * (1.0 + 1e-12);

    let mut best = OperatingPoint {
        references,
        ..start
    };
    for point in contenders.iter().filter(|_| references > 0.0) {
        if point.counts().f() * most_gain < best.counts().f() {
            break;
        }
        let above = segments.partition_point(|segment| segment.score >= point.score);
        let rest = OperatingPoint {
            score: point.score,
            hits: point.hits - positives_above[above],
            false_alarms: point.false_alarms - (above as f64 - positives_above[above]),
            references,
        };
        if (rest.counts().f(), rest.score) > (best.counts().f(), best.score) {
            best = rest;
        }
    }
    best
}
