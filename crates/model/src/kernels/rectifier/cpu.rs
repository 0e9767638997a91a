//! The rectifier on the CPU.

use fearless_simd::prelude::*;
use rayon::prelude::*;
use sedge_compute::Scratch;

use crate::kernels::{
    Pooling,
    dropout::VectorMask,
    norm::cpu::Norm,
    simd::{Floats, load, splat, store, vector_starts, vectorised},
    tasks::{Strip, strips, sum_in_order},
};

const POSITIONS_PER_TASK: usize = 96;

fn rows_per_task(pooling: &Pooling) -> usize {
    POSITIONS_PER_TASK.div_ceil(pooling.window_frames * pooling.maps.bands)
}

/// The largest of a window's values and 0.
#[inline(always)]
pub fn peak<S: Simd>(simd: S, window: &[Floats<S>]) -> Floats<S> {
    let mut peak = splat(simd, 0.0);
    for &value in window {
        peak = peak.max(value);
    }
    peak
}

/// Replaces a window's values by their gradients, given that of their [`peak`].
#[inline(always)]
pub fn unpeak<S: Simd>(simd: S, window: &mut [Floats<S>], upstream: Floats<S>) {
    let (zero, peak) = (splat(simd, 0.0), peak(simd, window));
    let mut unclaimed = peak.simd_gt(zero).select(upstream, zero);
    for value in window {
        *value = value.simd_eq(peak).select(unclaimed, zero);
        unclaimed -= *value;
    }
}

/// Where the values of a window lie, counted from its first.
fn offsets(pooling: &Pooling) -> Vec<usize> {
    let offset = |at| {
        at / pooling.window_bands * pooling.maps.frame_len()
            + at % pooling.window_bands * pooling.maps.channels
    };
    (0..pooling.window_len()).map(offset).collect()
}

/// Calls `visit` for each vector of channels in `rows` rows of windows, with: the mask; the
/// window's position in the output; its first value's index from the first row's; the channel;
/// and its normalised values.
#[inline(always)]
fn each_window<S: Simd>(
    simd: S,
    pooling: &Pooling,
    norm: &Norm,
    [clip, first_row, rows]: [usize; 3],
    mut visit: impl FnMut(&VectorMask<S>, usize, usize, usize, &mut [Floats<S>]),
) {
    let (maps, pooled, offsets) = (pooling.maps, pooling.output(), offsets(pooling));
    let input =
        &norm.input[(clip * maps.frames + first_row * pooling.window_frames) * maps.frame_len()..];
    let mut window = vec![splat(simd, 0.0); offsets.len()];
    for channel in vector_starts::<S>(maps.channels) {
        let mask = VectorMask::new(simd, &pooling.dropout, channel);
        for row in 0..rows {
            for column in 0..pooled.bands {
                let corner =
                    row * pooling.window_frames * maps.bands + column * pooling.window_bands;
                let first = corner * maps.channels + channel;
                for (value, offset) in window.iter_mut().zip(&offsets) {
                    *value = norm.of(simd, load(simd, input, first + offset), channel);
                }
                let position = (clip * pooled.frames + first_row + row) * pooled.bands + column;
                visit(&mask, position, first, channel, &mut window);
            }
        }
    }
}

pub fn forward(pooling: &Pooling, norm: &Norm, output: &mut [f32]) {
    let pooled = pooling.output();
    strips(
        output,
        pooled.frames,
        pooled.frame_len(),
        rows_per_task(pooling),
    )
    .for_each(|strip| vectorised!(simd => pool(simd, pooling, norm, strip)));
}

#[inline(always)]
fn pool<S: Simd>(simd: S, pooling: &Pooling, norm: &Norm, strip: Strip) {
    let (pooled, dropout, scale) = (pooling.output(), pooling.dropout, pooling.dropout.scale());
    let first_position = (strip.clip * pooled.frames + strip.first_frame) * pooled.bands;
    each_window(
        simd,
        pooling,
        norm,
        [
            strip.clip,
            strip.first_frame,
            strip.values.len() / pooled.frame_len(),
        ],
        #[inline(always)]
        |mask, position, _, channel, window| {
            let value = mask.keep(dropout.draw(position), peak(simd, window) * scale);
            store::<S>(
                value,
                strip.values,
                (position - first_position) * pooled.channels + channel,
            );
        },
    );
}

pub fn backward(
    pooling: &Pooling,
    norm: &Norm,
    upstream: &[f32],
    [to_input, to_norm]: [&mut [f32]; 2],
) {
    let (maps, strip_frames) = (pooling.maps, rows_per_task(pooling) * pooling.window_frames);
    let partials = strips(to_input, maps.frames, maps.frame_len(), strip_frames)
        .map(|strip| vectorised!(simd => unpool(simd, pooling, norm, upstream, strip)));
    let mut sums = vec![0.0; to_norm.len()];
    sum_in_order(partials, 1.0, &mut sums);
    norm.backward(&sums, to_input, to_norm);
}

/// Writes the gradient of the normalised values, and returns the norm's sums.
#[inline(always)]
fn unpool<S: Simd>(
    simd: S,
    pooling: &Pooling,
    norm: &Norm,
    upstream: &[f32],
    strip: Strip,
) -> Scratch {
    let (maps, dropout, scale) = (pooling.maps, pooling.dropout, pooling.dropout.scale());
    let offsets = offsets(pooling);
    let rows = strip.values.len() / maps.frame_len() / pooling.window_frames;
    // Positions outside every whole window keep this.
    strip.values.fill(0.0);
    each_window(
        simd,
        pooling,
        norm,
        [strip.clip, strip.first_frame / pooling.window_frames, rows],
        #[inline(always)]
        |mask, position, first, channel, window| {
            let upstream = load(simd, upstream, position * maps.channels + channel) * scale;
            unpeak(simd, window, mask.keep(dropout.draw(position), upstream));
            for (&gradient, offset) in window.iter().zip(&offsets) {
                store::<S>(gradient, strip.values, first + offset);
            }
        },
    );
    let mut sums = Scratch::zeros(2 * maps.channels);
    let input = &norm.input[(strip.clip * maps.frames + strip.first_frame) * maps.frame_len()..];
    norm.add_sums(simd, input, strip.values, &mut sums);
    sums
}
