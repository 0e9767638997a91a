//! From the first block's weights to A, a, B and c, and their gradients back.
//!
//! Each pair is `[TERMS, channels]`. A dozen tensor operations would do
//! it too, at a hundred GPU launches a step.

use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel, with_gradient};

use super::TERMS;
use crate::kernels::TAPS;

/// The mean and variance of the convolution's output, from the moments of its patches.
pub fn batch_statistics(moments: &Flat, convolution: &Flat, channels: usize) -> Flat {
    let [statistics] = measure(channels, [moments, convolution], [2 * channels], channels);
    statistics
}

/// A and a. There is a backward pass only with `moments`, which `statistics` must come from.
pub fn normalised(
    weights: [&Flat; 2],
    statistics: &Flat,
    moments: Option<Flat>,
    epsilon: f32,
) -> Flat {
    let [convolution, norm] = weights;
    let channels = norm.dims()[0] / 2;
    let len = TERMS * channels;
    let [normalised] = normalise(
        len,
        [convolution, norm, statistics],
        [len],
        channels,
        epsilon,
    );
    let Some(moments) = moments else {
        return normalised;
    };
    let statistics = statistics.clone();
    with_gradient(weights, normalised, move |[convolution, norm], upstream| {
        let inputs = [&convolution, &norm, &statistics, &moments, &upstream];
        denormalise(
            channels,
            inputs,
            [TAPS * channels, 2 * channels],
            channels,
            epsilon,
        )
    })
}

/// A and a, followed by B and c.
pub fn gated(normalised: &Flat, gate: &Flat) -> Flat {
    let lengths @ [len, gate_len] = [normalised, gate].map(|flat| flat.dims()[0]);
    let channels = len / TERMS;
    let [folded] = mix(len, [normalised, gate], [2 * len], channels);
    with_gradient(
        [normalised, gate],
        folded,
        move |[normalised, gate], upstream| {
            unmix(
                len + gate_len,
                [&normalised, &gate, &upstream],
                lengths,
                channels,
            )
        },
    )
}

/// One value of S W.
#[cube]
fn covariance_times(
    moments: &[f32],
    convolution: &[f32],
    tap: usize,
    channel: usize,
    channels: usize,
) -> f32 {
    let mut sum = 0.0f32;
    for other in 0..TAPS {
        let means = moments[TAPS * TAPS + tap] * moments[TAPS * TAPS + other];
        sum += (moments[tap * TAPS + other] - means) * convolution[other * channels + channel];
    }
    sum
}

indexed_kernel!(fn measure = measure_at([moments, convolution] -> [statistics], channels: usize));

#[cube]
fn measure_at(
    channel: usize,
    moments: &[f32],
    convolution: &[f32],
    statistics: &mut [f32],
    channels: usize,
) {
    let mut mean = 0.0f32;
    let mut variance = 0.0f32;
    for tap in 0..TAPS {
        let weight = convolution[tap * channels + channel];
        mean += weight * moments[TAPS * TAPS + tap];
        variance += weight * covariance_times(moments, convolution, tap, channel, channels);
    }
    statistics[channel] = mean;
    // Rounding can take the variance of a flat input just below 0.
    statistics[channels + channel] = variance.abs();
}

indexed_kernel!(fn normalise = normalise_at([convolution, norm, statistics] -> [normalised], channels: usize, epsilon: f32));

#[cube]
fn normalise_at(
    at: usize,
    convolution: &[f32],
    norm: &[f32],
    statistics: &[f32],
    normalised: &mut [f32],
    channels: usize,
    epsilon: f32,
) {
    let channel = at % channels;
    let scale = norm[channel] / (statistics[channels + channel] + epsilon).sqrt();
    if at < TAPS * channels {
        normalised[at] = convolution[at] * scale;
    } else {
        normalised[at] = norm[channels + channel] - statistics[channel] * scale;
    }
}

indexed_kernel!(fn mix = mix_at([normalised, gate] -> [folded], channels: usize));

#[cube]
fn mix_at(at: usize, normalised: &[f32], gate: &[f32], folded: &mut [f32], channels: usize) {
    let output = at % channels;
    let mut sum = 0.0f32;
    if at >= TAPS * channels {
        sum = gate[channels * channels + output];
    }
    for input in 0..channels {
        sum += normalised[at - output + input] * gate[input * channels + output];
    }
    folded[at] = normalised[at];
    folded[TERMS * channels + at] = sum;
}

indexed_kernel!(fn unmix = unmix_at([normalised, gate, upstream] -> [to_normalised, to_gate], channels: usize));

/// The indices run through `to_normalised`, and then through `to_gate`.
#[cube]
fn unmix_at(
    at: usize,
    normalised: &[f32],
    gate: &[f32],
    upstream: &[f32],
    to_normalised: &mut [f32],
    to_gate: &mut [f32],
    channels: usize,
) {
    let linear = TERMS * channels;
    let row = at / channels;
    let column = at % channels;
    if row < TERMS {
        let mut sum = upstream[at];
        for output in 0..channels {
            sum += upstream[linear + row * channels + output] * gate[column * channels + output];
        }
        to_normalised[at] = sum;
    } else if row < TERMS + channels {
        let mut sum = 0.0f32;
        for term in 0..TERMS {
            sum += normalised[term * channels + row - TERMS]
                * upstream[linear + term * channels + column];
        }
        to_gate[at - linear] = sum;
    } else {
        to_gate[at - linear] = upstream[linear + TAPS * channels + column];
    }
}

indexed_kernel!(fn denormalise = denormalise_at(
    [convolution, norm, statistics, moments, upstream] -> [to_convolution, to_norm], channels: usize, epsilon: f32
));

#[cube]
#[expect(
    clippy::too_many_arguments,
    reason = "a kernel's buffers are its arguments"
)]
fn denormalise_at(
    channel: usize,
    convolution: &[f32],
    norm: &[f32],
    statistics: &[f32],
    moments: &[f32],
    upstream: &[f32],
    to_convolution: &mut [f32],
    to_norm: &mut [f32],
    channels: usize,
    epsilon: f32,
) {
    let variance = statistics[channels + channel] + epsilon;
    let scale = norm[channel] / variance.sqrt();
    let to_shift = upstream[TAPS * channels + channel];
    let mut to_scale = -to_shift * statistics[channel];
    for tap in 0..TAPS {
        to_scale += upstream[tap * channels + channel] * convolution[tap * channels + channel];
    }
    to_norm[channel] = to_scale / variance.sqrt();
    to_norm[channels + channel] = to_shift;
    for tap in 0..TAPS {
        let through_mean = to_shift * moments[TAPS * TAPS + tap];
        let through_variance =
            to_scale * covariance_times(moments, convolution, tap, channel, channels) / variance;
        let at = tap * channels + channel;
        to_convolution[at] = scale * (upstream[at] - through_mean - through_variance);
    }
}
