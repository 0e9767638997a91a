//! From a batch of examples to the terms of the loss.

use burn::tensor::Tensor;
use sedge_compute::{Flat, download};
use sedge_loss::{Ctc, Ctl, Sequence, Targets};
use sedge_model::{Crnn, Mode, Output};
use sedge_recipes::{FrameLoss, Recipe};

use crate::{Batch, guess::peaks};

/// What a term of the loss compares the network with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Strong,
    Weak,
    Sequential,
    TeacherClips,
    TeacherFrames,
    TeacherSequence,
}

impl Kind {
    /// Each kind, with its column in the log.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Strong, "strong"),
        (Self::Weak, "weak"),
        (Self::Sequential, "sequential"),
        (Self::TeacherClips, "teacher_clips"),
        (Self::TeacherFrames, "teacher_frames"),
        (Self::TeacherSequence, "teacher_sequence"),
    ];
}

/// One term of the loss.
pub struct Term {
    pub kind: Kind,
    /// Unweighted, and still on the device.
    pub mean: Flat,
    pub weight: f64,
    /// How many values a supervised term is the mean of.
    pub(crate) count: usize,
}

impl Term {
    /// Waits for the device.
    pub fn value(&self) -> f32 {
        download(self.mean.clone())[0]
    }
}

/// Whether the recipe's loss on sequences can use this one.
pub fn is_feasible(sequence: &Sequence, recipe: &Recipe) -> bool {
    if recipe.network.head.has_ctc() {
        sequence.fits_ctc()
    } else {
        sequence.is_feasible(recipe.loss.concurrency)
    }
}

/// A forward pass, and the terms for which some clip has a target.
pub struct Pass {
    pub output: Output,
    /// Only if some clip has tags, or they were asked for.
    pub clip_scores: Option<Tensor<2>>,
    pub terms: Vec<Term>,
}

impl Pass {
    pub fn run(
        network: &Crnn,
        recipe: &Recipe,
        batch: &Batch,
        mode: Mode,
        needs_clip_scores: bool,
    ) -> Self {
        let Batch {
            examples,
            input,
            frames,
        } = batch;
        let (loss, classes) = (&recipe.loss, network.classes());
        // Of frames and of clips: the labels' targets, and the teacher's.
        let [mut activity, mut tags, mut guessed, mut guessed_tags] = <[Targets; 4]>::default();
        for example in examples {
            let own = example.activity.as_deref();
            let (known, guess) = if example.is_guessed {
                (None, own)
            } else {
                (own, None)
            };
            activity.push(known.unwrap_or_default(), frames * classes);
            tags.push(example.tags.as_deref().unwrap_or_default(), classes);
            guessed.push(guess.unwrap_or_default(), frames * classes);
            guessed_tags.push(
                &guess.map_or_else(Vec::new, |it| peaks(it, classes)),
                classes,
            );
        }
        let sequences: Vec<_> = examples.iter().map(|example| example.sequence()).collect();

        let output = network.forward(input.clone(), examples.len(), mode);
        let pooled = || network.clip_scores(&output, &batch.lengths());
        let clip_scores = (needs_clip_scores || tags.count() + guessed_tags.count() > 0)
            .then(pooled)
            .flatten();
        let mut terms = Vec::new();
        let mut add = |kind, weight, count, mean: &dyn Fn() -> Flat| {
            terms.extend((count > 0).then(|| Term {
                kind,
                mean: mean(),
                weight,
                count,
            }));
        };
        let scores = || output.frames.clone();
        for (kind, targets) in [(Kind::Strong, &activity), (Kind::TeacherFrames, &guessed)] {
            add(kind, loss.strong, targets.count(), &|| match loss.frame {
                FrameLoss::Bce => targets.bce(scores()),
                FrameLoss::Mse => targets.mse(scores()),
            });
        }
        if let Some(clip_scores) = &clip_scores {
            for (kind, targets) in [(Kind::Weak, &tags), (Kind::TeacherClips, &guessed_tags)] {
                add(kind, loss.weak, targets.count(), &|| {
                    targets.bce(clip_scores.clone())
                });
            }
        }
        if let Some(token_scores) = network.token_scores(&output) {
            let ctc = Ctc::new(&sequences);
            add(Kind::Sequential, loss.sequential, ctc.frames(), &|| {
                ctc.loss(token_scores.clone())
            });
        } else {
            let ctl = Ctl::new(&sequences, loss.concurrency);
            add(Kind::Sequential, loss.sequential, ctl.positions(), &|| {
                ctl.loss(scores())
            });
        }
        Self {
            output,
            clip_scores,
            terms,
        }
    }
}
