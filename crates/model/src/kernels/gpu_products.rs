//! The GPU's matrix products. A dense layer is a convolution with one tap.
//!
//! Each thread keeps an 8x8 tile of sums in registers and gathers its patches as it goes. The
//! threads of a workgroup read the same few rows, so the cache does the sharing.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Gpu};

use super::{
    Maps,
    gpu_sums::{Chunks, Quad, sum_rows},
};

const TILE: usize = 8;

/// The weights of a product, `[groups, taps * inputs (+ 1 for a bias), outputs]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Weights {
    pub taps: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub bias: bool,
    /// Independent products whose rows alternate. [`Product::apply`] takes only one.
    pub groups: usize,
}

impl Weights {
    /// A dense layer with a bias.
    pub fn dense(inputs: usize, outputs: usize) -> Self {
        Self {
            taps: 1,
            inputs,
            outputs,
            bias: true,
            groups: 1,
        }
    }

    fn group_len(self) -> usize {
        (self.taps * self.inputs + usize::from(self.bias)) * self.outputs
    }

    /// The shape and values of the weights that carry a gradient back: taps reversed, inputs and
    /// outputs swapped, and no bias.
    pub fn adjoint(self, gpu: &Gpu, values: &Buffer) -> (Self, Buffer) {
        let adjoint = Self {
            inputs: self.outputs,
            outputs: self.inputs,
            bias: false,
            ..self
        };
        let len = self.groups * adjoint.group_len();
        let transposed = gpu.buffer(len);
        let (count, group) = (gpu.threads(len), gpu.group());
        transpose::launch(
            &gpu.client,
            count,
            group,
            values.arg(),
            transposed.arg(),
            self,
        );
        (adjoint, transposed)
    }
}

/// Weights, and the rows that they are applied to.
#[derive(Clone, Copy)]
pub struct Product {
    weights: Weights,
    rows: usize,
    frames: usize,
    bands: usize,
}

impl Product {
    /// For weights with one tap.
    pub fn over_rows(weights: Weights, rows: usize) -> Self {
        Self {
            weights,
            rows,
            frames: 1,
            bands: 1,
        }
    }

    pub fn over_maps(weights: Weights, maps: Maps) -> Self {
        Self {
            weights,
            rows: maps.positions(),
            frames: maps.frames,
            bands: maps.bands,
        }
    }

    /// Writes the product to `output`, or adds it to what is there.
    pub fn apply(&self, gpu: &Gpu, [input, weights, output]: [&Buffer; 3], accumulate: bool) {
        convolve::launch(
            &gpu.client,
            gpu.threads(self.rows.div_ceil(TILE) * self.weights.outputs / TILE),
            gpu.group(),
            input.arg(),
            weights.arg(),
            output.arg(),
            self.rows,
            self.frames,
            self.bands,
            self.weights,
            accumulate,
        );
    }

    /// Writes both gradients.
    pub fn backward(
        &self,
        gpu: &Gpu,
        [input, weights, upstream]: [&Buffer; 3],
        [to_input, to_weights]: [&Buffer; 2],
    ) {
        self.input_gradient(gpu, [upstream, weights, to_input], false);
        self.weight_gradient(gpu, [input, upstream, to_weights]);
    }

    /// Writes the gradient of the input to `gradient`, or adds it to what is there.
    pub fn input_gradient(
        &self,
        gpu: &Gpu,
        [upstream, weights, gradient]: [&Buffer; 3],
        accumulate: bool,
    ) {
        let (shape, values) = self.weights.adjoint(gpu, weights);
        let backwards = Self {
            weights: shape,
            ..*self
        };
        backwards.apply(gpu, [upstream, &values, gradient], accumulate);
    }

    /// Writes the gradient of the weights to `gradient`.
    pub fn weight_gradient(&self, gpu: &Gpu, [input, upstream, gradient]: [&Buffer; 3]) {
        let shape = self.weights;
        let tiles = shape.groups * shape.taps * (shape.inputs / TILE) * (shape.outputs / TILE);
        let chunks = Chunks::new(self.rows, tiles);
        let len = shape.groups * shape.group_len();
        let partials = gpu.buffer(chunks.count * len);
        correlate::launch(
            &gpu.client,
            gpu.threads(chunks.count * tiles),
            gpu.group(),
            input.arg(),
            upstream.arg(),
            partials.arg(),
            self.rows,
            chunks.rows_each,
            self.frames,
            self.bands,
            shape,
        );
        sum_rows(gpu, &partials, [chunks.count, len], 1.0, gradient);
    }
}

#[cube(launch)]
fn transpose(values: &[f32], transposed: &mut [f32], #[comptime] shape: Weights) {
    let at = ABSOLUTE_POS;
    if at < transposed.len() {
        let input = at % shape.inputs;
        let output = at / shape.inputs % shape.outputs;
        let matrix = at / comptime![shape.inputs * shape.outputs];
        let tap = comptime![shape.taps - 1] - matrix % shape.taps;
        let first = matrix / shape.taps * comptime![shape.group_len()];
        transposed[at] = values[first + (tap * shape.inputs + input) * shape.outputs + output];
    }
}

/// Whether a 3x3 tap of the position at `frame` and `band` lies within the clip.
#[cube]
pub fn tap_inside(frame: usize, band: usize, tap: usize, frames: usize, bands: usize) -> bool {
    let shifted_frame = frame + tap / 3;
    let shifted_band = band + tap % 3;
    shifted_frame >= 1 && shifted_frame <= frames && shifted_band >= 1 && shifted_band <= bands
}

/// The position that a 3x3 tap reads, if it is inside.
#[cube]
pub fn tap_source(position: usize, tap: usize, bands: usize) -> usize {
    position + tap / 3 * bands + tap % 3 - bands - 1
}

/// A thread's outputs are two quads, half a row apart, so that neighbours read adjacent memory.
#[cube(launch)]
fn convolve(
    input: &[Quad],
    weights: &[Quad],
    output: &mut [Quad],
    rows: usize,
    frames: usize,
    #[comptime] bands: usize,
    #[comptime] shape: Weights,
    #[comptime] accumulate: bool,
) {
    let input_quads = comptime![shape.inputs / 4];
    let output_quads = comptime![shape.outputs / 4];
    let half = comptime![shape.outputs / TILE];
    let first_row = ABSOLUTE_POS / half * TILE;
    let quad = ABSOLUTE_POS % half;
    if first_row >= rows {
        terminate!();
    }

    let mut sums = Array::<Quad>::new(comptime![2 * TILE]);
    #[unroll]
    for at in 0..comptime![2 * TILE] {
        if comptime![shape.bias] {
            let bias = comptime![shape.taps * shape.inputs * output_quads];
            sums[at] = weights[bias + at % 2 * half + quad];
        } else {
            sums[at] = Quad::new(0.0);
        }
    }

    let mut sources = Array::<usize>::new(TILE);
    let mut present = Array::<f32>::new(TILE);
    let mut factors = Array::<Quad>::new(TILE);
    for tap in 0..shape.taps {
        #[unroll]
        for r in 0..TILE {
            let row = min(first_row + r, rows - 1);
            if comptime![shape.taps == 1] {
                sources[r] = row * input_quads;
                present[r] = 1.0;
            } else {
                let inside = tap_inside(row / bands % frames, row % bands, tap, frames, bands);
                sources[r] = select(inside, tap_source(row, tap, bands), row) * input_quads;
                present[r] = f32::cast_from(inside);
            }
        }
        for k in 0..input_quads {
            let first_weight = (tap * shape.inputs + 4 * k) * output_quads + quad;
            #[unroll]
            for at in 0..TILE {
                factors[at] = weights[first_weight + at * half];
            }
            #[unroll]
            for r in 0..TILE {
                let values = input[sources[r] + k] * Quad::new(present[r]);
                #[unroll]
                for lane in 0..4usize {
                    let value = Quad::new(values.extract(lane));
                    sums[2 * r] += value * factors[2 * lane];
                    sums[2 * r + 1] += value * factors[2 * lane + 1];
                }
            }
        }
    }

    #[unroll]
    for at in 0..comptime![2 * TILE] {
        if first_row + at / 2 < rows {
            let target = first_row * output_quads + at * half + quad;
            if comptime![accumulate] {
                output[target] += sums[at];
            } else {
                output[target] = sums[at];
            }
        }
    }
}

/// A thread sums eight inputs times eight outputs of one tap over one chunk of rows.
#[cube(launch)]
fn correlate(
    input: &[Quad],
    upstream: &[Quad],
    partials: &mut [Quad],
    rows: usize,
    rows_each: usize,
    frames: usize,
    #[comptime] bands: usize,
    #[comptime] shape: Weights,
) {
    let input_tiles = comptime![shape.inputs / TILE];
    let half = comptime![shape.outputs / TILE];
    let quad = ABSOLUTE_POS % half;
    let input_tile = ABSOLUTE_POS / half % input_tiles;
    let matrix = ABSOLUTE_POS / comptime![half * input_tiles];
    let tap = matrix % shape.taps;
    let group = matrix / shape.taps % shape.groups;
    let start = matrix / comptime![shape.taps * shape.groups] * rows_each;
    if start >= rows {
        terminate!();
    }

    // The last two hold the gradient of the bias.
    let mut sums = Array::<Quad>::new(comptime![2 * TILE + 2]);
    #[unroll]
    for at in 0..comptime![2 * TILE + 2] {
        sums[at] = Quad::new(0.0);
    }
    for row in start..min(start + rows_each, rows) {
        let mut source = row;
        let mut present = 1.0f32;
        if comptime![shape.taps > 1] {
            let inside = tap_inside(row / bands % frames, row % bands, tap, frames, bands);
            source = select(inside, tap_source(row, tap, bands), row);
            present = f32::cast_from(inside);
        }
        let first_output = (row * shape.groups + group) * 2 * half + quad;
        let low = upstream[first_output] * Quad::new(present);
        let high = upstream[first_output + half] * Quad::new(present);
        let first_input = ((source * shape.groups + group) * input_tiles + input_tile) * 2;
        #[unroll]
        for part in 0..2usize {
            let values = input[first_input + part];
            #[unroll]
            for lane in 0..4usize {
                let value = Quad::new(values.extract(lane));
                sums[8 * part + 2 * lane] += value * low;
                sums[8 * part + 2 * lane + 1] += value * high;
            }
        }
        sums[2 * TILE] += low;
        sums[2 * TILE + 1] += high;
    }

    let first = matrix / shape.taps * comptime![shape.group_len() / 4] + quad;
    let first_weight = first + (tap * shape.inputs + input_tile * TILE) * 2 * half;
    #[unroll]
    for at in 0..comptime![2 * TILE] {
        partials[first_weight + at * half] = sums[at];
    }
    if input_tile < comptime![usize::from(shape.bias)] {
        let bias = first + comptime![shape.taps * shape.inputs * 2 * half];
        partials[bias] = sums[2 * TILE];
        partials[bias + half] = sums[2 * TILE + 1];
    }
}
