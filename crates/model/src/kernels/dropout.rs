//! Dropout from a counter-based generator, so that a backward pass redraws the mask and stores
//! none, and every device draws the same one.
//!
//! Each position hashes to a random word, and each channel to a random odd multiplier. A value is
//! kept if their wrapping product reaches a threshold: one multiplication for a whole vector.

use cubecl::prelude::*;
use sedge_compute::{Buffer, Flat, Gpu, Kernel, with_gradient};

const MIXERS: [u32; 2] = [0x85eb_ca6b, 0xc2b2_ae35];

/// One draw of a mask.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    threshold: u32,
    position_key: u32,
    channel_key: u32,
}

impl Dropout {
    /// Keeps everything.
    pub const NONE: Self = Self::new(0.0, 0);

    /// Drops the share `rate` of the values. `key` must be random in all of its bits.
    pub const fn new(rate: f64, key: u64) -> Self {
        Self {
            threshold: (rate * (1u64 << 32) as f64) as u32,
            position_key: key as u32,
            channel_key: (key >> 32) as u32,
        }
    }

    /// The factor on kept values that preserves the mean.
    pub fn scale(&self) -> f32 {
        (1.0 / (1.0 - f64::from(self.threshold) / (1u64 << 32) as f64)) as f32
    }

    #[inline(always)]
    pub(super) fn draw(&self, position: usize) -> u32 {
        mix((position as u32).wrapping_add(self.position_key))
    }

    #[inline(always)]
    fn multiplier(&self, channel: usize) -> u32 {
        mix((channel as u32).wrapping_add(self.channel_key)) | 1
    }

    /// What the value at a position and channel is multiplied by.
    pub fn factor(&self, position: usize, channel: usize) -> f32 {
        let kept = self.draw(position).wrapping_mul(self.multiplier(channel)) >= self.threshold;
        f32::from(kept) * self.scale()
    }

    pub(super) fn on_gpu(&self) -> GpuDropoutLaunch {
        GpuDropoutLaunch::new(self.threshold, self.position_key, self.channel_key)
    }

    /// Applies the mask to rows of `channels` values.
    pub fn apply(self, input: &Flat, channels: usize) -> Flat {
        let kernel = Masked {
            dropout: self,
            len: input.dims()[0],
            channels,
        };
        let [output] = kernel.run([input]);
        with_gradient([input], output, move |_, upstream| kernel.run([&upstream]))
    }
}

/// MurmurHash3's finaliser.
#[inline(always)]
fn mix(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(MIXERS[0]);
    let word = (word ^ (word >> 13)).wrapping_mul(MIXERS[1]);
    word ^ (word >> 16)
}

pub(super) use vector::VectorMask;

mod vector {
    use fearless_simd::prelude::*;

    use super::Dropout;
    use crate::kernels::simd::{Floats, splat};

    /// The mask of one vector of channels.
    #[derive(Clone, Copy)]
    pub struct VectorMask<S: Simd> {
        simd: S,
        multipliers: S::u32s,
        threshold: u32,
    }

    impl<S: Simd> VectorMask<S> {
        #[inline(always)]
        pub fn new(simd: S, dropout: &Dropout, first_channel: usize) -> Self {
            let mut multipliers = S::u32s::splat(simd, 0);
            for (lane, multiplier) in multipliers.as_mut_slice().iter_mut().enumerate() {
                *multiplier = dropout.multiplier(first_channel + lane);
            }
            Self {
                simd,
                multipliers,
                threshold: dropout.threshold,
            }
        }

        /// Zeroes the dropped values at the position that gave `draw`. It does not scale.
        #[inline(always)]
        pub fn keep(&self, draw: u32, values: Floats<S>) -> Floats<S> {
            let kept = (self.multipliers * draw).simd_ge(self.threshold);
            kept.select(values, splat(self.simd, 0.0))
        }
    }
}

#[derive(CubeLaunch, CubeType)]
pub(super) struct GpuDropout {
    threshold: u32,
    position_key: u32,
    channel_key: u32,
}

#[cube]
fn mix_on_gpu(word: u32) -> u32 {
    let once = (word ^ (word >> 16)) * comptime![MIXERS[0]];
    let twice = (once ^ (once >> 13)) * comptime![MIXERS[1]];
    twice ^ (twice >> 16)
}

/// 1 if the value at a position and channel is kept, else 0.
#[cube]
pub(super) fn kept(dropout: &GpuDropout, position: usize, channel: usize) -> f32 {
    let draw = mix_on_gpu(position as u32 + dropout.position_key);
    let multiplier = mix_on_gpu(channel as u32 + dropout.channel_key) | 1;
    f32::cast_from(draw * multiplier >= dropout.threshold)
}

#[derive(Clone, Copy)]
struct Masked {
    dropout: Dropout,
    len: usize,
    channels: usize,
}

impl Kernel<1, 1> for Masked {
    fn output_lengths(&self) -> [usize; 1] {
        [self.len]
    }

    fn cpu(&self, [input]: [&[f32]; 1], [output]: [&mut [f32]; 1]) {
        use super::simd::{load, store, vector_starts, vectorised};

        #[inline(always)]
        fn run<S: fearless_simd::Simd>(simd: S, of: &Masked, input: &[f32], output: &mut [f32]) {
            let scale = of.dropout.scale();
            for channel in vector_starts::<S>(of.channels) {
                let mask = VectorMask::new(simd, &of.dropout, channel);
                for row in 0..of.len / of.channels {
                    let at = row * of.channels + channel;
                    let scaled = load(simd, input, at) * scale;
                    store::<S>(mask.keep(of.dropout.draw(row), scaled), output, at);
                }
            }
        }
        vectorised!(simd => run(simd, self, input, output));
    }

    fn gpu(&self, gpu: &Gpu, [input]: [&Buffer; 1], [output]: [&Buffer; 1]) {
        mask_values::launch(
            &gpu.client,
            gpu.threads(self.len),
            gpu.group(),
            input.arg(),
            output.arg(),
            self.dropout.on_gpu(),
            self.dropout.scale(),
            self.channels,
        );
    }
}

#[cube(launch)]
fn mask_values(
    input: &[f32],
    output: &mut [f32],
    dropout: &GpuDropout,
    scale: f32,
    #[comptime] channels: usize,
) {
    let at = ABSOLUTE_POS;
    if at < output.len() {
        output[at] = input[at] * scale * kept(dropout, at / channels, at % channels);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_have_the_rate_and_no_correlation() {
        const POSITIONS: usize = 20_000;
        for (rate, key) in [(0.5, 0x9e37_79b9_7f4a_7c15), (0.2, 0x1234_5678_9abc_def1)] {
            let dropout = Dropout::new(rate, key);
            let dropped = |position, channel| dropout.factor(position, channel) == 0.0;
            let share = |event: &dyn Fn(usize) -> bool| {
                (0..POSITIONS).filter(|&at| event(at)).count() as f64 / POSITIONS as f64
            };
            for channel in 0..16 {
                assert!((share(&|at| dropped(at, channel)) - rate).abs() < 0.015);
                let with_next = share(&|at| dropped(at, channel) && dropped(at + 1, channel));
                assert!((with_next - rate * rate).abs() < 0.015);
                for other in 0..channel {
                    let both = share(&|at| dropped(at, channel) && dropped(at, other));
                    assert!((both - rate * rate).abs() < 0.015);
                }
            }
        }
    }
}
