//! CTL on the CPU: a task per clip, on logarithms in f64.

use rayon::prelude::*;

use super::{FLOOR, Passes, ROW_HEAD};

pub fn run(shape: Passes, [scores, table]: [&[f32]; 2], [values, gradient]: [&mut [f32]; 2]) {
    let clip_len = shape.frames * shape.classes;
    let rows = table.par_chunks(ROW_HEAD + shape.longest);
    let clips = (
        scores.par_chunks(clip_len),
        rows,
        values.par_iter_mut(),
        gradient.par_chunks_mut(clip_len),
    );
    clips
        .into_par_iter()
        .for_each(|(scores, row, value, gradient)| {
            let (frames, tokens) = (row[0] as usize, &row[ROW_HEAD..][..row[1] as usize]);
            gradient.fill(0.0);
            *value = 0.0;
            if frames > 0 {
                let clip = Clip::new(&scores[..frames * shape.classes], tokens, shape);
                *value = clip.solve(gradient) as f32;
            }
        });
}

struct Clip<'a> {
    scores: &'a [f32],
    classes: usize,
    concurrency: usize,
    /// The class of each token, and 1 for an onset or -1 for an offset.
    tokens: Vec<(usize, f64)>,
    /// The change of each score at each position.
    rises: Vec<f64>,
}

impl<'a> Clip<'a> {
    fn new(
        scores: &'a [f32],
        tokens: &[f32],
        Passes {
            classes,
            concurrency,
            ..
        }: Passes,
    ) -> Self {
        let clamped = |at: usize| {
            scores
                .get(at)
                .map_or(FLOOR, |&y| f64::from(y).clamp(FLOOR, 1.0 - FLOOR))
        };
        let rises =
            (0..scores.len() + classes).map(|at| clamped(at) - clamped(at.wrapping_sub(classes)));
        let tokens = tokens.iter().map(|&token| token as usize - 1);
        Self {
            scores,
            classes,
            concurrency,
            tokens: tokens
                .map(|token| (token / 2, [1.0, -1.0][token % 2]))
                .collect(),
            rises: rises.collect(),
        }
    }

    /// Returns ln P, and writes its gradient.
    fn solve(&self, gradient: &mut [f32]) -> f64 {
        let (alpha, shares) = self.forward();
        let emissions = self.backward(&shares);
        let slope = |at: usize| {
            let (rise, emissions) = (self.rises[at], emissions[at]);
            let z = rise.abs();
            if z > FLOOR {
                rise.signum() * (emissions / z - (1.0 - emissions) / (1.0 - z))
            } else {
                0.0
            }
        };
        for (at, (gradient, &score)) in gradient.iter_mut().zip(self.scores).enumerate() {
            if (FLOOR..=1.0 - FLOOR).contains(&f64::from(score)) {
                *gradient = (slope(at) - slope(at + self.classes)) as f32;
            }
        }
        // One of a class's two boundaries is always on its floor. Sixteen factors cannot underflow.
        let no_boundary = |rise: &f64| (1.0 - rise.abs()).min(1.0 - FLOOR) * (1.0 - FLOOR);
        let products = self
            .rises
            .chunks(16)
            .map(|rises| rises.iter().map(no_boundary).product::<f64>());
        let nan_if_any = f64::from(self.scores.iter().sum::<f32>()) * 0.0;
        alpha + products.map(f64::ln).sum::<f64>() + nan_if_any
    }

    /// Returns the last ln α, and each transition's share as `[positions, states, K + 1]`.
    fn forward(&self) -> (f64, Vec<f64>) {
        let (states, choices) = (self.tokens.len() + 1, self.concurrency + 1);
        let mut shares = vec![0.0; self.rises.len() / self.classes * states * choices];
        let mut alpha = vec![f64::NEG_INFINITY; states];
        alpha[0] = 0.0;
        let mut log_odds = vec![0.0; self.tokens.len()];
        for (rises, shares) in self
            .rises
            .chunks(self.classes)
            .zip(shares.chunks_mut(states * choices))
        {
            for (log_odds, &(class, sign)) in log_odds.iter_mut().zip(&self.tokens) {
                let z = (sign * rises[class]).max(FLOOR);
                *log_odds = (z / (1.0 - z)).ln();
            }
            // Downwards, so that each state still reads the last position's α below it.
            for (state, terms) in shares.chunks_mut(choices).enumerate().rev() {
                let terms = &mut terms[..choices.min(state + 1)];
                let mut emitted = 0.0;
                terms[0] = alpha[state];
                for (k, term) in terms.iter_mut().enumerate().skip(1) {
                    emitted += log_odds[state - k];
                    *term = alpha[state - k] + emitted;
                }
                alpha[state] = into_shares(terms);
            }
        }
        (alpha[states - 1], shares)
    }

    /// Returns γ of the boundary that is off its floor, per position and class.
    fn backward(&self, shares: &[f64]) -> Vec<f64> {
        let (states, choices) = (self.tokens.len() + 1, self.concurrency + 1);
        let mut emissions = vec![0.0; self.rises.len()];
        let mut posterior = vec![0.0; states];
        posterior[states - 1] = 1.0;
        for (position, shares) in shares.chunks(states * choices).enumerate().rev() {
            for (state, shares) in shares.chunks(choices).enumerate() {
                let here = posterior[state];
                posterior[state] *= shares[0];
                let mut at_least_k = 0.0;
                for k in (1..choices.min(state + 1)).rev() {
                    posterior[state - k] += here * shares[k];
                    at_least_k += here * shares[k];
                    let (class, sign) = self.tokens[state - k];
                    let at = position * self.classes + class;
                    if sign * self.rises[at] > 0.0 {
                        emissions[at] += at_least_k;
                    }
                }
            }
        }
        emissions
    }
}

/// Turns logarithms into shares of their sum, and returns the logarithm of that sum.
fn into_shares(terms: &mut [f64]) -> f64 {
    let largest = terms.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        terms.fill(0.0);
        return largest;
    }
    terms
        .iter_mut()
        .for_each(|term| *term = (*term - largest).exp());
    let sum: f64 = terms.iter().sum();
    terms.iter_mut().for_each(|term| *term /= sum);
    largest + sum.ln()
}
