//! Silence in place of the samples that would make every later figure NaN.

use crate::Cause;

/// Far above any scaling of real audio, and low enough that a spectrum's squares stay finite.
const MAX_SAMPLE: f32 = 1e12;

/// The bad samples of one recording so far.
#[derive(Default)]
pub(super) struct Screen {
    count: u64,
    first: u64,
    last: u64,
}

impl Screen {
    /// Silences the bad ones of `samples`, which start at `position` in the recording.
    pub(super) fn apply(&mut self, samples: &mut [f32], position: u64) {
        let is_good = |sample: &f32| sample.abs() <= MAX_SAMPLE;
        // A fold has no early exit, so it is vectorised.
        if samples
            .iter()
            .fold(true, |all, sample| all & is_good(sample))
        {
            return;
        }
        for (at, sample) in (position..).zip(samples).filter(|(_, it)| !is_good(it)) {
            *sample = 0.0;
            if self.count == 0 {
                self.first = at;
            }
            self.last = at;
            self.count += 1;
        }
    }

    /// The warning for a recording that has ended after `length` samples, if it needs one.
    pub(super) fn finish(&self, length: u64, sample_rate: u32) -> Result<Option<String>, Cause> {
        let seconds = |position| position as f64 / f64::from(sample_rate);
        match self.count {
            _ if length == 0 => Err(Cause::NoSamples),
            0 => Ok(None),
            count if count == length => Err(Cause::NoFiniteSamples),
            count => Ok(Some(format!(
                "samples that are not finite or far too large are read as silence: \
                 {count} from {:.3} s to {:.3} s",
                seconds(self.first),
                seconds(self.last + 1)
            ))),
        }
    }
}
