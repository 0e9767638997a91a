//! The recurrence on the GPU: one launch a pass, a workgroup per clip and direction, and a thread
//! per unit. The state lives in shared memory.

use cubecl::prelude::*;
use sedge_compute::{Buffer, GROUP_SIZE, Gpu};

use super::{KEPT, Recurrence};
use crate::kernels::{
    LANES,
    gpu_products::{Product, Weights},
    gpu_sums::sigmoid,
};

fn group(shape: Recurrence) -> CubeDim {
    CubeDim::new_1d(shape.units.min(GROUP_SIZE) as u32)
}

pub fn forward(
    shape: Recurrence,
    gpu: &Gpu,
    [projected, weights]: [&Buffer; 2],
    [states, gates]: [&Buffer; 2],
) {
    step_forwards::launch(
        &gpu.client,
        gpu.groups(2 * shape.clips),
        group(shape),
        projected.arg(),
        weights.arg(),
        states.arg(),
        gates.arg(),
        shape.frames,
        shape.units,
    );
}

pub fn backward(
    shape: Recurrence,
    gpu: &Gpu,
    [weights, states, gates, upstream]: [&Buffer; 4],
    [to_projected, to_weights]: [&Buffer; 2],
) {
    let layers = Weights {
        groups: 2,
        ..Weights::dense(shape.units, 3 * shape.units)
    };
    let to_recurrent = gpu.buffer(3 * shape.output_len());
    let previous = gpu.buffer(shape.output_len());
    step_backwards::launch(
        &gpu.client,
        gpu.groups(2 * shape.clips),
        group(shape),
        layers.adjoint(gpu, weights).1.arg(),
        states.arg(),
        gates.arg(),
        upstream.arg(),
        to_projected.arg(),
        to_recurrent.arg(),
        previous.arg(),
        shape.frames,
        shape.units,
    );
    Product::over_rows(layers, shape.clips * shape.frames)
        .weight_gradient(gpu, [&previous, &to_recurrent, to_weights]);
}

/// The index of this workgroup's step among the `[clips, frames, 2]`.
#[cube]
fn cell_of(step: usize, frames: usize) -> usize {
    let direction = CUBE_POS % 2;
    let frame = select(direction == 0, step, frames - 1 - step);
    (CUBE_POS / 2 * frames + frame) * 2 + direction
}

#[cube(launch)]
fn step_forwards(
    projected: &[f32],
    weights: &[f32],
    states: &mut [f32],
    gates: &mut [f32],
    frames: usize,
    #[comptime] units: usize,
) {
    let width = comptime![3 * units];
    let matrix = CUBE_POS % 2 * comptime![(units + 1) * width];
    // Steps read one half and write the other in turn, so one barrier a step is enough.
    let mut current = Shared::<[f32]>::new_slice(comptime![2 * units]);
    for unit in range_stepped(UNIT_POS as usize, units, CUBE_DIM as usize) {
        current[unit] = 0.0;
    }
    for step in 0..frames {
        sync_cube();
        let cell = cell_of(step, frames);
        let before = step % 2 * units;
        for unit in range_stepped(UNIT_POS as usize, units, CUBE_DIM as usize) {
            let bias = matrix + units * width + unit;
            let mut to_reset = weights[bias];
            let mut to_update = weights[bias + units];
            let mut memory = weights[bias + 2 * units];
            for block in 0..comptime![units / LANES] {
                #[unroll]
                for lane in 0..LANES {
                    let k = block * LANES + lane;
                    let value = current[before + k];
                    let row = matrix + k * width + unit;
                    to_reset += value * weights[row];
                    to_update += value * weights[row + units];
                    memory += value * weights[row + 2 * units];
                }
            }
            let input = cell * width + unit;
            let reset = sigmoid(projected[input] + to_reset);
            let update = sigmoid(projected[input + units] + to_update);
            let candidate =
                2.0 * sigmoid(2.0 * (projected[input + 2 * units] + reset * memory)) - 1.0;
            let state = candidate + update * (current[before + unit] - candidate);
            current[units - before + unit] = state;
            states[cell * units + unit] = state;
            let first = cell * KEPT * units + unit;
            gates[first] = reset;
            gates[first + units] = update;
            gates[first + 2 * units] = candidate;
            gates[first + 3 * units] = memory;
        }
    }
}

/// Writes the gradients of x and of U h + b, and the state that each step started from.
#[cube(launch)]
fn step_backwards(
    adjoint: &[f32],
    states: &[f32],
    gates: &[f32],
    upstream: &[f32],
    to_projected: &mut [f32],
    to_recurrent: &mut [f32],
    previous: &mut [f32],
    frames: usize,
    #[comptime] units: usize,
) {
    let width = comptime![3 * units];
    let matrix = CUBE_POS % 2 * comptime![width * units];
    let mut carried = Shared::<[f32]>::new_slice(units);
    let mut shared = Shared::<[f32]>::new_slice(width);
    for unit in range_stepped(UNIT_POS as usize, units, CUBE_DIM as usize) {
        carried[unit] = 0.0;
    }
    for done in 0..frames {
        let step = frames - 1 - done;
        let cell = cell_of(step, frames);
        for unit in range_stepped(UNIT_POS as usize, units, CUBE_DIM as usize) {
            let kept = cell * KEPT * units + unit;
            let reset = gates[kept];
            let update = gates[kept + units];
            let candidate = gates[kept + 2 * units];
            let mut before = 0.0f32;
            if step > 0 {
                before = states[cell_of(step - 1, frames) * units + unit];
            }
            let to_state = carried[unit] + upstream[cell * units + unit];
            let to_candidate = to_state * (1.0 - update) * (1.0 - candidate * candidate);
            shared[unit] = to_candidate * gates[kept + 3 * units] * reset * (1.0 - reset);
            shared[units + unit] = to_state * (before - candidate) * update * (1.0 - update);
            shared[2 * units + unit] = to_candidate * reset;
            let first = cell * width + unit;
            #[unroll]
            for gate in 0..3usize {
                to_recurrent[first + gate * units] = shared[gate * units + unit];
            }
            to_projected[first] = shared[unit];
            to_projected[first + units] = shared[units + unit];
            to_projected[first + 2 * units] = to_candidate;
            previous[cell * units + unit] = before;
            carried[unit] = to_state * update;
        }
        sync_cube();
        for unit in range_stepped(UNIT_POS as usize, units, CUBE_DIM as usize) {
            let mut sum = carried[unit];
            for block in 0..comptime![width / LANES] {
                #[unroll]
                for lane in 0..LANES {
                    let k = block * LANES + lane;
                    sum += shared[k] * adjoint[matrix + k * units + unit];
                }
            }
            carried[unit] = sum;
        }
        sync_cube();
    }
}
