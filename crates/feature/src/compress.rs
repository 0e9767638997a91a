//! From magnitudes to the narrower range that a network takes.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG10_E};

use fearless_simd::{Level, dispatch, prelude::*};

use crate::Compression;

pub(crate) fn compress(level: Level, compression: Compression, bands: usize, values: &mut [f32]) {
    match compression {
        Compression::Decibels {
            min_magnitude,
            max_magnitude,
            range,
            background: share,
        } => {
            let limits = [
                min_magnitude as f32,
                max_magnitude.map_or(f32::MAX, |most| most as f32),
            ];
            dispatch!(level, simd => to_decibels(simd, limits, range, values));
            if let Some(share) = share {
                let levels = background(values, bands);
                for frame in values.chunks_exact_mut(bands) {
                    frame
                        .iter_mut()
                        .zip(&levels)
                        .for_each(|(value, level)| *value -= share as f32 * level);
                }
            }
        }
        Compression::Pcen {
            min_magnitude,
            smoothing,
            bias,
        } => {
            let settings = [min_magnitude, smoothing, bias].map(|setting| setting as f32);
            dispatch!(level, simd => to_pcen(simd, settings, bands, values));
        }
        Compression::None {} => {}
    }
}

#[inline(always)]
fn to_pcen<S: Simd>(
    _: S,
    [min_magnitude, smoothing, bias]: [f32; 3],
    bands: usize,
    values: &mut [f32],
) {
    values
        .iter_mut()
        .for_each(|value| *value = value.max(min_magnitude));
    let (mut means, offset) = (background(values, bands), bias.sqrt());
    for frame in values.chunks_exact_mut(bands) {
        for (value, mean) in frame.iter_mut().zip(&mut means) {
            *mean = (1.0 - smoothing) * *mean + smoothing * *value;
            *value = (*value / *mean + bias).sqrt() - offset;
        }
    }
}

/// Each band's level between the sounds in some frames: the mean of its values up to their mean.
/// Sounds that fill most of the frames hardly raise it.
pub fn background(frames: &[f32], bands: usize) -> Vec<f32> {
    let mean_up_to = |limits: &[f32]| {
        let (mut sums, mut counts) = (vec![0.0; bands], vec![0.0; bands]);
        for frame in frames.chunks_exact(bands) {
            for (((sum, count), &value), &limit) in
                sums.iter_mut().zip(&mut counts).zip(frame).zip(limits)
            {
                let weight = f32::from(value <= limit);
                *sum += weight * value;
                *count += weight;
            }
        }
        // Rounding can put the mean of equal values just under them all.
        let means = sums.iter().zip(counts).zip(limits);
        means
            .map(|((sum, count), &limit)| if count > 0.0 { sum / count } else { limit })
            .collect::<Vec<_>>()
    };
    mean_up_to(&mean_up_to(&vec![f32::MAX; bands]))
}

#[inline(always)]
fn to_decibels<S: Simd>(
    _: S,
    [min_magnitude, max_magnitude]: [f32; 2],
    range: Option<f64>,
    values: &mut [f32],
) {
    // Positive floats are ordered as their bits are, and an integer maximum is vectorised.
    let peak_bits = values
        .iter()
        .fold(0, |peak, value| peak.max(value.to_bits().cast_signed()));
    let peak = f32::from_bits(peak_bits.cast_unsigned());
    let share = range.map_or(0.0, |range| 10f64.powf(-range / 20.0) as f32);
    let floor = min_magnitude.max(peak * share);
    for value in values {
        *value = 20.0 * LOG10_E * ln(value.max(floor).min(max_magnitude));
    }
}

/// The logarithm of a positive normal number, without the call that would stop vectorisation.
#[inline(always)]
fn ln(value: f32) -> f32 {
    let bits = value.to_bits().cast_signed();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let mantissa = f32::from_bits((bits - (exponent << 23)).cast_unsigned());
    // ln m = 2 artanh t, and m is within a factor √2 of 1, so four terms are enough.
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let square = t * t;
    exponent as f32 * LN_2
        + t * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_sound_does_not_raise_the_background() {
        let frames: Vec<_> = (0..10)
            .flat_map(|frame| [if frame < 8 { 30.0 } else { -20.0 }, 0.1])
            .collect();
        let levels = background(&frames, 2);
        assert!(levels[0] == -20.0 && (levels[1] - 0.1).abs() < 1e-6);
    }

    fn decibels(range: Option<f64>, mut values: Vec<f32>) -> Vec<f32> {
        compress(
            sedge_simd::level(),
            Compression::Decibels {
                background: None,
                max_magnitude: None,
                min_magnitude: 1e-5,
                range,
            },
            1,
            &mut values,
        );
        values
    }

    #[test]
    fn decibels_match_the_standard_logarithm() {
        let values: Vec<f32> = (-800..2000).map(|step| 1.017f32.powi(step)).collect();
        for (value, found) in values.iter().zip(decibels(None, values.clone())) {
            let expected = 20.0 * f64::from(*value).max(1e-5).log10();
            assert!(
                (f64::from(found) - expected).abs() < 1e-4,
                "{value}: {found}"
            );
        }
    }

    #[test]
    fn the_floor_follows_the_maximum() {
        let found = decibels(Some(80.0), vec![0.0, -1.0, 1e-3, 1.0, 100.0]);
        for (found, expected) in found.iter().zip([-40.0, -40.0, -40.0, 0.0, 40.0]) {
            assert!((found - expected).abs() < 1e-4, "{found} is not {expected}");
        }
    }
}
