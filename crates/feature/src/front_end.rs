//! The whole path from a recording to mel frames.

use std::path::Path;

use fearless_simd::Level;

use crate::framing::Framer;
use crate::lane_fft::MAX_LANES;
use crate::resample::{Resampler, Resamplers};
use crate::spectrogram::{Scratch, Spectrogram};
use crate::{AudioError, AudioReader, ConfigError, FeatureConfig, SAMPLE_RATES, Summary};

/// The plans and tables of one [`FeatureConfig`]. Build it once and share it between threads.
pub struct FrontEnd {
    config: FeatureConfig,
    level: Level,
    resamplers: Resamplers,
    spectrogram: Spectrogram,
}

impl FrontEnd {
    pub fn new(config: &FeatureConfig) -> Result<Self, ConfigError> {
        config.validate()?;
        Ok(Self {
            config: config.clone(),
            level: sedge_simd::level(),
            resamplers: Resamplers::new(config.sample_rate),
            spectrogram: Spectrogram::new(config),
        })
    }

    pub fn config(&self) -> &FeatureConfig {
        &self.config
    }

    /// The frames of an audio file.
    pub fn open(&self, path: &Path) -> Result<MelStream<'_>, AudioError> {
        Ok(self.stream(AudioReader::open(path)?))
    }

    /// The frames of mono samples in memory, at any rate.
    pub fn open_samples<'a>(
        &'a self,
        samples: &'a [f32],
        sample_rate: u32,
    ) -> Result<MelStream<'a>, AudioError> {
        Ok(self.stream(AudioReader::from_samples(samples, sample_rate)?))
    }

    /// Applies the configured compression to one window of linear frames.
    ///
    /// The floor and the background depend on the whole window, so pass exactly the frames that the
    /// network sees together, without padding.
    pub fn compress(&self, window: &mut [f32]) {
        crate::compress::compress(
            self.level,
            self.config.compression,
            self.config.bands,
            window,
        );
    }

    /// The most seconds by which a pipe at `sample_rate` must have run past a frame's centre
    /// before [`MelStream::read`] gives that frame.
    pub fn latency(&self, sample_rate: u32) -> f64 {
        let sample_rate = sample_rate.clamp(*SAMPLE_RATES.start(), *SAMPLE_RATES.end());
        let resampler = self.resamplers.take(sample_rate);
        // Half a frame, the sample that the first frame mirrors, and one for rounding.
        (self.config.fft_size / 2 + 2) as f64 / f64::from(self.config.sample_rate)
            + resampler.map_or(0.0, |resampler| resampler.latency())
    }

    /// The frames of whatever `reader` reads, such as one channel or a pipe.
    pub fn stream<'a>(&'a self, reader: AudioReader<'a>) -> MelStream<'a> {
        MelStream {
            front_end: self,
            resampler: self.resamplers.take(reader.summary().sample_rate),
            reader,
            framer: Framer::new(self.config.fft_size, self.config.hop, self.config.padding),
            scratch: Scratch::default(),
            ended: false,
        }
    }
}

/// A recording's linear mel frames, in memory that does not grow with its length.
///
/// A frame is `bands` values, lowest band first. A recording of `n` samples at the configured
/// rate has `1 + n / hop` frames (`1 + (n - 1) / hop` if `fft_size` is odd).
pub struct MelStream<'a> {
    front_end: &'a FrontEnd,
    reader: AudioReader<'a>,
    resampler: Option<Resampler<'a>>,
    framer: Framer,
    scratch: Scratch,
    ended: bool,
}

impl MelStream<'_> {
    /// Appends the next tile of frames. At the end it appends none and returns `false`.
    pub fn read(&mut self, frames: &mut Vec<f32>) -> Result<bool, AudioError> {
        // Whole vectors of frames are faster, but live audio must not wait for them.
        let group = if self.reader.is_pipe() { 1 } else { MAX_LANES };
        while !self.ended {
            self.ended = !self.read_samples()?;
            let (samples, count) = self.framer.take(group, self.ended);
            if count > 0 {
                let FrontEnd {
                    spectrogram, level, ..
                } = self.front_end;
                spectrogram.append(*level, samples, count, &mut self.scratch, frames);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Appends all remaining frames.
    pub fn read_to_end(mut self, frames: &mut Vec<f32>) -> Result<Summary, AudioError> {
        while self.read(frames)? {}
        Ok(self.summary().clone())
    }

    /// The duration and the warnings, complete once [`read`](Self::read) has returned `false`.
    pub fn summary(&self) -> &Summary {
        self.reader.summary()
    }

    fn read_samples(&mut self) -> Result<bool, AudioError> {
        let samples = &mut self.framer.samples;
        let Some(resampler) = &mut self.resampler else {
            return self.reader.read(samples);
        };
        let has_more = self.reader.read(&mut resampler.input)?;
        if has_more {
            resampler.convert(samples);
        } else {
            resampler.flush(samples);
        }
        Ok(has_more)
    }
}
