//! What the network makes of the GRU's states.

use burn::tensor::{
    Tensor,
    activation::{log_softmax, softmax},
};
use sedge_compute::{Flat, upload};
use sedge_recipes::Head;

use crate::{
    Crnn, Output,
    kernels::{ctc_decoder::active_frames, probabilities::probabilities},
    layout::widened,
};

/// The outputs of a CTC head: the blank, and an onset and an offset per class.
pub(crate) fn token_count(classes: usize) -> usize {
    2 * classes + 1
}

impl Crnn {
    /// A network for other classes. Each takes the outputs of this network's class at its place in
    /// `origins`, or else new random ones.
    pub fn with_classes(&self, origins: &[Option<usize>], seed: u64) -> Self {
        let device = self.device();
        let fresh = Self::random(&self.config, self.bands, origins.len(), seed, &device);
        let (mut tensors, new_tensors) = (self.name(self.slots()), fresh.name(fresh.slots()));
        for (name, mut new) in new_tensors
            .into_iter()
            .filter(|(name, _)| name.contains("_head."))
        {
            let rows: Vec<_> = if name.starts_with("ctc") {
                let tokens = origins
                    .iter()
                    .flat_map(|origin| [1, 2].map(|edge| Some(2 * (*origin)? + edge)));
                [Some(0)].into_iter().chain(tokens).collect()
            } else {
                origins.to_vec()
            };
            let width = new.values.len() / rows.len();
            for (row, origin) in new.values.chunks_exact_mut(width).zip(rows) {
                if let Some(origin) = origin {
                    row.copy_from_slice(&tensors[&name].values[origin * width..][..width]);
                }
            }
            tensors.insert(name, new);
        }
        Self::new(&self.config, self.bands, origins.len(), &tensors, &device)
            .expect("only the heads changed")
    }

    /// The widened logits of a head, and their shape.
    fn logits(
        &self,
        states: &Flat,
        slot: Option<usize>,
        [clips, frames, outputs]: [usize; 3],
    ) -> (Flat, [usize; 3]) {
        let slot = slot.expect("the network has this head");
        (
            self.dense(states, slot, clips * frames, widened(outputs)),
            [clips, frames, widened(outputs)],
        )
    }

    pub(crate) fn frame_scores(&self, states: &Flat, clips: usize, frames: usize) -> Tensor<3> {
        let shape = [clips, frames, self.classes];
        if self.config.head == Head::Ctc {
            let (logits, wide) = self.logits(
                states,
                self.layout.ctc_head,
                [clips, frames, token_count(self.classes)],
            );
            return active_frames(&logits, wide, self.classes).reshape(shape);
        }
        let (logits, wide) = self.logits(states, self.layout.frame_head, shape);
        match self.config.head {
            Head::Linear => logits.reshape(wide).narrow(2, 0, self.classes),
            _ => probabilities(&logits, wide[2], self.classes).reshape(shape),
        }
    }

    /// The attention-pooled probabilities, `[clips, classes]`, over each clip's `valid` first
    /// frames. `None` for a network without attention.
    pub fn clip_scores(&self, output: &Output, valid: &[usize]) -> Option<Tensor<2>> {
        let shape @ [clips, _, classes] = output.frames.dims();
        let (logits, wide) = self.logits(&output.states, Some(self.layout.attention_head?), shape);
        let attention = softmax(logits.reshape(wide).narrow(2, 0, classes), 2).clamp_min(1e-7)
            * output.mask(valid);
        let pooled = (output.frames.clone() * attention.clone()).sum_dim(1) / attention.sum_dim(1);
        Some(pooled.reshape([clips, classes]))
    }

    /// The logarithms of the CTC head's probabilities, `[clips, frames, 2 * classes + 1]`. `None`
    /// for a network without that head.
    pub fn token_scores(&self, output: &Output) -> Option<Tensor<3>> {
        let [clips, frames, classes] = output.frames.dims();
        let tokens = token_count(classes);
        let (logits, wide) = self.logits(
            &output.states,
            Some(self.layout.ctc_head?),
            [clips, frames, tokens],
        );
        Some(log_softmax(logits.reshape(wide).narrow(2, 0, tokens), 2))
    }
}

impl Output {
    /// `[clips, frames, 1]`: 1 in each clip's `valid` first frames, and 0 in its padding.
    pub fn mask(&self, valid: &[usize]) -> Tensor<3> {
        let [clips, frames, _] = self.frames.dims();
        let mask = valid
            .iter()
            .flat_map(|&valid| (0..frames).map(move |frame| f32::from(frame < valid)));
        upload(mask.collect(), &self.frames.device().without_autodiff()).reshape([clips, frames, 1])
    }
}
