//! Adam with PyTorch's constants, as one kernel per tensor.

use burn::tensor::Tensor;
use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel};

const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
const EPSILON: f32 = 1e-8;

pub struct Adam {
    /// Per slot: the running means of the gradient, and of its square.
    pub moments: [Vec<Flat>; 2],
}

impl Adam {
    pub fn new(slots: &[Flat]) -> Self {
        Self {
            moments: [(); 2].map(|()| slots.iter().map(Flat::zeros_like).collect()),
        }
    }

    /// Makes update number `step`, counted from 1. A slot with no gradient stays as it is.
    pub fn update(
        &mut self,
        slots: &mut [Flat],
        gradients: &[Option<Flat>],
        rate: f64,
        step: usize,
    ) {
        let correction = |decay: f64| 1.0 - decay.powf(step as f64);
        let rate = (rate / correction(MEAN_DECAY)) as f32;
        let square_scale = correction(SQUARE_DECAY).recip() as f32;
        let [means, squares] = &mut self.moments;
        for (index, gradient) in gradients.iter().enumerate() {
            let Some(gradient) = gradient else { continue };
            let len = gradient.dims()[0];
            let inputs = [&slots[index], &means[index], &squares[index], gradient];
            [slots[index], means[index], squares[index]] =
                update(len, inputs, [len; 3], rate, square_scale);
        }
    }
}

/// Scales the gradients down so that together they are no longer than `limit`.
pub fn clip(gradients: &mut [Option<Flat>], limit: f64) {
    let all = Tensor::cat(gradients.iter().flatten().cloned().collect(), 0);
    let scale = ((all.square().sum().sqrt() + 1e-6).recip() * limit).clamp_max(1.0);
    for gradient in gradients.iter_mut().flatten() {
        *gradient = gradient.clone() * scale.clone();
    }
}

indexed_kernel!(fn update = update_at(
    [weights, means, squares, gradients] -> [new_weights, new_means, new_squares], rate: f32, square_scale: f32
));

#[cube]
#[expect(
    clippy::too_many_arguments,
    reason = "a kernel's buffers are its arguments"
)]
fn update_at(
    at: usize,
    weights: &[f32],
    means: &[f32],
    squares: &[f32],
    gradients: &[f32],
    new_weights: &mut [f32],
    new_means: &mut [f32],
    new_squares: &mut [f32],
    rate: f32,
    square_scale: f32,
) {
    let gradient = gradients[at];
    let mean = means[at] + (gradient - means[at]) * comptime![(1.0 - MEAN_DECAY) as f32];
    let square =
        squares[at] + (gradient * gradient - squares[at]) * comptime![(1.0 - SQUARE_DECAY) as f32];
    new_weights[at] = weights[at] - rate * mean / ((square * square_scale).sqrt() + EPSILON);
    new_means[at] = mean;
    new_squares[at] = square;
}

#[cfg(test)]
mod tests {
    use sedge_compute::{
        check::{relative_error, test_processors},
        download, upload,
    };

    use super::*;

    #[test]
    fn two_updates_follow_the_formula() {
        for processor in test_processors() {
            let tensor = |values: &[f32]| upload(values.to_vec(), processor.device());
            let mut slots = [tensor(&[1.0, 1.0, 1.0])];
            let mut adam = Adam::new(&slots);
            adam.update(&mut slots, &[Some(tensor(&[2.0, 1e-8, 0.0]))], 0.1, 1);
            adam.update(&mut slots, &[Some(tensor(&[-1.0, 1e-8, 0.0]))], 0.1, 2);
            let second = 0.1 * (0.08 / 0.19) / (0.004_996_f32 / 0.001_999).sqrt();
            let [weights] = slots.map(download);
            assert!(
                relative_error(&weights, &[0.9 - second, 0.9, 1.0]) < 1e-6,
                "{processor}: {weights:?}"
            );
        }
    }

    #[test]
    fn clipping_shortens_only_a_long_gradient() {
        for (limit, expected) in [(1.0, [0.6, 0.8]), (10.0, [3.0, 4.0])] {
            let mut gradients =
                [3.0, 4.0].map(|value| Some(upload(vec![value], &burn::tensor::Device::flex())));
            clip(&mut gradients, limit);
            let clipped: Vec<_> = gradients.into_iter().flatten().flat_map(download).collect();
            assert!(relative_error(&clipped, &expected) < 1e-6);
        }
    }
}
