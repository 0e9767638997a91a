//! CTL on the CPU: a task per clip, in f64.
//!
//! It works a state at a time, on rows that span all positions: α(i) is the running sum of what
//! flows in from the states below. Each row is rescaled to end at 1, which needs no logarithm per
//! cell. The rare clip whose rows span more than f64 holds runs again on logarithms.

use std::ops::{Add, Mul};

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{FLOOR, Passes, ROW_HEAD};

/// Below this β, an α that underflowed cannot have mattered.
const LARGEST_SAFE_BETA: f64 = 1e250;

pub fn run(shape: Passes, [scores, table]: [&[f32]; 2], [values, gradient]: [&mut [f32]; 2]) {
    let clip_len = shape.frames * shape.classes;
    let rows = table.par_chunks(ROW_HEAD + shape.longest);
    let clips = (
        scores.par_chunks(clip_len),
        rows,
        values.par_iter_mut(),
        gradient.par_chunks_mut(clip_len),
    );
    clips.into_par_iter().for_each(|(scores, row, value, gradient)| {
        let (frames, tokens) = (row[0] as usize, &row[ROW_HEAD..][..row[1] as usize]);
        gradient.fill(0.0);
        *value = 0.0;
        if frames > 0 {
            let scores = &scores[..frames * shape.classes];
            *value = dispatch!(sedge_simd::level(), _simd => solve(scores, tokens, shape, gradient)) as f32;
        }
    });
}

/// Returns ln P, and writes its gradient.
#[inline(always)]
fn solve(scores: &[f32], tokens: &[f32], shape: Passes, gradient: &mut [f32]) -> f64 {
    let (classes, positions) = (shape.classes, scores.len() / shape.classes + 1);
    let mut clamped = vec![FLOOR; classes * positions + 1];
    for (class, track) in clamped.chunks_exact_mut(positions).enumerate() {
        for (value, frame) in track[1..].iter_mut().zip(scores.chunks_exact(classes)) {
            *value = f64::from(frame[class]).clamp(FLOOR, 1.0 - FLOOR);
        }
    }
    // The η before each track also ends the one before it.
    let mut rises = vec![0.0; classes * positions];
    combine(&mut rises, &clamped[1..], &clamped, |_, after, before| {
        after - before
    });

    let lattice = Lattice {
        rises: &rises,
        tokens,
        positions,
        concurrency: shape.concurrency,
    };
    let (log_sum, mut slopes) = match lattice.passes::<f64>() {
        (log_sum, emissions, true) => (log_sum, emissions),
        _ => {
            let (log_sum, emissions, _) = lattice.passes::<Logarithm>();
            (log_sum, emissions)
        }
    };
    combine(&mut slopes, &rises, &rises, |emissions, rise, _| {
        let z = rise.abs();
        if z > FLOOR {
            (emissions - z) / (rise * (1.0 - z))
        } else {
            0.0
        }
    });
    for (class, slopes) in slopes.chunks_exact(positions).enumerate() {
        let frames = gradient
            .chunks_exact_mut(classes)
            .zip(scores.chunks_exact(classes));
        for ((gradient, scores), pair) in frames.zip(slopes.windows(2)) {
            if (FLOOR..=1.0 - FLOOR).contains(&f64::from(scores[class])) {
                gradient[class] = (pair[0] - pair[1]) as f32;
            }
        }
    }
    log_sum + log_no_boundary(&rises)
}

/// Σ ln ε. One of a class's two boundaries is always on its floor.
#[inline(always)]
fn log_no_boundary(rises: &[f64]) -> f64 {
    const LANES: usize = 8;
    // So many factors of η or more cannot underflow.
    const FACTORS: usize = 40;
    let mut sum = rises.len() as f64 * (-FLOOR).ln_1p();
    for block in rises.chunks(LANES * FACTORS) {
        let mut products = [1.0; LANES];
        for rises in block.chunks(LANES) {
            // Unlike a maximum, this keeps a NaN.
            combine(&mut products, rises, rises, |product, rise, _| {
                product
                    * (1.0
                        - if rise.abs() < FLOOR {
                            FLOOR
                        } else {
                            rise.abs()
                        })
            });
        }
        sum += products.iter().map(|product| product.ln()).sum::<f64>();
    }
    sum
}

/// Updates each of `row` from the values beside it in `first` and `second`.
#[inline(always)]
fn combine<T: Copy, A: Copy, B: Copy>(
    row: &mut [T],
    first: &[A],
    second: &[B],
    update: impl Fn(T, A, B) -> T,
) {
    for ((value, &first), &second) in row.iter_mut().zip(first).zip(second) {
        *value = update(*value, first, second);
    }
}

struct Lattice<'a> {
    /// The change of each score at each position, as `[classes, positions]`.
    rises: &'a [f64],
    tokens: &'a [f32],
    positions: usize,
    concurrency: usize,
}

impl Lattice<'_> {
    /// Where a token's class starts in `rises`, and 1 for an onset or -1 for an offset.
    #[inline(always)]
    fn boundary(&self, index: usize) -> (usize, f64) {
        let token = self.tokens[index] as usize - 1;
        (token / 2 * self.positions, [1.0, -1.0][token % 2])
    }

    /// Returns the logarithm of the sum over all paths; γ of the boundary that is off its floor,
    /// laid out like `rises`; and whether `N` had the range for it.
    #[inline(always)]
    fn passes<N: Number>(&self) -> (f64, Vec<f64>, bool) {
        let (len, count) = (self.positions, self.tokens.len());
        let (zero, one) = (N::of(0.0), N::of(1.0));
        let mut odds = vec![zero; count * len];
        // Row i is state i before each position.
        let mut alpha = vec![one; (count + 1) * len];
        let (mut log_sum, mut flow) = (0.0, vec![zero; len]);
        for state in 1..=count {
            let (first, sign) = self.boundary(state - 1);
            let rises = &self.rises[first..];
            combine(
                &mut odds[(state - 1) * len..][..len],
                rises,
                rises,
                |_, rise, _| {
                    let z = (sign * rise).max(FLOOR);
                    N::of(z / (1.0 - z))
                },
            );
            flow.fill(zero);
            for source in state.saturating_sub(self.concurrency)..state {
                combine(
                    &mut flow,
                    &alpha[source * len..],
                    &odds[source * len..],
                    |flow, alpha, odds| (flow + alpha) * odds,
                );
            }
            let total = running_sum(alpha[state * len..][..len].iter_mut().zip(&flow));
            log_sum += total.ln();
            let scale = total.reciprocal();
            for row in [
                &mut alpha[state * len..][..len],
                &mut odds[(state - 1) * len..][..len],
            ] {
                row.iter_mut().for_each(|value| *value = *value * scale);
            }
        }

        // Row i is what follows state i after each position.
        let mut beta = vec![one; (count + 1) * len];
        let (mut emissions, mut is_safe) = (vec![0.0; self.rises.len()], log_sum.is_finite());
        let mut products = vec![one; (self.concurrency + 1) * len];
        for state in (0..count).rev() {
            let reach = self.concurrency.min(count - state);
            for k in 1..=reach {
                let (shorter, longer) = products[(k - 1) * len..].split_at_mut(len);
                combine(
                    &mut longer[..len],
                    shorter,
                    &odds[(state + k - 1) * len..],
                    |_, product, odds| product * odds,
                );
            }
            // From the longest transition down, so that `flow` is of those that emit the kth token.
            flow.fill(zero);
            for k in (1..=reach).rev() {
                combine(
                    &mut flow,
                    &products[k * len..],
                    &beta[(state + k) * len..],
                    |flow, product, beta| flow + product * beta,
                );
                let (first, sign) = self.boundary(state + k - 1);
                let paths = flow.iter().zip(&alpha[state * len..]);
                for ((emissions, rise), (&flow, &alpha)) in emissions[first..]
                    .iter_mut()
                    .zip(&self.rises[first..])
                    .zip(paths)
                {
                    *emissions += if sign * rise > 0.0 {
                        (alpha * flow).value()
                    } else {
                        0.0
                    };
                }
            }
            let total = running_sum(beta[state * len..][..len].iter_mut().zip(&flow).rev());
            is_safe &= total.value() < LARGEST_SAFE_BETA;
        }
        (log_sum, emissions, is_safe)
    }
}

/// Gives each cell the sum of the terms before it, and returns the sum of all.
#[inline(always)]
fn running_sum<'a, N: Number + 'a>(cells: impl Iterator<Item = (&'a mut N, &'a N)>) -> N {
    let mut sum = N::of(0.0);
    for (cell, &term) in cells {
        *cell = sum;
        sum = sum + term;
    }
    sum
}

/// A way to hold a number that is 0 or more.
trait Number: Copy + Add<Output = Self> + Mul<Output = Self> {
    fn of(value: f64) -> Self;
    fn value(self) -> f64;
    fn ln(self) -> f64;
    fn reciprocal(self) -> Self;
}

impl Number for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn value(self) -> f64 {
        self
    }

    fn ln(self) -> f64 {
        self.ln()
    }

    fn reciprocal(self) -> Self {
        self.recip()
    }
}

#[derive(Clone, Copy)]
struct Logarithm(f64);

impl Number for Logarithm {
    fn of(value: f64) -> Self {
        Self(value.ln())
    }

    fn value(self) -> f64 {
        self.0.exp()
    }

    fn ln(self) -> f64 {
        self.0
    }

    fn reciprocal(self) -> Self {
        Self(-self.0)
    }
}

impl Add for Logarithm {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (high, low) = (self.0.max(other.0), self.0.min(other.0));
        if low == f64::NEG_INFINITY {
            Self(high)
        } else {
            Self(high + (low - high).exp().ln_1p())
        }
    }
}

impl Mul for Logarithm {
    type Output = Self;

    #[expect(clippy::suspicious_arithmetic_impl, reason = "these are logarithms")]
    fn mul(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first 60 tokens fit the clip's second half and the others its first, so the paths that
    /// matter are far less likely, midway, than the best ones so far.
    #[test]
    fn logarithms_take_over_where_rescaling_loses_paths() {
        let half = |is_on: bool| (0..60).map(move |at| f64::from(is_on) * [0.9, -0.9][at % 2]);
        let rises: Vec<_> = [false, true, true, false]
            .into_iter()
            .flat_map(half)
            .collect();
        let tokens: Vec<_> = (0..120)
            .map(|at| (1 + at % 2 + 2 * (at / 60)) as f32)
            .collect();
        let lattice = Lattice {
            rises: &rises,
            tokens: &tokens,
            positions: 120,
            concurrency: 1,
        };
        assert!(!lattice.passes::<f64>().2);
        // The only path has each token at its own position, on the floor.
        assert!(
            (lattice.passes::<Logarithm>().0 - 120.0 * (FLOOR / (1.0 - FLOOR)).ln()).abs() < 1e-9
        );

        let easy = Lattice {
            tokens: &tokens[55..65],
            concurrency: 2,
            ..lattice
        };
        let ((fast, fast_emissions, is_safe), (slow, slow_emissions, _)) =
            (easy.passes::<f64>(), easy.passes::<Logarithm>());
        assert!(is_safe && (fast - slow).abs() < 1e-9);
        assert!(
            fast_emissions
                .iter()
                .zip(slow_emissions)
                .all(|(fast, slow)| (fast - slow).abs() < 1e-9)
        );
    }
}
