//! Moving averages: batch norm's running statistics, and a teacher's weights.

use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel};

/// Moves the running mean and variance towards those measured on `count` values. The convolution
/// left its bias out, and the running variance is the unbiased one, as in PyTorch.
pub fn updated([running, measured, bias]: [&Flat; 3], count: usize, momentum: f64) -> Flat {
    let len = running.dims()[0];
    let unbias = count as f32 / (count - 1).max(1) as f32;
    let [updated] = update(
        len,
        [running, measured, bias],
        [len],
        unbias,
        momentum as f32,
    );
    updated
}

indexed_kernel!(fn update = update_at([running, measured, bias] -> [updated], unbias: f32, momentum: f32));

#[cube]
fn update_at(
    at: usize,
    running: &[f32],
    measured: &[f32],
    bias: &[f32],
    updated: &mut [f32],
    unbias: f32,
    momentum: f32,
) {
    let mut newest = measured[at] + bias[at];
    if 2 * at >= running.len() {
        newest *= unbias;
    }
    updated[at] = running[at] + (newest - running[at]) * momentum;
}

/// `decay` of the old values, and the rest of the new.
pub fn averaged(old: &Flat, new: &Flat, decay: f64) -> Flat {
    let len = old.dims()[0];
    let [averaged] = blend(len, [old, new], [len], (1.0 - decay) as f32);
    averaged
}

indexed_kernel!(fn blend = blend_at([old, new] -> [averaged], share: f32));

#[cube]
fn blend_at(at: usize, old: &[f32], new: &[f32], averaged: &mut [f32], share: f32) {
    averaged[at] = old[at] + (new[at] - old[at]) * share;
}
