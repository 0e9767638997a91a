//! The settings of the front end.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::SAMPLE_RATES;

/// How audio becomes features: the `[features]` table of a recipe.
///
/// These are the values of `dcase2019`:
///
/// ```
/// # let config: sedge_feature::FeatureConfig = toml::from_str(r#"
/// sample_rate = 44100
/// fft_size = 2048
/// hop = 511
/// window = "hamming"
/// padding = "reflect"
/// bands = 64
/// min_frequency = 0.0
/// max_frequency = 22050.0
/// mel_scale = "slaney"
/// normalise_area = false
/// compression = { kind = "decibels", min_magnitude = 1e-5, range = 80.0 }
/// # "#).unwrap();
/// # config.validate().unwrap();
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FeatureConfig {
    /// Recordings are resampled to this rate, in Hz.
    pub sample_rate: u32,
    /// Samples in a frame. A power of two is fastest.
    pub fft_size: usize,
    /// Samples between frames. Frame `i` is centred on sample `i * hop`.
    pub hop: usize,
    pub window: Window,
    pub padding: Padding,
    /// Mel bands, which is the number of values in a frame.
    pub bands: usize,
    /// The lower edge of the first band, in Hz.
    pub min_frequency: f64,
    /// The upper edge of the last band, in Hz.
    pub max_frequency: f64,
    pub mel_scale: MelScale,
    /// Gives every band's triangle an area of 1 instead of a peak of 1.
    pub normalise_area: bool,
    pub compression: Compression,
}

/// The taper of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Window {
    /// Symmetric, as `numpy.hamming`.
    Hamming,
    /// Periodic, as librosa's default.
    Hann,
}

/// What the first and last frames see beyond the ends of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Padding {
    /// A mirror image that does not repeat the edge sample.
    Reflect,
    Zeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MelScale {
    /// Linear below 1 kHz and logarithmic above.
    Slaney,
    /// `2595 log10(1 + f / 700)`.
    Htk,
}

/// What [`FrontEnd::compress`](crate::FrontEnd::compress) does to mel magnitudes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Compression {
    /// `20 log10(max(x, min_magnitude))`.
    Decibels {
        min_magnitude: f64,
        /// If given, larger magnitudes are lowered to it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        max_magnitude: Option<f64>,
        /// If given, no value stays more than this many dB below the window's maximum.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        range: Option<f64>,
        /// If given, this share of each band's [`background`](crate::background) is then subtracted.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        background: Option<f64>,
    },
    /// Per-channel energy normalisation, `√(x / m + bias) - √bias`. `m` is the band's running mean,
    /// which starts at its [`background`](crate::background).
    Pcen {
        /// Smaller magnitudes are raised to it first.
        min_magnitude: f64,
        /// The weight of the newest frame in the running mean.
        smoothing: f64,
        bias: f64,
    },
    /// Magnitudes stay linear. Without the braces serde would accept unknown keys here.
    None {},
}

impl Compression {
    /// Whether it measures each band against its background.
    pub fn removes_background(self) -> bool {
        matches!(
            self,
            Self::Pcen { .. }
                | Self::Decibels {
                    background: Some(_),
                    ..
                }
        )
    }

    fn validate(self) -> Result<(), ConfigError> {
        let floor = |magnitude| within("compression.min_magnitude", magnitude, 1e-15..=1.0);
        match self {
            Self::Decibels {
                min_magnitude,
                max_magnitude,
                range,
                background,
            } => {
                floor(min_magnitude)?;
                if let Some(most) = max_magnitude {
                    within("compression.max_magnitude", most, min_magnitude..=1e30)?;
                }
                if let Some(share) = background {
                    within("compression.background", share, 0.0..=1.0)?;
                }
                if let Some(range) = range {
                    within("compression.range", range, 1.0..=300.0)?;
                }
            }
            Self::Pcen {
                min_magnitude,
                smoothing,
                bias,
            } => {
                floor(min_magnitude)?;
                within("compression.smoothing", smoothing, 1e-6..=1.0)?;
                within("compression.bias", bias, 0.0..=1e3)?;
            }
            Self::None {} => {}
        }
        Ok(())
    }
}

/// A setting outside its limits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("features.{key} is {value}, but must be {limits}")]
pub struct ConfigError {
    pub key: &'static str,
    pub value: String,
    pub limits: String,
}

impl FeatureConfig {
    /// Checks every setting against its limits.
    pub fn validate(&self) -> Result<(), ConfigError> {
        within("sample_rate", self.sample_rate, SAMPLE_RATES)?;
        within("fft_size", self.fft_size, 16..=65_536)?;
        within("hop", self.hop, 1..=self.fft_size)?;
        within("bands", self.bands, 1..=1024)?;
        let nyquist = f64::from(self.sample_rate) / 2.0;
        within("max_frequency", self.max_frequency, 1.0..=nyquist)?;
        within(
            "min_frequency",
            self.min_frequency,
            0.0..=self.max_frequency - 1.0,
        )?;
        self.compression.validate()
    }
}

fn within<T: PartialOrd + Display>(
    key: &'static str,
    value: T,
    limits: RangeInclusive<T>,
) -> Result<(), ConfigError> {
    if limits.contains(&value) {
        return Ok(());
    }
    Err(ConfigError {
        key,
        value: value.to_string(),
        limits: format!("from {} to {}", limits.start(), limits.end()),
    })
}
