//! Change-point sound event bounding boxes (Ebbers, Germain, Wichern and Le Roux, 2024) on a stream
//! of scores.
//!
//! The slope at a boundary between frames is the sum of the scores just after it, less the sum of
//! those just before. Its maxima are tentative onsets and its minima tentative offsets. A shallow
//! gap between two such events is bridged. Each box's frames then get its mean score and the gaps
//! get 0, so a threshold chooses boxes and never moves their edges.

use std::ops::Range;

use sedge_recipes::Boxes;

pub struct BoxFinder {
    settings: Boxes,
    /// Raw scores, from the frame `first`.
    scores: Vec<f32>,
    first: usize,
    /// The frames before this one have been given out.
    settled: usize,
    /// The next boundary to look at. Boundary n lies before frame n.
    boundary: usize,
    slope: f64,
    /// Where the slope took its latest extreme value.
    turn: usize,
    /// Set while the slope falls, which is within a tentative event.
    onset: Option<usize>,
    /// The box that the next event may join, and the peak of its last event.
    held: Option<(Range<usize>, f32)>,
}

impl BoxFinder {
    pub fn new(settings: Boxes) -> Self {
        Self {
            settings,
            scores: Vec::new(),
            first: 0,
            settled: 0,
            boundary: 0,
            slope: f64::NEG_INFINITY,
            turn: 0,
            onset: None,
            held: None,
        }
    }

    /// Takes the next scores, and appends the filtered ones that they settle.
    pub fn push(&mut self, scores: &[f32], is_last: bool, out: &mut Vec<f32>) {
        self.scores.extend_from_slice(scores);
        let (received, reach) = (self.first + self.scores.len(), self.settings.step_frames);
        while self.boundary + if is_last { 0 } else { reach } <= received {
            let at = self.boundary;
            let after = self.sum(at..received.min(at + reach));
            self.follow(after - self.sum(at.saturating_sub(reach)..at), out);
            self.limit_wait(out);
            self.boundary += 1;
        }
        if is_last {
            self.end_event(self.turn, out);
            self.settle(received, out);
        }
        let needed_from = self.settled.min(self.boundary.saturating_sub(reach));
        self.scores.drain(..needed_from - self.first);
        self.first = needed_from;
    }

    /// An event briefer than the step leaves a level slope before its onset and after its offset,
    /// so a maximum is the last of equal values and a minimum the first.
    fn follow(&mut self, slope: f64, out: &mut Vec<f32>) {
        match self.onset {
            None if slope < self.slope => self.onset = Some(self.turn),
            Some(_) if slope > self.slope => self.end_event(self.turn, out),
            _ => {}
        }
        if self.onset.is_none() || slope < self.slope {
            self.turn = self.boundary;
        }
        self.slope = slope;
    }

    /// Keeps the delay and the memory bounded. A box that is given out in parts can still grow, and
    /// its parts touch, so they are one event if all pass the threshold.
    fn limit_wait(&mut self, out: &mut Vec<f32>) {
        let at = self.boundary;
        let is_overdue = |it: &Self| at - it.settled >= it.settings.longest_frames;
        if is_overdue(self) {
            self.give_out_held(out);
        }
        if is_overdue(self) && self.onset.is_some() {
            self.end_event(at, out);
            self.give_out_held(out);
            (self.onset, self.turn) = (Some(at), at);
        }
        if is_overdue(self) {
            self.settle(at, out);
        }
    }

    fn end_event(&mut self, offset: usize, out: &mut Vec<f32>) {
        let Some(onset) = self.onset.take().filter(|&onset| onset < offset) else {
            return;
        };
        let peak = self.part(onset..offset).fold(f32::MIN, f32::max);
        let joined = self.held.as_ref().filter(|(held, held_peak)| {
            let floor = self.part(held.end..onset).fold(f32::MAX, f32::min);
            f64::from(peak.max(*held_peak))
                < self.settings.merge_ratio * f64::from(floor) + self.settings.merge_difference
        });
        let start = match joined {
            Some((held, _)) => held.start,
            None => {
                self.settle(onset, out);
                onset
            }
        };
        self.held = Some((start..offset, peak));
    }

    fn give_out_held(&mut self, out: &mut Vec<f32>) {
        if let Some((held, peak)) = self.held.take() {
            let mean = self.sum(held.clone()) / held.len().max(1) as f64;
            out.extend(std::iter::repeat_n(mean as f32, held.len()));
            self.settled = held.end;
            self.held = Some((held.end..held.end, peak));
        }
    }

    /// Ends the held box, and gives out the gap from there to the frame `until`.
    fn settle(&mut self, until: usize, out: &mut Vec<f32>) {
        self.give_out_held(out);
        self.held = None;
        out.extend(std::iter::repeat_n(0.0, until - self.settled));
        self.settled = until;
    }

    fn part(&self, frames: Range<usize>) -> impl Iterator<Item = f32> {
        self.scores[frames.start - self.first..frames.end - self.first]
            .iter()
            .copied()
    }

    fn sum(&self, frames: Range<usize>) -> f64 {
        self.part(frames).map(f64::from).sum()
    }
}

#[cfg(test)]
mod tests {
    use sedge_compute::check::noise;

    use super::*;

    const SETTINGS: Boxes = Boxes {
        step_frames: 2,
        merge_ratio: 1.0,
        merge_difference: 0.0,
        longest_frames: 100,
    };

    fn boxed(scores: &[f32], chunk: usize, settings: Boxes) -> Vec<f32> {
        let (mut finder, mut out) = (BoxFinder::new(settings), Vec::new());
        for (index, part) in scores.chunks(chunk).enumerate() {
            finder.push(part, false, &mut out);
            let waiting = index * chunk + part.len() - out.len();
            assert!(waiting <= settings.longest_frames + settings.step_frames);
        }
        finder.push(&[], true, &mut out);
        out
    }

    fn steps(levels: &[(f32, usize)]) -> Vec<f32> {
        levels
            .iter()
            .flat_map(|&(level, frames)| vec![level; frames])
            .collect()
    }

    #[test]
    fn a_faint_event_and_a_loud_one_both_keep_their_extent() {
        let scores = [
            0., 0., 0., 0.25, 0.125, 0., 0., 0., 0., 0.125, 0.75, 1., 0.5, 0.125, 0., 0.,
        ];
        let expected = steps(&[(0.0, 3), (0.1875, 2), (0.0, 5), (0.75, 3), (0.0, 3)]);
        assert_eq!(boxed(&scores, 3, SETTINGS), expected);
    }

    #[test]
    fn events_at_both_ends_and_briefer_than_the_step_are_exact() {
        let scores = steps(&[(0.5, 3), (0.0, 6), (1.0, 1), (0.0, 6), (0.5, 2)]);
        assert_eq!(boxed(&scores, 4, SETTINGS), scores);
    }

    #[test]
    fn only_a_gap_that_is_shallow_on_both_sides_is_bridged() {
        let scores = |second| steps(&[(0.0, 2), (0.75, 4), (0.375, 4), (second, 4), (0.0, 2)]);
        for (merge_ratio, merge_difference) in [(2.5, 0.0), (1.0, 0.5)] {
            let settings = Boxes {
                merge_ratio,
                merge_difference,
                ..SETTINGS
            };
            assert_eq!(
                boxed(&scores(0.75), 5, settings),
                steps(&[(0.0, 2), (0.625, 12), (0.0, 2)])
            );
            assert_eq!(boxed(&scores(1.0), 5, settings)[6..10], [0.0; 4]);
        }
    }

    #[test]
    fn an_event_past_the_longest_wait_has_no_gap() {
        let settings = Boxes {
            longest_frames: 10,
            merge_ratio: 2.0,
            ..SETTINGS
        };
        for frames in 8..40 {
            let scores = steps(&[(0.0, 25), (0.5, frames), (0.0, 25)]);
            assert_eq!(boxed(&scores, 1, settings), scores, "{frames}");
        }
        let wavering: Vec<_> = noise(300, 0.1, 1).iter().map(|score| 0.8 + score).collect();
        assert!(
            boxed(&wavering, 1, settings)
                .iter()
                .all(|&score| score > 0.7)
        );
    }

    #[test]
    fn chunking_changes_nothing_and_no_frame_is_lost() {
        for seed in 0..200 {
            let scores: Vec<_> = noise(90, 4.0, seed)
                .iter()
                .map(|score| score.abs().round() / 4.0)
                .collect();
            let settings = Boxes {
                step_frames: 1 + seed as usize % 5,
                merge_ratio: 1.0 + (seed % 3) as f64,
                merge_difference: 0.3,
                longest_frames: 1 + seed as usize % 23,
            };
            let whole = boxed(&scores, 90, settings);
            assert_eq!(whole.len(), 90);
            assert_eq!(boxed(&scores, 1 + seed as usize % 7, settings), whole);
        }
    }
}
