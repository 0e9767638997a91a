//! Losses that compare each score with its own target.

use burn::tensor::Tensor;
use cubecl::prelude::*;
use sedge_compute::{Flat, indexed_kernel, upload, with_gradient};

/// Stands in for the target of a score that has none.
pub const NO_TARGET: f32 = -1.0;

/// Targets from 0 to 1 for the scores of a batch, clip by clip. A score with no target enters no
/// loss.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    values: Vec<f32>,
    count: usize,
}

impl Targets {
    /// Adds a clip of `len` scores, the first of which have `values` as their targets.
    pub fn push(&mut self, values: &[f32], len: usize) {
        let end = self.values.len() + len;
        self.values.extend_from_slice(values);
        self.values.resize(end, NO_TARGET);
        self.count += values.iter().filter(|&&value| value != NO_TARGET).count();
    }

    /// The number of scores that have a target.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The mean binary cross-entropy. As in PyTorch, each logarithm is floored at -100, and the
    /// gradient stays finite at scores of 0 and 1.
    pub fn bce<const D: usize>(&self, scores: Tensor<D>) -> Flat {
        self.mean(scores.reshape([-1]), cross_entropies)
    }

    /// The mean squared error.
    pub fn mse<const D: usize>(&self, scores: Tensor<D>) -> Flat {
        self.mean(scores.reshape([-1]), squared_errors)
    }

    /// `terms` gives each score's share of the mean, and its slope.
    fn mean(
        &self,
        scores: Flat,
        terms: impl Fn(usize, [&Flat; 2], [usize; 2], f32) -> [Flat; 2],
    ) -> Flat {
        let len = self.values.len();
        assert_eq!(
            scores.dims(),
            [len],
            "each score needs its place among the targets"
        );
        let targets = upload(self.values.clone(), &scores.device().without_autodiff());
        let [shares, slopes] = terms(
            len,
            [&scores, &targets],
            [len; 2],
            1.0 / self.count.max(1) as f32,
        );
        with_gradient([&scores], shares.sum(), |_, upstream| [slopes * upstream])
    }
}

indexed_kernel!(fn cross_entropies = cross_entropy([scores, targets] -> [shares, slopes], weight: f32));

#[cube]
fn cross_entropy(
    at: usize,
    scores: &[f32],
    targets: &[f32],
    shares: &mut [f32],
    slopes: &mut [f32],
    weight: f32,
) {
    let score = scores[at];
    let target = targets[at];
    shares[at] = 0.0;
    slopes[at] = 0.0;
    if target >= 0.0 {
        if target > 0.0 {
            shares[at] -= weight * target * floored_log(score);
        }
        if target < 1.0 {
            shares[at] -= weight * (1.0 - target) * floored_log(1.0 - score);
        }
        let mut spread = score * (1.0 - score);
        if spread < 1e-12 {
            spread = 1e-12f32;
        }
        slopes[at] = weight * (score - target) / spread;
    }
}

/// Unlike a maximum, this keeps a NaN.
#[cube]
fn floored_log(value: f32) -> f32 {
    let mut log = value.ln();
    if value <= 0.0 || log < -100.0f32 {
        log = -100.0f32;
    }
    log
}

indexed_kernel!(fn squared_errors = squared_error([scores, targets] -> [shares, slopes], weight: f32));

#[cube]
fn squared_error(
    at: usize,
    scores: &[f32],
    targets: &[f32],
    shares: &mut [f32],
    slopes: &mut [f32],
    weight: f32,
) {
    let mut error = 0.0f32;
    if targets[at] >= 0.0 {
        error = scores[at] - targets[at];
    }
    shares[at] = weight * error * error;
    slopes[at] = 2.0 * weight * error;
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
