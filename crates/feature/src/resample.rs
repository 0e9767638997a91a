//! Streaming sample rate conversion that keeps every sound at its time.

use std::sync::Mutex;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, Fft, FixedAsync, FixedSync, SincInterpolationParameters, SincInterpolationType,
    WindowFunction,
};

type Plan = Box<dyn rubato::Resampler<f32>>;

/// The least filter length at the lower rate. It keeps the response flat to 94% of that rate's
/// Nyquist frequency.
const FFT_FILTER: usize = 512;
const SINC_FILTER: usize = 256;
/// Rates with a longer common period would need huge transforms, and are interpolated instead.
const MAX_PERIOD: usize = 4096;
const MAX_IDLE_PLANS: usize = 64;

/// Makes resamplers to one rate, and keeps their plans for the next recording.
pub(crate) struct Resamplers {
    to: u32,
    idle: Mutex<Vec<(u32, Plan)>>,
}

impl Resamplers {
    pub(crate) fn new(to: u32) -> Self {
        Self {
            to,
            idle: Mutex::default(),
        }
    }

    /// `None` if `from` is the wanted rate already.
    pub(crate) fn take(&self, from: u32) -> Option<Resampler<'_>> {
        if from == self.to {
            return None;
        }
        let kept = self.idle.lock().ok().and_then(|mut idle| {
            let index = idle.iter().position(|(rate, _)| *rate == from)?;
            Some(idle.remove(index).1)
        });
        let plan = kept.unwrap_or_else(|| plan(from as usize, self.to as usize));
        Some(Resampler {
            owner: self,
            from,
            delay: plan.output_delay(),
            plan: Some(plan),
            input: Vec::new(),
            consumed: 0,
            produced: 0,
        })
    }
}

fn plan(from: usize, to: usize) -> Plan {
    let (mut divisor, mut rest) = (from, to);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    let window = WindowFunction::BlackmanHarris2;
    if from.max(to) / divisor <= MAX_PERIOD {
        // An even number of periods makes the delay a whole number of samples.
        let periods = FFT_FILTER
            .div_ceil(from.min(to) / divisor)
            .next_power_of_two()
            .max(2);
        let block = periods * (from / divisor);
        let plan = Fft::new_custom(from, to, block, 1, 1, window, FixedSync::Both);
        return Box::new(plan.expect("the rates and the block are positive"));
    }
    let stretch = from.div_ceil(to);
    let filter = SincInterpolationParameters {
        sinc_len: SINC_FILTER * stretch,
        f_cutoff: Some(rubato::calculate_cutoff(SINC_FILTER, window)),
        oversampling_factor: 64usize.div_ceil(stretch).max(4),
        interpolation: SincInterpolationType::Cubic,
        window,
    };
    let ratio = to as f64 / from as f64;
    let plan = Async::new_sinc(ratio, 1.0, &filter, 1024 * stretch, 1, FixedAsync::Input);
    Box::new(plan.expect("the ratio and the block are positive"))
}

/// Converts one recording. `n` samples become `ceil(n * to / from)`.
pub(crate) struct Resampler<'a> {
    owner: &'a Resamplers,
    from: u32,
    /// Present until the drop returns it to `owner`.
    plan: Option<Plan>,
    /// Samples that wait for conversion. The caller appends to them.
    pub(crate) input: Vec<f32>,
    /// Output samples of the filter's delay that are still to be dropped.
    delay: usize,
    consumed: u64,
    produced: u64,
}

impl Resampler<'_> {
    /// The most seconds by which the output trails the input: a block, and the filter's delay.
    pub(crate) fn latency(&self) -> f64 {
        let plan = self.plan.as_ref().expect("only the drop takes the plan");
        // The interpolating plan rounds its position at both rates.
        (plan.input_frames_max() + 2) as f64 / f64::from(self.from)
            + (plan.output_delay() + 2) as f64 / f64::from(self.owner.to)
    }

    /// Converts the whole blocks of `input`.
    pub(crate) fn convert(&mut self, output: &mut Vec<f32>) {
        let plan = self.plan.as_mut().expect("only the drop takes the plan");
        let start = output.len();
        let mut rest = &self.input[..];
        while let Some(block) = rest.get(..plan.input_frames_next()) {
            let (end, room) = (output.len(), plan.output_frames_next());
            output.resize(end + room, 0.0);
            let source = InterleavedSlice::new(block, 1, block.len()).expect("it has that length");
            let mut sink =
                InterleavedSlice::new_mut(&mut output[end..], 1, room).expect("it has that length");
            let (read, written) = plan
                .process_into_buffer(&source, &mut sink, None)
                .expect("the buffers have the sizes that the plan asked for");
            output.truncate(end + written);
            rest = &rest[read..];
        }
        let consumed = self.input.len() - rest.len();
        self.input.drain(..consumed);
        self.consumed += consumed as u64;

        let delay = self.delay.min(output.len() - start);
        output.drain(start..start + delay);
        self.delay -= delay;
        self.produced += (output.len() - start) as u64;
    }

    /// Converts all that is left, at the end of the recording.
    pub(crate) fn flush(&mut self, output: &mut Vec<f32>) {
        let length = self.consumed + self.input.len() as u64;
        let wanted = (length * u64::from(self.owner.to)).div_ceil(u64::from(self.from));
        while self.produced < wanted {
            self.input.resize(self.input.len() + FFT_FILTER, 0.0);
            self.convert(output);
        }
        output.truncate(output.len() - (self.produced - wanted) as usize);
    }
}

impl Drop for Resampler<'_> {
    fn drop(&mut self) {
        if let (Some(mut plan), Ok(mut idle)) = (self.plan.take(), self.owner.idle.lock()) {
            plan.reset();
            if idle.len() == MAX_IDLE_PLANS {
                idle.remove(0);
            }
            idle.push((self.from, plan));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    fn tone(frequency: f64, rate: u32, length: usize) -> Vec<f32> {
        (0..length)
            .map(|i| (TAU * frequency * i as f64 / f64::from(rate)).sin() as f32)
            .collect()
    }

    fn resample(resamplers: &Resamplers, from: u32, samples: &[f32], piece: usize) -> Vec<f32> {
        let mut resampler = resamplers.take(from).unwrap();
        let mut output = Vec::new();
        for piece in samples.chunks(piece) {
            resampler.input.extend_from_slice(piece);
            resampler.convert(&mut output);
        }
        resampler.flush(&mut output);
        output
    }

    #[test]
    fn any_pieces_give_the_same_samples_and_the_exact_length() {
        let resamplers = Resamplers::new(44_100);
        for from in [8000, 16_000, 22_050, 44_099, 48_000, 384_000] {
            for length in [1, 2, 639, 640, 5001] {
                let samples = tone(440.0, from, length);
                let whole = resample(&resamplers, from, &samples, length);
                assert_eq!(whole.len(), (length * 44_100).div_ceil(from as usize));
                for piece in [1, 77, 1024] {
                    assert_eq!(resample(&resamplers, from, &samples, piece), whole);
                }
            }
        }
    }

    #[test]
    fn a_tone_keeps_its_level_and_phase() {
        for (from, to) in [
            (16_000, 44_100),
            (48_000, 44_100),
            (44_100, 16_000),
            (384_000, 16_000),
        ] {
            let output = resample(
                &Resamplers::new(to),
                from,
                &tone(7e3, from, from as usize),
                999,
            );
            let expected = tone(7e3, to, to as usize);
            let middle = to as usize / 4..to as usize / 2;
            let error = middle
                .map(|i| (output[i] - expected[i]).abs())
                .fold(0.0, f32::max);
            assert!(error < 1e-4, "{from} to {to}: {error}");
        }
    }

    #[test]
    fn a_tone_above_the_new_nyquist_frequency_is_removed() {
        for from in [44_099, 48_000, 383_999] {
            let output = resample(
                &Resamplers::new(16_000),
                from,
                &tone(8200.0, from, from as usize),
                999,
            );
            let peak = output[4000..12_000]
                .iter()
                .fold(0.0, |peak, x| x.abs().max(peak));
            assert!(peak < 1e-4, "{from}: {peak}");
        }
    }
}
