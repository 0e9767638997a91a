//! The gate on the GPU. A thread takes four channels of one pooling window.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use super::Gate;
use crate::kernels::{
    FixedPooling,
    dropout::{GpuDropout, kept},
    gpu_products::{Product, Weights},
    gpu_sums::{Quad, channel_means, sigmoid},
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
        affine(gate, gpu, statistics, norm).arg(),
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
    let affine = affine(gate, gpu, statistics, norm);
    let (normalised, to_linear) = (gpu.buffer(maps.len()), gpu.buffer(maps.len()));
    let windows = maps.clips
        * maps.frames.div_ceil(pooling.window_frames)
        * maps.bands.div_ceil(pooling.window_bands);
    unpool::launch(
        &gpu.client,
        gpu.threads(windows * maps.channels / 4),
        gpu.group(),
        input.arg(),
        affine.arg(),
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
    through_norm::launch(
        &gpu.client,
        gpu.threads(maps.len() / 4),
        gpu.group(),
        input.arg(),
        affine.arg(),
        channel_means(gpu, [to_input, input], maps.positions(), maps.channels).arg(),
        to_input.arg(),
        to_norm.arg(),
        maps.positions() as f32,
        maps.channels / 4,
    );
}

/// Batch norm as four rows: scale, shift, mean and inverse deviation.
fn affine(gate: &Gate, gpu: &Gpu, statistics: &Buffer, norm: &Buffer) -> Buffer {
    let channels = gate.pooling.maps.channels;
    let affine = gpu.buffer(4 * channels);
    write_affine::launch(
        &gpu.client,
        gpu.threads(channels),
        gpu.group(),
        statistics.arg(),
        norm.arg(),
        affine.arg(),
        gate.epsilon,
        channels,
    );
    affine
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

/// The positions of a window. Those past the edge of the clip repeat the last one inside.
#[cube]
fn window_positions(
    clip: usize,
    row: usize,
    column: usize,
    frames: usize,
    #[comptime] shape: FixedPooling,
) -> Array<usize> {
    let window = comptime![shape.window_frames * shape.window_bands];
    let mut positions = Array::<usize>::new(window);
    #[unroll]
    for at in 0..window {
        let frame = min(
            row * shape.window_frames + at / shape.window_bands,
            frames - 1,
        );
        let band = min(
            column * shape.window_bands + at % shape.window_bands,
            comptime![shape.bands - 1],
        );
        positions[at] = (clip * frames + frame) * shape.bands + band;
    }
    positions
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
    let columns = comptime![shape.bands / shape.window_bands];
    let rows = frames / shape.window_frames;
    let quad = ABSOLUTE_POS % quads;
    let window = ABSOLUTE_POS / quads;
    let clip = window / columns / rows;
    let positions = window_positions(
        clip,
        window / columns % rows,
        window % columns,
        frames,
        shape,
    );
    let linear = linear_at(input, affine, weights, &positions, quad, shape);
    let mut sum = Quad::new(0.0);
    #[unroll]
    for at in 0..comptime![shape.window_frames * shape.window_bands] {
        let open = sigmoids(normalise(input, affine, positions[at], quad, quads));
        sum += linear[at] * open * kept_quad(dropout, positions[at], quad);
    }
    output[ABSOLUTE_POS] = sum * Quad::new(scale);
}

/// The ragged windows at the edges get threads too, which write the zero gradient there.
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
    let window = ABSOLUTE_POS / quads;
    if window >= windows {
        terminate!();
    }
    let columns = comptime![shape.bands.div_ceil(shape.window_bands)];
    let rows = (frames + comptime![shape.window_frames - 1]) / shape.window_frames;
    let clip = window / columns / rows;
    let row = window / columns % rows;
    let column = window % columns;
    let whole_columns = comptime![shape.bands / shape.window_bands];
    let whole_rows = frames / shape.window_frames;
    let mut gradient = Quad::new(0.0);
    if row < whole_rows && column < whole_columns {
        let pooled = (clip * whole_rows + row) * whole_columns + column;
        gradient = upstream[pooled * quads + quad] * Quad::new(scale);
    }

    let positions = window_positions(clip, row, column, frames, shape);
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

/// Batch norm's backward pass, in place. `means` is of the gradient and of its product with the
/// input.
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
