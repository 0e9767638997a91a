//! From a batch of examples to the terms of the loss.

use burn::tensor::Tensor;
use sedge_compute::Flat;
use sedge_loss::{Ctl, Targets};
use sedge_model::{Crnn, Mode, Output};
use sedge_recipes::{FrameLoss, Loss};

use crate::Batch;

/// The names of the terms, in the order of [`Pass::terms`].
pub const TERMS: [&str; 3] = ["strong", "weak", "sequential"];

pub fn weights(loss: &Loss) -> [f64; 3] {
    [loss.strong, loss.weak, loss.sequential]
}

/// One term of the loss, unweighted.
pub struct Term {
    pub mean: Flat,
    /// How many values it is the mean of.
    pub count: usize,
}

/// A forward pass and its losses.
pub struct Pass {
    pub output: Output,
    /// Only if some clip has tags.
    pub clip_scores: Option<Tensor<2>>,
    /// `None` where no clip has such a target.
    pub terms: [Option<Term>; 3],
}

impl Pass {
    pub fn run(network: &Crnn, loss: &Loss, batch: &Batch, mode: Mode) -> Self {
        let Batch {
            examples,
            input,
            frames,
        } = batch;
        let classes = network.classes();
        let lengths: Vec<_> = examples.iter().map(|example| example.frames).collect();
        let (mut activity, mut tags) = (Targets::default(), Targets::default());
        for example in examples {
            activity.push(
                example.activity.as_deref().unwrap_or_default(),
                frames * classes,
            );
            tags.push(example.tags.as_deref().unwrap_or_default(), classes);
        }
        let sequences: Vec<_> = examples.iter().map(|example| example.sequence()).collect();
        let ctl = Ctl::new(&sequences, loss.concurrency);

        let output = network.forward(input.clone(), examples.len(), mode);
        let clip_scores = (tags.count() > 0).then(|| network.clip_scores(&output, &lengths));
        let scores = || output.frames.clone();
        let terms = [
            (activity.count() > 0).then(|| Term {
                mean: match loss.frame {
                    FrameLoss::Bce => activity.bce(scores()),
                    FrameLoss::Mse => activity.mse(scores()),
                },
                count: activity.count(),
            }),
            clip_scores.clone().map(|scores| Term {
                mean: tags.bce(scores),
                count: tags.count(),
            }),
            (ctl.positions() > 0).then(|| Term {
                mean: ctl.loss(scores()),
                count: ctl.positions(),
            }),
        ];
        Self {
            output,
            clip_scores,
            terms,
        }
    }
}
