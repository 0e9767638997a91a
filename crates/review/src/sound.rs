//! Making a stretch of audio fit for human ears.

use sedge_feature::resampled;

const STEPS: [f64; 5] = [2.0, 5.0, 10.0, 20.0, 50.0];
/// Browsers refuse lower sample rates.
const LOWEST_RATE: f64 = 3000.0;
const PEAK: f32 = 0.7;
const MOST_GAIN: f32 = 1000.0;

/// How a recording is played, given its rate and the highest frequency of interest.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Playback {
    /// Seconds of the recording in one second of listening.
    pub(crate) speed: f64,
    /// One sample in this many is enough for the band.
    pub(crate) stride: usize,
}

impl Playback {
    pub(crate) fn new(rate: f64, highest: f64) -> Self {
        let step = |least: f64| STEPS.into_iter().find(|&it| it >= least).unwrap_or(50.0);
        let speed = if highest > 24_000.0 {
            1.0 / step(highest / 20_000.0)
        } else if highest <= 500.0 || rate < LOWEST_RATE {
            step((1000.0 / highest).max(LOWEST_RATE / rate))
        } else {
            1.0
        };
        // The margin over twice the highest frequency is the room in which the filter falls off.
        let least_rate = (2.5 * highest).max(LOWEST_RATE / speed);
        let stride = ((rate / least_rate) as usize).max(1);
        Self { speed, stride }
    }

    /// Every `stride`th sample, without what would alias and without a constant offset.
    pub(crate) fn thin(&self, samples: &[f32]) -> Vec<f32> {
        let mean = samples.iter().map(|&it| f64::from(it)).sum::<f64>() / samples.len() as f64;
        let level = samples.iter().map(|sample| sample - mean as f32);
        resampled(level.collect(), self.stride as u32, 1)
    }
}

/// The factor that brings a clip to the common loudness.
pub(crate) fn gain(samples: &[f32]) -> f32 {
    let peak = samples.iter().fold(0.0, |peak, it| it.abs().max(peak));
    (PEAK / peak).min(MOST_GAIN)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;

    #[test]
    fn bats_are_slowed_whales_are_hurried_and_birds_are_left() {
        for (rate, highest, speed, stride) in [
            (384_000.0, 192_000.0, 0.1, 1),
            (384_000.0, 8000.0, 1.0, 19),
            (44_100.0, 22_050.0, 1.0, 1),
            (48_000.0, 100.0, 10.0, 160),
            (1000.0, 500.0, 5.0, 1),
        ] {
            assert_eq!(Playback::new(rate, highest), Playback { speed, stride });
        }
    }

    #[test]
    fn thinning_keeps_the_band_and_removes_what_would_alias() {
        let peak_of = |hertz: f64| {
            let tone = |at| (2.0 * PI * hertz * f64::from(at) / 48_000.0).sin() as f32 + 0.5;
            let samples: Vec<_> = (0..48_000).map(tone).collect();
            let thinned = Playback::new(48_000.0, 1600.0).thin(&samples);
            assert_eq!(thinned.len(), 4000);
            PEAK / gain(&thinned[100..3900])
        };
        assert!((peak_of(1570.0) - 1.0).abs() < 0.02);
        assert!(peak_of(2430.0) < 0.01);
    }
}
