//! MACE (Hovy et al., 2013) for yes or no questions, fitted by variational Bayes.
//!
//! A voter either knows the true answer and gives it, or guesses by a habit of their own.

use std::collections::BTreeMap;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::poll::{Opinion, Poll};

const RESTARTS: usize = 10;
const ITERATIONS: usize = 50;
/// The pseudo-count of knowing, and of guessing.
const COMPETENCE_PRIOR: f64 = 0.5;
/// The pseudo-count of each answer among a voter's guesses.
const HABIT_PRIOR: f64 = 10.0;

impl Poll {
    /// For each of the [`voters`](Self::voters), the probability that they know an answer.
    ///
    /// The seed decides the starting points of the fit.
    pub fn competences(&self, seed: u64) -> Vec<f64> {
        let counts = count_patterns(self);
        // Every round reads all patterns, so they lie in one block, in that order.
        let block: Vec<_> = counts.keys().flatten().copied().collect();
        let mut end = 0;
        let pattern = |(opinions, questions): (Vec<_>, f64)| {
            end += opinions.len();
            Pattern {
                opinions: &block[end - opinions.len()..end],
                questions,
            }
        };
        let patterns: Vec<_> = counts.into_iter().map(pattern).collect();
        let random = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let starts: Vec<Vec<_>> = (0..RESTARTS)
            .map(|_| {
                self.voters()
                    .iter()
                    .map(|_| Behaviour::random(random))
                    .collect()
            })
            .collect();
        let fit = |mut voters: Vec<Behaviour>| {
            for _ in 0..ITERATIONS {
                voters = improve(&patterns, &voters);
            }
            (log_likelihood(&patterns, &voters), voters)
        };
        let fits: Vec<_> = starts.into_par_iter().map(fit).collect();
        let best = fits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
        best.into_iter()
            .flat_map(|it| it.1)
            .map(|voter| voter.knows)
            .collect()
    }
}

/// The opinions on a question. Most classes get a plain "no" from all of a window's voters, so
/// many questions share a pattern and are counted at once.
struct Pattern<'a> {
    opinions: &'a [Opinion],
    questions: f64,
}

fn count_patterns(poll: &Poll) -> BTreeMap<Vec<Opinion>, f64> {
    let mut counts = BTreeMap::new();
    let windows = poll.windows.recordings().iter().flat_map(|it| &it.labels);
    for (_, opinions) in windows.flat_map(|window| window.questions()) {
        *counts.entry(opinions.collect()).or_insert(0.0) += 1.0;
    }
    counts
}

impl Pattern<'_> {
    /// For each true answer, the sum of a term over the opinions that give it.
    fn sum_by_answer(&self, terms: &[[f64; 2]]) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for opinion in self.opinions {
            sums[opinion.answer()] += terms[opinion.voter()][opinion.answer()];
        }
        sums
    }
}

/// One voter's probabilities. After a variational update, they sum to a little less than 1.
struct Behaviour {
    knows: f64,
    /// Of guessing and saying no, and of guessing and saying yes.
    guesses: [f64; 2],
}

impl Behaviour {
    fn random(random: &mut Xoshiro256PlusPlus) -> Self {
        let mut share = || {
            let [a, b] = [(); 2].map(|()| random.random_range(1.0..1.5));
            a / (a + b)
        };
        let (knows, yes): (f64, f64) = (share(), share());
        Self {
            knows,
            guesses: [1.0 - yes, yes].map(|habit| (1.0 - knows) * habit),
        }
    }

    /// The variational update from the expected counts of known answers and of guesses.
    fn from_counts(known: f64, guessed: [f64; 2]) -> Self {
        let share = |count: f64, total: f64, prior: f64| {
            (digamma(count + prior) - digamma(total + 2.0 * prior)).exp()
        };
        let all_guessed = guessed[0] + guessed[1];
        let guessing = share(all_guessed, known + all_guessed, COMPETENCE_PRIOR);
        Self {
            knows: share(known, known + all_guessed, COMPETENCE_PRIOR),
            guesses: guessed.map(|count| guessing * share(count, all_guessed, HABIT_PRIOR)),
        }
    }

    /// How much giving each answer adds to the log odds that it is true.
    fn evidence(&self) -> [f64; 2] {
        self.guesses.map(|guess| (self.knows / guess).ln_1p())
    }
}

/// One round of expectation and update.
fn improve(patterns: &[Pattern], voters: &[Behaviour]) -> Vec<Behaviour> {
    let evidence: Vec<_> = voters.iter().map(Behaviour::evidence).collect();
    // By voter and answer: how often it was given, and how often it is expected to be true.
    let mut tallies = vec![[(0.0, 0.0); 2]; voters.len()];
    for pattern in patterns {
        let [no, yes] = pattern.sum_by_answer(&evidence);
        let is_yes = 1.0 / (1.0 + (no - yes).exp());
        let truths = [1.0 - is_yes, is_yes].map(|posterior| posterior * pattern.questions);
        for opinion in pattern.opinions {
            let (given, right) = &mut tallies[opinion.voter()][opinion.answer()];
            *given += pattern.questions;
            *right += truths[opinion.answer()];
        }
    }
    let update = |(voter, tally): (&Behaviour, [(f64, f64); 2])| {
        let known = [0, 1]
            .map(|answer| tally[answer].1 * voter.knows / (voter.knows + voter.guesses[answer]));
        Behaviour::from_counts(
            known[0] + known[1],
            [0, 1].map(|answer| tally[answer].0 - known[answer]),
        )
    };
    voters.iter().zip(tallies).map(update).collect()
}

fn log_likelihood(patterns: &[Pattern], voters: &[Behaviour]) -> f64 {
    let evidence: Vec<_> = voters.iter().map(Behaviour::evidence).collect();
    let guesses: Vec<_> = voters.iter().map(|it| it.guesses.map(f64::ln)).collect();
    let of_pattern = |pattern: &Pattern| {
        let all_guess: f64 = pattern.sum_by_answer(&guesses).iter().sum();
        let [no, yes] = pattern.sum_by_answer(&evidence);
        let either = no.max(yes) + (-(no - yes).abs()).exp().ln_1p();
        pattern.questions * (all_guess + either - std::f64::consts::LN_2)
    };
    patterns.iter().map(of_pattern).sum()
}

/// The derivative of ln Γ for positive `x`: its recurrence up to 10, then its asymptotic series.
fn digamma(mut x: f64) -> f64 {
    let mut sum = 0.0;
    while x < 10.0 {
        sum -= 1.0 / x;
        x += 1.0;
    }
    let r = 1.0 / (x * x);
    sum + x.ln() - 0.5 / x - r * (1.0 / 12.0 - r * (1.0 / 120.0 - r * (1.0 / 252.0 - r / 240.0)))
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_2;

    use super::*;

    #[test]
    fn digamma_has_its_closed_forms() {
        let at_one = -std::f64::consts::EULER_GAMMA;
        let harmonic: f64 = (1..100).map(|k| 1.0 / f64::from(k)).sum();
        for (x, expected) in [
            (0.5, at_one - 2.0 * LN_2),
            (1.0, at_one),
            (100.0, at_one + harmonic),
        ] {
            assert!((digamma(x) - expected).abs() < 1e-11, "{x}");
        }
    }

    #[test]
    fn a_round_follows_the_model_by_hand() {
        let voters = [
            Behaviour {
                knows: 0.6,
                guesses: [0.3, 0.1],
            },
            Behaviour {
                knows: 0.2,
                guesses: [0.4, 0.4],
            },
        ];
        let opinions = &[Opinion::new(0, true), Opinion::new(1, false)];
        let patterns = [Pattern {
            opinions,
            questions: 3.0,
        }];
        let (if_no, if_yes): (f64, f64) = (0.1 * (0.2 + 0.4), (0.6 + 0.1) * 0.4);
        let expected = 3.0 * (0.5 * (if_no + if_yes)).ln();
        assert!((log_likelihood(&patterns, &voters) - expected).abs() < 1e-12);

        let known = 3.0 * if_yes / (if_no + if_yes) * 0.6 / 0.7;
        let e = |x: f64| digamma(x).exp();
        let first = &improve(&patterns, &voters)[0];
        assert!((first.knows - e(known + 0.5) / e(4.0)).abs() < 1e-12);
        let guesses_yes = e(3.5 - known) / e(4.0) * e(13.0 - known) / e(23.0 - known);
        assert!((first.guesses[1] - guesses_yes).abs() < 1e-12);
    }
}
