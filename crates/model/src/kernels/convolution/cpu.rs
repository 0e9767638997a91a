//! The convolution on the CPU: Winograd tiles, a strip of frames at a time, so that the
//! transformed tiles stay in cache.

use fearless_simd::prelude::*;
use rayon::prelude::*;
use sedge_compute::Scratch;

use super::winograd::{self, POINTS, SIDE, SPAN, transform};
use crate::kernels::{
    LANES, Maps, TAPS,
    matmul::{Matrix, Start, multiply},
    simd::{Floats, add_to, load, splat, store, vector_starts, vectorised},
    tasks::{Strip, strips, sum_in_order},
};

const TILES_PER_STRIP: usize = 24;
const MOST_GRADIENT_TASKS: usize = 32;

/// Also writes each output channel's mean and mean square to `moments`.
pub fn convolve(
    maps: Maps,
    input: &[f32],
    weights: &[f32],
    output: &mut [f32],
    moments: &mut [f32],
) {
    let outputs = moments.len() / 2;
    let mut spread = Scratch::stale(POINTS * plane_len(maps.channels * outputs));
    vectorised!(simd => spread_weights(simd, weights, &mut spread));
    let partials = strips(
        output,
        maps.frames,
        maps.bands * outputs,
        strip_frames(maps),
    )
    .map(|strip| vectorised!(simd => convolve_strip(simd, maps, input, &spread, outputs, strip)));
    sum_in_order(partials, 1.0 / maps.positions() as f64, moments);
}

/// `maps` is the shape of `upstream`.
pub fn input_gradient(maps: Maps, upstream: &[f32], weights: &[f32], gradient: &mut [f32]) {
    let tap_len = weights.len() / TAPS;
    let mut adjoint = Vec::with_capacity(weights.len());
    for tap in weights.chunks_exact(tap_len).rev() {
        adjoint.extend_from_slice(&Matrix::new(tap, maps.channels).transposed().to_scratch());
    }
    let mut unused_moments = vec![0.0; 2 * tap_len / maps.channels];
    convolve(maps, upstream, &adjoint, gradient, &mut unused_moments);
}

/// `maps` is the shape of `input`.
pub fn weight_gradient(maps: Maps, input: &[f32], upstream: &[f32], gradient: &mut [f32]) {
    let firsts = (0..maps.frames).step_by(strip_frames(maps));
    let tilings: Vec<_> = (0..maps.clips)
        .flat_map(|clip| {
            firsts
                .clone()
                .map(move |first| Tiling::new(maps, clip, first))
        })
        .collect();
    let outputs = upstream.len() / maps.positions();
    let partials = tilings
        .par_chunks(tilings.len().div_ceil(MOST_GRADIENT_TASKS).max(4))
        .map(|tilings| vectorised!(simd => correlate(simd, tilings, input, upstream, outputs)));
    sum_in_order(partials, 1.0, gradient);
}

fn strip_frames(maps: Maps) -> usize {
    SIDE * TILES_PER_STRIP.div_ceil(maps.bands.div_ceil(SIDE))
}

/// An extra cache line keeps planes whose size is a power of two from sharing cache sets.
fn plane_len(len: usize) -> usize {
    len + LANES
}

/// The tiles of one strip.
struct Tiling {
    maps: Maps,
    clip: usize,
    first_frame: usize,
    across: usize,
    count: usize,
}

impl Tiling {
    fn new(maps: Maps, clip: usize, first_frame: usize) -> Self {
        let frames = strip_frames(maps).min(maps.frames - first_frame);
        let across = maps.bands.div_ceil(SIDE);
        Self {
            maps,
            clip,
            first_frame,
            across,
            count: frames.div_ceil(SIDE) * across,
        }
    }

    /// A tile's first frame, counted from the strip's, and its first band.
    #[inline(always)]
    fn corner(&self, tile: usize) -> (usize, usize) {
        (tile / self.across * SIDE, tile % self.across * SIDE)
    }

    /// Transforms each tile of `values`, with a border where `FROM` exceeds [`SIDE`], into
    /// `[POINTS, tiles, channels]`.
    #[inline(always)]
    fn spread<S: Simd, const FROM: usize>(
        &self,
        simd: S,
        values: &[f32],
        channels: usize,
        line: impl Fn([Floats<S>; FROM]) -> [Floats<S>; SPAN] + Copy,
    ) -> Scratch {
        let Maps { frames, bands, .. } = self.maps;
        let border = (FROM - SIDE) / 2;
        let clip = &values[self.clip * frames * bands * channels..];
        let plane = plane_len(self.count * channels);
        let mut spread = Scratch::stale(POINTS * plane);
        let planes = &mut *spread;
        for tile in 0..self.count {
            let (top, left) = self.corner(tile);
            for channel in vector_starts::<S>(channels) {
                transform(
                    simd,
                    line,
                    #[inline(always)]
                    |row, column| {
                        let frame = (self.first_frame + top + row).wrapping_sub(border);
                        let band = (left + column).wrapping_sub(border);
                        if frame < frames && band < bands {
                            load(simd, clip, (frame * bands + band) * channels + channel)
                        } else {
                            splat(simd, 0.0)
                        }
                    },
                    #[inline(always)]
                    |row, column, value| {
                        let at = (row * SPAN + column) * plane + tile * channels + channel;
                        store::<S>(value, planes, at);
                    },
                );
            }
        }
        spread
    }
}

/// The first `rows` rows of one plane of a transformed buffer.
fn plane(planes: &[f32], point: usize, rows: usize, columns: usize) -> Matrix<'_> {
    Matrix::spaced(
        &planes[point * plane_len(rows * columns)..],
        rows,
        columns,
        columns,
    )
}

#[inline(always)]
fn spread_weights<S: Simd>(simd: S, weights: &[f32], spread: &mut [f32]) {
    let tap_len = weights.len() / TAPS;
    for at in vector_starts::<S>(tap_len) {
        transform(
            simd,
            #[inline(always)]
            |line| winograd::spread_weights::<S>(line),
            #[inline(always)]
            |row, column| load(simd, weights, (row * 3 + column) * tap_len + at),
            #[inline(always)]
            |row, column, value| {
                store::<S>(
                    value,
                    spread,
                    (row * SPAN + column) * plane_len(tap_len) + at,
                );
            },
        );
    }
}

/// Returns the strip's sums and sums of squares.
#[inline(always)]
fn convolve_strip<S: Simd>(
    simd: S,
    maps: Maps,
    input: &[f32],
    weights: &[f32],
    outputs: usize,
    strip: Strip,
) -> Scratch {
    let tiling = Tiling::new(maps, strip.clip, strip.first_frame);
    let spread = tiling.spread(
        simd,
        input,
        maps.channels,
        #[inline(always)]
        |line| winograd::spread_input::<S>(line),
    );
    let product_len = plane_len(tiling.count * outputs);
    let mut products = Scratch::stale(POINTS * product_len);
    for (point, product) in products.chunks_exact_mut(product_len).enumerate() {
        let tiles = plane(&spread, point, tiling.count, maps.channels);
        let weights = plane(weights, point, maps.channels, outputs);
        multiply(tiles, weights, Start::Zero, product, outputs);
    }

    let products = &*products;
    let frames = strip.values.len() / (maps.bands * outputs);
    let mut moments = Scratch::zeros(2 * outputs);
    for tile in 0..tiling.count {
        let (top, left) = tiling.corner(tile);
        for channel in vector_starts::<S>(outputs) {
            let [mut sum, mut squares] = [splat(simd, 0.0); 2];
            let first = tile * outputs + channel;
            transform(
                simd,
                #[inline(always)]
                |line| winograd::gather_output::<S>(line),
                #[inline(always)]
                |row, column| load(simd, products, (row * SPAN + column) * product_len + first),
                #[inline(always)]
                |row, column, value| {
                    let (frame, band) = (top + row, left + column);
                    if frame < frames && band < maps.bands {
                        let at = (frame * maps.bands + band) * outputs + channel;
                        store::<S>(value, strip.values, at);
                        sum += value;
                        squares = value.mul_add(value, squares);
                    }
                },
            );
            add_to(simd, sum, &mut moments, channel);
            add_to(simd, squares, &mut moments, outputs + channel);
        }
    }
    moments
}

/// What some strips contribute to the gradient of the weights.
#[inline(always)]
fn correlate<S: Simd>(
    simd: S,
    tilings: &[Tiling],
    input: &[f32],
    upstream: &[f32],
    outputs: usize,
) -> Scratch {
    let inputs = tilings[0].maps.channels;
    let tap_len = inputs * outputs;
    let mut sums = Scratch::stale(POINTS * plane_len(tap_len));
    let mut start = Start::Zero;
    for tiling in tilings {
        let input = tiling.spread(
            simd,
            input,
            inputs,
            #[inline(always)]
            |line| winograd::spread_input::<S>(line),
        );
        let upstream = tiling.spread(
            simd,
            upstream,
            outputs,
            #[inline(always)]
            |line| winograd::spread_output::<S>(line),
        );
        for (point, sum) in sums.chunks_exact_mut(plane_len(tap_len)).enumerate() {
            let input = plane(&input, point, tiling.count, inputs).transposed();
            multiply(
                input,
                plane(&upstream, point, tiling.count, outputs),
                start,
                sum,
                outputs,
            );
        }
        start = Start::Output;
    }

    let mut gradient = Scratch::stale(TAPS * tap_len);
    for at in vector_starts::<S>(tap_len) {
        transform(
            simd,
            #[inline(always)]
            |line| winograd::gather_weights::<S>(line),
            #[inline(always)]
            |row, column| load(simd, &sums, (row * SPAN + column) * plane_len(tap_len) + at),
            #[inline(always)]
            |row, column, value| {
                store::<S>(value, &mut gradient, (row * 3 + column) * tap_len + at)
            },
        );
    }
    gradient
}
