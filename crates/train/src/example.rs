//! One clip to learn from.

use sedge_labels::Event;
use sedge_loss::Sequence;

use crate::Features;

/// One clip and its targets. It lacks those that its labels do not give or the recipe leaves out.
#[derive(Clone, Debug, Default)]
pub struct Example {
    pub features: Features,
    /// The output frames that the audio reaches into.
    pub frames: usize,
    pub seconds: f64,
    /// Timed from the start of the clip.
    pub events: Option<Vec<Event>>,
    /// From 0 to 1 or [`NO_TARGET`](sedge_loss::NO_TARGET), as `[frames, classes]`.
    pub activity: Option<Vec<f32>>,
    /// From 0 to 1 for each class.
    pub tags: Option<Vec<f32>>,
    pub tokens: Option<Vec<u32>>,
    /// Whether it is only for the teacher.
    pub is_unlabelled: bool,
    /// Whether its frame targets are the teacher's.
    pub is_guessed: bool,
    /// Whether it is one of the many windows of long recordings in which nothing happens.
    pub is_background: bool,
}

/// The share of a batch that a clip competes for, by its most informative target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Frames,
    Sequence,
    Tags,
    Background,
    Unlabelled,
}

impl Stream {
    /// Whether a teacher that gives labels gives them to these clips.
    pub fn can_be_guessed(self) -> bool {
        matches!(self, Self::Tags | Self::Unlabelled)
    }
}

impl Example {
    /// `None` if the recipe uses none of its labels.
    pub(crate) fn stream(&self) -> Option<Stream> {
        let kinds = [
            (self.is_background, Stream::Background),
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
