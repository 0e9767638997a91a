//! Losses that compare each score with its own target.

use burn::tensor::Tensor;
use sedge_compute::{Flat, upload, with_gradient};

/// Targets for the scores of a batch, clip by clip. A score with no target enters no loss.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    values: Vec<f32>,
    present: Vec<f32>,
    count: usize,
}

impl Targets {
    /// Adds a clip of `len` scores, the first of which have `values` as their targets.
    pub fn push(&mut self, values: &[f32], len: usize) {
        let end = self.values.len() + len;
        self.values.extend_from_slice(values);
        self.present.resize(self.values.len(), 1.0);
        self.values.resize(end, 0.0);
        self.present.resize(end, 0.0);
        self.count += values.len();
    }

    /// The number of scores that have a target.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean binary cross-entropy. As in PyTorch, each logarithm is floored at -100, and the
    /// gradient stays finite at scores of 0 and 1.
    pub fn bce<const D: usize>(&self, scores: Tensor<D>) -> Flat {
        let (scores, targets, weights) = self.beside(scores);
        // Unlike a clamp, this keeps a NaN on every backend.
        let floored =
            |values: Flat, floor: f32| values.clone().mask_fill(values.lower_elem(floor), floor);
        let log = |values: Flat| floored(floored(values, 0.0).log(), -100.0);
        let values = scores.clone().without_autodiff();
        let likelihood = targets.clone() * log(values.clone())
            + (1.0f32 - targets.clone()) * log(1.0f32 - values);
        let loss = -(likelihood * weights.clone()).sum();
        with_gradient([&scores], loss, move |[scores], upstream| {
            let spread = (scores.clone() * (1.0f32 - scores.clone())).clamp_min(1e-12);
            [(scores - targets) / spread * weights * upstream]
        })
    }

    /// The mean squared error.
    pub fn mse<const D: usize>(&self, scores: Tensor<D>) -> Flat {
        let (scores, targets, weights) = self.beside(scores);
        ((scores - targets).square() * weights).sum()
    }

    /// The flat scores, their targets, and their weights in the mean.
    fn beside<const D: usize>(&self, scores: Tensor<D>) -> (Flat, Flat, Flat) {
        let device = scores.device().without_autodiff();
        let weights = self
            .present
            .iter()
            .map(|present| present / self.count.max(1) as f32);
        (
            scores.reshape([-1]),
            upload(self.values.clone(), &device),
            upload(weights.collect(), &device),
        )
    }
}

#[cfg(test)]
mod tests {
    use sedge_compute::{check::test_processors, download};

    use super::*;

    /// The loss and its gradient, for one clip whose last score is padding.
    fn run(
        loss: fn(&Targets, Flat) -> Flat,
        scores: &[f32],
        values: &[f32],
    ) -> Vec<(f32, Vec<f32>)> {
        let mut targets = Targets::default();
        targets.push(values, scores.len());
        let processors = test_processors().into_iter();
        processors
            .map(|processor| {
                let scores = upload(scores.to_vec(), processor.device())
                    .autodiff()
                    .require_grad();
                let loss = loss(&targets, scores.clone());
                let gradient = scores.grad(&loss.backward()).unwrap();
                (download(loss)[0], download(gradient))
            })
            .collect()
    }

    fn assert_near(actual: &[f32], expected: &[f32]) {
        let error = sedge_compute::check::relative_error(actual, expected);
        assert!(error < 1e-5, "{actual:?} is not {expected:?}");
    }

    #[test]
    fn means_leave_padding_out() {
        for (loss, gradient) in run(Targets::bce, &[0.8, 0.5, 0.9], &[1.0, 0.0]) {
            assert_near(&[loss], &[-0.4f32.ln() / 2.0]);
            assert_near(&gradient, &[-0.625, 1.0, 0.0]);
        }
        for (loss, gradient) in run(Targets::mse, &[0.8, 0.5, 0.9], &[1.0, 0.0]) {
            assert_near(&[loss], &[0.145]);
            assert_near(&gradient, &[-0.2, 0.5, 0.0]);
        }
    }

    #[test]
    fn bce_is_finite_at_zero_and_one_and_keeps_a_nan() {
        for (loss, gradient) in run(Targets::bce, &[0.0, 1.0, 1.0], &[1.0, 1.0]) {
            assert_near(&[loss], &[50.0]);
            assert_near(&gradient, &[-5e11, 0.0, 0.0]);
        }
        for (loss, _) in run(Targets::bce, &[f32::NAN, 0.5], &[1.0]) {
            assert!(loss.is_nan());
        }
    }
}
