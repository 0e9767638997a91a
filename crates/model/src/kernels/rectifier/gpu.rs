//! The rectifier on the GPU. A thread takes one channel of one window.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use super::Rectifier;
use crate::kernels::{
    FixedPooling,
    dropout::{GpuDropout, kept},
    gpu_windows::{ragged_window, whole_window},
    norm::gpu::Norm,
};

pub fn forward(rectifier: &Rectifier, gpu: &Gpu, inputs: [&Buffer; 3], output: &Buffer) {
    let pooling = rectifier.pooling;
    let norm = Norm::new(gpu, pooling.maps, rectifier.epsilon, inputs);
    pool::launch(
        &gpu.client,
        gpu.threads(pooling.output().len()),
        gpu.group(),
        norm.input.arg(),
        norm.affine.arg(),
        output.arg(),
        pooling.dropout.on_gpu(),
        pooling.dropout.scale(),
        pooling.maps.frames,
        pooling.fixed(),
    );
}

pub fn backward(
    rectifier: &Rectifier,
    gpu: &Gpu,
    inputs: [&Buffer; 3],
    upstream: &Buffer,
    [to_input, to_norm]: [&Buffer; 2],
) {
    let pooling = rectifier.pooling;
    let norm = Norm::new(gpu, pooling.maps, rectifier.epsilon, inputs);
    unpool::launch(
        &gpu.client,
        gpu.threads(pooling.ragged_windows() * pooling.maps.channels),
        gpu.group(),
        norm.input.arg(),
        norm.affine.arg(),
        upstream.arg(),
        to_input.arg(),
        pooling.dropout.on_gpu(),
        pooling.dropout.scale(),
        pooling.maps.frames,
        pooling.ragged_windows(),
        pooling.fixed(),
    );
    norm.backward(gpu, to_input, to_norm);
}

/// The largest normalised value or 0, and which of `positions` has it; none has 0.
#[cube]
fn peak(
    input: &[f32],
    affine: &[f32],
    positions: &Array<usize>,
    channel: usize,
    #[comptime] shape: FixedPooling,
) -> (f32, usize) {
    let window = comptime![shape.window_frames * shape.window_bands];
    let mut peak = 0.0f32;
    let mut winner = window.runtime();
    #[unroll]
    for at in 0..window {
        let value = input[positions[at] * shape.channels + channel] * affine[channel]
            + affine[shape.channels + channel];
        if value > peak {
            peak = value;
            winner = at;
        }
    }
    (peak, winner)
}

#[cube(launch)]
fn pool(
    input: &[f32],
    affine: &[f32],
    output: &mut [f32],
    dropout: &GpuDropout,
    scale: f32,
    frames: usize,
    #[comptime] shape: FixedPooling,
) {
    if ABSOLUTE_POS < output.len() {
        let channel = ABSOLUTE_POS % shape.channels;
        let window = ABSOLUTE_POS / shape.channels;
        let (value, _winner) = peak(
            input,
            affine,
            &whole_window(window, frames, shape),
            channel,
            shape,
        );
        output[ABSOLUTE_POS] = value * scale * kept(dropout, window, channel);
    }
}

#[cube(launch)]
fn unpool(
    input: &[f32],
    affine: &[f32],
    upstream: &[f32],
    to_normalised: &mut [f32],
    dropout: &GpuDropout,
    scale: f32,
    frames: usize,
    windows: usize,
    #[comptime] shape: FixedPooling,
) {
    let channel = ABSOLUTE_POS % shape.channels;
    if ABSOLUTE_POS / shape.channels < windows {
        let window = ragged_window(ABSOLUTE_POS / shape.channels, frames, shape);
        let mut gradient = 0.0f32;
        if window.is_whole {
            gradient = upstream[window.pooled * shape.channels + channel]
                * scale
                * kept(dropout, window.pooled, channel);
        }
        let (_value, winner) = peak(input, affine, &window.positions, channel, shape);
        #[unroll]
        for at in 0..comptime![shape.window_frames * shape.window_bands] {
            to_normalised[window.positions[at] * shape.channels + channel] =
                select(winner == at, gradient, 0.0);
        }
    }
}
