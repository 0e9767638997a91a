//! The recurrence on the CPU. A task steps a few clips together, so that they share each load of
//! the weights.

use fearless_simd::prelude::*;
use rayon::prelude::*;
use sedge_compute::Scratch;

use super::{KEPT, Recurrence};
use crate::kernels::{
    linear::{add_weight_gradient, split_bias},
    matmul::{Matrix, Start, multiply},
    simd::{load, sigmoid, splat, store, vector_starts, vectorised},
    tasks::sum_in_order,
};

impl Recurrence {
    /// Each clip's arithmetic is the same in any group, so this may follow the thread count.
    fn clips_per_task(&self) -> usize {
        self.clips.div_ceil(rayon::current_num_threads()).min(6)
    }

    fn clip_len(&self) -> usize {
        self.frames * 2 * self.units
    }

    /// The index of a direction's step among the `[clips, frames, 2]`.
    #[inline(always)]
    fn cell(&self, clip: usize, direction: usize, step: usize) -> usize {
        let frame = [step, self.frames - 1 - step][direction];
        (clip * self.frames + frame) * 2 + direction
    }
}

pub fn forward(
    shape: Recurrence,
    [projected, weights]: [&[f32]; 2],
    [states, gates]: [&mut [f32]; 2],
) {
    let len = shape.clips_per_task() * shape.clip_len();
    let tasks = (
        projected.par_chunks(3 * len),
        states.par_chunks_mut(len),
        gates.par_chunks_mut(KEPT * len),
    );
    tasks
        .into_par_iter()
        .for_each(|(projected, states, gates)| {
            vectorised!(simd => step_forwards(simd, shape, [projected, weights], [states, gates]));
        });
}

#[inline(always)]
fn step_forwards<S: Simd>(
    simd: S,
    shape: Recurrence,
    [projected, weights]: [&[f32]; 2],
    [states, gates]: [&mut [f32]; 2],
) {
    let (units, clips) = (shape.units, states.len() / shape.clip_len());
    let mut recurrent = Scratch::stale(clips * 3 * units);
    for (direction, weights) in weights.chunks_exact(weights.len() / 2).enumerate() {
        let (matrix, bias) = split_bias(weights, 3 * units);
        let mut current = Scratch::zeros(clips * units);
        for step in 0..shape.frames {
            multiply(
                Matrix::new(&current, units),
                matrix,
                Start::Bias(bias),
                &mut recurrent,
                3 * units,
            );
            for (clip, current) in current.chunks_exact_mut(units).enumerate() {
                let cell = shape.cell(clip, direction, step);
                let input = &projected[cell * 3 * units..];
                let recurrent = &recurrent[clip * 3 * units..];
                for unit in vector_starts::<S>(units) {
                    let [r, u, n] = [unit, units + unit, 2 * units + unit];
                    let reset = sigmoid(simd, load(simd, input, r) + load(simd, recurrent, r));
                    let update = sigmoid(simd, load(simd, input, u) + load(simd, recurrent, u));
                    let memory = load(simd, recurrent, n);
                    let argument = reset.mul_add(memory, load(simd, input, n));
                    let candidate = sigmoid(simd, argument * 2.0).mul_add(2.0, -1.0);
                    let state = update.mul_add(load(simd, current, unit) - candidate, candidate);
                    store::<S>(state, current, unit);
                    store::<S>(state, states, cell * units + unit);
                    for (at, value) in [reset, update, candidate, memory].into_iter().enumerate() {
                        store::<S>(value, gates, (cell * KEPT + at) * units + unit);
                    }
                }
            }
        }
    }
}

pub fn backward(
    shape: Recurrence,
    [weights, states, gates, upstream]: [&[f32]; 4],
    [to_projected, to_weights]: [&mut [f32]; 2],
) {
    let (units, clip_len) = (shape.units, shape.clip_len());
    let adjoints: Vec<_> = weights
        .chunks_exact(weights.len() / 2)
        .map(|weights| split_bias(weights, 3 * units).0.transposed().to_scratch())
        .collect();
    let mut to_recurrent = Scratch::stale(to_projected.len());
    let mut previous = Scratch::stale(states.len());
    let len = shape.clips_per_task() * clip_len;
    let tasks = (
        to_projected.par_chunks_mut(3 * len),
        to_recurrent.par_chunks_mut(3 * len),
        previous.par_chunks_mut(len),
    );
    tasks
        .into_par_iter()
        .enumerate()
        .for_each(|(task, outputs)| {
            let first = task * len;
            let inputs = [&states[first..], &gates[KEPT * first..], &upstream[first..]];
            vectorised!(simd => step_backwards(simd, shape, &adjoints, inputs, outputs.into()));
        });

    let clips = previous
        .par_chunks(clip_len)
        .zip(to_recurrent.par_chunks(3 * clip_len));
    let partials = clips.map(|(previous, to_recurrent)| {
        let mut partial = Scratch::zeros(shape.weights_len());
        for (direction, gradient) in partial
            .chunks_exact_mut(shape.weights_len() / 2)
            .enumerate()
        {
            let [input, upstream] =
                [(previous, units), (to_recurrent, 3 * units)].map(|(values, width)| {
                    Matrix::spaced(&values[direction * width..], shape.frames, width, 2 * width)
                });
            add_weight_gradient(input, upstream, gradient);
        }
        partial
    });
    sum_in_order(partials, 1.0, to_weights);
}

/// Writes the gradients of x and of U h + b, and the state that each step started from.
#[inline(always)]
fn step_backwards<S: Simd>(
    simd: S,
    shape: Recurrence,
    adjoints: &[Scratch],
    [states, gates, upstream]: [&[f32]; 3],
    [to_projected, to_recurrent, previous]: [&mut [f32]; 3],
) {
    let (units, clips) = (shape.units, previous.len() / shape.clip_len());
    let one = splat(simd, 1.0);
    for (direction, adjoint) in adjoints.iter().enumerate() {
        let mut carried = Scratch::zeros(clips * units);
        for step in (0..shape.frames).rev() {
            for (clip, carried) in carried.chunks_exact_mut(units).enumerate() {
                let cell = shape.cell(clip, direction, step);
                let gates = &gates[cell * KEPT * units..];
                for unit in vector_starts::<S>(units) {
                    let reset = load(simd, gates, unit);
                    let update = load(simd, gates, units + unit);
                    let candidate = load(simd, gates, 2 * units + unit);
                    let memory = load(simd, gates, 3 * units + unit);
                    let before = match step {
                        0 => splat(simd, 0.0),
                        _ => load(
                            simd,
                            states,
                            shape.cell(clip, direction, step - 1) * units + unit,
                        ),
                    };
                    let to_state =
                        load(simd, carried, unit) + load(simd, upstream, cell * units + unit);
                    let to_candidate = to_state * (one - update) * (one - candidate * candidate);
                    let to_update = to_state * (before - candidate) * update * (one - update);
                    let to_reset = to_candidate * memory * reset * (one - reset);
                    let first = cell * 3 * units + unit;
                    for (gradient, last) in [
                        (&mut *to_projected, to_candidate),
                        (&mut *to_recurrent, to_candidate * reset),
                    ] {
                        store::<S>(to_reset, gradient, first);
                        store::<S>(to_update, gradient, first + units);
                        store::<S>(last, gradient, first + 2 * units);
                    }
                    store::<S>(before, previous, cell * units + unit);
                    store::<S>(to_state * update, carried, unit);
                }
            }
            let first = shape.cell(0, direction, step) * 3 * units;
            let rows = Matrix::spaced(
                &to_recurrent[first..],
                clips,
                3 * units,
                3 * shape.clip_len(),
            );
            multiply(
                rows,
                Matrix::new(adjoint, units),
                Start::Output,
                &mut carried,
                units,
            );
        }
    }
}
