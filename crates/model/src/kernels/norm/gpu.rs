//! Batch norm on the GPU.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use crate::kernels::{
    Maps,
    gpu_sums::{Quad, channel_means},
};

pub struct Norm<'a> {
    maps: Maps,
    pub input: &'a Buffer,
    /// Four rows: scale, shift, mean and inverse deviation.
    pub affine: Buffer,
}

impl<'a> Norm<'a> {
    pub fn new(
        gpu: &Gpu,
        maps: Maps,
        epsilon: f32,
        [input, statistics, norm]: [&'a Buffer; 3],
    ) -> Self {
        let affine = gpu.buffer(4 * maps.channels);
        write_affine::launch(
            &gpu.client,
            gpu.threads(maps.channels),
            gpu.group(),
            statistics.arg(),
            norm.arg(),
            affine.arg(),
            epsilon,
            maps.channels,
        );
        Self {
            maps,
            input,
            affine,
        }
    }

    /// Turns the gradient of the normalised values into that of the input, in place.
    pub fn backward(&self, gpu: &Gpu, gradient: &Buffer, to_norm: &Buffer) {
        let maps = self.maps;
        through_norm::launch(
            &gpu.client,
            gpu.threads(maps.len() / 4),
            gpu.group(),
            self.input.arg(),
            self.affine.arg(),
            channel_means(gpu, [gradient, self.input], maps.positions(), maps.channels).arg(),
            gradient.arg(),
            to_norm.arg(),
            maps.positions() as f32,
            maps.channels / 4,
        );
    }
}

#[cube(launch)]
fn write_affine(
    statistics: &[f32],
    norm: &[f32],
    affine: &mut [f32],
    epsilon: f32,
    channels: usize,
) {
    let c = ABSOLUTE_POS;
    if c < channels {
        let inverse_deviation = 1.0 / (statistics[channels + c] + epsilon).sqrt();
        let scale = norm[c] * inverse_deviation;
        affine[c] = scale;
        affine[channels + c] = norm[channels + c] - statistics[c] * scale;
        affine[2 * channels + c] = statistics[c];
        affine[3 * channels + c] = inverse_deviation;
    }
}

/// `means` is of the gradient, and of its product with the input.
#[cube(launch)]
fn through_norm(
    input: &[Quad],
    affine: &[Quad],
    means: &[Quad],
    gradient: &mut [Quad],
    to_norm: &mut [Quad],
    positions: f32,
    #[comptime] quads: usize,
) {
    let at = ABSOLUTE_POS;
    if at < gradient.len() {
        let quad = at % quads;
        let mean = affine[2 * quads + quad];
        let inverse_deviation = affine[3 * quads + quad];
        let to_shift = means[quad];
        let to_scale = (means[quads + quad] - mean * to_shift) * inverse_deviation;
        let standardised = (input[at] - mean) * inverse_deviation;
        gradient[at] = (gradient[at] - to_shift - standardised * to_scale) * affine[quad];
        if at < quads {
            to_norm[quad] = to_scale * Quad::new(positions);
            to_norm[quads + quad] = to_shift * Quad::new(positions);
        }
    }
}
