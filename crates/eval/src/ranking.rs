//! Comparing systems by a metric, and metrics by how they rank the systems.

use crate::figures::Figure;

/// The order of some systems under one metric.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranking {
    /// Each system's rank from 1. Tied systems share the mean of their places, and an undefined
    /// figure has no rank.
    pub ranks: Vec<Option<f64>>,
    /// Whether each system's interval is clear of that of the next system down.
    pub stars: Vec<bool>,
}

impl Ranking {
    pub fn new(figures: &[Figure], higher_is_better: bool) -> Self {
        let sign = if higher_is_better { -1.0 } else { 1.0 };
        let mut order: Vec<_> = figures
            .iter()
            .enumerate()
            .filter_map(|(system, it)| Some((sign * it.value?, system)))
            .collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut ranking = Self {
            ranks: vec![None; figures.len()],
            stars: vec![false; figures.len()],
        };
        let mut ahead = 0;
        for tied in order.chunk_by(|a, b| a.0 == b.0) {
            let rank = ahead as f64 + (tied.len() + 1) as f64 / 2.0;
            tied.iter()
                .for_each(|&(_, system)| ranking.ranks[system] = Some(rank));
            ahead += tied.len();
        }
        for pair in order.windows(2) {
            let (system, next) = (pair[0].1, pair[1].1);
            if let (Some([low, high]), Some([next_low, next_high])) =
                (figures[system].interval, figures[next].interval)
            {
                ranking.stars[system] = low > next_high || high < next_low;
            }
        }
        ranking
    }

    /// Spearman's correlation with another ranking of the same systems. It is undefined if a
    /// system has no rank, or if either ranking is one tie.
    pub fn spearman(&self, other: &Self) -> Option<f64> {
        let middle = (self.ranks.len() + 1) as f64 / 2.0;
        let product = |a: &Self, b: &Self| -> Option<f64> {
            a.ranks
                .iter()
                .zip(&b.ranks)
                .map(|(&a, &b)| Some((a? - middle) * (b? - middle)))
                .sum()
        };
        let scale = (product(self, self)? * product(other, other)?).sqrt();
        product(self, other)
            .filter(|_| scale > 0.0)
            .map(|covariance| covariance / scale)
    }
}

/// DCASE Task 4's ranking score: the mean of PSDS1 and PSDS2, each relative to the baseline's.
/// It is undefined if the baseline scores 0 in either.
pub fn ranking_score(psds: [f64; 2], baseline: [f64; 2]) -> Option<f64> {
    Some((psds[0] / baseline[0] + psds[1] / baseline[1]) / 2.0).filter(|score| score.is_finite())
}
