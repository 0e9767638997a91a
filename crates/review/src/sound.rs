//! Making a stretch of audio fit for human ears.

use std::f64::consts::PI;
use std::io::Cursor;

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
        let level = |sample: &f32| sample - mean as f32;
        if self.stride == 1 {
            return samples.iter().map(level).collect();
        }
        let taps = low_pass(self.stride);
        let edge = || std::iter::repeat_n(0.0, taps.len() / 2);
        let padded: Vec<_> = edge()
            .chain(samples.iter().map(level))
            .chain(edge())
            .collect();
        let filter = |window: &[f32]| window.iter().zip(&taps).map(|(a, b)| a * b).sum();
        let windows = padded.windows(taps.len()).step_by(self.stride);
        windows.map(filter).collect()
    }
}

/// A sinc under a Hann window, which cuts off at the thinned signal's Nyquist frequency.
fn low_pass(stride: usize) -> Vec<f32> {
    const LOBES: usize = 12;
    let tap = |index: usize| {
        let phase = PI * (index as f64 / stride as f64 - LOBES as f64);
        let sinc = if phase == 0.0 {
            1.0
        } else {
            phase.sin() / phase
        };
        (sinc * (0.5 + 0.5 * (phase / LOBES as f64).cos()) / stride as f64) as f32
    };
    (0..=2 * LOBES * stride).map(tap).collect()
}

/// The factor that brings a clip to the common loudness.
pub(crate) fn gain(samples: &[f32]) -> f32 {
    let peak = samples.iter().fold(0.0, |peak, it| it.abs().max(peak));
    (PEAK / peak).min(MOST_GAIN)
}

/// A 16-bit WAV file.
pub(crate) fn wav(samples: &[f32], gain: f32, sample_rate: u32) -> hound::Result<Vec<u8>> {
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = Cursor::new(Vec::new());
    let mut writer = hound::WavWriter::new(&mut file, spec)?;
    let mut block = writer.get_i16_writer(samples.len() as u32);
    for sample in samples {
        block.write_sample((sample * gain * f32::from(i16::MAX)) as i16);
    }
    block.flush()?;
    writer.finalize()?;
    Ok(file.into_inner())
}

#[cfg(test)]
mod tests {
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
