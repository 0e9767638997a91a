//! The gate on the CPU, a tile of whole pooling windows at a time.

use fearless_simd::prelude::*;
use rayon::prelude::*;
use sedge_compute::Scratch;

use super::Gate;
use crate::kernels::{
    Maps, Pooling,
    dropout::VectorMask,
    linear::{add_weight_gradient, split_bias},
    matmul::{Matrix, Start, multiply},
    norm::cpu::Norm,
    simd::{gate_gradients, load, sigmoid, splat, store, vector_starts, vectorised},
    tasks::{Strip, strips, sum_in_order},
};

const POSITIONS_PER_TILE: usize = 96;
const TILES_PER_GRADIENT_TASK: usize = 12;

pub struct Pass<'a> {
    pooling: Pooling,
    norm: Norm<'a>,
    matrix: Matrix<'a>,
    bias: &'a [f32],
    /// How many rows of windows a tile has.
    tile_rows: usize,
}

/// What both directions compute first, for the positions of one tile.
struct Tile<'a> {
    input: &'a [f32],
    normalised: Scratch,
    linear: Scratch,
    draws: Vec<u32>,
}

impl<'a> Pass<'a> {
    pub fn new(gate: &Gate, [input, statistics, norm, weights]: [&'a [f32]; 4]) -> Self {
        let pooling = gate.pooling;
        let (matrix, bias) = split_bias(weights, pooling.maps.channels);
        Self {
            pooling,
            norm: Norm::new(pooling.maps, gate.epsilon, [input, statistics, norm]),
            matrix,
            bias,
            tile_rows: POSITIONS_PER_TILE.div_ceil(pooling.window_frames * pooling.maps.bands),
        }
    }

    pub fn forward(&self, output: &mut [f32]) {
        let pooled = self.pooling.output();
        strips(output, pooled.frames, pooled.frame_len(), self.tile_rows)
            .for_each(|strip| vectorised!(simd => self.pool(simd, strip)));
    }

    pub fn backward(&self, upstream: &[f32], [to_input, to_norm, to_weights]: [&mut [f32]; 3]) {
        let maps = self.pooling.maps;
        let channels = maps.channels;
        let adjoint = self.matrix.transposed().to_scratch();
        let adjoint = Matrix::new(&adjoint, channels);
        let strip_frames = TILES_PER_GRADIENT_TASK * self.tile_rows * self.pooling.window_frames;
        let partials = strips(to_input, maps.frames, maps.frame_len(), strip_frames)
            .map(|strip| vectorised!(simd => self.to_normalised(simd, upstream, adjoint, strip)));
        let mut sums = vec![0.0; to_norm.len() + to_weights.len()];
        sum_in_order(partials, 1.0, &mut sums);
        to_weights.copy_from_slice(&sums[2 * channels..]);

        self.norm.backward(&sums, to_input, to_norm);
    }

    #[inline(always)]
    fn tile<S: Simd>(&self, simd: S, clip: usize, first_frame: usize, frames: usize) -> Tile<'a> {
        let maps = self.pooling.maps;
        let first = (clip * maps.frames + first_frame) * maps.bands;
        let positions = frames * maps.bands;
        let input = &self.norm.input[first * maps.channels..][..positions * maps.channels];
        let mut normalised = Scratch::stale(input.len());
        let rows = normalised.chunks_exact_mut(maps.channels);
        for (row, input) in rows.zip(input.chunks_exact(maps.channels)) {
            for channel in vector_starts::<S>(maps.channels) {
                let value = self.norm.of(simd, load(simd, input, channel), channel);
                store::<S>(value, row, channel);
            }
        }
        let mut linear = Scratch::stale(input.len());
        let rows = Matrix::new(&normalised, maps.channels);
        multiply(
            rows,
            self.matrix,
            Start::Bias(self.bias),
            &mut linear,
            maps.channels,
        );
        let mut draws = vec![0; positions];
        for (at, draw) in draws.iter_mut().enumerate() {
            *draw = self.pooling.dropout.draw(first + at);
        }
        Tile {
            input,
            normalised,
            linear,
            draws,
        }
    }

    #[inline(always)]
    fn pool<S: Simd>(&self, simd: S, strip: Strip) {
        let Pooling {
            maps,
            window_frames,
            window_bands,
            dropout,
        } = self.pooling;
        let (pooled, scale) = (self.pooling.output(), self.pooling.scale());
        let rows = strip.values.len() / pooled.frame_len();
        let tile = self.tile(
            simd,
            strip.clip,
            strip.first_frame * window_frames,
            rows * window_frames,
        );
        let (normalised, linear) = (&*tile.normalised, &*tile.linear);
        for channel in vector_starts::<S>(maps.channels) {
            let mask = VectorMask::new(simd, &dropout, channel);
            for row in 0..rows {
                for column in 0..pooled.bands {
                    let mut sum = splat(simd, 0.0);
                    for frame in row * window_frames..(row + 1) * window_frames {
                        let first = frame * maps.bands + column * window_bands;
                        for position in first..first + window_bands {
                            let at = position * maps.channels + channel;
                            let kept = mask.keep(tile.draws[position], load(simd, linear, at));
                            sum = kept.mul_add(sigmoid(simd, load(simd, normalised, at)), sum);
                        }
                    }
                    let at = (row * pooled.bands + column) * maps.channels + channel;
                    store::<S>(sum * scale, strip.values, at);
                }
            }
        }
    }

    /// Writes the gradient of the normalised values. Returns its sum times the centred input, its
    /// sum, and the gradient of the weights.
    #[inline(always)]
    fn to_normalised<S: Simd>(
        &self,
        simd: S,
        upstream: &[f32],
        adjoint: Matrix,
        strip: Strip,
    ) -> Scratch {
        let Pooling {
            maps,
            window_frames,
            ..
        } = self.pooling;
        let Maps { channels, .. } = maps;
        let pooled = self.pooling.output();
        let mut sums = Scratch::zeros((2 + channels + 1) * channels);
        let (to_norm, to_weights) = sums.split_at_mut(2 * channels);
        let tile_frames = self.tile_rows * window_frames;
        for (index, gradient) in strip
            .values
            .chunks_mut(tile_frames * maps.frame_len())
            .enumerate()
        {
            let first_frame = strip.first_frame + index * tile_frames;
            let frames = gradient.len() / maps.frame_len();
            let mut tile = self.tile(simd, strip.clip, first_frame, frames);
            let first_row = strip.clip * pooled.frames + first_frame / window_frames;
            let upstream = &upstream[first_row * pooled.frame_len()..];
            self.unpool(simd, &mut tile, upstream, gradient);

            let to_linear = Matrix::new(&tile.linear, channels);
            multiply(to_linear, adjoint, Start::Output, gradient, channels);
            add_weight_gradient(
                Matrix::new(&tile.normalised, channels),
                to_linear,
                to_weights,
            );
            self.norm.add_sums(simd, tile.input, gradient, to_norm);
        }
        sums
    }

    /// Replaces `tile.linear` by its gradient, and writes what flows back through the sigmoid.
    #[inline(always)]
    fn unpool<S: Simd>(&self, simd: S, tile: &mut Tile, upstream: &[f32], to_sigmoid: &mut [f32]) {
        let Pooling {
            maps,
            window_frames,
            window_bands,
            dropout,
        } = self.pooling;
        let (pooled, scale) = (self.pooling.output(), self.pooling.scale());
        let (normalised, linear) = (&*tile.normalised, &mut *tile.linear);
        let frames = tile.draws.len() / maps.bands;
        let whole_frames = frames - frames % window_frames;
        for channel in vector_starts::<S>(maps.channels) {
            let mask = VectorMask::new(simd, &dropout, channel);
            for frame in 0..whole_frames {
                let upstream = &upstream[frame / window_frames * pooled.frame_len()..];
                for column in 0..pooled.bands {
                    let upstream = load(simd, upstream, column * maps.channels + channel) * scale;
                    let first = frame * maps.bands + column * window_bands;
                    for position in first..first + window_bands {
                        let at = position * maps.channels + channel;
                        let [through_linear, through_sigmoid] = gate_gradients::<S>(
                            mask.keep(tile.draws[position], upstream),
                            load(simd, linear, at),
                            sigmoid(simd, load(simd, normalised, at)),
                        );
                        store::<S>(through_linear, linear, at);
                        store::<S>(through_sigmoid, to_sigmoid, at);
                    }
                }
            }
        }
        // Positions outside every whole window reach no output.
        for gradient in [linear, to_sigmoid] {
            for (frame, values) in gradient.chunks_exact_mut(maps.frame_len()).enumerate() {
                let pooled_bands = if frame < whole_frames {
                    pooled.bands
                } else {
                    0
                };
                values[pooled_bands * window_bands * maps.channels..].fill(0.0);
            }
        }
    }
}
