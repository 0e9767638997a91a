//! The first block on the CPU, where it is a ReLU block.

use fearless_simd::prelude::*;

use super::cpu::{Filter, Row, add_filter_gradient};
use crate::kernels::{
    dropout::VectorMask,
    rectifier::cpu::{peak, unpeak},
    simd::{Floats, load, splat, store, vector_starts},
};

/// A p + a for each patch of a row.
#[inline(always)]
fn normalise<S: Simd>(
    simd: S,
    row: &Row,
    folded: &[f32],
    channel: usize,
    values: &mut [Floats<S>],
) {
    let filter = Filter::new(simd, folded, channel);
    for (value, patch) in values.iter_mut().zip(row.patches()) {
        *value = filter.of(patch);
    }
}

#[inline(always)]
pub fn pool_row<S: Simd>(simd: S, row: &Row, folded: &[f32], output: &mut [f32]) {
    let (channels, dropout) = (row.pooling.maps.channels, row.pooling.dropout);
    let scale = dropout.scale();
    let mut values = vec![splat(simd, 0.0); row.patches().len()];
    for channel in vector_starts::<S>(channels) {
        normalise(simd, row, folded, channel, &mut values);
        let mask = VectorMask::new(simd, &dropout, channel);
        for (column, window) in values.chunks_exact(row.pooling.window_len()).enumerate() {
            let value = mask.keep(
                dropout.draw(row.first_window + column),
                peak(simd, window) * scale,
            );
            store::<S>(value, output, column * channels + channel);
        }
    }
}

#[inline(always)]
pub fn add_row_gradient<S: Simd>(
    simd: S,
    row: &Row,
    folded: &[f32],
    upstream: &[f32],
    work: &mut [f32],
    gradient: &mut [f32],
) {
    let (channels, dropout) = (row.pooling.maps.channels, row.pooling.dropout);
    let mut values = vec![splat(simd, 0.0); row.patches().len()];
    for channel in vector_starts::<S>(channels) {
        normalise(simd, row, folded, channel, &mut values);
        let mask = VectorMask::new(simd, &dropout, channel);
        for (column, window) in values
            .chunks_exact_mut(row.pooling.window_len())
            .enumerate()
        {
            let upstream = load(simd, upstream, column * channels + channel);
            unpeak(
                simd,
                window,
                mask.keep(dropout.draw(row.first_window + column), upstream),
            );
        }
        for (value, work) in values.iter().zip(work.chunks_exact_mut(Floats::<S>::LEN)) {
            value.store_slice(work);
        }
        add_filter_gradient(simd, row.patches(), work, channel, gradient);
    }
}
