//! What follows the convolution of a later ReLU block, in one pass: batch norm, ReLU, the maximum
//! of each window, and dropout.
//!
//! The gradient goes to the first of equal maxima, as in PyTorch. Padding makes such ties common.

pub(super) mod cpu;
mod gpu;

use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

use super::{Pooling, norm::cpu::Norm};

#[derive(Clone, Copy, Debug)]
pub struct Rectifier {
    pub pooling: Pooling,
    /// Batch norm's ε.
    pub epsilon: f32,
}

impl Rectifier {
    pub fn apply(self, input: &Flat, statistics: Flat, norm: &Flat) -> Flat {
        let [output] = self.run([input, &statistics, norm]);
        with_gradient([input, norm], output, move |[input, norm], upstream| {
            Backward(self).run([&input, &statistics, &norm, &upstream])
        })
    }

    fn norm<'a>(&self, inputs: [&'a [f32]; 3]) -> Norm<'a> {
        Norm::new(self.pooling.maps, self.epsilon, inputs)
    }
}

impl Kernel<3, 1> for Rectifier {
    fn output_lengths(&self) -> [usize; 1] {
        [self.pooling.output().len()]
    }

    fn cpu(&self, inputs: [&[f32]; 3], [output]: [&mut [f32]; 1]) {
        cpu::forward(&self.pooling, &self.norm(inputs), output);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 3], [output]: [&Buffer; 1]) {
        gpu::forward(self, on, inputs, output);
    }
}

struct Backward(Rectifier);

impl Kernel<4, 2> for Backward {
    fn output_lengths(&self) -> [usize; 2] {
        let maps = self.0.pooling.maps;
        [maps.len(), 2 * maps.channels]
    }

    fn cpu(&self, [inputs @ .., upstream]: [&[f32]; 4], gradients: [&mut [f32]; 2]) {
        cpu::backward(&self.0.pooling, &self.0.norm(inputs), upstream, gradients);
    }

    fn gpu(&self, on: &Gpu, [inputs @ .., upstream]: [&Buffer; 4], gradients: [&Buffer; 2]) {
        gpu::backward(&self.0, on, inputs, upstream, gradients);
    }
}
