//! The jackknife and the bootstrap.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::error::{Result, require};
use crate::figures::Figure;

/// Metrics that need a pass over all scores for each replicate leave out groups of files beyond
/// this many, which keeps their cost linear.
const MAX_JACKKNIFE_GROUPS: usize = 200;
const NORMAL_QUANTILE_95: f64 = 1.96;

/// How to say how sure each figure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interval {
    /// A 95% interval from leaving out one unit at a time. `corrected` replaces each figure by
    /// the jackknife's estimate without bias.
    Jackknife { unit: Unit, corrected: bool },
    /// The 5th to the 95th percentile of balanced resamplings of the recordings.
    Bootstrap { samples: usize, seed: u64 },
}

/// What the jackknife leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// A segment of all classes, for the segment-based, best-threshold and soft metrics. The
    /// others leave out files.
    Segment,
    File,
}

impl Interval {
    /// How often each clip counts in each replicate.
    pub(crate) fn weightings(self, clips: usize) -> Result<Vec<Vec<u16>>> {
        match self {
            Self::Jackknife { .. } => {
                let groups = clips.min(MAX_JACKKNIFE_GROUPS);
                let without = |group| {
                    (0..clips)
                        .map(|clip| u16::from(clip % groups != group))
                        .collect()
                };
                Ok((0..groups).map(without).collect())
            }
            Self::Bootstrap { samples, seed } => {
                require(
                    (2..=10_000).contains(&samples),
                    "number of samples",
                    "from 2 to 10000",
                    samples as f64,
                )?;
                let mut deck: Vec<u32> = (0..samples).flat_map(|_| 0..clips as u32).collect();
                deck.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
                let count = |hand: &[u32]| {
                    let mut weights = vec![0u16; clips];
                    hand.iter().for_each(|&clip| weights[clip as usize] += 1);
                    weights
                };
                Ok(deck.chunks(clips.max(1)).map(count).collect())
            }
        }
    }
}

/// Gathers replicates of a list of figures, and puts an interval on each.
pub(crate) struct Spread {
    interval: Option<Interval>,
    full: Vec<f64>,
    /// For the jackknife: the replicates' count, their mean distance from the full figure, and their
    /// squared deviations from that mean, kept up to date by Welford's method.
    moments: Vec<[f64; 3]>,
    samples: Vec<Vec<f64>>,
}

impl Spread {
    pub fn around(full: Vec<f64>, interval: Option<Interval>) -> Self {
        Self {
            interval,
            moments: vec![[0.0; 3]; full.len()],
            samples: vec![Vec::new(); full.len()],
            full,
        }
    }

    /// Adds `repeat` equal replicates. One in which a figure is undefined says nothing about it.
    pub fn add(&mut self, replicate: &[f64], repeat: f64) {
        for (index, &value) in replicate
            .iter()
            .enumerate()
            .filter(|(_, value)| !value.is_nan())
        {
            if let Some(Interval::Bootstrap { .. }) = self.interval {
                self.samples[index].push(value);
            } else {
                let [count, shift, squares] = &mut self.moments[index];
                let surprise = value - self.full[index] - *shift;
                let share = repeat / (*count + repeat);
                *squares += *count * share * surprise * surprise;
                *shift += share * surprise;
                *count += repeat;
            }
        }
    }

    pub fn finish(self) -> Vec<Figure> {
        let figures = self.full.into_iter().zip(self.moments).zip(self.samples);
        let finish = |((full, moments), samples): ((f64, [f64; 3]), Vec<f64>)| match self.interval {
            _ if full.is_nan() => Figure::default(),
            Some(Interval::Jackknife { corrected, .. }) if moments[0] > 1.0 => {
                jackknife(full, moments, corrected)
            }
            Some(Interval::Bootstrap { .. }) if samples.len() > 1 => bootstrap(full, samples),
            _ => Figure::exact(full),
        };
        figures.map(finish).collect()
    }
}

fn jackknife(full: f64, [count, shift, squares]: [f64; 3], corrected: bool) -> Figure {
    let variance = (count - 1.0) / count * squares;
    let half_width = NORMAL_QUANTILE_95 * variance.sqrt();
    let value = if corrected {
        full - (count - 1.0) * shift
    } else {
        full
    };
    Figure {
        value: Some(value),
        interval: Some([value - half_width, value + half_width]),
    }
}

fn bootstrap(full: f64, mut samples: Vec<f64>) -> Figure {
    samples.sort_by(f64::total_cmp);
    let percentile = |share: f64| {
        let place = share * (samples.len() - 1) as f64;
        let below = samples[place.floor() as usize];
        below + place.fract() * (samples[place.ceil() as usize] - below)
    };
    Figure {
        value: Some(full),
        interval: Some([percentile(0.05), percentile(0.95)]),
    }
}

/// Takes the sums of one unit, and how many units in a row have just those.
pub(crate) type UnitSink<'a> = &'a mut dyn FnMut(&[f64], f64);

/// A metric that is a function of sums over segments or files. A replicate is then a subtraction
/// or a weighted sum, not another evaluation.
pub(crate) trait Additive {
    /// How many sums there are.
    fn width(&self) -> usize;

    /// Hands over each segment of a clip, or the clip as a whole.
    fn visit(&self, clip: usize, sink: UnitSink) -> Result<()>;

    fn figures(&self, sums: &[f64]) -> Vec<f64>;

    fn estimate(&self, clips: usize, interval: Option<Interval>) -> Result<Vec<Figure>> {
        let weightings = match interval {
            Some(bootstrap @ Interval::Bootstrap { .. }) => bootstrap.weightings(clips)?,
            _ => Vec::new(),
        };
        let mut total = vec![0.0; self.width()];
        let mut resampled = vec![total.clone(); weightings.len()];
        for clip in 0..clips {
            let sums = sums_of_clip(self, clip)?;
            add_scaled(&mut total, &sums, 1.0);
            for (sample, weights) in resampled.iter_mut().zip(&weightings) {
                add_scaled(sample, &sums, weights[clip].into());
            }
        }
        let mut spread = Spread::around(self.figures(&total), interval);
        resampled
            .iter()
            .for_each(|sample| spread.add(&self.figures(sample), 1.0));
        if let Some(Interval::Jackknife { unit, .. }) = interval {
            let mut leave_out = |sums: &[f64], repeat: f64| {
                let rest: Vec<_> = total
                    .iter()
                    .zip(sums)
                    .map(|(all, part)| all - part)
                    .collect();
                spread.add(&self.figures(&rest), repeat);
            };
            for clip in 0..clips {
                match unit {
                    Unit::Segment => self.visit(clip, &mut leave_out)?,
                    Unit::File => leave_out(&sums_of_clip(self, clip)?, 1.0),
                }
            }
        }
        Ok(spread.finish())
    }
}

fn sums_of_clip(metric: &(impl Additive + ?Sized), clip: usize) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; metric.width()];
    metric.visit(clip, &mut |unit, repeat| {
        add_scaled(&mut sums, unit, repeat)
    })?;
    Ok(sums)
}

fn add_scaled(sums: &mut [f64], part: &[f64], factor: f64) {
    sums.iter_mut()
        .zip(part)
        .for_each(|(sum, part)| *sum += factor * part);
}
