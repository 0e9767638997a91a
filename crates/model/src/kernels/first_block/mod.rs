//! The first block, folded into two small convolutions so that its full-size activation, the
//! largest of the network, is never stored.
//!
//! The input has one channel. For its 3x3 patches p, with batch mean m and covariance S, the
//! convolution W p has mean W m and variance diag(W S Wᵀ). Batch norm is then an affine map
//! A p + a, the gate's linear part another, B p + c, and the block is
//! pool(dropout((B p + c) ⊙ σ(A p + a))). Ordinary tensor operations build A, a, B and c, so
//! autodiff carries their gradients back to the weights.

mod cpu;
mod gpu;

use burn::tensor::Tensor;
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
    /// batch's. The weights are laid out as for a later block. The input gets no gradient.
    pub fn apply(
        self,
        input: &Flat,
        statistics: Option<Flat>,
        [convolution, norm, gate]: [&Flat; 3],
    ) -> (Flat, Flat) {
        let channels = self.pooling.maps.channels;
        let rows = |flat: &Flat, rows: usize| flat.clone().reshape([rows, channels]);
        let pair = |flat: &Flat| [0, 1].map(|row| rows(flat, 2).narrow(0, row, 1));
        let convolution = rows(convolution, TAPS);
        let [mean, variance] = match &statistics {
            Some(given) => pair(given),
            None => self.batch_statistics(input, convolution.clone()),
        };
        let statistics = statistics.unwrap_or_else(|| {
            let measured = [&mean, &variance].map(|row| row.clone().without_autodiff());
            Tensor::cat(measured.into(), 0).reshape([-1])
        });

        let [scale, shift] = pair(norm);
        let scale = scale / (variance + self.epsilon).sqrt();
        let normalised = Tensor::cat(vec![convolution * scale.clone(), shift - mean * scale], 0);
        let gate = rows(gate, channels + 1);
        let linear = normalised
            .clone()
            .matmul(gate.clone().narrow(0, 0, channels));
        let linear_bias = linear.clone().narrow(0, TAPS, 1) + gate.narrow(0, channels, 1);
        let folded = vec![normalised, linear.narrow(0, 0, TAPS), linear_bias];
        let folded: Flat = Tensor::cat(folded, 0).reshape([-1]);

        let [output] = Forward(self.pooling).run([input, &folded]);
        let input = input.clone().without_autodiff();
        let output = with_gradient([&folded], output, move |[folded], upstream| {
            Backward(self.pooling).run([&input, &folded, &upstream])
        });
        (output, statistics)
    }

    fn batch_statistics(&self, input: &Flat, convolution: Tensor<2>) -> [Tensor<2>; 2] {
        let [moments] = PatchMoments(self.pooling.maps).run([input]);
        let moments = moments.reshape([TERMS, TAPS]);
        let mean = moments.clone().narrow(0, TAPS, 1);
        let covariance = moments.narrow(0, 0, TAPS) - mean.clone().transpose() * mean.clone();
        let variance = (covariance.matmul(convolution.clone()) * convolution.clone()).sum_dim(0);
        [mean.matmul(convolution), variance]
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

/// Takes the input, and A, a, B and c as `[2 * TERMS, channels]`.
struct Forward(Pooling);

impl Kernel<2, 1> for Forward {
    fn output_lengths(&self) -> [usize; 1] {
        [self.0.output().len()]
    }

    fn cpu(&self, [input, folded]: [&[f32]; 2], [output]: [&mut [f32]; 1]) {
        cpu::forward(&self.0, input, folded, output);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 2], [output]: [&Buffer; 1]) {
        gpu::forward(&self.0, on, inputs, output);
    }
}

/// Recomputes the forward values, and sums the gradient of the folded weights.
struct Backward(Pooling);

impl Kernel<3, 1> for Backward {
    fn output_lengths(&self) -> [usize; 1] {
        [2 * TERMS * self.0.maps.channels]
    }

    fn cpu(&self, inputs: [&[f32]; 3], [gradient]: [&mut [f32]; 1]) {
        cpu::backward(&self.0, inputs, gradient);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 3], [gradient]: [&Buffer; 1]) {
        gpu::backward(&self.0, on, inputs, gradient);
    }
}
