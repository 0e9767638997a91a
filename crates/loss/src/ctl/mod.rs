//! Connectionist temporal localisation: the probability that frame scores y give an ordered list
//! of onsets and offsets.
//!
//! A clip of T frames has T + 1 *positions*, one before each frame and one after the last; beyond
//! the clip y is η. At a position, an onset has probability z = max(rise of y, η), and an offset
//! max(fall of y, η). With ε the product of 1 - z over all boundaries, and δ = z / (1 - z), the
//! probability that the first i tokens are out by position t is
//!
//! α_t(i) = ε_t Σ_{k = 0..K} α_{t-1}(i - k) δ_t(token i - k + 1) ⋯ δ_t(token i)
//!
//! Both kernels leave ε, which every path shares, out of the recursion. Their backward pass gives
//! γ, the expected emissions of each boundary, and ∂ ln P / ∂z = γ / z - (1 - γ) / (1 - z).

mod cpu;
mod gpu;
pub mod oracle;
mod teacher;

pub use teacher::ctl_against_teacher;

use burn::tensor::Tensor;
use sedge_compute::{Buffer, Flat, Gpu, Kernel, upload, with_gradient};

/// η: scores are clamped to [η, 1 - η], and no boundary is less likely.
const FLOOR: f64 = 1e-7;

/// A clip's row of the kernels' table starts with its frames and its number of tokens.
const ROW_HEAD: usize = 2;

/// The target of one clip.
#[derive(Clone, Copy, Debug)]
pub struct Sequence<'a> {
    /// The clip's frames before any padding.
    pub frames: usize,
    /// The onset of class c is 2c + 1, and its offset 2c + 2.
    pub tokens: &'a [u32],
}

impl Sequence<'_> {
    /// Whether the clip has room for the tokens, with up to `concurrency` at a position.
    pub fn is_feasible(&self, concurrency: usize) -> bool {
        self.frames > 0 && self.tokens.len() <= concurrency.saturating_mul(self.frames + 1)
    }
}

/// The CTL of one batch.
#[derive(Clone, Debug)]
pub struct Ctl {
    table: Vec<f32>,
    concurrency: usize,
    positions: usize,
}

impl Ctl {
    /// Takes a target for each clip. A clip with none, or with an infeasible one, is left out.
    pub fn new(sequences: &[Option<Sequence>], concurrency: usize) -> Self {
        let used = sequences
            .iter()
            .map(|clip| clip.filter(|sequence| sequence.is_feasible(concurrency)));
        let longest = used
            .clone()
            .flatten()
            .map(|sequence| sequence.tokens.len())
            .max()
            .unwrap_or(0);
        let mut table = vec![0.0; sequences.len() * (ROW_HEAD + longest)];
        let mut positions = 0;
        for (row, sequence) in table.chunks_exact_mut(ROW_HEAD + longest).zip(used) {
            if let Some(Sequence { frames, tokens }) = sequence {
                row[..ROW_HEAD].copy_from_slice(&[frames as f32, tokens.len() as f32]);
                for (cell, &token) in row[ROW_HEAD..].iter_mut().zip(tokens) {
                    *cell = token as f32;
                }
                positions += frames + 1;
            }
        }
        Self {
            table,
            concurrency,
            positions,
        }
    }

    /// The number of positions that the loss is a mean over.
    pub fn positions(&self) -> usize {
        self.positions
    }

    /// ln P of each clip, or 0 if it is left out. `scores` is `[clips, frames, classes]`.
    pub fn log_probabilities(&self, scores: Tensor<3>) -> Flat {
        let table = upload(self.table.clone(), &scores.device().without_autodiff());
        log_probabilities(scores, &table, self.concurrency)
    }

    /// -Σ ln P over the clips, divided by their positions.
    pub fn loss(&self, scores: Tensor<3>) -> Flat {
        self.log_probabilities(scores).sum() / -(self.positions.max(1) as f32)
    }
}

fn log_probabilities(scores: Tensor<3>, table: &Flat, concurrency: usize) -> Flat {
    let [clips, frames, classes] = scores.dims();
    let longest = table.dims()[0] / clips - ROW_HEAD;
    let kernel = Passes {
        clips,
        frames,
        classes,
        longest,
        concurrency: concurrency.min(longest),
    };
    let scores: Flat = scores.reshape([-1]);
    let [values, gradient] = kernel.run([&scores, table]);
    with_gradient([&scores], values, move |_, upstream| {
        [
            (gradient.reshape([clips, frames * classes]) * upstream.reshape([clips, 1]))
                .reshape([-1]),
        ]
    })
}

/// The forward and backward passes of a batch: ln P, and its gradient.
#[derive(Clone, Copy)]
struct Passes {
    clips: usize,
    frames: usize,
    classes: usize,
    longest: usize,
    concurrency: usize,
}

impl Kernel<2, 2> for Passes {
    fn output_lengths(&self) -> [usize; 2] {
        [self.clips, self.clips * self.frames * self.classes]
    }

    fn cpu(&self, inputs: [&[f32]; 2], outputs: [&mut [f32]; 2]) {
        cpu::run(*self, inputs, outputs);
    }

    fn gpu(&self, on: &Gpu, inputs: [&Buffer; 2], outputs: [&Buffer; 2]) {
        gpu::run(*self, on, inputs, outputs);
    }
}

#[cfg(test)]
mod tests;
