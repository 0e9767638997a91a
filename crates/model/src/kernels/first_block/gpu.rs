//! The first block on the GPU. A thread keeps one channel's weights in registers and runs over a
//! chunk of windows; its neighbours take the other channels, and so read the same patches.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use super::{Folded, TERMS};
use crate::kernels::{
    FixedPooling, Maps, TAPS,
    dropout::{GpuDropout, kept},
    gpu_products::{tap_inside, tap_source},
    gpu_sums::{Chunks, sigmoid, sum_rows},
};

const MOMENTS: usize = TERMS * TAPS;

const WINDOWS_PER_THREAD: usize = 8;

pub fn moments(maps: Maps, gpu: &Gpu, input: &Buffer, moments: &Buffer) {
    // Fewer chunks than the GPU could run, because each leaves many partial sums.
    let chunks = Chunks::new(maps.positions(), 8);
    let partials = gpu.buffer(chunks.count * MOMENTS);
    sum_moments::launch(
        &gpu.client,
        gpu.threads(chunks.count),
        gpu.group(),
        input.arg(),
        partials.arg(),
        chunks.count,
        maps.frames,
        maps.bands,
    );
    let scale = 1.0 / maps.positions() as f32;
    sum_rows(gpu, &partials, [chunks.count, MOMENTS], scale, moments);
}

pub fn forward(block: &Folded, gpu: &Gpu, [input, folded]: [&Buffer; 2], output: &Buffer) {
    let pooling = block.pooling;
    let windows = pooling.output().positions();
    pool::launch(
        &gpu.client,
        gpu.threads(windows.div_ceil(WINDOWS_PER_THREAD) * pooling.maps.channels),
        gpu.group(),
        input.arg(),
        folded.arg(),
        output.arg(),
        pooling.dropout.on_gpu(),
        block.scale(),
        windows,
        pooling.maps.frames,
        pooling.fixed(),
        block.terms(),
    );
}

pub fn backward(
    block: &Folded,
    gpu: &Gpu,
    [input, folded, upstream]: [&Buffer; 3],
    gradient: &Buffer,
) {
    let pooling = block.pooling;
    let (windows, channels) = (pooling.output().positions(), pooling.maps.channels);
    let chunks = Chunks::new(windows, channels);
    let partials = gpu.buffer(chunks.count * block.terms() * channels);
    sum_gradients::launch(
        &gpu.client,
        gpu.threads(chunks.count * channels),
        gpu.group(),
        input.arg(),
        folded.arg(),
        upstream.arg(),
        partials.arg(),
        pooling.dropout.on_gpu(),
        windows,
        chunks.rows_each,
        pooling.maps.frames,
        pooling.fixed(),
        block.terms(),
    );
    sum_rows(
        gpu,
        &partials,
        [chunks.count, block.terms() * channels],
        block.scale(),
        gradient,
    );
}

#[cube]
fn patch_at(
    input: &[f32],
    position: usize,
    frame: usize,
    frames: usize,
    #[comptime] bands: usize,
) -> Array<f32> {
    let mut patch = Array::<f32>::new(TERMS);
    #[unroll]
    for tap in 0..TAPS {
        let inside = tap_inside(frame, position % bands, tap, frames, bands);
        let value = input[select(inside, tap_source(position, tap, bands), position)];
        patch[tap] = select(inside, value, 0.0);
    }
    patch[TAPS] = 1.0;
    patch
}

#[cube]
fn zeros(#[comptime] len: usize) -> Array<f32> {
    let mut values = Array::<f32>::new(len);
    #[unroll]
    for at in 0..len {
        values[at] = 0.0;
    }
    values
}

#[cube(launch)]
fn sum_moments(
    input: &[f32],
    partials: &mut [f32],
    threads: usize,
    frames: usize,
    #[comptime] bands: usize,
) {
    if ABSOLUTE_POS < threads {
        let mut sums = zeros(MOMENTS);
        for position in range_stepped(ABSOLUTE_POS, input.len(), threads) {
            let patch = patch_at(input, position, position / bands % frames, frames, bands);
            #[unroll]
            for at in 0..MOMENTS {
                sums[at] += patch[at / TAPS] * patch[at % TAPS];
            }
        }
        #[unroll]
        for at in 0..MOMENTS {
            partials[ABSOLUTE_POS * MOMENTS + at] = sums[at];
        }
    }
}

#[cube]
fn channel_weights(
    folded: &[f32],
    channel: usize,
    #[comptime] channels: usize,
    #[comptime] terms: usize,
) -> Array<f32> {
    let mut weights = Array::<f32>::new(terms);
    #[unroll]
    for at in 0..terms {
        weights[at] = folded[at * channels + channel];
    }
    weights
}

#[cube]
fn filter(weights: &Array<f32>, #[comptime] first: usize, patch: &Array<f32>) -> f32 {
    let mut sum = weights[first + TAPS];
    #[unroll]
    for tap in 0..TAPS {
        sum += weights[first + tap] * patch[tap];
    }
    sum
}

/// The frame and the position of a window's first value.
#[cube]
fn window_corner(window: usize, frames: usize, #[comptime] shape: FixedPooling) -> (usize, usize) {
    let columns = comptime![shape.bands / shape.window_bands];
    let rows = frames / shape.window_frames;
    let frame = window / columns % rows * shape.window_frames;
    let first_of_frame = (window / columns / rows * frames + frame) * shape.bands;
    (
        frame,
        first_of_frame + window % columns * shape.window_bands,
    )
}

#[cube(launch)]
fn pool(
    input: &[f32],
    folded: &[f32],
    output: &mut [f32],
    dropout: &GpuDropout,
    scale: f32,
    windows: usize,
    frames: usize,
    #[comptime] shape: FixedPooling,
    #[comptime] terms: usize,
) {
    let channel = ABSOLUTE_POS % shape.channels;
    let start = ABSOLUTE_POS / shape.channels * WINDOWS_PER_THREAD;
    let weights = channel_weights(folded, channel, shape.channels, terms);
    for window in start..min(start + WINDOWS_PER_THREAD, windows) {
        let (frame, corner) = window_corner(window, frames, shape);
        let mut pooled = 0.0f32;
        for down in 0..shape.window_frames {
            #[unroll]
            for across in 0..shape.window_bands {
                let position = corner + down * shape.bands + across;
                let patch = patch_at(input, position, frame + down, frames, shape.bands);
                let normalised = filter(&weights, 0usize, &patch);
                if comptime![terms > TERMS] {
                    pooled += filter(&weights, TERMS, &patch)
                        * sigmoid(normalised)
                        * kept(dropout, position, channel);
                } else {
                    pooled = max(pooled, normalised * kept(dropout, window, channel));
                }
            }
        }
        output[window * shape.channels + channel] = pooled * scale;
    }
}

#[cube(launch)]
fn sum_gradients(
    input: &[f32],
    folded: &[f32],
    upstream: &[f32],
    partials: &mut [f32],
    dropout: &GpuDropout,
    windows: usize,
    windows_each: usize,
    frames: usize,
    #[comptime] shape: FixedPooling,
    #[comptime] terms: usize,
) {
    let channel = ABSOLUTE_POS % shape.channels;
    let chunk = ABSOLUTE_POS / shape.channels;
    let start = chunk * windows_each;
    if start >= windows {
        terminate!();
    }
    let weights = channel_weights(folded, channel, shape.channels, terms);
    let mut sums = zeros(terms);
    for window in start..min(start + windows_each, windows) {
        let (frame, corner) = window_corner(window, frames, shape);
        let gradient = upstream[window * shape.channels + channel];
        let mut peak = 0.0f32;
        let mut winner = zeros(TERMS);
        for down in 0..shape.window_frames {
            #[unroll]
            for across in 0..shape.window_bands {
                let position = corner + down * shape.bands + across;
                let patch = patch_at(input, position, frame + down, frames, shape.bands);
                let normalised = filter(&weights, 0usize, &patch);
                if comptime![terms > TERMS] {
                    let open = sigmoid(normalised);
                    let to_linear = gradient * open * kept(dropout, position, channel);
                    let to_sigmoid = to_linear * filter(&weights, TERMS, &patch) * (1.0 - open);
                    #[unroll]
                    for term in 0..TERMS {
                        sums[term] += to_sigmoid * patch[term];
                        sums[TERMS + term] += to_linear * patch[term];
                    }
                } else if normalised > peak {
                    peak = normalised;
                    #[unroll]
                    for term in 0..TERMS {
                        winner[term] = patch[term];
                    }
                }
            }
        }
        if comptime![terms == TERMS] {
            #[unroll]
            for term in 0..TERMS {
                sums[term] += gradient * kept(dropout, window, channel) * winner[term];
            }
        }
    }
    #[unroll]
    for at in 0..terms {
        partials[(chunk * terms + at) * shape.channels + channel] = sums[at];
    }
}
