//! The recurrence of a bidirectional GRU layer, in PyTorch's form:
//!
//! r = σ(x_r + U_r h + b_r), u likewise, n = tanh(x_n + r ⊙ (U_n h + b_n)), h ← (1 - u) ⊙ n + u ⊙ h
//!
//! The input x is already projected, as `[clips, frames, 2, 3, units]`. The weights are a dense
//! layer per direction, `[2, units + 1, 3, units]`, and the output is `[clips, frames, 2, units]`.

mod cpu;
mod gpu;

use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

/// What a step keeps per unit for the backward pass: r, u, n and U_n h + b_n.
const KEPT: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Recurrence {
    pub clips: usize,
    pub frames: usize,
    pub units: usize,
}

impl Recurrence {
    pub fn apply(self, projected: &Flat, weights: &Flat) -> Flat {
        let [states, gates] = self.run([projected, weights]);
        with_gradient(
            [projected, weights],
            states.clone(),
            move |[_, weights], upstream| {
                Backward(self).run([&weights, &states, &gates, &upstream])
            },
        )
    }

    fn output_len(&self) -> usize {
        self.clips * self.frames * 2 * self.units
    }

    fn weights_len(&self) -> usize {
        2 * (self.units + 1) * 3 * self.units
    }
}

impl Kernel<2, 2> for Recurrence {
    fn output_lengths(&self) -> [usize; 2] {
        [self.output_len(), KEPT * self.output_len()]
    }

    fn cpu(&self, inputs: [&[f32]; 2], outputs: [&mut [f32]; 2]) {
        cpu::forward(*self, inputs, outputs);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 2], outputs: [&Buffer; 2]) {
        gpu::forward(*self, on, inputs, outputs);
    }
}

struct Backward(Recurrence);

impl Kernel<4, 2> for Backward {
    fn output_lengths(&self) -> [usize; 2] {
        [3 * self.0.output_len(), self.0.weights_len()]
    }

    fn cpu(&self, inputs: [&[f32]; 4], outputs: [&mut [f32]; 2]) {
        cpu::backward(self.0, inputs, outputs);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 4], outputs: [&Buffer; 2]) {
        gpu::backward(self.0, on, inputs, outputs);
    }
}
