//! How each way of counting changes as the threshold falls.

use super::runs::{Run, runs};
use super::{Counting, Sweep};
use crate::collars::Collars;
use crate::corpus::Compat;
use crate::error::Result;
use crate::matching::Matching;
use crate::overlap::{Criteria, Span, coverage, covers, overlapping};
use crate::scored::Scored;
use crate::segments::{Pooling, Segments, pool};

/// Hits, false alarms, or the cross-triggers on one class.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Counter(u32);

impl Counter {
    pub const HITS: Self = Self(u32::MAX);
    pub const FALSE_ALARMS: Self = Self(u32::MAX - 1);

    pub fn crossed_class(self) -> usize {
        self.0 as usize
    }
}

/// When the threshold falls below `score`, a counter of one clip moves by `step`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Change {
    pub score: f64,
    pub counter: Counter,
    pub step: i32,
    pub clip: u32,
    /// Where segments are counted, the number of this one among those of all clips.
    pub segment: u32,
}

/// How far a sweep of events or intersections goes.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The lowest threshold of interest.
    pub floor: f64,
    /// If set, a false alarm is also a cross-trigger on each other class that covers this share of it.
    pub cttc: Option<f64>,
}

impl Scored<'_> {
    pub(super) fn sweep(&self, class: usize, counting: &Counting) -> Result<Sweep> {
        self.sweep_within(
            class,
            counting,
            Scope {
                floor: f64::NEG_INFINITY,
                cttc: None,
            },
        )
    }

    pub(super) fn sweep_within(
        &self,
        class: usize,
        counting: &Counting,
        scope: Scope,
    ) -> Result<Sweep> {
        let mut sweep = Sweep {
            changes: Vec::new(),
            references: Vec::new(),
        };
        let mut count_clips = |count: &dyn Fn(&mut ClipSweep) -> Result<usize>| -> Result<()> {
            for clip in 0..self.durations.len() {
                let references = count(&mut ClipSweep {
                    scored: self,
                    clip,
                    class,
                    scope,
                    changes: &mut sweep.changes,
                })?;
                sweep.references.push(references as u32);
            }
            Ok(())
        };
        match counting {
            Counting::Segments(length) => {
                let segments = self.segments(*length)?;
                count_clips(&|clip| Ok(clip.segments(segments)))?;
            }
            Counting::Events(collars) => {
                collars.check()?;
                count_clips(&|clip| clip.events(collars))?;
            }
            Counting::Intersections(criteria) => {
                criteria.check()?;
                count_clips(&|clip| Ok(clip.intersections(criteria)))?;
            }
        }
        sweep
            .changes
            .sort_unstable_by_key(|change| std::cmp::Reverse(sort_key(change.score)));
        Ok(sweep)
    }
}

/// An integer that sorts as the float does, and is quicker to compare.
fn sort_key(score: f64) -> u64 {
    if score < 0.0 {
        !score.to_bits()
    } else {
        score.to_bits() | 1 << 63
    }
}

/// Lists the changes of one class in one clip. Each way of counting returns its number of references.
struct ClipSweep<'a> {
    scored: &'a Scored<'a>,
    clip: usize,
    class: usize,
    scope: Scope,
    changes: &'a mut Vec<Change>,
}

impl<'a> ClipSweep<'a> {
    fn references(&self) -> &'a [Span] {
        self.scored.corpus.clips[self.clip].tracks.of(self.class)
    }

    fn runs(&self) -> Vec<Run> {
        let (edges, scores) = self.scored.frames(self.clip, self.class);
        runs(edges, scores, self.scope.floor)
    }

    fn push(&mut self, score: f64, counter: Counter, step: i32) {
        if step != 0 {
            let segment = self.changes.len() as u32;
            self.changes.push(Change {
                score,
                counter,
                step,
                clip: self.clip as u32,
                segment,
            });
        }
    }

    /// Counts the runs that are marked, for as long as each lives. A run that only grows changes nothing.
    fn count_marked(&mut self, runs: &[Run], counter: Counter, is_marked: impl Fn(usize) -> bool) {
        let mut marked_children = vec![0; runs.len()];
        for (index, run) in runs.iter().enumerate() {
            let mark = i32::from(is_marked(index));
            self.push(run.score, counter, mark - marked_children[index]);
            if let Some(parent) = run.parent {
                marked_children[parent as usize] += mark;
            }
        }
    }

    fn segments(&mut self, segments: Segments) -> usize {
        let (edges, scores) = self.scored.frames(self.clip, self.class);
        let scores = pool(
            edges,
            scores,
            &segments.edges(self.scored.durations[self.clip]),
            Pooling::Max,
        );
        let mut is_positive = vec![false; scores.len()];
        for &reference in self.references() {
            let [start, end] = [segments.of(reference).start, segments.of(reference).end]
                .map(|it| it.min(scores.len() as u64) as usize);
            is_positive[start..end].fill(true);
        }
        for (&score, &is_positive) in scores.iter().zip(&is_positive) {
            self.push(
                score,
                if is_positive {
                    Counter::HITS
                } else {
                    Counter::FALSE_ALARMS
                },
                1,
            );
        }
        is_positive
            .into_iter()
            .filter(|&is_positive| is_positive)
            .count()
    }

    fn events(&mut self, collars: &Collars) -> Result<usize> {
        let (runs, references) = (self.runs(), self.references());
        self.count_marked(&runs, Counter::FALSE_ALARMS, |_| true);

        let spans: Vec<_> = runs.iter().map(|run| run.span).collect();
        let candidates = collars.candidates(
            references,
            &spans,
            Compat::Off,
            &self.scored.corpus.clips[self.clip].name,
        )?;
        let mut fitting: Vec<_> = candidates
            .iter()
            .flatten()
            .map(|&run| run as usize)
            .collect();
        fitting.sort_unstable();
        fitting.dedup();
        let mut turns: Vec<_> = fitting
            .into_iter()
            .flat_map(|run| life(&runs, run).map(move |turn| (turn, run)))
            .collect();
        turns.sort_by(|a, b| b.0.0.total_cmp(&a.0.0));

        let mut matching = Matching::new(candidates, runs.len());
        for level in turns.chunk_by(|a, b| a.0.0 == b.0.0) {
            let before = matching.size() as i32;
            for &((_, sign), run) in level {
                if sign > 0.0 {
                    matching.add(run)
                } else {
                    matching.remove(run)
                }
            }
            let (score, gained) = (level[0].0.0, matching.size() as i32 - before);
            self.push(score, Counter::HITS, gained);
            self.push(score, Counter::FALSE_ALARMS, -gained);
        }
        Ok(references.len())
    }

    fn intersections(&mut self, criteria: &Criteria) -> usize {
        let (runs, references) = (self.runs(), self.references());
        let is_covered = |track: &[Span], share: f64, run: &Run| {
            covers(coverage(track, run.span), share, run.span)
        };
        let is_relevant: Vec<_> = runs
            .iter()
            .map(|run| is_covered(references, criteria.dtc, run))
            .collect();
        self.count_marked(&runs, Counter::FALSE_ALARMS, |run| !is_relevant[run]);
        if let Some(cttc) = self.scope.cttc {
            let (own_class, tracks) = (self.class, &self.scored.corpus.clips[self.clip].tracks);
            for (class, track) in tracks.iter().filter(|&(class, _)| class != own_class) {
                self.count_marked(&runs, Counter(class as u32), |run| {
                    !is_relevant[run] && is_covered(track, cttc, &runs[run])
                });
            }
        }

        // The seconds of each reference that relevant runs come to cover, and cease to.
        let mut turns = vec![Vec::new(); references.len()];
        for run in (0..runs.len()).filter(|&run| is_relevant[run]) {
            for reference in overlapping(references, runs[run].span) {
                let seconds = references[reference].overlap(runs[run].span);
                turns[reference]
                    .extend(life(&runs, run).map(|(score, sign)| (score, sign * seconds)));
            }
        }
        for (mut turns, &reference) in turns.into_iter().zip(references) {
            turns.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let (mut covered, mut was_hit) = (0.0, false);
            for level in turns.chunk_by(|a, b| a.0 == b.0) {
                covered += level.iter().map(|(_, seconds)| seconds).sum::<f64>();
                let is_hit = covers(covered, criteria.gtc, reference);
                self.push(
                    level[0].0,
                    Counter::HITS,
                    i32::from(is_hit) - i32::from(was_hit),
                );
                was_hit = is_hit;
            }
        }
        references.len()
    }
}

/// The score at which a run appears, with +1, and any at which it gives way, with -1.
fn life(runs: &[Run], run: usize) -> impl Iterator<Item = (f64, f64)> + use<> {
    let end = runs[run]
        .parent
        .map(|parent| (runs[parent as usize].score, -1.0));
    std::iter::once((runs[run].score, 1.0)).chain(end)
}
