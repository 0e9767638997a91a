//! Detection in one recording.

use std::path::Path;

use rayon::prelude::*;
use sedge_compute::{Processor, download, upload};
use sedge_feature::{AudioReader, Channel, FrontEnd, MelStream, Summary};
use sedge_labels::Event;
use sedge_model::{Mode, Model};

use crate::{
    Decoder, Error, Found, Frame,
    windows::{WindowBatch, Windows},
};

const GPU_WINDOWS: usize = 32;
const CPU_WINDOWS_PER_THREAD: usize = 8;

/// A model that is ready to run. Threads can share one.
pub struct Detector {
    model: Model,
    pub(crate) front_end: FrontEnd,
    windows_per_batch: usize,
    /// On a CPU, one window at a time stays in cache.
    windows_per_pass: usize,
    pub(crate) channel: Channel,
}

/// What was found in one recording.
#[derive(Clone, Debug)]
pub struct Detection {
    /// In order of onset.
    pub events: Vec<Event>,
    /// What stayed under the model's thresholds, for [`Thresholds`](crate::Thresholds) to choose from.
    pub candidates: Vec<Event>,
    /// The duration, the start time, and what had to be salvaged.
    pub audio: Summary,
}

impl Detector {
    /// Loads a model file, or the one in a run folder, to run on the CPU.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let processor = Processor::cpu();
        Self::new(Model::load(path.as_ref(), processor.device())?, &processor)
    }

    /// Moves `model` to `processor`.
    pub fn new(mut model: Model, processor: &Processor) -> Result<Self, Error> {
        let windows_per_batch = match processor.adapter() {
            Some(adapter) => {
                let one = model
                    .network
                    .largest_tensor(1, model.description.network.window_frames);
                GPU_WINDOWS.min((adapter.buffer_limit / one) as usize)
            }
            None => CPU_WINDOWS_PER_THREAD * rayon::current_num_threads(),
        };
        if windows_per_batch == 0 {
            return Err(Error::TooLarge);
        }
        model.network = model.network.on(processor.device());
        let front_end = FrontEnd::new(&model.description.features)?;
        Ok(Self {
            model,
            front_end,
            windows_per_batch,
            windows_per_pass: processor.adapter().map_or(1, |_| windows_per_batch),
            channel: Channel::Mean,
        })
    }

    /// Reads this channel of each file, in place of the mean of all.
    pub fn with_channel(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Finds the events in an audio file.
    pub fn detect_file(&self, path: impl AsRef<Path>) -> Result<Detection, Error> {
        self.score_file(path, |_| Ok(()))
    }

    /// Finds the events in mono samples at any rate.
    pub fn detect_samples(&self, samples: &[f32], sample_rate: u32) -> Result<Detection, Error> {
        self.run(self.front_end.open_samples(samples, sample_rate)?, |_| {
            Ok(())
        })
    }

    /// As [`detect_file`](Self::detect_file), and hands each frame's scores to `on_frame`.
    pub fn score_file(
        &self,
        path: impl AsRef<Path>,
        on_frame: impl FnMut(Frame) -> Result<(), Error> + Send,
    ) -> Result<Detection, Error> {
        let reader = AudioReader::open_channel(path.as_ref(), self.channel)?;
        self.run(self.front_end.stream(reader), on_frame)
    }

    fn run(
        &self,
        stream: MelStream,
        mut on_frame: impl FnMut(Frame) -> Result<(), Error> + Send,
    ) -> Result<Detection, Error> {
        let mut windows = Windows::new(stream, &self.front_end, &self.model);
        let mut decoder = Decoder::new(&self.model.description);
        let mut batch = windows.next_batch(self.windows_per_batch)?;
        let mut scores = Vec::new();
        // The network runs while the batch before it is decoded and the one after it is read.
        while !batch.kept.is_empty() {
            let (next, new_scores) = rayon::join(
                || {
                    decoder.push(&scores, &mut on_frame)?;
                    Ok::<_, Error>(windows.next_batch(self.windows_per_batch)?)
                },
                || self.scores(batch),
            );
            (scores, batch) = (new_scores?, next?);
        }
        decoder.push(&scores, &mut on_frame)?;
        let audio = windows.stream.summary().clone();
        let Found { events, candidates } = decoder.finish(audio.seconds(), on_frame)?;
        Ok(Detection {
            events,
            candidates,
            audio,
        })
    }

    /// The kept frames of each window, joined.
    pub(crate) fn scores(
        &self,
        WindowBatch { input, kept }: WindowBatch,
    ) -> Result<Vec<f32>, Error> {
        let network = &self.model.network;
        let window_len = input.len() / kept.len();
        let passes = input
            .par_chunks(self.windows_per_pass * window_len)
            .zip(kept.par_chunks(self.windows_per_pass));
        let passes = passes.with_max_len(1).map(|(input, kept)| {
            let output = network
                .forward(
                    upload(input.to_vec(), &network.device()),
                    kept.len(),
                    Mode::Inference,
                )
                .frames;
            let [_, frames, classes] = output.dims();
            let scores = download(output);
            let windows = scores.chunks_exact(frames * classes).zip(kept);
            let kept = windows
                .flat_map(|(window, kept)| &window[kept.start * classes..kept.end * classes]);
            kept.copied().collect::<Vec<_>>()
        });
        let joined = passes.collect::<Vec<_>>().concat();
        if joined.iter().any(|score| score.is_nan()) {
            return Err(Error::NotANumber);
        }
        Ok(joined)
    }
}
