//! Batch norm on the CPU.

use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::kernels::{
    Maps,
    simd::{Floats, add_to, load, splat, store, vector_starts, vectorised},
};

const POSITIONS_PER_TASK: usize = 384;

pub struct Norm<'a> {
    maps: Maps,
    pub input: &'a [f32],
    mean: &'a [f32],
    inverse_deviation: Vec<f32>,
    /// The normalised value is `input * scale + shift`.
    scale: Vec<f32>,
    shift: Vec<f32>,
}

impl<'a> Norm<'a> {
    pub fn new(maps: Maps, epsilon: f32, [input, statistics, norm]: [&'a [f32]; 3]) -> Self {
        let channels = maps.channels;
        let (mean, variance) = statistics.split_at(channels);
        let inverse_deviation: Vec<_> = variance
            .iter()
            .map(|v| (v + epsilon).sqrt().recip())
            .collect();
        let scale: Vec<_> = (0..channels)
            .map(|c| norm[c] * inverse_deviation[c])
            .collect();
        let shift = (0..channels)
            .map(|c| norm[channels + c] - mean[c] * scale[c])
            .collect();
        Self {
            maps,
            input,
            mean,
            inverse_deviation,
            scale,
            shift,
        }
    }

    /// Normalises one vector of channels.
    #[inline(always)]
    pub fn of<S: Simd>(&self, simd: S, values: Floats<S>, channel: usize) -> Floats<S> {
        values.mul_add(
            load(simd, &self.scale, channel),
            load(simd, &self.shift, channel),
        )
    }

    /// For some positions, adds the normalised values' gradient times the centred input to the
    /// first row of `sums`, and that gradient itself to the second.
    #[inline(always)]
    pub fn add_sums<S: Simd>(&self, simd: S, input: &[f32], gradient: &[f32], sums: &mut [f32]) {
        let channels = self.maps.channels;
        for channel in vector_starts::<S>(channels) {
            let mean = load(simd, self.mean, channel);
            let [mut to_scale, mut to_shift] = [splat(simd, 0.0); 2];
            for (gradient, input) in gradient
                .chunks_exact(channels)
                .zip(input.chunks_exact(channels))
            {
                let gradient = load(simd, gradient, channel);
                to_scale = gradient.mul_add(load(simd, input, channel) - mean, to_scale);
                to_shift += gradient;
            }
            add_to(simd, to_scale, sums, channel);
            add_to(simd, to_shift, sums, channels + channel);
        }
    }

    /// Turns the gradient of the normalised values into that of the input, in place, given the
    /// `sums` of all positions. The step is affine in that gradient and in the input.
    pub fn backward(&self, sums: &[f32], gradient: &mut [f32], to_norm: &mut [f32]) {
        let (channels, count) = (self.maps.channels, self.maps.positions() as f32);
        let (mut slope, mut offset) = (vec![0.0; channels], vec![0.0; channels]);
        for c in 0..channels {
            to_norm[c] = sums[c] * self.inverse_deviation[c];
            to_norm[channels + c] = sums[channels + c];
            slope[c] = -self.scale[c] * to_norm[c] * self.inverse_deviation[c] / count;
            offset[c] = -self.scale[c] * sums[channels + c] / count - slope[c] * self.mean[c];
        }
        let chunk = POSITIONS_PER_TASK * channels;
        let chunks = gradient
            .par_chunks_mut(chunk)
            .zip(self.input.par_chunks(chunk));
        chunks.for_each(|(gradient, input)| {
            vectorised!(simd => self.correct(simd, [&slope, &offset], input, gradient));
        });
    }

    #[inline(always)]
    fn correct<S: Simd>(
        &self,
        simd: S,
        [slope, offset]: [&[f32]; 2],
        input: &[f32],
        gradient: &mut [f32],
    ) {
        let channels = self.maps.channels;
        for (gradient, input) in gradient
            .chunks_exact_mut(channels)
            .zip(input.chunks_exact(channels))
        {
            for c in vector_starts::<S>(channels) {
                let correction =
                    load(simd, input, c).mul_add(load(simd, slope, c), load(simd, offset, c));
                let value = load(simd, gradient, c).mul_add(load(simd, &self.scale, c), correction);
                store::<S>(value, gradient, c);
            }
        }
    }
}
