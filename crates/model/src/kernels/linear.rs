//! A dense layer. Its weights are `[inputs + 1, outputs]`, with the bias as the last row.

use rayon::prelude::*;
use sedge_compute::{Buffer, Flat, Gpu, Kernel, Scratch, with_gradient};

use super::{
    gpu_products::{Product, Weights},
    matmul::{Matrix, Start, multiply},
    tasks::sum_in_order,
};

const ROWS_PER_TASK: usize = 108;

#[derive(Clone, Copy, Debug)]
pub struct Linear {
    pub rows: usize,
    pub inputs: usize,
    pub outputs: usize,
}

impl Linear {
    pub fn apply(self, input: &Flat, weights: &Flat) -> Flat {
        let [output] = self.run([input, weights]);
        with_gradient(
            [input, weights],
            output,
            move |[input, weights], upstream| Backward(self).run([&input, &weights, &upstream]),
        )
    }

    fn product(&self) -> Product {
        Product::over_rows(Weights::dense(self.inputs, self.outputs), self.rows)
    }
}

impl Kernel<2, 1> for Linear {
    fn output_lengths(&self) -> [usize; 1] {
        [self.rows * self.outputs]
    }

    fn cpu(&self, [input, weights]: [&[f32]; 2], [output]: [&mut [f32]; 1]) {
        let (matrix, bias) = split_bias(weights, self.outputs);
        multiply_in_parallel(input, matrix, Start::Bias(bias), output);
    }

    fn gpu(&self, gpu: &Gpu, [input, weights]: [&Buffer; 2], [output]: [&Buffer; 1]) {
        self.product().apply(gpu, [input, weights, output], false);
    }
}

struct Backward(Linear);

impl Kernel<3, 2> for Backward {
    fn output_lengths(&self) -> [usize; 2] {
        let Linear {
            rows,
            inputs,
            outputs,
        } = self.0;
        [rows * inputs, (inputs + 1) * outputs]
    }

    fn cpu(
        &self,
        [input, weights, upstream]: [&[f32]; 3],
        [to_input, to_weights]: [&mut [f32]; 2],
    ) {
        let Linear {
            inputs, outputs, ..
        } = self.0;
        let adjoint = split_bias(weights, outputs).0.transposed().to_scratch();
        multiply_in_parallel(
            upstream,
            Matrix::new(&adjoint, inputs),
            Start::Zero,
            to_input,
        );

        let input = input.par_chunks(2 * ROWS_PER_TASK * inputs);
        let upstream = upstream.par_chunks(2 * ROWS_PER_TASK * outputs);
        let partials = input.zip(upstream).map(|(input, upstream)| {
            let mut partial = Scratch::zeros((inputs + 1) * outputs);
            add_weight_gradient(
                Matrix::new(input, inputs),
                Matrix::new(upstream, outputs),
                &mut partial,
            );
            partial
        });
        sum_in_order(partials, 1.0, to_weights);
    }

    fn gpu(&self, gpu: &Gpu, inputs: [&Buffer; 3], gradients: [&Buffer; 2]) {
        self.0.product().backward(gpu, inputs, gradients);
    }
}

/// The matrix and the bias of a dense layer.
pub(super) fn split_bias(weights: &[f32], outputs: usize) -> (Matrix<'_>, &[f32]) {
    let (matrix, bias) = weights.split_at(weights.len() - outputs);
    (Matrix::new(matrix, outputs), bias)
}

/// Adds what some rows contribute to the gradient of a dense layer's weights.
#[inline(always)]
pub(super) fn add_weight_gradient(input: Matrix, upstream: Matrix, gradient: &mut [f32]) {
    let outputs = upstream.columns();
    let (matrix, bias) = gradient.split_at_mut(input.columns() * outputs);
    multiply(input.transposed(), upstream, Start::Output, matrix, outputs);
    for row in 0..upstream.rows() {
        for (sum, value) in bias.iter_mut().zip(upstream.row(row)) {
            *sum += value;
        }
    }
}

fn multiply_in_parallel(left: &[f32], right: Matrix, start: Start, output: &mut [f32]) {
    let (inputs, outputs) = (right.rows(), right.columns());
    left.par_chunks(ROWS_PER_TASK * inputs)
        .zip(output.par_chunks_mut(ROWS_PER_TASK * outputs))
        .for_each(|(left, output)| {
            multiply(Matrix::new(left, inputs), right, start, output, outputs)
        });
}
