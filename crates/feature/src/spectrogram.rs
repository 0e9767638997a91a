//! Frames of samples to linear mel magnitudes, one frame in each lane of a vector.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, prelude::*};
use realfft::num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use crate::lane_fft::{LaneFft, MAX_LANES};
use crate::mel::{self, Band};
use crate::{FeatureConfig, Window};

enum Transform {
    Lanes(LaneFft),
    /// For any other length.
    General(Arc<dyn RealToComplex<f32>>),
}

impl Transform {
    fn new(size: usize) -> Self {
        match LaneFft::new(size) {
            Some(fft) => Self::Lanes(fft),
            None => Self::General(RealFftPlanner::new().plan_fft_forward(size)),
        }
    }
}

pub(crate) struct Spectrogram {
    transform: Transform,
    window: Vec<f32>,
    bands: Vec<Band>,
    hop: usize,
}

/// The working memory of one stream.
#[derive(Default)]
pub(crate) struct Scratch {
    points: Vec<f32>,
    magnitudes: Vec<f32>,
    spectrum: Vec<Complex32>,
}

impl Spectrogram {
    pub(crate) fn new(config: &FeatureConfig) -> Self {
        let size = config.fft_size;
        let taper = |k: usize| match config.window {
            Window::Hamming => 0.54 - 0.46 * (TAU * k as f64 / (size - 1) as f64).cos(),
            Window::Hann => 0.5 - 0.5 * (TAU * k as f64 / size as f64).cos(),
        };
        let window = (0..size).map(|k| taper(k) as f32).collect();
        Self {
            transform: Transform::new(size),
            window,
            bands: mel::bands(config),
            hop: config.hop,
        }
    }

    /// Appends `count` frames to `mel`. Frame `i` starts at `samples[i * hop]`.
    pub(crate) fn append(
        &self,
        level: Level,
        samples: &[f32],
        count: usize,
        scratch: &mut Scratch,
        mel: &mut Vec<f32>,
    ) {
        let start = mel.len();
        mel.resize(start + count * self.bands.len(), 0.0);
        dispatch!(level, simd => self.fill(simd, samples, scratch, &mut mel[start..]));
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, samples: &[f32], scratch: &mut Scratch, mel: &mut [f32]) {
        let (lanes, size, bands) = (S::f32s::LEN, self.window.len(), self.bands.len());
        let points = aligned(&mut scratch.points, size * lanes);
        let magnitudes = aligned(&mut scratch.magnitudes, (size / 2 + 1) * lanes);
        for (group, mel) in mel.chunks_mut(lanes * bands).enumerate() {
            // Spare lanes repeat the last frame.
            let count = mel.len() / bands;
            let frames: [&[f32]; MAX_LANES] = std::array::from_fn(|lane| {
                &samples[(group * lanes + lane.min(count - 1)) * self.hop..][..size]
            });
            match &self.transform {
                Transform::Lanes(fft) => {
                    fft.magnitudes(simd, &frames, &self.window, points, magnitudes);
                }
                Transform::General(fft) => {
                    for (lane, frame) in frames[..count].iter().enumerate() {
                        let spectrum = self.spectrum(&**fft, frame, points, &mut scratch.spectrum);
                        for (row, bin) in magnitudes.chunks_exact_mut(lanes).zip(spectrum) {
                            row[lane] = bin.norm_sqr();
                        }
                    }
                    magnitudes
                        .iter_mut()
                        .for_each(|power| *power = power.sqrt());
                }
            }
            for (index, band) in self.bands.iter().enumerate() {
                let sums = weighted_sum(simd, &band.weights, &magnitudes[band.first_bin * lanes..]);
                for (frame, sum) in mel.chunks_exact_mut(bands).zip(sums.as_slice()) {
                    frame[index] = *sum;
                }
            }
        }
    }

    #[inline(always)]
    fn spectrum<'a>(
        &self,
        fft: &dyn RealToComplex<f32>,
        frame: &[f32],
        windowed: &mut [f32],
        buffer: &'a mut Vec<Complex32>,
    ) -> &'a [Complex32] {
        for ((product, sample), taper) in windowed.iter_mut().zip(frame).zip(&self.window) {
            *product = sample * taper;
        }
        buffer.resize(fft.complex_len() + fft.get_scratch_len(), Complex32::ZERO);
        let (spectrum, scratch) = buffer.split_at_mut(fft.complex_len());
        fft.process_with_scratch(&mut windowed[..frame.len()], spectrum, scratch)
            .expect("the buffers have the plan's sizes");
        spectrum
    }
}

#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, weights: &[f32], vectors: &[f32]) -> S::f32s {
    let mut sum = S::f32s::splat(simd, 0.0);
    for (&weight, vector) in weights.iter().zip(vectors.chunks_exact(S::f32s::LEN)) {
        sum = S::f32s::from_slice(simd, vector).mul_add(weight, sum);
    }
    sum
}

/// `length` values of `buffer` that start on a cache line, so that no vector straddles two.
fn aligned(buffer: &mut Vec<f32>, length: usize) -> &mut [f32] {
    buffer.resize(length + MAX_LANES, 0.0);
    let start = buffer.as_ptr().addr().wrapping_neg() / size_of::<f32>() % MAX_LANES;
    &mut buffer[start..start + length]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every vector width that this processor has.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        let mut levels = vec![Level::baseline(), best];
        #[cfg(target_arch = "x86_64")]
        levels.extend(best.as_avx2().map(Simd::level));
        levels
    }

    #[test]
    fn every_width_and_length_agrees_with_the_plain_fourier_sum() {
        let (hop, count) = (3, 19);
        for size in [16, 17, 32, 64, 100, 128, 512, 1024, 2048, 4096] {
            let samples: Vec<f32> = (0..size + hop * count)
                .map(|i| (i * i % 101) as f32 / 50.0 - 1.0)
                .collect();
            let window: Vec<f32> = (0..size).map(|i| 1.0 + i as f32 / size as f32).collect();
            let bins = size / 2 + 1;
            let roots: Vec<_> = (0..size)
                .map(|i| (TAU * i as f64 / size as f64).sin_cos())
                .collect();
            let magnitude = |frame: usize, bin: usize| {
                let (mut re, mut im) = (0.0, 0.0);
                for (i, (sample, taper)) in samples[frame * hop..].iter().zip(&window).enumerate() {
                    let (sin, cos) = roots[i * bin % size];
                    re += f64::from(sample * taper) * cos;
                    im += f64::from(sample * taper) * sin;
                }
                re.hypot(im) as f32
            };
            let spectrogram = Spectrogram {
                transform: Transform::new(size),
                window: window.clone(),
                bands: (0..bins)
                    .map(|first_bin| Band {
                        first_bin,
                        weights: vec![1.0],
                    })
                    .collect(),
                hop,
            };
            for level in levels() {
                let mut found = Vec::new();
                spectrogram.append(level, &samples, count, &mut Scratch::default(), &mut found);
                for (index, value) in found.iter().enumerate().step_by(1 + size / 400 * 2) {
                    let error = value - magnitude(index / bins, index % bins);
                    assert!(
                        error.abs() < 2e-7 * size as f32,
                        "{size} at {level:?}: {error}"
                    );
                }
            }
        }
    }
}
