use crate::overlap::Span;

/// A run of frames that is a detection at some threshold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Run {
    pub span: Span,
    /// Its lowest score: it appears when the threshold falls below this.
    pub score: f64,
    /// The longer run that takes its place at a lower threshold. It comes later in the list.
    pub parent: Option<u32>,
}

/// Every detection that a threshold from `floor` up gives: at most one per frame, found in one pass.
pub(super) fn runs(edges: &[f64], scores: &[f64], floor: f64) -> Vec<Run> {
    /// A run that has begun. Its children so far are `orphans[first_child..]`.
    struct Open {
        onset: f64,
        score: f64,
        first_child: usize,
    }
    let mut runs: Vec<Run> = Vec::new();
    let mut open: Vec<Open> = Vec::new();
    let mut orphans: Vec<usize> = Vec::new();
    // No threshold detects the floor itself, so it serves to close the last runs.
    for (&edge, &score) in edges.iter().zip(scores.iter().chain([&floor])) {
        if score <= floor && open.is_empty() {
            continue;
        }
        let mut next = Open {
            onset: edge,
            score,
            first_child: orphans.len(),
        };
        while let Some(ended) = open.pop_if(|run| run.score > score) {
            let index = runs.len();
            for child in orphans.drain(ended.first_child..) {
                runs[child].parent = Some(index as u32);
            }
            orphans.push(index);
            runs.push(Run {
                span: Span {
                    onset: ended.onset,
                    offset: edge,
                },
                score: ended.score,
                parent: None,
            });
            next = Open { score, ..ended };
        }
        if score > open.last().map_or(floor, |run| run.score) {
            open.push(next);
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_peaks_join_at_their_valley_and_never_across_minus_infinity() {
        let scores = [0.9, 0.4, 0.7, 0.4, f64::NEG_INFINITY, 0.1];
        let found = runs(
            &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
            &scores,
            f64::NEG_INFINITY,
        );
        let run = |onset, offset, score, parent| Run {
            span: Span { onset, offset },
            score,
            parent,
        };
        let expected = [
            run(0.0, 1.0, 0.9, Some(2)),
            run(2.0, 3.0, 0.7, Some(2)),
            run(0.0, 4.0, 0.4, None),
            run(5.0, 6.0, 0.1, None),
        ];
        assert_eq!(found, expected);
    }
}
