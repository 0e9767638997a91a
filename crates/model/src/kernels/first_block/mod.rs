//! The first block, folded into two small convolutions so that its full-size activation, the
//! largest of the network, is never stored.
//!
//! The input has one channel. For its 3x3 patches p, with batch mean m and covariance S, the
//! convolution W p has mean W m and variance diag(W S Wᵀ). Batch norm is then an affine map
//! A p + a, the gate's linear part another, B p + c, and the block is
//! pool(dropout((B p + c) ⊙ σ(A p + a))). A ReLU block needs only A p + a.

mod cpu;
mod cpu_rectified;
mod fold;
mod gpu;

use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

use super::{Maps, Pooling, TAPS};

/// The values of a patch, and a constant 1 for the bias.
const TERMS: usize = TAPS + 1;

#[derive(Clone, Copy, Debug)]
pub struct FirstBlock {
    /// Its channels are those of the output.
    pub pooling: Pooling,
    /// Batch norm's ε.
    pub epsilon: f32,
}

impl FirstBlock {
    /// Returns the output, and the statistics that normalised it: those given, or else the
    /// batch's. `weights` are those of the convolution and the norm. Without a `gate`, it is a ReLU
    /// block. The input gets no gradient.
    pub fn apply(
        self,
        input: &Flat,
        statistics: Option<Flat>,
        weights: [&Flat; 2],
        gate: Option<&Flat>,
    ) -> (Flat, Flat) {
        let [convolution, ..] = weights;
        let (statistics, moments) = match statistics {
            Some(given) => (given, None),
            None => {
                let [moments] = PatchMoments(self.pooling.maps).run([input]);
                (
                    fold::batch_statistics(&moments, convolution, self.pooling.maps.channels),
                    Some(moments),
                )
            }
        };
        let normalised = fold::normalised(weights, &statistics, moments, self.epsilon);
        let folded = gate.map_or_else(|| normalised.clone(), |gate| fold::gated(&normalised, gate));
        let kernel = Folded {
            pooling: self.pooling,
            is_gated: gate.is_some(),
        };
        let [output] = kernel.run([input, &folded]);
        let input = input.clone().without_autodiff();
        let output = with_gradient([&folded], output, move |[folded], upstream| {
            Backward(kernel).run([&input, &folded, &upstream])
        });
        (output, statistics)
    }
}

/// The batch means of p pᵀ and of p, as `[TERMS, TAPS]`.
struct PatchMoments(Maps);

impl Kernel<1, 1> for PatchMoments {
    fn output_lengths(&self) -> [usize; 1] {
        [TERMS * TAPS]
    }

    fn cpu(&self, [input]: [&[f32]; 1], [moments]: [&mut [f32]; 1]) {
        cpu::moments(self.0, input, moments);
    }

    fn gpu(&self, on: &Gpu, [input]: [&Buffer; 1], [moments]: [&Buffer; 1]) {
        gpu::moments(self.0, on, input, moments);
    }
}

/// The block as a function of the input and the folded weights.
#[derive(Clone, Copy)]
struct Folded {
    pooling: Pooling,
    is_gated: bool,
}

impl Folded {
    /// The rows of the folded weights.
    fn terms(&self) -> usize {
        TERMS * (1 + usize::from(self.is_gated))
    }

    /// The factor between a kept value and the output.
    fn scale(&self) -> f32 {
        if self.is_gated {
            self.pooling.scale()
        } else {
            self.pooling.dropout.scale()
        }
    }
}

impl Kernel<2, 1> for Folded {
    fn output_lengths(&self) -> [usize; 1] {
        [self.pooling.output().len()]
    }

    fn cpu(&self, [input, folded]: [&[f32]; 2], [output]: [&mut [f32]; 1]) {
        cpu::forward(self, input, folded, output);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 2], [output]: [&Buffer; 1]) {
        gpu::forward(self, on, inputs, output);
    }
}

/// Recomputes the forward values, and sums the gradient of the folded weights.
struct Backward(Folded);

impl Kernel<3, 1> for Backward {
    fn output_lengths(&self) -> [usize; 1] {
        [self.0.terms() * self.0.pooling.maps.channels]
    }

    fn cpu(&self, inputs: [&[f32]; 3], [gradient]: [&mut [f32]; 1]) {
        cpu::backward(&self.0, inputs, gradient);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 3], [gradient]: [&Buffer; 1]) {
        gpu::backward(&self.0, on, inputs, gradient);
    }
}
