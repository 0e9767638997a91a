//! A long recording as a row of overlapping windows, of which the middles are kept.

use std::ops::Range;

use sedge_feature::{AudioError, FrontEnd, MelStream};
use sedge_labels::Rounding;
use sedge_model::{Description, Model};

/// The share of a window at each end that only gives the GRU its context.
const MARGIN_DIVISOR: usize = 24;

/// Some windows as the network's input.
#[derive(Default)]
pub struct WindowBatch {
    pub input: Vec<f32>,
    /// Per window: the output frames that count. Together they follow on without a gap.
    pub kept: Vec<Range<usize>>,
}

/// Positions are in output frames from the start of the recording.
pub struct Windows<'a> {
    pub stream: MelStream<'a>,
    front_end: &'a FrontEnd,
    model: &'a Model,
    /// Linear mel frames, from the position `buffered_from`.
    buffer: Vec<f32>,
    buffered_from: usize,
    /// Where the frames kept so far end, or `None` after the last window.
    kept_until: Option<usize>,
    /// The most frames that a window reaches past `kept_until`. Below a window's length, more
    /// windows run and each frame is scored sooner.
    pub reach: usize,
}

/// The output frames of a window, and of its margin at each end.
pub fn window_and_margin(model: &Description) -> (usize, usize) {
    let len = model.network.window_frames / model.network.time_pool();
    (len, len / MARGIN_DIVISOR)
}

impl<'a> Windows<'a> {
    pub fn new(stream: MelStream<'a>, front_end: &'a FrontEnd, model: &'a Model) -> Self {
        Self {
            stream,
            front_end,
            model,
            buffer: Vec::new(),
            buffered_from: 0,
            kept_until: Some(0),
            reach: usize::MAX,
        }
    }

    /// Up to `count` windows; none at the end.
    pub fn next_batch(&mut self, count: usize) -> Result<WindowBatch, AudioError> {
        let mut batch = WindowBatch::default();
        while let Some(kept_until) = self.kept_until.filter(|_| batch.kept.len() < count) {
            self.add_window(kept_until, &mut batch)?;
        }
        Ok(batch)
    }

    fn add_window(&mut self, kept_until: usize, batch: &mut WindowBatch) -> Result<(), AudioError> {
        let network = &self.model.description.network;
        let frame_len = network.time_pool() * self.model.description.features.bands;
        let (len, margin) = window_and_margin(&self.model.description);

        let regular_end =
            (kept_until.saturating_sub(margin) + len).min(kept_until.saturating_add(self.reach));
        let needed = (regular_end - self.buffered_from) * frame_len;
        // Audio that fills the window exactly has one more feature frame, centred on its end.
        let most = needed + self.model.description.features.bands;
        while self.buffer.len() <= most && self.stream.read(&mut self.buffer)? {}
        let frames = self
            .model
            .description
            .grid()
            .frame(self.stream.summary().seconds(), Rounding::Ceil);
        let is_last =
            self.buffer.len() <= needed || (self.buffer.len() <= most && frames <= regular_end);
        // The last window ends with the recording, so that it is audio and not padding.
        let end = regular_end.min(self.buffered_from + self.buffer.len().div_ceil(frame_len));
        let start = end.saturating_sub(len);
        self.buffer
            .drain(..(start - self.buffered_from) * frame_len);
        self.buffered_from = start;

        let mut features = self.buffer[..self.buffer.len().min((end - start) * frame_len)].to_vec();
        self.front_end.compress(&mut features);
        let first = batch.input.len();
        batch.input.resize(first + len * frame_len, 0.0);
        self.model.write_input(&features, &mut batch.input[first..]);
        let kept_end = if is_last { end } else { end - margin };
        batch.kept.push(kept_until - start..kept_end - start);
        self.kept_until = (!is_last).then_some(kept_end);
        Ok(())
    }
}
