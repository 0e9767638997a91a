//! A 3x3 convolution with zero padding and no bias. Its weights are `[9, inputs, outputs]`.

mod cpu;
mod winograd;

use cubecl::prelude::*;
use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

use super::{
    Maps, TAPS,
    gpu_products::{Product, Weights},
    gpu_sums::channel_means,
};

#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    pub input: Maps,
    pub outputs: usize,
    /// Whether to measure the batch statistics.
    pub measure: bool,
}

impl Convolution {
    pub fn output(&self) -> Maps {
        Maps {
            channels: self.outputs,
            ..self.input
        }
    }

    /// Returns the output and, if measured, its mean and biased variance as `[2, outputs]`.
    /// No gradient flows through the statistics: the gate's backward pass accounts for them.
    pub fn apply(self, input: &Flat, weights: &Flat) -> (Flat, Option<Flat>) {
        let [output, statistics] = self.run([input, weights]);
        let output = with_gradient(
            [input, weights],
            output,
            move |[input, weights], upstream| Backward(self).run([&input, &weights, &upstream]),
        );
        (output, self.measure.then_some(statistics))
    }

    fn product(&self) -> Product {
        let weights = Weights {
            taps: TAPS,
            bias: false,
            ..Weights::dense(self.input.channels, self.outputs)
        };
        Product::over_maps(weights, self.input)
    }
}

impl Kernel<2, 2> for Convolution {
    fn output_lengths(&self) -> [usize; 2] {
        [self.output().len(), 2 * self.outputs]
    }

    fn cpu(&self, [input, weights]: [&[f32]; 2], [output, statistics]: [&mut [f32]; 2]) {
        cpu::convolve(self.input, input, weights, output, statistics);
        let (means, squares) = statistics.split_at_mut(self.outputs);
        for (square, mean) in squares.iter_mut().zip(means) {
            *square = (*square - *mean * *mean).max(0.0);
        }
    }

    fn gpu(&self, gpu: &Gpu, [input, weights]: [&Buffer; 2], [output, statistics]: [&Buffer; 2]) {
        self.product().apply(gpu, [input, weights, output], false);
        if self.measure {
            let means = channel_means(gpu, [output, output], self.input.positions(), self.outputs);
            let (count, group) = (gpu.threads(self.outputs), gpu.group());
            centre::launch(
                &gpu.client,
                count,
                group,
                means.arg(),
                statistics.arg(),
                self.outputs,
            );
        }
    }
}

#[cube(launch)]
fn centre(means: &[f32], statistics: &mut [f32], channels: usize) {
    let channel = ABSOLUTE_POS;
    if channel < channels {
        let mean = means[channel];
        statistics[channel] = mean;
        statistics[channels + channel] = max(means[channels + channel] - mean * mean, 0.0);
    }
}

struct Backward(Convolution);

impl Kernel<3, 2> for Backward {
    fn output_lengths(&self) -> [usize; 2] {
        let Convolution { input, outputs, .. } = self.0;
        [input.len(), TAPS * input.channels * outputs]
    }

    fn cpu(
        &self,
        [input, weights, upstream]: [&[f32]; 3],
        [to_input, to_weights]: [&mut [f32]; 2],
    ) {
        cpu::input_gradient(self.0.output(), upstream, weights, to_input);
        cpu::weight_gradient(self.0.input, input, upstream, to_weights);
    }

    fn gpu(&self, gpu: &Gpu, inputs: [&Buffer; 3], gradients: [&Buffer; 2]) {
        self.0.product().backward(gpu, inputs, gradients);
    }
}
