//! A recording's samples at a chosen rate.

use std::ops::ControlFlow;
use std::path::Path;

use crate::resample::Resamplers;
use crate::{AudioError, AudioReader, Cause, SAMPLE_RATES, Summary};

/// Passes a file's mono samples at `sample_rate` to `take`, a block at a time, until the file ends
/// or `take` breaks off. The summary covers what was read.
pub fn read_resampled<E: From<AudioError>>(
    path: &Path,
    sample_rate: u32,
    mut take: impl FnMut(&[f32]) -> Result<ControlFlow<()>, E>,
) -> Result<Summary, E> {
    if !SAMPLE_RATES.contains(&sample_rate) {
        return Err(AudioError::new(Some(path), Cause::SampleRate(sample_rate)).into());
    }
    let mut reader = AudioReader::open(path)?;
    let resamplers = Resamplers::new(sample_rate);
    let mut resampler = resamplers.take(reader.summary().sample_rate);
    let mut block = Vec::new();
    loop {
        block.clear();
        let has_more = reader.read(resampler.as_mut().map_or(&mut block, |it| &mut it.input))?;
        match &mut resampler {
            Some(resampler) if has_more => resampler.convert(&mut block),
            Some(resampler) => resampler.flush(&mut block),
            None => {}
        }
        if take(&block)?.is_break() || !has_more {
            return Ok(reader.summary().clone());
        }
    }
}

/// Samples in memory at another rate. Only the ratio of the rates counts, and neither may be 0.
pub fn resampled(samples: Vec<f32>, from: u32, to: u32) -> Vec<f32> {
    let resamplers = Resamplers::new(to);
    let Some(mut resampler) = resamplers.take(from) else {
        return samples;
    };
    let mut output = Vec::new();
    resampler.input = samples;
    resampler.convert(&mut output);
    resampler.flush(&mut output);
    output
}
