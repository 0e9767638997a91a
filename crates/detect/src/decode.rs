//! From frame scores to events: a median filter and a threshold per class, as a stream.

use sedge_labels::{Event, FrameGrid, Rounding};
use sedge_model::Description;
use sedge_recipes::Decoding;

/// The filtered scores of one output frame.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub onset: f64,
    pub offset: f64,
    /// One per class.
    pub scores: &'a [f32],
}

/// Decodes one recording. `on_frame` sees each filtered frame once, in order.
pub struct Decoder<'a> {
    classes: &'a [String],
    settings: &'a [Decoding],
    grid: FrameGrid,
    /// Half the longest filter.
    reach: usize,
    /// Raw scores, from the frame `buffered_from`.
    buffer: Vec<f32>,
    buffered_from: usize,
    next: usize,
    /// Per class: the event that the last frame was part of.
    open: Vec<Option<Event>>,
    events: Vec<Event>,
}

impl<'a> Decoder<'a> {
    pub fn new(model: &'a Description) -> Self {
        Self::with(&model.classes, &model.decoding, model.grid())
    }

    fn with(classes: &'a [String], settings: &'a [Decoding], grid: FrameGrid) -> Self {
        Self {
            classes,
            settings,
            grid,
            reach: settings
                .iter()
                .map(|class| class.median_frames / 2)
                .max()
                .unwrap_or(0),
            buffer: Vec::new(),
            buffered_from: 0,
            next: 0,
            open: vec![None; classes.len()],
            events: Vec::new(),
        }
    }

    /// Takes the next frames of raw scores.
    pub fn push<E>(
        &mut self,
        scores: &[f32],
        on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        self.buffer.extend_from_slice(scores);
        let received = self.received();
        // The duration may yet show the last frame to be padding, and cut the one before it short.
        self.filter(
            received.saturating_sub(self.reach + 2),
            received,
            f64::INFINITY,
            on_frame,
        )?;
        let needed_from = self.next.saturating_sub(self.reach);
        self.buffer
            .drain(..(needed_from - self.buffered_from) * self.classes.len());
        self.buffered_from = needed_from;
        Ok(())
    }

    /// Ends a recording of `seconds`, and returns its events in order of onset. An event's
    /// confidence is its highest filtered score.
    pub fn finish<E>(
        mut self,
        seconds: f64,
        on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<Vec<Event>, E> {
        let frames = self
            .grid
            .frame(seconds, Rounding::Ceil)
            .max(1)
            .min(self.received());
        self.filter(frames, frames, seconds, on_frame)?;
        self.events.extend(self.open.into_iter().flatten());
        self.events.sort_by(|a, b| {
            a.onset
                .total_cmp(&b.onset)
                .then_with(|| a.class.cmp(&b.class))
        });
        Ok(self.events)
    }

    fn received(&self) -> usize {
        self.buffered_from + self.buffer.len() / self.classes.len()
    }

    /// Decodes up to the frame `until`, of a recording with `frames` frames and this duration.
    fn filter<E>(
        &mut self,
        until: usize,
        frames: usize,
        seconds: f64,
        mut on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        let classes = self.classes.len();
        let (mut scores, mut neighbours) = (vec![0.0; classes], Vec::new());
        while self.next < until {
            let (onset, offset) = (
                self.grid.seconds(self.next),
                self.grid.seconds(self.next + 1).min(seconds),
            );
            for (class, score) in scores.iter_mut().enumerate() {
                let half = self.settings[class].median_frames / 2;
                let around = (-(half as isize)..=half as isize)
                    .map(|step| mirrored(self.next as isize + step, frames));
                neighbours.clear();
                neighbours.extend(
                    around.map(|frame| self.buffer[(frame - self.buffered_from) * classes + class]),
                );
                *score = *neighbours.select_nth_unstable_by(half, f32::total_cmp).1;
                self.follow(class, *score, onset, offset);
            }
            on_frame(Frame {
                onset,
                offset,
                scores: &scores,
            })?;
            self.next += 1;
        }
        Ok(())
    }

    fn follow(&mut self, class: usize, score: f32, onset: f64, offset: f64) {
        let open = &mut self.open[class];
        if f64::from(score) < self.settings[class].threshold {
            self.events.extend(open.take());
            return;
        }
        let event = open.get_or_insert_with(|| Event::new(onset, offset, &self.classes[class]));
        let confidence = (f64::from(score) * 1e6).round() / 1e6;
        event.offset = offset;
        event.confidence = Some(
            event
                .confidence
                .map_or(confidence, |peak| peak.max(confidence)),
        );
    }
}

/// SciPy's reflection, which repeats the edge: c b a, a b c, c b a.
fn mirrored(frame: isize, frames: usize) -> usize {
    if (0..frames as isize).contains(&frame) {
        return frame as usize;
    }
    let folded = frame.rem_euclid(2 * frames as isize) as usize;
    folded.min(2 * frames - 1 - folded)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use sedge_compute::check::noise;

    use super::*;

    /// One class, in frames of 0.1 s.
    fn decode(
        scores: &[f32],
        chunk: usize,
        median_frames: usize,
        seconds: f64,
    ) -> (Vec<f32>, Vec<Event>) {
        let (classes, settings) = (
            ["dog".to_owned()],
            [Decoding {
                threshold: 0.5,
                median_frames,
            }],
        );
        let grid = FrameGrid {
            samples_per_frame: 100,
            sample_rate: 1000,
        };
        let mut decoder = Decoder::with(&classes, &settings, grid);
        let mut filtered = Vec::new();
        let mut keep = |frame: Frame| {
            filtered.push(frame.scores[0]);
            Ok::<(), Infallible>(())
        };
        for chunk in scores.chunks(chunk) {
            let Ok(()) = decoder.push(chunk, &mut keep);
        }
        let Ok(events) = decoder.finish(seconds, keep);
        (filtered, events)
    }

    #[test]
    fn gaps_close_blips_go_and_the_last_event_ends_with_the_audio() {
        let scores = [
            0.5, 0.875, 0.0, 0.75, 0.625, 0.0, 0.0, 1.0, 0.0, 0.0, 0.75, 0.75,
        ];
        let (_, events) = decode(&scores, 5, 3, 1.15);
        let found: Vec<_> = events
            .iter()
            .map(|event| (event.onset, event.offset, event.confidence))
            .collect();
        assert_eq!(found, [(0.0, 0.5, Some(0.75)), (1.0, 1.15, Some(0.75))]);
    }

    #[test]
    fn a_filter_longer_than_the_clip_mirrors_it_again() {
        assert_eq!(decode(&[0.1, 0.9, 0.4], 1, 9, 0.3).0, [0.4, 0.4, 0.4]);
    }

    #[test]
    fn a_frame_that_starts_at_the_end_is_padding() {
        assert_eq!(
            decode(&[0.1, 0.2, 0.9], 1, 1, 0.2),
            (vec![0.1, 0.2], vec![])
        );
    }

    #[test]
    fn chunking_changes_nothing() {
        let scores = noise(61, 1.0, 1);
        for (chunk, median) in (1..9).flat_map(|chunk| [1, 5, 9].map(|median| (chunk, median))) {
            assert_eq!(
                decode(&scores, chunk, median, 6.0),
                decode(&scores, 61, median, 6.0)
            );
        }
    }
}
