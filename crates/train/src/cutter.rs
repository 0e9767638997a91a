//! How a recording becomes clips with targets.

use std::ops::Range;

use sedge_labels::{Event, FrameGrid, FrameMatrix, Rounding, tokens_of};
use sedge_loss::NO_TARGET;
use sedge_recipes::{Derived, Recipe};

use crate::{Error, Example, Features, sources::Source};

/// A clip with no times in its labels cannot be cut, and one long clip lengthens its whole batch.
pub const MOST_WINDOWS_UNCUT: usize = 12;

const KNOWN_CLASS: &str = "the classes come from these labels";

/// Cuts recordings into examples. Positions are in output frames.
pub struct Cutter<'a> {
    pub recipe: &'a Recipe,
    /// Sorted.
    pub classes: &'a [String],
    /// The places of the classes that no table names, and that so have no targets.
    pub unlabelled_classes: &'a [usize],
}

/// A recording with its features.
pub struct Recording<'a> {
    pub source: &'a Source,
    /// Of the excerpts alone, if it has those.
    pub mel: Features,
    pub seconds: f64,
}

impl Cutter<'_> {
    pub fn grid(&self) -> FrameGrid {
        self.recipe.network.output_grid(&self.recipe.features)
    }

    pub fn window(&self) -> usize {
        self.recipe.network.window_frames / self.recipe.network.time_pool()
    }

    fn frame_len(&self) -> usize {
        self.recipe.network.time_pool() * self.recipe.features.bands
    }

    pub fn frames(&self, recording: &Recording) -> usize {
        let frames = self.grid().frame(recording.seconds, Rounding::Ceil);
        frames.clamp(1, recording.mel.len().div_ceil(self.frame_len()))
    }

    /// Of a recording that has only decisions, the ranges of its features that [`cut`](Self::cut)
    /// needs. The rest, which may be hours, teaches nothing.
    pub fn excerpts(&self, source: &Source) -> Option<Vec<Range<usize>>> {
        let values = |start| start * self.frame_len()..(start + self.window()) * self.frame_len();
        source.is_only_reviewed().then(|| {
            self.excerpt_starts(source)
                .into_iter()
                .map(values)
                .collect()
        })
    }

    /// Windows that cover the decisions and do not overlap, each with its first one in the middle.
    fn excerpt_starts(&self, source: &Source) -> Vec<usize> {
        let mut spans: Vec<_> = source
            .decisions
            .iter()
            .map(|it| self.span(&it.event))
            .collect();
        spans.sort_by_key(|span| span.start);
        let (mut starts, mut covered) = (Vec::new(), 0);
        for span in spans {
            let lead = self.window().saturating_sub(span.len()) / 2;
            // A time far past the end must not ask for millions of windows.
            let end = span
                .end
                .min(span.start + 100 * MOST_WINDOWS_UNCUT * self.window());
            while covered < end {
                let start = covered.max(span.start.saturating_sub(lead));
                starts.push(start);
                covered = start + self.window();
            }
        }
        starts
    }

    pub fn cut(&self, recording: &Recording) -> Result<Vec<Example>, Error> {
        let Recording {
            source, seconds, ..
        } = *recording;
        if source.is_only_reviewed() {
            let frames = self.grid().frame(seconds, Rounding::Ceil);
            let starts = self.excerpt_starts(source).into_iter().enumerate();
            let clips = starts.map_while(|(index, start)| {
                let stored = index * self.window();
                let there = recording
                    .mel
                    .len()
                    .div_ceil(self.frame_len())
                    .saturating_sub(stored);
                let len = frames.saturating_sub(start).min(there).min(self.window());
                (len > 0).then(|| self.clip(recording, start..start + len, stored))
            });
            return Ok(clips.collect());
        }
        let frames = self.frames(recording);
        let len = if source.events.is_some() || source.is_unlabelled {
            frames.min(self.window())
        } else {
            frames
        };
        let longest_uncut = MOST_WINDOWS_UNCUT * self.window();
        if len > longest_uncut {
            let most = self.grid().seconds(longest_uncut);
            let cause = format!(
                "it lasts {seconds:.0} s, but a clip whose labels have no times can last {most:.0} s at most; cut it up"
            );
            return Err(Error::file(&source.path, cause));
        }
        // The last clip of a long recording overlaps the one before it, and so needs no padding.
        let starts = (0..frames)
            .step_by(len)
            .map(|start| start.min(frames - len));
        Ok(starts
            .map(|start| self.clip(recording, start..start + len, start))
            .collect())
    }

    /// The clip over some frames, whose features start at the frame `stored`.
    pub fn clip(&self, recording: &Recording, frames: Range<usize>, stored: usize) -> Example {
        let (source, grid) = (recording.source, self.grid());
        let (onset, offset) = (
            grid.seconds(frames.start),
            grid.seconds(frames.end).min(recording.seconds),
        );
        let mut example = Example {
            features: recording
                .mel
                .part(stored * self.frame_len(), frames.len() * self.frame_len()),
            frames: frames.len(),
            seconds: offset - onset,
            events: source
                .events
                .as_deref()
                .map(|events| events_between(events, onset, offset)),
            is_unlabelled: source.is_unlabelled,
            ..Example::default()
        };
        self.add_targets(&mut example, source, frames.len() == self.frames(recording));
        if self.recipe.loss.strong > 0.0 {
            self.add_partial_targets(&mut example, source, &frames);
        }
        example
    }

    pub fn span(&self, event: &Event) -> Range<usize> {
        self.grid().span(
            event.onset,
            event.offset,
            self.recipe.loss.offset_rounding.into(),
        )
    }

    /// A table's tags and sequence hold only for a whole recording. A part gets its own from its
    /// events.
    fn add_targets(&self, example: &mut Example, source: &Source, is_whole: bool) {
        let loss = &self.recipe.loss;
        let matrix = example.events.as_ref().map(|events| {
            FrameMatrix::from_events(
                events,
                self.classes,
                example.frames,
                self.grid(),
                loss.offset_rounding.into(),
            )
            .expect(KNOWN_CLASS)
        });
        let derived = |kind: Derived, given: bool| {
            matrix
                .as_ref()
                .filter(|_| given || loss.derive.contains(&kind))
        };
        if loss.weak > 0.0 {
            example.tags = match &source.tags {
                Some(tags) if is_whole => Some(
                    self.classes
                        .iter()
                        .map(|class| f32::from(tags.contains(class)))
                        .collect(),
                ),
                given => derived(Derived::Weak, given.is_some()).map(FrameMatrix::tags),
            };
        }
        if loss.sequential > 0.0 {
            example.tokens = match &source.sequence {
                Some(sequence) if is_whole => {
                    Some(tokens_of(sequence, self.classes).expect(KNOWN_CLASS))
                }
                given => derived(Derived::Sequential, given.is_some()).map(FrameMatrix::tokens),
            };
        }
        if loss.strong > 0.0 {
            example.activity = matrix.map(|matrix| matrix.values);
        } else {
            example.events = None;
        }
    }

    /// Soft labels replace the frame targets. Decisions give targets where there are none. Where
    /// either kind shares a frame, the highest value counts.
    fn add_partial_targets(&self, example: &mut Example, source: &Source, frames: &Range<usize>) {
        let (classes, rounding) = (self.classes.len(), self.recipe.loss.offset_rounding.into());
        let paint = |rest: f32, labels: &mut dyn Iterator<Item = (f64, f64, &String, f64)>| {
            let mut targets = vec![rest; frames.len() * classes];
            for (onset, offset, class, value) in labels {
                let span = self.grid().span(onset, offset, rounding);
                for frame in span.start.max(frames.start)..span.end.min(frames.end) {
                    let class = self.classes.binary_search(class).expect(KNOWN_CLASS);
                    let target = &mut targets[(frame - frames.start) * classes + class];
                    *target = target.max(value as f32);
                }
            }
            Some(targets)
        };
        let decided = source.decisions.iter().map(|decision| {
            let Event {
                onset,
                offset,
                class,
                ..
            } = &decision.event;
            (*onset, *offset, class, f64::from(decision.is_accepted))
        });
        if let Some(soft) = &source.soft {
            let labels = soft
                .iter()
                .map(|it| (it.onset, it.offset, &it.class, it.value));
            example.activity = paint(0.0, &mut labels.chain(decided));
        } else if source.events.is_none() && !source.decisions.is_empty() {
            example.activity = paint(NO_TARGET, &mut { decided });
        }
        for targets in example.activity.iter_mut().chain(&mut example.tags) {
            for row in targets.chunks_exact_mut(classes) {
                self.unlabelled_classes
                    .iter()
                    .for_each(|&class| row[class] = NO_TARGET);
            }
        }
    }
}

/// The parts of `events` between two times, timed from the first.
fn events_between(events: &[Event], start: f64, end: f64) -> Vec<Event> {
    let inside = events
        .iter()
        .filter(|event| event.onset < end && (event.offset > start || event.onset == start));
    inside
        .map(|event| {
            Event::new(
                event.onset.max(start) - start,
                event.offset.min(end) - start,
                &event.class,
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use sedge_labels::{Decision, SoftLabel};

    use super::*;

    /// Cuts windows of 10 frames of 0.2 s from features that hold their frame's number.
    fn cut(source: &Source, classes: &[&str], seconds: f64) -> Vec<(f32, Example)> {
        let recipe = Recipe::load("dcase2023-4b", &["network.window_frames=10"]).unwrap();
        let classes: Vec<_> = classes.iter().map(|&class| class.into()).collect();
        let cutter = Cutter {
            recipe: &recipe,
            classes: &classes,
            unlabelled_classes: &[],
        };
        let mut mel: Vec<_> = (0..=(seconds * 5.0) as usize)
            .flat_map(|frame| [frame as f32; 64])
            .collect();
        if let Some(excerpts) = cutter.excerpts(source) {
            mel = excerpts
                .into_iter()
                .flatten()
                .filter_map(|at| mel.get(at).copied())
                .collect();
        }
        let clips = cutter
            .cut(&Recording {
                source,
                mel: mel.into(),
                seconds,
            })
            .unwrap();
        clips
            .into_iter()
            .map(|clip| (clip.features.linear().unwrap()[0], clip))
            .collect()
    }

    #[test]
    fn a_long_recording_is_cut_with_its_soft_labels() {
        let label = |onset, offset, value| SoftLabel {
            onset,
            offset,
            class: "car".into(),
            value,
        };
        let source = Source {
            events: Some(vec![Event::new(1.0, 3.1, "car")]),
            soft: Some(vec![label(1.0, 3.1, 0.75), label(3.1, 4.0, 0.25)]),
            ..Source::default()
        };
        let clips = cut(&source, &["car"], 5.0);
        let whole = [&[0.0; 5][..], &[0.75; 11], &[0.25; 4], &[0.0; 5]].concat();
        assert_eq!(clips.len(), 3);
        for ((first, clip), start) in clips.iter().zip([0, 10, 15]) {
            assert_eq!(*first, start as f32);
            assert_eq!(clip.activity.as_deref(), Some(&whole[start..start + 10]));
        }
        assert_eq!(clips[0].1.events, Some(vec![Event::new(1.0, 2.0, "car")]));
    }

    #[test]
    fn decisions_are_the_only_targets_of_a_reviewed_recording() {
        let decide = |onset, class, is_accepted| Decision {
            event: Event::new(onset, onset + 0.4, class),
            is_accepted,
        };
        let source = Source {
            decisions: vec![
                decide(99.6, "owl", true),
                decide(20.0, "frog", false),
                decide(20.2, "owl", true),
                decide(500.0, "owl", true),
            ],
            ..Source::default()
        };
        let known = |(first, clip): &(f32, Example)| {
            let targets = clip.activity.iter().flatten().copied().enumerate();
            let known = targets.filter(|&(_, value)| value != NO_TARGET);
            known
                .map(|(at, value)| (*first as usize + at / 2, at % 2, value))
                .collect::<Vec<_>>()
        };
        let clips = cut(&source, &["frog", "owl"], 100.0);
        assert_eq!(
            clips.iter().map(known).collect::<Vec<_>>(),
            [
                vec![(100, 0, 0.0), (101, 0, 0.0), (101, 1, 1.0), (102, 1, 1.0)],
                vec![(498, 1, 1.0), (499, 1, 1.0)]
            ]
        );
        assert_eq!(clips[1].1.frames, 6);
    }
}
