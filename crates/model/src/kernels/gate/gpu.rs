//! The gate on the GPU. A thread takes four channels of one pooling window.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use super::Gate;
use crate::kernels::{
    FixedPooling,
    dropout::{GpuDropout, kept},
    gpu_products::{Product, Weights},
    gpu_sums::{Quad, sigmoid},
    gpu_windows::{ragged_window, whole_window},
    norm::gpu::Norm,
};

pub fn forward(
    gate: &Gate,
    gpu: &Gpu,
    [input, statistics, norm, weights]: [&Buffer; 4],
    output: &Buffer,
) {
    let pooling = gate.pooling;
    pool::launch(
        &gpu.client,
        gpu.threads(pooling.output().len() / 4),
        gpu.group(),
        input.arg(),
        Norm::new(gpu, pooling.maps, gate.epsilon, [input, statistics, norm])
            .affine
            .arg(),
        weights.arg(),
        output.arg(),
        pooling.dropout.on_gpu(),
        pooling.scale(),
        pooling.maps.frames,
        pooling.fixed(),
    );
}

pub fn backward(
    gate: &Gate,
    gpu: &Gpu,
    [input, statistics, norm, weights]: [&Buffer; 4],
    upstream: &Buffer,
    [to_input, to_norm, to_weights]: [&Buffer; 3],
) {
    let (pooling, maps) = (gate.pooling, gate.pooling.maps);
    let norm = Norm::new(gpu, maps, gate.epsilon, [input, statistics, norm]);
    let (normalised, to_linear) = (gpu.buffer(maps.len()), gpu.buffer(maps.len()));
    let windows = pooling.ragged_windows();
    unpool::launch(
        &gpu.client,
        gpu.threads(windows * maps.channels / 4),
        gpu.group(),
        input.arg(),
        norm.affine.arg(),
        weights.arg(),
        upstream.arg(),
        normalised.arg(),
        to_linear.arg(),
        to_input.arg(),
        pooling.dropout.on_gpu(),
        pooling.scale(),
        maps.frames,
        windows,
        pooling.fixed(),
    );
    let product = Product::over_rows(
        Weights::dense(maps.channels, maps.channels),
        maps.positions(),
    );
    product.input_gradient(gpu, [&to_linear, weights, to_input], true);
    product.weight_gradient(gpu, [&normalised, &to_linear, to_weights]);
    norm.backward(gpu, to_input, to_norm);
}

#[cube]
fn normalise(
    input: &[Quad],
    affine: &[Quad],
    position: usize,
    quad: usize,
    #[comptime] quads: usize,
) -> Quad {
    input[position * quads + quad] * affine[quad] + affine[quads + quad]
}

/// G y + g at each of `positions`.
#[cube]
fn linear_at(
    input: &[Quad],
    affine: &[Quad],
    weights: &[Quad],
    positions: &Array<usize>,
    quad: usize,
    #[comptime] shape: FixedPooling,
) -> Array<Quad> {
    let quads = comptime![shape.channels / 4];
    let window = comptime![shape.window_frames * shape.window_bands];
    let mut linear = Array::<Quad>::new(window);
    #[unroll]
    for at in 0..window {
        linear[at] = weights[shape.channels * quads + quad];
    }
    let mut factors = Array::<Quad>::new(4usize);
    for k in 0..quads {
        #[unroll]
        for lane in 0..4usize {
            factors[lane] = weights[(4 * k + lane) * quads + quad];
        }
        #[unroll]
        for at in 0..window {
            let values = normalise(input, affine, positions[at], k, quads);
            #[unroll]
            for lane in 0..4usize {
                linear[at] += Quad::new(values.extract(lane)) * factors[lane];
            }
        }
    }
    linear
}

#[cube]
fn sigmoids(values: Quad) -> Quad {
    let mut open = values;
    #[unroll]
    for lane in 0..4usize {
        open.insert(lane, sigmoid(values.extract(lane)));
    }
    open
}

#[cube]
fn kept_quad(dropout: &GpuDropout, position: usize, quad: usize) -> Quad {
    let mut mask = Quad::new(0.0);
    #[unroll]
    for lane in 0..4usize {
        mask.insert(lane, kept(dropout, position, 4 * quad + lane));
    }
    mask
}

#[cube(launch)]
fn pool(
    input: &[Quad],
    affine: &[Quad],
    weights: &[Quad],
    output: &mut [Quad],
    dropout: &GpuDropout,
    scale: f32,
    frames: usize,
    #[comptime] shape: FixedPooling,
) {
    if ABSOLUTE_POS >= output.len() {
        terminate!();
    }
    let quads = comptime![shape.channels / 4];
    let quad = ABSOLUTE_POS % quads;
    let positions = whole_window(ABSOLUTE_POS / quads, frames, shape);
    let linear = linear_at(input, affine, weights, &positions, quad, shape);
    let mut sum = Quad::new(0.0);
    #[unroll]
    for at in 0..comptime![shape.window_frames * shape.window_bands] {
        let open = sigmoids(normalise(input, affine, positions[at], quad, quads));
        sum += linear[at] * open * kept_quad(dropout, positions[at], quad);
    }
    output[ABSOLUTE_POS] = sum * Quad::new(scale);
}

#[cube(launch)]
fn unpool(
    input: &[Quad],
    affine: &[Quad],
    weights: &[Quad],
    upstream: &[Quad],
    normalised: &mut [Quad],
    to_linear: &mut [Quad],
    to_sigmoid: &mut [Quad],
    dropout: &GpuDropout,
    scale: f32,
    frames: usize,
    windows: usize,
    #[comptime] shape: FixedPooling,
) {
    let quads = comptime![shape.channels / 4];
    let quad = ABSOLUTE_POS % quads;
    if ABSOLUTE_POS / quads >= windows {
        terminate!();
    }
    let window = ragged_window(ABSOLUTE_POS / quads, frames, shape);
    let mut gradient = Quad::new(0.0);
    if window.is_whole {
        gradient = upstream[window.pooled * quads + quad] * Quad::new(scale);
    }

    let positions = window.positions;
    let linear = linear_at(input, affine, weights, &positions, quad, shape);
    #[unroll]
    for at in 0..comptime![shape.window_frames * shape.window_bands] {
        let value = normalise(input, affine, positions[at], quad, quads);
        let open = sigmoids(value);
        let through_linear = gradient * open * kept_quad(dropout, positions[at], quad);
        let target = positions[at] * quads + quad;
        normalised[target] = value;
        to_linear[target] = through_linear;
        to_sigmoid[target] = through_linear * linear[at] * (Quad::new(1.0) - open);
    }
}
