//! One clip to learn from, and how a recording becomes such clips.

use sedge_labels::{Event, FrameMatrix, Rounding, SoftLabel, tokens_of};
use sedge_loss::Sequence;
use sedge_recipes::{Derived, Recipe};

use crate::{Error, Features, sources::Source};

/// A clip with no times in its labels cannot be cut, and one long clip lengthens its whole batch.
const MOST_WINDOWS_UNCUT: usize = 12;

const KNOWN_CLASS: &str = "the classes come from these labels";

/// One clip and its targets. It lacks those that its labels do not give or the recipe leaves out.
#[derive(Clone, Debug, Default)]
pub struct Example {
    pub features: Features,
    /// The output frames that the audio reaches into.
    pub frames: usize,
    pub seconds: f64,
    /// Timed from the start of the clip.
    pub events: Option<Vec<Event>>,
    /// From 0 to 1, as `[frames, classes]`.
    pub activity: Option<Vec<f32>>,
    /// From 0 to 1 for each class.
    pub tags: Option<Vec<f32>>,
    pub tokens: Option<Vec<u32>>,
    /// Whether it is only for the teacher.
    pub is_unlabelled: bool,
}

/// The share of a batch that a clip competes for, by its most informative target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Frames,
    Sequence,
    Tags,
    Unlabelled,
}

impl Example {
    /// `None` if the recipe uses none of its labels.
    pub(crate) fn stream(&self) -> Option<Stream> {
        let kinds = [
            (self.activity.is_some(), Stream::Frames),
            (self.tokens.is_some(), Stream::Sequence),
            (self.tags.is_some(), Stream::Tags),
            (self.is_unlabelled, Stream::Unlabelled),
        ];
        kinds
            .into_iter()
            .find_map(|(has, stream)| has.then_some(stream))
    }

    pub(crate) fn sequence(&self) -> Option<Sequence<'_>> {
        self.tokens.as_deref().map(|tokens| Sequence {
            frames: self.frames,
            tokens,
        })
    }
}

/// Cuts recordings into examples.
pub struct Cutter<'a> {
    pub recipe: &'a Recipe,
    /// Sorted.
    pub classes: &'a [String],
}

impl Cutter<'_> {
    pub fn cut(
        &self,
        source: &Source,
        mel: &Features,
        seconds: f64,
    ) -> Result<Vec<Example>, Error> {
        let Recipe {
            network, features, ..
        } = self.recipe;
        let grid = network.output_grid(features);
        let frame_len = network.time_pool() * features.bands;
        let frames = grid
            .frame(seconds, Rounding::Ceil)
            .clamp(1, mel.len().div_ceil(frame_len));
        let window = network.window_frames / network.time_pool();
        let longest_uncut = MOST_WINDOWS_UNCUT * window;
        let len = if source.events.is_some() || source.is_unlabelled {
            frames.min(window)
        } else {
            frames
        };
        if len > longest_uncut {
            let most = grid.seconds(longest_uncut);
            let cause = format!(
                "it lasts {seconds:.0} s, but a clip whose labels have no times can last {most:.0} s at most; cut it up"
            );
            return Err(Error::file(&source.path, cause));
        }
        let soft = source
            .soft
            .as_deref()
            .filter(|_| self.recipe.loss.strong > 0.0)
            .map(|labels| self.soft_targets(labels, frames));

        // The last clip of a long recording overlaps the one before it, and so needs no padding.
        let starts = (0..frames)
            .step_by(len)
            .map(|start| start.min(frames - len));
        let clip = |start: usize| {
            let (onset, offset) = (grid.seconds(start), grid.seconds(start + len).min(seconds));
            let mut example = Example {
                features: mel.part(start * frame_len, len * frame_len),
                frames: len,
                seconds: offset - onset,
                events: source
                    .events
                    .as_deref()
                    .map(|events| events_between(events, onset, offset)),
                is_unlabelled: source.is_unlabelled,
                ..Example::default()
            };
            self.add_targets(&mut example, source, len == frames);
            if let Some(soft) = &soft {
                example.activity =
                    Some(soft[start * self.classes.len()..][..len * self.classes.len()].to_vec());
            }
            example
        };
        Ok(starts.map(clip).collect())
    }

    /// Where labels share a frame, the highest counts.
    fn soft_targets(&self, labels: &[SoftLabel], frames: usize) -> Vec<f32> {
        let Recipe {
            network,
            features,
            loss,
            ..
        } = self.recipe;
        let grid = network.output_grid(features);
        let mut targets = vec![0.0; frames * self.classes.len()];
        for label in labels {
            let class = self.classes.binary_search(&label.class).expect(KNOWN_CLASS);
            let end = grid
                .frame(label.offset, loss.offset_rounding.into())
                .min(frames);
            for frame in grid.frame(label.onset, Rounding::Floor)..end {
                let target = &mut targets[frame * self.classes.len() + class];
                *target = f32::max(*target, label.value as f32);
            }
        }
        targets
    }

    /// A table's tags and sequence hold only for a whole recording. A part gets its own from its
    /// events.
    fn add_targets(&self, example: &mut Example, source: &Source, is_whole: bool) {
        let Recipe {
            network,
            features,
            loss,
            ..
        } = self.recipe;
        let matrix = example.events.as_ref().map(|events| {
            let (grid, rounding) = (network.output_grid(features), loss.offset_rounding.into());
            FrameMatrix::from_events(events, self.classes, example.frames, grid, rounding)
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
    use super::*;

    #[test]
    fn a_long_recording_is_cut_with_its_soft_labels() {
        let recipe = Recipe::load("dcase2023-4b", &["network.window_frames=10"]).unwrap();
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
        let mel: Vec<_> = (0..26).flat_map(|frame| [frame as f32; 64]).collect();
        let clips = Cutter {
            recipe: &recipe,
            classes: &["car".into()],
        }
        .cut(&source, &mel.into(), 5.0)
        .unwrap();
        let whole = [&[0.0; 5][..], &[0.75; 11], &[0.25; 4], &[0.0; 5]].concat();
        assert_eq!(clips.len(), 3);
        for (clip, start) in clips.iter().zip([0, 10, 15]) {
            assert_eq!(clip.features.linear().unwrap()[0], start as f32);
            assert_eq!(clip.activity.as_deref(), Some(&whole[start..start + 10]));
        }
        assert_eq!(clips[0].events, Some(vec![Event::new(1.0, 2.0, "car")]));
    }
}
