use std::ops::Range;

use crate::error::{UnknownClass, class_index};
use crate::event::Event;
use crate::sequential::Edge;

/// Equal frames that start at the first sample. Both numbers must be positive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameGrid {
    pub samples_per_frame: usize,
    pub sample_rate: u32,
}

/// Which frame edge stands for a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Floor,
    Ceil,
    Nearest,
}

impl FrameGrid {
    /// When a frame starts, to the microsecond: finer than a sample, and short to print.
    pub fn seconds(self, frame: usize) -> f64 {
        let sample = frame as f64 * self.samples_per_frame as f64;
        (sample * 1e6 / f64::from(self.sample_rate)).round() / 1e6
    }

    /// The frame edge at or before a time (`Floor`), at or after it (`Ceil`), or nearest to it.
    pub fn frame(self, seconds: f64, rounding: Rounding) -> usize {
        // Going by the nearest sample keeps a time that lies on an edge from slipping off it.
        let sample = (seconds * f64::from(self.sample_rate)).round() as usize;
        match rounding {
            Rounding::Floor => sample / self.samples_per_frame,
            Rounding::Ceil => sample.div_ceil(self.samples_per_frame),
            Rounding::Nearest => (sample + self.samples_per_frame / 2) / self.samples_per_frame,
        }
    }

    /// The frames that an event marks: from the one it starts in up to its rounded offset. With
    /// `Nearest` the onset is rounded too, and a brief event marks the frame at its middle.
    pub fn span(self, onset: f64, offset: f64, rounding: Rounding) -> Range<usize> {
        let end = self.frame(offset, rounding);
        if rounding != Rounding::Nearest {
            return self.frame(onset, Rounding::Floor)..end;
        }
        let (start, middle) = (
            self.frame(onset, rounding),
            self.frame(onset.midpoint(offset), Rounding::Floor),
        );
        if start < end {
            start..end
        } else {
            middle..middle + 1
        }
    }
}

/// Which classes are active in which frames.
#[derive(Debug, Clone, PartialEq)]
pub struct FrameMatrix {
    pub frames: usize,
    pub classes: usize,
    /// 1 or 0 at `frame * classes + class`.
    pub values: Vec<f32>,
}

impl FrameMatrix {
    /// Each event activates its [`span`](FrameGrid::span). What lies outside `0..frames` is cut off.
    pub fn from_events(
        events: &[Event],
        classes: &[String],
        frames: usize,
        grid: FrameGrid,
        offset_rounding: Rounding,
    ) -> Result<Self, UnknownClass> {
        let mut values = vec![0.0; frames * classes.len()];
        for event in events {
            let class = class_index(classes, &event.class)?;
            let span = grid.span(event.onset, event.offset, offset_rounding);
            for frame in span.start..span.end.min(frames) {
                values[frame * classes.len() + class] = 1.0;
            }
        }
        Ok(Self {
            frames,
            classes: classes.len(),
            values,
        })
    }

    /// Whether a class is active in a frame. None is beyond the last.
    pub fn is_active(&self, frame: usize, class: usize) -> bool {
        frame < self.frames && self.values[frame * self.classes + class] > 0.5
    }

    /// The [tokens](Edge::token) of all onsets and offsets, by position; at one position offsets
    /// first, then by class.
    pub fn tokens(&self) -> Vec<u32> {
        let mut tokens = Vec::new();
        for position in 0..=self.frames {
            for (edge, active_after) in [(Edge::Offset, false), (Edge::Onset, true)] {
                let changes = |&class: &usize| {
                    let before = position > 0 && self.is_active(position - 1, class);
                    before != active_after && self.is_active(position, class) == active_after
                };
                tokens.extend(
                    (0..self.classes)
                        .filter(changes)
                        .map(|class| edge.token(class)),
                );
            }
        }
        tokens
    }

    /// The weak label: 1 for each class that is active in some frame, else 0.
    pub fn tags(&self) -> Vec<f32> {
        let is_present = |class| (0..self.frames).any(|frame| self.is_active(frame, class));
        (0..self.classes)
            .map(|class| f32::from(is_present(class)))
            .collect()
    }
}
