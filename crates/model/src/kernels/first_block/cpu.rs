//! The first block on the CPU. The patches of one row of windows are gathered once, and each
//! vector of channels then runs over them with its weights in registers.

use fearless_simd::{f32x16, prelude::*};
use rayon::prelude::*;
use sedge_compute::Scratch;

use super::{Folded, TERMS, cpu_rectified};
use crate::kernels::{
    Maps, Pooling, TAPS,
    dropout::{Dropout, VectorMask},
    simd::{
        Floats, add_to, gate_gradients, load, sigmoid, splat, store, vector_starts, vectorised,
    },
    tasks::sum_in_order,
};

const ROWS_PER_TASK: usize = 36;

/// Nine values, padded to a cache line.
type Patch = [f32; 16];

/// The patches of one row of windows, window by window, with their dropout draws.
pub struct Row<'a> {
    /// The position of its first window in the output.
    pub first_window: usize,
    pub pooling: &'a Pooling,
    input: &'a [f32],
    padded: Vec<f32>,
    patches: Scratch,
    /// Of each patch: its position counted from the row's first, and its corner in `padded`.
    places: Vec<(u32, u32)>,
    draws: Vec<u32>,
}

impl<'a> Row<'a> {
    fn new(pooling: &'a Pooling, input: &'a [f32]) -> Self {
        let &Pooling {
            maps,
            window_frames,
            window_bands,
            ..
        } = pooling;
        let places: Vec<_> = (0..pooling.output().bands * pooling.window_len())
            .map(|at| {
                let frame = at / window_bands % window_frames;
                let band = at / pooling.window_len() * window_bands + at % window_bands;
                (
                    (frame * maps.bands + band) as u32,
                    (frame * (maps.bands + 2) + band) as u32,
                )
            })
            .collect();
        Self {
            first_window: 0,
            pooling,
            input,
            padded: vec![0.0; (window_frames + 2) * (maps.bands + 2) + 1],
            patches: Scratch::zeros(places.len() * size_of::<Patch>() / size_of::<f32>()),
            draws: vec![0; places.len()],
            places,
        }
    }

    /// Moves to a row, counted through all clips.
    #[inline(always)]
    fn gather(&mut self, row: usize) {
        let &Pooling {
            maps,
            window_frames,
            dropout,
            ..
        } = self.pooling;
        let rows = maps.frames / window_frames;
        let (clip, first_frame) = (row / rows, row % rows * window_frames);
        self.first_window = row * self.pooling.output().bands;
        let width = maps.bands + 2;
        for (line, values) in self.padded.chunks_exact_mut(width).enumerate() {
            let values = &mut values[1..=maps.bands];
            let frame = (first_frame + line).wrapping_sub(1);
            if frame < maps.frames {
                values.copy_from_slice(
                    &self.input[(clip * maps.frames + frame) * maps.bands..][..maps.bands],
                );
            } else {
                values.fill(0.0);
            }
        }
        let patches: &mut [Patch] = self.patches.as_chunks_mut().0;
        for (patch, &(_, corner)) in patches.iter_mut().zip(&self.places) {
            // Four values move in one instruction; the next line overwrites the spare one.
            for line in 0..3 {
                let first = corner as usize + line * width;
                patch[3 * line..][..4].copy_from_slice(&self.padded[first..first + 4]);
            }
        }
        let first = (clip * maps.frames + first_frame) * maps.bands;
        for (draw, &(position, _)) in self.draws.iter_mut().zip(&self.places) {
            *draw = dropout.draw(first + position as usize);
        }
    }

    #[inline(always)]
    pub fn patches(&self) -> &[Patch] {
        self.patches.as_chunks().0
    }
}

/// An affine map from a patch to one vector of channels.
pub struct Filter<S: Simd>([Floats<S>; TERMS]);

impl<S: Simd> Filter<S> {
    /// `weights` is `[TERMS, channels]`.
    #[inline(always)]
    pub fn new(simd: S, weights: &[f32], channel: usize) -> Self {
        let mut terms = [splat(simd, 0.0); TERMS];
        for (index, term) in terms.iter_mut().enumerate() {
            *term = load(simd, weights, index * (weights.len() / TERMS) + channel);
        }
        Self(terms)
    }

    #[inline(always)]
    pub fn of(&self, patch: &Patch) -> Floats<S> {
        let mut sum = self.0[TAPS];
        for (weight, &value) in self.0[..TAPS].iter().zip(patch) {
            sum = weight.mul_add(value, sum);
        }
        sum
    }
}

pub fn moments(maps: Maps, input: &[f32], moments: &mut [f32]) {
    // Windows of one frame leave no position out.
    let frames = Pooling {
        maps,
        window_frames: 1,
        window_bands: maps.bands,
        dropout: Dropout::NONE,
    };
    let partials = tasks(&frames).map(|rows| {
        let mut partial = Scratch::zeros(TERMS * TAPS);
        let mut row = Row::new(&frames, input);
        vectorised!(simd => for index in rows {
            row.gather(index);
            add_moments(simd, row.patches(), &mut partial);
        });
        partial
    });
    sum_in_order(partials, 1.0 / maps.positions() as f64, moments);
}

#[inline(always)]
fn add_moments<S: Simd>(simd: S, patches: &[Patch], moments: &mut [f32]) {
    let mut sums = [f32x16::splat(simd, 0.0); TERMS];
    for patch in patches {
        let vector = f32x16::from_slice(simd, patch);
        for (sum, &value) in sums[..TAPS].iter_mut().zip(patch) {
            *sum = vector.mul_add(value, *sum);
        }
        sums[TAPS] += vector;
    }
    for (moments, sum) in moments.chunks_exact_mut(TAPS).zip(sums) {
        for (moment, sum) in moments.iter_mut().zip(sum.to_array()) {
            *moment += sum;
        }
    }
}

/// The rows of windows that each task takes.
fn tasks(pooling: &Pooling) -> impl IndexedParallelIterator<Item = std::ops::Range<usize>> {
    let rows = pooling.maps.clips * pooling.output().frames;
    let firsts = (0..rows).into_par_iter().step_by(ROWS_PER_TASK);
    firsts
        .map(move |first| first..rows.min(first + ROWS_PER_TASK))
        .with_max_len(4)
}

pub fn forward(block: &Folded, input: &[f32], folded: &[f32], output: &mut [f32]) {
    let pooling = &block.pooling;
    let row_len = pooling.output().frame_len();
    let outputs = output.par_chunks_mut(ROWS_PER_TASK * row_len);
    tasks(pooling).zip(outputs).for_each(|(rows, output)| {
        let mut row = Row::new(pooling, input);
        let mut open = Scratch::stale(row.draws.len() * crate::kernels::LANES);
        vectorised!(simd => for (index, output) in rows.zip(output.chunks_exact_mut(row_len)) {
            row.gather(index);
            if block.is_gated {
                pool_row(simd, &row, folded, &mut open, output);
            } else {
                cpu_rectified::pool_row(simd, &row, folded, output);
            }
        });
    });
}

/// Writes σ(A p + a) of each patch. Short loops of their own keep many patches in flight, where
/// one long chain of dependent instructions would stall.
#[inline(always)]
fn open_gates<S: Simd>(simd: S, row: &Row, weights: &[f32], channel: usize, open: &mut [f32]) {
    let filter = Filter::new(simd, weights, channel);
    let open = &mut open[..row.draws.len() * Floats::<S>::LEN];
    for (open, patch) in open.chunks_exact_mut(Floats::<S>::LEN).zip(row.patches()) {
        filter.of(patch).store_slice(open);
    }
    for open in open.chunks_exact_mut(Floats::<S>::LEN) {
        sigmoid(simd, load(simd, open, 0)).store_slice(open);
    }
}

#[inline(always)]
fn pool_row<S: Simd>(simd: S, row: &Row, folded: &[f32], open: &mut [f32], output: &mut [f32]) {
    let (channels, window) = (row.pooling.maps.channels, row.pooling.window_len());
    let scale = row.pooling.scale();
    let (normalised, linear) = folded.split_at(TERMS * channels);
    for channel in vector_starts::<S>(channels) {
        open_gates(simd, row, normalised, channel, open);
        let linear = Filter::new(simd, linear, channel);
        let mask = VectorMask::new(simd, &row.pooling.dropout, channel);
        let gates = open.chunks_exact(Floats::<S>::LEN);
        let mut positions = row.patches().iter().zip(&row.draws).zip(gates);
        for output in output.chunks_exact_mut(channels) {
            let mut sum = splat(simd, 0.0);
            for ((patch, &draw), open) in positions.by_ref().take(window) {
                sum = linear
                    .of(patch)
                    .mul_add(mask.keep(draw, load(simd, open, 0)), sum);
            }
            store::<S>(sum * scale, output, channel);
        }
    }
}

pub fn backward(block: &Folded, [input, folded, upstream]: [&[f32]; 3], gradient: &mut [f32]) {
    let pooling = &block.pooling;
    let row_len = pooling.output().frame_len();
    let partials = tasks(pooling).map(|rows| {
        let mut partial = Scratch::zeros(folded.len());
        let mut row = Row::new(pooling, input);
        let mut work = [(); 2].map(|()| Scratch::stale(row.draws.len() * crate::kernels::LANES));
        vectorised!(simd => for index in rows {
            row.gather(index);
            let upstream = &upstream[index * row_len..][..row_len];
            if block.is_gated {
                add_row_gradient(simd, &row, folded, upstream, &mut work, &mut partial);
            } else {
                cpu_rectified::add_row_gradient(simd, &row, folded, upstream, &mut work[0], &mut partial);
            }
        });
        partial
    });
    sum_in_order(partials, f64::from(block.scale()), gradient);
}

#[inline(always)]
fn add_row_gradient<S: Simd>(
    simd: S,
    row: &Row,
    folded: &[f32],
    upstream: &[f32],
    [to_sigmoid, to_linear]: &mut [Scratch; 2],
    gradient: &mut [f32],
) {
    let (channels, window) = (row.pooling.maps.channels, row.pooling.window_len());
    let (normalised, linear) = folded.split_at(TERMS * channels);
    let (normalised_gradient, linear_gradient) = gradient.split_at_mut(TERMS * channels);
    let lanes = Floats::<S>::LEN;
    for channel in vector_starts::<S>(channels) {
        open_gates(simd, row, normalised, channel, to_sigmoid);
        let linear = Filter::new(simd, linear, channel);
        let mask = VectorMask::new(simd, &row.pooling.dropout, channel);
        let targets = to_sigmoid
            .chunks_exact_mut(lanes)
            .zip(to_linear.chunks_exact_mut(lanes));
        let mut positions = row.patches().iter().zip(&row.draws).zip(targets);
        for upstream in upstream.chunks_exact(channels) {
            let upstream = load(simd, upstream, channel);
            for ((patch, &draw), (to_sigmoid, to_linear)) in positions.by_ref().take(window) {
                let open = load(simd, to_sigmoid, 0);
                let gradients =
                    gate_gradients::<S>(mask.keep(draw, upstream), linear.of(patch), open);
                gradients[0].store_slice(to_linear);
                gradients[1].store_slice(to_sigmoid);
            }
        }
        add_filter_gradient(
            simd,
            row.patches(),
            to_sigmoid,
            channel,
            normalised_gradient,
        );
        add_filter_gradient(simd, row.patches(), to_linear, channel, linear_gradient);
    }
}

#[inline(always)]
pub fn add_filter_gradient<S: Simd>(
    simd: S,
    patches: &[Patch],
    upstream: &[f32],
    channel: usize,
    gradient: &mut [f32],
) {
    let mut sums = [splat(simd, 0.0); TERMS];
    for (patch, upstream) in patches.iter().zip(upstream.chunks_exact(Floats::<S>::LEN)) {
        let upstream = load(simd, upstream, 0);
        for (sum, &value) in sums[..TAPS].iter_mut().zip(patch) {
            *sum = upstream.mul_add(value, *sum);
        }
        sums[TAPS] += upstream;
    }
    let channels = gradient.len() / TERMS;
    for (term, sum) in sums.into_iter().enumerate() {
        add_to(simd, sum, gradient, term * channels + channel);
    }
}
