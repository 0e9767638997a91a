//! Connectionist temporal classification of onsets and offsets, on burn's own operation.

use burn::tensor::{Int, Tensor, module::ctc_loss};
use sedge_compute::{Flat, upload};

use crate::Sequence;

/// A GPU compiles the operation anew for each width of the targets.
const WIDTH_STEP: usize = 16;

impl Sequence<'_> {
    /// Whether CTC has a frame for each token, and for a blank between equal neighbours.
    pub fn fits_ctc(&self) -> bool {
        let repeats = self
            .tokens
            .windows(2)
            .filter(|pair| pair[0] == pair[1])
            .count();
        self.frames >= (self.tokens.len() + repeats).max(1)
    }
}

/// The CTC of one batch.
#[derive(Clone, Debug)]
pub struct Ctc<'a> {
    /// With their places in the batch.
    used: Vec<(usize, Sequence<'a>)>,
}

impl<'a> Ctc<'a> {
    /// Takes a target for each clip. A clip with none, or with one that does not fit, is left out.
    pub fn new(sequences: &[Option<Sequence<'a>>]) -> Self {
        let used = sequences
            .iter()
            .enumerate()
            .filter_map(|(clip, sequence)| Some((clip, sequence.filter(Sequence::fits_ctc)?)));
        Self {
            used: used.collect(),
        }
    }

    /// The number of frames that the loss is a mean over. The loss needs at least one.
    pub fn frames(&self) -> usize {
        self.used.iter().map(|(_, sequence)| sequence.frames).sum()
    }

    /// -Σ ln P over the clips, divided by their frames. `log_scores` is `[clips, frames, tokens]`,
    /// with the blank first.
    pub fn loss(&self, log_scores: Tensor<3>) -> Flat {
        let device = log_scores.device().without_autodiff();
        let per_clip = |value: fn(usize, &Sequence) -> usize| -> Tensor<1, Int> {
            upload(
                self.used
                    .iter()
                    .map(|(clip, sequence)| value(*clip, sequence) as f32)
                    .collect(),
                &device,
            )
            .int()
        };
        let longest = self
            .used
            .iter()
            .map(|(_, sequence)| sequence.tokens.len())
            .max()
            .unwrap_or(0);
        let width = longest.max(1).next_multiple_of(WIDTH_STEP);
        let padded = self.used.iter().flat_map(|(_, sequence)| {
            (0..width).map(|at| *sequence.tokens.get(at).unwrap_or(&1) as f32)
        });
        let losses = ctc_loss(
            log_scores
                .select(0, per_clip(|clip, _| clip))
                .swap_dims(0, 1),
            upload(padded.collect(), &device)
                .int()
                .reshape([self.used.len(), width]),
            per_clip(|_, sequence| sequence.frames),
            per_clip(|_, sequence| sequence.tokens.len()),
            0,
        );
        losses.sum() / self.frames() as f32
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::activation::log_softmax;
    use sedge_compute::{
        check::{noise, relative_error, test_processors},
        download,
    };

    use super::*;

    #[test]
    fn gives_the_worked_examples() {
        let cases: [(&[u32], usize, f32); 6] = [
            (&[2, 1, 1, 3], 5, 0.00048),
            (&[], 3, 0.001),
            (&[1], 3, 0.022),
            (&[3, 2], 3, 0.12),
            (&[], 1, 0.1),
            (&[1], 1, 0.2),
        ];
        let impossible = Some(Sequence {
            frames: 1,
            tokens: &[3, 2],
        });
        for processor in test_processors() {
            let frame = [0.1f32, 0.2, 0.3, 0.4].map(f32::ln);
            let scores = upload(frame.repeat(3 * 5), processor.device()).reshape([3, 5, 4]);
            for (tokens, frames, expected) in cases {
                let ctc = Ctc::new(&[impossible, Some(Sequence { frames, tokens }), None]);
                let probability = (-download(ctc.loss(scores.clone()))[0] * frames as f32).exp();
                assert!(
                    (probability / expected - 1.0).abs() < 1e-4,
                    "{processor}: {probability} is not {expected}"
                );
            }
        }
    }

    #[test]
    fn agrees_with_finite_differences() {
        let ctc = Ctc::new(
            &[(6, &[1, 3, 2][..]), (4, &[]), (3, &[1, 1])]
                .map(|(frames, tokens)| Some(Sequence { frames, tokens })),
        );
        let loss = |logits: Flat| ctc.loss(log_softmax(logits.reshape([3, 6, 5]), 2));
        let logits = noise(90, 2.0, 1);
        let moved = |at: usize, by: f32| {
            let mut logits = logits.clone();
            logits[at] += by;
            download(loss(upload(logits, &burn::tensor::Device::flex())))[0]
        };
        let expected: Vec<_> = (0..90)
            .map(|at| (moved(at, 0.02) - moved(at, -0.02)) / 0.04)
            .collect();
        for processor in test_processors() {
            let leaf = upload(logits.clone(), processor.device())
                .autodiff()
                .require_grad();
            let gradient = download(leaf.grad(&loss(leaf.clone()).backward()).unwrap());
            assert!(
                relative_error(&gradient, &expected) < 1e-3,
                "{processor}: {gradient:?}"
            );
        }
    }
}
