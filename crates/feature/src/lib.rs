//! Streaming audio decoding, resampling and log-mel features.
//!
//! Build one [`FrontEnd`] from a [`FeatureConfig`] and share it between threads. Each recording
//! becomes a [`MelStream`] of linear mel frames, and [`FrontEnd::compress`] turns one window of
//! those frames into the network's input.
//!
//! ```no_run
//! # fn run(config: &sedge_feature::FeatureConfig) -> Result<(), Box<dyn std::error::Error>> {
//! let front_end = sedge_feature::FrontEnd::new(config)?;
//! let mut frames = Vec::new();
//! let summary = front_end.open("dawn.flac".as_ref())?.read_to_end(&mut frames)?;
//! front_end.compress(&mut frames);
//! println!("{} frames in {} s", frames.len() / config.bands, summary.seconds());
//! # Ok(())
//! # }
//! ```

mod compress;
mod config;
mod decode;
mod encode;
mod error;
mod files;
mod framing;
mod front_end;
mod lane_fft;
mod mel;
mod resample;
mod resampled;
mod spectrogram;
mod start;

pub use compress::background;
pub use config::{Compression, ConfigError, FeatureConfig, MelScale, Padding, Window};
pub use decode::{AudioReader, Channel, Encoding, RawPcm, Summary};
pub use encode::wav_bytes;
pub use error::{AudioError, Cause, ParseError};
pub use files::{AudioFile, list_audio};
pub use front_end::{FrontEnd, MelStream};
pub use resampled::{read_resampled, resampled};
pub use start::StartTime;

/// The sample rates of recordings and of recipes, in Hz.
pub const SAMPLE_RATES: std::ops::RangeInclusive<u32> = 1_000..=1_000_000;
/// The most channels that a recording may have.
pub const MAX_CHANNELS: usize = 1024;
