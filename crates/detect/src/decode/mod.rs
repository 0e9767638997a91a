//! From frame scores to events: a filter and a threshold per class, as a stream.

mod boxes;
mod median;

use std::ops::Range;

use sedge_labels::{Event, FrameGrid, Rounding};
use sedge_model::Description;
use sedge_recipes::Decoding;

use boxes::BoxFinder;
use median::Median;

/// The lowest score of a candidate, and so the lowest threshold that needs no new pass.
pub const LOWEST_THRESHOLD: f64 = 0.1;
/// The duration may yet show the last frame to be padding, and cut the one before it short.
const FRAMES_HELD_BACK: usize = 2;

/// The filtered scores of one output frame.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    pub onset: f64,
    pub offset: f64,
    /// One per class.
    pub scores: &'a [f32],
}

/// Runs of frames, in order of onset. A run's confidence is its highest filtered score.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    /// The runs at or above their class's threshold.
    pub events: Vec<Event>,
    /// The runs from [`LOWEST_THRESHOLD`] up that never reach it.
    pub candidates: Vec<Event>,
}

/// One class's filters.
pub struct Filter {
    median: Median,
    boxes: Option<(Vec<f32>, BoxFinder)>,
}

impl Filter {
    pub fn new(settings: &Decoding) -> Self {
        Self {
            median: Median::new(settings.median_frames),
            boxes: settings
                .boxes
                .map(|boxes| (Vec::new(), BoxFinder::new(boxes))),
        }
    }

    /// Takes the next raw scores, and appends the filtered ones that they settle.
    pub fn push(&mut self, scores: impl Iterator<Item = f32>, is_last: bool, out: &mut Vec<f32>) {
        let Some((smoothed, boxes)) = &mut self.boxes else {
            return self.median.push(scores, is_last, out);
        };
        smoothed.clear();
        self.median.push(scores, is_last, smoothed);
        boxes.push(smoothed, is_last, out);
    }
}

/// Follows the runs of scores at or above a level.
struct Runs {
    level: f64,
    /// The first frame and the peak of the run that the last frame was part of.
    open: Option<(usize, f32)>,
}

impl Runs {
    /// The run that this frame ends, and its peak.
    fn follow(&mut self, frame: usize, score: f32) -> Option<(Range<usize>, f64)> {
        if f64::from(score) < self.level {
            return self
                .open
                .take()
                .map(|(start, peak)| (start..frame, peak.into()));
        }
        let (_, peak) = self.open.get_or_insert((frame, score));
        *peak = peak.max(score);
        None
    }
}

struct Track<'a> {
    class: &'a str,
    filter: Filter,
    /// From the first frame that some class has yet to settle.
    filtered: Vec<f32>,
    events: Runs,
    candidates: Runs,
}

/// Decodes one recording. `on_frame` sees each filtered frame once, in order.
pub struct Decoder<'a> {
    tracks: Vec<Track<'a>>,
    grid: FrameGrid,
    /// The frames of raw scores that follow those given to the filters.
    held_back: Vec<f32>,
    given: usize,
    shown: usize,
    found: Found,
}

impl<'a> Decoder<'a> {
    pub fn new(model: &'a Description) -> Self {
        Self::with(&model.classes, &model.decoding, model.grid())
    }

    fn with(classes: &'a [String], settings: &[Decoding], grid: FrameGrid) -> Self {
        let runs = |level| Runs { level, open: None };
        let tracks = classes.iter().zip(settings).map(|(class, settings)| Track {
            class,
            filter: Filter::new(settings),
            filtered: Vec::new(),
            events: runs(settings.threshold),
            candidates: runs(LOWEST_THRESHOLD),
        });
        Self {
            tracks: tracks.collect(),
            grid,
            held_back: Vec::new(),
            given: 0,
            shown: 0,
            found: Found::default(),
        }
    }

    /// The most frames past an event's end that must come before it is found.
    pub(crate) fn lag(model: &Description) -> usize {
        let lags = model.decoding.iter().map(|class| {
            let boxes = class
                .boxes
                .map_or(0, |it| it.longest_frames + it.step_frames);
            class.median_frames / 2 + boxes
        });
        lags.max().unwrap_or(0) + FRAMES_HELD_BACK + 1
    }

    /// Takes the next frames of raw scores.
    pub fn push<E>(
        &mut self,
        scores: &[f32],
        on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        self.held_back.extend_from_slice(scores);
        let held = self.held_back.len() / self.tracks.len();
        self.advance(held.saturating_sub(FRAMES_HELD_BACK), None, on_frame)
    }

    /// Hands over what has ended so far.
    pub fn take(&mut self) -> Found {
        let mut found = std::mem::take(&mut self.found);
        found.events.sort_by(in_order_of_onset);
        found.candidates.sort_by(in_order_of_onset);
        found
    }

    /// Ends a recording of `seconds`.
    pub fn finish<E>(
        mut self,
        seconds: f64,
        on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<Found, E> {
        let frames = self.grid.frame(seconds, Rounding::Ceil).max(1);
        let held = self.held_back.len() / self.tracks.len();
        self.advance(
            frames.saturating_sub(self.given).min(held),
            Some(seconds),
            on_frame,
        )?;
        Ok(self.take())
    }

    /// Filters so many of the frames held back. `end` is the duration if they are the last.
    fn advance<E>(
        &mut self,
        frames: usize,
        end: Option<f64>,
        mut on_frame: impl FnMut(Frame) -> Result<(), E>,
    ) -> Result<(), E> {
        let (classes, grid) = (self.tracks.len(), self.grid);
        let seconds = |frame| grid.seconds(frame).min(end.unwrap_or(f64::INFINITY));
        for (index, track) in self.tracks.iter_mut().enumerate() {
            let raw = self.held_back.chunks_exact(classes).take(frames);
            let known = track.filtered.len();
            track.filter.push(
                raw.map(|frame| frame[index]),
                end.is_some(),
                &mut track.filtered,
            );
            let event = |(run, peak): (Range<usize>, f64)| Event {
                confidence: Some((peak * 1e6).round() / 1e6),
                ..Event::new(grid.seconds(run.start), seconds(run.end), track.class)
            };
            let new = track.filtered[known..].iter().copied();
            for (frame, score) in (self.shown + known..).zip(new.chain(end.map(|_| f32::MIN))) {
                self.found
                    .events
                    .extend(track.events.follow(frame, score).map(event));
                let faint = track.candidates.follow(frame, score);
                let faint = faint.filter(|&(_, peak)| peak < track.events.level);
                self.found.candidates.extend(faint.map(event));
            }
        }
        self.held_back.drain(..frames * classes);
        self.given += frames;

        let settled = self.tracks.iter().map(|track| track.filtered.len());
        let (settled, mut scores) = (settled.min().unwrap_or(0), Vec::new());
        for place in 0..settled {
            scores.clear();
            scores.extend(self.tracks.iter().map(|track| track.filtered[place]));
            on_frame(Frame {
                onset: grid.seconds(self.shown + place),
                offset: seconds(self.shown + place + 1),
                scores: &scores,
            })?;
        }
        for track in &mut self.tracks {
            track.filtered.drain(..settled);
        }
        self.shown += settled;
        Ok(())
    }
}

pub(crate) fn in_order_of_onset(a: &Event, b: &Event) -> std::cmp::Ordering {
    a.onset
        .total_cmp(&b.onset)
        .then_with(|| a.class.cmp(&b.class))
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
    ) -> (Vec<f32>, Found) {
        let (classes, settings) = (
            ["dog".to_owned()],
            [Decoding {
                threshold: 0.5,
                median_frames,
                boxes: None,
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
        let Ok(found) = decoder.finish(seconds, keep);
        (filtered, found)
    }

    #[test]
    fn gaps_close_blips_go_and_the_last_event_ends_with_the_audio() {
        let scores = [
            0.5, 0.875, 0.0, 0.75, 0.625, 0.0, 0.0, 1.0, 0.0, 0.0, 0.75, 0.75,
        ];
        let events = decode(&scores, 5, 3, 1.15).1.events;
        let found: Vec<_> = events
            .iter()
            .map(|event| (event.onset, event.offset, event.confidence))
            .collect();
        assert_eq!(found, [(0.0, 0.5, Some(0.75)), (1.0, 1.15, Some(0.75))]);
    }

    #[test]
    fn a_candidate_is_a_faint_run_that_holds_no_event() {
        let scores = [0.25, 0.75, 0.25, 0.0, 0.125, 0.375, 0.0625, 0.25];
        let Found { events, candidates } = decode(&scores, 3, 1, 0.8).1;
        let spans = |events: &[Event]| -> Vec<_> {
            events
                .iter()
                .map(|it| (it.onset, it.offset, it.confidence.unwrap()))
                .collect()
        };
        assert_eq!(spans(&events), [(0.1, 0.2, 0.75)]);
        assert_eq!(spans(&candidates), [(0.4, 0.6, 0.375), (0.7, 0.8, 0.25)]);
    }

    #[test]
    fn a_filter_longer_than_the_clip_mirrors_it_again() {
        assert_eq!(decode(&[0.1, 0.9, 0.4], 1, 9, 0.3).0, [0.4, 0.4, 0.4]);
    }

    #[test]
    fn a_frame_that_starts_at_the_end_is_padding() {
        assert_eq!(
            decode(&[0.01, 0.02, 0.9], 1, 1, 0.2),
            (vec![0.01, 0.02], Found::default())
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
