//! Metrics that compare scores with reference values directly, with no threshold on either.

use std::borrow::Cow;
use std::collections::BinaryHeap;

use crate::error::Result;
use crate::figures::{Counts, Row, Scalar, Summary};
use crate::interval::{Additive, UnitSink};
use crate::overlap::Span;
use crate::scored::Scored;
use crate::segments::{Pooling, Segments, pool};

/// For the divergence, scores are kept this far from 0 and 1.
pub const KLD_CLAMP: f64 = 1e-7;

/// On what stretches of time scores and reference values are compared.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Resolution {
    /// Equal segments, into which both sides are pooled alike.
    Segments { length: f64, pooling: Pooling },
    /// The system's own frames, weighted by their length, against the reference's mean in each.
    Frames,
}

impl Default for Resolution {
    fn default() -> Self {
        Self::Segments {
            length: 1.0,
            pooling: Pooling::Mean,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SoftScores {
    /// Soft precision, recall and F, whose hits are the sum of min(score, reference).
    pub soft: Summary,
    /// The mean squared error.
    pub mse: Scalar,
    /// The mean Kullback-Leibler divergence of the score from the reference, in nats.
    pub kld: Scalar,
    /// How many frame scores lay outside 0 to 1, and were clamped.
    pub clamped: usize,
}

impl Scored<'_> {
    pub fn soft(&self, resolution: Resolution) -> Result<SoftScores> {
        let (segments, pooling) = match resolution {
            Resolution::Segments { length, pooling } => (Some(self.segments(length)?), pooling),
            Resolution::Frames => (None, Pooling::Mean),
        };
        let (clips, classes) = (self.durations.len(), self.classes());
        let flat = Soft {
            scored: self,
            segments,
            pooling,
        }
        .estimate(clips, self.corpus.interval)?;
        let (soft, means) = flat.split_at(flat.len() - 2 * (classes.len() + 1));
        let (mse, kld) = means.split_at(classes.len() + 1);
        let all_scores = (0..clips)
            .flat_map(|clip| (0..classes.len()).flat_map(move |class| self.frames(clip, class).1));
        Ok(SoftScores {
            soft: Summary::from_flat(classes, soft, false),
            mse: Scalar::from_flat(classes, mse),
            kld: Scalar::from_flat(classes, kld),
            clamped: all_scores.filter(|score| !is_probability(score)).count(),
        })
    }

    /// Each class's reference values in a clip.
    fn reference_values(&self, clip: usize) -> Vec<Vec<(Span, f64)>> {
        let mut values = vec![Vec::new(); self.classes().len()];
        if let Some(soft) = self.soft {
            for label in &soft.recordings()[clip].labels {
                if let Some(class) = self.corpus.class_number(&label.class) {
                    values[class].push((
                        Span {
                            onset: label.onset,
                            offset: label.offset,
                        },
                        label.value,
                    ));
                }
            }
        } else {
            self.corpus.clips[clip]
                .events
                .iter()
                .for_each(|&(class, span)| values[class].push((span, 1.0)));
        }
        values
    }
}

fn is_probability(score: &f64) -> bool {
    (0.0..=1.0).contains(score)
}

/// Per class: hits, scores, reference values, squared errors and divergences.
const SUMS: usize = 5;

/// Its sums are [`SUMS`] for each class, and then the weight of the cells.
struct Soft<'a> {
    scored: &'a Scored<'a>,
    segments: Option<Segments>,
    pooling: Pooling,
}

impl Soft<'_> {
    fn cell_edges(&self, clip: usize) -> Vec<f64> {
        let duration = self.scored.durations[clip];
        match self.segments {
            Some(segments) => segments
                .edges(duration)
                .into_iter()
                .map(|edge| edge.min(duration))
                .collect(),
            None => self.scored.edges(clip).to_vec(),
        }
    }
}

impl Additive for Soft<'_> {
    fn width(&self) -> usize {
        SUMS * self.scored.classes().len() + 1
    }

    fn visit(&self, clip: usize, sink: UnitSink) -> Result<()> {
        let cells = self.cell_edges(clip);
        let pool_class = |(class, labels): (usize, Vec<(Span, f64)>)| {
            let (edges, scores) = self.scored.frames(clip, class);
            let mut scores = Cow::from(scores);
            if !scores.iter().all(is_probability) {
                scores
                    .to_mut()
                    .iter_mut()
                    .for_each(|score| *score = score.clamp(0.0, 1.0));
            }
            let (steps, values) = step_function(labels);
            (
                pool(edges, &scores, &cells, self.pooling),
                pool(&steps, &values, &cells, self.pooling),
            )
        };
        let pooled: Vec<_> = self
            .scored
            .reference_values(clip)
            .into_iter()
            .enumerate()
            .map(pool_class)
            .collect();
        let mut sums = Vec::with_capacity(self.width());
        for (index, cell) in cells.windows(2).enumerate() {
            let weight = if self.segments.is_some() {
                1.0
            } else {
                cell[1] - cell[0]
            };
            sums.clear();
            for (scores, values) in &pooled {
                let (score, value) = (scores[index], values[index]);
                let terms = [
                    score.min(value),
                    score,
                    value,
                    (value - score).powi(2),
                    divergence(value, score),
                ];
                sums.extend(terms.map(|term| weight * term));
            }
            sums.push(weight);
            sink(&sums, 1.0);
        }
        Ok(())
    }

    fn figures(&self, sums: &[f64]) -> Vec<f64> {
        let (classes, weight) = sums.as_chunks::<SUMS>();
        let counts = classes
            .iter()
            .map(|&[hits, detected, expected, ..]| Counts {
                hits,
                detected,
                expected,
            });
        let rows: Vec<_> = counts.clone().map(soft_row).collect();
        let means = |sum: usize| {
            Scalar::flat_mean(
                &classes
                    .iter()
                    .map(|class| class[sum] / weight[0])
                    .collect::<Vec<_>>(),
            )
        };
        [
            Summary::flat(soft_row(Counts::total(counts)), &rows),
            means(3),
            means(4),
        ]
        .concat()
    }
}

fn soft_row(counts: Counts) -> Row {
    // Taking a unit out of the sums can leave a rounding error of hits over nothing.
    let ratio = |whole: f64| {
        if whole > 0.0 {
            counts.hits / whole
        } else {
            f64::NAN
        }
    };
    [
        2.0 * ratio(counts.detected + counts.expected),
        ratio(counts.detected),
        ratio(counts.expected),
        f64::NAN,
    ]
}

fn divergence(value: f64, score: f64) -> f64 {
    let score = score.clamp(KLD_CLAMP, 1.0 - KLD_CLAMP);
    let term = |value: f64, score: f64| {
        if value > 0.0 {
            value * (value / score).ln()
        } else {
            0.0
        }
    };
    term(value, score) + term(1.0 - value, 1.0 - score)
}

/// The edges and values of the function that is the highest label at each time, and 0 elsewhere.
fn step_function(mut labels: Vec<(Span, f64)>) -> (Vec<f64>, Vec<f64>) {
    labels.sort_by(|a, b| a.0.onset.total_cmp(&b.0.onset));
    let mut edges = vec![0.0, f64::INFINITY];
    edges.extend(
        labels
            .iter()
            .flat_map(|(span, _)| [span.onset, span.offset]),
    );
    edges.sort_by(f64::total_cmp);
    edges.dedup();
    // The bits of floats that are not negative sort as the floats do.
    let mut begun = BinaryHeap::new();
    let mut waiting = labels.into_iter().peekable();
    let value_from = |&time: &f64| {
        while let Some((span, value)) = waiting.next_if(|(span, _)| span.onset <= time) {
            begun.push((value.to_bits(), span.offset.to_bits()));
        }
        while begun
            .peek()
            .is_some_and(|&(_, offset)| f64::from_bits(offset) <= time)
        {
            begun.pop();
        }
        begun
            .peek()
            .map_or(0.0, |&(value, _)| f64::from_bits(value))
    };
    let values = edges[..edges.len() - 1].iter().map(value_from).collect();
    (edges, values)
}
