//! The network's operations. Each folder holds one: its definition, its CPU version and its GPU
//! version. [`crate::oracle`] has the same computations in stock burn layers.
//!
//! Activations are channels-last, and channel counts are multiples of [`LANES`].

pub mod convolution;
pub mod ctc_decoder;
pub mod dropout;
pub mod first_block;
pub mod gate;
mod gpu_products;
mod gpu_sums;
mod gpu_windows;
pub mod gru;
pub mod linear;
mod matmul;
mod norm;
pub mod probabilities;
pub mod rectifier;
pub mod running;
mod simd;
mod tasks;

use dropout::Dropout;

/// Layers are widened with zero weights to a multiple of this, so that no kernel has a ragged edge.
pub const LANES: usize = 16;

/// The weights of a 3x3 convolution for one pair of channels, time-major.
pub const TAPS: usize = 9;

/// The shape of an activation, outermost axis first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Maps {
    pub clips: usize,
    pub frames: usize,
    pub bands: usize,
    pub channels: usize,
}

impl Maps {
    pub fn positions(&self) -> usize {
        self.clips * self.frames * self.bands
    }

    pub fn len(&self) -> usize {
        self.positions() * self.channels
    }

    /// The number of values in one frame of one clip.
    pub fn frame_len(&self) -> usize {
        self.bands * self.channels
    }
}

/// What ends a block: dropout, and one value for each whole window of frames and bands.
#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    /// The shape before pooling.
    pub maps: Maps,
    pub window_frames: usize,
    pub window_bands: usize,
    pub dropout: Dropout,
}

impl Pooling {
    pub fn output(&self) -> Maps {
        Maps {
            frames: self.maps.frames / self.window_frames,
            bands: self.maps.bands / self.window_bands,
            ..self.maps
        }
    }

    fn window_len(&self) -> usize {
        self.window_frames * self.window_bands
    }

    /// The number of windows, with those that the edges cut short.
    fn ragged_windows(&self) -> usize {
        let Maps {
            clips,
            frames,
            bands,
            ..
        } = self.maps;
        clips * frames.div_ceil(self.window_frames) * bands.div_ceil(self.window_bands)
    }

    /// The factor from a window's sum of kept values to their mean.
    fn scale(&self) -> f32 {
        self.dropout.scale() / self.window_len() as f32
    }

    /// The part of the shape that GPU kernels are compiled for. Clips and frames vary by batch.
    fn fixed(&self) -> FixedPooling {
        FixedPooling {
            bands: self.maps.bands,
            channels: self.maps.channels,
            window_frames: self.window_frames,
            window_bands: self.window_bands,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FixedPooling {
    bands: usize,
    channels: usize,
    window_frames: usize,
    window_bands: usize,
}
