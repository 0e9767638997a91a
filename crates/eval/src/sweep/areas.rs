//! Areas under the precision-recall and ROC curves.

use super::{Counting, OperatingPoint};
use crate::error::{Result, require_share};
use crate::figures::Scalar;
use crate::scored::Scored;

impl Scored<'_> {
    /// The mean over classes of the sum of precision times the rise in recall.
    pub fn average_precision(&self, counting: &Counting) -> Result<Scalar> {
        self.mean_area(counting, average_precision)
    }

    /// mpAUC: the mean over classes of the area under the segment ROC up to a false positive rate
    /// of `max_fpr`, divided by `max_fpr`.
    pub fn partial_auc(&self, segment_length: f64, max_fpr: f64) -> Result<Scalar> {
        require_share("highest false positive rate", max_fpr)?;
        self.mean_area(&Counting::Segments(segment_length), |points| {
            partial_auc(&points, max_fpr)
        })
    }

    fn mean_area(
        &self,
        counting: &Counting,
        area: impl Fn(Vec<OperatingPoint>) -> f64 + Sync,
    ) -> Result<Scalar> {
        let weightings = self.weightings()?;
        let classes = self.for_each_class(|class| {
            let sweep = self.sweep(class, counting)?;
            Ok(weightings
                .iter()
                .map(|weights| area(sweep.points(weights).collect()))
                .collect())
        })?;
        let figures = |areas: &[&f64]| {
            Scalar::flat_mean(&areas.iter().map(|&&area| area).collect::<Vec<_>>())
        };
        Ok(Scalar::from_flat(
            self.classes(),
            &self.estimate(&classes, figures),
        ))
    }
}

/// Events merge as the threshold falls, so a recall can come about twice. Its best precision counts.
fn average_precision(points: Vec<OperatingPoint>) -> f64 {
    let references = points[0].references;
    let mut precisions = vec![0.0_f64; references as usize + 1];
    for point in &points {
        let best = &mut precisions[point.hits as usize];
        *best = best.max(point.precision());
    }
    let (mut sum, mut last_hits) = (0.0, 0);
    for (hits, precision) in precisions
        .into_iter()
        .enumerate()
        .filter(|&(_, it)| it > 0.0)
    {
        sum += precision * (hits - last_hits) as f64;
        last_hits = hits;
    }
    sum / references
}

fn partial_auc(points: &[OperatingPoint], max_fpr: f64) -> f64 {
    let limit = max_fpr * points[points.len() - 1].false_alarms;
    let mut area = 0.0;
    for [from, to] in points
        .array_windows()
        .take_while(|[from, _]| from.false_alarms < limit)
    {
        let width = to.false_alarms.min(limit) - from.false_alarms;
        if width > 0.0 {
            let rise = (to.hits - from.hits) * width / (to.false_alarms - from.false_alarms);
            area += width * (from.hits + rise / 2.0);
        }
    }
    area / (limit * points[0].references)
}
