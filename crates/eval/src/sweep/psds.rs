//! The polyphonic sound detection score (Bilen et al., 2020), over all thresholds.

use super::changes::Scope;
use super::{Counting, Sweep};
use crate::error::{Result, require, require_amount, require_share};
use crate::figures::{Scalar, mean};
use crate::overlap::Criteria;
use crate::scored::Scored;

const HOUR: f64 = 3600.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PsdsSettings {
    pub criteria: Criteria,
    /// A false alarm is a cross-trigger on each other class that covers this share of it.
    pub cttc: f64,
    /// The cost of cross-triggers.
    pub alpha_ct: f64,
    /// The cost of differences between classes.
    pub alpha_st: f64,
    /// The effective false positives per hour up to which the area is taken.
    pub max_efpr: f64,
}

impl PsdsSettings {
    /// DCASE's first scenario, which rewards exact timing.
    pub const PSDS1: Self = Self {
        criteria: Criteria { dtc: 0.7, gtc: 0.7 },
        cttc: 0.3,
        alpha_ct: 0.0,
        alpha_st: 1.0,
        max_efpr: 100.0,
    };
    /// DCASE's second scenario, which punishes confusing the classes.
    pub const PSDS2: Self = Self {
        criteria: Criteria { dtc: 0.1, gtc: 0.1 },
        alpha_ct: 0.5,
        ..Self::PSDS1
    };

    fn check(&self) -> Result<()> {
        require_share("cross-trigger tolerance criterion", self.cttc)?;
        require_amount("cross-trigger cost", self.alpha_ct)?;
        require_amount("instability cost", self.alpha_st)?;
        require(
            self.max_efpr > 0.0 && self.max_efpr.is_finite(),
            "highest false positive rate",
            "above 0",
            self.max_efpr,
        )
    }
}

/// A PSD-ROC: pairs of effective false positives per hour and the true positive rate that holds
/// from there on. It starts at 0, and is empty for a class with no references.
pub type Staircase = Vec<[f64; 2]>;

#[derive(Debug, Clone, PartialEq)]
pub struct Psds {
    pub score: Scalar,
    /// The classes' mean, less `alpha_st` standard deviations.
    pub joint_curve: Staircase,
    /// In the order of [`Scored::classes`].
    pub class_curves: Vec<Staircase>,
}

/// What one false alarm, and one cross-trigger on each class, add to the effective rate.
struct Costs {
    false_alarm: f64,
    cross_triggers: Vec<f64>,
}

impl Scored<'_> {
    /// Classes with no references are left out.
    pub fn psds(&self, settings: &PsdsSettings) -> Result<Psds> {
        settings.check()?;
        let weightings = self.weightings()?;
        let costs: Vec<_> = weightings
            .iter()
            .map(|weights| self.costs(weights, settings.alpha_ct))
            .collect();
        let cttc = (settings.alpha_ct > 0.0).then_some(settings.cttc);
        let classes: Vec<Vec<Staircase>> = self.for_each_class(|class| {
            let versions = weightings.iter().zip(&costs);
            let peaks = self.false_peaks(class);
            let floors = versions.clone().map(|(weights, costs)| {
                floor(&peaks, weights, settings.max_efpr / costs.false_alarm)
            });
            let scope = Scope {
                floor: floors.fold(f64::INFINITY, f64::min),
                cttc,
            };
            let sweep =
                self.sweep_within(class, &Counting::Intersections(settings.criteria), scope)?;
            Ok(versions
                .map(|(weights, costs)| class_curve(&sweep, weights, costs, settings.max_efpr))
                .collect())
        })?;
        let flat = self.estimate(&classes, |curves| {
            let joint = joint_curve(curves, settings.alpha_st);
            [&joint]
                .iter()
                .chain(curves)
                .map(|curve| area(curve, settings.max_efpr))
                .collect()
        });
        let curves: Vec<_> = classes.iter().map(|versions| &versions[0]).collect();
        Ok(Psds {
            score: Scalar::from_flat(self.classes(), &flat),
            joint_curve: joint_curve(&curves, settings.alpha_st),
            class_curves: curves.into_iter().cloned().collect(),
        })
    }

    /// The highest score of each clip in which the class does not occur, from the highest down.
    fn false_peaks(&self, class: usize) -> Vec<(f64, usize)> {
        let clips = self.corpus.clips.iter().enumerate();
        let without_class = clips.filter(|(_, clip)| clip.tracks.of(class).is_empty());
        let peak = |clip| {
            self.frames(clip, class)
                .1
                .iter()
                .copied()
                .fold(f64::NEG_INFINITY, f64::max)
        };
        let mut peaks: Vec<_> = without_class.map(|(clip, _)| (peak(clip), clip)).collect();
        peaks.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        peaks
    }

    fn costs(&self, weights: &[u16], alpha_ct: f64) -> Costs {
        let mut total = 0.0;
        let mut sounding = vec![0.0; self.classes().len()];
        for ((clip, duration), &weight) in
            self.corpus.clips.iter().zip(&self.durations).zip(weights)
        {
            total += f64::from(weight) * duration;
            for (class, track) in clip.tracks.iter() {
                sounding[class] +=
                    f64::from(weight) * track.iter().map(|span| span.length()).sum::<f64>();
            }
        }
        let other_classes = sounding
            .iter()
            .filter(|&&seconds| seconds > 0.0)
            .count()
            .max(2)
            - 1;
        let cost = |seconds: f64| {
            if seconds > 0.0 {
                alpha_ct * HOUR / seconds / other_classes as f64
            } else {
                0.0
            }
        };
        Costs {
            false_alarm: HOUR / total,
            cross_triggers: sounding.into_iter().map(cost).collect(),
        }
    }
}

/// A threshold below which there are always too many false alarms to matter. Those of one clip may
/// merge as the threshold falls, but a clip without the class never loses its last one.
fn floor(false_peaks: &[(f64, usize)], weights: &[u16], most_false_alarms: f64) -> f64 {
    let mut false_alarms = 0.0;
    let is_too_many = |&&(_, clip): &&(f64, usize)| {
        false_alarms += f64::from(weights[clip]);
        false_alarms > most_false_alarms
    };
    false_peaks
        .iter()
        .find(is_too_many)
        .map_or(f64::NEG_INFINITY, |&(peak, _)| peak)
}

fn class_curve(sweep: &Sweep, weights: &[u16], costs: &Costs, max_efpr: f64) -> Staircase {
    let mut points = sweep
        .points_with_cross_triggers(weights, &costs.cross_triggers)
        .peekable();
    let references = points.peek().map_or(0.0, |(point, _)| point.references);
    if references == 0.0 {
        return Staircase::new();
    }
    let mut cheapest = vec![f64::INFINITY; references as usize + 1];
    for (point, cross_triggers) in points {
        // With no false alarm there is no cross-trigger, whatever rounding has left in their sum.
        let efpr = if point.false_alarms > 0.0 {
            point.false_alarms * costs.false_alarm + cross_triggers
        } else {
            0.0
        };
        let cheapest = &mut cheapest[point.hits as usize];
        *cheapest = cheapest.min(efpr);
    }
    let mut curve = Staircase::new();
    for (hits, &efpr) in cheapest.iter().enumerate().rev() {
        if efpr < curve.last().map_or(max_efpr, |step| step[0]) {
            curve.push([efpr, hits as f64 / references]);
        }
    }
    curve.reverse();
    curve
}

fn joint_curve(classes: &[&Staircase], alpha_st: f64) -> Staircase {
    let steps = classes
        .iter()
        .enumerate()
        .flat_map(|(class, curve)| curve.iter().map(move |&step| (step, class)));
    let mut steps: Vec<_> = steps.collect();
    steps.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let mut rates = vec![f64::NAN; classes.len()];
    let joint_step = |level: &[([f64; 2], usize)]| {
        level
            .iter()
            .for_each(|&([_, rate], class)| rates[class] = rate);
        let average = mean(rates.iter().copied());
        let deviation = mean(rates.iter().map(|rate| (rate - average).powi(2))).sqrt();
        [level[0].0[0], (average - alpha_st * deviation).max(0.0)]
    };
    steps
        .chunk_by(|a, b| a.0[0] == b.0[0])
        .map(joint_step)
        .collect()
}

fn area(curve: &Staircase, max_efpr: f64) -> f64 {
    let ends = curve.iter().skip(1).map(|step| step[0]).chain([max_efpr]);
    let area: f64 = curve
        .iter()
        .zip(ends)
        .map(|([efpr, rate], end)| (end - efpr) * rate)
        .sum();
    if curve.is_empty() {
        f64::NAN
    } else {
        area / max_efpr
    }
}
