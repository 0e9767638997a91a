//! What follows the convolution of a later block, in one pass: batch norm, the gate
//! (G y + g) ⊙ σ(y), dropout and pooling.

mod cpu;
mod gpu;

use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

use super::Pooling;

#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub pooling: Pooling,
    /// Batch norm's ε.
    pub epsilon: f32,
}

impl Gate {
    /// `weights` is a dense layer.
    pub fn apply(self, input: &Flat, statistics: Flat, norm: &Flat, weights: &Flat) -> Flat {
        let [output] = self.run([input, &statistics, norm, weights]);
        with_gradient(
            [input, norm, weights],
            output,
            move |[input, norm, weights], upstream| {
                Backward(self).run([&input, &statistics, &norm, &weights, &upstream])
            },
        )
    }
}

impl Kernel<4, 1> for Gate {
    fn output_lengths(&self) -> [usize; 1] {
        [self.pooling.output().len()]
    }

    fn cpu(&self, inputs: [&[f32]; 4], [output]: [&mut [f32]; 1]) {
        cpu::Pass::new(self, inputs).forward(output);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 4], [output]: [&Buffer; 1]) {
        gpu::forward(self, on, inputs, output);
    }
}

struct Backward(Gate);

impl Kernel<5, 3> for Backward {
    fn output_lengths(&self) -> [usize; 3] {
        let maps = self.0.pooling.maps;
        [
            maps.len(),
            2 * maps.channels,
            (maps.channels + 1) * maps.channels,
        ]
    }

    fn cpu(&self, [inputs @ .., upstream]: [&[f32]; 5], gradients: [&mut [f32]; 3]) {
        cpu::Pass::new(&self.0, inputs).backward(upstream, gradients);
    }

    fn gpu(&self, on: &Gpu, [inputs @ .., upstream]: [&Buffer; 5], gradients: [&Buffer; 3]) {
        gpu::backward(&self.0, on, inputs, upstream, gradients);
    }
}
