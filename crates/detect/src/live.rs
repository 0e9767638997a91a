//! Detection in audio that is still arriving.

use std::io;

use sedge_feature::{AudioReader, Summary};
use sedge_labels::Event;
use sedge_model::Description;

use crate::{
    Decoder, Detector, Error, Found, Frame, Thresholds,
    windows::{Windows, window_and_margin},
};

/// A detector on a stream. Its memory does not grow, however long that runs.
pub struct Listener<'a> {
    detector: &'a Detector,
    windows: Windows<'a>,
    description: Description,
    delay: f64,
}

impl Detector {
    /// Without `most_delay`, the events are those of a file with the same audio. A shorter delay
    /// runs the network more often, and gives it less to hear of what follows each frame.
    pub fn listen<'a>(
        &'a self,
        audio: AudioReader<'a>,
        most_delay: Option<f64>,
    ) -> Result<Listener<'a>, Error> {
        let description = &self.model().description;
        let (len, margin) = window_and_margin(description);
        let latency = self.front_end.latency(audio.summary().sample_rate);
        // A box may wait as long as a frame does.
        let hastened = |reach: usize| {
            let mut description = description.clone();
            let boxes = description
                .decoding
                .iter_mut()
                .filter_map(|class| class.boxes.as_mut());
            boxes
                .filter(|_| reach < len)
                .for_each(|boxes| boxes.longest_frames = boxes.longest_frames.min(reach));
            description
        };
        let delay = |reach| {
            latency
                + description
                    .grid()
                    .seconds(reach + 1 + Decoder::lag(&hastened(reach)))
        };
        let fits = |&reach: &usize| most_delay.is_none_or(|most| delay(reach) <= most);
        let reach = (margin + 1..=len).rfind(fits).ok_or_else(|| {
            Error::Setting(format!(
                "this model needs a delay of at least {} s",
                (delay(margin + 1) * 100.0).ceil() / 100.0
            ))
        })?;
        let mut windows = Windows::new(self.front_end.stream(audio), &self.front_end, self.model());
        windows.reach = reach;
        Ok(Listener {
            detector: self,
            windows,
            description: hastened(reach),
            delay: delay(reach),
        })
    }
}

impl Listener<'_> {
    /// An event is reported before the audio has run this many seconds past its end.
    pub fn delay(&self) -> f64 {
        self.delay
    }

    /// Reads to the end of the stream, and hands over each event once it has ended.
    pub fn run(
        mut self,
        thresholds: &Thresholds,
        mut on_event: impl FnMut(Event) -> io::Result<()>,
    ) -> Result<Summary, Error> {
        let mut decoder = Decoder::new(&self.description);
        let mut report = |Found { events, candidates }| {
            thresholds
                .select(events, candidates)
                .into_iter()
                .try_for_each(&mut on_event)
        };
        let ignore = |_: Frame| Ok::<(), Error>(());
        loop {
            let batch = self.windows.next_batch(1)?;
            if batch.kept.is_empty() {
                let audio = self.windows.stream.summary().clone();
                report(decoder.finish(audio.seconds(), ignore)?)?;
                return Ok(audio);
            }
            decoder.push(&self.detector.scores(batch)?, ignore)?;
            report(decoder.take())?;
        }
    }
}
